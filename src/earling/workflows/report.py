"""`earling report`, and the last step of every command that makes a Run."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from earling.core.errors import EarlingError
from earling.core.storage import StrPath, write_text
from earling.report import chapters, render
from earling.report.page import export, for_notebooks, page
from earling.runs import REPORT, Run, claim, load_run, save_run


def write_report(*runs: StrPath, out: StrPath | None = None) -> Path:
    """Write the report of saved Runs, from their tables alone, and return its path.

    One Run's report goes into its folder. Several are set side by side in `out`, by default
    `comparison.html` in the first one's folder.
    """
    if not runs:
        raise EarlingError("Name at least one Run to report on")
    loaded = [load_run(run) for run in runs]
    path = Path(out) if out else loaded[0].path / (REPORT if len(runs) == 1 else "comparison.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise EarlingError(f"--out names the page to write, such as {path / REPORT}")
    if len(runs) == 1 and not out:
        _write_own_report(loaded[0])
    else:
        write_text(path, render(_with_parts(loaded)))
    return path


def figures(run: Run | StrPath) -> dict[str, Figure]:
    """The figures of a Run's report by name, to show, change or save."""
    (chapter,) = chapters([run if isinstance(run, Run) else load_run(run)])
    return {name: for_notebooks(figure) for name, figure in chapter.figures.items() if figure}


def publish(
    run: Run,
    out: StrPath,
    overwrite: bool = False,
    beside: Callable[[Path], None] | None = None,
    stale: Iterable[Path] = (),
) -> Run:
    """Save a Run, as `save_run` does, and then its report, so that no fault there loses it."""
    with claim(out, overwrite):
        save_run(run, out, overwrite, beside, stale)
        saved = load_run(out)
        try:
            _write_own_report(saved)
        except (EarlingError, OSError) as error:
            raise EarlingError(
                f"The Run is saved, and `earling report {out}` will finish its report. {error}"
            ) from error
    return saved


def _with_parts(runs: Sequence[Run]) -> list[Run]:
    """The Runs, then those that they keep inside their folders."""
    folders = (run.path / name for run in runs for name in run.settings.get("parts", ()))
    return [*runs, *(load_run(folder) for folder in folders if folder.exists())]


def _write_own_report(run: Run) -> None:
    """The page goes last, so that beside one there are no figures of an earlier Run."""
    made = chapters(_with_parts([run]))
    export(made[0], run.path / "figures")
    write_text(run.report, page(made))
