"""The lines of the report's two lists: what is unexpected, and what changed since a baseline."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlcompat.model.outcome import FAILURES
from mlcompat.output.report import grids
from mlcompat.output.report.changes import ResultChange
from mlcompat.output.report.marks import BROKEN, RANK
from mlcompat.output.report.rows import Row, grouped
from mlcompat.support.wording import some_of


@dataclass(frozen=True)
class ListLine:
    """One line of a list: results of a case that went the same way."""

    rows: list[Row]
    #: For a change since the baseline: its kind, and the earlier results.
    change: ResultChange | None = None

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def case_count(self) -> int:
        """More than one where a whole target broke, came or went."""
        return len({row.file for row in self.rows})

    @property
    def subject(self) -> str:
        if self.case_count > 1:
            return f"{self.case_count:,} cases"
        return self.first.case

    @property
    def kind(self) -> str:
        """The kind of its case."""
        return self.first.kind if self.case_count == 1 else ""

    @property
    def where(self) -> str:
        text = some_of(grids.places(self.rows))
        if self.change and self.change.before:
            before = some_of(grids.places(self.change.before))
            if before != text:
                text = f"{before} → {text}"
        if text.startswith(f"{self.first.package}=="):
            return text
        return f"{self.first.package} {text}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Its tests, formats, writers and commits, each after a label."""
        if self.case_count > 1:
            return []
        tests = _distinct(row.name for row in self.rows)
        if len(tests) > 3:
            tests = _distinct(row.function for row in self.rows)
        facts = [
            ("test", some_of(tests)),
            ("format", some_of(_distinct(row.format for row in self.rows))),
            ("written by", some_of(_distinct(row.writer for row in self.rows))),
            ("commits", grids.history(self.rows)),
        ]
        return [(label, text) for label, text in facts if text]

    @property
    def reason(self) -> str:
        if self.change and not self.change.after:
            return ""
        if self.change and not self.change.before:
            return self.first.signature
        return _reason(self.first)

    @property
    def earlier_reason(self) -> str:
        """The baseline's signature, where it was another."""
        if not (self.change and self.change.before and self.change.after):
            return ""
        earlier = self.change.before[0].signature
        return "" if earlier == self.reason else earlier


def unexpected_entries(rows: Sequence[Row]) -> list[ListLine]:
    """Failures come before the rest. Among each, cases that are regressions come first, then the worst."""
    surprises = (row for row in rows if row.mark.unexpected)
    return [ListLine(alike) for alike in grouped(surprises, _place_in_the_list).values()]


def _place_in_the_list(row: Row) -> tuple[int, int, int, str, str, str]:
    # An environment that did not build is one entry, however many cases needed it.
    if row.mark is BROKEN:
        return 1, 0, 0, row.package, "", _reason(row)
    section = 0 if row.outcome in FAILURES else 2
    return section, row.kind_rank, RANK[row.mark], row.package, row.file, _reason(row)


def _reason(row: Row) -> str:
    if row.signature or not row.message_lines:
        return row.signature
    return row.message_lines[0]


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
