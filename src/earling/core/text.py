"""Text files as users save them."""

import codecs
import gzip
import math
import zlib
from pathlib import Path

import charset_normalizer

from earling.core.errors import EarlingError

ENCODINGS = ["utf_8", "utf_16", "gb2312", "gb18030", "cp1252"]
MOST_BYTES = 500_000_000
CLEARER_BY = 0.02  # in the library's measure of mess, for GB18030 to win over Windows-1252
# Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA_START = r"[=+\-@\t\r']"
TO_CELL = f"^({_FORMULA_START})", r"'\1"  # a pattern, and its replacement
FROM_CELL = f"^'({_FORMULA_START})", r"\1"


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
    data, named = data.removeprefix(codecs.BOM_UTF8), encoding and known_encoding(encoding)
    readings = [
        match
        for encodings in ([[named], ENCODINGS[:2]] if named else [ENCODINGS])
        for match in charset_normalizer.from_bytes(
            data, steps=1, chunk_size=1 << 16, threshold=math.inf, cp_isolation=encodings
        )
    ]
    if named:
        # 谢 in GB18030 is also UTF-8, but Chinese that is really UTF-8 is shorter as that.
        readings = sorted(readings, key=lambda match: len(str(match)))[:1]
    # Little is UTF-8 by chance, or the part of GB18030 that holds everyday Chinese.
    for strict in ("utf_8", "gb2312"):
        readings = [
            match for match in readings if strict in match.could_be_from_charset
        ] or readings
    readings.sort(key=lambda match: match.encoding == "cp1252")  # it is almost always valid
    if len(readings) > 1 and readings[1].chaos - readings[0].chaos < CLEARER_BY:
        options = " or ".join(f"--encoding {match.encoding}" for match in readings)
        raise EarlingError(f"{source} could be in either of two encodings; pass {options}")
    if not readings or "\0" in str(readings[0]):
        raise EarlingError(
            f"{source} is not text in {named or 'a known encoding'}; save it as UTF-8, or name "
            "its encoding, as in --encoding utf-16-le"
        )
    return str(readings[0])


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
