"""A project's own tests as the subject of a bisect: a file, a folder or a node id."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.engine.sameness import same
from mlcompat.engine.subject import Suite
from mlcompat.engine.trials import Trials
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.scripts import inline_metadata
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed, outcome_of_all, tests_to_follow
from mlcompat.questions.bisect.needs import Needs, Setup
from mlcompat.runner.replies import Wording
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall
from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest

_WORDING = Wording("the test", "with --with")


class SuiteSubject(Suite, Followed):
    """Call `focus` first. Each probe then collects all that the user named, and runs the followed tests."""

    def __init__(
        self, word: str, arguments: Sequence[str], needs: Needs, runner: Runner, *, skips_fail: bool
    ) -> None:
        """With `skips_fail`, a test that is skipped or not collected counts as failed."""
        self.name, self._word, self._arguments, self._skips_fail = word, word, list(arguments), skips_fail
        name, separator, inner = word.partition("::")
        path = Path(name).resolve()
        declared, self._python = inline_metadata(path) if path.suffix == ".py" else ([], "")
        root = needs.project or layout.find_root(path if path.is_dir() else path.parent)
        needs = replace(needs, words=[*needs.words, *declared])
        self._place = place = Setup(runner, needs, None if needs.no_project else root, path, arguments)
        self._folder = place.root if root else place.folder
        words = [f"{place.copy.of(path)}{separator}{inner}", *map(place.copy.word, arguments), "--maxfail=0"]
        super().__init__(SuiteCall(self._folder, place.root, words, wording=_WORDING), place.copy)
        self._followed: list[str] = []
        self._root = self._folder

    def equip(self, target: Target) -> Target:
        return replace(self._place.additions.to(target), python=self._python or target.python)

    def focus(self, ends: Sequence[Target], trials: Trials, *, every: bool) -> None:
        """Run everything at both ends, and choose what to follow."""
        both = [trials.runs(self, target)[0] for target in ends]
        tests = list(dict.fromkeys(test for results in both for test in results.tests))
        if not tests and all(results.refused for results in both):
            raise UsageError(f"pytest does not run {self._word}. {both[0].outcome_of(WHOLE_RUN).detail}")
        self._root = next((results.root for results in both if results.root), self._folder)
        # A file that neither end can import has no tests to name.
        others = [name for results in both for name in results.outcomes]
        names = list(dict.fromkeys([*tests, *others])) or [WHOLE_RUN]
        holders = both[0].holders | both[1].holders
        names = [name for name in names if name not in holders]
        if tests and not any(WHOLE_RUN in results.outcomes and results.tests for results in both):
            names = [name for name in names if name != WHOLE_RUN]
        old, new = ({name: self._outcome(results, name) for name in names} for results in both)
        self.only = self._followed = tests_to_follow(old, new, trials.runner.environments.warn, every=every)
        if len(self._followed) == 1 and len(tests) > 1:
            self._check_alone(dict(zip(ends, both, strict=True)), trials)
        if len(self._followed) == 1 and self._followed[0] != WHOLE_RUN:
            self.name = self._address(self._followed[0])
        parts = (self._word, self._followed, self.only, self._skips_fail)
        self.stamp = self._place.stamp and digest(self._place.stamp, parts)

    def _check_alone(self, in_company: Mapping[Target, Run], trials: Trials) -> None:
        """A test may fail only after others have run. Then every probe runs them all."""
        (test,) = self._followed
        for target, run in in_company.items():
            if not same(self._outcome(trials.run(self, target, [test]), test), self._outcome(run, test)):
                warning = f"{test} gives another result by itself, so each probe runs all tests"
                trials.runner.environments.warn(warning)
                self.only = None
                return

    def outcome_in(self, run: Run) -> Outcome:
        return outcome_of_all([self._outcome(run, test) for test in self._followed])

    def _outcome(self, results: Run, test: str) -> Outcome:
        whole = results.outcomes.get(WHOLE_RUN)
        if test == WHOLE_RUN and not whole:
            return (
                Outcome(Kind.PASS, value="")
                if results.tests
                else Outcome(Kind.UNSUPPORTED, detail="no test ran")
            )
        outcome = results.outcome_of(test)
        if results.refused and outcome is whole:
            outcome = Outcome(Kind.UNSUPPORTED, detail=f"not collected. {outcome.detail}")
        if outcome.kind == Kind.UNSUPPORTED and self._skips_fail:
            return Outcome(Kind.WRONG, "it is skipped or not collected", outcome.detail)
        if outcome.failed and test in results.tests:
            return replace(outcome, signature=f"{test.rpartition('::')[2]}: {outcome.signature}")
        return replace(outcome, value="") if outcome.kind == Kind.PASS else outcome

    def _address(self, test: str) -> str:
        """A node id as the user would type it."""
        file, separator, inner = test.partition("::")
        return os.path.relpath(self._root / file, self._place.folder) + separator + inner

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        own = self._place.flags() if self._place.project else [*self._place.flags(), "--no-project"]
        test = self.name if self.only else self._word
        return ["mlcompat", "test", f"--target={target}", *own, *flags, "--", test, *self._arguments]
