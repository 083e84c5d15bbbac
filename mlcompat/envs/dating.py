"""Fit what the user adds around a release and its day.

The release and its own dependencies stay as they were on that day. A project's bound that rules the release
out is dropped. What did not exist yet is taken from a day as soon after as is needed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from mlcompat.envs.solver import Solution, Solver, Unsolvable

_STEPS_IN_DAYS = (30, 90, 180, 365, 730, 1460)


def solve_around(
    solver: Solver, roots: Sequence[str], firm: Sequence[str], loose: Sequence[str], day: str
) -> Solution:
    """`roots` are the releases. The bounds of `firm` hold; those of `loose` may be dropped."""
    try:
        return solver.solve([*roots, *firm, *loose], day)
    except Unsolvable:
        if not (firm or loose or day):
            raise
    fitting = most_of(loose, lambda some: solver.can_solve([*roots, *firm, *some]))
    added = [*firm, *(text if text in fitting else _without_bounds(text) for text in loose)]
    # This raises where no day can help.
    undated = solver.solve([*roots, *added])
    if not day:
        return undated
    solver = _sparing_undated(solver, [*roots, *added], undated)
    datable = most_of(added, lambda some: solver.can_solve([*roots, *some], day))
    dated = solver.solve([*roots, *datable], day)
    if len(datable) == len(added):
        return dated
    solver = _keeping(solver, [*roots, *added], dated, solver.solve(roots, day))
    for later in _later_days(day):
        with contextlib.suppress(Unsolvable):
            return solver.solve([*roots, *added], later)
    return solver.solve([*roots, *added])


def _keeping(solver: Solver, wanted: Sequence[str], dated: Solution, releases: Solution) -> Solver:
    """A solver that holds as many of the dated pins as it can, and first those that the releases need.

    To prefer them is not enough: uv drops a preference where an index without dates has the package too.
    """

    def holding(pins: Sequence[str]) -> Solver:
        return replace(solver, held=[*solver.held, *pins])

    pins = sorted(dated.pins, key=lambda pin: pin.name not in releases.days)
    exact = [f"{pin.name}==={pin.version}" for pin in pins]
    return holding(most_of(exact, lambda some: holding(some).can_solve(wanted)))


def _sparing_undated(solver: Solver, wanted: Sequence[str], solution: Solution) -> Solver:
    """A solver that does not ask the day of those packages that no index gives one for."""
    today = str(date.today())
    unknown = [name for name, day in solution.days.items() if not day]

    def sparing(dated: Sequence[str]) -> Solver:
        return replace(solver, undated=[name for name in unknown if name not in dated])

    return sparing(most_of(unknown, lambda some: sparing(some).can_solve(wanted, today)))


def most_of(candidates: Sequence[str], fit: Callable[[list[str]], bool]) -> list[str]:
    """Candidates that fit together, to which no other can be added. Earlier ones are favoured."""
    kept: list[str] = []

    def add(some: Sequence[str]) -> None:
        if not some or fit([*kept, *some]):
            kept.extend(some)
        elif len(some) > 1:
            add(some[: len(some) // 2])
            add(some[len(some) // 2 :])

    add(candidates)
    return kept


def _without_bounds(text: str) -> str:
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    return str(requirement)


def _later_days(day: str) -> Iterator[str]:
    for step in _STEPS_IN_DAYS:
        later = date.fromisoformat(day) + timedelta(days=step)
        if later < date.today():
            yield str(later)
