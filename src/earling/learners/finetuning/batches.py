"""Which utterances make each update, and how they are dealt into passes."""

import itertools
from collections.abc import Iterator, Sequence
from math import ceil

from earling.core.seeds import generator
from earling.learners.finetuning.frozen_layers import Example
from earling.learners.finetuning.settings import FinetuningSettings


def batches(
    utterances: Sequence[Example], plan: FinetuningSettings, seed: int
) -> Iterator[list[Example]]:
    """Without end, each of at most `batch_seconds`. An utterance takes the speeds in turn."""
    assert plan.speeds and plan.batch_seconds  # as `scaled` leaves them
    first_speed = generator(seed, "speeds").integers(len(plan.speeds), size=len(utterances))
    batch: list[Example] = []
    for epoch in itertools.count():
        for index in generator(seed, "order", str(epoch)).permutation(len(utterances)):
            speed = plan.speeds[(first_speed[index] + epoch) % len(plan.speeds)]
            own = utterances[index]
            example = own._replace(seconds=own.seconds / speed, speed=speed, epoch=epoch)
            while batch and _seconds([*batch, example]) > plan.batch_seconds:
                count = max(len(batch) // 2 * 2, 1)  # an even number keeps two cores equally busy
                yield batch[:count]
                batch = batch[count:]
            batch.append(example)


def passes(batch: Sequence[Example], lanes: int, most_seconds: float) -> list[list[Example]]:
    """As many for each lane, and about as long as each other."""
    wanted = lanes * ceil(_work(batch) / (lanes * most_seconds))
    dealt: list[list[Example]] = [[] for _ in range(min(wanted, len(batch)))]
    for example in sorted(batch, key=lambda example: -example.work):
        min(dealt, key=_work).append(example)
    return dealt


def _work(examples: Sequence[Example]) -> float:
    return sum(example.work for example in examples)


def _seconds(examples: Sequence[Example]) -> float:
    return sum(example.seconds for example in examples)
