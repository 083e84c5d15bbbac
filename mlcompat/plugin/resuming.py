"""For a bundle: pass over the tests that have a result already, and stop at a time limit."""

from __future__ import annotations

import time
from collections.abc import Generator
from pathlib import Path

import pytest

from mlcompat.model.results import read_results
from mlcompat.plugin.nodes import CellItem


class Resuming:
    def __init__(self, results: Path, until: float) -> None:
        self._until = until
        self._done = {(r.test, r.target, r.writer, r.device) for r in read_results(results, lambda _: None)}

    def drop_done(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if not self._is_done(item)]

    def _is_done(self, item: pytest.Item) -> bool:
        if not isinstance(item, CellItem):
            return False
        cell = item.cell
        return (cell.id, str(cell.target), cell.writer_release, cell.device) in self._done

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        if time.time() >= self._until:
            item.session.shouldstop = "the time limit was reached"
        return result
