"""`earling accept`."""

from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.storage import StrPath, atomic
from earling.corpora.files import visible_files
from earling.corpora.machine_labels import ACCEPTED, UNCHECKED

# What follows a tier's name in each format.
_AFTER_NAME = {".textgrid": '"', ".eaf": '"', ".csv": ","}


def accept(*paths: StrPath) -> list[Path]:
    """Accept the machine labels of these files, or folders of them, and return those that had any.

    Each tier `NAME_unchecked` is renamed `NAME_accepted`, and nothing else in a file changes.
    """
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise EarlingError(f"{path} does not exist. Name files that `earling annotate` wrote.")
        files += [file.path for file in visible_files(path)] if path.is_dir() else [path]
    return [file for file in dict.fromkeys(files) if _accepted(file)]


def _accepted(file: Path) -> bool:
    if file.name.endswith(f"{UNCHECKED}.ctm"):
        file.replace(file.with_stem(file.stem.removesuffix(UNCHECKED) + ACCEPTED))
        return True
    if not (after := _AFTER_NAME.get(file.suffix.lower())):
        return False
    new = old = file.read_bytes()
    if old.startswith(b"ooBinaryFile") and UNCHECKED.encode() in old.replace(b"\0", b""):
        raise EarlingError(f"{file} is a binary TextGrid. Save it from Praat as a text file.")
    for encoding in ("ascii", "utf-16-le", "utf-16-be"):
        new = new.replace((UNCHECKED + after).encode(encoding), (ACCEPTED + after).encode(encoding))
    if new != old:
        with atomic(file.resolve()) as scratch:
            scratch.write_bytes(new)
    return new != old
