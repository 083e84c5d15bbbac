"""What the packages of a built environment say that they require."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs.environment import Environment
from mlcompat.envs.markers import holds


def needs_in(environment: Environment, asked: Iterable[str] = ()) -> dict[str, list[Requirement]]:
    """By package. An extra counts where another package, or one of the requirements `asked`, names it."""
    sites = environment.root.glob("lib/python*/site-packages") if environment.root else ()
    declared: dict[str, list[Requirement]] = {}
    for distribution in metadata.distributions(path=[*map(str, sites), *map(str, environment.layer)]):
        declared[canonicalize_name(distribution.name)] = requirements = []
        for text in distribution.requires or ():
            # Old packages have requirements that today's rules refuse. uv checks each mixture anyway.
            with contextlib.suppress(InvalidRequirement):
                requirements.append(Requirement(text))
    needs: dict[str, list[Requirement]] = {name: [] for name in declared}
    waiting = [(name, "") for name in declared] + _extras(map(Requirement, asked))
    done = set()
    while waiting:
        name, extra = pair = waiting.pop()
        if pair not in done and name in declared:
            done.add(pair)
            applying = [need for need in declared[name] if holds(need.marker, environment.version, [extra])]
            needs[name] += applying
            waiting += _extras(applying)
    return needs


def _extras(requirements: Iterable[Requirement]) -> list[tuple[str, str]]:
    return [(canonicalize_name(need.name), extra) for need in requirements for extra in need.extras]
