"""Run the evidence on some versions, and remember every run, so that all searches share them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlcompat.engine.blame import PackageSet
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.questions.upgrade.environments import Between
from mlcompat.questions.upgrade.evidence import Evidence
from mlcompat.questions.upgrade.search import GOOD, Inconsistent, Result, Versions
from mlcompat.runner.suites import WHOLE_RUN, SuiteResults
from mlcompat.support.progress import Say


def is_failure(outcome: Outcome) -> bool:
    return outcome.failed and not outcome.excused


def outcome_in(results: SuiteResults, name: str) -> Outcome:
    """A run that nothing went wrong with has passed, and so has a file whose tests were collected."""
    holds_tests = any(test.startswith((f"{name}::", f"{name}/")) for test in results.tests)
    if name not in results.outcomes and (name == WHOLE_RUN or holds_tests):
        return Outcome(Kind.PASS)
    return results.outcome_of(name)


@dataclass(frozen=True)
class Failure:
    """A test or a model that fails on the new versions, and did not on the old ones."""

    evidence: Evidence
    name: str
    before: Outcome
    after: Outcome


@dataclass(frozen=True)
class _Run:
    #: None for all tests.
    only: Sequence[str] | None
    results: SuiteResults


class Probes:
    def __init__(self, between: Between, say: Say) -> None:
        self.between, self._say = between, say
        self._runs: dict[tuple[Evidence, frozenset[tuple[str, str]]], list[_Run]] = defaultdict(list)
        self._followed: Sequence[Failure] = ()

    def follow(self, failures: Sequence[Failure]) -> None:
        """Each probe runs all of these, so that one culprit of many failures is searched for once."""
        self._followed = failures

    @property
    def count(self) -> int:
        return sum(map(len, self._runs.values()))

    def whole(self, evidence: Evidence, versions: Versions) -> SuiteResults:
        """The first run of all tests on these versions."""
        return self.runs(evidence, versions, None, 1)[0]

    def latest(self, evidence: Evidence, versions: Versions, test: str) -> SuiteResults:
        return self.runs(evidence, versions, test, 1)[-1]

    def runs(
        self, evidence: Evidence, versions: Versions, test: str | None, times: int
    ) -> list[SuiteResults]:
        """At least that many runs that hold the test, or all tests.

        A run of all tests counts for one test too, so a test that needs the others shows as a contradiction.
        """
        runs = self._runs[evidence, frozenset(versions.items())]

        def usable() -> list[SuiteResults]:
            return [run.results for run in runs if run.only is None or test in run.only]

        while len(usable()) < times:
            only = None if test is None else [f.name for f in self._followed if f.evidence is evidence]
            target = self.between.target(versions)
            runs.append(_Run(only, evidence.run(target, only)))
            self._say(f"[{self.count}] {target}: {_summary(runs[-1])}")
        return usable()


def _summary(run: _Run) -> str:
    outcomes = [outcome_in(run.results, name) for name in run.only or run.results.outcomes]
    counts = {
        "passed": sum(outcome.kind == Kind.PASS for outcome in outcomes),
        "failed": sum(map(is_failure, outcomes)),
        "not judged": sum(outcome.kind == Kind.UNAVAILABLE for outcome in outcomes),
    }
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "nothing ran"


@dataclass(frozen=True)
class Following:
    """The world of the search for one failure."""

    probes: Probes
    failure: Failure
    #: Each probe runs all tests, since this one's result depends on the others.
    needs_all: bool = False
    #: Its message differs from run to run, so only the kind of failure can be followed.
    varies: bool = False

    def after_rerun(self, bad: Versions) -> Following:
        """Run the failure again. Raises Inconsistent where it does not fail again."""
        self.probe(bad, times=2)
        return replace(self, varies=len(set(self._results(bad, 2))) > 1)

    def probe(self, versions: Versions, times: int = 1) -> Result | None:
        judged = [result for result in self._results(versions, times) if result]
        if len({result.kind for result in judged}) > 1:
            raise Inconsistent
        return judged[0] if len(judged) >= times else None

    def _results(self, versions: Versions, times: int) -> list[Result | None]:
        name, evidence = self.failure.name, self.failure.evidence
        if self.needs_all:
            # This is a second try, which a flaky test must not get through by chance.
            runs = self.probes.runs(evidence, versions, None, times + 1 if times > 1 else 1)
        else:
            runs = self.probes.runs(evidence, versions, name, times)
        return [self._result(outcome_in(results, name), versions) for results in runs]

    def _result(self, outcome: Outcome, versions: Versions) -> Result | None:
        if outcome.kind == Kind.UNAVAILABLE:
            return None
        if is_failure(outcome):
            signature = without_installed_versions(outcome.identity[1], versions)
            error = signature.partition(":")[0] if outcome.kind == Kind.ERROR else ""
            return Result(f"{outcome.kind} {error}", "" if self.varies else signature)
        # A skip says nothing about a test that ran before.
        if outcome.kind == Kind.PASS or self.failure.before.kind != Kind.PASS:
            return GOOD
        return None

    def side(self, versions: Versions) -> PackageSet:
        return self.probes.between.side(versions)

    def releases_between(self, name: str, good: str, bad: str) -> Sequence[str] | None:
        return self.probes.between.releases_between(name, good, bad)

    def with_release(self, versions: Versions, name: str, version: str) -> Versions | None:
        return self.probes.between.with_release(versions, name, version)


def without_installed_versions(text: str, versions: Versions) -> str:
    """Otherwise a message that names a release would be another failure in each mixture."""
    installed = {version.partition("+")[0] for version in versions.values()}
    return re.sub(r"\d+(?:\.\w+)+", lambda found: "<version>" if found[0] in installed else found[0], text)
