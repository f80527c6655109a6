"""What a user can say about how a corpus is to be read."""

from dataclasses import dataclass

from earling.core.storage import StrPath
from earling.core.text import known_encoding


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    speakers: str | None = None  # where the speakers' names are
    text_tier: str | None = None  # the tier that holds the transcript
    channel: int | None = None  # from 1
    encoding: str | None = None  # of text that is not Unicode
    cache: StrPath | None = None

    def __post_init__(self) -> None:
        if self.encoding:
            known_encoding(self.encoding)


DEFAULTS = ReadOptions()
