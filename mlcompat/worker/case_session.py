"""Run cases under pytest, in three generations of processes.

The first starts pytest for a folder of cases, as far as that runs none of the project's code. A fork of it
collects one case, and a fork of that runs one test.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import re
import shutil
import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Callable, NoReturn, Sequence

import pytest
from _pytest.config import default_plugins

from mlcompat.worker import calls, children, failures, own_code, raising, server, wire
from mlcompat.worker.reports import (
    PASSED,
    Reports,
    Wrapper,
    function_of,
    stand_in_for_plugin,
    temporary_folders,
)

WRITE_STEP = "written"
#: A project's ways of running and judging its own tests. A record must mean the same without them.
_CLEARED_SETTINGS = ("addopts", "filterwarnings", "required_plugins", "minversion", "log_file")

# pytest would import these as it starts, for each case anew.
for _name in default_plugins:
    importlib.import_module(f"_pytest.{_name}")
# And `tmp_path` would compile this in each test.
re.compile(r"[\W]")


def run(call: dict[str, Any]) -> NoReturn:
    """With `test`, run that one here. Otherwise list the tests, and then serve them where that is safe."""
    plugin = _Case(call)
    calls.step("import")
    try:
        for feature in call["needs"]:
            _require(feature)
    except BaseException as error:
        calls.finish(plugin.describe(error))
    own_code.watch_asserts(call["folders"])
    raising.watch()
    stand_in_for_plugin()
    sys.argv[1:] = []
    arguments = [call["file"], *call["arguments"], f"--basetemp={call['basetemp']}"]
    arguments += [
        "--import-mode=append",
        "--assert=plain",
        "--capture=no",
        "--tb=native",
        "--quiet",
        "-pno:faulthandler",
    ]
    arguments += [f"--override-ini={name}=" for name in _CLEARED_SETTINGS]
    arguments += [f"--override-ini=cache_dir={call['scratch']}/pytest/cache"]
    # pytest's own progress goes to the stream that it finds at its start.
    with open(os.devnull, "w") as silence, contextlib.redirect_stdout(silence):
        try:
            pytest.main(arguments, plugins=[plugin])
        except Exception as error:
            plugin.start_failure = {**plugin.describe(error), "fault": "broken code"}
    if plugin.start_failure:
        calls.finish({**plugin.start_failure, "in_conftest": True})
    calls.finish({"kind": "unavailable", "message": "pytest could not start", "with_output": True})


def _require(feature: str) -> None:
    first, *rest = feature.split(".")
    found = importlib.import_module(first)
    for index, name in enumerate(rest):
        path = ".".join([first, *rest[: index + 1]])
        try:
            found = getattr(found, name) if hasattr(found, name) else importlib.import_module(path)
        except ModuleNotFoundError as error:
            if error.name and not path.startswith(error.name):
                raise
            raise failures.Unsupported(f"this release has no {feature}") from error


def _threads() -> int:
    return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 0


def _traces(folder: str) -> set[object]:
    """What a fork would lack, or would share with other forks: threads, processes and files."""
    children.adopt_orphans()
    opened = set()
    for name in os.listdir("/proc/self/fd"):
        # The descriptor that listed them is closed by now.
        with contextlib.suppress(FileNotFoundError):
            opened.add(os.readlink(f"/proc/self/fd/{name}"))
    opened.discard(os.devnull)
    return {("threads", _threads()), *children.living(), *opened, *Path(folder).glob("*/*")}


class _Case(Reports):
    def __init__(self, call: dict[str, Any]) -> None:
        super().__init__(call["file"], call["folders"])
        self.call, self.stdout, self.threads = call, sys.stdout, _threads()
        #: What the process held before pytest started. None where it is not to be shared, or is already.
        self.traces = _traces(call["scratch"]) if server.current else None
        self.items: dict[str, Any] = {}
        #: The request for the one test that this process runs, and pytest's item for it.
        self.test: dict[str, Any] = {}
        self.item: Any = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Wrapper:
        """A conftest.py is the project's code, so each case loads it for itself."""
        has_conftest = any((folder / "conftest.py").exists() for folder in Path(self.module).parents)
        if has_conftest and not early_config.known_args_namespace.noconftest:
            self._share_start(early_config, args)
        yield from super().pytest_load_initial_conftests(early_config, args)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Wrapper:
        self._share_start(session.config, session.config.args)
        yield

    def _share_start(self, config: Any, args: list[str]) -> None:
        """Wait here, and go on in a new fork for each case. Unless a plugin has left a trace."""
        before, self.traces = self.traces, None
        if server.current is None or before is None or _traces(self.call["scratch"]) - before:
            return
        first = self.module
        # The import system lists the folder now, and not for each of the many cases that may be in it.
        PathFinder.find_spec(Path(first).stem, [os.path.dirname(first)])
        self.call = wire.loads(server.current.take_over())
        self.module = self.call["file"]
        calls.step("import")

        def for_this_case(arguments: Sequence[str]) -> list[str]:
            return [self.module if argument == first else argument for argument in arguments]

        args[:] = for_this_case(args)
        for options in (config.known_args_namespace, config.option):
            options.file_or_dir = [self.module]
        # It is frozen.
        given = config.invocation_params
        object.__setattr__(given, "args", tuple(for_this_case(given.args)))

    def pytest_sessionstart(self) -> None:
        sys.stdout = self.stdout

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_collect_directory(self) -> Wrapper:
        """From version 8, pytest looks at every file beside the case, which is slow among many cases."""
        folder = (yield).get_result()
        if type(folder) in (pytest.Dir, pytest.Package):
            folder.collect = functools.partial(_collect_towards, Path(self.call["file"]), folder)

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        super().pytest_exception_interact(node, call, report)
        # What the error keeps alive may crash as it is freed, and that is this test's crash.
        traceback.clear_frames(call.excinfo.tb)
        for frame, _ in traceback.walk_tb(call.excinfo.tb):
            # Reading them drops the copies that pytest's own look at them left behind.
            len(frame.f_locals)

    def not_collected(self, node_id: str, reply: dict[str, Any]) -> None:
        calls.finish({**reply, "in_conftest": "::" not in node_id and not node_id.endswith(".py")})

    def tested(self, node_id: str, reply: dict[str, Any]) -> None:
        reply["origin"] = str(getattr(sys.modules.get(self.call["module"]), "__file__", None) or "")
        calls.finish({"folders": temporary_folders(self.item), **reply, "raised": raising.caught})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> NoReturn:
        self.items = {item.nodeid.partition("::")[2]: item for item in session.items}
        listing = [_listed(name, item) for name, item in self.items.items()]
        calls.send({"tests": listing})
        if self.call["test"]:
            self.run_one(self.call["test"])
        # Threads that an import started would be missing in a child, which could hang on them.
        if server.current is None or _threads() > self.threads:
            calls.finish(PASSED)
        calls.send(PASSED)
        self.run_one(wire.loads(server.current.take_over()))

    def run_one(self, test: dict[str, Any]) -> NoReturn:
        self.test, self.item = test, self.items.get(test["name"])
        if test["writes_to"]:
            self._prepare_to_write()
        if self.item is None:
            calls.finish({"kind": "unsupported", "message": "pytest does not collect it on this release"})
        calls.step(WRITE_STEP if test["writes_to"] else function_of(self.item))
        try:
            self.item.ihook.pytest_runtest_protocol(item=self.item, nextitem=None)
        except BaseException as error:
            calls.finish({"kind": "unavailable", "message": f"pytest stopped: {error!r}"})
        calls.finish({"kind": "unavailable", "message": "pytest did not run it"})

    def _prepare_to_write(self) -> None:
        """Only `written` is wanted of the test. Its marks and other fixtures are about the reader."""
        readers = (item for item in self.items.values() if WRITE_STEP in _fixtures(item))
        self.item = self.item or next(readers, None)
        if self.item:
            for node in self.item.listchain():
                node.own_markers[:] = [
                    m for m in node.own_markers if m.name not in ("skip", "skipif", "xfail")
                ]
            others = set(inspect.signature(self.item.function).parameters) - {WRITE_STEP}
            self.item.fixturenames[:] = [name for name in self.item.fixturenames if name not in others]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Wrapper:
        is_step = fixturedef.argname == WRITE_STEP
        if is_step and self.test["reads_from"]:
            fixturedef.func = lambda *_, **__: _copy_of(self.test["reads_from"], request)
        outcome = yield
        if is_step and self.test["writes_to"] and not outcome.excinfo:
            folder = outcome.get_result()
            if not isinstance(folder, os.PathLike) or not os.path.isdir(folder):
                error = failures.BrokenCase("the `written` fixture must end with `return tmp_path`")
                calls.finish(self.describe(error))
            shutil.copytree(folder, self.test["writes_to"], dirs_exist_ok=True)
            calls.finish(PASSED)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> Wrapper:
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            pyfuncitem.obj = _returning_nothing(pyfuncitem.obj)
        yield


