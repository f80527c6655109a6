import pytest

from earling import EarlingError
from earling.core.segments import Interval, Tier
from earling.corpora import read_corpus, with_alignments
from earling.corpora.tasks import CITATION, build_tasks
from earling.formats.textgrid import write_textgrid
from earling.learners.tagger import load_tagger
from earling.workflows.loading import Source, load_recordings, load_tasks, with_labels
from earling.workflows.tagger_tasks import load_tagger_tasks, tagger_tasks
from tests.corpora.making import record

STEP = 50_000


def timed(labels):
    """`_` is a pause, and `x*4` lasts four steps."""
    at, units = 0, []
    for label, _, steps in (own.partition("*") for own in labels.split()):
        units.append(Interval(at, at := at + STEP * int(steps or 1), label))
    return [unit for unit in units if unit.label != "_"]


def grid(folder, text=None, **tiers):
    own = [Tier(name, timed(labels)) for name, labels in tiers.items()]
    end = max(tier.intervals[-1].end for tier in own)
    record(folder, "a.wav", seconds=end // 1_000_000 + 1)
    write_textgrid(folder / "a.TextGrid", own, end)
    if text:
        (folder / "a.txt").write_text(text, "utf-8")
    return folder


def imported(folder, text=None, **tiers):
    record(folder / "c", "a.wav", seconds=60)
    if text:
        (folder / "c/a.txt").write_text(text, "utf-8")
    return with_alignments(read_corpus(folder / "c"), grid(folder / "g", **tiers))


def labels(corpus, tier):
    return " ".join(unit.label for unit in corpus.tiers[tier].intervals("a"))


@pytest.mark.parametrize(
    ("phones", "more", "citation", "surface"),
    [
        ("g uan3 l i3 h en3 h ao3", {}, "3 3 3 3", "2 3 2 3"),
        ("h en3 _*4 h ao3", {}, "3 3", "3 3"),
        ("h en3 h ao3", {"text": "很，好"}, "3 3", "3 3"),
        ("zh an3 l an3 g uan3", {"words": "展览馆*6"}, "3 3 3", "2 2 3"),
        ("ii i2 g e4 b u2 sh ix4", {"words": "一个*4 不是*4"}, "1 4 4 4", "2 4 2 4"),
        ("ii i1 t ian1 h en3 h ao3", {"text": "1天很好"}, "1 1 3 3", "4 1 2 3"),
        ("ii i1 t ian1", {"text": "好，一天"}, "1 1", "4 1"),
        ("b u2 sh ix4", {}, "4 4", "2 4"),
        ("uu uo2 h en2 h ao3", {"text": "我很好"}, "3 3 3", "2 2 3"),
        ("h en h ao", {"tones": "3*2 3*2"}, "3 3", "2 3"),
        ("h en3 h ao3", {"surface_tones": "3*2 3*2"}, "3 3", "3 3"),
    ],
)
def test_alignments_give_both_forms_of_tone(tmp_path, phones, more, citation, surface):
    corpus = imported(tmp_path, phones=phones, **more)
    assert (labels(corpus, "tones"), labels(corpus, "surface_tones")) == (citation, surface)


@pytest.mark.parametrize("tiers", [(), ("tones", "surface_tones")])
def test_surface_tones_with_no_characters_are_not_called_citation_tones(tmp_path, tiers):
    as_aligned = dict.fromkeys(tiers, "2*2 3*2 1*2 " * 40)
    corpus = imported(tmp_path, phones="n i2 h ao3 m a1 " * 40, **as_aligned)
    assert build_tasks(corpus, tones=CITATION).tone_form == "surface"


SYLLABLES = "er2 dui4 shi4 yong4 xian4 de5 nv3 xue2 wen2 ri4 bo1 nar3"
UNITS = "er d ui sh ix iong x ian d e n v x ve un r iz b o n a"
PHONE_SETS = {
    "aishell": "ee er2 d ui4 sh ix4 ii iong4 x ian4 d e5 n v3 x ve2 uu un2 r iz4 b o1 n ar3",
    "fastspeech2": "e2 rr d uei4 sh iii4 y iong4 x ian4 d e5 n v3 x ve2 w uen2 r iii4 b o1 n a3 rr",
    "as spelt": "er2 d ui4 sh i4 y ong4 x ian4 d e n ü3 x ue2 w en2 r i4 b o1 n ar3",
    "mandarin_pinyin": "e2 r d uei4 sh ii4 io4 ng x ia4 n d e5 n v3 x ve2 ue2 n r ii4 b o1 n a3 r",
    "mandarin_mfa 2": "ʔ o˧˥ ɻ t w ei˥˩ ʂ ʐ̩˥˩ j u˥˩ ŋ ɕ j e˥˩ n t ə˩ n y˨˩˦ ɕ ɥ e˧˥ w ə˧˥ n "
    "ʐ ʐ̩˥˩ p w o˥˥ n a˨˩˦ ɻ",
    "mandarin_mfa 3": "o˧˥ ɻ tʷ ej˥˩ ʂ ʐ̩˥˩ j u˥˩ ŋ ɕ e˥˩ n t ə ɲ y˨˩˦ ɕʷ e˧˥ w ə˧˥ n "
    "ʐ ʐ̩˥˩ pʷ o˥ n a˨˩˦ ɻ",
}


@pytest.mark.parametrize("name", PHONE_SETS)
def test_each_mandarin_phone_set_gives_the_same_syllables(tmp_path, name):
    corpus = imported(tmp_path, phones=PHONE_SETS[name])
    assert labels(corpus, "syllables") == SYLLABLES
    assert labels(corpus, "tones") == " ".join(own[-1] for own in SYLLABLES.split())
    phones = build_tasks(corpus).corpus.tiers["phone"]
    assert len(phones) == len(PHONE_SETS[name].split())
    assert not {*"".join(phones.classes)} & {*"12345˥˦˧˨˩"}
    tasks = tagger_tasks(corpus, load_tagger("mandarin"), Source(tmp_path))
    units = [x for x in labels(tasks.corpus, "phone").split() if x not in ("ee", "ii", "uu")]
    assert " ".join(units) == UNITS


def test_a_word_boundary_settles_whose_n_it_is(tmp_path):
    assert labels(imported(tmp_path, phones="f a1 n a4 n"), "syllables") == "fa1 nan4"
    corpus = imported(tmp_path, phones="f a1 n a4 n", words="翻*3 案*2")
    assert labels(corpus, "syllables") == "fan1 an4"


def test_syllables_that_get_no_tone_are_counted(tmp_path, capsys):
    imported(tmp_path, phones="m a1 " * 30 + "m aeo2 spn", words="ma*60 mao*2 囧")
    assert "2 syllables or words have no tone" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("phones", "tones", "classes"),
    [
        ("kʰ aː˥˩ w m aː˧ p i˨˩ t̚", "˥˩ ˧ ˨˩", "kʰ aː w m aː p i t̚"),
        ("m aː˨˩ˀ m aː˦ˀ˥", "˨˩ˀ ˦ˀ˥", "m aː m aː"),
        ("gw ong2 d ung1 w aa6 s ik6", "2 1 6 6", "gw ong d ung w aa s ik"),
        ("m a35 m a214", "35 214", "m a m a"),
        ("W AO1 T ER0 DH AH0", None, "W AO1 T ER0 DH AH0"),
        ("K AE1 T F IH2 SH", None, "K AE1 T F IH2 SH"),
        ("f a6 t 6 h E6 2:", None, "f a6 t 6 h E6 2:"),
    ],
)
def test_other_languages_marks_are_tones_unless_they_are_stress(tmp_path, phones, tones, classes):
    corpus = imported(tmp_path, phones=phones)
    built = build_tasks(corpus)
    assert labels(built.corpus, "phone") == classes
    assert (labels(built.corpus, "tone") if "tone" in built.tasks else None) == tones
    assert built.tone_form is None
    assert not tagger_tasks(corpus, load_tagger("mandarin"), Source(tmp_path)).tasks


