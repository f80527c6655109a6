"""`earling switch replicate`, `run` and `design`."""

from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.settings import check_settings
from earling.core.storage import StrPath
from earling.runs import Run, claim, provenance
from earling.switch.design import Design
from earling.switch.experiment import run_design
from earling.switch.paper_sweep import MOST_SWEEP_LEARNERS
from earling.switch.replication import replicate
from earling.switch.variants import built_in, built_in_text, read_design, with_options
from earling.workflows.report import publish


def switch_replicate(
    out: StrPath,
    learners: int = 5000,
    sweep_learners: int = 100,
    seed: int = 0,
    overwrite: bool = False,
) -> Run:
    """Run every simulation of Apfelbaum and McMurray (2011), beside the published values.

    Each simulation has `learners` learners, and each of the sweep's settings `sweep_learners`.
    """
    with claim(out, overwrite) as folder:
        with_options(built_in("variability"), learners=learners, seed=seed)
        if not 1 <= sweep_learners <= MOST_SWEEP_LEARNERS:
            raise EarlingError(
                f"--sweep-learners must be from 1 to {MOST_SWEEP_LEARNERS}, such as 100"
            )
        tables = replicate(learners, sweep_learners, seed)
        settings = {"learners": learners, "sweep_learners": sweep_learners, "seed": seed}
        return publish(Run("switch-paper", settings, tables, provenance("numba")), folder)


def switch_run(
    design: StrPath | dict[str, object],
    out: StrPath,
    learners: int | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    *,
    encoding: str | None = None,
) -> Run:
    """Simulate a design: a TOML file, the name of a built-in one, or the same keys as a dict."""
    with claim(out, overwrite) as folder:
        if isinstance(design, dict):
            checked = check_settings(design, Design, "The design")
        else:
            checked = read_design(Path(design), encoding)
        checked = with_options(checked, learners=learners, seed=seed)
        run = Run("switch-design", checked.model_dump(), run_design(checked), provenance("numba"))
        return publish(run, folder)


def switch_design(name: str = "starter") -> str:
    """The text of a built-in design, to save and change."""
    return built_in_text(name)
