"""An audit's suspects, each to be played beside its neighbours."""

from collections.abc import Sequence

from markupsafe import Markup

from earling.report.page import Chapter, fill
from earling.report.tagging.strips import strips
from earling.runs import Run


def chapter(runs: Sequence[Run]) -> Chapter:
    return Chapter("Which labels are wrong?", Markup().join(map(_suspects, runs)))


def _suspects(run: Run) -> Markup:
    shown, neighbours = list(strips(run)), run.tables["neighbours"].groupby("excerpt")
    for number, (strip, suspect) in enumerate(
        zip(shown, run.tables["suspects"].itertuples(), strict=False)
    ):
        strip["heading"] = (
            f"{number + 1}. {suspect.task} {suspect.label} → {suspect.suggested} "
            f"({suspect.score:.0%})"
        )
        strip["units"] = [
            {"start": unit.start, "end": unit.end, "label": unit.label}
            | ({"mark": "wrong", "below": f"→ {suspect.suggested}"} if is_suspect else {})
            for unit in neighbours.get_group(number).itertuples()
            for is_suspect in [unit.start == suspect.start]
        ]
    return fill("audit.html", run=run, strips=shown)
