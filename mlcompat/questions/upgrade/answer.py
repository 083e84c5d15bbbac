"""What an upgrade was found to do, and the verdict that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mlcompat.cases.known import Entry
from mlcompat.model.outcome import Outcome
from mlcompat.questions.upgrade.search import Cause

_EXIT_STATUS = {"safe": 0, "breaks": 1, "unknown": 3}
NOTHING_SELECTED = "pytest's arguments select no test. Check them."
NOTHING_PASSED = (
    "No test passed and no model was compared, so nothing shows that the change is safe. "
    "Give tests after --, or a model with --model."
)


@dataclass(frozen=True)
class Change:
    """A version is None where the package is absent."""

    package: str
    before: str | None
    after: str | None


@dataclass
class Culprit:
    cause: Cause
    #: The tests and models that it breaks, each with what it then gives.
    failures: dict[str, Outcome] = field(default_factory=dict)
    #: By package, those of the releases named here that the index has yanked.
    yanked: dict[str, list[str]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        moves = self.cause.moves
        return {
            "releases": {move.name: move.first_bad for move in moves},
            "last_good": {move.name: move.last_good for move in moves},
            "failures": list(self.failures),
            "signatures": {name: outcome.signature for name, outcome in self.failures.items()},
            "inseparable": [
                [move.name for move in part.moves] for part in self.cause.parts if part.moves[1:]
            ],
            "not_judged": {move.name: list(move.unjudged) for move in moves if move.unjudged},
            "not_narrowed": [move.name for move in moves if not move.is_narrowed],
            "yanked": self.yanked,
        }


@dataclass
class Answer:
    old: str
    new: str
    known: list[Entry] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    culprits: list[Culprit] = field(default_factory=list)
    #: What breaks only once the culprits are held back, and so is held back with them.
    also_held: list[Culprit] = field(default_factory=list)
    #: New failures for which no package could be named, each with its outcome and the reason.
    unexplained: dict[str, tuple[Outcome, str]] = field(default_factory=dict)
    #: The tests and models that pass on both sides.
    passed: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    failed_before: list[str] = field(default_factory=list)
    #: Those of them that fail in another way now, each with how.
    failing_otherwise: dict[str, Outcome] = field(default_factory=dict)
    #: Tests that are skipped or expected to fail now, and that did not pass before either.
    never_run: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    #: Tests that passed before and do not run now, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    #: Whatever else keeps the change from being called safe, as sentences.
    doubts: list[str] = field(default_factory=list)
    #: Changed packages that the runs say nothing about.
    not_installed: list[str] = field(default_factory=list)
    not_imported: list[str] = field(default_factory=list)
    #: New pins for other platforms, Pythons and extras.
    not_for_this_machine: list[str] = field(default_factory=list)
    #: Where an environment departs from its lock.
    warnings: list[str] = field(default_factory=list)
    #: Every package's version in a set that was run and seen to pass.
    proposal: dict[str, str] | None = None
    #: Where the proposal differs from the new lock.
    held: list[Change] = field(default_factory=list)
    why_no_proposal: str = ""
    models: list[dict[str, Any]] = field(default_factory=list)
    runs: int = 0

    @property
    def verdict(self) -> str:
        if self.culprits or self.unexplained:
            return "breaks"
        if self.doubts or self.flaky or self.skipped or self.failing_otherwise:
            return "unknown"
        return "safe"

    @property
    def exit_status(self) -> int:
        return _EXIT_STATUS[self.verdict]

    def as_json(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "from": self.old,
            "to": self.new,
            "verdict": self.verdict,
            "changed": [vars(change) for change in self.changed],
            "culprits": [culprit.as_json() for culprit in self.culprits],
            "also_held": [culprit.as_json() for culprit in self.also_held],
            "unexplained": {name: reason for name, (_, reason) in self.unexplained.items()},
            "known": self.known,
            "proposal": self.proposal,
            "passed": len(self.passed),
            "fixed": self.fixed,
            "failed_before": self.failed_before,
            "failing_otherwise": {name: str(outcome) for name, outcome in self.failing_otherwise.items()},
            "never_run": self.never_run,
            "flaky": self.flaky,
            "skipped": self.skipped,
            "doubts": self.doubts,
            "not_installed": self.not_installed,
            "not_imported": self.not_imported,
            "not_for_this_machine": self.not_for_this_machine,
            "warnings": self.warnings,
            "models": self.models,
            "runs": self.runs,
        }
