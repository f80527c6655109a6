"""Text files as users save them."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from earling.core.errors import EarlingError

ENCODINGS = ("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252")
MOST_BYTES = 500_000_000
# chardet's confidence is low for any short text, so what counts is its lead over the next encoding.
LEAST_CONFIDENCE, LEAD = 0.02, 3
FEWEST_BYTES = 8  # below four Chinese characters, it can be sure and wrong
_LATIN = re.compile(rb"([\0-\x7f]|\xa8[\xa1-\xba])+")  # GB18030's pinyin would pass for Big5
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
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
    """Unicode is read as such. Other text is in `encoding`, or else in one that chardet finds."""
    unicode = "utf-16" if data.startswith(_UTF16_MARKS) else "utf-8-sig"
    text = None if _ALSO_CHINESE.fullmatch(data) else _decoded(data, unicode)
    if text is None and (name := known_encoding(encoding) if encoding else _detected(data)):
        text = _decoded(data, name)
    if text is None:
        raise EncodingError(
            f"The encoding of {source} is {f'not {encoding}' if encoding else 'unclear'}; save it "
            "as UTF-8, or name it: --encoding gb18030 for simplified Chinese, --encoding big5 for "
            "traditional, --encoding cp1252, --encoding utf-16-le or another"
        )
    return text


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return None if "\0" in text else text


def _detected(data: bytes) -> str | None:
    import chardet  # its models are slow to load

    # It weighs pairs of characters, so a TextGrid's own words would drown a few Chinese labels.
    words = b"".join(
        word for word in re.findall(rb"[0-9@-\xff]+", data) if not _LATIN.fullmatch(word)
    )
    if not words or len(data.strip()) < FEWEST_BYTES:
        return None
    best, *others = chardet.detect_all(
        words,
        True,
        max_bytes=len(words),
        compat_names=False,
        include_encodings=ENCODINGS,
        no_match_encoding=None,
    )
    rival = others[0]["confidence"] if others else 0
    sure = best["confidence"] > LEAST_CONFIDENCE + LEAD * rival
    return best["encoding"] if sure else None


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
