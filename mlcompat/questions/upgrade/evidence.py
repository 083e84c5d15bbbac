"""What an upgrade is judged by: the project's tests, and its stored models."""

from __future__ import annotations

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlcompat.engine.copies import Copy
from mlcompat.envs.build import NO_LIBRARY
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.check.run import Check, compare_on
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.runner.suites import WHOLE_RUN, SuiteCall, SuiteResults, run_suite
from mlcompat.support.errors import MlcompatError, UsageError

#: One failure must not keep the other tests from running.
_ALL_TESTS = ("--maxfail=0", "--continue-on-collection-errors")


class Evidence(ABC):
    """Something that gives named outcomes on a target."""

    @abstractmethod
    def run(self, target: Target, only: Sequence[str] | None) -> SuiteResults:
        """With `only`, other tests need not run."""


class ProjectCopy:
    """The tests run in a copy of the project, so that each run starts clean and spoils nothing."""

    def __init__(self, root: Path, runner: Runner) -> None:
        left_out = (runner.settings.cache, runner.folder)
        folder = Path(tempfile.mkdtemp(dir=runner.folder))
        self.copy = Copy([root], folder, left_out, runner.environments.warn)
        self.root = self.copy.of(root)


@dataclass(eq=False)
class Tests(Evidence):
    runner: Runner
    project: ProjectCopy
    arguments: Sequence[str]

    def run(self, target: Target, only: Sequence[str] | None) -> SuiteResults:
        results = self._run_once(target, only)
        has_failure = any(outcome.failed for outcome in results.outcomes.values())
        if has_failure and self.runner.finds_damage([target]):
            results = self._run_once(target, only)
        reason = results.strangers
        if results.shadows:
            shadow = Path(results.shadows[0])
            if shadow.is_relative_to(self.project.root):
                shadow = shadow.relative_to(self.project.root)
            reason = f"{shadow} shadows a package that changes, so that package was not tested. Move it."
        if reason:
            return SuiteResults({WHOLE_RUN: Outcome(Kind.UNAVAILABLE, detail=reason)})
        for name, outcome in results.outcomes.items():
            if NO_LIBRARY in (outcome.signature or ""):
                reason = f"{outcome.signature}. Install the system package that has that library."
                results.outcomes[name] = Outcome(Kind.UNAVAILABLE, detail=reason)
        return results

    def _run_once(self, target: Target, only: Sequence[str] | None) -> SuiteResults:
        copy, root, environments = self.project.copy, self.project.root, self.runner.environments
        arguments = [*map(copy.word, self.arguments), *_ALL_TESTS]
        try:
            if obstacle := prove_gpu(self.runner, target).obstacle:
                return SuiteResults({WHOLE_RUN: obstacle})
            # Opened first, since installing the project may add files to it.
            with environments.open(target), copy.restored(environments.layers.clear):
                return run_suite(self.runner, target, SuiteCall(root, root, arguments, only))
        except MlcompatError as error:
            return SuiteResults({WHOLE_RUN: unavailable(error)})


def require_valid_arguments(before: SuiteResults, after: SuiteResults) -> None:
    """What pytest refuses on both sides is wrong use, and no effect of the change."""
    if before.refused and after.refused:
        raise UsageError(f"pytest does not run these tests. {after.outcome_of(WHOLE_RUN).detail}")


@dataclass(eq=False)
class ModelCheck(Evidence):
    """Its one outcome is named after its path, and passes where `check` says `same`."""

    runner: Runner
    check: Check
    baseline: Target
    #: The report of each target's last check, as `check --json` gives it.
    reports: dict[Target, dict[str, object]] = field(default_factory=dict)

    def run(self, target: Target, only: Sequence[str] | None) -> SuiteResults:
        try:
            report = compare_on(self.check, self.baseline, target, self.runner)
        except UsageError:
            if not self.reports:
                raise
            return SuiteResults(
                {self.check.path: Outcome(Kind.UNAVAILABLE, detail="these packages cannot open it")}
            )
        finally:
            self.runner.release_workers()
        self.reports[target] = report.as_json()
        findings = report.ranked()
        detail = "\n".join(findings[0].details) if findings else ""
        if report.verdict == "same":
            outcome = Outcome(Kind.PASS)
        elif report.verdict == "unknown":
            outcome = Outcome(Kind.UNAVAILABLE, detail=f"{findings[0].title}\n{detail}" if findings else "")
        else:
            outcome = Outcome(
                Kind.ERROR if report.verdict == "fails" else Kind.WRONG, findings[0].title, detail
            )
        return SuiteResults({self.check.path: outcome}, [self.check.path])
