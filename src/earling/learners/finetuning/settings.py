"""How the encoder is fine-tuned: a study's `[finetuning]` table. It needs no torch."""

from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

import pydantic
from pydantic import Field, StrictInt

from earling.core.errors import EarlingError
from earling.core.settings import Settings
from earling.encoders.arithmetic import Arithmetic, Precision, Route, choose_route
from earling.encoders.encoder import Encoder, check_layers

FEWEST_UPDATES = 100
Share = Annotated[float, Field(ge=0, lt=1)]
Seconds = Annotated[float, Field(ge=1, le=3600)]
Speed = Annotated[float, Field(ge=0.5, le=2)]
LayerNumber = Annotated[StrictInt, Field(ge=0)]
Milliseconds = Annotated[StrictInt, Field(ge=-1000, le=1000)]


class FinetuningSettings(Settings):
    layers: tuple[LayerNumber, LayerNumber] = (3, 8)  # the first and the last that learn
    epochs: Annotated[float, Field(gt=0, le=1000)] = 14
    updates: Annotated[StrictInt, Field(ge=1, le=10_000_000)] | None = None  # in place of epochs
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 1.5e-4
    head_rate: Annotated[float, Field(gt=0, le=1000)] = 4  # times the learning rate
    head_only: Share = 0.05  # of the updates, at the start
    batch_seconds: Seconds = 25
    pass_seconds: Seconds = 64  # of a batch, that one core or GPU holds at a time
    time_mask: Share = 0.2
    channel_mask: Share = 0.25
    layerdrop: Share = 0.0
    activation_dropout: Share = 0.0
    speeds: Annotated[tuple[Speed, ...], Field(min_length=1)] = (0.9, 1, 1.1)
    context_ms: Annotated[tuple[Milliseconds, ...], Field(min_length=1)] = (-80, 0, 80)
    shift_ms: Annotated[StrictInt, Field(ge=0, le=100)] = 20
    reach_ms: Annotated[StrictInt, Field(ge=100)] = 200  # of speech, around the labels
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

    def steps(self, lengths: Sequence[float]) -> int:
        """For labelled utterances of these seconds. A batch falls short by about one of them."""
        usual = fmean(lengths)
        by_epochs = round(self.epochs * sum(lengths) / max(self.batch_seconds - usual, usual))
        return self.updates or max(FEWEST_UPDATES, by_epochs)
