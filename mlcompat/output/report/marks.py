"""How a result is shown. Each mark has a sign and a word of its own, so colour is never needed."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Mark:
    """One way in which a result can go."""

    sign: str
    word: str
    #: Its class on the page, which gives it a colour.
    style: str
    meaning: str
    #: It fails the run.
    unexpected: bool = False
    #: It is a failure that the record expects.
    known: bool = False

    @property
    def label(self) -> str:
        """As Markdown shows it."""
        if self.unexpected:
            return f"{self.sign} {self.word}!"
        return f"{self.sign} {self.word}"

    @property
    def name(self) -> str:
        """In words alone, for screen readers and for the page's address."""
        if self.unexpected:
            return f"unexpected {self.word}"
        if self.known:
            return f"known {self.word}"
        return self.word


_FAILURES = (
    ("≠", "wrong", "a wrong result, with no error"),
    ("↯", "crash", "the process died"),
    ("◷", "timeout", "it did not end in time"),
    ("✕", "error", "the framework raised"),
)
_UNEXPECTED = {
    outcome: Mark(sign, outcome, outcome, f"unexpected: {meaning}", unexpected=True)
    for sign, outcome, meaning in _FAILURES
}
_KNOWN = {
    outcome: Mark(sign, outcome, outcome, f"known: {meaning}", known=True)
    for sign, outcome, meaning in _FAILURES
}
BROKEN = Mark(
    "⊘", "broken", "broken", "unexpected: the environment or the test could not start", unexpected=True
)
REMOVED = Mark(
    "↓",
    "removed",
    "error",
    "unexpected: it no longer runs where the record says that it does",
    unexpected=True,
)
FIXED = Mark("↑", "fixed", "fixed", "unexpected: it passes where a failure is recorded", unexpected=True)
PASSED = Mark("✓", "pass", "pass", "it passes")
LACKING = Mark("∅", "n/a", "lacking", "the release lacks the feature")
NOT_RUN = Mark("○", "not run", "skipped", "this machine has no such device or wheel")
#: These two come on top of a result's own mark.
REPORTED = Mark(
    "?", "reported", "reported", "someone reported a failure; the mark beside it is what this run found"
)
INFERRED = Mark("~", "inferred", "inferred", "held against the record of neighbouring releases")

#: Worst first.
MARKS = (
    *_UNEXPECTED.values(),
    REMOVED,
    BROKEN,
    FIXED,
    *_KNOWN.values(),
    PASSED,
    LACKING,
    NOT_RUN,
    REPORTED,
    INFERRED,
)
RANK = {mark: rank for rank, mark in enumerate(MARKS)}
_EXPECTED_MARKS = {**_KNOWN, "pass": PASSED, "unsupported": LACKING}
_UNEXPECTED_MARKS = {**_UNEXPECTED, "pass": FIXED, "unsupported": REMOVED}

#: What the kind of a case says about it.
KIND_MEANINGS = {
    "regression": "it worked, and a release broke it by accident",
    "breaking-change": "a release changed it on purpose, or writes what older ones cannot read",
    "bug": "it is wrong, and no earlier release is known to be right",
    "documented": "it surprises, but is as the framework means it to be",
    "contract": "a bad file or wrong use",
}


def mark_of(outcome: str, *, expected: bool) -> Mark:
    """The mark of a result with this outcome."""
    if expected:
        return _EXPECTED_MARKS.get(outcome, NOT_RUN)
    return _UNEXPECTED_MARKS.get(outcome, BROKEN)
