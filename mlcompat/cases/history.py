"""A record by release: what was measured, and what is known to be broken."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from packaging.version import InvalidVersion, Version

from mlcompat.cases import pairs
from mlcompat.cases.expectation import PASS, Expectation, claims, expect
from mlcompat.cases.record import Cause, Record
from mlcompat.model.labels import versions_in
from mlcompat.model.recipes import package_name
from mlcompat.model.results import KINDS

#: Silent failures first.
SEVERITY = ("wrong", "crash", "timeout", "error", "pass", "unsupported")
#: Of the other kinds, the result is what the framework promises, however it may surprise.
_FAULTS = ("regression", "breaking-change", "bug")
#: A record with no kind, such as a suite's, comes after the known faults and before what is no fault.
_KIND_ORDER = (*_FAULTS, "", *(kind for kind in KINDS if kind not in _FAULTS))
_CERTAINTIES = ("measured", "inferred", "possible")


@dataclass(frozen=True)
class Broken:
    """One known failure of one package."""

    package: str
    cause: Cause
    outcome: str
    #: measured; inferred from both neighbours; possible, where they disagree; or reported.
    certainty: str


def worst(outcomes: Iterable[str]) -> str:
    return min(outcomes, key=SEVERITY.index)


def is_silent(record: Record) -> bool:
    """Whether some release gives wrong numbers, tokens or weights with no error."""
    if not record.silent or record.kind not in (*_FAULTS, ""):
        return False
    return any(row.outcome == "wrong" for row in record.measured)


def rank_of(kind: str) -> int:
    """The place of a kind in lists."""
    return _KIND_ORDER.index(kind)


def by_kind(record: Record) -> tuple[int, bool]:
    """A sort key: real regressions first, and the silent ones first within each kind."""
    return rank_of(record.kind), not is_silent(record)


def changes(record: Record) -> bool:
    """Whether some test has another outcome on one measured target than on another."""
    outcomes = defaultdict(set)
    for measurement in record.measurements():
        if measurement.outcome != "unsupported":
            outcomes[measurement.test, measurement.writer, measurement.device].add(measurement.outcome)
    return any(len(found) > 1 for found in outcomes.values())


def by_release(record: Record, package: str) -> dict[str, str]:
    """The worst outcome on each measured release, oldest first."""
    outcomes = defaultdict(set)
    for row in record.measured:
        for version in filter(None, (versions_in(target).get(package) for target in row.targets)):
            outcomes[version].add(row.outcome)
    failing = {test for row in record.measured if row.signature for test in row.tests}
    for row in record.measured:
        # The other tests' passes say nothing where one that shows the failure could not run.
        if row.outcome == "unsupported" and failing.intersection(row.tests) and not record.suite:
            for version in filter(None, (versions_in(target).get(package) for target in row.targets)):
                outcomes[version].discard("pass")
    return {str(version): worst(outcomes[version]) for version in sorted(outcomes)}


def spans(states: Mapping[str, str]) -> list[tuple[str, str]]:
    """Runs of measured releases in one state, as (state, "2.4.0 to 2.6.2")."""
    runs = [(state, list(group)) for state, group in groupby(states, key=states.__getitem__)]
    return [(state, run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}") for state, run in runs]


def by_combination(record: Record) -> dict[str, str]:
    """For a case of two packages: the worst outcome on each measured combination. Empty for any other."""
    outcomes = defaultdict(set)
    order = {}
    for measurement in record.measurements() if pairs.partners(record) else ():
        versions = pairs.combination(record, measurement.test, measurement.target)
        if len(versions) > 1:
            spec = pairs.spec_of(versions)
            outcomes[spec].add(measurement.outcome)
            order[spec] = tuple(versions.values())
    return {spec: worst(outcomes[spec]) for spec in sorted(order, key=order.__getitem__)}


def known_versions(versions: Mapping[str, str]) -> dict[str, Version]:
    """By mlcompat's names for the packages. What is no version, such as a URL, is left out."""
    known = {}
    for name, text in versions.items():
        with suppress(InvalidVersion):
            known[package_name(name)] = Version(text)
    return known


def expected_with(
    record: Record, package: str, versions: pairs.Versions, test: str, writer: str | None, device: str
) -> Expectation:
    """What the record expects of one test where `versions` are installed. They must hold `package`."""
    if not pairs.partners(record):
        return expect(record, test, package, f"{package}=={versions[package]}", writer, device)
    rows = [row for row in record.rows_by_test[test] if (row.writer, row.device) == (writer, device)]
    basis = pairs.nearest_targets(record, test, {target for row in rows for target in row.targets}, versions)
    named = {name: versions[name] for name in (package, *pairs.partners(record)) if name in versions}
    return Expectation(
        rows=tuple(row for row in rows if set(basis).intersection(row.targets)),
        basis=tuple(basis),
        inferred=not any(
            named in (versions_in(target), pairs.combination(record, test, target)) for target in basis
        ),
    )


def _certainty(expected: Expectation) -> str:
    if not expected.inferred:
        return "measured"
    return "possible" if PASS in expected.accepted else "inferred"


def _broken(record: Record, package: str, versions: pairs.Versions) -> list[Broken]:
    if record.package not in ("", package) or package not in versions:
        return []
    found: dict[Cause, list[Broken]] = defaultdict(list)
    cells = {
        (test, row.writer, row.device)
        for row in record.measured
        for test in row.tests
        if row.signature and package in versions_in(row.targets[0])
    }
    for test, writer, device in sorted(cells, key=str):
        expected = expected_with(record, package, versions, test, writer, device)
        for outcome, signature in sorted(expected.accepted - {PASS}):
            cause = record.cause_of(test, signature)
            found[cause].append(Broken(package, cause, outcome, _certainty(expected)))
    broken = [
        min(same, key=lambda entry: (_CERTAINTIES.index(entry.certainty), SEVERITY.index(entry.outcome)))
        for same in found.values()
    ]
    if broken:
        return sorted(broken, key=lambda entry: SEVERITY.index(entry.outcome))
    # What is reported of wrong use is no failure of a release.
    reports = record.reported if record.package == package and record.kind != "contract" else ()
    if any(claims(report, versions[package]) for report in reports):
        return [Broken(package, record.cause_of("", None), "error", "reported")]
    return []


def broken_in(record: Record, package: str, release: str) -> list[Broken]:
    """One entry for each cause that touches the release, the gravest first.

    `release` may name the case's partners too.
    """
    return _broken(record, package, versions_in(release))


def broken_with(record: Record, versions: Mapping[str, str]) -> list[Broken]:
    """As `broken_in`, for all that a lock or an interpreter holds. `versions` are by distribution."""
    known = known_versions(versions)
    measured = {name for row in record.measured for name in versions_in(row.targets[0])}
    packages = [record.package] if record.package else sorted(measured)
    broken = [entry for package in packages for entry in _broken(record, package, known)]
    return sorted(broken, key=lambda entry: SEVERITY.index(entry.outcome))
