"""How the encoder is fine-tuned: a study's `[finetuning]` table. It needs no torch."""

from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Self

import pydantic
from pydantic import Field, StrictInt

from earling.core.errors import EarlingError
from earling.core.settings import Settings
from earling.encoders.arithmetic import Arithmetic, Precision, Route, choose_route
from earling.encoders.encoder import Encoder, check_layers

FEWEST_UPDATES = 100
WHOLE_MS = 15_000  # no chunk is longer
MOST_EPOCHS, HOURS_HEARD, LARGE_HOURS = 14, 50, 5
Share = Annotated[float, Field(ge=0, lt=1)]
Seconds = Annotated[float, Field(ge=1, le=3600)]
Speed = Annotated[float, Field(ge=0.5, le=2)]
LayerNumber = Annotated[StrictInt, Field(ge=0)]
Milliseconds = Annotated[StrictInt, Field(ge=-1000, le=1000)]


class FinetuningSettings(Settings):
    layers: tuple[LayerNumber, LayerNumber] = (3, 8)  # the first and the last that learn
    epochs: Annotated[float, Field(gt=0, le=1000)] | None = None
    updates: Annotated[StrictInt, Field(ge=1, le=10_000_000)] | None = None  # in place of epochs
    fewest_labels: Annotated[StrictInt, Field(ge=0)] = 0  # to be heard, by more epochs if need be
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    head_rate: Annotated[float, Field(gt=0, le=1000)] = 4  # times the learning rate
    head_only: Share = 0.05  # of the updates, at the start
    batch_seconds: Seconds | None = None
    pass_seconds: Seconds = 64  # of a batch, that one core or GPU holds at a time
    time_mask: Share = 0.2
    channel_mask: Share = 0.25
    layerdrop: Share = 0.0
    activation_dropout: Share = 0.0
    speeds: Annotated[tuple[Speed, ...], Field(min_length=1)] | None = None
    context_ms: Annotated[tuple[Milliseconds, ...], Field(min_length=1)] = (-80, 0, 80)
    shift_ms: Annotated[StrictInt, Field(ge=0, le=100)] = 20
    reach_ms: Annotated[StrictInt, Field(ge=100)] | None = None  # heard on each side of the labels
    joint: bool = True  # one network for both tasks, at `all`
    precision: Precision | None = None

    @pydantic.field_validator("layers")
    @classmethod
    def _in_order(cls, layers: tuple[int, int]) -> tuple[int, int]:
        if layers[0] > layers[1] or not layers[1]:
            raise ValueError("give the first and the last layer that learn, such as [3, 8]")
        return layers

    def check(self, encoder: Encoder) -> None:
        if encoder.multilingual:
            raise EarlingError(
                f"{encoder.name} cannot be fine-tuned. Choose wav2vec 2.0, HuBERT or WavLM."
            )
        check_layers(encoder, self.layers)

    def route(self, encoder: Encoder) -> Route:
        wanted = encoder.wanted
        return choose_route(Arithmetic(self.precision or wanted.precision, wanted.device))

    def scaled(self, seconds: float) -> Self:
        """With what was left open chosen for so much training speech."""
        large = seconds > 3600 * LARGE_HOURS
        chosen = {
            "epochs": round(min(max(3600 * HOURS_HEARD / max(seconds, 1), 1), MOST_EPOCHS), 1),
            "batch_seconds": 50 if large else 25,
            "learning_rate": 2.5e-4 if large else 1.5e-4,
            "reach_ms": 500 if large else WHOLE_MS,
            "speeds": (1,) if large else (0.9, 1, 1.1),  # a large corpus has voices enough
        }
        return self.model_copy(update={k: v for k, v in chosen.items() if vars(self)[k] is None})

    @property
    def reach(self) -> int:
        """In ticks."""
        return 1000 * (self.reach_ms or WHOLE_MS)

    def steps(self, lengths: Sequence[float], labels: int) -> int:
        """For labelled utterances of these seconds. A batch falls short by about one of them."""
        assert self.epochs and self.batch_seconds
        usual, epochs = (
            fmean(lengths),
            max(self.epochs, min(self.fewest_labels / labels, MOST_EPOCHS)),
        )
        by_epochs = round(epochs * sum(lengths) / max(self.batch_seconds - usual, usual))
        return self.updates or max(FEWEST_UPDATES, by_epochs)
