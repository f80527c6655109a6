"""The tiers that a recording came with, carried into the file that Earling writes for it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from earling.core.corpus import Corpus
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.segments import Interval, Tier
from earling.core.storage import StrPath
from earling.corpora.files import name_key, recording_key
from earling.corpora.label_files import LabelFiles
from earling.corpora.machine_labels import UNCHECKED, by_origin, split_mark
from earling.corpora.tiers import speaker_and_role
from earling.formats.elan import read_elan
from earling.formats.textgrid import SUFFIX, read_textgrid

ELAN = ".eaf"
_TIERED = (SUFFIX, ELAN)


def user_files(
    corpus: Corpus, labels: StrPath | None = None, encoding: str | None = None
) -> dict[str, list[Path]]:
    """By recording: the TextGrid or ELAN file of it in `labels`, and those beside its audio."""
    beside, found = cache(_by_stem), {}
    given = LabelFiles(corpus, Path(labels), encoding) if labels else None
    for name, utterance in {own.recording: own for own in corpus.utterances}.items():
        files = beside(utterance.audio.parent).get(name_key(utterance.audio.stem), [])
        with suppress(EarlingError, OSError):  # the reader of labels has given the reason
            files = [next(given.grids(utterance)).file, *files] if given else files
        tiered = (file.resolve() for file in files if file.suffix.lower() in _TIERED)
        found[name] = list(dict.fromkeys(tiered))
    return found


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in _TIERED):
        files[recording_key(path.stem)].append(path)
    return files


def read_user_files(files: Iterable[Path], encoding: str | None) -> dict[Path, list[Tier]]:
    found = {}
    for file in files:
        try:
            elan = file.suffix.lower() == ELAN
            found[file] = read_elan(file, True) if elan else read_textgrid(file, encoding, True)
        except (EarlingError, OSError) as error:
            notice(f"Its tiers are not copied: {error}")
    return found


def renamed_beside(
    written: Sequence[Tier], users: Mapping[Path, Sequence[Tier]], whole: Path | None = None
) -> dict[Path, list[Tier]]:
    """The user's tiers under names that clash with none, less those that `written` repeats.

    Earling's keep their names, since scripts and `--alignments` look for those. The file `whole`
    loses no tier, as others may depend on it.
    """
    taken = {tier.name.casefold() for tier in written}
    roles = set(map(speaker_and_role, written))
    placed, found = list(written), {}
    for file, tiers in users.items():
        own, renamed = dict[int, Tier](), dict[str, str | None]()
        in_file = {tier.name.casefold() for tier in tiers}
        # The copy that marks a tier's machine labels follows that tier's name.
        for place, tier in sorted(enumerate(tiers), key=lambda pair: split_mark(pair[1].name)[1]):
            name, mark = split_mark(tier.name)
            if mark and name in renamed:
                if new := renamed[name]:
                    own[place] = replace(tier, name=new + mark)
                continue
            if file != whole and _is_repeated(tier, tiers, placed):
                renamed.setdefault(name)
                continue
            # Beside `phones`, a tier `manual phones` would be read as a second talker's.
            speaker, role = speaker_and_role(tier)
            rival = role and (speaker, role) not in roles and any(role == r for _, r in roles)
            if rival or not name or name.casefold() in taken:
                names = (f"{name}_original{number if number > 1 else ''}" for number in count(1))
                name = next(other for other in names if other.casefold() not in taken | in_file)
            taken.add(name.casefold())
            renamed.setdefault(tier.name, name)
            own[place] = replace(tier, name=name + mark)
        found[file] = [own[place] for place in sorted(own)]
        placed += found[file]
    return found


def _is_repeated(tier: Tier, beside: Sequence[Tier], written: Sequence[Tier]) -> bool:
    """Whether its every label is in the tier of its name, or among those that a change lists."""
    by_name = {own.name: own.intervals for own in written}
    if tier.name not in by_name or split_mark(tier.name)[1]:
        return False
    if tier.name + UNCHECKED in by_name and any(origins := by_origin(tier, beside)):
        return not any(origins[:2])  # new machine labels stand in for unchecked ones alone
    same = {*by_name.get(f"{tier.name}_expected", by_name[tier.name])}
    changed = {interval[:2] for interval in by_name.get(f"{tier.name}_changes", ())}
    edges = {edge for interval in same for edge in interval[:2]}
    inner = [edge for interval in tier.intervals for edge in interval[:2]][1:-1]
    labelled = (interval for interval in tier.intervals if interval.label)
    return edges.issuperset(inner) and all(i in same or i[:2] in changed for i in labelled)


def lanes_of(tier: Tier) -> list[Tier]:
    """Scripts write what no one tier can hold: intervals that overlap, or that have no length."""
    lanes: dict[tuple[bool, int], list[Interval]] = {(tier.points, 0): []}
    for interval in tier.intervals:
        if not interval.label and not tier.points:
            first = lanes[False, 0]
            if interval.start < interval.end and (not first or first[-1].end <= interval.start):
                first.append(interval)
            continue
        for number in count():
            lane = lanes.setdefault((interval.start == interval.end, number), [])
            while lane and not lane[-1].label and lane[-1].end > interval.start:
                lane.pop()
            if not lane or lane[-1].end <= interval.start:
                lane.append(interval)
                break
    return [
        replace(tier, name=tier.name + "+" * number, intervals=own, points=points)
        for number, ((points, _), own) in enumerate(lanes.items())
    ]
