"""Who speaks in each recording, going by the names of its folders and its file.

Each rule below needs evidence. Where two readings remain, both are shown and nothing is guessed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from earling.core.errors import EarlingError
from earling.corpora.files import File
from earling.corpora.names import (
    CODE,
    DATE,
    GROUP,
    PERSON,
    SESSION,
    SESSION_PART,
    is_other,
    is_person,
    name_parts,
)
from earling.corpora.options import AmbiguousError
from earling.corpora.split_names import named_split, split_and_rest
from earling.mandarin.units import split_syllable

MOST = 0.8  # of the recordings, for a pattern in their names to count
_ALSO_A_NAME = re.compile(r"(?i:dev|val)|(Dev|Val)[\W_][A-Z][a-z]+")
_KIN = re.compile(r"(?i)child|chi|infant|baby|mother|mot|mum|mom|father|fat|dad|parent")
_ONE_SYLLABLE = re.compile(r"(?i)[a-zü]{1,6}[0-5]|[a-z]*[À-ǜ][a-z]*")
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth"}


Place = tuple[str, ...]
Levels = list[tuple[int, str]]  # the folders that may name a person, each with its depth


class Speakers(NamedTuple):
    rule: str  # the value of `--speakers` that chooses them
    names: Sequence[str]  # for each recording
    note: str = ""

    @property
    def source(self) -> str:
        kind, _, number = self.rule.partition(":")
        nth = _ORDINALS.get(int(number or 0), f"{number}th")
        return {
            "one": "as nothing tells voices apart",
            "folder": f"from the {nth} level of folders" if number else "from the folders",
            "name": f"from the {nth} part of the file names" if number else "from the file names",
            "prefix": f"from the first {number} characters of the file names",
        }[kind] + self.note


def given_speakers(rule: str, top: str, files: Sequence[File]) -> Speakers:
    if "+" in rule:
        return _joined(*(given_speakers(part, top, files) for part in rule.split("+")))
    kind, _, number = rule.partition(":")
    count = int(number or 0)

    def name(file: File) -> str:
        if kind in ("one", "prefix"):
            return file.stem[:count] or top
        if not count:
            return file.stem if kind == "name" else (top, *file.place)[-1]
        if len(parts := file.place if kind == "folder" else name_parts(file.stem)) < count:
            raise EarlingError(f"--speakers {rule} does not fit {file.path}; give a lower number")
        return parts[count - 1]

    return Speakers(rule, [name(file) for file in files])


def _joined(*parts: Speakers) -> Speakers:
    names = zip(*(part.names for part in parts), strict=True)
    return Speakers("+".join(part.rule for part in parts), [" ".join(own) for own in names])


def people_named_like_splits(places: Iterable[Place]) -> set[str]:
    """Dev and Val, where they hold recordings as the folders of other people beside them do."""
    beside, people = defaultdict(set), set()
    for place in places:
        if named := [n for n, name in enumerate(place) if not is_other(name)]:
            beside[place[: named[-1]]].add(place[named[-1]])
    for names in beside.values():
        doubtful = set(filter(_ALSO_A_NAME.fullmatch, names))
        if (others := names - doubtful) and not named_split(others):
            people |= {name for name in doubtful if name.istitle() or len(others) > 1}
    return people


def inferred_speakers(top: str, files: Sequence[File], texts: Sequence[str | None]) -> Speakers:
    """`top` is the corpus's own name, which stands for a speaker who has no other."""
    paths = _paths({file.place for file in files})
    while len(first := {path[0][1] if path else "" for path in paths.values()}) == 1 and all(first):
        top, paths = first.pop(), {place: path[1:] for place, path in paths.items()}
    if any(paths.values()):
        return _from_folders(top, files, texts, paths)
    one = Speakers("one", [top] * len(files))
    return one if is_person(top) else _from_names(one, files, texts)


def _paths(places: set[Place]) -> dict[Place, Levels]:
    people = people_named_like_splits(places)

    def levels(place: Place) -> Levels:
        bare = (re.sub(r" \(\D+\)$", "", folder) for folder in place)
        names = (SESSION_PART.sub("", n if n in people else split_and_rest(n)[1]) for n in bare)
        return [(n, name) for n, name in enumerate(names, 1) if name and not is_other(name)]

    paths = {place: levels(place) for place in places}
    # Beside `wordlist/anna`, `frog/anna` is Anna's too.
    known = Counter(path[0] for path in paths.values() if len(path) == 1)
    if 2 * known.total() < len(paths):
        return paths
    return {p: path[-1:] if path and path[-1] in known else path for p, path in paths.items()}


