"""A class's recordings of one word list: what each is meant to say, and whose it is."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from earling.core.corpus import Corpus, Utterance
from earling.core.progress import notice
from earling.corpora.files import File, named_file
from earling.corpora.names import is_other
from earling.corpora.speakers import inferred_speakers
from earling.corpora.split_names import named_split
from earling.formats.word_list import Item
from earling.mandarin.characters import HAN, simplified
from earling.mandarin.pinyin import neutral_if_unmarked, parse_pinyin, spell, with_tone

SHORTEST_SYLLABLE = 0.25  # seconds, with its share of the pauses, in a list that is read aloud
_PART = re.compile(f"[{HAN}]+|[^\\W\\d_{HAN}](?:[^\\W_{HAN}]|['’])*|\\d+")
_CHARACTERS, _TONED, _NUMBERED, _TONELESS = range(4)  # ways to name a word, with the surest first


class _Named(NamedTuple):
    way: int
    item: Item | None
    file: File  # without the part of its path that names the word


def with_word_list(corpus: Corpus, texts: Mapping[Item, str], find_speakers: bool) -> Corpus:
    """Each whole recording gets the text of the word that it is named for, or of the whole list."""
    items = list(texts)
    shortest = SHORTEST_SYLLABLE * sum(len(item.syllables) for item in items)
    files = {u: _file(u.audio, corpus.root) for u in corpus.utterances}
    index = _index(items)
    ways = {u: sorted(_names(file, index), key=lambda own: own.way) for u, file in files.items()}
    if not _by_number(ways, shortest, items):
        folders: dict[tuple[str, ...], dict[Utterance, list[_Named]]] = defaultdict(dict)
        for utterance, file in files.items():
            folders[file.place][utterance] = ways[utterance]
        for folder in folders.values():  # one learner may number files that the others name
            if not _by_number(folder, shortest, items):
                ways |= {u: [w for w in own if w.way != _NUMBERED] for u, own in folder.items()}
    named = {u: found[0] for u, found in ways.items() if found}
    # A learner called Ma has not recorded 妈 alone.
    if 2 * len(named) < len(files) or all(own.way == _TONELESS for own in named.values()):
        named = {u: own for u, own in named.items() if own.way <= _TONED or u.seconds < shortest}
    reasons = {
        u.id: "its name is not that of one word of the list, and it is too short to hold them all; "
        f"name it like {items[0].pinyin}{u.audio.suffix}"
        for u in files
        if named and u not in named and u.seconds < shortest
    }
    whole_list = "。".join(texts[item] for item in items)
    said = {u: texts[own.item] for u, own in named.items() if own.item}
    corpus = corpus.skipping(reasons)
    speakers = [utterance.speaker for utterance in corpus.utterances]
    if find_speakers:
        own = [named[u].file if u in named else files[u] for u in corpus.utterances]
        speakers = _learners(
            corpus.root.resolve().name, own, [u in named for u in corpus.utterances]
        )
        corpus = replace(corpus, speakers_from="from the names of the folders and files")
    notice(
        f"Word list: {len(items):,} words, from {texts[items[0]]} to {texts[items[-1]]}. "
        f"Recordings of the whole list: {len(speakers) - len(said):,}. "
        f"Of one word, by their names: {len(said):,}."
    )
    utterances = (
        replace(u, text=said.get(u, whole_list), speaker=speaker, split="")
        for u, speaker in zip(corpus.utterances, speakers, strict=True)
    )
    return replace(corpus, utterances=tuple(utterances))


def _file(path: Path, root: Path) -> File:
    place = path.parent.relative_to(root).parts if path.is_relative_to(root) else ()
    names = [unicodedata.normalize("NFKC", name) for name in (*place, path.name)]
    return named_file(path.parent, tuple(names[:-1]), names[-1])


def _index(items: Sequence[Item]) -> dict[tuple[int, str], Item]:
    """By each name that belongs to one word alone."""
    found: dict[tuple[int, str], dict[str, Item]] = defaultdict(dict)
    for item in items:
        names = {
            _CHARACTERS: simplified(re.sub(r"\W", "", item.characters)),
            _TONED: item.pinyin,
            _NUMBERED: str(item.number),
            _TONELESS: re.sub(r"\d", "", item.pinyin),
        }
        for key in names.items():
            found[key].setdefault(item.pinyin, item)
    return {key: own.popitem()[1] for key, own in found.items() if len(own) == 1}


def _keys(parts: Sequence[str]) -> list[tuple[int, str]]:
    if re.fullmatch(f"[{HAN}]+", joined := "".join(parts)):
        return [(_CHARACTERS, simplified(joined))]
    if syllables := parse_pinyin("'".join(parts)):
        toneless = "".join(spell(with_tone(syllable, "")) for syllable in syllables)
        toned = "".join(spell(neutral_if_unmarked(syllable)) for syllable in syllables)
        bare = "".join(map(spell, syllables)) == toneless
        return [(_TONED, toned), *[(_TONELESS, toneless)] * bare]
    number = re.fullmatch(r"(?i)(?:w|word|item)?0*(\d+)", joined) if len(parts) == 1 else None
    return [(_NUMBERED, number[1])] if number else []


def _names(file: File, index: Mapping[tuple[int, str], Item]) -> list[_Named]:
    """Each word that a run of its name's parts, or its folder, could stand for. Longest first."""
    found, parts = [], list(_PART.finditer(file.stem))
    for size in range(len(parts), 0, -1):
        for run in reversed([parts[at : at + size] for at in range(len(parts) - size + 1)]):
            rest = f"{file.stem[: run[0].start()]}_{file.stem[run[-1].end() :]}".strip(" _-.")
            keys = _keys([part[0] for part in run])
            found += [_Named(k[0], index[k], file._replace(stem=rest)) for k in keys if k in index]
    for folder in file.place[-1:]:
        keys = [k for k in _keys(_PART.findall(folder)) if k in index and k[0] <= _TONED]
        found += [_Named(k[0], index[k], file._replace(place=file.place[:-1])) for k in keys]
    return found


