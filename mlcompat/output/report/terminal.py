"""The table that closes a pytest run: the report's case by release, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlcompat.output.report import grids
from mlcompat.output.report.marks import INFERRED, REPORTED, Mark
from mlcompat.output.report.rows import Row, grouped, tally
from mlcompat.support.tables import aligned, width

_LEGEND = (
    "A failure without ! is known. ! unexpected   ~ inferred from other releases   "
    "n/a the release lacks the feature"
)
_GAP = 2


def render(rows: Sequence[Row], room: int) -> str:
    """The tables, each at most `room` columns wide where that can be done, and their legend."""
    parts = [table for grid in grids.by_case(rows) for table in _tables(grid, room)]
    parts.append(_LEGEND)
    if claims := list(_claims(rows)):
        parts.append("\n".join(claims))
    return "\n\n".join(parts)


def _tables(grid: grids.Grid, room: int) -> Iterator[str]:
    """A table that is too wide goes on below, with the names of its cases again."""
    names = [grid.package, *(line.heading.label for line in grid.lines)]
    columns = [names]
    for number, heading in enumerate(grid.columns):
        column = [str(heading), *(_cell(line.cells.get(number, [])) for line in grid.lines)]
        needed = sum(max(map(width, cells)) + _GAP for cells in [*columns, column])
        if len(columns) > 1 and needed > room:
            yield _side_by_side(columns)
            columns = [names]
        columns.append(column)
    yield _side_by_side(columns)


def _side_by_side(columns: list[list[str]]) -> str:
    return aligned(list(zip(*columns, strict=True)))


def _word(mark: Mark) -> str:
    return f"!{mark.word}" if mark.unexpected else mark.word


def _cell(rows: list[Row]) -> str:
    if not rows:
        return "-"
    counts = dict(tally(rows))
    is_reported = counts.pop(REPORTED, 0)
    is_inferred = counts.pop(INFERRED, 0)
    notable = [mark for mark in counts if mark.unexpected or mark.known]
    if not notable and len(counts) == 1:
        parts = [rows[0].mark.word]
    else:
        # A bare `pass` would hide that the tests which show the failure did not run.
        parts = [f"{_word(mark)} {counts[mark]}" for mark in notable or counts]
    if is_reported:
        parts.append(REPORTED.word)
    text = ", ".join(parts)
    if is_inferred:
        text += INFERRED.sign
    return text


def _claims(rows: Sequence[Row]) -> Iterator[str]:
    """What reports claim, and what this run found."""
    reported = sorted((row for row in rows if row.reported), key=grids.column)
    groups = grouped(reported, lambda row: (row.case, row.reported, row.claim_result))
    for (case, claim, found), own in groups.items():
        targets = dict.fromkeys(row.target for row in own)
        yield f"reported: {case}, {found} on {', '.join(targets)}: {claim}"
