"""A cell is one test on one target, writer and device. Which cells a run has is decided here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlcompat.cases.catalogue import Case
from mlcompat.cases.listing import Test
from mlcompat.cases.profiles import Profile
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.suite import DEVICE_PARAMS, Scope, suite_tests
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import ALWAYS_INSTALLED, Target, tools_of

_FRESH_SECONDS, _FORKED_SECONDS = 4, 0.2


@dataclass(frozen=True, eq=False)
class Cell:
    case: Case
    function: str
    #: The function with its parameters' id, as the record names it.
    name: str
    params: Mapping[str, Any]
    package: str
    #: With the extras that this test needs.
    target: Target
    writer: Target | str | None
    cost: float
    #: None in a conformance suite.
    test: Test | None = None
    #: For a suite's test on CUDA: the names of those that do the same on the CPU.
    cpu_twins: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.case.id}::{self.name}"

    @property
    def targets(self) -> list[Target]:
        """Those that running it opens."""
        return [target for target in (self.target, self.writer) if isinstance(target, Target)]

    @property
    def device(self) -> str:
        return "cuda" if self.target.cuda else "cpu"

    @property
    def release(self) -> str:
        return self.target.portable(self.package)

    @property
    def writer_release(self) -> str | None:
        return self.writer.portable(self.package) if isinstance(self.writer, Target) else self.writer


@dataclass(frozen=True)
class Selection:
    targets: Sequence[Target]
    #: None is the CPU, plus the tests that only CUDA can run.
    device: str | None = None
    profile: Profile | None = None
    #: Live writers for conformance suites, where they are not `targets`.
    peers: Sequence[Target] = ()
    #: Tests were named, so those that only the full profile runs by itself may be among them.
    by_name: bool = False


def cells_of(case: Case, selection: Selection) -> list[Cell]:
    expand = _case_cells if case.source else _suite_cells
    targets = list(selection.targets)
    if selection.profile and case.is_built_in:
        targets += selection.profile.further.get(case.address, ())
    cells = [cell for target in targets for cell in expand(case, target, selection)]
    if selection.profile and selection.profile.without_tools and case.is_built_in:
        return [cell for cell in cells if not tools_of(cell.target) and not cell.target.cuda]
    return cells


def _case_cells(case: Case, target: Target, selection: Selection) -> Iterator[Cell]:
    if target.version_of(case.record.package) is None:
        return
    if case.listed:
        yield from cells_for(case, case.listed, target, selection)
    else:
        # `sessions.prepared` puts the target's tests in its place.
        cuda = selection.device == "cuda" and bool(case.record.cuda)
        if cuda or selection.device != "cuda":
            yield _cell(case, Test(COLLECTION), target, None, cuda)


def cells_for(case: Case, tests: Sequence[Test], target: Target, selection: Selection) -> list[Cell]:
    record = case.record
    writers: list[Target | None] = [parse_target(spec) for spec in record.writers]
    profile = selection.profile
    if case.is_built_in and profile and any(t.version_of(record.package) for t in profile.targets):
        # A profile installs only its own releases.
        own = (*profile.targets, *profile.further.get(case.address, ()))
        writers = [writer for writer in writers if writer in own]
    cells = []
    for test in tests:
        cuda = matches(test.name, record.cuda)
        if selection.device in (None, "cuda" if cuda else "cpu"):
            chosen = writers if test.reads and record.writers else [None]
            cells += [_cell(case, test, target, writer, cuda) for writer in chosen]
    return cells


def _cell(case: Case, test: Test, target: Target, writer: Target | None, cuda: bool) -> Cell:
    record = case.record
    extras = [
        extra for glob, wanted in record.extras.items() if matches(test.name, [glob]) for extra in wanted
    ]
    extras += case.source.imports & ALWAYS_INSTALLED if case.source else ()
    return Cell(
        case=case,
        function=test.function,
        name=test.name,
        params=test.params,
        package=record.package,
        target=target.needing(extras, cuda=cuda),
        writer=writer and writer.needing(extras),
        cost=_FRESH_SECONDS if cuda or matches(test.name, record.fresh) else _FORKED_SECONDS,
        test=test,
    )


def _suite_cells(case: Case, target: Target, selection: Selection) -> Iterator[Cell]:
    partial = selection.profile.cases_only if selection.profile else ()
    if target in partial:
        return
    device, profile = selection.device or "cpu", selection.profile.name if selection.profile else ""
    candidates = [t for t in selection.peers or selection.targets if t not in partial]
    for release in target.releases:
        peers = [t for t in candidates if t.version_of(release.package)]
        scope = Scope(release.package, release.version, device, peers, profile, selection.by_name)
        for function, code in suite_tests(case.path).items():
            for variant in code.grid(scope):
                same = [value for key, value in variant.params.items() if key not in DEVICE_PARAMS]
                twins = [_suite_name(twin, release.package, same) for twin in code.twins or [function]]
                yield Cell(
                    case=case,
                    function=function,
                    name=_suite_name(function, release.package, variant.params.values()),
                    params=variant.params,
                    package=release.package,
                    target=target.needing(variant.extras, cuda=device == "cuda"),
                    writer=variant.writer,
                    cost=variant.cost,
                    cpu_twins=tuple(twins) if device == "cuda" else (),
                )


def _suite_name(function: str, package: str, values: Iterable[str]) -> str:
    return f"{function}[{'-'.join([package, *values])}]"


def run_order(cells: Sequence[Cell]) -> list[Cell]:
    """Each environment's cells together, so that it is built and imported once."""
    first = {label: n for n, label in enumerate(dict.fromkeys(str(cell.target) for cell in cells))}
    return sorted(cells, key=lambda cell: (first[str(cell.target)], cell.target.cuda, tools_of(cell.target)))
