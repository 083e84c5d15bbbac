"""What a search is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlcompat.engine.sameness import Sameness
from mlcompat.engine.steps import Step


@dataclass(frozen=True)
class Goal:
    """What a search is asked for."""

    line: Sequence[Step]
    #: Probe every step.
    every: bool = False
    sameness: Sameness = field(default_factory=Sameness)
    #: The label of the end that the user says is good, if any.
    good: str | None = None
