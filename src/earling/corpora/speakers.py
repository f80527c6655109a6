"""Speakers and splits, going by the folders that recordings are in."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from earling.corpora.files import File

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_AISHELL_SPEAKER = re.compile(r"BAC009(S\d{4})W\d{4}")


def named_split(names: Iterable[str]) -> str:
    return next(filter(None, (_SPLITS.get(name.lower()) for name in names)), "")


def places(root: Path, recordings: Sequence[File]) -> list[tuple[str, str]]:
    """Each recording's speaker (the first folder that tells files apart) and split."""
    top, splits = root.resolve().name, {p: named_split(p) for p in {r.place for r in recordings}}
    named = {place: (top, *(p for p in place if p.lower() not in _SPLITS)) for place in splits}
    shared = len(os.path.commonprefix(list(named.values())))  # noqa: RUF071
    found = []
    for file in recordings:
        path = named[file.place]
        speaker = path[min(shared, len(path) - 1)]
        if len(path) <= shared and (aishell := _AISHELL_SPEAKER.fullmatch(file.stem)):
            speaker = aishell[1]
        found.append((speaker, splits[file.place]))
    return found
