"""A study's finished trials, gathered into the tables, facts and taggers of its Run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.learners.compute import working_type
from earling.learners.tagger import load_tagger
from earling.study import fingerprints
from earling.study.conditions.labelling import Labelling
from earling.study.evaluation import Evaluator, TrialResult
from earling.study.evidence import Evidence
from earling.study.probe_tables import layer_table, probe_tables
from earling.study.probes import continua
from earling.study.resume import ResumeStore, Taggers
from earling.study.settings import Job, Study
from earling.study.size_curve import Size, size_tables
from earling.study.tables import commonest_share, finetuning_table, recipe_table, score_tables
from earling.study.talker_curve import talker_tables
from earling.study.verdicts import claim_tables


@dataclass(frozen=True)
class Results:
    study: Study
    data: Labelled
    encoder: Encoder
    labelling: Labelling
    evaluator: Evaluator
    store: ResumeStore
    audio: str  # its fingerprint

    @property
    def jobs(self) -> list[Job]:
        return self.study.jobs(tuple(self.data.tasks))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Once every job has finished."""
        study, trials = self.study, self.study.trials(tuple(self.data.tasks))
        results = list(filter(None, map(self.store.load, trials)))
        if len(results) < len(trials):
            raise EarlingError("Some of this study's results are gone; run the same command again")
        by_size, networks = self._by_size(results), finetuning_table(results)
        results = by_size[100]
        main = [result for result in results if result.trial.learner == study.learner]
        if all(result.failure for result in main):
            raise EarlingError(f"Every run of {study.learner} failed. {main[0].failure}.")
        split = self.data.scored[-1]
        commonest = {task: commonest_share(self.data, task, split) for task in self.data.tasks}
        sizes = [
            Size(
                percent,
                self.labelling.minutes(percent),
                Evidence(own, study.learner, split),
                commonest,
            )
            for percent, own in sorted(by_size.items())
        ]
        evidence = sizes[-1].evidence
        tables = score_tables(study, self.data, results, evidence, self.evaluator.scorers)
        tables |= (
            claim_tables(sizes)
            | size_tables(sizes)
            | probe_tables(self.data, evidence, self.evaluator)
        )
        if len(networks):
            tables["finetuning"] = networks
        if len(heads := recipe_table(study, results, self.encoder.grid)):
            tables["heads"] = heads
        if "talkers" in study.probes:
            tables |= talker_tables(study, self.data, self.labelling, self.evaluator, evidence)
        if "continua" in study.probes:
            tables |= self._continua()
        if "layers" in study.probes:
            tables["layers"] = layer_table(self.data, self.encoder, self.evaluator)
        rows = [
            (
                jobs[0][0].learner,
                jobs[0][0].condition,
                " ".join(t.task for job in jobs for t in job),
                jobs[0][0].seed,
                folder,
            )
            for folder, jobs in self._taggers().items()
        ]
        saved = pd.DataFrame(rows, columns=["learner", "condition", "tasks", "seed", "folder"])
        return tables | ({"taggers": saved} if rows else {})

    def facts(self) -> dict[str, Any]:
        """How the tables were made."""
        encoder, split = self.encoder, self.data.scored[-1]
        return {
            "split": split,
            "resampled": self.evaluator.bootstrap.unit,
            "tone_form": self.data.tone_form,
            "encoder": {
                "revision": encoder.checkpoint.revision,
                "precision": encoder.backend.precision,
                "device": encoder.route.device,
                "compact": self.study.encoder.compacts(self.data.corpus.seconds),
                "depth": encoder.depth,
                "multilingual": encoder.multilingual,
            },
            "head_precision": str(working_type(encoder.route.device)).removeprefix("torch."),
            "fingerprints": {"audio": self.audio, "labels": fingerprints.of_labels(self.data)},
        }

    def taggers(self) -> Taggers:
        return {name: list(map(self.store.tagger, jobs)) for name, jobs in self._taggers().items()}

    def _by_size(self, results: Sequence[TrialResult]) -> dict[float, list[TrialResult]]:
        """By per cent of the speech, under plain names. Every failure is listed with the whole."""
        found: dict[float, list[TrialResult]] = defaultdict(list)
        for result in results:
            own = self.study.condition(result.trial.condition)
            plain = replace(result, trial=result.trial._replace(condition=own.plain_name))
            found[100 if result.failure else own.percent].append(
                result if result.failure else plain
            )
        return found

    def _continua(self) -> dict[str, pd.DataFrame]:
        jobs = (job for own in self._taggers().values() for job in own)
        taggers = {
            (trial.learner, trial.condition): load_tagger(self.store.tagger(job))
            for job in jobs
            for trial in job
            if trial.task == "tone" and self.data.tasks["tone"].pinyin
        }
        known = taggers and {"1", *continua.TARGETS} <= {*self.data.corpus.tiers["tone"].classes}
        tables = known and continua.continuum_tables(
            taggers, self.data.splits[self.data.scored[-1]], self.encoder.wanted
        )
        if not tables:
            notice(
                "No tone continua: they need a saved learner of Mandarin tones, "
                "and clear first tones."
            )
        return tables or {}

    def _taggers(self) -> dict[str, list[Job]]:
        """Heads share their frames, so their tasks make one tagger. Fine-tuned networks do not."""
        found: dict[str, list[Job]] = {}
        for job in sorted(self.jobs, key=lambda job: job[0].learner != self.study.learner):
            (task, condition, learner, _), *others = job
            if self.study.saves(job[0]) and self.store.tagger(job).exists():
                apart = learner == "finetuned" and not others and len(self.data.tasks) > 1
                name = re.sub(r"[^\w=%.-]", "-", f"{learner}-{condition}" + f"-{task}" * apart)
                found.setdefault(f"taggers/{name}", []).append(job)
        return found
