"""What every manifest comes down to."""

from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One utterance, in the manifest's own words. What it leaves unsaid is empty."""

    manifest: Path
    audio: str
    id: str = ""
    recording: str = ""
    start: int = 0  # ticks
    end: int | None = None
    speaker: str = ""
    split: str = ""
    text: str = ""
    fault: str = ""  # why it cannot be used
    channel: int | None = None  # from 1