def test_another_languages_tones_and_phones_pass_unchanged(tmp_path):
    corpus = imported(tmp_path, phones="m a b a", tones="H*2 L*2", syllables="ma*2 ba*2")
    built = build_tasks(corpus)
    assert (labels(built.corpus, "tone"), labels(built.corpus, "phone")) == ("H L", "m a b a")
    assert not any(task.pinyin for task in built.tasks.values())


@pytest.mark.parametrize(("tier", "kept"), [("language", "en sp sil"), ("Phone", "en")])
def test_only_an_aligners_tier_has_labels_for_silence(tmp_path, tier, kept):
    labelled = load_tasks(Source(grid(tmp_path, **{tier: "en sp sil"}), [tier]))
    assert labels(labelled.corpus, tier) == kept


@pytest.mark.parametrize(
    ("tiers", "task", "expected"),
    [
        ({"phone": "t a1 sp m en5"}, "phone", "t a m en"),
        ({"Laute": "tʰ a˥ sil m ə n"}, "phone", "t a m en"),
        ({"Ton": "T1 T0"}, "tone", "1 5"),
        ({"pinyin": "hěn hǎo"}, "tone", "2 3"),
        ({"tones": "1 1 3 3", "words": "一天*2 很好*2"}, "tone", "4 1 2 3"),
        ({"tones": "3 3 3", "surface_tones": "2 2 3"}, "tone", "2 2 3"),
        ({"surface_tones": "3 3 1"}, "tone", "3 3 1"),
    ],
)
def test_a_named_tier_goes_to_the_task_of_its_labels(tmp_path, tiers, task, expected):
    source = Source(grid(tmp_path, **tiers), [next(iter(tiers))])
    labelled = load_tagger_tasks(source, load_tagger("mandarin"))
    assert list(labelled.tasks) == [task]
    assert labels(labelled.corpus, task) == expected


def test_a_tier_that_only_marks_units_is_annotated_but_not_scored(tmp_path):
    source, tagger = Source(grid(tmp_path, todo="? ?"), ["todo"]), load_tagger("mandarin")
    corpus = with_labels(load_recordings(source), source)
    assert list(tagger_tasks(corpus, tagger, source, any_labels=True).tasks) == ["tone"]
    with pytest.raises(EarlingError, match="none of the tagger's"):
        load_tagger_tasks(source, tagger)
