"""Who speaks in each recording, going by the names of its folders and its file.

Each rule below needs evidence. Where two readings remain, both are shown and nothing is guessed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from earling.core.errors import EarlingError
from earling.corpora.files import File
from earling.corpora.options import AmbiguousError
from earling.corpora.split_names import split_and_rest
from earling.mandarin.units import split_syllable

MOST = 0.8  # of the recordings, for a pattern in their names to count
_NUMBERED = r"[\W_]*(\d+|(?<=[\W_])[a-z])?"
_SESSION = (
    r"(visit|session|sess|ses|day|week|month|wave|time|timepoint|take|block|run|part|trial|rep"
    r"|round|phase|list|batch|task|cond|condition|step|tone|item|chapter|disc|mic|channel)s?"
)
_DATE = r"(19|20)\d\d[\W_]?[01]\d[\W_]?[0-3]\d|\d\d?[\W_]?(mo|months?)"
_GROUP = (
    r"male|female|man|woman|boy|girl|adult|kid|control|patient|(non[\W_]?)?native|learner|voice"
)
# Names of occasions, materials, kinds of file and groups of people.
_NOT_A_PERSON = re.compile(
    rf"((first|second|third|last|\d(st|nd|rd|th)|home|lab)?[\W_]?{_SESSION}"
    r"|(pre|post|re|mid)[\W_]?(test|training)?|baseline|follow[\W_]?up|before|after"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening"
    r"|read|reading|spontaneous|interview|conversation|dialogue|story|passage|wordlist|word"
    r"|sentence|sent|utterance|utt|syllable|vowel|stimuli|stimulus|stim|filler|target|practice"
    r"|quiet|noise|noisy|clean|clear|casual|fast|slow|normal|loud|ids|ads|long|short"
    r"|wav|flac|mp3|audio|sound|clip|recording|rec|data|raw|original|copy|copies|backup|processed"
    rf"|file|sample|track|segment|seg|chunk|group|site)s?{_NUMBERED}"
    rf"|({_GROUP}|men|women|children|speakers|talkers)s?|dr\d|l[12]|{_DATE}|第.+[次天]",
    re.IGNORECASE,
)
_SESSION_PART = re.compile(
    rf"[\W_]+({_SESSION}[\W_]*\d+|(pre|post)(test)?|{_DATE})$|^({_SESSION}[\W_]*\d+|{_DATE})[\W_]+",
    re.IGNORECASE,
)
_PERSON = re.compile(
    r"(speaker|spkr?|talker|subject|subj|sub|participant|child|infant|baby|说话人|被试)"
    rf"([\W_]*[a-z]?\d+|[\W_]+[a-z]+|[a-d])|({_GROUP})[\W_]*\d+",
    re.IGNORECASE,
)
_CODE = re.compile(r"(s|p|pp|sp|id|ssb|m|f|w|b|g)\d+|(?-i:[MF][A-Z]{3}\d)", re.IGNORECASE)
# Names with no separator: AISHELL-1's, AISHELL-3's, `m01ae`, and `anna1`.
_JOINED = re.compile(
    r"BAC009(S\d{4})(W\d{4})|(SSB\d{4})(\d{4})|([A-Za-z]+\d{2,})([A-Za-z].*)|(\D+)(\d+)"
)
_PART = re.compile(rf"(?:{_PERSON.pattern})(?![^\W_])|[^_\-\s.]+", re.IGNORECASE)
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth"}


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
    kind, _, number = rule.partition(":")
    count = int(number or 0)

    def name(file: File) -> str:
        if kind in ("one", "prefix"):
            return file.stem[:count] or top
        if not count:
            return file.stem if kind == "name" else (top, *file.place)[-1]
        if len(parts := file.place if kind == "folder" else _parts(file.stem)) < count:
            raise EarlingError(f"--speakers {rule} does not fit {file.path}; give a lower number")
        return parts[count - 1]

    return Speakers(rule, [name(file) for file in files])


def inferred_speakers(top: str, files: Sequence[File], texts: Sequence[str | None]) -> Speakers:
    """`top` is the corpus's own name, which stands for a speaker who has no other."""
    paths = {place: _levels(place) for place in {file.place for file in files}}
    while len(first := {path[0][1] if path else "" for path in paths.values()}) == 1 and all(first):
        top, paths = first.pop(), {place: path[1:] for place, path in paths.items()}
    if any(paths.values()):
        return _from_folders(top, files, texts, paths)
    one = Speakers("one", [top] * len(files))
    return one if _is_person(top) else _from_names(one, files, texts)


def _levels(place: tuple[str, ...]) -> list[tuple[int, str]]:
    """The folders that may name a person, each with its depth."""
    names = (
        _SESSION_PART.sub("", split_and_rest(re.sub(r" \(\D+\)$", "", folder))[1])
        for folder in place
    )
    return [(n, name) for n, name in enumerate(names, 1) if name and not _is_other(name)]


