"""The encoder, and its layers, that `train` and `audit` read."""

from collections.abc import Sequence

from earling.core.storage import StrPath
from earling.encoders.arithmetic import FASTEST, Arithmetic
from earling.encoders.encoder import Encoder, check_layers

TAGGER_ENCODER = "openai/whisper-small"


def encoder_and_layers(
    model: StrPath | None, layers: Sequence[int], arithmetic: Arithmetic = FASTEST
) -> tuple[Encoder, tuple[int, ...]]:
    """Whisper holds tones best near its top. An English recogniser has lost them by then."""
    encoder = Encoder(model or TAGGER_ENCODER, *arithmetic)
    twelfths = 11 if encoder.multilingual else 5
    chosen = tuple(sorted(set(layers))) or (round(encoder.depth * twelfths / 12),)
    check_layers(encoder, chosen)
    return encoder, chosen
