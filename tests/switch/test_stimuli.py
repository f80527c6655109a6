"""Predictions from tokens: against the simulated model, brute force, and through the command."""

import itertools

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import earling
from earling.cli import app
from earling.report import render
from earling.switch.stimuli import choice, export, layers, patterns, prediction
from earling.switch.stimuli.scales import SCALES
from tests.acoustics import synthetic

WORDS = ["buk", "puk"]
USED = {cue: SCALES[cue] for cue in ("vot_ms", "f0", "f3")}


def table(talkers, each=1, gap=70, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        (word, f"t{talker}", 12 + gap * number + rng.normal(0, 4), f0 * rng.uniform(0.95, 1.05), f3)
        for talker, (f0, f3) in enumerate(rng.uniform([100, 2300], [260, 3300], (talkers, 2)))
        for number, word in enumerate(WORDS)
        for _ in range(each + talker % 2 * (each > 1))
    ]
    return pd.DataFrame(rows, columns=["word", "talker", *USED]).assign(flags="")


def activate(cues):
    return patterns.activate(cues, WORDS, USED, voice=True)


def familiar_rows(outcomes):
    return outcomes[outcomes["voice"] == "heard"].set_index("talkers")


def test_the_closed_form_equals_the_mean_of_simulated_learners():
    cues = table(5, each=2)
    results = prediction.predict(activate(cues), cues, WORDS, USED, ["vot_ms"], 0)["results"]
    means = results.set_index(["simulation", "measure"])["mean"]
    for measure in ("match", "mismatch"):
        assert means["learners", measure] == pytest.approx(means["5-talkers", measure], abs=0.006)


def test_draws_of_talkers_agree_with_every_possible_set():
    tokens = activate(table(5))
    outcomes = prediction.by_talker_count(tokens, 0).set_index(["voice", "talkers"])
    for voice, count in itertools.product(("heard", "new"), (1, 3)):
        found = []
        for members in itertools.combinations(range(5), count):
            inside = np.isin(tokens.talker, members)
            weights = patterns.GAIN * np.array(
                [tokens.patterns[inside & (tokens.word == w)].mean(0) for w in (0, 1)]
            )
            others = [tokens.talker == other for other in range(5) if other not in members]
            for tested in [inside] if voice == "heard" else others:
                wrong = weights[1 - tokens.word[tested]] * tokens.patterns[tested]
                found.append(wrong.sum(axis=1).mean())
        row = outcomes.loc[voice, count]
        assert row["mismatch"] == pytest.approx(
            np.mean(found), abs=4 * np.std(found) / np.sqrt(prediction.DRAWS)
        )
        assert row["mismatch_high"] == pytest.approx(max(found))


