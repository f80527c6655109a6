"""Training a calibrated tagger on frozen features, and cross-validating it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from earling.acoustics import contours
from earling.core.corpus import require_usable
from earling.core.frames import Floats, Grid
from earling.core.labels import Labels, Points, slices
from earling.core.parallel import thread_map
from earling.core.progress import progress
from earling.core.seeds import generator
from earling.core.segments import Segments
from earling.core.storage import StrPath
from earling.corpora.tasks import Labelled, widened
from earling.encoders.encoder import Encoder
from earling.encoders.features import Features, corpus_features
from earling.learners import calibration, folds
from earling.learners.compute import one_thread_each
from earling.learners.frame_table import FrameTable, frame_offsets
from earling.learners.head import Head, Recipe, fit_head, frozen
from earling.learners.held_out_edits import held_out_edits
from earling.learners.inference import blended, reading_times
from earling.learners.inputs import InputSettings, build_inputs
from earling.learners.robust import robust
from earling.learners.segmenter_training import train_segmenter
from earling.learners.tagger import (
    CONTOUR,
    LABELLER,
    READING_PERCENTS,
    SEGMENTER,
    Blend,
    EncoderChoice,
    Tagger,
    TaskModel,
)
from earling.learners.tagger_scores import Answers, held_out

DIMENSIONS, SMOOTHING = 384, 1
REACH_SHARE, REACH_MS = 0.65, (80, 200)  # of a typical unit's length, which a head sees each way
RECIPES = {
    LABELLER: Recipe((), (256,), epochs=8, learning_rate=3e-3, input_dropout=0.7, shift=1),
    CONTOUR: Recipe((0,), (128,), epochs=16, learning_rate=1e-2, input_dropout=0, shift=0),
}
Mask = NDArray[np.bool_]


class TrainedTagger(NamedTuple):
    tagger: Tagger
    answers: list[Answers]  # from networks that did not learn from those units
    left_out: dict[str, str]  # by task: talkers, recordings, utterances or units
    features: Features  # of the training speech


class TaggerTraining:
    """A labelled corpus, encoded and reduced once for every head that it trains."""

    def __init__(
        self,
        labelled: Labelled,
        encoder: Encoder,
        layers: Sequence[int],
        cache: StrPath | None = None,
        seed: int = 0,
        *,
        robust: bool = False,
        segmenters: bool = True,
        recipe: Recipe = RECIPES[LABELLER],
    ) -> None:
        self.features = features = corpus_features(labelled.corpus, encoder, layers, cache)
        self.labelled = replace(labelled, corpus=(corpus := require_usable(features.corpus)))
        self._seed, self._robust, self._recipe = seed, robust, recipe
        self._of_folds: dict[tuple[str, int], dict[str, list[Floats]]] = defaultdict(dict)
        self._tiers = {name: widened(tier) for name, tier in corpus.tiers.items()}
        self._offsets = {name: _context(tier, encoder.grid) for name, tier in self._tiers.items()}
        margin = max(map(max, self._offsets.values())) + 2 * recipe.shift
        self._inputs = build_inputs(
            features,
            EncoderChoice.of(encoder, layers),
            corpus.utterances,
            InputSettings(DIMENSIONS, SMOOTHING, margin),
            cache,
            nonspeech_for=corpus.seconds * segmenters,
            device=encoder.route.device,
        )

    def calibrated(self) -> TrainedTagger:
        """Cross-validation gives the accuracy and the calibration, so no label is spent on them."""
        corpus = self.labelled.corpus
        plans = {t: folds.strictest(corpus, tier, self._seed) for t, tier in corpus.tiers.items()}
        dealt = {task: plan[1] for task, plan in plans.items()}
        logits, blends, answers = self.out_of_sample(dealt), {}, []
        for task, tier in corpus.tiers.items():
            both = logits[task], self._contours_out_of_sample(task, dealt[task])
            blends[task] = calibration.blend(*both, tier.label)
            answers.append(held_out(corpus, task, np.exp(blended(blends[task], *both))))
        left_out = {task: plan[0] for task, plan in plans.items()}
        tagger = self.tagger(blends)
        edits = held_out_edits(
            tagger, self._inputs, self.labelled, dealt, self._of_folds, self._seed
        )
        answers = [own._replace(edits=edits[own.task]) for own in answers]
        return TrainedTagger(tagger, answers, left_out, self.features)

    def out_of_sample(self, dealt: Mapping[str, NDArray[np.int64]]) -> dict[str, Floats]:
        """Each unit's logits, from a labeller that learned from the other folds alone."""

        def one_fold(job: tuple[str, int]) -> Floats:
            task, fold = job
            head = self._labeller(task, dealt[task] != fold, str(fold))
            self._of_folds[job][LABELLER] = head.arrays()
            held = np.repeat(dealt[task] == fold, len(READING_PERCENTS))
            logits = head.logits(head.table.rows(self._reading_points(task))[held]).numpy()
            return np.asarray(logits.reshape(-1, len(READING_PERCENTS), logits.shape[1]).mean(1))

        logits = {n: np.zeros((len(t), len(t.classes)), np.float32) for n, t in self._tiers.items()}
        jobs = [(task, fold) for task, own in dealt.items() for fold in np.unique(own).tolist()]
        with one_thread_each(), progress("Cross-validating", len(jobs)) as advance:
            for (task, fold), held in zip(
                jobs, thread_map(one_fold, jobs, self._inputs.table.workers), strict=True
            ):
                logits[task][dealt[task] == fold] = held
                advance(1)
        return logits

    def tagger(self, blends: Mapping[str, Blend]) -> Tagger:
        """From every label."""

        def train(job: tuple[str, str]) -> list[Floats]:
            task, network = job
            if network == SEGMENTER:
                offsets = self._offsets[task]
                return train_segmenter(self._inputs, self.labelled, task, offsets, self._seed)
            fit = self._contour if network == CONTOUR else self._labeller
            return fit(task, np.ones(len(self._tiers[task]), bool), "all").arrays()

        jobs = [(task, network) for network in (SEGMENTER, LABELLER) for task in self._tiers]
        jobs += [(task, CONTOUR) for task in self._tiers if blends[task].contour_weight]
        networks = {}
        with one_thread_each(), progress("Training", len(jobs)) as advance:
            for job, arrays in zip(
                jobs, thread_map(train, jobs, self._inputs.table.workers), strict=True
            ):
                networks[job] = arrays
                advance(1)
        tasks = {
            name: TaskModel(
                classes=self._tiers[name].classes,
                offsets=self._offsets[name],
                **vars(blends[name]),
                **vars(task),
            )
            for name, task in self.labelled.tasks.items()
        }
        return self._inputs.tagger(tasks, networks)

    def _reading_points(self, task: str) -> Points:
        tier = self._tiers[task]
        counts = {n: len(READING_PERCENTS) * (r.stop - r.start) for n, r in tier.rows.items()}
        return Points(slices(counts), reading_times(tier.start, tier.end, READING_PERCENTS).ravel())

    def _labeller(self, task: str, shown: Mask, purpose: str) -> Head:
        tier, recipe = self._tiers[task], replace(self._recipe, offsets=self._offsets[task])
        # The robust learner judges each label by the others, so it must meet each unit only once.
        points = tier.centres if self._robust else self._reading_points(task)
        times = len(points) // len(tier)
        kept = np.repeat(shown, times)
        counts = {name: int(kept[rows].sum()) for name, rows in points.rows.items()}
        label = np.repeat(tier.label, times)[kept]
        labels = Labels(slices(counts), points.time[kept], label, tier.classes)
        recipe = replace(recipe, epochs=recipe.epochs * len(READING_PERCENTS) // times)
        given = self._inputs.table, labels, recipe, generator(self._seed, task, purpose)
        return robust(*given) if self._robust else frozen(*given, shift=recipe.shift)

    @cached_property
    def _shapes(self) -> dict[str, Floats]:
        shapes = {n: np.empty((len(t), contours.WIDTH), "f") for n, t in self._tiers.items()}
        with progress("Tracking pitch", len(chunks := self.labelled.corpus.utterances)) as advance:
            for chunk in chunks:
                contour = contours.Contour.read(chunk)
                for name, tier in self._tiers.items():
                    rows = tier.rows[chunk.id]
                    shapes[name][rows] = contour.shapes(tier.start[rows], tier.end[rows])
                advance(1)
        return shapes

    def _contour(self, task: str, shown: Mask, purpose: str) -> Head:
        """A head on a table that has one row for each unit."""
        tier, random = self._tiers[task], generator(self._seed, task, CONTOUR, purpose)
        table = FrameTable(Grid(hop=1, window=0), torch.from_numpy(self._shapes[task]), {}, 0)
        targets = torch.from_numpy(tier.label[shown])
        return fit_head(table, _rows(shown), targets, len(tier.classes), RECIPES[CONTOUR], random)

    @one_thread_each()
    def _contours_out_of_sample(self, task: str, dealt: NDArray[np.int64]) -> Floats:
        logits = np.zeros((len(dealt), len(self._tiers[task].classes)), np.float32)
        for fold in np.unique(dealt):
            head = self._contour(task, dealt != fold, str(fold))
            self._of_folds[task, int(fold)][CONTOUR] = head.arrays()
            logits[dealt == fold] = head.logits(_rows(dealt == fold)).numpy()
        return logits


def _rows(chosen: Mask) -> torch.Tensor:
    return torch.from_numpy(np.flatnonzero(chosen))


def _context(tier: Segments, grid: Grid) -> tuple[int, ...]:
    typical_ms = np.median(tier.end - tier.start) / 1000 if len(tier) else 0
    reach = int(np.clip(REACH_SHARE * typical_ms, *REACH_MS))
    return frame_offsets([-reach, -reach // 2, 0, reach // 2, reach], grid)
