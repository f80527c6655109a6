"""A corpus's encoder features, through a cache that knows nothing of labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.tracks import MEL_WINDOW
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.frames import Frames, OnDemand
from earling.core.parallel import core_count, thread_map
from earling.core.progress import progress
from earling.core.storage import StrPath, cache_folder, check_room, digest, file_digest, write_array
from earling.core.time import SAMPLE_RATE
from earling.encoders.compact import pack, unpack, values_a_byte
from earling.encoders.encoder import WHOLE_SECONDS, FrameSource, check_layers

LONGEST_HOURS = 6  # of one utterance, whose samples and features are held whole
CORES_A_READER = 2


@dataclass(frozen=True)
class Features:
    corpus: Corpus  # less what could not be encoded, which is in `skipped`
    encoder: FrameSource
    layers: Mapping[int, Frames]
    fingerprint: str  # of the audio
    compact: bool = False


def corpus_features(
    corpus: Corpus,
    encoder: FrameSource,
    layers: Sequence[int],
    cache: StrPath | None = None,
    compact: bool = False,
) -> Features:
    """The features of every utterance. Only what the cache lacks is computed.

    They are kept in float16, or if `compact` in a few bits.
    """
    check_layers(encoder, layers)
    together = values_a_byte(len(layers)) if compact else 0
    root = cache_folder(cache, "features") / (
        digest(encoder.key, together) if compact else encoder.key
    )
    folders = {layer: root / f"layer-{layer}" for layer in layers}
    files = list(dict.fromkeys(utterance.audio for utterance in corpus.utterances))
    contents = dict(zip(files, thread_map(file_digest, files), strict=True))
    spans = {u.id: digest(contents[u.audio], u.start, u.end, u.channel) for u in corpus.utterances}
    decoding = audio.decoding_key()
    keys = {name: digest(span, decoding) for name, span in spans.items()}
    missing = [
        utterance
        for utterance in corpus.utterances
        if not all(_is_whole(_entry(folder, keys[utterance.id])) for folder in folders.values())
    ]
    reasons: dict[str, str] = {}
    if missing:
        values = len(folders) * value_count(missing, encoder)
        check_room(root, values / together if compact else 2 * values, "The features")
        seconds = {utterance.id: utterance.seconds for utterance in missing}
        with progress("Encoding", sum(seconds.values())) as advance:
            for name, states in encoder.encode(_waveforms(missing, encoder, reasons), layers):
                for layer, frames in states.items():
                    _save(_entry(folders[layer], keys[name]), frames, encoder, together)
                advance(seconds[name])
    kept = {name: key for name, key in keys.items() if name not in reasons}
    load = partial(_load, kept, together, encoder.width)
    cached = {layer: OnDemand(kept, partial(load, folder)) for layer, folder in folders.items()}
    frames_by_layer = {layer: Frames(encoder.grid, arrays) for layer, arrays in cached.items()}
    fingerprint = digest({name: spans[name] for name in kept})
    return Features(corpus.skipping(reasons), encoder, frames_by_layer, fingerprint, compact)


def value_count(utterances: Iterable[Utterance], encoder: FrameSource) -> float:
    """About how many numbers one layer's features hold."""
    return sum(u.seconds for u in utterances) * SAMPLE_RATE / encoder.grid.hop * encoder.width


def _load(
    keys: Mapping[str, str], together: int, width: int, folder: Path, utterance: str
) -> NDArray[np.floating]:
    entry = _entry(folder, keys[utterance])
    try:
        stored = np.load(entry)
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise EarlingError(
            f"{entry} was cleared from the cache, or damaged, while in use. Run the command again."
        ) from error
    return unpack(stored, together, width) if together else stored


def _entry(folder: Path, key: str) -> Path:
    return folder / key[:2] / f"{key}.npy"


def _is_whole(entry: Path) -> bool:
    try:
        np.load(entry, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False
    return True


def _save(entry: Path, frames: NDArray[np.float16], encoder: FrameSource, together: int) -> None:
    if not np.isfinite(frames).all():
        raise EarlingError(f"{encoder.name} gave infinite features; is it damaged?")
    write_array(entry, pack(frames, together) if together else frames)


def _waveforms(
    utterances: Sequence[Utterance], encoder: FrameSource, reasons: dict[str, str]
) -> Iterator[tuple[str, NDArray[np.float32]]]:
    def read(utterance: Utterance) -> NDArray[np.float32] | str:
        if utterance.seconds > LONGEST_HOURS * 3600:
            return f"too long: cut it into parts of under {LONGEST_HOURS} hours"
        try:
            samples = audio.read_utterance(utterance)
        except audio.AudioError as error:
            return error.reason
        if len(samples) >= MEL_WINDOW and encoder.grid.count(len(samples)):
            return samples
        shortest = 1000 * max(encoder.grid.window, MEL_WINDOW) // SAMPLE_RATE
        return f"too short: one frame takes {shortest} ms"

    # One core cannot decode as fast as a GPU encodes, but long recordings must not pile up.
    short = all(utterance.seconds <= WHOLE_SECONDS for utterance in utterances)
    readers = max(1, core_count() // CORES_A_READER) if short else 1
    for utterance, found in zip(utterances, thread_map(read, utterances, readers), strict=True):
        if isinstance(found, str):
            reasons[utterance.id] = found
        else:
            yield utterance.id, found
