"""`earling demo`."""

import shutil
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

from earling.core.storage import StrPath
from earling.encoders.arithmetic import Device, Precision
from earling.runs import Run, claim
from earling.study.resume import forget, save_taggers
from earling.study.settings import read_study, study_file
from earling.synth import synthesise_corpus
from earling.workflows.loading import Source
from earling.workflows.report import publish
from earling.workflows.study import StudyCommand
from earling.workflows.switch import switch_replicate

FOLDER, SWITCH = "earling-demo", "switch"


def demo(
    out: StrPath | None = None,
    *,
    cache: StrPath | None = None,
    device: Device | None = None,
    precision: Precision | None = None,
    overwrite: bool = False,
) -> Run:
    """Both papers, with no data needed: `quick` on synthetic Mandarin, and the Switch simulations.

    The Run's report shows both. Its folder also holds the speech, and the Switch model's own Run.
    """
    study = read_study(study_file("quick")).at_precision(precision)
    with (
        claim(out or _unused_folder(), overwrite) as folder,
        tempfile.TemporaryDirectory() as speech,
    ):
        # Its progress goes with the speech, which is made anew each time.
        command = StudyCommand(
            study,
            {},
            Source(speech, alignments=speech, cache=cache, device=device, precision=precision),
            Path(speech),
        )
        synthesise_corpus(speech)
        run, taggers = command.complete()
        source = {"corpus": "speech", "alignments": "speech", "synthetic": True}
        run = replace(run, settings={**run.settings, "source": source, "parts": [SWITCH]})

        def beside(staging: Path) -> None:
            save_taggers(taggers, staging)
            forget(command.out)
            shutil.copytree(speech, staging / "speech")
            switch_replicate(staging / SWITCH)

        return publish(run, folder, beside, [folder.path / "taggers"])


def _unused_folder() -> Path:
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
