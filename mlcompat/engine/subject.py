"""What is run on a target. A subject knows nothing of other targets, or of why it is run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.engine.workplace import Workplace
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall, run_suite


class Subject(ABC):
    """Cases, a suite, a script or a stored model. Run it through `Trials`."""

    #: Where it runs. None where it changes none of the user's files, or is meant to.
    workplace: Workplace | None = None
    #: The package that must prove that it uses the GPU: empty for the target's own, and None for no proof.
    gpu_package: str | None = ""
    #: False where its outcomes are reported as they come, so that a second run cannot replace them.
    can_repeat = True

    @abstractmethod
    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        """With `only`, other tests need not run."""

    def targets(self, target: Target) -> Sequence[Target]:
        """All the environments that a run on this target uses."""
        return [target]

    def is_surprising(self, run: Run) -> bool:
        """Whether something would be blamed for this run, so that its environments must be checked first."""
        return any(
            o.counts_as_failure or (o.kind == Kind.UNAVAILABLE and not o.absent)
            for o in run.outcomes.values()
        )


class Suite(Subject):
    """A project's own tests, under its own pytest."""

    def __init__(
        self,
        call: SuiteCall,
        workplace: Workplace | None = None,
        *,
        tested: Callable[[str, Outcome, Run], None] | None = None,
        printed: Callable[[bytes], None] | None = None,
        ended: Callable[[Workplace], None] | None = None,
    ) -> None:
        """`tested` is called as each outcome is known, and `printed` with pytest's own output.

        `ended` is called while the workplace still has what the run wrote.
        """
        self.call, self.workplace, self.can_repeat = call, workplace, tested is None
        self._tested, self._printed, self._ended = tested, printed, ended

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        call, place = replace(self.call, only=only), self.workplace
        if place is None:
            return run_suite(runner, target, call, self._tested, self._printed)
        in_copy: dict[str, Outcome] = {}

        def tested(name: str, outcome: Outcome, so_far: Run) -> None:
            in_copy[name] = outcome = _as_users(outcome, place)
            if self._tested:
                self._tested(place.with_original_paths(name), outcome, so_far)

        def in_both_spellings(names: Sequence[str]) -> list[str]:
            return list(dict.fromkeys([*names, *map(place.test_name, names)]))

        call = replace(
            call, only=only and in_both_spellings(only), last_failed=in_both_spellings(call.last_failed)
        )
        try:
            run = run_suite(runner, target, call, tested, self._printed)
        finally:
            if self._ended:
                self._ended(place)
        run.outcomes = {place.with_original_paths(name): outcome for name, outcome in in_copy.items()}
        run.tests = list(map(place.with_original_paths, run.tests))
        return run


def whole_suite(root: Path, arguments: Sequence[str], runner: Runner) -> Suite:
    """In a copy of the project, and so that one failure does not keep the other tests from running."""
    workplace = Workplace([root], runner, words=arguments)
    folder = workplace.of(root)
    return Suite(SuiteCall(folder, folder, [*map(workplace.word, arguments), "--maxfail=0"]), workplace)


def _as_users(outcome: Outcome, place: Workplace) -> Outcome:
    """With the user's paths. A failure is not reported as one where the copy may be its cause."""
    if outcome.failed and (trouble := place.trouble(quickly=True)):
        return Outcome(Kind.UNAVAILABLE, detail=trouble)
    original = place.with_original_paths
    return replace(outcome, detail=original(outcome.detail), output=original(outcome.output))
