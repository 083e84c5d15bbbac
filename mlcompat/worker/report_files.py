"""Tell the reports of pytest and its plugins from what the tests write, so that they can leave the copy.

No plugin is known by name. A report is a path that a flag for output names, one that any flag names and that
is written outside the tests, or whatever an installed plugin writes after the last test.
"""

from __future__ import annotations

import os
import re
import sys
from typing import Any

import pytest

from mlcompat.worker import own_code
from mlcompat.worker.reports import Wrapper

_FOR_OUTPUT = re.compile(
    r"report|output|result|artifact|allure|basetemp|(\b|_)(out|log|html|debug)(file|dir|\b|_)"
)


def plugins() -> list[object]:
    """None where the tests run in the user's own folder."""
    guard = sys.modules.get("mlcompat_guard")
    return [_ReportFiles(guard, os.environ["MLCOMPAT_COPY"])] if guard else []


class _ReportFiles:
    def __init__(self, guard: Any, top: str) -> None:
        self._guard, self._top, self._process = guard, top, os.getpid()
        self._folder = os.getcwd()
        self._arguments: list[str] = []
        #: The paths that flags name, and those of them that are for output.
        self._named: set[str] = set()
        self._outputs: set[str] = set()
        self._noted: set[tuple[str, str]] = set()
        self._depth, self._has_ended = 0, False
        guard.listeners.append(self._is_report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, args: list[str]) -> Wrapper:
        """Only here do the arguments include `addopts` and PYTEST_ADDOPTS."""
        self._arguments = args
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        words, paths = list(map(str, self._arguments)), getattr(config.option, "file_or_dir", None) or ()
        for word, following in zip(words, [*words[1:], "-"]):
            flag, equals, value = word.partition("=")
            takes_following = not following.startswith("-") and following not in paths
            if flag.startswith("--") and (equals or takes_following):
                self._name(flag, value if equals else following)
        # A setting may give these too, and `--debug` has a default.
        if not config.getoption("log_file", None) and config.pluginmanager.has_plugin("logging"):
            self._name("log", config.getini("log_file") or "")
        if isinstance(config.getoption("debug", None), str):
            self._name("debug", config.option.debug)
        if config.getoption("basetemp", None):
            # pytest makes only the last folder of it.
            os.makedirs(os.path.dirname(os.path.abspath(config.option.basetemp)), exist_ok=True)
        yield

    def _name(self, flag: str, value: str) -> None:
        # The prefix is that of `--cov-report=xml:PATH`.
        path = os.path.realpath(os.path.expanduser(re.sub(r"^[\w-]+:", "", value)))
        if value and not f"{self._folder}/".startswith(f"{path}/"):
            self._named.add(path)
            if _FOR_OUTPUT.search(flag):
                self._outputs.add(path)
                self._note("report", path)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        self._depth += 1
        yield
        self._depth -= 1

    pytest_runtest_setup = pytest_runtest_teardown = pytest_make_collect_report = pytest_runtest_call

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Wrapper:
        yield
        self._has_ended = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Wrapper:
        self._has_ended = True
        yield

    def _is_report(self, path: str) -> bool:
        if os.getpid() != self._process or "/__pycache__" in path:
            return False
        if _is_under(path, self._outputs):
            return True
        if self._depth:
            if path in self._named:
                self._note("left", path)
            return False
        is_named = _is_under(path, self._named) if self._has_ended else path in self._named
        # A page's styles and images lie beside it, and may be written before the tests.
        beside_pages = {os.path.dirname(page) for page in self._outputs if page.endswith(".html")}
        if is_named or ((self._has_ended or _is_under(path, beside_pages)) and self._is_by_plugin()):
            self._note("file", path)
            return True
        return False

    def _is_by_plugin(self) -> bool:
        """Not by the project's code, and not by a thread or an exit handler that a test left behind."""
        files, frame = [], sys._getframe()
        while frame.f_back:
            files.append(frame.f_code.co_filename)
            frame = frame.f_back
        return any("/pluggy/" in file for file in files) and not any(
            own_code.is_own(file, [self._top]) for file in files
        )

    def _note(self, kind: str, path: str) -> None:
        if path.startswith(f"{self._top}/") and (kind, path) not in self._noted:
            self._noted.add((kind, path))
            self._guard.note(f"{self._top}.reports", f"{kind} {path}")


def _is_under(path: str, places: set[str]) -> bool:
    return any(path == place or path.startswith(f"{place}/") for place in places)
