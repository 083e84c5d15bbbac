"""Tell the package from its dependencies, which change along with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from mlcompat.engine.blame import PYTHON, Names, blame, changed_between, mixed, ties_between
from mlcompat.engine.mixtures import Mixtures
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.probes import Prober
from mlcompat.support.enums import StrEnum


class Culpable(StrEnum):
    """What made the difference at a boundary."""

    PACKAGE = "package"
    DEPENDENCY = "dependency"
    EITHER = "package or dependency"


@dataclass(frozen=True)
class Blame:
    #: What else differs, as name -> (before, after). None where it is absent.
    changed: dict[str, tuple[str | None, str | None]]
    cause: Culpable
    #: The dependencies that did it, or that could not be ruled out.
    suspects: tuple[str, ...] = ()
    #: Whether requirements tie the suspects to the package, so that neither can move alone.
    are_tied: bool = False


def other_changes(prober: Prober, before: Target, after: Target) -> dict[str, tuple[str | None, str | None]]:
    """What differs besides the package, as `Blame.changed` holds it."""
    mixtures = Mixtures(prober.runner.environments, before, after, [prober.package])
    old, new = mixtures.versions(before), mixtures.versions(after)
    return {n: (old.get(n), new.get(n)) for n in changed_between(old, new) if n != prober.package}


def find_blame(
    prober: Prober, before: Target, after: Target, *, bad: Target, is_bad: Callable[[Outcome], bool | None]
) -> Blame:
    """`bad` is one of the two sides. `is_bad` tells which an outcome is like, and is None for neither."""
    package, good = prober.package, before if bad == after else after
    changed = other_changes(prober, before, after)
    if not changed:
        return Blame(changed, Culpable.PACKAGE)
    mixtures = Mixtures(prober.runner.environments, good, bad, [package])
    versions = {target: mixtures.versions(target) for target in (good, bad)}
    if bad.changed_packages:
        # A commit's metadata may be its base's, so it runs with all of one side's dependencies.
        ties = dict.fromkeys(changed, frozenset(changed))
    else:
        ties = dict(ties_between(mixtures.side(versions[good]), mixtures.side(versions[bad])))
    ties.setdefault(package, frozenset([package]))

    @cache
    def fails(moved: Names) -> bool | None:
        mixture = mixtures.target(mixed(versions[good], versions[bad], moved))
        assert mixture
        outcome = prober.run(mixture)
        release, other = (bad, good) if package in moved else (good, bad)
        swapped = [name for name in changed if (name in moved) != (package in moved)]
        result = str(outcome)
        if outcome.kind == Kind.UNAVAILABLE:
            # A build's error has its reason at the end.
            result = "not judged: " + outcome.detail.strip().rpartition("\n")[2]
        prober.runner.say(f"  {release} with the {', '.join(swapped)} of {other}: {result[:160]}")
        return is_bad(outcome)

    found = blame(ties, fails, likely=[PYTHON, package])
    if any(package in suspects.names and not suspects.are_tied for suspects in found):
        # The old code may not run with the new dependencies, where the new code runs with the old ones.
        found = min(
            found, blame(ties, fails, likely=list(changed)), key=lambda f: sum(len(s.names) for s in f)
        )
    with_package = next((suspects for suspects in found if package in suspects.names), None)
    if with_package is None:
        return Blame(changed, Culpable.DEPENDENCY, tuple(sorted(name for s in found for name in s.names)))
    # Another group may be needed too. Then the package's move is still one that the failure needs.
    suspects = tuple(sorted(with_package.names - {package}))
    if not suspects:
        return Blame(changed, Culpable.PACKAGE)
    return Blame(changed, Culpable.EITHER, suspects, with_package.are_tied)
