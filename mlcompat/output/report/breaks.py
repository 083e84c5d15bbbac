"""`--fail-on broke`: judge a run by what is new since its baseline."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.model.outcome import FAILURES
from mlcompat.output.report.changes import ResultChange
from mlcompat.output.report.marks import REMOVED
from mlcompat.output.report.rows import Row


def newly_broken(changes: Sequence[ResultChange], baseline: Sequence[Row]) -> list[Row]:
    """What passed and now fails, and any other unexpected failure that the baseline did not have."""
    failed_before = {row.test for row in baseline if _fails_unexpectedly(row)}
    broken = []
    for change in changes:
        if change.kind == "broke":
            broken += change.after
            continue
        was_accepted = bool(change.before) and not change.before[0].mark.unexpected
        for row in change.after:
            fails = row.mark is REMOVED or _fails_unexpectedly(row)
            if fails and (was_accepted or row.test not in failed_before):
                broken.append(row)
    return broken


def no_longer_judged(changes: Sequence[ResultChange]) -> list[Row]:
    """Tests that passed and now do not run, any of which may have broken."""
    stopped = []
    for change in changes:
        if change.kind == "no longer runs" and change.before[0].outcome == "pass":
            stopped += change.after
    return stopped


def _fails_unexpectedly(row: Row) -> bool:
    return row.outcome in FAILURES and row.mark.unexpected
