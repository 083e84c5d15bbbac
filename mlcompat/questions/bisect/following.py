"""What a bisect follows along a line: a subject with one outcome for each target."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target


class Followed(Subject):
    """A subclass gives `run`, and whatever else differs."""

    name = ""
    #: A digest of all that the outcome is known to depend on, besides the target. None where that is unknown.
    stamp: str | None = None
    #: The tests that a probe needs. None for all.
    only: Sequence[str] | None = None

    def equip(self, target: Target) -> Target:
        """The target with all that this needs."""
        return target

    def outcome_in(self, run: Run) -> Outcome:
        """`unsupported` and `unavailable` leave the target unjudged."""
        return run.outcome_of()

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        """The command that runs it on one target. `flags` are the install flags in effect."""
        return []
