"""THCHS-30, which keeps everything in `data`, and links to it or copies it in each split."""

import re
from collections.abc import Sequence

from earling.corpora.files import File
from earling.corpora.split_names import named_split

_NAME = re.compile(r"([A-D]\d+)_\d+\.(?:wav|flac)")


def rearranged(files: Sequence[File]) -> Sequence[File]:
    """Its files once each, placed as if in `SPLIT/SPEAKER`. Any other corpus is left as it is."""
    names = {file.stem for file in files if file.suffix == ".trn" and _NAME.fullmatch(file.stem)}
    if not names:
        return files
    own = [(f, name) for f in files if (name := f.stem if f.suffix == ".trn" else f.name) in names]
    splits = {name: split for file, name in own if (split := named_split(file.place))}
    kept: dict[str, File] = {}
    for file, name in sorted(own, key=lambda pair: pair[0].place[-1:] != ("data",)):
        place = *filter(None, [splits.get(name)]), name.partition("_")[0]
        kept.setdefault(file.name, file._replace(place=place))
    return [*kept.values(), *(f for f in files if f.name not in kept)]
