"""From a lab's folder of recordings to the files that it plays to infants."""

import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import earling
from earling.core.segments import Interval, Tier
from earling.formats.textgrid import write_textgrid
from earling.report import render
from earling.switch.stimuli.folder import read_folder
from earling.switch.stimuli.measurement import sources
from tests.acoustics import synthetic

TALKERS = {"ann": (220, 1.15), "bo": (110, 1), "cy": (160, 1.07)}
VOWELS = {"hid": (400, 2000, 2600), "hod": (750, 1200, 2500)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "in"
    for (talker, (f0, size)), (word, formants) in itertools.product(
        TALKERS.items(), VOWELS.items()
    ):
        (folder / talker).mkdir(parents=True, exist_ok=True)
        samples = synthetic.word(f0, size * np.array(formants)) / (1 + 3 * (word == "hid"))
        soundfile.write(folder / talker / f"{word}.wav", samples, synthetic.RATE)
    return folder


@pytest.fixture(scope="module")
def run(lab):
    return earling.switch_stimuli(lab, "hid,hod", lab / "run", vary="Ann")


def read(names, words=("buk", "puk"), pattern=None):
    files = [Path("lab", f"{name}.wav") for name in names]
    cells = read_folder(Path("lab"), files, words, pattern)[0].cells
    return list(zip(cells["word"], cells["talker"], strict=True))


@pytest.mark.parametrize(
    ("layout", "talkers"),
    [
        ("{t}/{w}", ("anna", "bo")),
        ("{t}/{w}_{n}", ("01", "02")),
        ("{w}/{t}-take{n}", ("anna", "bo")),
        ("{w}/{t}/{n}", ("anna", "bo")),
        ("{t}/session{n}/{w}", ("t1", "t2")),
        ("exp1_{t}_{w}{n}", ("anna", "bo")),
        ("buk-puk/{t}{w}", ("m01", "w01")),
        ("{t}/{t} {w} ({n})", ("anna", "bo")),
        ("{w}_{t}_{n}", ("anna", "bo")),
        ("{w}{n}", ("talker",)),
    ],
)
def test_words_and_talkers_come_from_the_names(layout, talkers):
    tokens = list(itertools.product(("buk", "puk"), talkers, (1, 2)))
    names = [layout.format(w=w, t=t, n=n) for w, t, n in tokens]
    assert read([*names, "anna/abuk", "anna/lif"]) == [token[:2] for token in tokens]


def test_unclear_names_are_refused_until_a_pattern_settles_them():
    tokens = list(itertools.product(("anna", "bo"), ("calm", "lively"), ("buk", "puk")))
    names = ["/".join(token) for token in tokens]
    with pytest.raises(earling.EarlingError, match=r"could be 'anna' or 'calm'.*--names"):
        read(names)
    assert read(names, pattern="{talker}/*/{word}.wav") == [(w, t) for t, _, w in tokens]
    with pytest.raises(earling.EarlingError, match=r"has 'bin' in its name.* have: buk, puk"):
        read(names, ("bin", "din"))


def test_the_chosen_files_are_trimmed_equally_loud_and_in_balanced_orders(run):
    folder = run.path / "chosen"
    sounds = [soundfile.read(file)[0] for file in folder.glob("*.wav")]
    assert len(sounds) == 6
    np.testing.assert_allclose([sound.std() for sound in sounds], 0.0632, rtol=0.01)
    np.testing.assert_allclose([len(sound) / synthetic.RATE for sound in sounds], 0.32, atol=0.03)
    tests = set()
    for order in map(pd.read_csv, folder.glob("order*.csv")):
        assert all((folder / name).is_file() for name in order["file"])
        trained = order[order["phase"] == "habituation"]
        assert set(trained["file"].value_counts()) == {28}
        assert set(trained["object"] + trained["word"]) == {"Ahid", "Bhod"}
        test = order[order["phase"] == "test"]
        assert (
            (test["object"] + test["word"]).isin(["Ahid", "Bhod"]) == (test["type"] == "same")
        ).all()
        tests.add(tuple(test[["object", "type"]].iloc[0]))
    assert len(tests) == 4
    assert "intensity_db" not in run.settings["cues"]  # the originals' loudness is not played
    assert "dB louder" in run.report.read_text("utf-8")


def test_each_point_of_a_cue_plot_has_its_own_audio(run):
    page = run.report.read_text("utf-8")
    tokens = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    groups = re.findall(r'id="tokens-1-\d+-([\d-]+)"', page)
    assert len(groups) == 2 * len(run.settings["cues"])
    names = [tokens[row]["name"] for row in groups[0].split("-")]
    assert names == [f"hid by {talker} ({talker}/hid.wav)" for talker in TALKERS]
    assert len({token["source"] for token in tokens.values()}) == 6


def test_a_run_inside_the_folder_is_not_read_as_recordings(run, lab):
    assert len(earling.switch_measure(lab, words="hid,hod")) == 6


def test_resynthesised_tokens_have_the_cues_that_were_scored(run):
    folder = run.path / "varied" / "both"
    asked, found = pd.read_csv(folder / "stimuli.csv"), earling.switch_measure(folder)
    found = found.reset_index()
    np.testing.assert_allclose(12 * np.log2(found["f0"] / 220), asked["semitones"], atol=0.7)
    np.testing.assert_allclose(found["duration_ms"], 250 * asked["stretch"], atol=25)
    slope = 1000 * asked["glide"] / found["duration_ms"]
    np.testing.assert_allclose(found["f0_slope"], slope, atol=3)
    gain = run.tables["variation"].set_index("change")["progress"]
    assert gain["both"] > gain["pitch"] > gain["duration"] > gain["as recorded"] == 0


def test_a_contrast_of_tones_keeps_its_pitch(tmp_path):
    for word, glide in (("ma2", 6), ("ma4", -8)):
        soundfile.write(tmp_path / f"{word}.wav", synthetic.word(glide=glide), synthetic.RATE)
    made = earling.switch_stimuli(tmp_path, "ma2,ma4", tmp_path / "run")
    assert "f0_slope" in set(made.tables["evidence"].query("role == 'separates'")["cue"])
    assert not any(pd.read_csv(t)["glide"].any() for t in made.path.glob("varied/*/stimuli.csv"))


def test_identical_audio_is_not_judged_and_ranks_last(lab, run, tmp_path):
    for talker, word in itertools.product(("ann", "bo"), ("pa", "pha")):
        (tmp_path / "same" / talker).mkdir(parents=True, exist_ok=True)
        samples = synthetic.word(TALKERS[talker][0], vot=60)
        soundfile.write(tmp_path / "same" / talker / f"{word}.wav", samples, synthetic.RATE)
    same = earling.switch_stimuli(tmp_path / "same", "pa,pha", tmp_path / "run")
    assert same.tables["cues"]["vot_ms"].notna().all()
    assert "separates" not in set(same.tables["evidence"]["role"])
    assert set(same.tables["outcomes"]["verdict"]) == {"cannot judge"}
    assert not (same.path / "chosen").exists()
    assert "Earling cannot judge these words" in same.report.read_text("utf-8")
    page = render([same, run])
    assert page.index("hid, hod") < page.index("pa, pha")


def test_sets_are_compared_in_one_report(lab, tmp_path):
    shutil.copytree(lab / "bo", tmp_path / "alone")
    made = earling.switch_stimuli([tmp_path / "alone", lab], "hid,hod", tmp_path / "run")
    assert made.tables["cues"]["set"].value_counts().to_dict() == {"in": 6, "alone": 2}
    assert len(list(made.path.glob("chosen/in/*.wav"))) == 6
    page = made.report.read_text("utf-8")
    assert "<i>in</i>, whose files are in <code>chosen/in/</code>" in page
    assert "More talkers alone raise the score" in page


@pytest.fixture
def take(lab, tmp_path):
    samples = [soundfile.read(lab / "bo" / f"{word}.wav")[0] for word in VOWELS]
    soundfile.write(tmp_path / "take.wav", np.concatenate(samples), synthetic.RATE)
    return tmp_path / "take.wav"


def test_a_long_take_is_cut_by_its_textgrid_and_its_cues_can_be_corrected(take, tmp_path):
    words = [Interval(0, 650_000, "Hid"), Interval(650_000, 1_300_000, "hod 2")]
    tiers = [Tier("words", words), Tier("speaker", [Interval(0, 1_300_000, "bo")])]
    write_textgrid(take.with_suffix(".TextGrid"), tiers, 1_300_000)
    saved = tmp_path / "elsewhere" / "cues.csv"
    cues = earling.switch_measure(take, saved, words="hid,hod")
    assert list(cues["talker"]) == ["bo", "bo"]
    assert list(sources(cues)) == ["take.wav at 0.00 s", "take.wav at 0.65 s"]
    np.testing.assert_allclose(cues["f1"], [400, 750], rtol=0.1)
    pd.read_csv(saved).assign(f1=np.nan).to_csv(saved, index=False)
    pd.testing.assert_frame_equal(
        *(
            t.drop(columns="row").reset_index(drop=True)
            for t in (earling.switch_measure(saved), cues)
        )
    )


def test_times_under_other_names_are_read_or_refused(take):
    table = take.with_name("t.csv")
    rows = "\ntake.wav,hid,bo,0,0.65\ntake.wav,hod,bo,0.65,1.3\n"
    table.write_text("file,word,talker,onset,offset" + rows)
    np.testing.assert_allclose(earling.switch_measure(table)["f1"], [400, 750], rtol=0.1)
    table.write_text("file,word,talker,t0,t1" + rows)
    with pytest.raises(earling.EarlingError, match=r"If t0 and t1 say where .* start and end"):
        earling.switch_measure(table)
