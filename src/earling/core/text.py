"""Text files as users save them."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from earling.core.errors import EarlingError

ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252")
MOST_BYTES = 500_000_000
MARGIN = 0.02  # of confidence, by which the likeliest encoding must pass twice any other's
_ALSO_CHINESE = re.compile(rb"\s*([\xc2-\xdf][\xa1-\xbf]\s*){1,3}")  # 谢谢 is also UTF-8, for лл
# Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA_START = r"[=+\-@\t\r']"
TO_CELL = f"^({_FORMULA_START})", r"'\1"  # a pattern, and its replacement
FROM_CELL = f"^'({_FORMULA_START})", r"\1"


class EncodingError(EarlingError):
    """The text's encoding is not known for sure."""


def known_encoding(encoding: str) -> str:
    """Python's own name for it."""
    try:
        b"\0\0\0\0".decode(encoding)
    except (LookupError, ValueError) as error:
        raise EarlingError(
            f"--encoding {encoding} is no known encoding; try gb18030, big5, cp1252 or utf-16-le"
        ) from error
    return codecs.lookup(encoding).name


def read_text(path: Path, encoding: str | None = None) -> str:
    """A user's text file, plain or `.gz`, with no byte-order mark and with `\\n` for line ends."""
    data = _gunzip(path) if path.name.lower().endswith(".gz") else _bytes(path)
    return decode(data, path, encoding).replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, source: Path, encoding: str | None = None) -> str:
    """Unicode is read as such. Other text is in `encoding`, or else in the one chardet finds."""
    named = encoding and known_encoding(encoding)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        names = ["utf-16"]
    elif _ALSO_CHINESE.fullmatch(data):
        names = [named] if named else ["gb18030", "big5", "utf-8"]
    elif (text := _decoded(data, "utf-8-sig")) is not None:
        return text
    else:
        names = [named] if named else _likely_encodings(data)
    readings = {text: name for name in names[::-1] if (text := _decoded(data, name)) is not None}
    if len(readings) != 1:
        options = " or ".join(f"--encoding {name}" for name in list(readings.values())[:-4:-1])
        raise EncodingError(
            f"The encoding of {source} is {f'not {named}' if named else 'unclear'}; save it as "
            f"UTF-8, or name it, as in {options or '--encoding big5 or --encoding utf-16-le'}"
        )
    return next(iter(readings))


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return None if "\0" in text else text


def _likely_encodings(data: bytes) -> list[str]:
    import chardet  # its models are slow to load

    # It weighs pairs of characters, so a TextGrid's own words would drown a few Chinese labels.
    data = b"".join(word for word in re.findall(rb"[0-9@-\xff]+", data) if not word.isascii())
    if len(data) <= 2:  # one character is no evidence
        return ["gb18030", "big5", "cp1252"]
    found = chardet.detect_all(
        data, True, max_bytes=len(data), compat_names=False, include_encodings=ENCODINGS
    )
    least = (found[0]["confidence"] - MARGIN) / 2
    return [own["encoding"] for own in found if own["encoding"] and own["confidence"] >= least]


def _bytes(path: Path) -> bytes:
    _check_size(path, path.stat().st_size)
    return path.read_bytes()


def _gunzip(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EarlingError(f"{path} is not a whole gzip file ({error}); copy it again") from error
    _check_size(path, len(data))
    return data


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise EarlingError(f"{path} holds over {MOST_BYTES // 10**6} MB of text; divide it")
