"""What a record expects of a test on a release, measured or not."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from mlcompat.cases.record import Measured, Record, Reported, matches
from mlcompat.engine.sameness import Stored
from mlcompat.model.labels import is_unreleased, releases_behind, same_code, versions_in
from mlcompat.model.outcome import FAILURES, Outcome

PASS = ("pass", None)


@dataclass(frozen=True)
class Expectation:
    """The results that a run may give without surprise."""

    #: The rows that it rests on. Several for undefined behaviour, or between neighbours that disagree.
    rows: tuple[Measured, ...] = ()
    #: The measured targets of those rows.
    basis: tuple[str, ...] = ()
    inferred: bool = False
    #: The newest older release on which the test passed.
    last_pass: str | None = None
    #: It passed on this release or an older one, and no release near this one lacks its feature.
    must_run: bool = False
    #: It rests on the CPU's results, so a pass is accepted beside their failures.
    from_cpu: bool = False

    @property
    def accepted(self) -> frozenset[tuple[str, str | None]]:
        """(outcome, signature). A release that lacked the feature says nothing against one that has it."""
        results = {(row.outcome, row.signature) if row.outcome in FAILURES else PASS for row in self.rows}
        return frozenset(results or [PASS])

    def accepts(self, outcome: Outcome) -> bool:
        if not outcome.failed:
            return self.from_cpu or PASS in self.accepted
        stored = Stored.of(outcome)
        return any(
            stored.is_same(Stored(row.outcome, row.signature, row.fingerprint, row.rule)) for row in self.rows
        )


def _public(version: Version) -> Version:
    """1.0+cpu is a build of 1.0, not a release after it."""
    return Version(version.public) if version.local else version


def _nearest(specs: Collection[str], wanted: str, package: str) -> list[str]:
    """`wanted` itself, else the same release in another build or company, else the releases on each side."""
    if wanted in specs:
        return [wanted]
    if package not in versions_in(wanted):
        return []
    version = _public(versions_in(wanted)[package])
    known = {spec: _public(versions_in(spec)[package]) for spec in specs if package in versions_in(spec)}
    below = max((v for v in known.values() if v <= version), default=None)
    above = min((v for v in known.values() if v >= version), default=None)
    return sorted((spec for spec, v in known.items() if v in (below, above)), key=lambda s: (known[s], s))


def expect(
    record: Record, test: str, package: str, release: str, writer: str | None, device: str
) -> Expectation:
    """`release` and `writer` are labels, as `Target.portable` gives them."""
    if is_unreleased(release) or is_unreleased(writer or ""):
        return _expect_unreleased(record, test, package, release, writer, device)
    rows = [
        r for r in record.rows_by_test.get(test, ()) if r.device == device and bool(r.writer) == bool(writer)
    ]
    writers = _nearest({r.writer for r in rows if r.writer}, writer, package) if writer else [None]
    chosen, basis, passed = [], [], list[Version]()
    for candidate in writers:
        written = [row for row in rows if row.writer == candidate]
        nearest = _nearest({target for row in written for target in row.targets}, release, package)
        basis += nearest
        for row in written:
            if any(target in row.targets for target in nearest):
                chosen.append(row)
            if row.outcome == "pass":
                passed += filter(None, (versions_in(target).get(package) for target in row.targets))
    if not chosen:
        return Expectation()
    version = _public(versions_in(release)[package])
    last_pass = max((v for v in passed if _public(v) < version), default=None)
    has_passed = any(_public(v) <= version for v in passed)
    return Expectation(
        rows=tuple(chosen),
        basis=tuple(dict.fromkeys(basis)),
        inferred=(basis, list(writers)) != ([release], [writer]),
        last_pass=str(last_pass) if last_pass else None,
        must_run=has_passed and all(row.outcome != "unsupported" for row in chosen),
    )


def _expect_unreleased(
    record: Record, test: str, package: str, label: str, writer: str | None, device: str
) -> Expectation:
    """What was measured on this very code. Failing that, what the release gives, as an inference."""
    rows = tuple(
        row
        for row in record.unreleased
        if test in row.tests and row.device == device and same_code(row.writer or "", writer or "")
        if any(same_code(target, label) for target in row.targets)
    )
    if rows:
        has_passed = all(row.outcome == "pass" for row in rows)
        return Expectation(rows, (label,), must_run=has_passed)
    plain = expect(record, test, package, releases_behind(label), writer and releases_behind(writer), device)
    return replace(plain, inferred=bool(plain.rows))


def expect_like_cpu(
    record: Record, twins: Sequence[str], package: str, release: str, writer: str | None
) -> Expectation:
    """For a test that no GPU has measured. `twins` are the CPU's tests that do the same."""
    found = [expect(record, twin, package, release, writer, "cpu") for twin in twins]
    rows = tuple(row for expectation in found for row in expectation.rows)
    basis = tuple(
        dict.fromkeys(f"{target} on the CPU" for expectation in found for target in expectation.basis)
    )
    return Expectation(rows, basis, inferred=True, from_cpu=True) if rows else Expectation()


def reports_on(record: Record, test: str, device: str) -> list[Reported]:
    return [report for report in record.reported if report.device == device and matches(test, report.tests)]


def claims(report: Reported, version: Version) -> bool:
    return SpecifierSet(report.releases).contains(version, prereleases=True)
