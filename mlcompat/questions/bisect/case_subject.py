"""A case as the subject of a bisect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection, cells_of
from mlcompat.cases.execute import execute
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.sessions import additions_for, prepared
from mlcompat.cases.verdict import run_command
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.many_tests import ManyTests
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.files import digest
from mlcompat.support.stamps import tree_stamp, variables_stamp


class CaseSubject(ManyTests):
    """The tests of a case that `test` and `writer` choose."""

    shares_state = False

    def __init__(
        self,
        case: Case,
        test: str,
        writer: str | None,
        ends: Sequence[Target],
        words: Sequence[str],
        runner: Runner,
    ) -> None:
        """`ends` are oldest first, and `words` are from `--with`."""
        self._case, self._test, self._words = case, test, words
        self._writer = runner.environments.target(writer) if writer else None
        #: Only pytest can tell its tests, and each release may have others.
        self._is_listed_anew = bool(case.source and not case.listed)
        # The tests of a suite or a plain case are those of the newer end.
        found = [cell for end in ends[0 if self._is_listed_anew else -1 :] for cell in self._all(end, runner)]
        #: By label, each test that was seen on some target.
        self._cells = self._chosen(found)
        names = {cell.name for cell in found} - {COLLECTION}
        if not self._cells or (names and self._cells.keys() == {WHOLE_RUN}):
            hint = suggestion(test, names) or " Check the test, --writer and --device."
            raise UsageError(f"{case.address} has no test {test or 'that fits'} for {ends[-1]}.{hint}")
        first, *others = self._cells.values()
        if others and not case.source:
            raise UsageError(
                f"{case.address} is a conformance suite. Name one test, such as {case.address}::{first.name}."
            )
        self.gpu_package = first.package
        extras = sorted({extra for cell in self._cells.values() for extra in cell.target.extras})
        self._additions = additions_for(case, extras, runner, words)
        files = tree_stamp([case.root], [runner.settings.cache, runner.folder])
        # A suite's result also rests on the adapters and the goldens.
        is_known = files and case.source
        super().__init__(
            digest(files, variables_stamp(), words, test, writer, case.path) if is_known else None
        )

    def _all(self, target: Target, runner: Runner, equipped: Target | None = None) -> list[Cell]:
        peers = [self._writer, target] if self._writer else [target]
        selection = Selection([target], "cuda" if target.cuda else "cpu", peers=peers, by_name=True)
        return prepared(cells_of(self._case, selection), selection, runner, listed_in=equipped)

    def _chosen(self, cells: Iterable[Cell]) -> dict[str, Cell]:
        def fits(cell: Cell) -> bool:
            is_written = not self._writer or cell.writer_release == self._writer.portable(cell.package)
            return cell.name == COLLECTION or (matches(cell.name, [self._test or "*"]) and is_written)

        return {_label(cell): cell for cell in cells if fits(cell)}

    def equip(self, target: Target) -> Target:
        return self._additions.to(target)

    def run_tests(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        cells = self._cells
        if self._is_listed_anew:
            cells = self._chosen(self._all(target, runner, target))
            self._cells |= cells
        outcomes = {
            label: execute(replace(cell, target=target), runner)
            for label, cell in cells.items()
            if only is None or label in (*only, WHOLE_RUN)
        }
        return Run(outcomes, [label for label in outcomes if label != WHOLE_RUN])

    def targets(self, target: Target) -> Sequence[Target]:
        return [target, *(cell.writer for cell in self._cells.values() if isinstance(cell.writer, Target))]

    def address(self, test: str) -> str:
        return self._case.address if test == WHOLE_RUN else f"{self._case.address}::{test}"

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        whole = replace(next(iter(self._cells.values())), name=COLLECTION, writer=None)
        cell = self._cells.get(self.followed, whole)
        return [*run_command(replace(cell, target=replace(target, cuda=False))), *flags]


def _label(cell: Cell) -> str:
    if cell.name == COLLECTION:
        return WHOLE_RUN
    return f"{cell.name} from {cell.writer}" if cell.writer else cell.name
