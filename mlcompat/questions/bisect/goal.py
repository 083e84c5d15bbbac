"""What a search is asked for, and which results it counts as the same."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mlcompat.engine.steps import Step
from mlcompat.model.outcome import EXECUTED, Kind, Outcome


@dataclass(frozen=True)
class Goal:
    """What a search is asked for."""

    line: Sequence[Step]
    #: Probe every step.
    every: bool = False
    #: Only a failure that this finds is the bug.
    match: re.Pattern[str] | None = None
    #: The label of the end that the user says is good, if any.
    good: str | None = None

    def state(self, outcome: Outcome) -> Hashable | None:
        """Equal for outcomes that count as the same. None where it is not judged."""
        if outcome.kind not in EXECUTED:
            return None
        if not self.match or not outcome.failed:
            return outcome.identity
        if not finds(self.match, outcome):
            return None
        # The wording may vary between releases; the kind of failure may not.
        return outcome.kind, _error_type(outcome)


def finds(pattern: re.Pattern[str], outcome: Outcome) -> bool:
    """Whether `--match` is found in a failure's message or output."""
    return pattern.search("\n".join([str(outcome.signature), outcome.detail, outcome.output])) is not None


def _error_type(outcome: Outcome) -> str:
    """Empty for any other failure than an exception."""
    # The name of the user's test stands before its error.
    error = re.sub(r"^test\w*(?:\[.*?\])?: ", "", str(outcome.signature))
    found = re.search(r"(\w+)(?:: |$)", error)
    if found and outcome.kind == Kind.ERROR:
        return found[1]
    return ""
