"""An unfinished study's results, kept in its folder so that the same command can go on."""

import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from earling.core.errors import EarlingError
from earling.core.storage import atomic, digest, write_text
from earling.learners.tagger import Tagger, load_tagger, save_tagger
from earling.study.evaluation import TrialResult
from earling.study.settings import Job, Trial

Taggers = Mapping[str, Sequence[Path]]  # by its folder in the Run, where each one's tasks are kept
FOLDER = ".progress"
_PLAIN = ("labels", "wrong_share", "growth", "finished", "failure", "finetuning")
_ARRAYS, _BY_NAME = ("boundary", "hidden"), ("predicted", "measures")


class ResumeStore:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self._out, self._overwrite = out, overwrite
        self._work, self._basis = out / FOLDER / "work", dict[str, str]()

    def require(self, **basis: str) -> None:
        """Refuse to go on from work that had other fingerprints. `overwrite` discards it."""
        self._basis |= basis
        file = self._work / "basis.json"
        try:
            known = json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            known = None
        changed = [
            part for part, own in basis.items() if known is None or known.get(part, own) != own
        ]
        if changed and not self._overwrite and any(self._work.glob("*/*.*")):
            raise EarlingError(
                f"{self._out} holds an unfinished study, whose {' and '.join(changed)} differ from "
                "this one's. Undo the change to go on, choose another --out, or pass --overwrite."
            )
        if changed:
            shutil.rmtree(self._work, ignore_errors=True)
        if (merged := self._basis if changed else known | self._basis) != known:
            write_text(file, json.dumps(merged))

    def load(self, trial: Trial) -> TrialResult | None:
        try:
            with np.load(self._file(trial)) as stored:
                found = {name: stored[name] for name in stored}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        result = TrialResult(trial, **json.loads(str(found.pop("plain"))))
        for name, array in found.items():
            field, _, key = name.partition(":")
            if key:
                getattr(result, field)[key] = array
            else:
                setattr(result, field, array)
        return result

    def save(self, result: TrialResult) -> None:
        fields = vars(result)
        arrays: dict[str, Any] = {
            name: fields[name] for name in _ARRAYS if fields[name] is not None
        }
        arrays |= {f"{name}:{key}": x for name in _BY_NAME for key, x in fields[name].items()}
        with atomic(self._file(result.trial)) as scratch, scratch.open("wb") as file:
            np.savez(file, plain=json.dumps({name: fields[name] for name in _PLAIN}), **arrays)

    def finish(self, job: Job, results: Sequence[TrialResult]) -> None:
        for result in results:
            self.save(replace(result, finished=True))
        if results:
            self.snapshot(job).unlink(missing_ok=True)

    def unfinished(self, jobs: Sequence[Job]) -> list[Job]:
        return [job for job in jobs if not all((r := self.load(t)) and r.finished for t in job)]

    def tagger(self, job: Job) -> Path:
        return self._work / "taggers" / digest(job)

    def save_tagger(self, job: Job, tagger: Tagger) -> None:
        save_tagger(tagger, self.tagger(job))

    def snapshot(self, job: Job) -> Path:
        return self._work / "snapshots" / f"{digest(job)}.safetensors"

    def _file(self, trial: Trial) -> Path:
        return self._work / "results" / f"{digest(trial)}.npz"


def forget(out: Path) -> None:
    shutil.rmtree(out / FOLDER, ignore_errors=True)


def save_taggers(taggers: Taggers, run: Path) -> None:
    for folder, parts in taggers.items():
        save_tagger(reduce(Tagger.joined, map(load_tagger, parts)), run / folder)
