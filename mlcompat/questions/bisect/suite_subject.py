"""A project's own tests as the subject of a bisect: a file, a folder, a node id, or pytest's arguments."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.engine.sameness import Sameness
from mlcompat.engine.trials import Trials
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.scripts import inline_metadata
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.many_tests import ManyTests
from mlcompat.questions.bisect.needs import Needs, Setup
from mlcompat.runner.replies import Wording
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall, run_suite
from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest

_WORDING = Wording("the test", "with --with")


class SuiteSubject(ManyTests):
    def __init__(
        self, word: str, arguments: Sequence[str], needs: Needs, runner: Runner, *, skips_fail: bool
    ) -> None:
        """With no `word`, the arguments alone choose the tests.

        With `skips_fail`, a test that is skipped or not collected counts as failed.
        """
        self._word, self._arguments, self._skips_fail = word, list(arguments), skips_fail
        name, separator, inner = word.partition("::")
        path = Path(name).resolve()
        declared, self._python = inline_metadata(path) if path.suffix == ".py" else ([], "")
        root = needs.project or layout.find_root(path if path.is_dir() else path.parent)
        needs = replace(needs, words=[*needs.words, *declared])
        self._place = place = Setup(runner, needs, None if needs.no_project else root, path, arguments)
        self._root = place.root if root and word else place.folder
        words = [f"{place.copy.of(path)}{separator}{inner}"] if word else []
        words += [*map(place.copy.word, arguments), "--maxfail=0"]
        self._call, self.workplace = SuiteCall(self._root, place.root, words, wording=_WORDING), place.copy
        super().__init__(place.stamp and digest(place.stamp, word, skips_fail))

    def equip(self, target: Target) -> Target:
        return replace(self._place.additions.to(target), python=self._python or target.python)

    def run_tests(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        return run_suite(runner, target, replace(self._call, only=only))

    def focus(self, ends: Sequence[Target], trials: Trials, sameness: Sameness, *, every: bool) -> None:
        both = [trials.runs(self, target)[0] for target in ends]
        if all(run.refused and not run.tests for run in both):
            raise UsageError(f"pytest does not run {self._word or 'that'}. {both[0].outcome_of().detail}")
        self._root = next((run.root for run in both if run.root), self._root)
        super().focus(ends, trials, sameness, every=every)

    def restated(self, outcome: Outcome, test: str, run: Run) -> Outcome:
        if run.refused and outcome is run.outcomes.get(WHOLE_RUN):
            outcome = Outcome(Kind.UNSUPPORTED, detail=f"not collected. {outcome.detail}")
        if outcome.kind == Kind.UNSUPPORTED and self._skips_fail:
            return Outcome(Kind.WRONG, "it is skipped or not collected", outcome.detail)
        # A file that could not be collected has no test's name to give.
        if outcome.failed and "::" in test and test in run.outcomes:
            return replace(outcome, signature=f"{test.rpartition('::')[2]}: {outcome.signature}")
        return outcome

    def address(self, test: str) -> str:
        if test == WHOLE_RUN:
            return self._word or " ".join(["pytest", *self._arguments])
        file, separator, inner = test.partition("::")
        return os.path.relpath(self._root / file, self._place.folder) + separator + inner

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        own = self._place.flags() if self._place.project else [*self._place.flags(), "--no-project"]
        tests = [self.name if self.only else self._word] if self._word else []
        return ["mlcompat", "test", f"--target={target}", *own, *flags, "--", *tests, *self._arguments]
