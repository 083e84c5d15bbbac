"""Run a project's own suite in one process, as `python -m pytest` does, and report each test as it ends."""

from __future__ import annotations

import os
import sys
from typing import Any

import pytest
from _pytest.reports import CollectReport  # pytest exports it only from 7.0.

from mlcompat.worker import calls, own_code
from mlcompat.worker.reports import Reports, Wrapper, function_of, only_lists, stand_in_for_plugin


def run(call: dict[str, Any]) -> None:
    sys.path.insert(0, os.getcwd())
    sys.argv[:] = ["pytest", *call["arguments"]]
    stand_in_for_plugin()
    plugin = _Suite(call)
    calls.step("import")
    status = pytest.main(call["arguments"], plugins=[plugin])
    calls.send({"ended": int(status), "start_failure": plugin.start_failure, "only_lists": plugin.only_lists})
    calls.step("exit")


class _Suite(Reports):
    def __init__(self, call: dict[str, Any]) -> None:
        super().__init__("", call["folders"])
        self.call, self.only_lists = call, False

    def tested(self, node_id: str, reply: dict[str, Any]) -> None:
        calls.send({"test": node_id, "reply": reply})

    def not_collected(self, node_id: str, reply: dict[str, Any]) -> None:
        calls.send({"collector": node_id, "reply": reply})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        options = config.option
        options.continue_on_collection_errors = True
        # xdist's workers would run the tests out of this plugin's sight.
        if hasattr(options, "numprocesses"):
            options.numprocesses, options.dist, options.distload, options.tx = 0, "no", False, []
        # Each target would overwrite the last one's file.
        options.xmlpath = None
        calls.send({"root": str(config.rootpath), "paths": list(options.file_or_dir)})
        self.only_lists = only_lists(options)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if collector.nodeid in self.call["passed_over"]:
            return CollectReport(collector.nodeid, "passed", None, [])
        calls.step("import", collecting=collector.nodeid)
        return None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        yield
        number, count = self.call["part"]
        if self.call["only"] is not None:
            chosen = set(self.call["only"])
        else:
            # Neighbours stay together, so that few modules' fixtures are set up in two processes.
            everything = sorted(item.nodeid for item in items)
            chosen = set(
                everything[len(everything) * number // count : len(everything) * (number + 1) // count]
            )
        items[:] = [item for item in items if item.nodeid in chosen]

    def pytest_collection_finish(self, session: Any) -> None:
        calls.send({"collected": [item.nodeid for item in session.items]})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        calls.step(function_of(item), testing=item.nodeid)
        yield from super().pytest_runtest_protocol(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> Wrapper:
        """Each try of a test has the whole time limit."""
        calls.step(function_of(item), testing=item.nodeid)
        own_code.note_compared(None)
        yield

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        if op == "==":
            own_code.note_compared((left, right))
