"""The search, as pure functions of what has been seen. They know nothing of releases or downloads.

Releases are positions from 0. `seen` maps a position to its state, any hashable value, or to None where the
release could not be judged. Because each step follows from `seen` alone, a search can stop and resume, and
several can share their probes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass

Seen = Mapping[int, Hashable | None]


@dataclass(frozen=True)
class Gap:
    """Two judged releases in different states, with none judged between them."""

    before: int
    after: int


def gaps(seen: Seen) -> list[Gap]:
    judged = sorted(position for position, state in seen.items() if state is not None)
    return [Gap(a, b) for a, b in itertools.pairwise(judged) if seen[a] != seen[b]]


def only_ends(seen: Seen, count: int) -> dict[int, Hashable | None]:
    """A state that neither end has is not the change that is sought, so it counts as not judged."""
    ends = (seen.get(0), seen.get(count - 1))
    return {position: state if state in ends else None for position, state in seen.items()}


def _halvings(candidates: int) -> int:
    """The probes that are needed among this many releases, at worst."""
    return candidates.bit_length()


def next_in(gap: Gap, seen: Seen, cheap: Collection[int] = ()) -> int | None:
    """The release to probe next, or None when the gap is as narrow as it can get."""
    open_ = [position for position in range(gap.before + 1, gap.after) if position not in seen]
    middle = (len(open_) - 1) / 2
    order = sorted(range(len(open_)), key=lambda index: abs(index - middle))
    # A cheap release is taken only where the worst case stays what the middle gives.
    safe = [i for i in order if _halvings(max(i, len(open_) - 1 - i)) < _halvings(len(open_))]
    return next((open_[index] for index in safe if open_[index] in cheap), open_[order[0]] if order else None)


def next_probe(
    seen: Seen, count: int, cheap: Collection[int] = (), *, any_change: bool = False
) -> int | None:
    """Both ends, then what narrows the change between their states; with `any_change`, every change."""
    for position in (0, count - 1):
        if position not in seen:
            return position
    probes = (next_in(gap, seen, cheap) for gap in gaps(seen if any_change else only_ends(seen, count)))
    return next((position for position in probes if position is not None), None)


def narrow(
    seen: dict[int, Hashable | None],
    count: int,
    probe: Callable[[int], Hashable | None],
    cheap: Collection[int] = (),
    *,
    any_change: bool = False,
) -> None:
    """The one loop of every search: add to `seen` what `probe` gives, until no gap can get narrower."""
    while (position := next_probe(seen, count, cheap, any_change=any_change)) is not None:
        seen[position] = probe(position)
