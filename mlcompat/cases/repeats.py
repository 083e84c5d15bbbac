"""Run a test again before its result is held against a release."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from mlcompat.cases.cells import Cell
from mlcompat.cases.execute import CellSubject
from mlcompat.cases.verdict import judge
from mlcompat.engine.sameness import same
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.results import Result
from mlcompat.runner.case_sessions import forget_collected

#: A test that fails every second time fails this often in a row in under 1 of 100 tries.
RUNS = 7
#: Each of these takes the whole time limit.
_RUNS_OF_A_HANG = 2


class Repeater:
    """Runs cells, and repeats each that does not do what its record says."""

    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        #: The cases and targets that have had a new worker.
        self._restarted: set[tuple[str, str]] = set()

    def run(self, cell: Cell) -> tuple[Outcome, Result]:
        """Runs that disagree give `unavailable`, which is neither a pass nor the release's fault."""
        subject, runner = CellSubject(cell), self._trials.runner
        first = self._trials.run(subject, cell.target).outcome_of()
        result = subject.result or judge(cell, first, runner)
        if result.verdict != "failed":
            return first, result
        subject.checked = first

        def again() -> Outcome:
            self._start_afresh(cell)
            return self._trials.run(subject, cell.target).outcome_of()

        outcome = repeated(first, again)
        return outcome, result if outcome is first else judge(cell, outcome, runner)

    def _start_afresh(self, cell: Cell) -> None:
        """Forks inherit whatever an import drew by chance. A new worker takes seconds, so a case gets one."""
        forget_collected()
        if (key := (cell.case.id, str(cell.target))) not in self._restarted:
            self._restarted.add(key)
            self._trials.runner.release_workers()


def repeated(first: Outcome, run_again: Callable[[], Outcome]) -> Outcome:
    """`first` if all further runs agree with it, and otherwise an outcome that is not judged."""
    for number in range(2, 1 + (_RUNS_OF_A_HANG if first.kind == Kind.TIMEOUT else RUNS)):
        if not same(first, again := run_again()):
            return _disagreement(first, again, number)
    return first


def _disagreement(first: Outcome, again: Outcome, number: int) -> Outcome:
    advice = "It is flaky, so the release is not blamed. Fix its seeds, or whatever else varies."
    if again.kind == Kind.UNAVAILABLE:
        advice = "It could not be repeated, so the release is not blamed. Correct that, and run it again."
    failure = first if first.failed else again
    detail = f"{advice}\n  run 1: {first}\n  run {number}: {again}"
    return replace(Outcome(Kind.UNAVAILABLE, detail=detail), output=failure.output, seconds=first.seconds)
