"""The numbers in plain Python values, which reach the host as JSON."""

from __future__ import annotations

import json
import math

from mlcompat.adapters import trees


def _parts(text: str) -> tuple[list[float], list[object]] | None:
    """Its numbers, and all else about it. None if it is no JSON, as when it was cut for its length."""
    try:
        value = json.loads(text, parse_int=float)
    except ValueError:
        return None
    leaves = list(trees.leaves(value))
    frame: list[object] = [(place, None if isinstance(leaf, float) else [leaf]) for place, leaf in leaves]
    return [leaf for _, leaf in leaves if isinstance(leaf, float)], frame


def has_numbers(text: str) -> bool:
    """A list that was cut may have some."""
    parts = _parts(text)
    return bool(parts[0]) if parts else text.startswith("[")


def says_anything(text: str) -> bool:
    """An empty list and NaN agree, whatever the models do."""
    parts = _parts(text)
    if parts is None or len(parts[0]) < len(parts[1]):
        return True
    return any(map(math.isfinite, parts[0]))


def largest_difference(old: str, new: str) -> float | None:
    """None unless the two differ in nothing but their numbers."""
    before, after = _parts(old), _parts(new)
    if not (before and after and before[0] and before[1] == after[1]):
        return None
    pairs = [(a, b) for a, b in zip(before[0], after[0], strict=True) if repr(a) != repr(b)]
    return max((math.inf if math.isnan(a - b) else abs(a - b) for a, b in pairs), default=0.0)
