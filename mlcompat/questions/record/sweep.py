"""Measure many cases over releases, and narrow each change of result down to two adjacent releases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection, cells_of, run_order
from mlcompat.cases.execute import execute
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.repeats import repeated
from mlcompat.cases.sessions import prepared
from mlcompat.cases.verdict import judge
from mlcompat.engine.line import Line, State
from mlcompat.engine.sameness import Sameness
from mlcompat.engine.steps import Step
from mlcompat.engine.subject import Subject
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import MEASURABLE, Kind, Outcome
from mlcompat.model.results import Result
from mlcompat.model.run import Run
from mlcompat.model.signature import RULE
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError


class _Cells(Subject):
    """All that is measured on one target. Its environments are checked whatever it gives."""

    #: Each cell has its own proof.
    gpu_package = None

    def __init__(self, cells: Sequence[Cell], repeat: int, trials: Trials) -> None:
        self._cells, self._repeat, self._trials = cells, repeat, trials
        #: Of its last run.
        self.results: dict[Case, list[Result]] = {}

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        self.results = defaultdict(list)
        for cell in self._cells:
            for _ in range(self._repeat):
                outcome = self._trials.gpu_obstacle(cell.target, cell.package) or execute(cell, runner)
                result = judge(cell, outcome, runner)
                # With --repeat, each result is wanted as it comes.
                if result.verdict == "failed" and self._repeat == 1:
                    result = judge(cell, repeated(outcome, partial(execute, cell, runner)), runner)
                self.results[cell.case].append(result)
        return Run()

    def targets(self, target: Target) -> Sequence[Target]:
        return [each for cell in self._cells for each in cell.targets]

    def is_surprising(self, run: Run) -> bool:
        return True


@dataclass
class Sweep:
    trials: Trials
    #: Gets each case's results as soon as a target is done, so that an interrupted sweep loses little.
    keep: Callable[[Case, list[Result]], None]
    device: str | None = None
    repeat: int = 1
    #: Only the tests that these match.
    tests: Sequence[str] = ("*",)
    #: Why something could not be measured, and how often.
    problems: Counter[str] = field(default_factory=Counter)
    measured: int = 0

    def visit(self, cases: Iterable[Case], selection: Selection) -> dict[Case, list[Result]]:
        """Each environment is visited once, whatever the number of cases."""
        cells = prepared(
            [cell for case in cases for cell in cells_of(case, selection)], selection, self.trials.runner
        )
        cells = [cell for cell in cells if matches(cell.name, [*self.tests, COLLECTION])]
        by_target: dict[str, list[Cell]] = defaultdict(list)
        for cell in run_order(cells):
            by_target[str(cell.target)].append(cell)
        found: dict[Case, list[Result]] = defaultdict(list)
        for label, group in by_target.items():
            subject = _Cells(group, self.repeat, self.trials)
            # Nothing is recorded from an environment that is damaged.
            if self.trials.run_or_raise(subject, group[0].target).damages_environment:
                self.problems[f"{label}: the tests change the files of its environment"] += 1
                continue
            results = subject.results
            self._count(results)
            self.trials.runner.release_workers()
            counts = Counter(result.outcome for some in results.values() for result in some)
            self.trials.runner.say(
                f"{label}: {', '.join(f'{n} {kind}' for kind, n in sorted(counts.items()))}"
            )
            for case, some in results.items():
                self.keep(case, some)
                found[case] += some
        return found

    def _count(self, results: dict[Case, list[Result]]) -> None:
        everything = [result for some in results.values() for result in some]
        self.measured += len({(r.test, r.writer, r.device) for r in everything if r.outcome in MEASURABLE})
        self.problems.update({f"{r.target}: {r.message}" for r in everything if r.verdict == "error"})

    def narrow(
        self, cases: Sequence[Case], line: Sequence[Step], start: Iterable[int], *, trust: bool
    ) -> None:
        """Measure the positions `start`, then halve each gap.

        With `trust`, what records hold is not run again.
        """
        sameness = Sameness()
        lines = {
            case: Line(len(line), self._recorded(case, line, sameness) if trust else {}, any_change=True)
            for case in cases
        }

        def visit(position: int, asking: Sequence[Case]) -> None:
            # Every case whose gap holds this release gains from the visit.
            needing = [case for case in cases if case in asking or lines[case].is_open_at(position)]
            found = self._visit_release(needing, line[position].target)
            for case in needing:
                lines[case].seen[position] = _state(found.get(case, []), sameness)

        def probe(case: Case, position: int) -> State:
            visit(position, [case])
            return lines[case].seen[position]

        for position in sorted(start):
            visit(position, cases)
        for case in cases:
            cheap = {
                n for n, step in enumerate(line) if self.trials.runner.environments.is_ready(step.target)
            }
            lines[case].walk(partial(probe, case), cheap)

    def _visit_release(self, cases: list[Case], target: Target) -> dict[Case, list[Result]]:
        try:
            return self.visit(cases, Selection([target], self.device))
        except MlcompatError as error:
            self.problems[str(error)] += 1
            return {}

    def _recorded(self, case: Case, line: Sequence[Step], sameness: Sameness) -> dict[int, State]:
        """Signatures of two rules cannot be compared, so a release with an old one counts as not seen."""
        rows = defaultdict(set)
        outdated = set()
        for m in case.record.measurements():
            if matches(m.test, self.tests) and m.device == (self.device or "cpu"):
                rows[m.target].add((m.test, m.writer, sameness.state(Outcome(Kind(m.outcome), m.signature))))
                if m.rule != RULE:
                    outdated.add(m.target)
        positions = {str(step.target): position for position, step in enumerate(line)}
        usable = (rows.keys() - outdated) & positions.keys()
        return {positions[target]: frozenset(rows[target]) for target in usable}


def _state(results: list[Result], sameness: Sameness) -> State:
    ran = [r for r in results if r.outcome in MEASURABLE]
    if not ran or any(r.verdict == "error" for r in results):
        return None
    return frozenset(
        (r.test.partition("::")[2], r.writer, sameness.state(Outcome(Kind(r.outcome), r.signature)))
        for r in ran
    )
