import json

import numpy as np
import pandas as pd
import pytest

from earling import EarlingError, Run, load_run
from earling.runs import save_run

TABLE = pd.DataFrame(
    {
        "talker": ["NA", "007", "=1+1", "-x", "'=quoted", "", '妈, "a"\nb'],
        "=value": [0.1 + 0.2, np.nan, -1.0, 0, 0, 0, 0],
        "n": range(7),
        "flag": [True, False] * 3 + [True],
    }
)
RUN = Run("study", {"title": "声调"}, {"results": TABLE, "empty": TABLE[:0]})


def test_tables_come_back_as_they_were_and_hold_no_formula(tmp_path):
    save_run(RUN, tmp_path / "run")
    loaded = load_run(tmp_path / "run")
    pd.testing.assert_frame_equal(loaded.results, TABLE)
    assert (loaded.settings, len(loaded.tables["empty"])) == (RUN.settings, 0)
    cells = pd.read_csv(tmp_path / "run" / "results.csv", keep_default_na=False)
    assert not any(cell.startswith(("=", "-")) for cell in [*cells.talker, *cells.columns])


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(tmp_path):
    save_run(RUN, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    other = Run("study", {}, {"results": TABLE[:2]})
    with pytest.raises(EarlingError, match="--overwrite"):
        save_run(other, tmp_path)
    assert len(load_run(tmp_path).results) == 7
    save_run(other, tmp_path, overwrite=True)
    assert sorted(p.name for p in tmp_path.glob("[!.]*")) == [
        "notes.txt",
        "results.csv",
        "run.json",
    ]
    assert len(load_run(tmp_path).results) == 2


def test_a_folder_of_other_things_is_never_written_to(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(EarlingError, match="is not a Run"):
        save_run(RUN, tmp_path, overwrite=True)


def test_a_failed_save_leaves_nothing(tmp_path):
    with pytest.raises(TypeError):
        save_run(Run("study", {"bad": object()}, RUN.tables), tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_later_format_or_a_lost_table_is_refused_with_the_cause(tmp_path):
    save_run(RUN, tmp_path)
    (tmp_path / "empty.csv").unlink()
    with pytest.raises(EarlingError, match=r"empty\.csv is missing"):
        load_run(tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"format": 99}))
    with pytest.raises(EarlingError, match="format 99"):
        load_run(tmp_path)
