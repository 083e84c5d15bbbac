"""Measure many cases over releases, and narrow each change of result down to two adjacent releases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection, cells_of, run_order
from mlcompat.cases.execute import execute
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.sessions import prepared
from mlcompat.cases.verdict import judge
from mlcompat.engine import line as search
from mlcompat.engine.steps import Step
from mlcompat.model.outcome import MEASURABLE, identity
from mlcompat.model.results import Result
from mlcompat.model.signature import RULE
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError


@dataclass
class Sweep:
    runner: Runner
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
            [cell for case in cases for cell in cells_of(case, selection)], selection, self.runner
        )
        cells = [cell for cell in cells if matches(cell.name, [*self.tests, COLLECTION])]
        by_target: dict[str, list[Cell]] = defaultdict(list)
        for cell in run_order(cells):
            by_target[str(cell.target)].append(cell)
        found: dict[Case, list[Result]] = defaultdict(list)
        for label, group in by_target.items():
            results = self._measure(group)
            targets = list({target for cell in group for target in cell.targets})
            # Nothing is recorded from an environment that is damaged. The second try has a new one.
            if self.runner.finds_damage(targets):
                results = self._measure(group)
                if self.runner.finds_damage(targets):
                    self.problems[f"{label}: the tests change the files of its environment"] += 1
                    continue
            self._count(results)
            self.runner.release_workers()
            counts = Counter(result.outcome for some in results.values() for result in some)
            self.runner.say(f"{label}: {', '.join(f'{n} {kind}' for kind, n in sorted(counts.items()))}")
            for case, some in results.items():
                self.keep(case, some)
                found[case] += some
        return found

    def _measure(self, cells: Sequence[Cell]) -> dict[Case, list[Result]]:
        results: dict[Case, list[Result]] = defaultdict(list)
        for cell in cells:
            results[cell.case] += [
                judge(cell, execute(cell, self.runner), self.runner) for _ in range(self.repeat)
            ]
        return results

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
        seen = {case: self._recorded(case, line) if trust else {} for case in cases}

        def visit(position: int, asking: Sequence[Case]) -> None:
            # Every case whose gap holds this release gains from the visit.
            needing = [case for case in cases if case in asking or _open_at(seen[case], position)]
            found = self._visit_release(needing, line[position].target)
            for case in needing:
                seen[case][position] = _state(found.get(case, []))

        def probe(case: Case, position: int) -> Hashable | None:
            visit(position, [case])
            return seen[case][position]

        for position in sorted(start):
            visit(position, cases)
        for case in cases:
            cheap = {n for n, step in enumerate(line) if self.runner.environments.is_ready(step.target)}
            search.narrow(seen[case], len(line), partial(probe, case), cheap, any_change=True)

    def _visit_release(self, cases: list[Case], target: Target) -> dict[Case, list[Result]]:
        try:
            return self.visit(cases, Selection([target], self.device))
        except MlcompatError as error:
            self.problems[str(error)] += 1
            return {}

    def _recorded(self, case: Case, line: Sequence[Step]) -> dict[int, Hashable | None]:
        """Signatures of two rules cannot be compared, so a release with an old one counts as not seen."""
        rows = defaultdict(set)
        outdated = set()
        for m in case.record.measurements():
            if matches(m.test, self.tests) and m.device == (self.device or "cpu"):
                rows[m.target].add((m.test, m.writer, identity(m.outcome, m.signature)))
                if m.rule != RULE:
                    outdated.add(m.target)
        positions = {str(step.target): position for position, step in enumerate(line)}
        usable = (rows.keys() - outdated) & positions.keys()
        return {positions[target]: frozenset(rows[target]) for target in usable}


def _open_at(seen: search.Seen, position: int) -> bool:
    return position not in seen and any(gap.before < position < gap.after for gap in search.gaps(seen))


def _state(results: list[Result]) -> Hashable | None:
    ran = [r for r in results if r.outcome in MEASURABLE]
    if not ran or any(r.verdict == "error" for r in results):
        return None
    return frozenset((r.test.partition("::")[2], r.writer, identity(r.outcome, r.signature)) for r in ran)
