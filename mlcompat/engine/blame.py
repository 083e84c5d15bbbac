"""Among packages that all moved, find the few whose move causes a failure. These are pure functions.

A mixture is the set of packages that have moved from the good side to the bad one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mlcompat.engine.line import Gap, Line

#: The interpreter takes part in a mixture under this name.
PYTHON = "Python"
#: How many likely packages are tried by themselves. Each that is innocent costs a run.
LEADS = 3
Names = frozenset[str]
#: For each package that differs, all that must move when it does, itself included.
Ties = Mapping[str, Names]


@dataclass(frozen=True)
class PackageSet:
    """The packages of one environment."""

    #: A package that is built from a source has that source's name in place of a version.
    versions: Mapping[str, str]
    #: What each package requires.
    needs: Mapping[str, Sequence[Requirement]]


@dataclass(frozen=True)
class Suspects:
    """Packages that no run could tell apart."""

    names: Names
    #: True where their requirements tie them. False where the runs between them could not be judged.
    are_tied: bool = True


def changed_between(good: Mapping[str, str], bad: Mapping[str, str]) -> list[str]:
    return [name for name in sorted({*good, *bad}) if good.get(name) != bad.get(name)]


def mixed(good: Mapping[str, str], bad: Mapping[str, str], moved: Collection[str]) -> dict[str, str]:
    """The versions of a mixture."""
    versions = {name: version for name, version in good.items() if name not in moved}
    return versions | {name: version for name, version in bad.items() if name in moved}


def ties_between(good: PackageSet, bad: PackageSet) -> Ties:
    """A mixture that follows these ties breaks no requirement that both sides keep."""
    direct: dict[str, set[str]] = {name: set() for name in changed_between(good.versions, bad.versions)}
    for name in direct:
        direct[name].update(_needed_from(bad, good, name))
        for needed in _needed_from(good, bad, name):
            direct[needed].add(name)
    ties = {}
    for name in direct:
        reached, waiting = {name}, [name]
        while waiting:
            new = direct[waiting.pop()] - reached
            reached |= new
            waiting += new
        ties[name] = frozenset(reached)
    return ties


def _needed_from(side: PackageSet, other: PackageSet, name: str) -> list[str]:
    """The packages that this one, as it is on `side`, cannot take from `other`."""
    return [
        canonicalize_name(need.name)
        for need in side.needs.get(name, ())
        if satisfies(side.versions, need) and not satisfies(other.versions, need)
    ]


def satisfies(versions: Mapping[str, str], need: Requirement) -> bool:
    """A package that is absent does not, and one whose label is no version does."""
    version = versions.get(canonicalize_name(need.name))
    if version is None:
        return False
    try:
        return need.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return True


def with_ties(names: Iterable[str], ties: Ties) -> Names:
    """The smallest allowed mixture in which these have moved."""
    return frozenset().union(*(ties[name] for name in names))


def blame(
    ties: Ties,
    fails: Callable[[Names], bool | None],
    likely: Sequence[str] = (),
    fails_alike: Callable[[Names], bool | None] | None = None,
) -> list[Suspects]:
    """The packages that fail once all of them have moved, and of which none can be spared.

    `fails` runs a mixture, or remembers its run, and gives None where it cannot be judged. It is known
    that nothing fails where none has moved, and that it fails where all have. The last of `likely` are
    tried first. `fails_alike` also accepts the failure in other words.
    """
    groups = _groups_in_order(ties, likely)
    found: list[Suspects] = []
    moved: Names = frozenset()
    while groups:
        gap = _first_failing(groups, moved, fails, likely)
        names = frozenset().union(*groups[gap.before : gap.after])
        found.append(Suspects(names, are_tied=gap.after - gap.before == 1))
        moved |= with_ties(names, ties)
        groups = [group for group in groups[: gap.before] if not group <= moved]
        if groups and fails(moved):
            break
    # A package may only seem needed: it rewords the failure, or another failure hid it in some mixture.
    for suspects in reversed(list(found)):
        others = [name for other in found if other != suspects for name in other.names]
        if others and (fails_alike or fails)(with_ties(others, ties)):
            found.remove(suspects)
    return found


def _groups_in_order(ties: Ties, likely: Sequence[str]) -> list[Names]:
    """The packages that can only move together, each group after all that it needs."""
    groups = {tied: frozenset(name for name in tied if ties[name] == tied) for tied in ties.values()}

    def place(tied: Names) -> tuple[list[bool], int, list[str]]:
        return [name in tied for name in reversed(likely)], len(tied), sorted(tied)

    return [groups[tied] for tied in sorted(groups, key=place)]


def _first_failing(
    groups: Sequence[Names], moved: Names, fails: Callable[[Names], bool | None], likely: Sequence[str]
) -> Gap:
    """Position n is the mixture in which the first n groups have moved too."""

    def probe(count: int) -> bool | None:
        return fails(moved.union(*groups[:count]))

    line = Line(len(groups) + 1, {0: False, len(groups): True})
    for name in reversed(likely[-LEADS:]):
        for position, group in enumerate(groups):
            if name in group and line.is_open_at(position):
                line.seen[position] = probe(position)
    return line.walk(probe)[0]
