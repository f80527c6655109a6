"""A study from start to end. `run` follows the diagram in docs/architecture.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from earling.core.progress import notice, progress
from earling.core.storage import StrPath
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.learners.finetuning.distributed import leads
from earling.learners.finetuning.frozen_layers import encode_frozen_layers
from earling.learners.loop import DivergedError
from earling.study import fingerprints
from earling.study.conditions import Environment
from earling.study.conditions.labelling import Labelling
from earling.study.data import study_data
from earling.study.evaluation import Evaluator, TrialResult
from earling.study.inputs import main_features
from earling.study.results import Results
from earling.study.resume import ResumeStore
from earling.study.settings import Job, Study
from earling.study.training import Trainer, make_trainer, sharing_inputs


def run(
    study: Study,
    labelled: Labelled,
    encoder: Encoder,
    environments: Mapping[str, Environment],
    store: ResumeStore,
    cache: StrPath | None = None,
    select: Callable[[list[Job]], Sequence[Job]] = list,
) -> Results:
    """Once the caches are full, `select` picks this process's share of the unfinished jobs."""
    # Tasks and splits. Whatever can be refused is refused before the long work.
    data = study_data(study, labelled)
    study = study.scaled(data.splits["train"].seconds)
    store.require(**fingerprints.of_inputs(study, data, encoder, environments))

    # Frames, cached. Recordings that cannot be encoded drop out here.
    compact = study.encoder.compacts(data.corpus.seconds)
    features = main_features(study, data.corpus, encoder, cache, compact)
    store.require(recordings=features.fingerprint)
    data = study_data(study, replace(data, corpus=features.corpus))
    if study.finetunes:
        encode_frozen_layers(data.corpus, encoder, study.finetuning, cache, compact)

    labelling = Labelling(study, data, environments, features.layers[max(features.layers)])
    evaluator = Evaluator(study, data, encoder.grid)

    def run_job(trainer: Trainer, job: Job) -> None:
        # Condition -> labels. A job that was stopped keeps what it had measured on the way.
        shown = {trial.task: labelling.shown(trial) for trial in job}
        results = [store.load(t) or TrialResult.of(t, shown[t.task]) for t in job if leads()]
        monitors = {
            r.trial.task: evaluator.monitor(r, shown[r.trial.task], store.save) for r in results
        }
        try:
            # Labels and frames -> a learner -> scores, probes and a Tagger.
            trained = trainer.train(job, shown, monitors, store.snapshot(job))
            for result in results:
                evaluator.evaluate(
                    result, trained.classifiers[result.trial.task], labelling.exposure(job[0])
                )
                result.finetuning = trained.finetuning
            if results and study.saves(job[0]):
                store.save_tagger(job, trained.tagger())
        except DivergedError as error:
            results = [replace(result, failure=str(error)) for result in results]
        store.finish(job, results)

    unfinished = store.unfinished(planned := study.jobs(tuple(data.tasks)))
    if finished := len(planned) - len(unfinished):
        notice(f"{finished} of {len(planned)} trainings have finished already")
    share = select(unfinished)
    with progress("Training", len(share)) as advance:
        for jobs in sharing_inputs(share, labelling):
            exposure = labelling.exposure(jobs[0][0])
            trainer = make_trainer(study, data, features, encoder, jobs, exposure, cache)
            for _ in trainer.each(partial(run_job, trainer), jobs):
                advance(1)
            del trainer  # before the next one's frames are loaded
    return Results(study, data, encoder, labelling, evaluator, store, features.fingerprint)
