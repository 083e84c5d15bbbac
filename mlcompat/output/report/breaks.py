"""`--fail-on broke`: judge a run by what is new since its baseline."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.model.outcome import FAILURES
from mlcompat.output.report.changes import ResultChange
from mlcompat.output.report.marks import REMOVED
from mlcompat.output.report.rows import Row


def newly_broken(changes: Sequence[ResultChange], baseline: Sequence[Row]) -> list[Row]:
    """What passed and now fails, and any other unexpected failure that the baseline did not have."""
    pythons = {row.python for row in baseline} - {""}
    failures = [row for row in baseline if _fails_unexpectedly(row)]
    # A failure on one Python excuses none on another that the baseline ran too.
    failed_before = {(row.test, python) for row in failures for python in (row.python, "")}
    broken = []
    for change in changes:
        if change.kind == "broke":
            broken += change.after
            continue
        was_accepted = bool(change.before) and not change.before[0].mark.unexpected
        for row in change.after:
            fails = row.mark is REMOVED or _fails_unexpectedly(row)
            python = row.python if row.python in pythons else ""
            if fails and (was_accepted or (row.test, python) not in failed_before):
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