def _from_folders(
    top: str,
    files: Sequence[File],
    texts: Sequence[str | None],
    paths: dict[tuple[str, ...], list[tuple[int, str]]],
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
    if len(folders) == 1 or _mostly(map(_is_person, folders)):
        return chosen
    people = Speakers("name:1", [_parts(file.stem)[0] for file in files])
    distinct = set(people.names)
    if len(distinct) > 1 and _recur(people.names, chosen.names):  # is a folder a word or a task?
        if all(map(_PERSON.fullmatch, distinct)):
            return people
        parts = [_parts(file.stem) for file in files]
        coded = all(map(_CODE.fullmatch, distinct)) and _mostly(len(own) > 1 for own in parts)
        named_second = _mostly(n in own[1:] for n, own in zip(chosen.names, parts, strict=True))
        spoken = _is_spoken(chosen.names, texts) and (
            _mostly(texts) or all(name[-1] in "12345" for name in folders)
        )
        nameable = not any(name.isdigit() or _is_other(name) for name in distinct)
        if nameable and (coded or named_second or spoken) and not _is_spoken(people.names, texts):
            raise _undecided(files, chosen, people)
    # `anna_1`, `anna_2`, `bo_1` and `bo_2` are two sessions each.
    if all(re.fullmatch(r"[^\W\d_]{2,}[_\- ]?\d", name) for name in folders):
        counts = Counter(name[:-1].rstrip("_- ") for name in folders)
        if (
            len(counts) > 1
            and max(map(len, counts)) > 2
            and _mostly(n > 1 for n in counts.values())
        ):
            names = [name[:-1].rstrip("_- ") for name in chosen.names]
            return Speakers(chosen.rule, names, ", without their numbers")
    return chosen


def _outer_or_inner(outer: Speakers, inner: Speakers, files: Sequence[File]) -> Speakers:
    """Of two levels of folders, one may be of sessions, tasks, sites or groups."""
    pairs = set(zip(outer.names, inner.names, strict=True))
    outers, inners = set(outer.names), set(inner.names)
    recurring = _recur(inner.names, outer.names)
    if len(inners) == 1:
        return outer
    for mark in (_PERSON.fullmatch, _is_person):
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
    raise _undecided(files, outer, inner)


def _from_names(one: Speakers, files: Sequence[File], texts: Sequence[str | None]) -> Speakers:
    """No folder names a person. A part of the file names may, unless it names what is said."""
    parts = [_parts(file.stem) for file in files]
    width = min(len(own) for own in parts)
    fields = [Speakers(f"name:{n + 1}", [own[n] for own in parts]) for n in range(width)]
    varying = [(n, field) for n, field in enumerate(fields) if len(set(field.names)) > 1]
    for _, field in varying:
        if all(map(_PERSON.fullmatch, set(field.names))):
            return field
    for order, (number, field) in enumerate(varying):
        counts = Counter(field.names)
        numeric = all(map(str.isdigit, counts))
        last = all(len(own) == number + 1 for own in parts)
        labelled = number and all(re.fullmatch(_SESSION, own[number - 1].lower()) for own in parts)
        if (
            not _mostly(counts[name] > 1 for name in field.names)
            or (numeric and (last or order or labelled))
            or 2 * sum(map(_is_other, counts)) >= len(counts)
            or _is_spoken(field.names, texts)
        ):
            continue
        first = not order and (not last or _mostly(texts))
        if first and all(map(_CODE.fullmatch, counts)):
            return field
        serial = _mostly(re.fullmatch(r"\d{3,}", own[-1]) for own in parts)
        short = numeric and min(map(len, counts)) < 3
        if first and not short and (serial or _mostly(texts)):
            return field
        raise _undecided(files, field, one)
    return fields[0] if _is_person(parts[0][0]) and len(set(fields[0].names)) == 1 else one


def _is_spoken(names: Sequence[str], texts: Sequence[str | None]) -> bool:
    """Whether the names are of the words or sentences that are said."""
    if not _mostly(texts):
        return _mostly(split_syllable(name.lower().rstrip("012345")) for name in set(names))
    said: dict[str, set[str]] = defaultdict(set)
    for name, text in zip(names, texts, strict=True):
        said[name] |= {text.casefold()} if text else set()
    if _mostly(any(name.casefold() in text.split() for text in own) for name, own in said.items()):
        return True
    return _mostly(len(own) == 1 for own in said.values()) and len(set(texts) - {None}) > 1


def _parts(stem: str) -> list[str]:
    stem = re.sub(r"(?i)^(train|dev|test)[_-](?=.)", "", stem)
    parts = [match[0] for match in _PART.finditer(stem)] or [stem]
    if len(parts) == 1 and not _PERSON.fullmatch(stem) and (joined := _JOINED.fullmatch(stem)):
        return list(filter(None, joined.groups()))
    return parts


def _is_person(name: str) -> bool:
    return bool(_PERSON.fullmatch(name) or _CODE.fullmatch(name)) and not _is_other(name)


def _is_other(name: str) -> bool:
    return bool(_NOT_A_PERSON.fullmatch(name))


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
        f"The speakers of recordings such as {files[0].path} can be read in two ways. Say which:",
        {
            ("--speakers", rule): f"{len(set(names)):,} in all: {listed(names)}"
            for rule, names, _ in readings
        },
    )
