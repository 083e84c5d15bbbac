"""Split a run by target, balanced by cost. The split depends on nothing that differs between machines."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from mlcompat.cases.cells import Cell
from mlcompat.envs.committed import committed_lock
from mlcompat.envs.locks import Pin
from mlcompat.envs.request import request_for
from mlcompat.support.errors import UsageError

_BYTES_A_SECOND, _IMPORT_SECONDS = 30e6, 5


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, such as 1/2, not {text!r}.")
    return int(found[1]), int(found[2])


def costs(cells: Iterable[Cell]) -> dict[str, float]:
    """Rough cold seconds for each target."""
    seconds: dict[str, float] = defaultdict(float)
    downloads: dict[str, set[Pin]] = defaultdict(set)
    seen = set()
    for cell in cells:
        seconds[str(cell.target)] += cell.cost
        if cell.target not in seen and cell.target.managed:
            seen.add(cell.target)
            seconds[str(cell.target)] += _IMPORT_SECONDS
            if lock := committed_lock(request_for(cell.target)):
                downloads[str(cell.target)] |= {p for p in lock.pins if cell.target.cuda or not p.cuda_only}
    return {
        name: seconds[name] + sum(pin.size for pin in downloads[name]) / _BYTES_A_SECOND for name in seconds
    }


def assign(cost: Mapping[str, float], count: int) -> dict[str, int]:
    """Each target's shard, from 1: the dearest first, each to the lightest shard."""
    loads, shards = [0.0] * count, {}
    for name in sorted(cost, key=lambda name: (-round(cost[name], 3), name)):
        lightest = loads.index(min(loads))
        loads[lightest] += round(cost[name], 3)
        shards[name] = lightest + 1
    return shards


def assign_evenly(targets: Iterable[str], count: int) -> dict[str, int]:
    """For a project's own suite, which costs about the same on each target."""
    return assign(dict.fromkeys(targets, 1.0), count)
