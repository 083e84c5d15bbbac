"""What came of running something in a target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mlcompat.model.signature import in_short
from mlcompat.support.enums import StrEnum


class Kind(StrEnum):
    """What can come of running something."""

    PASS = "pass"
    #: A check failed, with no error.
    WRONG = "wrong"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    #: The release lacks the feature, or the test asked to be skipped.
    UNSUPPORTED = "unsupported"
    #: It could not be run or judged here, which says nothing about the release.
    UNAVAILABLE = "unavailable"


FAILURES = (Kind.WRONG, Kind.ERROR, Kind.CRASH, Kind.TIMEOUT)
EXECUTED = (Kind.PASS, *FAILURES)
MEASURABLE = (*EXECUTED, Kind.UNSUPPORTED)


def identity(kind: str, signature: str | None) -> tuple[str, str]:
    """The one rule by which searches tell whether two releases gave the same result."""
    return kind, in_short(signature or "")


@dataclass(frozen=True)
class Outcome:
    """What came of running one thing in one target."""

    kind: Kind
    #: Which failure it was. None unless `kind` is one of FAILURES.
    signature: str | None = None
    #: For people: a traceback, the values that differed, or why nothing ran.
    detail: str = ""
    output: str = ""
    seconds: float = 0.0
    #: What the called function returned.
    value: Any = field(default=None, compare=False)
    #: Signatures of the errors that a case expected with `pytest.raises`.
    raised: tuple[str, ...] = ()
    #: Unavailable because the machine has no such device or wheel, not because something broke.
    absent: bool = False
    #: Names a failed check as its signature does, but stays the same when a variable is renamed.
    fingerprint: str = ""
    #: The kind and signature of a failure under the rule of format 1.
    v1: tuple[str, str | None] | None = None
    #: Unsupported because the test itself asked to be skipped.
    skipped: bool = False
    #: Its signature is only an exit status, which any other failure may have too.
    is_vague: bool = False
    #: A failure that the test's own `xfail` mark expects.
    excused: bool = False
    #: "package" or "file", where a failure came from one that is not there. That may be the machine's fault.
    lacks: str = ""
    #: Its name, where that is known.
    missing: str = ""

    def __post_init__(self) -> None:
        # Replies and stored files hold the plain word.
        object.__setattr__(self, "kind", Kind(self.kind))

    @property
    def failed(self) -> bool:
        return self.kind in FAILURES

    @property
    def result(self) -> tuple[str, str | None]:
        return self.kind, self.signature

    @property
    def result_v1(self) -> tuple[str, str | None]:
        return self.v1 if self.failed and self.v1 else self.result

    @property
    def identity(self) -> tuple[str, str]:
        return identity(self.kind, self.signature)

    def __str__(self) -> str:
        reason = self.signature or (self.detail if self.kind != Kind.PASS else "")
        return f"{self.kind}: {reason}" if reason else str(self.kind)


class Stopped(Exception):
    """A step did not pass, and its outcome is the outcome of the whole test."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(str(outcome))
        self.outcome = outcome
