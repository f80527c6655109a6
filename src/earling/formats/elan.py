"""ELAN's annotation files, through pympi."""

import mimetypes
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pympi

from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.storage import atomic

MILLISECOND = 1000  # ticks
Span = tuple[int, int]


def read_elan(path: Path) -> list[Tier]:
    """Annotations with no times of their own share their parent's evenly, as ELAN shows them."""
    try:
        document = pympi.Eaf(str(path), suppress_version_warning=True)
        return list(_tiers(document))
    except OSError:
        raise
    except Exception as error:  # pympi raises nothing narrower
        raise EarlingError(
            f"{path} is not a whole ELAN file; open it in ELAN and save it"
        ) from error


def _tiers(document: Any) -> Iterator[Tier]:
    sounds = [m for m in document.media_descriptors if m.get("MIME_TYPE", "").startswith("audio")]
    origin = int(sounds[0].get("TIME_ORIGIN", 0)) if sounds else 0
    slots = {
        name: (origin + at) * MILLISECOND
        for name, at in document.timeslots.items()
        if at is not None
    }
    spans: dict[str, Span] = {}
    for name in sorted(document.tiers, key=lambda name: _depth(document, name)):
        aligned, referring, *_ = document.tiers[name]
        spans |= _aligned(aligned, slots) | _referring(referring, spans)
    for name, (aligned, referring, attributes, _) in document.tiers.items():
        labels = {n: a[2] for n, a in aligned.items()} | {n: a[1] for n, a in referring.items()}
        intervals = sorted(Interval(*spans[n], x.strip()) for n, x in labels.items() if x.strip())
        if any(interval.end < interval.start for interval in intervals):
            raise ValueError(name)
        speaker, parent = attributes.get("PARTICIPANT", ""), attributes.get("PARENT_REF")
        yield Tier(name.strip(), intervals, speaker=speaker.strip(), dependent=bool(parent))


def _depth(document: Any, name: str) -> int:
    parent = document.tiers[name][2].get("PARENT_REF")
    return 1 + _depth(document, parent) if parent else 0


def _aligned(annotations: Mapping[str, Any], slots: dict[str, int]) -> dict[str, Span]:
    following = {first: last for first, last, *_ in annotations.values()}
    for first in [slot for slot in following if slot in slots]:
        run = [following[first]]
        while run[-1] not in slots:
            run.append(following.pop(run[-1]))
        slots |= zip(run, _edges((slots[first], slots[run[-1]]), len(run))[1:], strict=True)
    return {name: (slots[first], slots[last]) for name, (first, last, *_) in annotations.items()}


def _referring(annotations: Mapping[str, Any], parents: Mapping[str, Span]) -> dict[str, Span]:
    after: dict[str, dict[str | None, str]] = defaultdict(dict)
    for name, (parent, _, previous, _) in annotations.items():
        after[parent][previous] = name
    spans = {}
    for parent, children in after.items():
        previous = None
        for span in pairwise(_edges(parents[parent], len(children))):
            previous = children[previous]
            spans[previous] = span
    return spans


def _edges(span: Span, parts: int) -> list[int]:
    return [span[0] + (span[1] - span[0]) * part // parts for part in range(parts + 1)]


def write_elan(path: Path, tiers: Sequence[Tier], recording: Path, home: Path) -> None:
    """Linked to its recording from the folder `home`. A point lasts a millisecond, ELAN's least."""
    document = pympi.Eaf(author="Earling")
    document.remove_tier("default")
    document.header["TIME_UNITS"] = "milliseconds"
    relative = None
    if recording.resolve().drive == home.resolve().drive:
        relative = Path(os.path.relpath(recording.resolve(), home.resolve())).as_posix()
    kind = mimetypes.guess_type(recording)[0] or "audio/*"
    document.add_linked_file(recording.resolve().as_uri(), relative, kind)
    for tier in tiers:
        document.add_tier(tier.name, part=tier.speaker or None)
        for first, last, label in tier.intervals:
            start, end = (round(ticks / MILLISECOND) for ticks in (first, last))
            document.add_annotation(tier.name, start, max(end, start + 1), label)
    with atomic(path) as scratch:
        document.to_file(scratch)
