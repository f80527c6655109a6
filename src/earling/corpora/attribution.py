"""Giving every utterance its speaker and any split, from the best evidence that there is."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from earling.core.corpus import Corpus, Utterance
from earling.corpora.files import File
from earling.corpora.folder import Reading
from earling.corpora.options import AmbiguousError, ReadOptions
from earling.corpora.speakers import (
    Speakers,
    given_speakers,
    inferred_speakers,
    listed,
    people_named_like_splits,
)
from earling.corpora.split_names import foremost, named_split, split_and_rest
from earling.formats.entries import Entry

TIERS = "the tiers or subtitles"
_NO_ROW = Entry(Path(), "")
_TEST_NAME = re.compile(r"^test[\W_\d]|(?<!mic)(?<!sound)[\W_]test([\W_]|\d*$)", re.IGNORECASE)
# Names of tiers that are a part in a conversation, which other people play in other folders.
_SEAT = (
    r"participant|subject|interviewee|informant|left|right|被试|受访者|发音人"  # in one recording
)
_ROLE = re.compile(
    r"[a-d12]|(speaker|spk|talker|sp|s)[\W_]*[a-d1-4]?|chi|mot|fat|child|infant|mother|father"
    rf"|parent|adult|[lr]|ch(annel)?[\W_]*[12]|{_SEAT}",
    re.IGNORECASE,
)


def attributed(
    root: Path,
    readings: Sequence[Reading],
    options: ReadOptions,
    source: str = TIERS,
    table: Mapping[File, Entry] = {},
) -> Corpus:
    """`source` gave what the readings name already. `table` has rows about whole recordings."""
    found = {r.file: r for r in readings if r.file and r.whole}
    files, top = list(found), root.resolve().name
    rule = re.sub(r"\+?tier$", "", options.speakers or "") or None
    parts_too = rule and rule != options.speakers
    tabled = f"from {next(iter(table.values())).manifest.name}" if table else ""
    own = {file: table[file].speaker if file in table and not rule else "" for file in files}
    inferred, by_tier = "", source == TIERS and (parts_too or not options.speakers)
    if unnamed := [file for file in files if not own[file]]:
        speakers = _speakers(root, [found[file] for file in unnamed], unnamed, rule, source)
        own |= zip(unnamed, speakers.names, strict=True)
        inferred = f"by --speakers {rule}" if rule else speakers.source
    tiers = _tier_speakers(found, own, speakers.rule, options) if unnamed and by_tier else {}
    marks, marked_by = _marked_splits(files)
    spellings: dict[str, str] = {}  # `BO` and `Bo` must not fall on both sides of a split

    def complete(u: Utterance, file: File) -> tuple[Utterance, str, str]:
        """With the evidence for its speaker and its split."""
        row = table.get(file, _NO_ROW)
        said = "" if rule and not parts_too else tiers.get((file, u.speaker), u.speaker)
        speaker, split = said or own[file] or top, u.split or row.split or marks[file]
        speaker = spellings.setdefault(speaker.casefold(), speaker)
        span, channel = (u.id, u.recording, u.audio, u.start, u.end), u.channel or options.channel
        text = u.text if u.text is not None or u.id != u.recording else row.text or None
        return (
            Utterance(*span, speaker, split, text, channel),  # `replace` takes thrice as long
            f"from {source}" if said else tabled if row.speaker and not rule else inferred,
            split and (f"from {source}" if u.split else tabled if row.split else marked_by),
        )

    done, wholes = [], {}
    for whole, parts, _, file in readings:
        if whole and file:
            done += (completed := [complete(utterance, file) for utterance in parts])
            split = foremost(utterance.split for utterance, _, _ in completed)
            undivided = complete(whole, file)[0]
            same = split in ("", undivided.split)
            wholes[whole.id] = undivided if same else replace(undivided, split=split)
    skipped = tuple(entry for reading in readings for entry in reading.skipped)
    who, split = (" and ".join(dict.fromkeys(str(d[n]) for d in done if d[n])) for n in (1, 2))
    return Corpus(
        root, tuple(utterance for utterance, _, _ in done), {}, skipped, wholes, who, split
    )


def _speakers(
    root: Path, readings: Sequence[Reading], files: Sequence[File], rule: str | None, source: str
) -> Speakers:
    top = root.resolve().name
    if rule or (root.is_file() and files[0].path == root):
        return given_speakers(rule or "name", top, files)
    # Where every utterance has a speaker, these only stand for the undivided recordings.
    named = all(u.speaker for reading in readings for u in reading.utterances)
    if not named or source == TIERS:
        texts = [" ".join(u.text or "" for u in r.utterances).strip() for r in readings]
        with suppress(AmbiguousError) if named else nullcontext():
            return inferred_speakers(top, files, texts)
    return given_speakers("folder", top, files)


def _tier_speakers(
    readings: Mapping[File, Reading], folders: Mapping[File, str], rule: str, options: ReadOptions
) -> dict[tuple[File, str], str]:
    """Where a tier's name, which recurs in several speakers' folders, is not one person's."""
    files = defaultdict(list)
    names = {file: {u.speaker for u in r.utterances} - {""} for file, r in readings.items()}
    for file, own in names.items():
        for name in own:
            files[name].append(file)
    renamed: dict[tuple[File, str], str] = {}
    for name, recordings in files.items():
        owners = {folders[file] for file in recordings}
        if rule == "one" and len(recordings) > 1 and re.fullmatch(_SEAT, name, re.IGNORECASE):
            raise AmbiguousError(
                f"Several recordings have a tier {name!r}. Say who that is:",
                {
                    ("--speakers", "name+tier"): "another person in each recording",
                    ("--speakers", "tier"): "one person in all of them",
                },
            )
        if len(owners) == 1:
            continue
        role = _ROLE.fullmatch(name)
        personal = name.istitle() and not role and name != "Mary"  # which is Praat's default
        if len(files) == 1 and personal and not (options.text_tier or options.speakers):
            raise AmbiguousError(
                f"Every recording's turns are in a tier {name!r}. Say who the speakers are:",
                {("--speakers", "tier"): f"only {name}", ("--speakers", rule): listed(owners)},
            )
        if len(files) == 1 or role:
            renamed |= {(f, name): f"{folders[f]} {name}" * (len(files) > 1) for f in recordings}
    return renamed


def _marked_splits(files: Sequence[File]) -> tuple[dict[File, str], str]:
    """By folder, or else by file name. One `test.wav` is only a check of the microphone."""
    places = {file.place for file in files}
    shared = os.path.commonprefix(list(places))  # noqa: RUF071
    title = {name for name in shared if split_and_rest(name)[1]}  # such as `tone_test`
    others = title | people_named_like_splits(places)
    splits = {place: named_split(set(place) - others) for place in places}
    marked = [] if any(splits.values()) else [f for f in files if _TEST_NAME.search(f.stem)]
    if 1 < len(marked) < len(files):
        marks = {file: split_and_rest(file.stem)[0] for file in files}
        if not all(marks.values()):
            marks = dict.fromkeys(files, "") | {file: marks[file] for file in marked}
        return marks, "from the file names"
    return {file: splits[file.place] for file in files}, "from the folders"
