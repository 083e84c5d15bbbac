"""The one way to run a subject on a target, so that a fault of the machine is never taken for a release's."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlcompat.engine.sameness import Sameness
from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.recipes import package_name
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.support.errors import MlcompatError

_DAMAGED = "Its environment was changed while the tests ran, so their failures may not be the release's."


class Flaky(Exception):
    """Runs on one target disagree, so nothing is blamed. The last of `outcomes` is unlike the first."""

    def __init__(self, target: Target, outcomes: Sequence[Outcome]) -> None:
        self.target, self.outcomes = target, outcomes


@dataclass(frozen=True)
class _Kept:
    #: None for all tests.
    only: Collection[str] | None
    run: Run


class Trials:
    """Runs subjects in their workplace, checks what could spoil a run, repeats runs, and counts them."""

    def __init__(
        self, runner: Runner, ran: Callable[[Subject, Target, Sequence[str] | None, Run], None] | None = None
    ):
        """`ran` is told of each run that `runs` makes."""
        self.runner, self._ran = runner, ran
        #: How many runs `runs` has made.
        self.count = 0
        #: How often `steady` has raised Flaky.
        self.disagreements = 0
        self._kept: dict[tuple[Subject, Target], list[_Kept]] = defaultdict(list)
        self._lock = threading.RLock()

    def run(self, subject: Subject, target: Target, only: Sequence[str] | None = None) -> Run:
        """One new run. Whatever keeps it from saying something about the target makes it `unavailable`."""
        try:
            return self.run_or_raise(subject, target, only)
        except MlcompatError as error:
            return Run.of(unavailable(error))

    def run_or_raise(self, subject: Subject, target: Target, only: Sequence[str] | None = None) -> Run:
        """As `run`, but an error of mlcompat's own is raised."""
        if subject.gpu_package is not None and (obstacle := self.gpu_obstacle(target, subject.gpu_package)):
            return Run.of(obstacle)
        run = self._run_once(subject, target, only)
        if self._finds_damage(subject, target, run):
            if not subject.can_repeat:
                return _not_judged(_DAMAGED)
            # This builds the environment again. What the subject then does to it is its own doing.
            run = self._run_once(subject, target, only)
            run.damages_environment = self._finds_damage(subject, target, run)
        if reason := run.strangers or _shadowing(subject, target, run):
            return _not_judged(reason)
        return self._with_versions(run, target)

    def runs(
        self,
        subject: Subject,
        target: Target,
        times: int = 1,
        *,
        holding: Collection[str] | None = None,
        only: Sequence[str] | None = None,
    ) -> list[Run]:
        """At least that many runs that hold those tests, or all tests. Earlier runs count.

        A new run has the tests `only`, which may be more than those that are asked about now.
        """
        kept = self._kept[subject, target]

        def holds(run: _Kept) -> bool:
            return run.only is None or (holding is not None and all(name in run.only for name in holding))

        while sum(map(holds, kept)) < times:
            chosen = None if holding is None else list(only or holding)
            try:
                run = self.run(subject, target, chosen)
            finally:
                # The next run is mostly in another environment, and this one may then be evicted.
                self.runner.release_workers()
            kept.append(_Kept(None if chosen is None else frozenset(chosen), run))
            self.count += 1
            if self._ran:
                self._ran(subject, target, chosen, run)
        return [each.run for each in kept if holds(each)]

    def steady(
        self,
        subject: Subject,
        target: Target,
        times: int,
        read: Callable[[Run], Outcome],
        sameness: Sameness,
        *,
        holding: Collection[str] | None = None,
        only: Sequence[str] | None = None,
    ) -> Outcome:
        """The outcome that `read` finds in each of those `runs`. Raises Flaky as soon as two disagree."""
        known = len(self.runs(subject, target, holding=holding, only=only))
        for count in range(min(known, times), times + 1):
            outcomes = [read(run) for run in self.runs(subject, target, count, holding=holding, only=only)]
            judged = [outcome for outcome in outcomes if outcome.kind != Kind.UNAVAILABLE]
            for number, outcome in enumerate(judged[1:], 1):
                if not sameness.agree(judged[0], outcome):
                    self.disagreements += 1
                    raise Flaky(target, judged[: number + 1])
            if len(judged) < count:
                return next(outcome for outcome in outcomes if outcome.kind == Kind.UNAVAILABLE)
        return judged[0]

    def gpu_obstacle(self, target: Target, package: str = "") -> Outcome | None:
        """Why a target that is meant for the GPU does not compute there."""
        with self._lock:
            return prove_gpu(self.runner, target, package).obstacle

    def _run_once(self, subject: Subject, target: Target, only: Sequence[str] | None) -> Run:
        environments = self.runner.environments
        with contextlib.ExitStack() as stack:
            if subject.workplace:
                subject.workplace.hide()
                # Opened first, since installing the project may add files to the workplace.
                stack.enter_context(environments.open(target))
                stack.enter_context(subject.workplace.restored(environments.layers.forget))
            return subject.run(target, self.runner, only)

    def _finds_damage(self, subject: Subject, target: Target, run: Run) -> bool:
        with self._lock:
            return subject.is_surprising(run) and self.runner.finds_damage(subject.targets(target))

    def _with_versions(self, run: Run, target: Target) -> Run:
        """A message or an output may name a release, and `Sameness` must know which were installed."""
        worded = {name: o for name, o in run.outcomes.items() if o.failed or isinstance(o.value, str)}
        if worded:
            installed = self.runner.environments.versions(target)
            versions = {package_name(name): version for name, version in installed.items()}
            versions |= dict.fromkeys(target.changed_packages, "")
            run.outcomes |= {name: replace(outcome, versions=versions) for name, outcome in worded.items()}
        return run


def _shadowing(subject: Subject, target: Target, run: Run) -> str:
    if not run.shadows:
        return ""
    file = Path(run.shadows[0])
    shown = subject.workplace.as_typed(file) if subject.workplace else file
    package = target.chosen_packages[0] if len(target.chosen_packages) == 1 else "a package under test"
    return (
        f"{shown} shadows {package}: it was imported in place of the release, which was not tested. Move it."
    )


def _not_judged(reason: str) -> Run:
    return Run.of(Outcome(Kind.UNAVAILABLE, detail=reason))
