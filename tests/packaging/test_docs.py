"""The examples in README.md and docs/, against the product."""

import inspect
import re
import shlex
import shutil
import tomllib
from itertools import takewhile
from pathlib import Path

import pytest
import typer

import earling
from earling import EarlingError
from earling.cli import app
from earling.core.settings import check_settings
from earling.corpora import read_corpus
from earling.study.settings import Study
from earling.switch.design import Design
from tests.reports.examples import example

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
WALK = ROOT / "docs" / "first-hour.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = typer.main.get_command(app)
# These need a pretrained model or much speech. Their arguments are checked, and a small Run of
# that kind comes back.
STAND_INS = {
    "demo": "study",
    "run_study": "study",
    "train": "training",
    "evaluate": "training",
    "annotate": "annotation",
    "audit": "audit",
    "switch_replicate": "switch-paper",
    "switch_stimuli": "stimuli",
}


def blocks(page, *languages):
    return [text for language, text in BLOCK.findall(PAGES[page]) if language in languages]


def for_pages_with(*languages):
    pages = sorted(page for page in PAGES if blocks(page, *languages) and page != WALK)
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def subcommand(words):
    command = COMMAND
    while hasattr(command, "commands") and words and words[0].islower() and words[0][0] != "-":
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parse(line):
    words = list(takewhile(lambda word: word not in (">", "|", "&&"), shlex.split(line, True)))
    command, arguments = subcommand(words[1:])
    if "--help" not in arguments:
        command.make_context("earling", arguments)


def test_command_lines_parse():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh", "console", ""))
    lines = re.findall(r"(?m)(?:^|bin/|\$ )(earling .*)", text.replace("\\\n", " "))
    assert len(lines) > 15
    for line in lines:
        parse(line)
    with pytest.raises(Exception, match="No such option"):
        parse("earling cache --everything")


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_commands_functions_and_pages_named_in_prose_exist(page):
    for mention in re.findall(r"`earling ([^`]+)`", PAGES[page]):
        command, words = subcommand(mention.split())
        known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", " ".join(words))) <= {"--help", *known}, mention
    assert set(re.findall(r"`earling\.(\w+)[`(]", PAGES[page])) <= set(dir(earling))
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page]):
        assert (page.parent / link).exists(), link
    for image in re.findall(r'<img src="([^"]+)"', PAGES[page]):
        assert (page.parent / image).exists(), image
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", PAGES[page]):
        text = PAGES[(page.parent / link).resolve() if link else page]
        headings = (
            re.sub(r"[^\w -]", "", own).lower() for own in re.findall(r"(?m)^#+ (.*)", text)
        )
        assert anchor in {heading.replace(" ", "-") for heading in headings}, (link, anchor)


def test_the_reference_has_every_command_and_function():
    text = PAGES[ROOT / "docs" / "reference.md"]
    commands = [
        f"{name} {inner}".strip()
        for name, command in COMMAND.commands.items()
        if not command.hidden
        for inner in getattr(command, "commands", [""])
    ]
    assert not [name for name in commands if not re.search(rf"`earling {name}\b", text)]
    assert not [name for name in dir(earling) if not re.search(rf"`(earling\.)?{name}\b", text)]


@for_pages_with("toml")
def test_toml_is_a_study_or_a_design(page):
    """A block stands alone, or adds to the one before it."""
    before = {}
    for settings in map(tomllib.loads, blocks(page, "toml")):
        errors = []
        for whole in (settings, before | settings):
            for kind in (Study, Design):
                try:
                    check_settings(whole, kind, page.name)
                except EarlingError as error:
                    errors.append(error)
        assert len(errors) < 4, errors
        before |= settings


@for_pages_with("python")
def test_python_runs(page, speech, tmp_path_factory, tmp_path, monkeypatch):
    def stand_in(signature, kind):
        def call(*arguments, **options):
            signature.bind(*arguments, **options)
            return example(tmp_path_factory.getbasetemp(), kind)

        return call

    def toy_posteriors(recordings, real=earling.posteriors, **options):
        tagger = example(tmp_path_factory.getbasetemp(), "training").path
        return {"tone": real(recordings, tagger=tagger, **options)["melody"]}

    if ".posteriors(" in PAGES[page]:
        example(tmp_path_factory.getbasetemp(), "training")
    for kind in {kind for name, kind in STAND_INS.items() if f".{name}(" in PAGES[page]}:
        example(tmp_path_factory.getbasetemp(), kind)  # while the functions are still real
    for name, kind in STAND_INS.items():
        call = stand_in(inspect.signature(getattr(earling, name)), kind)
        monkeypatch.setitem(vars(earling), name, call)
    monkeypatch.setitem(vars(earling), "posteriors", toy_posteriors)
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    for file in speech.glob("m1/m1_00[12].*"):
        shutil.copy(file, "recordings")
    Path("mine.toml").write_text(earling.switch_design(), "utf-8")
    rows = "recordings/m1_001.wav,hid,m1\nrecordings/m1_002.wav,head,m1\n"
    Path("stimuli.csv").write_text(f"file,word,talker\n{rows}")
    names = {"earling": earling}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def test_the_first_hour_goes_from_recordings_to_a_figure(shared_data, tmp_path, monkeypatch):
    corpus = read_corpus(shared_data / "aishell-mini")
    for name, speaker in zip(("anna", "bo", "chen"), corpus.speakers, strict=False):
        (folder := tmp_path / "recordings" / name).mkdir(parents=True)
        for number, own in enumerate([u for u in corpus.utterances if u.speaker == speaker][:6]):
            shutil.copy(own.audio, folder / f"{number:03}.flac")
            (folder / f"{number:03}.txt").write_text(own.text, "utf-8")
    monkeypatch.chdir(tmp_path)
    for language, text in BLOCK.findall(PAGES[WALK]):
        if language == "python":
            exec(compile(text, WALK.name, "exec"), {})
        elif language == "sh":
            COMMAND.main(shlex.split(text)[1:], standalone_mode=False)
    assert Path("tones.png").stat().st_size > 10_000
    assert earling.load_run("study").results.query("condition == 'all'").accuracy.min() > 0.3
    assert len(earling.load_run("tones").tables["predictions"].query("task == 'tone'")) > 40