def _from_folders(
    top: str,
    files: Sequence[File],
    texts: Sequence[str | None],
    paths: dict[Place, Levels],
) -> Speakers:
    def level(index: int) -> Speakers:
        depths = {path[index][0] for path in paths.values() if len(path) > index}
        names = {
            p: path[: index + 1][-1][1] if path else (top, *p)[-1] for p, path in paths.items()
        }
        rule = f"folder:{depths.pop()}" if len(depths) == 1 else "folder"
        return Speakers(rule, [names[file.place] for file in files])

    chosen = level(0)
    for index in range(1, max(map(len, paths.values()))):
        if _mostly(len(paths[file.place]) > index for file in files):
            chosen = _outer_or_inner(chosen, level(index), files)
    folders = set(chosen.names)
    if len(folders) == 1 or _mostly(map(is_person, folders)):
        return _within_groups(chosen, files)
    people = Speakers("name:1", [name_parts(file.stem)[0] for file in files])
    distinct = set(people.names)
    if len(distinct) > 1 and _recur(people.names, chosen.names):  # is a folder a word or a task?
        if all(map(PERSON.fullmatch, distinct)):
            return people
        parts = [name_parts(file.stem) for file in files]
        coded = all(map(CODE.fullmatch, distinct)) and _mostly(len(own) > 1 for own in parts)
        named_second = _mostly(n in own[1:] for n, own in zip(chosen.names, parts, strict=True))
        spoken = _is_spoken(chosen.names, texts) and (
            _mostly(texts) or all(name[-1] in "12345" for name in folders)
        )
        nameable = not any(name.isdigit() or is_other(name) for name in distinct)
        doubtful = (
            coded or named_second or spoken or 2 * sum(map(is_other, folders)) >= len(folders)
        )
        if nameable and doubtful and not _is_spoken(people.names, texts):
            raise _undecided(files, chosen, people)
    return _within_groups(_without_sessions(chosen), files)


def _without_sessions(chosen: Speakers) -> Speakers:
    """`anna_T2`, `anna_wordlist` and `P01_frog` are sessions. So is `anna_2`, if most recur."""
    endings = Counter(name_parts(folder)[-1] for folder in set(chosen.names))

    def person(folder: str, session: str) -> str:
        *head, last = name_parts(folder)
        coded = len(head) == 1 and is_person(head[0]) and len(head[0]) > 2
        coded = coded and (endings[last] > 1 or last[-1].isdigit()) and not _KIN.fullmatch(last)
        dropped = coded or (head and (is_other(last) or re.fullmatch(session, last)))
        return folder[: folder.rindex(last)].rstrip("_-. ") if dropped else folder

    for session, numbered in (r"[VvTt]\d|\(\d\)", False), (r"\d", True):
        people = {folder: person(folder, session) for folder in set(chosen.names)}
        counts = Counter(people.values())
        sure = not numbered or _mostly(count > 1 for count in counts.values())
        if sure and 1 < len(counts) < len(people) and max(map(len, counts)) > 2:
            return Speakers(chosen.rule, [people[n] for n in chosen.names], ", less their sessions")
    return chosen


def _within_groups(chosen: Speakers, files: Sequence[File]) -> Speakers:
    """`native/S1` and `learners/S1` are two people."""
    group = re.compile(rf"({GROUP}|men|women|children)s?", re.IGNORECASE)
    of = {p: " ".join(filter(group.fullmatch, p)) for p in {file.place for file in files}}
    groups = Speakers("", [of[file.place] for file in files])
    numbered = all(name[-1].isdigit() for name in set(chosen.names))
    if not (numbered and all(of.values()) and _recur(chosen.names, groups.names)):
        return chosen
    return Speakers(chosen.rule, _joined(groups, chosen).names, ", within their groups")


def _outer_or_inner(outer: Speakers, inner: Speakers, files: Sequence[File]) -> Speakers:
    """Of two levels of folders, one may be of sessions, tasks, sites or groups."""
    pairs = set(zip(outer.names, inner.names, strict=True))
    outers, inners = set(outer.names), set(inner.names)
    recurring = _recur(inner.names, outer.names)
    if len(inners) == 1:
        return outer
    for mark in (PERSON.fullmatch, is_person):
        if (of_outer := _mostly(map(mark, outers))) != _mostly(map(mark, inners)):
            return outer if of_outer else inner
    in_outer, in_inner = (
        _mostly(n.casefold() in f.stem.casefold() for n, f in zip(own.names, files, strict=True))
        for own in (outer, inner)
    )
    if len(pairs) == len(outers) and not recurring:  # either way, the same recordings go together
        return inner if in_inner > in_outer else outer
    if not recurring and (in_outer or all(map(str.isdigit, inners))):  # as in LibriSpeech
        return outer
    for sessions, people in (outer, inner), (inner, outer):
        numbered = r"[vt]\d|20\d\d" + r"|\d" * (sessions is inner)  # 1 and 2 may be people too
        if all(re.fullmatch(numbered, name, re.IGNORECASE) for name in set(sessions.names)):
            return people
    if recurring and len({file.stem for file in files}) == len(files):
        leads = _mostly(f.stem.startswith(n) for n, f in zip(inner.names, files, strict=True))
        if in_outer != in_inner or leads:
            return inner if in_inner else outer
    renumbered = recurring and all(name[-1].isdigit() for name in inners)  # at each site
    raise _undecided(files, outer, inner, *[_joined(outer, inner)] * renumbered)


