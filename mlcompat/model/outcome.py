"""What came of running something in a target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class RawFailure:
    """A failure before it was masked, from which an older rule can make its own signature. Never store it."""

    kind: str
    #: The text of the check that failed. Where it is empty, the other fields count.
    check: str
    type: str
    message: str
    folders: Sequence[str]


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
    raw: RawFailure | None = field(default=None, compare=False, repr=False)
    #: By package, the release that gave it. It is empty for code that is in no release.
    versions: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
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
    #: The names of a test's subtests that passed, and of those that were skipped.
    passed_subtests: Sequence[str] = field(default=(), compare=False, repr=False)
    skipped_subtests: Sequence[str] = field(default=(), compare=False, repr=False)
    #: For a pass that a bisect follows, the `result` of each other test that failed in the same run.
    failing_beside: Mapping[str, tuple[str, str | None]] = field(default_factory=dict, compare=False)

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
    def counts_as_failure(self) -> bool:
        """A failure that its test does not expect."""
        return self.failed and not self.excused

    def __str__(self) -> str:
        reason = self.signature or (self.detail if self.kind != Kind.PASS else "")
        return f"{self.kind}: {reason}" if reason else str(self.kind)


class Stopped(Exception):
    """A step did not pass, and its outcome is the outcome of the whole test."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(str(outcome))
        self.outcome = outcome
