"""pytest's view of a case and of a cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from mlcompat.cases.catalogue import Projects, load_case
from mlcompat.cases.cells import Cell, cells_of
from mlcompat.cases.sessions import prepared
from mlcompat.model.outcome import Kind
from mlcompat.model.results import Result
from mlcompat.plugin.context import Context
from mlcompat.support.errors import MlcompatError
from mlcompat.support.secrets import without_secrets

#: pytest would act on these itself, where the target has done so already.
_ACTIVE_MARKS = (
    "skip",
    "skipif",
    "xfail",
    "parametrize",
    "usefixtures",
    "filterwarnings",
    "timeout",
    "flaky",
)


class CaseFile(pytest.File):
    def __init__(self, *, context: Context, projects: Projects, **options: Any) -> None:
        super().__init__(**options)
        self.context, self._projects = context, projects

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        context = self.context
        try:
            case = load_case(self.path, context.settings, projects=self._projects)
            selection = context.selection_for(case)
            cells = cells_of(case, selection)
            # A shard prepares only its own cells, once it knows them.
            if not case.is_built_in and context.shard[1] == 1 and not context.options.unprepared:
                cells = prepared(cells, selection, context.runner)
        except MlcompatError as error:
            raise self.CollectError(without_secrets(str(error))) from error
        package = case.record.package
        is_left_out = package and not any(target.version_of(package) for target in selection.targets)
        if is_left_out and not case.is_built_in and context.speaks:
            context.say(f"warning: {case.address} is not run, since no --target has {package}")
        # So that -k finds a folder's name wherever the suites are installed.
        self.extra_keyword_matches.update(Path(case.id).parts)
        yield from nodes_for(self, cells, context)


class _Class(pytest.Collector):
    """A class of tests, so that a node id can name one of them."""

    def __init__(self, *, cells: Sequence[Cell], depth: int, context: Context, **options: Any) -> None:
        super().__init__(**options)
        self._cells, self._depth, self._context = cells, depth, context

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        return nodes_for(self, self._cells, self._context, self._depth)


def nodes_for(
    parent: pytest.Collector, cells: Sequence[Cell], context: Context, depth: int = 0
) -> Iterator[pytest.Item | pytest.Collector]:
    classes: dict[str, list[Cell]] = {}
    for cell in cells:
        name, *inner = cell.function.split("::")[depth:]
        if inner:
            classes.setdefault(name, []).append(cell)
        else:
            name += _suffix(cell)
            # Spelt out, or pytest 9.2 would not see the parameters in it, and --lf would not find it again.
            node_id = f"{parent.nodeid}::{name}"
            yield CellItem.from_parent(parent, name=name, nodeid=node_id, cell=cell, context=context)
    for name, own in classes.items():
        yield _Class.from_parent(parent, name=name, cells=own, depth=depth + 1, context=context)


def _suffix(cell: Cell) -> str:
    """`[params,from WRITER,cuda@TARGET]`. The scheduler groups by what follows the @."""
    parts = [cell.name[len(cell.function) + 1 : -1]]
    if cell.writer:
        parts.append(f"from {cell.writer}")
    if cell.target.cuda:
        parts.append("cuda")
    return f"[{','.join(filter(None, parts))}@{cell.target}]"


class CellItem(pytest.Item):
    def __init__(self, *, cell: Cell, context: Context, **options: Any) -> None:
        super().__init__(**options)
        self.cell, self.context = cell, context
        self.result: Result | None = None
        self.detail = ""
        for mark in cell.test.marks if cell.test else ():
            if mark not in _ACTIVE_MARKS:
                self.config.addinivalue_line("markers", f"{mark}: a mark of a case")
                self.add_marker(mark)

    def setup(self) -> None:
        # It runs here because only a failed set-up shows as an error, which a broken environment must.
        outcome, self.result = self.context.run(self.cell)
        if not self.result.expected:
            self.detail = outcome.detail if outcome.failed else ""
        if outcome.kind != Kind.PASS:
            self.add_report_section("call", "output of the target", outcome.output)
        facts = {
            "target": self.result.target,
            "outcome": str(outcome.kind),
            "signature": outcome.signature or "",
        }
        self.user_properties += facts.items()
        if self.result.verdict == "error":
            pytest.fail(self.result.message, pytrace=False)

    def runtest(self) -> None:
        assert self.result is not None
        if self.result.verdict == "skipped":
            raise pytest.skip.Exception(self.result.message, _use_item_location=True)
        if self.result.verdict == "known":
            pytest.xfail(self.result.message)
        # pytest-retry calls a test even after its set-up failed.
        if self.result.verdict in ("failed", "error"):
            pytest.fail(f"{self.result.message}\n\n{self.detail}".strip(), pytrace=False)

    def _initrequest(self) -> None:
        """pytest-retry calls this to reset any test's fixtures. A cell's are in its target."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.cell.test.line - 1 if self.cell.test else 0, self.name
