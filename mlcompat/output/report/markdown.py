"""The report as GitHub-flavoured Markdown, short enough for a job summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from mlcompat.output.markdown import escaped, sign_of
from mlcompat.output.report.content import Overview
from mlcompat.output.report.entries import ListLine
from mlcompat.output.report.grids import Grid, Heading
from mlcompat.output.report.marks import INFERRED
from mlcompat.output.report.rows import Row, tally
from mlcompat.support.wording import counted

#: GitHub drops a step's summary that is over 1 MiB.
MAX_BYTES = 900_000
_MOST_ENTRIES = 50
_LONGEST_REASON = 400


def _code(words: str) -> str:
    """For use outside tables, where a bar needs no escape."""
    words = re.sub(r"\s*\n\s*", " ", words).strip()
    if "`" not in words:
        return f"`{words}`"
    fence = "`" + max(re.findall("`+", words), key=len)
    return f"{fence} {words} {fence}"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> Iterator[str]:
    """The lines of a table whose cells are Markdown already."""
    yield f"| {' | '.join(header)} |"
    yield "|" + " --- |" * len(header)
    for line in lines:
        yield f"| {' | '.join(line)} |"


def render(overview: Overview) -> str:
    """The whole report, or as much as a job summary holds."""
    lines = []
    size = 0
    for line in _lines(overview):
        size += len(line.encode()) + 1
        if size > MAX_BYTES:
            lines += ["", "The rest is left out, to fit a job summary. The page that `--html` writes has it."]
            break
        lines.append(line)
    return "\n".join(lines).rstrip() + "\n"


def _lines(overview: Overview) -> Iterator[str]:
    for block in _blocks(overview):
        yield from block
        yield ""


def _blocks(overview: Overview) -> Iterator[Iterable[str]]:
    """Headings, paragraphs, lists and tables, each as its lines."""
    yield [f"# {sign_of(overview.verdict)} mlcompat: {overview.headline}"]
    if overview.counts:
        counts = ", ".join(f"{escaped(mark.label)} {count:,}" for mark, count in overview.counts)
        yield [f"{overview.scope}: {counts}"]
    else:
        yield [f"{overview.scope}."]
    for gap in overview.gaps:
        yield [f"> **Missing:** {escaped(gap)}"]
    for shortfall in overview.shortfalls:
        yield [f"> **Missing:** {escaped(shortfall.sentence())}"]
        for title, names in shortfall.long_lists:
            yield _folded_names(title, names)
    for note in overview.notes:
        yield [f"> **Note:** {escaped(note)}"]
    if overview.unexpected:
        yield ["## Unexpected"]
        yield _entries(overview.unexpected)
    if overview.changes is not None:
        yield ["## Since the baseline"]
        yield [f"{overview.change_summary}."]
    if overview.changes:
        yield _entries(overview.changes)
    yield from _section("Case by release", overview.by_release)
    yield from _section("Writer by reader", overview.by_writer)
    if overview.counts:
        yield ["## Marks"]
        yield [f"- {escaped(mark.label)}: {mark.meaning}" for mark, _ in overview.counts]
    if meanings := overview.kind_meanings:
        yield ["## Kinds"]
        yield [f"- {kind}: {meaning}" for kind, meaning in meanings.items()]


def _folded_names(title: str, names: Sequence[str]) -> Iterator[str]:
    yield from [f"<details><summary>The {title}</summary>", ""]
    yield from (f"- {_code(name)}" for name in names[:_MOST_ENTRIES])
    if len(names) > _MOST_ENTRIES:
        yield f"- and {len(names) - _MOST_ENTRIES:,} more"
    yield from ["", "</details>"]


def _section(title: str, grids: Sequence[Grid]) -> Iterator[Iterable[str]]:
    if grids:
        yield [f"## {title}"]
    for grid in grids:
        yield [f"### {escaped(grid.package)}: {escaped(grid.title)}"]
        yield grid_table(grid)


def _entries(entries: Sequence[ListLine]) -> Iterator[str]:
    for entry in entries[:_MOST_ENTRIES]:
        yield f"- {_first_line(entry)}"
        if entry.earlier_reason.strip():
            yield f"  - was {_reason(entry.earlier_reason)}"
        if entry.reason.strip():
            yield f"  - {_reason(entry.reason)}"
        if entry.facts:
            yield "  - " + "; ".join(f"{label}: {escaped(words)}" for label, words in entry.facts)
        if not entry.change:
            yield f"  - reproduce: {_code(entry.first.command)}"
    if len(entries) > _MOST_ENTRIES:
        yield f"- and {len(entries) - _MOST_ENTRIES:,} more"


def _first_line(entry: ListLine) -> str:
    subject = entry.subject
    if entry.kind:
        subject += f" ({entry.kind})"
    place = f"{escaped(subject)} on {escaped(entry.where)}"
    if not entry.change:
        return f"**{escaped(entry.first.mark.label)}** {place}: {counted(len(entry.rows), 'test')}"
    sides = [_marks(rows) for rows in (entry.change.before, entry.change.after) if rows]
    return f"**{entry.change.kind}** {place}: {' → '.join(sides)}"


def _reason(words: str) -> str:
    if len(words) > _LONGEST_REASON:
        return _code(words[:_LONGEST_REASON]) + "…"
    return _code(words)


def _marks(rows: Sequence[Row]) -> str:
    parts = []
    for mark, count in tally(rows):
        if mark is INFERRED:
            part = escaped(mark.sign)
        elif len(rows) > 1:
            part = escaped(f"{mark.label} {count:,}")
        else:
            part = escaped(mark.label)
        if mark.unexpected:
            part = f"**{part}**"
        parts.append(part)
    return ", ".join(parts)


def _line_heading(heading: Heading, grid: Grid) -> str:
    if grid.layout != "cases":
        return str(heading)
    # A case's title would make the table too wide.
    remarks = [remark for remark in (heading.kind, heading.commits) if remark]
    return " · ".join([heading.label, *remarks])


def _cells(grid: Grid) -> Iterator[list[str]]:
    for line in grid.lines:
        marks = [_marks(line.cells.get(number, ())) for number in range(len(grid.columns))]
        yield [escaped(_line_heading(line.heading, grid)), *marks]


def grid_table(grid: Grid) -> Iterator[str]:
    """The lines of one of the report's tables."""
    header = [grid.corner, *map(str, grid.columns)]
    return table(list(map(escaped, header)), _cells(grid))
