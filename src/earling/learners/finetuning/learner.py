"""Fine-tuning from start to end, in the loop that every learner shares."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Labels
from earling.core.seeds import generator
from earling.encoders.arithmetic import Route
from earling.encoders.checkpoint import Checkpoint
from earling.learners.compute import one_thread_each, repeatable
from earling.learners.finetuning.batches import batches, passes
from earling.learners.finetuning.distributed import leads, sharing
from earling.learners.finetuning.frozen_layers import Example, FrozenFrames
from earling.learners.finetuning.masking import Masking
from earling.learners.finetuning.network import Network, TaskClassifier
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.finetuning.snapshots import Snapshots
from earling.learners.frame_table import frame_offsets
from earling.learners.head import MONITOR_CALLS, Monitor, monitoring
from earling.learners.loop import DivergedError, Gradients, Optimiser, State, three_stages, train

# Of the states' power, the share that varies from frame to frame. Sound ones have 0.1 and more.
LEAST_VARIATION = 1e-3


class Finetuning:
    """One network, for one task's labels or for several."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        below: FrozenFrames,
        labels: Mapping[str, Labels],
        plan: FinetuningSettings,
        seed: int,
        route: Route,
    ) -> None:
        self.network = Network(
            checkpoint, plan, {t: len(own.classes) for t, own in labels.items()}, route
        )
        self.classifiers = {task: TaskClassifier(self.network, below, task) for task in labels}
        lengths = [example.seconds for example in below.examples(*labels.values())]
        self._below, self._labels, self._seed = below, labels, seed
        self._plan = plan.scaled(sum(lengths))
        self._examples = below.examples(*labels.values(), reach=self._plan.reach)
        self.steps = self._plan.steps(lengths, sum(map(len, labels.values())))
        self._first_full_step = round(plan.head_only * self.steps)
        (self._shift,) = frame_offsets([plan.shift_ms], below.grid)

    @property
    def snapshot_bytes(self) -> int:
        """Weights and Adam's two moments, twice: the old file stays until the new one is whole."""
        return 6 * sum(parameter.nbytes for parameter in self.network.parameters)

    def run(
        self,
        monitors: Mapping[str, Monitor | None] | None = None,
        snapshots: Snapshots | None = None,
        advance: Callable[[float], None] = lambda _: None,
    ) -> None:
        """`advance` is told each share of the work, and `snapshots` lets a stopped run go on."""
        state, network = State(self.network.parameters), self.network
        if snapshots:
            snapshots.restore(state)
            network.backend.repack()
        advance(state.step / self.steps)
        shared = sharing(network.parameters, network.workers)
        waiting = islice(batches(self._examples, self._plan, self._seed), state.step, None)
        callbacks = [
            monitoring(monitor, self.classifiers[t], self.steps)
            for t, monitor in (monitors or {}).items()
        ]

        def gradients_at(step: int) -> Gradients:
            batch = next(waiting)
            dealt = passes(batch, shared.lanes, self._plan.pass_seconds)
            return shared.slopes([partial(self.loss, own, step, len(batch)) for own in dealt])

        def after_step(done: int) -> None:
            if done > self._first_full_step:
                network.backend.repack()
            if done * MONITOR_CALLS % self.steps < MONITOR_CALLS:
                self._check_variation(done)
            for callback in callbacks:
                callback(done)
            if snapshots and leads():
                snapshots.keep(state)
            advance(1 / self.steps)

        assert self._plan.learning_rate
        rate = three_stages(self._plan.learning_rate)
        optimiser = Optimiser(self.steps, rate, second_moment=0.98, workers=shared.workers)
        # torch's own threads wait by spinning, which a busy core ruins.
        with one_thread_each(), repeatable(network.backend.device):
            train(state, gradients_at, optimiser, after_step)

    def loss(self, examples: Sequence[Example], step: int, batch_size: int) -> Tensor:
        """The paper's Equation 1: summed over labels, and divided by the batch's utterances."""
        network, plan = self.network, self._plan
        heard = (self._below.heard(example, *self._labels.values()) for example in examples)
        frames, rows = zip(*heard, strict=True)
        lengths = [len(own) for own in frames]
        randoms = [generator(self._seed, e.utterance, f"0 {e.epoch}") for e in examples]
        skipped = (
            generator(self._seed, "layers", str(step)).random(len(network.layers)) < plan.layerdrop
        )
        for of_utterance, random in zip(rows, randoms, strict=True):
            for own in of_utterance:
                own += random.integers(-self._shift, self._shift + 1, len(own))
        with torch.set_grad_enabled(step >= self._first_full_step):
            seen = network.seen(frames, rows, Masking(plan, lengths, randoms, skipped.tolist()))
        losses = []
        for (task, labels), own in zip(self._labels.items(), seen, strict=True):
            shown = np.concatenate([labels.label[labels.rows[e.utterance]] for e in examples])
            logits = network.logits(task, own)
            losses.append(functional.cross_entropy(logits, network.tensor(shown), reduction="sum"))
        return torch.stack(losses).sum() / batch_size

    @torch.no_grad()
    def _check_variation(self, done: int) -> None:
        """Too high a rate seldom gives NaN. More often, every frame gets the same state."""
        longest = max(self._examples, key=lambda example: example.seconds)
        states = self.network.states([self._below.heard(longest._replace(span=None))[0]])
        if not states.var(0).mean() > LEAST_VARIATION * states.square().mean():
            raise DivergedError(f"Training collapsed by step {done}; lower the learning rate")
