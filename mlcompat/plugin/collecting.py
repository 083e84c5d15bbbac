"""Which cells a pytest run has, and in which order."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from mlcompat.cases import shards
from mlcompat.cases.catalogue import is_case
from mlcompat.cases.cells import Cell, run_order
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.sessions import prepared
from mlcompat.cases.surroundings import project_of
from mlcompat.model import recipes
from mlcompat.output.results_file import plan_contents
from mlcompat.plugin.context import Context
from mlcompat.plugin.nodes import CaseFile, CellItem, nodes_for
from mlcompat.plugin.resuming import Resuming
from mlcompat.support.errors import MlcompatError, suggestion
from mlcompat.support.files import digest
from mlcompat.support.paths import SUITES


def _cells(items: Iterable[pytest.Item]) -> list[Cell]:
    return [item.cell for item in items if isinstance(item, CellItem)]


def _is_named(cell: Cell, test: str) -> bool:
    if cell.name == COLLECTION:
        return test.partition("::")[0] == cell.case.id
    return test == cell.case.id or matches(cell.id, [test])


class Collecting:
    def __init__(self, context: Context) -> None:
        self.context, self.options, self.config = context, context.options, context.config
        self._shard_of: dict[str, int] = {}
        self._plan_id = ""
        self._projects = functools.cache(project_of)
        #: The cells of the other shards.
        self._elsewhere: list[Cell] = []
        self._resuming = None
        if self.options.resume:
            self._resuming = Resuming(Path(self.options.resume), self.options.until)
            self.config.pluginmanager.register(self._resuming)
        if self.options.standalone and self.config.args_source != self.config.ArgsSource.ARGS:
            own = context.settings.cases
            self.config.args[:] = [str(own)] if own.is_dir() and not own.is_relative_to(SUITES) else []
            self.options.builtin = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> CaseFile | None:
        return self._case_file(module_path, parent) if is_case(module_path, self.context.settings) else None

    def _case_file(self, module_path: Path, parent: pytest.Collector) -> CaseFile:
        naming: dict[str, Any] = {}
        if module_path.resolve().is_relative_to(SUITES):
            naming["nodeid"] = module_path.resolve().relative_to(SUITES.parent).as_posix()
        return CaseFile.from_parent(
            parent, path=module_path, context=self.context, projects=self._projects, **naming
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        if self.options.builtin:
            # Under --lf it would pass over these files, which it cannot find below the project's root.
            self.config.pluginmanager.set_blocked("lfplugin-collskip")
            # Not as a path to collect, which would load the conftest.py of mlcompat's own checkout.
            for path in sorted(set(SUITES.rglob("test_*.py")) - {item.path.resolve() for item in items}):
                items += session.genitems(self._case_file(path, session))
        if not session.testsfailed and not getattr(self.config.option, "lf", False):
            self._check_selection(_cells(items))
        self._split([cell for cell in _cells(items) if self._is_asked_for(cell)])
        if self.context.shard[1] > 1:
            items[:] = [one for item in items for one in self._prepared(item, session)]
        yield
        ours = {item.cell: item for item in items if isinstance(item, CellItem)}
        mine = run_order([cell for cell in ours if self._is_asked_for(cell) and self._is_mine(cell)])
        runs_others = self.context.shard[0] == 1 and not self.options.test
        others = [item for item in items if runs_others and not isinstance(item, CellItem)]
        chosen = [*others, *(ours[cell] for cell in mine)]
        self._elsewhere = [cell for cell in ours if self._is_asked_for(cell) and not self._is_mine(cell)]
        if dropped := set(items) - set(chosen):
            self.config.hook.pytest_deselected(items=list(dropped))
        items[:] = chosen

    def _is_asked_for(self, cell: Cell) -> bool:
        options, writer = self.options, self.context.writer
        if options.test and not any(_is_named(cell, test) for test in options.test):
            return False
        if writer and cell.name != COLLECTION and cell.writer_release != writer.portable(cell.package):
            return False
        return not options.package or cell.package in map(recipes.package_name, options.package)

    def _split(self, cells: list[Cell]) -> None:
        """Before -k and before any target is asked, so that all shards agree."""
        count = self.context.shard[1]
        self._shard_of = shards.assign(shards.costs(cells), count) if count > 1 else {}
        everything = sorted((cell.id, str(cell.target), str(cell.writer), cell.device) for cell in cells)
        self._plan_id = digest(everything, self.config.option.keyword, self.config.option.markexpr)

    def _is_mine(self, cell: Cell) -> bool:
        return self._shard_of.get(str(cell.target), 1) == self.context.shard[0]

    def _prepared(self, item: pytest.Item, session: pytest.Session) -> Iterator[pytest.Item]:
        if not isinstance(item, CellItem) or item.cell.case.is_built_in or not self._is_mine(item.cell):
            yield item
            return
        file = item.getparent(CaseFile)
        assert file is not None
        try:
            cells = prepared([item.cell], self.context.selection_for(item.cell.case), self.context.runner)
        except MlcompatError as error:
            self._fail(file.nodeid, str(error))
            return
        for node in nodes_for(file, cells, self.context):
            yield from session.genitems(node)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Here the list is final, also after --lf."""
        mine, (number, count) = _cells(session.items), self.context.shard
        # Of another shard's unlisted tests, only that shard knows how many there are.
        known = [
            cell for cell in (*mine, *self._elsewhere) if count == 1 or cell.case.listed or not cell.test
        ]
        busy = {self._shard_of.get(str(cell.target), 1) for cell in (*mine, *self._elsewhere)}
        planned = {*mine, *known}
        self.context.plan = {
            "shard": f"{number}/{count}",
            "planned": len(mine),
            "total": len(known),
            "plan": self._plan_id,
            "busy": sorted(busy),
            "contents": plan_contents(
                ((str(cell.target), cell.case.name) for cell in planned),
                ((str(cell.target), cell.id) for cell in planned),
            ),
        }
        if self._resuming:
            self._resuming.drop_done(session.items)
        targets = list(dict.fromkeys(c.target for c in mine if self.options.device or not c.target.cuda))
        self.context.following = dict(itertools.pairwise(targets))
        if targets and self.context.speaks and not self.config.option.collectonly:
            self.context.runner.environments.announce(targets)

    def _check_selection(self, cells: list[Cell]) -> None:
        """A target, a test or a package that selects nothing is a slip, which must not look green."""
        # A profile also has releases for cases that the user may have left out.
        if not self.context.selection.profile:
            self._check_targets(cells)
        for test in self.options.test or ():
            if not any(_is_named(cell, test) for cell in cells):
                hint = suggestion(test, {cell.id for cell in cells}) or " Check it, and the targets."
                self._fail(f"--test={test}", f"No collected test is {test}.{hint}")
        packages = {cell.package for cell in cells}
        for package in self.options.package or ():
            if recipes.package_name(package) not in packages:
                hint = suggestion(package, packages) or " Check it, and the targets."
                self._fail(f"--package={package}", f"No collected test is for the package {package}.{hint}")

    def _check_targets(self, cells: list[Cell]) -> None:
        tested = {str(cell.target) for cell in cells}
        known = recipes.known_packages()
        for target in self.context.selection.targets:
            if str(target) not in tested and not any(map(target.version_of, known)):
                hint = "".join(suggestion(package, known) for package in target.chosen_packages)
                advice = hint or " Check the target. For your own tests, use `mlcompat test`."
                self._fail(str(target), f"No collected case is for a package in {target}.{advice}")

    def _fail(self, name: str, message: str) -> None:
        self.config.hook.pytest_collectreport(report=pytest.CollectReport(name, "failed", message, []))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """Outermost, because pytest-retry runs its further tries inside this hook."""
        report = yield
        # On the report, which xdist carries to the process that writes the results.
        if isinstance(item, CellItem) and item.result and (report.when == "call" or report.failed):
            report.mlcompat, item.result = item.result.to_json(), None
        report.on_host = not isinstance(item, CellItem)
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if isinstance(item, CellItem):
            same = isinstance(nextitem, CellItem) and str(nextitem.cell.target) == str(item.cell.target)
            if not same:
                self.context.runner.release_workers()
