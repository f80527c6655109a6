"""Figures and tables, as they reach eyes, notebooks and spreadsheets."""

import csv
import re
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

import earling
from earling.report import _CHAPTERS
from earling.report.page import COLOURS, _chinese_font
from earling.report.study import words
from tests.reports.examples import CHINESE, KINDS, LABEL, NAMED

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DEFICIENCIES = np.array([
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],  # protan
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],  # deutan
])  # fmt: skip


# For ordered steps. Viridis rises in lightness, so it needs no hue to be read.
ORDERED = {to_hex(colour).upper() for colour in colormaps["viridis"].colors}


def distance(a, b):
    """The least, in RGB from 0 to 1, under either deficiency."""
    seen = ((DEFICIENCIES @ np.power(to_rgb(c), 2.2)).clip(0, 1) ** (1 / 2.2) for c in (a, b))
    return np.linalg.norm(np.subtract(*seen), axis=1).min()


def test_every_kind_of_report_is_tested():
    assert {_CHAPTERS[kind] for kind in KINDS} == set(_CHAPTERS.values())


def test_red_green_blind_readers_can_tell_the_palette_apart():
    least = min(distance(a, b) for a, b in combinations(COLOURS, 2))
    assert distance("tab:red", "tab:green") < 0.15 < least


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("annotation", "audit")])
def test_figures_are_files_too_and_use_only_the_palette_and_greys(run_of, kind):
    files = list(run_of(kind).path.glob("figures/*.svg"))
    assert len(files) == run_of(kind).report.read_text("utf-8").count("<figure>") > 0
    for file in files:
        styles = " ".join(node.get("style", "") for node in ElementTree.parse(file).iter())
        colours = set(re.findall("#[0-9A-F]{6}", styles.upper())) - set(COLOURS) - ORDERED
        assert all(np.ptp(to_rgb(colour)) < 0.1 for colour in colours), (file, colours)


@pytest.mark.parametrize("kind", NAMED)
def test_no_name_in_a_table_is_a_formula_and_each_comes_back(run_of, kind):
    cells = []
    for file in run_of(kind).path.glob("*.csv"):
        with file.open(encoding="utf-8", newline="") as lines:
            cells += [cell for row in csv.reader(lines) for cell in row if CHINESE in cell]
    assert cells and not any(cell.startswith(("=", "-", "+", "@")) for cell in cells)
    tables = run_of(kind).tables.values()
    assert any((table.astype(str) == LABEL).any(axis=None) for table in tables)


def test_python_gets_figures_to_change_and_to_show(run_of):
    figure = earling.figures(run_of("metalab").path)["effects"]
    assert "Mine" not in figure._repr_svg_()
    figure.axes[0].set_title("Mine")
    assert "Mine" in figure._repr_svg_()


def test_a_pdf_has_chinese_where_a_font_is_installed(run_of):
    if not (fonts := _chinese_font()):
        pytest.skip("needs a Chinese font")
    content = (run_of("study").path / "figures" / "confusions.pdf").read_bytes()
    assert fonts[0].split()[0].encode() in content


def test_a_run_with_no_report_shows_its_results_in_a_notebook(run_of, tmp_path):
    shown = replace(run_of("annotation"), path=tmp_path)._repr_html_()
    assert "<table" in shown and "=妈&lt;u&gt;" in shown


def test_wrong_labels_are_plotted_from_few_to_many(run_of):
    for name in ("memorisation", "frames"):
        text = (run_of("study").path / "figures" / f"{name}.svg").read_text("utf-8")
        assert text.rindex(">wrong=1%<") < text.rindex(">wrong=1<") < text.rindex(">wrong=25%<")


def test_numbers_and_lists_read_as_people_write_them():
    assert words.number(-0.001, "number") == "0.00"
    assert [words.listed(range(4, end)) for end in (5, 6, 7)] == ["4", "4 and 5", "4, 5 and 6"]
