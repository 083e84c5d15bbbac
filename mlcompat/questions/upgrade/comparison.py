"""Sort the tests and models by what a change did to them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from mlcompat.engine.evidence import outcome_in, renamed_tests, why_not_run_again
from mlcompat.engine.sameness import same
from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run, parents_of
from mlcompat.questions.upgrade.answer import UpgradeAnswer
from mlcompat.questions.upgrade.models import ModelCheck
from mlcompat.questions.upgrade.probes import Failure


@dataclass
class BeforeAndAfter:
    #: `--allow-failing`
    allows_failing: bool = False
    failures: list[Failure] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    failed_before: list[str] = field(default_factory=list)
    #: Those of them that fail in another way now, which may hide a new failure.
    failing_otherwise: dict[str, Outcome] = field(default_factory=dict)
    never_run: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    #: The names that could not be judged, by the reason.
    unjudged: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, subject: Subject, old: Run, new: Run) -> None:
        renamed = renamed_tests(old, new)
        names = dict.fromkeys(name for name in (*old.outcomes, *new.outcomes) if name not in renamed)
        tests = {*old.tests, *new.tests}
        inside = defaultdict(list, {WHOLE_RUN: list(tests)})
        for test in tests if names.keys() - tests else ():
            for parent in parents_of(test):
                inside[parent].append(test)
        for name in names:
            # A file or a run that went wrong shows in each of the tests that it kept from running.
            if name in tests or not _shows_in_tests(name, inside[name], old, new):
                self._add_one(subject, name, outcome_in(old, name), outcome_in(new, name))

    def add_model(self, model: ModelCheck, new: Run) -> None:
        """A model is compared with what it is on the old side, so there it passes."""
        path = model.check.path
        self.add(model, Run({path: Outcome(Kind.PASS)}, [path]), new)

    def add_imports(self, subject: Subject, old: Run, new: Run) -> None:
        """Only a statement that worked counts, and it is no test that passed."""
        for name in old.tests or old.outcomes:
            before, after = old.outcome_of(name), new.outcome_of(name)
            is_void = name == WHOLE_RUN and not self.unjudged
            if is_void or (before.kind == Kind.PASS and after.kind != Kind.PASS):
                self._add_one(subject, name, before, after)

    def _add_one(self, subject: Subject, name: str, before: Outcome, after: Outcome) -> None:
        if after.kind == Kind.UNAVAILABLE:
            self.unjudged[after.detail].append(name)
        elif before.kind == Kind.UNAVAILABLE:
            # Whatever it did before, a pass is no break.
            if after.kind != Kind.PASS or name == WHOLE_RUN:
                self.unjudged[f"Before the change: {before.detail}"].append(name)
            else:
                self.passed.append(name)
        elif after.counts_as_failure:
            self._add_failing(subject, name, before, after)
        elif why := why_not_run_again(before, after):
            self.skipped[name] = why
        elif after.kind == Kind.PASS:
            (self.fixed if before.failed else self.passed).append(name)
        elif before.kind == Kind.PASS:
            self.skipped[name] = "it is now expected to fail"
        else:
            self.never_run.append(name)

    def _add_failing(self, subject: Subject, name: str, before: Outcome, after: Outcome) -> None:
        if not before.counts_as_failure:
            self.failures.append(Failure(subject, name, before, after))
        elif before.lacks and not self.allows_failing:
            # That is a fault of the machine or of the lock, behind which anything may have broken.
            self.unjudged[f"It lacks a {before.lacks} before the change: {before.signature}"].append(name)
        else:
            self.failed_before.append(name)
            if not same(before, after):
                self.failing_otherwise[name] = after

    def write_into(self, answer: UpgradeAnswer) -> None:
        answer.passed, answer.fixed = self.passed, self.fixed
        answer.failed_before, answer.failing_otherwise = self.failed_before, self.failing_otherwise
        answer.skipped, answer.never_run = self.skipped, self.never_run
        answer.doubts += self.doubts()

    def doubts(self) -> list[str]:
        sentences = []
        for reason, names in self.unjudged.items():
            subject = "The tests" if names == [WHOLE_RUN] else names[0]
            more = f" and {len(names) - 1} more" if names[1:] else ""
            sentences.append(f"{subject}{more} could not be judged. {reason}")
        return sentences


def _shows_in_tests(name: str, inside: list[str], *sides: Run) -> bool:
    with_it = [side for side in sides if name in side.outcomes]
    return all(any(test not in side.outcomes for test in inside) for side in with_it)
