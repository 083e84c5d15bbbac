"""Which releases give an error, which do not, and how the user's stand among them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from mlcompat.cases import pairs
from mlcompat.cases.expectation import claims
from mlcompat.cases.history import expected_with, spans
from mlcompat.cases.record import Measured
from mlcompat.model.labels import versions_in
from mlcompat.questions.explain.known import Known, errors_of


@dataclass(frozen=True)
class Standing:
    """The fields of the same names in `Match` say what these are."""

    affected: str
    works: str = ""
    installed: str = ""
    fits: bool | None = None
    nearest: str = ""


class _Error:
    """One cause of one case, as some of its tests show it."""

    def __init__(self, entries: Sequence[Known]) -> None:
        first = entries[0]
        self.record, self.package, self.cause = first.case.record, first.package, first.cause
        tests = {entry.test for entry in entries}
        rows = [(test, row) for test in sorted(tests) for row in self.record.rows_by_test[test]]
        #: The tests, writers and devices that give it on some release.
        self.cells = {(test, row.writer, row.device) for test, row in rows if self.is_in(test, row)}
        self.rows = [(test, row) for test, row in rows if (test, row.writer, row.device) in self.cells]

    def is_in(self, test: str, row: Measured) -> bool:
        return any(self.record.cause_of(test, signature) == self.cause for signature in errors_of(row))

    def states(self) -> dict[str, str]:
        """By combination, oldest first: "fails", "works", or "other" for another failure."""
        states: dict[str, set[str]] = {}
        for test, row in self.rows:
            state = "other"
            if self.is_in(test, row):
                state = "fails"
            elif row.outcome == "pass" and not row.raises:
                state = "works"
            for target in row.targets:
                if self.package in versions_in(target):
                    states.setdefault(pairs.spec_of(self._versions(test, target)), set()).add(state)
        ordered = sorted(states, key=lambda spec: tuple(versions_in(spec).values()))
        return {spec: min(states[spec], key=("fails", "other", "works").index) for spec in ordered}

    def _versions(self, test: str, target: str) -> pairs.Versions:
        if self.record.suite:
            return {self.package: versions_in(target)[self.package]}
        return pairs.combination(self.record, test, target)

    def fits(self, versions: pairs.Versions) -> bool | None:
        """Whether these versions give it. None where the measurements around them disagree."""
        answers = set()
        for test, writer, device in self.cells:
            rows = expected_with(self.record, self.package, versions, test, writer, device).rows
            gives_it = {self.is_in(test, row) for row in rows if row.outcome != "unsupported"}
            if gives_it == {True}:
                return True
            answers |= gives_it
        return False if answers == {False} else None


def _ranges(states: dict[str, str], state: str, package: str) -> str:
    releases = {str(versions_in(spec)[package]): found for spec, found in states.items()}
    return ", ".join(text for found, text in spans(releases) if found == state)


def _combinations(states: dict[str, str], state: str) -> str:
    texts = []
    for spec in states:
        own, *others = versions_in(spec).items()
        if others and states[spec] == state:
            texts.append(" with ".join([str(own[1]), *(f"{name} {version}" for name, version in others)]))
    return ", ".join(texts)


def _distance(one: Version, other: Version) -> tuple[int, ...]:
    """Of the first part of the number that differs. An upgrade is nearer than a downgrade of that size."""
    for place, (first, second) in enumerate(zip(one.release, other.release, strict=False)):
        if first != second:
            return -place, abs(first - second), other < one
    return (-len(one.release),)


def _nearest(working: Iterable[str], versions: pairs.Versions) -> str:
    """The working combination that changes the fewest packages, and those the least."""
    named = {spec: versions_in(spec) for spec in working}
    shared = [name for name in versions if all(name in point for point in named.values())]
    close = pairs.neighbours(named, {name: versions[name] for name in shared})

    def cost(spec: str) -> tuple[int, list[tuple[int, ...]]]:
        changed = [name for name in shared if named[spec][name] != versions[name]]
        return len(changed), [_distance(versions[name], named[spec][name]) for name in changed]

    return min(close, key=cost, default="")


def _claimed(entry: Known, versions: pairs.Versions) -> Standing:
    report = entry.report
    assert report
    affected = report.releases or "any release"
    if report.device == "cuda":
        affected += " on CUDA"
    if entry.package not in versions:
        return Standing(affected)
    version = versions[entry.package]
    fits = None if claims(report, version) else False
    return Standing(affected, installed=pairs.spec_of({entry.package: version}), fits=fits)


def standing(entries: Sequence[Known], versions: pairs.Versions, *, is_exact: bool) -> Standing:
    """`entries` share a case and a cause. Unless `is_exact`, the log shows a value that no test has tried."""
    if entries[0].report:
        return _claimed(entries[0], versions)
    error = _Error([entry for entry in entries if not entry.report])
    states = error.states()
    names = [error.package, *pairs.partners(error.record)]
    paired = {spec: state for spec, state in states.items() if len(versions_in(spec)) > 1}
    if "fails" in paired.values():
        states = paired
        affected, works = _combinations(states, "fails"), _combinations(states, "works")
    else:
        affected, works = _ranges(states, "fails", error.package), _ranges(states, "works", error.package)
    if not is_exact:
        return Standing(affected)
    if error.package not in versions:
        return Standing(affected, works)
    own = {name: versions[name] for name in names if name in versions}
    fits = error.fits(own)
    if states is paired and len(own) < len(names):
        # It is the partner that decides, and its version is not known.
        fits = None
    nearest = "" if fits is False else _nearest([spec for spec in states if states[spec] == "works"], own)
    return Standing(affected, works, pairs.spec_of(own), fits, nearest)
