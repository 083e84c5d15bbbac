"""How often the two sides of a boundary are run before anything is blamed for it.

A search picks the sides because their first results differ, so those results prove nothing. A round runs each
side once more. A test that fails at random with probability p repeats both results with probability p(1 - p),
which is at most 1/4. So it gets through four rounds at most once in 256 tries, whatever p is.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

_ROUNDS = 4
_Side = TypeVar("_Side")


def repeats(one: _Side, other: _Side, suspects: int = 1) -> Iterator[tuple[_Side, int]]:
    """Each side in turn, with how many of its runs must agree by then. Earlier runs count.

    `suspects` is how many tests, or tries with one test, have a chance to be blamed. Each further round makes
    up for four times as many.
    """
    rounds = _ROUNDS
    while 4 ** (rounds - _ROUNDS) < suspects:
        rounds += 1
    for number in range(rounds):
        # The order has no period, so that a test that fails on every second run is not always on one side.
        for side in (other, one) if number.bit_count() % 2 else (one, other):
            yield side, number + 2
