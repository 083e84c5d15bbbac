"""Put each new failure down to its culprit, and hold the culprits back until nothing fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from mlcompat.engine.blame import changed_between
from mlcompat.engine.causes import CannotJudge, FoundCause, Inconsistent, Versions, find_cause
from mlcompat.questions.upgrade.answer import Change, Culprit, UpgradeAnswer
from mlcompat.questions.upgrade.comparison import BeforeAndAfter
from mlcompat.questions.upgrade.probes import Failure, Following, Probes, outcome_in
from mlcompat.support.errors import MlcompatError


class Blamer:
    """Writes what it finds into the answer."""

    def __init__(
        self, probes: Probes, answer: UpgradeAnswer, compare: Callable[[Versions], BeforeAndAfter]
    ) -> None:
        """`compare` runs all tests and models on some versions, and compares them with the old ones."""
        self._probes, self._answer, self._compare = probes, answer, compare
        self._between = between = probes.between
        self._old, self._new = between.versions(between.old), between.versions(between.new)
        self._held: dict[str, str | None] = {}

    def run(self, failures: Sequence[Failure]) -> None:
        """A failure may have a second culprit, which shows only once the first is held back."""
        answer, between = self._answer, self._between
        originally = {failure.name for failure in failures}
        versions: Versions = self._new
        while True:
            held = dict(self._held)
            self._probes.follow(failures)
            for failure in failures:
                self._explain(failure, versions, is_original=failure.name in originally)
            if between.why_no_proposal or self._held == held:
                answer.why_no_proposal = (
                    between.why_no_proposal or "Not every failure has a culprit that could be held back."
                )
                return
            try:
                proposal = between.holding(self._held)
            except MlcompatError as error:
                answer.why_no_proposal = f"The culprits cannot be held back together. {error}"
                return
            versions = between.versions(proposal)
            comparison = self._compare(versions)
            failures = [failure for failure in comparison.failures if failure.name not in answer.flaky]
            if not failures:
                self._propose(between.all_versions(proposal), comparison)
                return

    def _propose(self, versions: dict[str, str], comparison: BeforeAndAfter) -> None:
        answer = self._answer
        broken = {name for culprit in answer.culprits for name in culprit.failures}
        not_run = [*(name for name in comparison.skipped if name in broken), *comparison.doubts()]
        if not_run:
            answer.why_no_proposal = f"With the culprits held back, not all could be run: {not_run[0]}"
            return
        if rebuilt := self._between.rebuilt_among(self._held):
            answer.why_no_proposal = f"A version cannot tell the two builds of {rebuilt[0]} apart."
            return
        new = self._between.all_versions(self._between.new)
        answer.proposed_lock = self._between.lock_of(versions)
        answer.held = [Change(n, new.get(n), versions.get(n)) for n in changed_between(new, versions)]

    def _explain(self, failure: Failure, bad: Versions, *, is_original: bool) -> None:
        answer = self._answer
        try:
            cause = self._cause_of(failure, bad)
        except Inconsistent:
            answer.flaky.append(failure.name)
            for blamed in answer.culprits:
                blamed.failures.pop(failure.name, None)
            answer.culprits = [culprit for culprit in answer.culprits if culprit.failures]
            return
        except CannotJudge as error:
            if bad == self._new:
                answer.unexplained[failure.name] = failure.after, str(error)
            return
        culprits = answer.culprits if is_original else answer.also_held
        culprit = next((known for known in culprits if known.cause == cause), None)
        if culprit is None:
            culprit = Culprit(cause)
            culprits.append(culprit)
        seen = self._probes.runs(failure.subject, cause.failing, failure.name)[-1]
        culprit.failures[failure.name] = outcome_in(seen, failure.name)
        for move in cause.moves:
            labels = (move.last_good, *move.failing_otherwise, *move.unjudged, move.first_bad)
            if yanked := [label for label in labels if label and self._between.is_yanked(move.name, label)]:
                culprit.yanked[move.name] = yanked
            held = self._between.to_propose(move.name, move.last_good)
            self._held[move.name] = _nearer(self._old.get(move.name), self._held.get(move.name, held), held)

    def _cause_of(self, failure: Failure, bad: Versions) -> FoundCause:
        alone = Following(self._probes, failure)
        try:
            return self._search(alone, bad)
        except Inconsistent:
            # It may depend on the tests that run before it.
            return self._search(replace(alone, needs_all=True), bad)

    def _search(self, world: Following, bad: Versions) -> FoundCause:
        world = world.after_rerun(bad)
        if self._between.why_unmixable:
            # This raises for a flaky test, which breaks nothing.
            world.probe(bad, times=2)
            raise CannotJudge(self._between.why_unmixable)
        cause = find_cause(world, self._old, bad)
        if reason := self._between.why_no_culprit(cause):
            raise CannotJudge(reason)
        return cause


def _nearer(old: str | None, one: str | None, other: str | None) -> str | None:
    """Of two versions on the way from the old one, that which comes first."""
    if one == other:
        return one
    try:
        start, low, high = Version(old or ""), *sorted([Version(one or ""), Version(other or "")])
    except InvalidVersion:
        return old
    first = low if start <= low else high
    return one if Version(one or "") == first else other
