"""`earling encode`."""

from pathlib import Path
from typing import Unpack

import numpy as np

from earling.core.corpus import Corpus, require_usable
from earling.core.errors import EarlingError
from earling.core.storage import StrPath, check_room, write_array
from earling.encoders.backend import Precision
from earling.encoders.encoder import DEFAULT_MODEL, Encoder
from earling.encoders.features import corpus_features, value_count
from earling.workflows.loading import CorpusOptions, Source, load_recordings


def encode(
    corpus: StrPath,
    *,
    out: StrPath,
    layer: int,
    model: StrPath = DEFAULT_MODEL,
    precision: Precision | None = None,
    overwrite: bool = False,
    **options: Unpack[CorpusOptions],
) -> Corpus:
    """Write `<utterance>.npy` in `out`: transformers' `hidden_states[layer]`, frames by dimension.

    Returns the corpus that was encoded, with what was left out in `skipped`.
    """
    recordings = load_recordings(source := Source(corpus, **options))
    encoder = Encoder(model, precision)
    new = (u for u in recordings.utterances if not Path(out, f"{u.id}.npy").exists())
    check_room(Path(out), 4 * value_count(new, encoder), "The arrays", "Choose another --out.")
    features = corpus_features(recordings, encoder, [layer], source.cache)
    arrays = features.layers[layer].arrays
    files = {name: Path(out, f"{name}.npy") for name in arrays}
    for name, path in files.items():
        if not overwrite and path.exists() and not _holds(path, arrays[name]):
            raise EarlingError(
                f"{path} holds other features. Choose another --out, or pass --overwrite."
            )
    for name, path in files.items():
        write_array(path, arrays[name].astype(np.float32))
    return require_usable(features.corpus)


def _holds(path: Path, frames: np.ndarray) -> bool:
    try:
        return np.array_equal(np.load(path), frames)
    except (ValueError, EOFError):
        return False