def _collect_towards(file: Path, folder: Any) -> list[Any]:
    """Of all that is in `folder`, only the file, or the next folder on the way to it."""
    entry = folder.path / file.relative_to(folder.path).parts[0]
    if entry == file:
        return list(folder.ihook.pytest_collect_file(file_path=file, parent=folder))
    return [folder.ihook.pytest_collect_directory(path=entry, parent=folder)]


def _fixtures(item: Any) -> list[str]:
    return list(getattr(item, "fixturenames", ()))


def _listed(name: str, item: Any) -> dict[str, Any]:
    params = item.callspec.params if hasattr(item, "callspec") else {}
    plain = (str, int, float, list, tuple, dict, type(None))
    return {
        "name": name,
        "line": (item.location[1] or 0) + 1,
        "params": {key: str(value)[:200] for key, value in params.items() if isinstance(value, plain)},
        "marks": sorted({mark.name for mark in item.iter_markers()}),
        "reads": WRITE_STEP in _fixtures(item),
    }


def _copy_of(files: str, request: Any) -> Any:
    factory = request.getfixturevalue("tmp_path_factory")
    folder = request.getfixturevalue("tmp_path") if request.scope == "function" else factory.mktemp("written")
    shutil.copytree(files, folder, dirs_exist_ok=True)
    return folder


def _returning_nothing(function: Callable[..., Any]) -> Callable[..., None]:
    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> None:
        if function(*args, **kwargs) is not None:
            raise failures.BrokenCase("the test returns a value, which checks nothing. Use `assert`")

    return checked
