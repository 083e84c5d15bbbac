"""A commit that cannot be imported says nothing about the failure that is sought."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.signature import COLOUR, mask
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.subject import Subject
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest


class ImportChecked(Subject):
    """Another subject, whose failures count only where the package can be imported."""

    def __init__(self, subject: Subject, module: str, is_sought: Callable[[Outcome], bool]) -> None:
        """A failure that `is_sought` counts in any case, since the bug may be in the import."""
        self._subject, self._module, self._is_sought = subject, module, is_sought
        self.name = subject.name
        # The search among releases has a journal of its own, and clears it.
        self.stamp = subject.stamp and digest(subject.stamp, "commits")
        #: Errors and failed checks that were seen after a good import, and so need no second look.
        self._past_import: set[tuple[str, str]] = set()

    def equip(self, target: Target) -> Target:
        return self._subject.equip(target)

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        return self._subject.rerun(target, flags)

    def warnings(self) -> list[str]:
        return self._subject.warnings()

    def run(self, target: Target, runner: Runner) -> Outcome:
        outcome = self._subject.run(target, runner)
        if not outcome.failed or outcome.identity in self._past_import or self._is_sought(outcome):
            return outcome
        with runner.scratch() as folder:
            ended = runner.command(target, ["python", "-c", f"import {self._module}"], folder=folder)
        if ended.status != 0:
            lines = COLOUR.sub("", ended.stderr).strip().splitlines() or ["it crashed or hung"]
            detail = f"{self._module} cannot be imported: {mask(lines[-1], ended.around)[:300]}"
            return replace(ended.outcome(Kind.UNAVAILABLE, detail=detail), seconds=outcome.seconds)
        if outcome.kind in ("error", "wrong") and not outcome.is_vague:
            self._past_import.add(outcome.identity)
        return outcome
