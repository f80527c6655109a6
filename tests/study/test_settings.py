import pytest

from earling import EarlingError, run_study
from earling.study.settings import read_study, study_file

BOTH = ("tone", "phone")


def test_quick_is_five_conditions_on_both_tasks():
    trials = read_study(study_file("quick")).trials(BOTH)
    names = ["all", "keep=1", "wrong=50%", "wrong=75%", "wrong=90%"]
    assert trials == [(task, name, "frozen", 0) for task in BOTH for name in names]


def test_paper_is_the_41_conditions_with_three_seeds_and_a_control_for_each_context():
    own = [t for t in read_study(study_file("paper")).trials(BOTH) if t.learner == "frozen"]
    controls = {t.condition for t in own if t.condition.startswith("apart:")}
    assert len([trial for trial in own if "@" not in trial.condition]) == 3 * (41 + len(controls))
    contexts = {
        t.condition for t in own if t.condition.startswith(("run", "front", "back", "both"))
    }
    assert controls == {f"apart:{name}" for name in contexts}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('condition = ["all"]', "did you mean 'conditions'"),
        ('conditions = ["all"]\n[head]\nepoch = 3', "head: unknown key 'epoch'"),
        ('conditions = ["keep=0.5"]', "keep=25%"),
        ('conditions = ["all"]\ntasks = ["vowel"]', "'tone' or 'phone'"),
        ('conditions = ["all"]\nseeds = []', "seeds"),
        ('conditions = ["all"]\n[head]\ndropout = 1', "head.dropout"),
        ('conditions = ["all"]\n[compare]\npich = ["all"]', "'pitch'"),
        ('conditions = ["mine"]\n[environments]\nmine = "lost.py:f"', "names no file"),
        ('tasks = ["phone"]\n[tone]\nconditions = ["all"]', "no condition"),
        ("conditions = [all]", "not valid TOML"),
    ],
)
def test_a_bad_study_is_refused_before_the_corpus_is_touched(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(EarlingError, match=message):
        run_study(tmp_path / "s.toml", tmp_path / "no corpus", tmp_path / "run")


def test_an_unknown_study_lists_the_built_in_ones():
    with pytest.raises(EarlingError, match="paper, quick"):
        study_file("qiuck")


def test_a_file_from_notepad_reads_like_a_clean_one(tmp_path):
    (tmp_path / "s.toml").write_text(
        'title = "声调"\nconditions = ["All", "keep = 1"]\n', "utf-16", newline="\r\n"
    )
    study = read_study(tmp_path / "s.toml")
    assert (study.title, [t.condition for t in study.trials(("tone",))]) == (
        "声调",
        ["all", "keep=1"],
    )