def _by_number(
    ways: Mapping[Utterance, Sequence[_Named]], shortest: float, items: Sequence[Item]
) -> bool:
    """Whether numbers in the names are of words, and not of learners or of their attempts."""
    numbered = {u: own[0] for u, own in ways.items() if own and own[0].way == _NUMBERED}
    if 2 * len(numbered) <= len(ways):
        return False
    counts = Counter(own.item for own in numbered.values())
    most, seconds = 2 * len(counts) > len(items), median(u.seconds for u in numbered)
    return (most and (counts[items[-1]] > 1 or seconds < 2 * shortest)) or seconds < shortest


def _learners(top: str, files: Sequence[File], of_one_word: Sequence[bool]) -> list[str]:
    """By folder, where each learner has one. Otherwise by what the word leaves of a file's name."""
    bare = [file._replace(stem="recording") for file in files]
    folders = inferred_speakers(top, bare, [None] * len(files)).names
    # A class has no splits, so Dev and Val are people.
    folders = [
        next((own for own in file.place if named_split([own]) == "dev"), name)
        for file, name in zip(files, folders, strict=True)
    ]
    names = [_learner(file.stem, one) for file, one in zip(files, of_one_word, strict=True)]
    pairs = Counter(zip(folders, (name.casefold() for name in names), strict=True))
    # A folder in which several people are named is a class, and not a learner.
    people = Counter(folder for folder, name in pairs if name and not name.isdigit())
    homes = Counter(name for _, name in pairs)
    found, spellings = [], dict[str, str]()
    for folder, name in zip(folders, names, strict=True):
        if name and folder != top and people[folder] > 1:
            name = f"{folder} {name}" if homes[name.casefold()] > 1 else name
        elif folder != top or not name:
            name = folder
        found.append(spellings.setdefault(name.casefold(), name))
    return found


def _learner(stem: str, of_one_word: bool) -> str:
    """Without `take2`, `wordlist` and the like, or the number that keeps a word's file in order."""
    stem = re.sub(r"(?i)\(\d+\)$|^(new recording|voice memo|新录音).*", "", stem)
    parts = [part for part in re.split(r"[\s_.-]+", stem) if part and not is_other(part)]
    return " ".join(part for part in parts if not (of_one_word and part.isdigit()))
