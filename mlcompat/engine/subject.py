"""What is run on a target. A subject knows nothing of other targets, or of why it is run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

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
    ) -> None:
        """`tested` is called as each outcome is known, and `printed` with pytest's own output."""
        self.call, self.workplace, self.can_repeat = call, workplace, tested is None
        self._tested, self._printed = tested, printed

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        return run_suite(runner, target, replace(self.call, only=only), self._tested, self._printed)
