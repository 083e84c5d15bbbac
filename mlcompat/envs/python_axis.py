"""The Python of each of several targets: every one that the user names, or else one that they share."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from mlcompat.envs import python_search
from mlcompat.envs.manager import Environments
from mlcompat.envs.ranges import MAX_TARGETS, expanded, range_in
from mlcompat.envs.request import request_for
from mlcompat.envs.target_specs import on_python
from mlcompat.model.targets import Locked, Target
from mlcompat.support.errors import MlcompatError, NotHere, UsageError
from mlcompat.support.wording import some_of


def targets_for(specs: Sequence[str], pythons: Sequence[str], environments: Environments) -> list[Target]:
    """As `Environments.targets`, but a range is settled on each of these Pythons, as patches may differ."""
    texts: list[str] = []
    for spec in specs:
        on_each = [f"{spec},python=={python}" for python in pythons] if range_in(spec) else []
        rows = (expanded(text, environments.index, environments.warn) for text in on_each or [spec])
        texts += itertools.chain.from_iterable(zip(*rows, strict=True))
    return environments.targets(texts)


def on_each_python(
    targets: Sequence[Target], pythons: Sequence[str], environments: Environments
) -> list[Target]:
    """A pair that has no wheel cannot be installed by anyone, so it is named and left out.

    It stays where nothing else would stand for its target or its Python, and is then not judged.
    """
    if not pythons:
        return list(targets)
    pairs = {
        (replace(target, named_python=""), python): on_python(target, python)
        for target in targets
        for python in ([target.named_python] if target.named_python in pythons else pythons)
    }
    if len(pairs) > MAX_TARGETS:
        raise UsageError(f"That is {len(pairs):,} targets, over the limit of {MAX_TARGETS}. Name fewer.")
    possible = [pair for pair, target in pairs.items() if _has_wheels(target, environments)]
    with_targets, with_pythons = {target for target, _ in possible}, {python for _, python in possible}
    left_out = [p for p in pairs if p not in possible and p[0] in with_targets and p[1] in with_pythons]
    if left_out:
        names = some_of([f"{target} on {python}" for target, python in left_out])
        environments.warn(f"these have no wheel for that Python, and are left out: {names}")
    return list(dict.fromkeys(target for pair, target in pairs.items() if pair not in left_out))


def _has_wheels(target: Target, environments: Environments) -> bool:
    try:
        environments.resolver.pythons_for(request_for(target))
    except NotHere:
        return False
    return True


def shared_pythons(targets: Sequence[Target], environments: Environments) -> dict[Target, str]:
    """The targets that should leave their usual Python, each with the one that most of the others can have.

    Nothing is resolved but locks, so that each shard of a run can work it out for all.
    """
    options: dict[Target, list[str]] = {}
    for target in targets if targets[1:] else ():
        with contextlib.suppress(MlcompatError):
            options[target] = _options(target, environments)
    moves: dict[Target, str] = {}
    while options := {target: own for target, own in options.items() if own}:
        best = min((python for own in options.values() for python in own), key=partial(_cost, options))
        moves |= {target: best for target, own in options.items() if best in own[1:]}
        options = {target: own for target, own in options.items() if best not in own}
    return moves


def _cost(options: Mapping[Target, Sequence[str]], python: str) -> tuple[int, int]:
    ranks = [own.index(python) for own in options.values() if python in own]
    return -len(ranks), max(ranks)


def _options(target: Target, environments: Environments) -> list[str]:
    """Its usual Python first. No other is fetched just to share it."""
    if not target.managed:
        return re.findall(r"^\d+\.\d+", target.python)
    if isinstance(target, Locked):
        return [environments.plan(target).lock.python]
    usual, *others = environments.resolver.pythons_for(request_for(target))
    return [usual, *filter(python_search.installed, others)]


def moved_to(target: Target, python: str | None, environments: Environments) -> Target:
    """The target on that Python, unless its dependencies cannot be had there."""
    if python:
        with contextlib.suppress(MlcompatError):
            moved = replace(target, python=",".join(filter(None, [target.python, f"=={python}.*"])))
            environments.plan(moved)
            return moved
    return target
