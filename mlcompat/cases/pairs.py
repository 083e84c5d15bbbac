"""Cases that belong to two packages: which measured combinations speak for a set of versions."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import chain

from packaging.version import Version

from mlcompat.cases.record import Record, matches
from mlcompat.envs.request import request_for
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.labels import versions_in

Versions = Mapping[str, Version]


def partners(record: Record) -> list[str]:
    """The packages that the case was measured along, besides its own."""
    if record.suite:
        return []
    named = {name for row in record.measured for target in row.targets for name in versions_in(target)}
    return sorted(named - {record.package})


def combination(record: Record, test: str, target: str) -> dict[str, Version]:
    """The versions of the case's packages, as far as the target, `with` or a recipe fix them."""
    names = [record.package, *partners(record)]
    versions = versions_in(target)
    if not versions.keys() >= set(names):
        extras = chain.from_iterable(added for glob, added in record.extras.items() if matches(test, [glob]))
        request = request_for(parse_target(target).needing(extras))
        for text in [*request.requires, *map(str, request.releases)]:
            versions = versions_in(text) | versions
    return {name: versions[name] for name in names if name in versions}


def newest_partners(record: Record) -> dict[str, str]:
    """The newest measured version of each partner."""
    newest = {}
    for name in partners(record):
        measured = [versions_in(target) for row in record.measured for target in row.targets]
        newest[name] = str(max(versions[name] for versions in measured if name in versions))
    return newest


def _lies_between(middle: Versions, one: Versions, other: Versions) -> bool:
    return all(min(one[name], other[name]) <= middle[name] <= max(one[name], other[name]) for name in one)


def neighbours(measured: Mapping[str, Versions], wanted: Versions) -> list[str]:
    """The targets with no other measured one between them and `wanted`.

    Along one package, that is the release itself, or else the one on each side.
    """
    points = {target: {name: versions[name] for name in wanted} for target, versions in measured.items()}
    return [
        target
        for target, point in points.items()
        if not any(other != point and _lies_between(other, wanted, point) for other in points.values())
    ]


def nearest_targets(record: Record, test: str, targets: Collection[str], versions: Versions) -> list[str]:
    """Those of a test's measured `targets` that speak for `versions`, which must hold the case's package."""
    names = [name for name in (record.package, *partners(record)) if name in versions]
    known = {target: combination(record, test, target) for target in sorted(targets)}
    comparable = {target: point for target, point in known.items() if point.keys() >= set(names)}
    if len(names) == 1 or not comparable:
        # With no partner named, a release stands for itself with the dependencies of its day.
        names = [record.package]
        alone = {target: point for target, point in known.items() if len(versions_in(target)) == 1}
        comparable = alone or known
    # 1.0+cpu is a build of 1.0, not a release after it.
    return neighbours(comparable, {name: Version(versions[name].public) for name in names})


def spec_of(versions: Versions) -> str:
    """The target that names these versions."""
    return ",".join(f"{name}=={version}" for name, version in versions.items())
