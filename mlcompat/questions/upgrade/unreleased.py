"""An upgrade with a patched release or a commit at an end. No lock can hold that, so none is proposed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlcompat.engine.blame import changed_between
from mlcompat.envs.projects.additions import read_additions
from mlcompat.model.labels import releases_behind
from mlcompat.model.outcome import Outcome
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Commit, Target
from mlcompat.questions.bisect.dependencies import PYTHON, holding
from mlcompat.questions.upgrade.answer import NOTHING_PASSED, NOTHING_SELECTED, Answer, Change, Culprit
from mlcompat.questions.upgrade.comparison import BeforeAndAfter
from mlcompat.questions.upgrade.evidence import ModelCheck, ProjectCopy, Tests, require_valid_arguments
from mlcompat.questions.upgrade.probes import Failure
from mlcompat.questions.upgrade.search import Cause, Move, Part
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteResults
from mlcompat.support.errors import MlcompatError

if TYPE_CHECKING:
    from mlcompat.questions.upgrade.run import Upgrade


class UnreleasedRun:
    """Writes what it finds into the answer. The ends must be resolved."""

    def __init__(self, upgrade: Upgrade, old: Target, new: Target, runner: Runner, answer: Answer) -> None:
        self._runner, self._answer = runner, answer
        self._tests: Tests | None = None
        project = None
        if upgrade.tests is not None:
            self._tests = Tests(runner, ProjectCopy(upgrade.root, runner), upgrade.tests)
            if upgrade.installs_project:
                project = self._tests.project.root
        decided = [*old.decided_packages, *new.decided_packages]
        additions = read_additions(upgrade.extras, runner.environments, project=project, under_test=decided)
        self._old, self._new = additions.to(old), additions.to(new)
        self._models = [ModelCheck(runner, check, self._old) for check in upgrade.models]
        #: The packages whose code is in no release.
        self._code = {*old.changed_packages, *new.changed_packages}
        self._before, self._after = self._versions(self._old), self._versions(self._new)

    def judge(self) -> None:
        answer = self._answer
        changed = changed_between(self._before, self._after)
        answer.changed = [Change(name, self._before.get(name), self._after.get(name)) for name in changed]
        self._runner.environments.announce([self._old, self._new])
        before, after = self._run_tests(self._old), self._run_tests(self._new)
        require_valid_arguments(before, after)
        comparison = self._compare(before, after, self._new)
        comparison.write_into(answer)
        answer.models = [model.reports[self._new] for model in self._models if self._new in model.reports]
        if comparison.failures:
            self._blame(comparison.failures)
        elif not answer.doubts:
            self._note_what_was_not_tested(after)

    def _versions(self, target: Target) -> dict[str, str]:
        """Changed code has words after its version, so that it never equals the release."""
        plan = self._runner.environments.plan(target)
        versions = {PYTHON: plan.lock.python}
        for pin in plan.pins:
            package = package_name(pin.name)
            versions[pin.name] = pin.version
            if package in target.changed_packages:
                label = target.portable(package)
                versions[pin.name] += label.removeprefix(releases_behind(label))
        return versions

    def _run_tests(self, target: Target) -> SuiteResults:
        if not self._tests:
            return SuiteResults({})
        self._answer.runs += 1
        self._runner.say(f"[{self._answer.runs}] {target}")
        return self._tests.run(target, None)

    def _compare(self, before: SuiteResults, after: SuiteResults, target: Target) -> BeforeAndAfter:
        """The tests' results, with each model's on `target`."""
        comparison = BeforeAndAfter(sides=(self._before, self._after))
        if self._tests:
            comparison.add(self._tests, before, after)
        for model in self._models:
            self._answer.runs += 1
            comparison.add_model(model, model.run(target, None))
        return comparison

    def _failures_on(self, target: Target, before: SuiteResults) -> dict[str, Outcome]:
        comparison = self._compare(before, self._run_tests(target), target)
        return {failure.name: failure.after for failure in comparison.failures}

    def _blame(self, failures: Sequence[Failure]) -> None:
        """A failure must come twice, and the code is blamed only where nothing else differs."""
        answer = self._answer
        answer.why_no_proposal = "A lock cannot hold a patched release or a commit."
        before = self._run_tests(self._old)
        again = self._failures_on(self._new, before)
        answer.flaky = [failure.name for failure in failures if failure.name not in again]
        steady = {failure.name: failure.after for failure in failures if failure.name in again}
        of_the_code = again
        if steady and (others := self._others_that_differ(self._after)):
            held = self._new_code_alone()
            of_the_code = self._failures_on(held, before) if held else {}
            reason = f"These change too, and were not searched: {', '.join(others)}."
        else:
            reason = "Nothing differs between the two sides."
        moves = tuple(self._move(c) for c in answer.changed if package_name(c.package) in self._code)
        culprit = Culprit(Cause((Part(moves, are_tied=False),), self._after))
        for name, outcome in steady.items():
            if moves and name in of_the_code and of_the_code[name].kind == outcome.kind:
                culprit.failures[name] = outcome
            else:
                answer.unexplained[name] = outcome, reason
        if culprit.failures:
            answer.culprits.append(culprit)

    def _move(self, change: Change) -> Move:
        """Nothing lies between a release and the same release patched."""
        package, ends = package_name(change.package), (self._old, self._new)
        has_commit = any(isinstance(end, Commit) for end in ends)
        is_narrowed = not has_commit and self._old.version_of(package) == self._new.version_of(package)
        return Move(change.package, change.before, change.after, is_narrowed=is_narrowed)

    def _others_that_differ(self, versions: dict[str, str]) -> list[str]:
        changed = changed_between(self._before, versions)
        return [name for name in changed if package_name(name) not in self._code]

    def _new_code_alone(self) -> Target | None:
        """The new end on the old one's dependencies. None where its requirements do not allow those."""
        others = {name: text for name, text in self._before.items() if package_name(name) not in self._code}
        target = holding(self._new, others, self._after)
        try:
            return None if self._others_that_differ(self._versions(target)) else target
        except MlcompatError:
            return None

    def _note_what_was_not_tested(self, results: SuiteResults) -> None:
        answer = self._answer
        if not (answer.passed or answer.fixed):
            answer.doubts.append(NOTHING_PASSED)
            return
        if not self._tests:
            return
        if self._tests.arguments and not results.tests:
            answer.doubts.append(NOTHING_SELECTED)
        answer.not_imported = sorted(self._code - results.imported)
        if answer.not_imported and not self._models:
            names = " or ".join(answer.not_imported)
            answer.doubts.append(f"No test imports {names}, so that change was not tested.")
