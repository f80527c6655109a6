"""ELAN's annotation files.

pympi reads them. It does not write them here, because it drops parts of a file that it has read,
such as an annotation's link to a controlled vocabulary.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, pairwise, product
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import pympi

from earling.core.audio import VIDEO_SUFFIXES
from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.storage import atomic

MILLISECOND = 1000  # ticks
Span = tuple[int, int]
_TYPE = "earling"
# ELAN draws a waveform only for `audio/x-wav`, and takes any other sound only as `audio/*`.
_MEDIA_TYPES = {".wav": "audio/x-wav", ".wave": "audio/x-wav", ".mp4": "video/mp4"}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="Earling" FORMAT="2.8"
    VERSION="2.8" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv2.8.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
    <PROPERTY NAME="lastUsedAnnotationId">0</PROPERTY></HEADER><TIME_ORDER/>
</ANNOTATION_DOCUMENT>"""


def read_elan(path: Path) -> list[Tier]:
    """Annotations with no times of their own share their parent's evenly, as ELAN shows them."""
    try:
        document = pympi.Eaf(str(path), suppress_version_warning=True)
        return list(_tiers(document, _origin(document.media_descriptors, path)))
    except OSError:
        raise
    except Exception as error:  # pympi raises nothing narrower
        raise EarlingError(
            f"{path} is not a whole ELAN file; open it in ELAN and save it"
        ) from error


def _origin(media: Sequence[Mapping[str, str]], path: Path) -> int:
    """Milliseconds into the recording: the sound that the file is named for, or else its first."""

    def rank(own: Mapping[str, str]) -> tuple[bool, bool]:
        stem = Path(_media_name(own)).stem.casefold()
        return stem != path.stem.casefold(), not own.get("MIME_TYPE", "").startswith("audio")

    return int(min(media, key=rank).get("TIME_ORIGIN") or 0) if media else 0


def _media_name(media: Mapping[str, str]) -> str:
    return re.split(r"[/\\]", unquote(media.get("MEDIA_URL", "")))[-1]


def _tiers(document: Any, origin: int) -> Iterator[Tier]:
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


def write_elan(
    path: Path,
    tiers: Sequence[Tier],
    recording: Path,
    home: Path,
    base: Path | None = None,
    base_names: Sequence[str] = (),
) -> None:
    """Linked to its recording from the folder `home`. A point lasts a millisecond, ELAN's least.

    The tiers are added to a copy of the ELAN file `base`, whose own then have the `base_names`.
    """
    root = ElementTree.parse(base).getroot() if base else ElementTree.fromstring(_EMPTY)
    if not base:
        root.set("DATE", datetime.now(UTC).isoformat(timespec="seconds"))
    own = root.findall("TIER")
    names = dict(zip((tier.attrib["TIER_ID"] for tier in own), base_names, strict=True))
    for element, key in product(own, ("TIER_ID", "PARENT_REF")):
        if key in element.attrib:
            element.set(key, names.get(element.attrib[key], element.attrib[key]))
    (header,), (slots,) = root.iter("HEADER"), root.iter("TIME_ORDER")
    origin = _link(header, recording, home, base or path)
    ids = (e.get(key, "") for e in root.iter() for key in ("ANNOTATION_ID", "TIME_SLOT_ID"))
    numbers = count(1 + max(map(int, re.findall(r"\d+", " ".join(ids))), default=0))
    first = list(root).index(slots) + 1 + len(own)
    root[first:first] = [_tier_element(tier, slots, origin, numbers) for tier in tiers]
    if root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{_TYPE}']") is None:
        kind = {"LINGUISTIC_TYPE_ID": _TYPE, "TIME_ALIGNABLE": "true"}
        root.insert(first + len(tiers), Element("LINGUISTIC_TYPE", kind))
    for last_used in header.findall("PROPERTY[@NAME='lastUsedAnnotationId']"):
        last_used.text = str(next(numbers))
    # ELAN takes the order of the slots for that of time. One with no time follows its neighbour.
    order, time = {}, 0
    for slot in slots:
        order[slot] = time = int(slot.get("TIME_VALUE", time))
    slots[:] = sorted(slots, key=order.__getitem__)
    ElementTree.indent(root, "    ")
    with atomic(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, "UTF-8", xml_declaration=True)


def _tier_element(tier: Tier, slots: Element, origin: int, numbers: Iterator[int]) -> Element:
    speaker = {"PARTICIPANT": tier.speaker} if tier.speaker else {}
    element = Element("TIER", speaker, LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=tier.name)
    for first, last, label in tier.intervals:
        if not label or last < origin * MILLISECOND:
            continue
        start, end = (max(round(ticks / MILLISECOND) - origin, 0) for ticks in (first, last))
        fields = {"ANNOTATION_ID": f"a{next(numbers)}"}
        for key, time in (("TIME_SLOT_REF1", start), ("TIME_SLOT_REF2", max(end, start + 1))):
            fields[key] = f"ts{next(numbers)}"
            SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=fields[key], TIME_VALUE=str(time))
        annotation = SubElement(SubElement(element, "ANNOTATION"), "ALIGNABLE_ANNOTATION", fields)
        SubElement(annotation, "ANNOTATION_VALUE").text = _NOT_XML.sub(" ", label)
    return element


def _link(header: Element, recording: Path, home: Path, base: Path) -> int:
    """Point the media's links from `home`. Returns where the file's time starts in the audio."""
    media = header.findall("MEDIA_DESCRIPTOR")
    origin = _origin([own.attrib for own in media], base)
    place = len(media)
    for number, own in enumerate(media):
        if _media_name(own.attrib).casefold() == recording.name.casefold():
            header.remove(own)
            place = min(place, number)
        elif relative := own.get("RELATIVE_MEDIA_URL", "").removeprefix("file:/"):
            own.attrib |= _relative_url(base.parent / relative, home)
    suffix = recording.suffix.lower()
    kind = _MEDIA_TYPES.get(suffix, "video/*" if suffix in VIDEO_SUFFIXES else "audio/*")
    # ELAN writes and reads these with no escapes.
    link = {"MEDIA_URL": unquote(recording.resolve().as_uri()), "MIME_TYPE": kind}
    link |= _relative_url(recording, home) | ({"TIME_ORIGIN": str(origin)} if origin else {})
    header.insert(place, Element("MEDIA_DESCRIPTOR", link))
    return origin


def _relative_url(file: Path, home: Path) -> dict[str, str]:
    if file.resolve().drive != home.resolve().drive:
        return {}
    relative = Path(os.path.relpath(file.resolve(), home.resolve())).as_posix()
    return {"RELATIVE_MEDIA_URL": relative if relative.startswith("../") else f"./{relative}"}
