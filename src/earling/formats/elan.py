"""ELAN's annotation files, as XML.

pympi is not used: it drops parts of a file that it has read, such as a tier whose name recurs or
an annotation's link to a controlled vocabulary.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, pairwise
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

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


def read_elan(path: Path, blanks: bool = False) -> list[Tier]:
    """Annotations with no times of their own share their parent's evenly, as ELAN shows them.

    `blanks` keeps the unlabelled.
    """
    try:
        root = ElementTree.parse(path).getroot()
        media = [own.attrib for own in root.iter("MEDIA_DESCRIPTOR")]
        return list(_tiers(root, _origin(media, path), blanks))
    except (
        ElementTree.ParseError,
        LookupError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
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


def _tiers(root: Element, origin: int, blanks: bool) -> Iterator[Tier]:
    (_,), (order,) = root.iter("HEADER"), root.iter("TIME_ORDER")
    slots = {
        slot.attrib["TIME_SLOT_ID"]: round((origin + float(time)) * MILLISECOND)
        for slot in order
        if (time := slot.get("TIME_VALUE"))
    }
    tiers = root.findall("TIER")
    parents = {tier.attrib["TIER_ID"]: tier.get("PARENT_REF") for tier in tiers}

    def depth(name: str | None) -> int:
        return 1 + depth(parents[name]) if name else 0

    spans: dict[str, Span] = {}
    found = {}
    for tier in sorted(tiers, key=lambda tier: depth(tier.get("TIER_ID"))):
        own = found[tier] = _aligned(tier, slots) | _referring(tier, spans)
        spans |= {annotation.attrib["ANNOTATION_ID"]: span for annotation, span in own.items()}
    for tier in tiers:
        labelled = (
            Interval(*span, annotation.findtext("ANNOTATION_VALUE", "").strip())
            for annotation, span in found[tier].items()
        )
        intervals = sorted(interval for interval in labelled if blanks or interval.label)
        if any(interval.end < interval.start for interval in intervals):
            raise ValueError("an annotation ends before it starts")
        name, speaker = (tier.get(key, "").strip() for key in ("TIER_ID", "PARTICIPANT"))
        yield Tier(name, intervals, speaker=speaker, dependent=bool(tier.get("PARENT_REF")))


def _aligned(tier: Element, slots: dict[str, int]) -> dict[Element, Span]:
    ends = {
        own: (own.attrib["TIME_SLOT_REF1"], own.attrib["TIME_SLOT_REF2"])
        for own in tier.iter("ALIGNABLE_ANNOTATION")
    }
    following = dict(ends.values())
    for first in [slot for slot in following if slot in slots]:
        run = [following[first]]
        while run[-1] not in slots:
            run.append(following.pop(run[-1]))
        slots |= zip(run, _edges((slots[first], slots[run[-1]]), len(run))[1:], strict=True)
    return {own: (slots[first], slots[last]) for own, (first, last) in ends.items()}


def _referring(tier: Element, parents: Mapping[str, Span]) -> dict[Element, Span]:
    children = defaultdict(list)
    for own in tier.iter("REF_ANNOTATION"):
        children[own.attrib["ANNOTATION_REF"]].append(own)
    spans = {}
    for parent, siblings in children.items():
        after = {own.get("PREVIOUS_ANNOTATION"): own for own in siblings}
        previous, edges = None, pairwise(_edges(parents[parent], len(siblings)))
        for listed, span in zip(siblings, edges, strict=True):
            # Scripts leave out the links between siblings, which are then in the file's order.
            own = after[previous] if len(after) == len(siblings) else listed
            spans[own], previous = span, own.get("ANNOTATION_ID")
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
    for element, name in zip(own, base_names, strict=True):
        element.set("TIER_ID", name)
        if parent := element.get("PARENT_REF"):
            element.set("PARENT_REF", names[parent])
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
        order[slot] = time = int(float(slot.get("TIME_VALUE") or time))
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
