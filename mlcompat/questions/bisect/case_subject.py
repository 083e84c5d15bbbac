"""A case as the subject of a bisect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection, cells_of
from mlcompat.cases.execute import execute
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.sessions import additions_for, prepared
from mlcompat.cases.verdict import run_command
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed, outcome_of_all, tests_to_follow
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.files import digest
from mlcompat.support.stamps import tree_stamp, variables_stamp


class CaseSubject(Followed):
    """Runs some tests of a case in order. The first failure is the outcome."""

    def __init__(self, case: Case, cells: Sequence[Cell], words: Sequence[str], runner: Runner) -> None:
        self.case, self.cells, self.gpu_package = case, cells, cells[0].package
        is_one_test = len(cells) == 1 and cells[0].name != COLLECTION
        self.name = f"{case.address}::{cells[0].name}" if is_one_test else case.address
        extras = sorted({extra for cell in cells for extra in cell.target.extras})
        self._additions = additions_for(case, extras, runner, words)
        files = tree_stamp([case.root], [runner.settings.cache, runner.folder])
        # A suite's result also rests on the adapters and the goldens.
        if files and case.source:
            self.stamp = digest(files, variables_stamp(), words, [_label(cell) for cell in cells], case.path)

    def equip(self, target: Target) -> Target:
        return self._additions.to(target)

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        outcomes = []
        for cell in self.cells:
            outcomes.append(execute(replace(cell, target=target), runner))
            if outcomes[-1].failed:
                break
        return Run.of(outcome_of_all(outcomes))

    def targets(self, target: Target) -> Sequence[Target]:
        return [target, *(cell.writer for cell in self.cells if isinstance(cell.writer, Target))]

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        cell = self.cells[0] if len(self.cells) == 1 else replace(self.cells[0], name=COLLECTION, writer=None)
        return [*run_command(replace(cell, target=replace(target, cuda=False))), *flags]


def _label(cell: Cell) -> str:
    return f"{cell.name} from {cell.writer}" if cell.writer else cell.name


def case_subject(
    case: Case,
    test: str,
    writer: str | None,
    ends: Sequence[Target],
    words: Sequence[str],
    trials: Trials,
    *,
    every: bool,
) -> CaseSubject:
    """The tests of the case that the search should follow. `ends` are oldest first."""
    runner = trials.runner
    peers = [runner.environments.target(writer)] if writer else []
    found: dict[str, Cell] = {}
    # The tests of a suite or a plain case are those of the newer end.
    for end in ends if case.source and not case.listed else ends[-1:]:
        selection = Selection([end], "cuda" if end.cuda else "cpu", peers=[*peers, end], by_name=True)
        found |= {_label(cell): cell for cell in prepared(cells_of(case, selection), selection, runner)}
    if len(found) > 1:
        found.pop(COLLECTION, None)
    chosen = [cell for cell in found.values() if matches(cell.name, [test or "*", COLLECTION])]
    if writer:
        chosen = [cell for cell in chosen if cell.writer_release == peers[0].portable(cell.package)]
    if not chosen:
        hint = (
            suggestion(test, {cell.name for cell in found.values()})
            or " Check the test, --writer and --device."
        )
        raise UsageError(f"{case.address} has no test {test or 'that fits'} for {ends[-1]}.{hint}")
    if len(chosen) == 1:
        return CaseSubject(case, chosen, words, runner)
    if not case.source:
        raise UsageError(
            f"{case.address} is a conformance suite. Name one test, such as {case.address}::{chosen[0].name}."
        )
    singles = {_label(cell): CaseSubject(case, [cell], words, runner) for cell in chosen}
    old, new = (_run_each(singles, end, trials) for end in ends)
    followed = tests_to_follow(old, new, runner.environments.warn, every=every)
    return CaseSubject(case, [found[label] for label in followed], words, runner)


def _run_each(singles: dict[str, CaseSubject], end: Target, trials: Trials) -> dict[str, Outcome]:
    try:
        return {
            label: trials.run(single, single.equip(end)).outcome_of() for label, single in singles.items()
        }
    finally:
        trials.runner.release_workers()
