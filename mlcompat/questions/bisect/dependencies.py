"""Tell the package from its dependencies, which dated locks change along with it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache

from packaging.utils import canonicalize_name

from mlcompat.engine.blame import Names, PackageSet, changed_between, mixed, smallest_cause, ties_between
from mlcompat.envs.installed import needs_in
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.probes import Prober

PYTHON = "Python"


@dataclass(frozen=True)
class Blame:
    #: What else differs, as name -> (before, after). None where it is absent.
    changed: dict[str, tuple[str | None, str | None]]
    #: "package", "dependency", or "package or dependency".
    cause: str
    #: The dependencies that did it, or that could not be ruled out.
    suspects: tuple[str, ...] = ()
    #: Whether requirements tie the suspects to the package, so that neither can move alone.
    are_tied: bool = False


def find_blame(
    prober: Prober,
    before: Target,
    after: Target,
    *,
    bad: Target,
    state: Callable[[Outcome], Hashable | None],
    good_state: Hashable | None,
    bad_state: Hashable | None,
) -> Blame:
    """`bad` is one of the two sides, and `state` gives the state of a mixture's outcome."""
    package, good = prober.package, before if bad == after else after
    others = {target: _other_versions(prober, target) for target in (before, after)}
    old, new = others[before], others[after]
    changed = {name: (old.get(name), new.get(name)) for name in changed_between(old, new)}
    if not changed:
        return Blame(changed, "package")
    ties = ties_between(_side(prober, good, others[good]), _side(prober, bad, others[bad]))
    # Two builds of one version differ too.
    ties = {package: frozenset([package]), **ties}

    @cache
    def fails(moved: Names) -> bool | None:
        release = bad if package in moved else good
        outcome = prober.run(holding(release, mixed(others[good], others[bad], moved), others[release]))
        swapped = [name for name in changed if (name in moved) != (package in moved)]
        other = good if package in moved else bad
        result = str(outcome)
        if outcome.kind == Kind.UNAVAILABLE:
            # A build's error has its reason at the end.
            result = "not judged: " + outcome.detail.strip().rpartition("\n")[2]
        prober.runner.say(f"  {release} with the {', '.join(swapped)} of {other}: {result[:160]}")
        return {good_state: False, bad_state: True}.get(state(outcome))

    found = smallest_cause(ties, fails, likely=[PYTHON, package])
    with_package = next((suspects for suspects in found if package in suspects.names), None)
    if with_package is None:
        return Blame(changed, "dependency", tuple(sorted(name for s in found for name in s.names)))
    # Another group may be needed too. Then the package's move is still one that the failure needs.
    suspects = tuple(sorted(with_package.names - {package}))
    if not suspects:
        return Blame(changed, "package")
    return Blame(changed, "package or dependency", suspects, with_package.are_tied)


def _other_versions(prober: Prober, target: Target) -> dict[str, str]:
    plan = prober.runner.environments.plan(target)
    others = {pin.name: pin.version for pin in plan.pins if package_name(pin.name) != prober.package}
    return {PYTHON: plan.lock.python, **others}


def _side(prober: Prober, target: Target, others: dict[str, str]) -> PackageSet:
    """With the package under mlcompat's name for it, since Paddle's distributions have two."""
    with prober.runner.environments.open(target) as environment:
        needs = needs_in(environment, [*target.extras, *target.local.requires])

    def renamed(name: str) -> str:
        return prober.package if package_name(name) == prober.package else canonicalize_name(name)

    for need in (need for listed in needs.values() for need in listed):
        need.name = renamed(need.name)
    versions = {**others, prober.package: str(target.version_of(prober.package))}
    return PackageSet(versions, {renamed(name): listed for name, listed in needs.items()})


def holding(release: Target, versions: dict[str, str], its_own: dict[str, str]) -> Target:
    """The release with these versions of all else."""
    held = tuple(f"{name}=={version}" for name, version in sorted(versions.items()) if name != PYTHON)
    # What only the other side has must be asked for; a held version alone installs nothing.
    added = [name for name in versions if name not in its_own]
    return replace(release, held=held, python=f"=={versions[PYTHON]}.*").needing(added)