def test_the_threshold_is_that_of_the_reference_design_and_not_of_the_stimuli():
    rng, scale = np.random.default_rng(0), SCALES["f0"]
    pitches = 150 * 2 ** (rng.normal(0, scale.spread, 4000) / 12)
    cues = pd.DataFrame({"word": WORDS * 2000, "talker": np.arange(4000) // 2, "f0": pitches})
    reference = patterns.activate(cues, WORDS, {"f0": scale}, voice=False)
    sets = reference.means[:1998].reshape(-1, patterns.TESTED_TALKERS, *reference.means.shape[1:])
    found = patterns.respond(sets.mean(axis=1), sets.mean(axis=1))
    assert found.match.mean() == pytest.approx(reference.typical["f0"], rel=0.04)
    assert activate(table(1)).bracket == activate(table(30, gap=0)).bracket


def test_many_talkers_help_only_if_they_vary_and_the_words_differ():
    def shares(cues):
        return familiar_rows(prediction.by_talker_count(activate(cues), 0))["share"]

    assert shares(table(18))[1] == 0
    assert shares(table(18))[18] > 0.6
    assert shares(table(18, gap=0))[18] < 0.1
    assert shares(table(18).assign(f0=200, f3=2800))[18] < 0.1


def test_the_score_of_distinct_words_does_not_fall_as_talkers_are_added_or_run_out():
    outcomes = prediction.by_talker_count(activate(table(60)), 0)
    assert familiar_rows(outcomes)["share"].diff().min() > -0.02
    assert np.ptp(outcomes.query("voice == 'new' and talkers > 30")["share"]) < 0.02


def test_a_missing_value_is_filled_from_its_word():
    cues = table(3, each=2)
    cues.loc[0, "f0"] = np.nan
    tokens = activate(cues)
    np.testing.assert_allclose(*tokens.patterns[:2, tokens.banks["f0"]])


def test_a_cue_that_one_word_lacks_is_no_evidence():
    cues = table(3)
    assert patterns.select_cues(cues, WORDS, USED)[1] == ["vot_ms"]
    cues.loc[cues["word"] == "puk", "vot_ms"] = np.nan
    scales, separating = patterns.select_cues(cues, WORDS, USED)
    assert (list(scales), separating) == (["f0", "f3"], [])


def test_a_difference_within_the_noise_of_a_few_tokens_is_no_contrast():
    def separating(pitches):
        cues = pd.DataFrame({"word": WORDS * 3, "talker": "ann", "f0": pitches})
        return patterns.select_cues(cues, WORDS, {"f0": SCALES["f0"]})[1]

    assert separating([200, 250, 205, 255, 195, 245]) == ["f0"]
    assert separating([200, 250, 150, 300, 260, 180]) == []


def test_the_search_builds_in_no_difference_that_the_words_lack():
    cues = table(60)
    cues["f0"] = np.random.default_rng(0).permutation(cues["f0"])
    chosen = choice.choose(activate(cues), cues, choice.Budget(8, "talkers"), ["vot_ms"], 0)
    pitch = np.log2(chosen["chosen"]["f0"]).groupby(cues["word"]).mean()
    assert 12 * np.ptp(pitch) < 3


@pytest.mark.parametrize("budget", [choice.Budget(3, "talkers"), choice.Budget(4, "tokens")])
def test_the_chosen_set_is_the_best_of_all(budget):
    cues = table(7, gap=15)
    tokens = activate(cues)

    def merit(rows):
        others = [np.delete(tokens.means, tokens.talker[row], axis=0).mean(axis=0) for row in rows]
        own = (
            np.array([np.outer(np.eye(2)[tokens.word[row]], tokens.patterns[row]) for row in rows])
            * 2
        )
        new = np.mean(patterns.respond(own, np.array(others)), axis=1)
        pairs = patterns.respond(own.mean(axis=0), own.mean(axis=0)), new
        return sum(tokens.bracket.overlap(m, x) + choice.TIE_BREAK * (m - x) for m, x in pairs)

    sets = [
        rows
        for rows in itertools.combinations(range(14), 6 if budget.unit == "talkers" else 4)
        if tokens.word[list(rows)].mean() == 0.5
        and (budget.unit == "tokens" or len(set(tokens.talker[list(rows)])) == 3)
    ]
    assert tuple(choice.choose(tokens, cues, budget, tokens.banks, 0)["chosen"].index) == max(
        sets, key=merit
    )


def test_flagged_tokens_are_chosen_only_if_the_budget_needs_them():
    cues = table(7, gap=15)

    def chosen(size):
        return choice.choose(activate(cues), cues, choice.Budget(size, "talkers"), USED, 0)[
            "chosen"
        ].index

    cues.loc[best := chosen(3)[0], "flags"] = "clipped"
    assert best not in chosen(3)
    assert best in chosen(7)


def test_talkers_left_out_have_no_say_in_the_choice(monkeypatch):
    cues, search, searches = table(10), choice._search, []

    def blinded(pool, tokens, known, rng):
        changed = cues.assign(f0=cues["f0"].where(known[tokens.talker], 150))
        other = activate(changed)
        state = rng.bit_generator.state
        chosen = search(pool, tokens, known, rng)
        rng.bit_generator.state = state
        assert set(search(choice._pool(other, changed, budget), other, known, rng)) == set(chosen)
        searches.append(known)
        return chosen

    budget = choice.Budget(3, "talkers")
    monkeypatch.setattr(choice, "_search", blinded)
    choice.choose(activate(cues), cues, budget, [*USED, "voice"], 0)
    assert (np.sum(np.logical_not(searches), axis=0) == 1).all()


def test_a_choice_is_checked_on_other_talkers_only_where_there_is_one_to_make():
    def tests(size):
        budget = choice.Budget(size, "talkers")
        return list(choice.choose(activate(cues), cues, budget, USED, 0)["choice"]["test"])

    cues = table(10)
    assert (tests(7), tests(8)) == (["heard", "left out"], ["heard"])


@pytest.mark.parametrize("talkers", [2, 3, 7, 18])
def test_a_trial_repeats_a_token_only_if_it_must_and_never_at_once(talkers):
    tokens = table(talkers).assign(file=range(2 * talkers))
    for order in export.trial_orders(tokens, 0):
        trials = order.groupby("trial")["file"]
        assert set(trials.nunique()) == {min(talkers, 7)}
        assert (trials.diff() != 0).all()
        assert np.ptp(order.query("phase == 'habituation'")["file"].value_counts()) <= 1


@pytest.mark.parametrize(("each", "rows"), [(1, [2, 3]), (3, [0])])
def test_swapped_labels_are_named(tmp_path, each, rows):
    cues = table(6, each, gap=30).drop(columns="flags")
    cues.loc[rows, "word"] = cues["word"].map({"buk": "puk", "puk": "buk"})
    cues.to_csv(tmp_path / "t.csv", index=False)
    flags = earling.switch_measure(tmp_path / "t.csv")["flags"]
    assert list(np.flatnonzero(flags.str.contains("sounds like the other word"))) == rows


def test_one_pair_of_tokens_is_not_recommended_on_its_own_accidents(tmp_path):
    (tmp_path / "t.csv").write_text("word,talker,f0,f1,vot\nbuk,a,200,400,5\npuk,a,400,800,80\n")
    run = earling.switch_stimuli(tmp_path / "t.csv", WORDS, tmp_path / "run", voice=False)
    assert run.tables["choice"]["share"].iloc[0] > 0.8
    assert "Record more tokens before you rely on" in run.report.read_text("utf-8")
    assert "too few tokens to choose a set" in render([run, run])
    table(8).drop(columns="flags").to_csv(tmp_path / "t.csv", index=False)
    larger = earling.switch_stimuli(tmp_path / "t.csv", WORDS, tmp_path / "larger")
    assert f"<b>Use <i>{larger.path}</i>" in render([run, larger])


def test_a_layer_needs_many_talkers_only_if_it_holds_the_voice():
    cues, rng = table(40), np.random.default_rng(0)
    word = np.outer(cues["word"] == "puk", rng.normal(size=30))
    voice, noise = rng.normal(size=(40, 30)).repeat(2, axis=0), rng.normal(size=(80, 30))
    found = layers.by_layer(cues, WORDS, {0: word + voice + noise / 9, 1: word + noise}, 0)
    one = found[(found["voice"] == "heard") & (found["talkers"] == 1)]
    assert list(one["verdict"] == "misses") == [True, False]
    assert list(one["variance_talker"] > 0.3) == [True, False]
    every = found[found["talkers"] == 40]
    assert (every["share"] > every["share_shuffled"] + 0.2).all()


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    for (talker, f0), (word, vot) in itertools.product(
        {"ann": 220, "bo": 110}.items(), {"buk": 10, "puk": 70}.items()
    ):
        samples = synthetic.word(f0, vot=vot)
        soundfile.write(folder / f"{talker}-{word}.wav", samples, synthetic.RATE)
    soundfile.write(folder / "clipped.wav", np.clip(4 * samples, -1, 1), synthetic.RATE)
    soundfile.write(folder / "silent.wav", 0 * samples, synthetic.RATE)
    soundfile.write(folder / "long.wav", np.tile(samples, 20), synthetic.RATE)
    (folder / "text.wav").write_text("not audio")
    return folder


def command(studio, out, text, *options):
    (studio / "t.csv").write_text(text, encoding="utf-8")
    arguments = [
        studio / "t.csv",
        "--out",
        out / "run",
        "--cache",
        studio / "cache",
        "--words",
        "buk,puk",
    ]
    return CliRunner().invoke(app, ["switch", "stimuli", *map(str, arguments), *options])


def test_one_talker_is_the_classic_design(studio, tmp_path):
    text = "file,word,talker\nann-buk.wav,buk,ann\nann-puk.wav,Puk,Ann\nunused.wav,lif,ann\n"
    assert command(studio, tmp_path, text).exit_code == 0
    run = earling.load_run(tmp_path / "run")
    assert list(run.tables["cues"])[:7] == ["file", "word", "talker", "f0", "f1", "f2", "f3"]
    np.testing.assert_allclose(run.tables["cues"]["vot_ms"], [10, 70], atol=4)
    assert "These recordings are unlikely to be enough" in run.report.read_text("utf-8")
    assert run.tables["evidence"].query("role == 'separates'")["cue"].tolist() == ["vot_ms"]


def test_given_values_override_measured_ones_and_flags_name_their_row(studio, tmp_path):
    rows = [
        "ann-buk.wav,buk,<i>$a,300",
        "ann-puk.wav,puk,<i>$a,",
        "bo-buk.wav,buk,bo,",
        "clipped.wav,puk,bo,",
        ",buk,cy,99",
    ]
    result = command(studio, tmp_path, "\n".join(["file,word,talker,F0", *rows]))
    assert "row 5: clipped.wav: clipped: record it again" in result.output
    run = earling.load_run(tmp_path / "run")
    np.testing.assert_allclose(run.tables["cues"]["f0"], [300, 220, 110, 110, 99], atol=2)
    page = run.report.read_text("utf-8")
    assert "only one of the words: cy" in page
    assert "<i>$a" not in page


def test_a_workbook_of_cues_needs_no_audio(tmp_path):
    cues = table(6, each=2)
    cues.loc[4, "f0"] /= 2
    cues.drop(columns="flags").assign(tilt=range(30), age=30).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    run = earling.switch_stimuli(
        tmp_path / "t.xlsx",
        WORDS,
        tmp_path / "run",
        cues="VOT,tilt=3",
        voice=False,
        choose_tokens=6,
    )
    assert list(run.tables["evidence"]["cue"]) == ["vot_ms", "tilt"]
    assert run.settings["unused_columns"] == ["age"]
    assert run.tables["cues"].query("flags != ''")["row"].tolist() == [6]  # the octave error
    assert run.tables["chosen"]["word"].value_counts().tolist() == [3, 3]


def test_layers_are_read_from_an_encoder(studio, tiny_model, tmp_path):
    rows = [
        f"{talker}-{word}.wav,{word},{talker},{0.03 * cut}"
        for talker, word, cut in itertools.product(("ann", "bo"), WORDS, range(6))
    ]
    text = "\n".join(["file,word,talker,start", *rows])
    assert command(studio, tmp_path, text, "--layers", "--model", str(tiny_model)).exit_code == 0
    run = earling.load_run(tmp_path / "run")
    assert {0, 1, 2} <= set(run.tables["layers"]["layer"])
    assert run.tables["layers"]["variance_talker"].min() > 0.1  # the voices are an octave apart
    assert "Does a pretrained encoder" in run.report.read_text("utf-8")


GOOD = "file,word,talker,vot\nann-buk.wav,buk,ann,\nann-puk.wav,puk,ann,\n"


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ("gone.wav,buk,bo", [], "row 4: there is no file .*gone.wav; give its path"),
        ("silent.wav,buk,bo", [], "row 4: silent.wav: silent; record"),
        ("text.wav,buk,bo", [], "row 4: text.wav: unreadable"),
        ("long.wav,buk,bo", [], "row 4: long.wav: it lasts 14.* cut the word out"),
        ("bo-buk.wav,buk,", [], "row 4: it has no talker"),
        (",buk,bo", [], "row 4: it has neither a file nor any cue"),
        (",buk,bo,0.012", [], "row 4: vot_ms '0.012' looks like seconds"),
        (",buk,bo,900", [], "row 4: vot_ms '900' is not a possible VOT .*use -500 to 500"),
        ("", ["--words", "buk,pukk"], "has the word 'pukk'. For --words, use two of: puk, buk"),
        ("", ["--words", "buk"], "two different words"),
        ("bo-buk.wav,duk,bo", ["--words", "buk,duk"], "No talker says both"),
        ("", ["--cues", "f9"], "there is no cue 'f9'; use some of: f0"),
        ("", ["--stops", "bk"], "--stops: .*'bk'"),
        ("", ["--choose-talkers", "2"], "use a number from 1 to 1"),
        ("", ["--choose-tokens", "1"], "use an even number"),
        ("", ["--layers"], "at least 24"),
    ],
)
def test_bad_input_names_the_row_and_the_fix(studio, tmp_path, more, options, message):
    with pytest.raises(earling.EarlingError, match=message):
        raise command(studio, tmp_path, GOOD + more, *options).exception
    assert not (tmp_path / "run").exists()


def test_measure_writes_every_row_and_overwrites_nothing(studio, tmp_path):
    (studio / "all.csv").write_text(GOOD + "bo-puk.wav,A,bo\n")
    arguments = [
        "switch",
        "measure",
        str(studio / "all.csv"),
        "--cache",
        str(studio / "cache"),
        "--out",
    ]
    CliRunner().invoke(app, [*arguments, str(tmp_path / "cues.csv"), "--stops", "a"])
    assert pd.read_csv(tmp_path / "cues.csv")["vot_ms"].notna().tolist() == [False, False, True]
    assert "--overwrite" in str(
        CliRunner().invoke(app, [*arguments, str(studio / "all.csv")]).exception
    )
