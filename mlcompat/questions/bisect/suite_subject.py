"""A project's own tests as the subject of a bisect: a file, a folder or a node id."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.envs.projects import layout
from mlcompat.envs.projects.scripts import inline_metadata
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.subject import Subject, outcome_of_all, tests_to_follow
from mlcompat.questions.bisect.workplace import Needs, Workplace
from mlcompat.runner.replies import Wording
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.runner.suites import WHOLE_RUN, SuiteCall, SuiteResults, run_suite
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.files import digest

_WORDING = Wording("the test", "with --with")


class SuiteSubject(Subject):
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
        self._place = place = Workplace(runner, needs, None if needs.no_project else root, path, arguments)
        self._folder = place.root if root else place.folder
        self._node = f"{place.copy.of(path)}{separator}{inner}"
        self._followed: list[str] = []
        self._alone = True
        self._root = self._folder
        #: What `focus` has seen, for the first probe of each end.
        self._seen: dict[Target, SuiteResults] = {}

    def equip(self, target: Target) -> Target:
        return replace(self._place.additions.to(target), python=self._python or target.python)

    def warnings(self) -> list[str]:
        return self._place.warnings()

    def focus(self, ends: Sequence[Target], runner: Runner, *, every: bool) -> None:
        """Run everything at both ends, and choose what to follow."""
        both = [self._run(target, runner, None) for target in ends]
        tests = list(dict.fromkeys(test for results in both for test in results.tests))
        if not tests and all(results.refused for results in both):
            raise UsageError(f"pytest does not run {self._word}. {both[0].outcome_of(WHOLE_RUN).detail}")
        self._root = next((results.root for results in both if results.root), self._folder)
        # A file that neither end can import has no tests to name.
        others = [name for results in both for name in results.outcomes if name not in tests]
        names = list(dict.fromkeys([*tests, *others])) or [WHOLE_RUN]
        names = [name for name in names if not any(test.startswith(f"{name}::") for test in tests)]
        if tests and not any(WHOLE_RUN in results.outcomes and results.tests for results in both):
            names = [name for name in names if name != WHOLE_RUN]
        old, new = ({name: self._outcome(results, name) for name in names} for results in both)
        self._followed = tests_to_follow(old, new, runner.environments.warn, every=every)
        self._seen = dict(zip(ends, both, strict=True))
        if len(self._followed) == 1 and len(tests) > 1:
            self._check_alone(runner)
        if len(self._followed) == 1 and self._followed[0] != WHOLE_RUN:
            self.name = self._address(self._followed[0])
        parts = (self._word, self._followed, self._alone, self._skips_fail)
        self.stamp = self._place.stamp and digest(self._place.stamp, parts)

    def _check_alone(self, runner: Runner) -> None:
        """A test may fail only after others have run. Then every probe runs them all."""
        (test,) = self._followed
        for target, in_company in self._seen.items():
            alone = self._outcome(self._run(target, runner, self._followed), test)
            if alone.identity != self._outcome(in_company, test).identity:
                runner.environments.warn(
                    f"{test} gives another result by itself, so each probe runs all tests"
                )
                self._alone = False
                return

    def run(self, target: Target, runner: Runner) -> Outcome:
        only = self._followed if self._alone else None
        results = self._seen.pop(target, None) or self._run(target, runner, only)
        return outcome_of_all([self._outcome(results, test) for test in self._followed])

    def _run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> SuiteResults:
        place = self._place
        arguments = [self._node, *map(place.copy.word, self._arguments), "--maxfail=0"]
        call = SuiteCall(self._folder, place.root, arguments, only, wording=_WORDING)
        try:
            with place.probing(target):
                results = run_suite(runner, target, call)
        except MlcompatError as error:
            return SuiteResults({WHOLE_RUN: unavailable(error)})
        place.note_shadows(results.shadows)
        return results

    def _outcome(self, results: SuiteResults, test: str) -> Outcome:
        whole = results.outcomes.get(WHOLE_RUN)
        if results.strangers:
            return Outcome(Kind.UNAVAILABLE, detail=results.strangers)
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
        test = self.name if self._alone else self._word
        return ["mlcompat", "test", f"--target={target}", *own, *flags, "--", test, *self._arguments]
