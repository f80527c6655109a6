"""Refit the figures on real infants that the package holds.

python scripts/metalab_figures.py switchTask.csv
"""

import sys
from pathlib import Path

from earling.switch import metalab
from earling.switch.metalab.check import check_infants

CREDIT = (
    "# Fitted by scripts/metalab_figures.py to the meta-analysis of Tsui, Byers-Heinlein and\n"
    "# Fennell (2019), as MetaLab distributes it, with the model-labelled codings.csv.\n"
)

if __name__ == "__main__":
    tables = check_infants(Path(sys.argv[1]))
    for name, table in (("samples", tables["samples"]), ("checks", tables["results"])):
        text = table.round(4).to_csv(index=False, lineterminator="\n")
        Path(metalab.__file__).with_name(f"{name}.csv").write_text(CREDIT + text, encoding="utf-8")
        print(text)
