"""What all reports share: the page, its templates, and figures as inline SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

from earling.core.storage import atomic, write_text

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "v", "P", "X", "*")
GREY = "#6b7280"
CHINESE_FONTS = (
    *("Microsoft YaHei", "SimHei"),  # Windows
    *("Heiti SC", "Heiti TC", "Arial Unicode MS"),  # macOS
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
)
# None stands for a figure that this kind of Run may have, and this one lacks.
Figures = Mapping[str, Figure | None]

_DRAWN: WeakKeyDictionary[Figure, Markup] = WeakKeyDictionary()
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("earling.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Chapter:
    title: str
    body: Markup
    figures: Figures = field(default_factory=dict)  # to be saved as files too
    pdf: bool = True  # beside the SVG, which costs no second drawing


def fill(template: str, **values: Any) -> Markup:
    """A template of `templates/`, with every value escaped. `parts.html` has shared macros."""
    return Markup(_TEMPLATES.get_template(template).render(**values))


def in_turn(title: str, parts: Iterable[tuple[Markup, Figures]]) -> Chapter:
    """A chapter of each Run's own text, one after another. Its figures are the first Run's."""
    bodies, figures = zip(*parts, strict=True)
    return Chapter(title, Markup().join(bodies), figures[0], pdf=False)


def page(chapters: Sequence[Chapter]) -> str:
    return str(fill("page.html", chapters=chapters))


@contextmanager
def plot_style() -> Iterator[None]:
    style: Any = {
        "svg.fonttype": "none",  # the browser draws the text, so Chinese needs no font here
        "svg.hashsalt": "earling",
        "text.parse_math": False,  # users' text stays text
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
        "font.size": 10,
        "font.family": ["sans-serif", *_chinese_font()],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@cache
def _chinese_font() -> list[str]:
    """A PDF needs one that is installed, and margins are measured with it."""
    installed = fontManager.get_font_names()
    return [name for name in CHINESE_FONTS if name in installed][:1]


def export(chapter: Chapter, folder: Path) -> None:
    """The chapter's figures as files, for papers and slides."""
    for name, figure in chapter.figures.items():
        if figure:
            with plot_style():
                write_text(folder / f"{name}.svg", _drawn_once(figure))
                if chapter.pdf:
                    _write_pdf(folder / f"{name}.pdf", figure)


def _write_pdf(path: Path, figure: Figure) -> None:
    # As Type 42, matplotlib embeds a Chinese OpenType font under the wrong kind.
    chinese = max(_drawn_once(figure)) >= "\N{CJK RADICAL REPEAT}"
    with matplotlib.rc_context({"pdf.fonttype": 3} if chinese else {}), atomic(path) as scratch:
        figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})


def for_notebooks(figure: Figure) -> Figure:
    """Jupyter shows a figure by itself only once pyplot has been used."""
    vars(figure)["_repr_svg_"] = plot_style()(partial(_svg, figure))
    return figure


def _drawn_once(figure: Figure) -> Markup:
    if figure not in _DRAWN:
        _DRAWN[figure] = Markup(_svg(figure))
        figure.set_layout_engine("none")  # it is laid out now, and doing so again takes as long
    return _DRAWN[figure]


def _svg(figure: Figure) -> str:
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=no_metadata)
    text = buffer.getvalue()
    return text[text.index("<svg") :]


_TEMPLATES.filters["svg"] = _drawn_once
