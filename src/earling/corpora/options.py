"""What a user can say about how a corpus is to be read."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from earling.core.errors import EarlingError
from earling.core.storage import StrPath
from earling.core.text import known_encoding

_PLACE = r"(folder|name|(folder|name|prefix):[1-9]\d{0,2})"
_SPEAKER_RULE = re.compile(rf"one|tier|{_PLACE}(\+{_PLACE})*(\+tier)?")


class AmbiguousError(EarlingError):
    """The files can be read in several ways. Each is shown with the option that chooses it."""

    def __init__(self, question: str, readings: Mapping[tuple[str, str], str] = {}) -> None:
        width = max([22, *(len(shlex.join(option)) for option in readings)])
        lines = (f"  {shlex.join(option):<{width}}  {says}" for option, says in readings.items())
        super().__init__("\n".join([question, *lines]))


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
        if self.channel is not None and self.channel < 1:
            raise EarlingError(f"--channel counts from 1, so there is no channel {self.channel}")
        if self.speakers is not None and not _SPEAKER_RULE.fullmatch(str(self.speakers)):
            raise EarlingError(
                f"--speakers {self.speakers} is no rule. Give folder (the one that holds each "
                "recording), folder:N (the Nth below the corpus), name (the file's), name:N (its "
                "Nth part), prefix:N (its first N characters), tier or one. Join several with +"
            )


DEFAULTS = ReadOptions()
