"""A study's report: findings first, then the evidence, then how it was made."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from earling.report.page import Chapter, fill
from earling.report.study import accuracy, probes, sizes, talkers, words
from earling.runs import Run
from earling.study import comparison

BY_CONDITION = ("memorisation", "categorical")


def chapter(runs: Sequence[Run]) -> Chapter:
    runs = [_with_probes_in_order(run) for run in runs]
    run, alone = runs[0], len(runs) == 1
    names = dict(
        zip([run.settings["learner"]] if alone else comparison.run_names(runs), runs, strict=True)
    )
    differences = comparison.paired_differences(names)
    main = pd.concat(
        words.in_order(words.headline(r, r.settings["learner"]), r).assign(series=n)
        for n, r in names.items()
    )
    learners = words.headline(run).assign(series=lambda table: table.learner)
    figures = {
        "differences": accuracy.differences(differences, next(iter(names))),
        "talkers": talkers.curve(run) if alone else None,
        "sizes": sizes.curves(run) if alone else None,
        "accuracy": accuracy.by_condition(main, run),
        "learners": accuracy.by_learner(learners) if alone else None,
        **{name: draw(run) if alone else None for name, draw in probes.FIGURES.items()},
    }
    body = fill(
        "study.html",
        runs=names,
        words=words,
        main=main,
        differences=differences,
        differing=comparison.differing_settings(runs),
        learners=learners,
        drawn={name: figure for name, figure in figures.items() if figure},
    )
    return Chapter(run.settings["title"] if alone else "Studies side by side", body, figures)


def _with_probes_in_order(run: Run) -> Run:
    probed = {n: words.in_order(table, run) for n, table in run.tables.items() if n in BY_CONDITION}
    return replace(run, tables={**run.tables, **probed})
