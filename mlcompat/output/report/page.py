"""The report as one HTML file that loads nothing else. Its tables need no script."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from mlcompat import __version__
from mlcompat.output.report.content import Overview
from mlcompat.output.report.grids import GridLine
from mlcompat.output.report.marks import KIND_MEANINGS, MARKS, Mark
from mlcompat.output.report.page_data import PageData
from mlcompat.output.report.rows import Row, tally
from mlcompat.support.files import digest

_FOLDER = Path(__file__).parent
#: Each uses what those before it define.
_SCRIPTS = (
    "page_results.js",
    "page_search.js",
    "page_columns.js",
    "page_filters.js",
    "page_panel.js",
    "page.js",
)
_MOST_ENTRIES = 500
#: The rest of a list starts folded, so that the tables are not far below.
_OPEN_ENTRIES = 20
#: A longer table starts folded, since a browser would take minutes to lay out many thousand lines.
_OPEN_LINES = 300


@dataclass(frozen=True)
class _Inline:
    """A style or a script, and the hash by which the page allows it and nothing else."""

    text: Markup
    hash: str


def _inline(*names: str) -> _Inline:
    text = "\n".join((_FOLDER / name).read_text("utf-8") for name in names)
    checksum = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return _Inline(Markup(text), f"sha256-{checksum}")


@lru_cache(4096)
def _chip(mark: Mark, count: int = 0) -> Markup:
    """`chip` in page_results.js makes the same."""
    classes = f"chip {mark.style}"
    if mark.unexpected:
        classes += " new"
    if mark.known:
        classes += " known"
    spoken = mark.name
    shown = Markup("<b>{}</b> {}").format(mark.sign, mark.word)
    if count:
        spoken = f"{count:,} {spoken}"
        shown += Markup(" <i>{}</i>").format(f"{count:,}")
    return Markup('<span class="{}" role="img" aria-label="{}">{}</span>').format(classes, spoken, shown)


def _chips(rows: Sequence[Row]) -> Markup:
    if len(rows) == 1:
        return Markup(" ".join([_chip(mark) for mark, _ in tally(rows)]))
    return Markup(" ".join([_chip(mark, count) for mark, count in tally(rows)]))


def _cells(line: GridLine, width: int) -> Iterator[tuple[int, int, list[Row]]]:
    """Each cell as the number of empty ones before it, its column and its rows. The last has no rows."""
    reached = 0
    for column, rows in line.cells.items():
        yield column - reached, column, rows
        reached = column + 1
    yield width - reached, width, []


def _id_of(*parts: object) -> str:
    """Made from what a part of the page shows, so that a link to it outlives the run."""
    return digest(*parts)[:10]


def render(overview: Overview) -> Iterator[bytes]:
    """In pieces, so that a large page is never held whole."""
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["id_of"] = _id_of
    pieces = templates.from_string((_FOLDER / "page.html").read_text("utf-8")).generate(
        overview=overview,
        data=PageData(),
        style=_inline("page.css"),
        script=_inline(*_SCRIPTS),
        chip=_chip,
        chips=_chips,
        cells=_cells,
        marks=MARKS,
        kind_meanings=KIND_MEANINGS,
        most_entries=_MOST_ENTRIES,
        open_entries=_OPEN_ENTRIES,
        open_lines=_OPEN_LINES,
        version=__version__,
    )
    return (piece.encode() for piece in pieces)