def _from_names(one: Speakers, files: Sequence[File], texts: Sequence[str | None]) -> Speakers:
    """No folder names a person. A part of the file names may, unless it names what is said."""
    parts = [name_parts(file.stem) for file in files]
    width = min(len(own) for own in parts)
    fields = [Speakers(f"name:{n + 1}", [own[n] for own in parts]) for n in range(width)]
    varying = [
        (n, field)
        for n, field in enumerate(fields)
        if len(names := set(field.names)) > 1 and not all(re.fullmatch(DATE, x) for x in names)
    ]
    for _, field in varying:
        if all(map(PERSON.fullmatch, set(field.names))):
            return field
    for order, (number, field) in enumerate(varying):
        counts = Counter(field.names)
        numeric = all(map(str.isdigit, counts))
        last = all(len(own) == number + 1 for own in parts)
        labelled = number and all(re.fullmatch(SESSION, own[number - 1].lower()) for own in parts)
        if (
            not _mostly(counts[name] > 1 for name in field.names)
            or (numeric and (last or order or labelled))
            or 2 * sum(map(is_other, counts)) >= len(counts)
            or _is_spoken(field.names, texts)
        ):
            continue
        first = not order and (not last or _mostly(texts))
        if first and all(map(CODE.fullmatch, counts)):
            return field
        serial = _mostly(re.fullmatch(r"\d{3,}", own[-1]) for own in parts)
        short = numeric and min(map(len, counts)) < 3
        if first and not short and (serial or _mostly(texts)):
            if number + 2 < width and _ends_the_name(field, fields[number + 1], texts):
                raise _undecided(files, field, _joined(field, fields[number + 1]))
            return field
        raise _undecided(files, field, one)
    return fields[0] if is_person(parts[0][0]) and len(set(fields[0].names)) == 1 else one


def _ends_the_name(first: Speakers, second: Speakers, texts: Sequence[str | None]) -> bool:
    """Whether the next part may, as in `li_wei_01` and `F_02_01`."""
    counts = Counter(_joined(first, second).names)
    if len(counts) == len(set(first.names)) or not _mostly(n > 1 for n in counts.values()):
        return False
    if all(re.fullmatch(rf"(?i)[fm]|{GROUP}", name) for name in set(first.names)):
        return True
    words = all(name.isalpha() and not is_other(name) for name in set(second.names))
    return words and not _recur(second.names, first.names) and not _is_spoken(second.names, texts)


def _is_spoken(names: Sequence[str], texts: Sequence[str | None]) -> bool:
    """Whether the names are of the words or sentences that are said."""
    syllables = _mostly(split_syllable(name.lower().rstrip("012345")) for name in set(names))
    if not _mostly(texts):
        return syllables
    alone = _mostly(text and (len(text) == 1 or _ONE_SYLLABLE.fullmatch(text)) for text in texts)
    if syllables and alone and not _recur([text or "" for text in texts], names):
        return True  # `ma` in ma1 and ma2, which no other name says
    said: dict[str, set[str]] = defaultdict(set)
    for name, text in zip(names, texts, strict=True):
        said[name] |= {text.casefold()} if text else set()
    if _mostly(any(name.casefold() in text.split() for text in own) for name, own in said.items()):
        return True
    return _mostly(len(own) == 1 for own in said.values()) and len(set(texts) - {None}) > 1


def _recur(names: Sequence[str], under: Sequence[Hashable]) -> bool:
    counts = Counter(name for name, _ in set(zip(map(str.casefold, names), under, strict=True)))
    return any(count > 1 for count in counts.values())


def _mostly(flags: Iterable[object]) -> bool:
    counts = Counter(map(bool, flags))
    return counts[True] >= MOST * counts.total()


def listed(names: Iterable[str], most: int = 4) -> str:
    distinct = sorted(set(names))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def _undecided(files: Sequence[File], *readings: Speakers) -> AmbiguousError:
    return AmbiguousError(
        f"The speakers of recordings such as {files[0].path} can be read in "
        f"{'two' if len(readings) == 2 else 'three'} ways. Say which:",
        {
            ("--speakers", rule): f"{len(set(names)):,} in all: {listed(names)}"
            for rule, names, _ in readings
        },
    )
