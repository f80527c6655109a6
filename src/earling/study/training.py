"""Training one job's network: a head on frozen frames, or a fine-tuned encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from earling.core.frames import Floats
from earling.core.labels import Classifier
from earling.core.parallel import thread_map
from earling.core.progress import progress
from earling.core.seeds import generator
from earling.core.storage import StrPath, check_room
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.encoders.features import Features
from earling.learners.compute import one_thread_each
from earling.learners.exemplar import Exemplars
from earling.learners.finetuning.distributed import leads
from earling.learners.finetuning.frozen_layers import FrozenFrames, encode_frozen_layers
from earling.learners.finetuning.learner import Finetuning
from earling.learners.finetuning.snapshots import Snapshots
from earling.learners.finetuning.tagger import as_tagger
from earling.learners.head import Head, Monitor, Recipe
from earling.learners.segmenter_training import SAMPLE_SECONDS, train_segmenter
from earling.learners.tagger import LABELLER, SEGMENTER, Tagger, TaskModel
from earling.study.conditions import Shown
from earling.study.conditions.exposure import Exposure
from earling.study.conditions.labelling import Labelling
from earling.study.inputs import head_inputs, head_offsets, head_recipe
from earling.study.learners import LEARNERS
from earling.study.settings import Job, Study, Trial

Monitors = Mapping[str, Monitor | None]  # by task


class Trained(NamedTuple):
    classifiers: Mapping[str, Classifier]  # by task
    tagger: Callable[[], Tagger]
    finetuning: list[object] | None = None  # its updates, its precision and its weights' digest


class HeadTrainer:
    """For the jobs that share a table of frames. They take a core each, or the GPU in turn."""

    def __init__(
        self,
        study: Study,
        training: Labelled,
        features: Features,
        encoder: Encoder,
        jobs: Sequence[Job],
        cache: StrPath | None,
    ) -> None:
        self._study, self._training, trials = study, training, [trial for (trial,) in jobs]
        self._kind = LEARNERS[trials[0].learner].input
        self.inputs = head_inputs(study, trials, features, training.corpus, encoder, cache)
        saved = list(dict.fromkeys(trial.task for trial in trials if study.saves(trial)))
        self.workers, sample = self.inputs.table.workers, training.sample(SAMPLE_SECONDS)

        def segmenter(task: str) -> list[Floats]:
            offsets = head_offsets(study, self._kind, task, self.inputs.table.grid)
            return train_segmenter(self.inputs, sample, task, offsets, study.seeds[0])

        with one_thread_each():
            self._segmenters = dict(
                zip(saved, thread_map(segmenter, saved, self.workers), strict=True)
            )

    def recipe(self, task: str, labels: int) -> Recipe:
        return head_recipe(self._study, self._kind, task, self.inputs.table.grid, labels)

    def each(self, work: Callable[[Job], None], jobs: Sequence[Job]) -> Iterator[None]:
        with one_thread_each():
            yield from thread_map(work, jobs, self.workers)

    def fit(
        self, trial: Trial, shown: Shown, recipe: Recipe, monitor: Monitor | None = None
    ) -> Head | Exemplars:
        learner, random = LEARNERS[trial.learner], generator(trial.seed, "learning", trial.task)
        assert learner.fit
        told = {"wrong_share": shown.wrong_share} if learner.oracle else {}
        return learner.fit(self.inputs.table, shown.labels, recipe, random, monitor, **told)

    def train(
        self, job: Job, shown: Mapping[str, Shown], monitors: Monitors, snapshot: Path
    ) -> Trained:
        task = job[0].task
        labels, recipe = shown[task].labels, self.recipe(task, len(shown[task].labels))
        head = self.fit(job[0], shown[task], recipe, monitors.get(task))

        def tagger() -> Tagger:
            model = TaskModel(
                temperature=1,  # calibrating it would take labels that its condition withholds
                classes=labels.classes,
                offsets=recipe.offsets,
                reading=(50,),
                neighbours=head.neighbours if isinstance(head, Exemplars) else None,
                **vars(self._training.tasks[task]),
            )
            networks = {(task, LABELLER): head.arrays(), (task, SEGMENTER): self._segmenters[task]}
            return self.inputs.tagger({task: model}, networks)

        return Trained({task: head}, tagger)


@dataclass(frozen=True)
class FinetuningTrainer:
    """Each network takes every core, or the GPU."""

    study: Study
    training: Labelled
    encoder: Encoder
    frozen: FrozenFrames

    def each(self, work: Callable[[Job], None], jobs: Sequence[Job]) -> Iterator[None]:
        return map(work, jobs)

    def train(
        self, job: Job, shown: Mapping[str, Shown], monitors: Monitors, snapshot: Path
    ) -> Trained:
        labels, (_, condition, _, seed) = {t: own.labels for t, own in shown.items()}, job[0]
        plan = self.study.finetuning
        learner = Finetuning(
            self.encoder.checkpoint, self.frozen, labels, plan, seed, plan.route(self.encoder)
        )
        check_room(snapshot.parent, learner.snapshot_bytes, "Checkpoints", "Choose another --out.")
        with progress(f"Fine-tuning {' and '.join(shown)} at {condition}", 1) as advance:
            learner.run(monitors, Snapshots(snapshot), advance if leads() else lambda _: None)
        network, depth = learner.network, self.study.finetuning.layers[1]
        own = self.training.renamed({task: task for task in shown})
        return Trained(
            learner.classifiers,
            lambda: as_tagger(network, self.encoder, depth, own, seed),
            [learner.steps, network.backend.precision, network.fingerprint()],
        )


Trainer = HeadTrainer | FinetuningTrainer


def sharing_inputs(jobs: Sequence[Job], labelling: Labelling) -> list[list[Job]]:
    """The jobs that can share a trainer, with fine-tuning last."""
    groups: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: job[0].learner == "finetuned"):
        own_speech = labelling.exposure(job[0]), job[0].condition.startswith("talkers=")
        groups.setdefault((LEARNERS[job[0].learner].input, own_speech), []).append(job)
    return list(groups.values())


def make_trainer(
    study: Study,
    data: Labelled,
    features: Features,
    encoder: Encoder,
    jobs: Sequence[Job],
    exposure: Exposure | None,
    cache: StrPath | None,
) -> Trainer:
    """For jobs that share their inputs. It holds the largest thing in memory, so keep only one."""
    training = replace(data, corpus=data.splits["train"])
    if exposure:  # nothing may be fitted to audio that the condition withholds
        training, used = (
            training.where(lambda u: u.whole in exposure.training),
            exposure.training | exposure.spare,
        )
        features = replace(
            features, corpus=data.corpus.where(lambda u: u.split != "train" or u.whole in used)
        )
    if jobs[0][0].learner != "finetuned":
        return HeadTrainer(study, training, features, encoder, jobs, cache)
    frozen = encode_frozen_layers(
        features.corpus, encoder, study.finetuning, cache, features.compact
    )
    return FinetuningTrainer(study, training, encoder, frozen)
