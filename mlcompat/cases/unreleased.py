"""What the records say about targets that may be patched releases or commits."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.cases import known
from mlcompat.cases.catalogue import Case
from mlcompat.cases.history import SEVERITY
from mlcompat.cases.known import Entry
from mlcompat.cases.record import Measured
from mlcompat.model.labels import same_code
from mlcompat.model.targets import Locked, Target


def broken_on(cases: Sequence[Case], target: Target) -> list[Entry]:
    """A failure of the version is only possible in changed code, unless it was measured on that code."""
    return _hedged(_entries(cases, target), cases, [target])


def changes(cases: Sequence[Case], old: Target, new: Target) -> list[Entry]:
    """The known failures that a move brings in, then those that it fixes."""
    entries = known.differences(_entries(cases, old), _entries(cases, new), new.releases)
    return _hedged(entries, cases, [old, new])


def _rows_on(case: Case, target: Target) -> list[Measured]:
    """What was measured on this very code. Empty where that leaves out a test that is known to fail."""
    record = case.record
    if record.suite or record.package not in target.changed_packages:
        return []
    label = target.portable(record.package)
    rows = [row for row in record.unreleased if any(same_code(label, other) for other in row.targets)]
    failing = {test for row in record.measured if row.signature for test in row.tests}
    judged = {test for row in rows if row.outcome != "unsupported" for test in row.tests}
    return rows if failing <= judged else []


def _entries(cases: Sequence[Case], target: Target) -> list[Entry]:
    measured, unmeasured = [], []
    for case in cases:
        rows = _rows_on(case, target)
        if not rows:
            unmeasured.append(case)
        elif outcomes := [row.outcome for row in rows if row.signature]:
            outcome = min(outcomes, key=SEVERITY.index)
            facts = {"outcome": outcome, "certainty": "measured", "silent": outcome == "wrong"}
            measured.append(known.describe(case, case.record.package) | facts)
    return [*measured, *known.broken_on(unmeasured, target.releases, is_lock=isinstance(target, Locked))]


def _hedged(entries: Sequence[Entry], cases: Sequence[Case], targets: Sequence[Target]) -> list[Entry]:
    def is_assumed(entry: Entry, target: Target) -> bool:
        if entry["package"] not in target.changed_packages or entry["certainty"] == "reported":
            return False
        return not any(case.name == entry["name"] and _rows_on(case, target) for case in cases)

    return [
        entry | {"certainty": "possible"} if any(is_assumed(entry, target) for target in targets) else entry
        for entry in entries
    ]
