"""What changed since a baseline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlcompat.model.labels import split_python
from mlcompat.model.outcome import EXECUTED, FAILURES
from mlcompat.output.report.marks import RANK
from mlcompat.output.report.rows import Row

#: In the order in which the report lists them.
CHANGE_KINDS = ("broke", "changed", "no longer runs", "fixed", "now runs", "new", "gone")


@dataclass(frozen=True)
class ResultChange:
    """Results of one case that changed in the same way."""

    kind: str
    #: Empty for `new`.
    before: list[Row]
    #: Empty for `gone`.
    after: list[Row]

    @property
    def rows(self) -> list[Row]:
        return self.after or self.before


def changes(baseline: Sequence[Row], rows: Sequence[Row]) -> list[ResultChange]:
    """By the kind of change. Within a kind, cases that are regressions come first."""
    groups: dict[tuple[object, ...], ResultChange] = {}
    for before, after in _pairs(baseline, rows):
        row = after or before
        if row is None or _is_unchanged(before, after):
            continue
        kind = _kind(before, after)
        key: tuple[object, ...]
        # A release that came or went is one line, not one a case. Its failures still get their own.
        if kind == "gone" or (kind == "new" and row.outcome not in FAILURES):
            key = (kind, row.package)
        else:
            key = (kind, row.package, row.file, _state(before), _state(after))
        change = groups.setdefault(key, ResultChange(kind, [], []))
        if before:
            change.before.append(before)
        if after:
            change.after.append(after)
    return sorted(groups.values(), key=_place_in_the_list)


def _place_in_the_list(change: ResultChange) -> tuple[int, bool, int, str, str, tuple[int, str]]:
    row = change.rows[0]
    is_failure = row.outcome in FAILURES
    return CHANGE_KINDS.index(change.kind), not is_failure, row.kind_rank, row.package, row.file, _state(row)


def _state(row: Row | None) -> tuple[int, str]:
    if row is None:
        return -1, ""
    return RANK[row.mark], row.signature


def _is_unchanged(before: Row | None, after: Row | None) -> bool:
    if before is None or after is None:
        return False
    return before.expected == after.expected and before.stored.is_same(after.stored)


def _kind(before: Row | None, after: Row | None) -> str:
    if before is None:
        return "new"
    if after is None:
        return "gone"
    if before.outcome in EXECUTED and after.outcome not in EXECUTED:
        return "no longer runs"
    if before.outcome not in EXECUTED and after.outcome in EXECUTED:
        return "now runs"
    if before.outcome in FAILURES and after.outcome == "pass":
        return "fixed"
    if before.outcome == "pass" and after.outcome in FAILURES:
        return "broke"
    return "changed"


def _pairs(baseline: Sequence[Row], rows: Sequence[Row]) -> Iterator[tuple[Row | None, Row | None]]:
    """Each result after the baseline's for the same test. A side that has none is None."""
    unmatched = {row.key: row for row in baseline}
    replaced = _replaced(baseline, rows)
    for row in rows:
        target = replaced.get((row.package, row.target), row.target)
        writer = replaced.get((row.package, row.writer), row.writer)
        before = unmatched.pop((row.test, target, writer, row.device), None)
        if before is None:
            # The writer may have been the same release on both sides.
            before = unmatched.pop((row.test, target, row.writer, row.device), None)
        yield before, row
    for row in unmatched.values():
        yield row, None


def _replaced(baseline: Sequence[Row], rows: Sequence[Row]) -> dict[tuple[str, str], str]:
    """The baseline's target for a package and a target, where the two have different names.

    That is so if only one of them names its Python, and in an upgrade, where one target went and one came.
    """
    old, new = _targets(baseline, rows), _targets(rows, baseline)
    replaced: dict[tuple[str, str], str] = {}
    for (package, python), now in new.items():
        before = old[package, python]
        replaced |= {(package, now[name]): before[name] for name in now.keys() & before.keys()}
        went, came = before.keys() - now.keys(), now.keys() - before.keys()
        if len(went) == len(came) == 1:
            replaced[package, now[came.pop()]] = before[went.pop()]
    return replaced


def _targets(rows: Sequence[Row], others: Sequence[Row]) -> dict[tuple[str, str], dict[str, str]]:
    """For each package and Python, the targets by their names without that Python."""
    here, there = ({(row.package, row.python) for row in side} for side in (rows, others))
    # A test that could not start does not say which Python its target had.
    used = {row.target: row.used_python for row in rows if row.used_python}
    targets: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for package, target in {(row.package, row.target) for row in rows}:
        name, python = split_python(target)
        # Where only the other run chose its Pythons, a target counts as the one that it ran on.
        if not python and (package, "") not in there and (package, used.get(target, "")) not in here:
            python = used.get(target, "")
        targets[package, python][name] = target
    return targets
