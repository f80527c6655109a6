"""MetaLab's `switchTask.csv` (Tsui, Byers-Heinlein & Fennell 2019), as paired effect sizes."""

from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.formats.tables import read_table

TEXT = ("study_ID", "short_cite", "minimal_pairs", "cues_present", "word_typicality")
NUMBERS = ("unique_row", "n_1", "t", "d", "x_1", "x_2", "mean_age_months")
OLDER_FROM = 16  # months: the model is of 14-month-olds
YOUNGER, OLDER = f"under {OLDER_FROM} months", f"{OLDER_FROM} months and over"


def read_effects(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """A row for each experiment, with Earling's coding of its design where there is one.

    `effect` is the mean of switch minus same looking, over the standard deviation of that
    difference: the size that a paired t-test's power depends on. MetaLab's `d_calc` is not used,
    since its sign is reversed in most rows.
    """
    table = read_table(path, dict.fromkeys((*TEXT, *NUMBERS), ()), encoding=encoding)
    n, number = table.numbers("n_1"), {name: table.numbers(name) for name in NUMBERS}
    longer = (number["x_2"] - number["x_1"]).fillna(number["d"])  # on switch trials
    unbiased = 1 - 3 / (4 * n - 5)  # Hedges's correction
    effects = pd.DataFrame(
        {
            "row": number["unique_row"],
            "paper": table.cells["study_ID"],
            "cite": table.cells["short_cite"],
            "infants": n,
            "months": number["mean_age_months"],
            "words": np.where(
                table.cells["minimal_pairs"].str.lower().str.startswith("minimal"),
                "minimal pair",
                "dissimilar",
            ),
            "plain": table.cells["cues_present"].str.lower().str.startswith("no")
            & table.cells["word_typicality"].str.lower().str.startswith("typical"),
            "effect": np.sign(longer) * number["t"].abs() / np.sqrt(n.where(n > 2)) * unbiased,
        }
    ).dropna()
    if effects.empty:
        raise EarlingError(
            f"{path} has no row with n_1, t and an age; use MetaLab's switchTask.csv"
        )
    effects = effects.astype({"row": int, "infants": int}).merge(
        _codings(), "left", ["row", "paper"]
    )
    # The mean effect stands in for each row's own, or small effects would weigh the most.
    variance = (1 + effects["effect"].mean() ** 2 / 2) / effects["infants"]
    return effects.assign(
        variance=variance, age=np.where(effects["months"] < OLDER_FROM, YOUNGER, OLDER)
    )


def _codings() -> pd.DataFrame:
    with (resources.files("earling.switch.metalab") / "codings.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, comment="#")
