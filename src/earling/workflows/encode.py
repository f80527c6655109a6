"""`earling encode`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from earling.core.corpus import Corpus, require_usable
from earling.core.errors import EarlingError
from earling.core.storage import StrPath, check_room, write_array
from earling.encoders.encoder import DEFAULT_MODEL, Encoder, check_layers
from earling.encoders.features import corpus_features, value_count
from earling.runs import Additions, claim
from earling.workflows.loading import EncodingOptions, Source, load_recordings


def encode(
    corpus: StrPath,
    *,
    out: StrPath,
    layer: int,
    model: StrPath = DEFAULT_MODEL,
    overwrite: bool = False,
    **options: Unpack[EncodingOptions],
) -> Corpus:
    """Write `<utterance>.npy` in `out`: transformers' `hidden_states[layer]`, frames by dimension.

    Returns the corpus that was encoded, with what was left out in `skipped`. Repeated with the
    same model and layer, it encodes only what is new.
    """
    with claim(out, overwrite, "encode", adding=True) as folder:
        found = load_recordings(source := Source(corpus, **options))
        check_layers(encoder := Encoder(model, *source.arithmetic), [layer])
        # Each utterance has a file of its own, as a recording has for other commands.
        apart = replace(
            found, utterances=tuple(replace(u, recording=u.id) for u in found.utterances)
        )
        paths = {u.id: folder.path / f"{u.id}.npy" for u in found.utterances}
        if not folder.used:  # arrays like these may be Earling's, from before it kept a record
            times = (path.stat().st_mtime_ns for path in paths.values() if _stored(path).ndim == 2)
            folder.record.unrecorded_until = max(times, default=0)
        additions = Additions(
            folder, {"model or precision": encoder.key, "layer": layer}, apart, paths
        )
        new = additions.new
        check_room(
            folder.path,
            4 * value_count(new.utterances, encoder),
            "The arrays",
            "Choose another --out.",
        )
        features = corpus_features(replace(new, skipped=()), encoder, [layer], source.cache)
        with folder.replacing(additions.stale) as staging:
            for name, frames in features.layers[layer].arrays.items():
                path = paths[name]
                replaced = path.exists() and not folder.is_users(path.name)
                if replaced and not overwrite and not np.array_equal(_stored(path), frames):
                    raise EarlingError(
                        f"{path} holds other features. Choose another --out, or pass --overwrite."
                    )
                write_array(staging / path.name, frames.astype(np.float32))
            done = additions.finished({s.utterance: s.reason for s in features.corpus.skipped})
            usable = {utterance.id for utterance in require_usable(done).utterances}
        return replace(found.where(lambda u: u.id in usable), skipped=done.skipped)


def _stored(path: Path) -> np.ndarray:
    """Empty unless the file holds what `encode` could have written."""
    with suppress(OSError, ValueError, EOFError, AttributeError):
        if (array := np.load(path, mmap_mode="r")).dtype == np.float32:
            return np.asarray(array)
    return np.empty(0)
