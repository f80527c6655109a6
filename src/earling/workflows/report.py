"""`earling report`, and the last step of every command that makes a Run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath, write_text
from earling.report import chapters, render
from earling.report.page import export, for_notebooks, page
from earling.runs import FIGURES, REPORT, Folder, Run, claim, claim_file, load_run, replacing_run


def write_report(*runs: StrPath, out: StrPath | None = None) -> Path:
    """Write the report of saved Runs, from their tables alone, and return its path.

    One Run's report goes into its folder. Several are set side by side in `out`, by default
    `comparison.html` in the first one's folder.
    """
    if not runs:
        raise EarlingError("Name at least one Run to report on")
    loaded = _with_parts([load_run(run) for run in runs])
    for run in loaded:
        for table in Folder(run.path).edited(run.file(own).name for own in run.tables):
            notice(f"{run.path / table} has been edited, and the report shows it as it is now.")
    home, name = loaded[0].path, REPORT if len(runs) == 1 else "comparison.html"
    path = Path(out or home / name)
    if path.suffix.lower() not in (".html", ".htm"):
        raise EarlingError(f"--out names the page to write, such as {path / REPORT}")
    if path.resolve() != (home / name).resolve():
        with claim_file(path, overwrite=True) as scratch:
            write_text(scratch, render(loaded))
        return path
    stale = [home / name, home / FIGURES] if name == REPORT else [home / name]
    with claim(home, overwrite=True, adding=True) as folder, folder.replacing(stale) as staging:
        if name == REPORT:
            _draw(loaded, staging)
        else:
            write_text(staging / name, render(loaded))
    return folder.written(name)


def figures(run: Run | StrPath) -> dict[str, Figure]:
    """The figures of a Run's report by name, to show, change or save."""
    (chapter,) = chapters([run if isinstance(run, Run) else load_run(run)])
    return {name: for_notebooks(figure) for name, figure in chapter.figures.items() if figure}


def publish(
    run: Run,
    folder: Folder,
    beside: Callable[[Path], None] | None = None,
    stale: Iterable[Path] = (),
) -> Run:
    """Save a Run and its report in a claimed folder: all of it, or nothing.

    `beside` writes other files, such as a tagger, into the folder that it is given. Earling's
    files that are `stale`, or in a `stale` folder, go even if nothing replaces them.
    """
    failure = None
    with replacing_run(run, folder, stale) as staging:
        if beside:
            beside(staging)
        saved, *parts = _with_parts([load_run(staging)])
        saved = replace(saved, path=folder.path)
        parts = [replace(own, path=folder.path / own.path.name) for own in parts]
        try:
            _draw([saved, *parts], staging)
        except Exception as error:
            if folder.used:
                raise
            failure = error  # with no earlier Run to protect, the work is worth more
    if failure:
        raise EarlingError(
            f"The Run is saved, and `earling report {folder.path}` will finish its report. "
            f"{failure}"
        ) from failure
    return saved


def _with_parts(runs: Sequence[Run]) -> list[Run]:
    """The Runs, then those that they keep inside their folders."""
    folders = (run.path / name for run in runs for name in run.settings.get("parts", ()))
    return [*runs, *(load_run(folder) for folder in folders if folder.exists())]


def _draw(runs: Sequence[Run], folder: Path) -> None:
    """The first Run's figures, and the page."""
    made = chapters(runs)
    export(made[0], folder / FIGURES)
    write_text(folder / REPORT, page(made))
