"""The pytest plugin that cases and projects' suites share: it turns pytest's reports into replies.

It runs under whatever pytest a target has, from 6.2 on, so its hooks use the oldest spelling.
"""

from __future__ import annotations

import os
import sys
import types
from collections import defaultdict
from typing import Any, Generator, Sequence

import pytest

from mlcompat.worker import failures

Wrapper = Generator[None, Any, None]
_MAX_FURTHER_FAILURES = 20
PASSED = {"kind": "pass", "value": None}
#: A plugin that runs a test again gives the earlier try's report some other outcome, such as "rerun".
FINAL_OUTCOMES = ("passed", "failed", "skipped")
_HOST_FLAGS = (
    "target",
    "profile",
    "package",
    "device",
    "shard",
    "results",
    "test",
    "writer",
    "index-url",
    "find-links",
    "torch-backend",
)
_HOST_SWITCHES = ("builtin", "offline", "full-install")


def stand_in_for_plugin() -> None:
    """A project's conftest.py may load mlcompat's plugin, and its settings may give that plugin's flags."""

    def pytest_addoption(parser: Any) -> None:
        for name in _HOST_FLAGS:
            parser.addoption(f"--{name}", dest=f"mlcompat_{name}")
        for name in _HOST_SWITCHES:
            parser.addoption(f"--{name}", dest=f"mlcompat_{name}", action="store_true")

    plugin: Any = types.ModuleType("mlcompat.plugin", "PYTEST_DONT_REWRITE")
    plugin.pytest_addoption = pytest_addoption
    sys.modules[plugin.__name__] = plugin


def only_lists(options: Any) -> bool:
    """Whether pytest was asked to print something, and to run no test."""
    names = (
        "collectonly",
        "help",
        "version",
        "markers",
        "showfixtures",
        "show_fixtures_per_test",
        "cacheshow",
    )
    return any(getattr(options, name, None) for name in names)


def function_of(item: Any) -> str:
    return str(getattr(item, "originalname", None) or item.name)


def _skip(report: Any) -> dict[str, Any]:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    if reason.startswith("Skipped: "):
        reason = reason[len("Skipped: ") :]
    return {"kind": "unsupported", "message": reason, "skipped": True}


def _unexplained(report: Any) -> dict[str, Any]:
    """A failure with no exception, such as a strict xfail that passed."""
    text = str(report.longrepr)
    return {"kind": "wrong", "type": "Failed", "message": text.partition("\n")[0], "traceback": text}


def _of_doctest(error: Any) -> BaseException:
    """doctest's own errors name only the whole text, not the example that failed."""
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]
    if type(error).__name__ == "DocTestFailure":
        detail = f"Expected:\n{error.example.want}Got:\n{error.got}"
        return failures.Wrong(f">>> {error.example.source.strip()}", detail)
    found: BaseException = error.exc_info[1] if type(error).__name__ == "UnexpectedException" else error
    return found


def _subtest(report: Any) -> str:
    context = getattr(report, "context", None)
    if context is None:
        return ""
    parts = [context.msg, *(f"{name}={value}" for name, value in context.kwargs.items())]
    return ", ".join(str(part) for part in parts if part is not None)


class _Test:
    """What pytest has reported of one test, over all its tries."""

    def __init__(self) -> None:
        self.reply: dict[str, Any] = {}
        self.seconds = 0.0
        self.is_finished = False
        #: By outcome, their names.
        self.subtests: dict[str, list[str]] = defaultdict(list)

    def add(self, report: Any, described: dict[str, Any] | None) -> None:
        """The first failure gives the kind. Later ones, of subtests or of the teardown, go with it."""
        if hasattr(report, "context"):
            self.subtests[report.outcome].append(_subtest(report)[:200])
        has_failed = self.reply.get("kind") in ("wrong", "error") and not self.reply.get("excused")
        if report.failed:
            failure = {**(described or _unexplained(report)), "subtest": _subtest(report)}
            if not has_failed:
                self.reply = {**failure, "output": _captured(report), "also": []}
            elif described and len(self.reply["also"]) < _MAX_FURTHER_FAILURES:
                self.reply["also"].append(failure)
        elif has_failed:
            return
        elif report.skipped and hasattr(report, "wasxfail"):
            self.reply = _expected_failure(report, described)
        elif report.skipped:
            self.reply = _skip(report)
        elif report.passed and report.when == "call":
            self.reply = dict(PASSED)


class Reports:
    """A subclass says what to do with each test's reply, and with what could not be collected."""

    def __init__(self, module: str, folders: Sequence[str]) -> None:
        self.module, self.folders = module, folders
        #: Why pytest could not start, if a conftest.py is the reason.
        self.start_failure: dict[str, Any] | None = None
        #: By node id, the tests whose replies are not sent yet.
        self._tests: dict[str, _Test] = defaultdict(_Test)
        #: The item that pytest is running, and how many failures it had counted before.
        self._running: Any = None
        self._failures_before = 0
        #: The last report of an error.
        self._report: Any = None
        self._collection_error: dict[str, Any] | None = None

    def tested(self, node_id: str, reply: dict[str, Any]) -> None:
        raise NotImplementedError

    def not_collected(self, node_id: str, reply: dict[str, Any]) -> None:
        raise NotImplementedError

    def describe(self, error: BaseException) -> dict[str, Any]:
        # pytest wraps what goes wrong in an import.
        while type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
            error = error.__cause__
        reply = failures.describe(_of_doctest(error), self.module, self.folders)
        if isinstance(error, SyntaxError) and str(error.filename).startswith(tuple(self.folders)):
            reply["fault"] = "broken code"
        return reply

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self.start_failure = self.describe(error)
            # pytest raises this one itself, for a plugin that a conftest.py asks for.
            if type(error).__name__ != "ConftestImportFailure" and self.start_failure.get("missing"):
                self.start_failure["fault"] = "missing package"

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if call.when == "collect":
            self._collection_error = self.describe(call.excinfo.value)
        elif report is not self._report and hasattr(self._report, "mlcompat_reply"):
            # pytest-retry logs the last try's failure in the first try's report.
            self._report.mlcompat_reply = self._describe_call(node, call)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.not_collected(report.nodeid, self._collection_error or _unexplained(report))
        elif report.skipped:
            self.not_collected(report.nodeid, _skip(report))
        self._collection_error = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        """A plugin may start and finish the test several times in here, so its reply waits for the end."""
        self._running, self._failures_before = item, item.session.testsfailed
        yield
        self._running = self._report = None
        self._send_finished()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        test = self._tests[nodeid]
        test.is_finished = False
        # An earlier try's failure, such as a subtest's, stands for as long as pytest counts it.
        if self._running is None or self._running.session.testsfailed == self._failures_before:
            test.reply = {}
            test.subtests.clear()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        outcome = yield
        if call.excinfo:
            self._report = outcome.get_result()
            self._report.mlcompat_reply = self._describe_call(item, call)

    def _describe_call(self, item: Any, call: Any) -> dict[str, Any]:
        marked = (getattr(item, name, None) for name in ("obj", "cls"))
        return {
            **self.describe(call.excinfo.value),
            "expected_by_unittest": any(hasattr(one, "__unittest_expecting_failure__") for one in marked),
            "folders": temporary_folders(item),
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._tests[report.nodeid]
        test.seconds += report.duration
        if report.outcome in FINAL_OUTCOMES:
            test.add(report, report.__dict__.pop("mlcompat_reply", None))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._tests[nodeid].is_finished = True
        # A plugin with a loop of its own runs tests without the hook above.
        if self._running is None:
            self._send_finished()

    def _send_finished(self) -> None:
        for node_id in [node_id for node_id, test in self._tests.items() if test.is_finished]:
            test = self._tests.pop(node_id)
            reply = test.reply or {"kind": "unavailable", "message": "pytest did not call it"}
            self.tested(node_id, {**reply, "seconds": test.seconds, "subtests": dict(test.subtests)})


def temporary_folders(item: Any) -> list[str]:
    values = getattr(item, "funcargs", None) or {}
    return [os.fspath(values["tmp_path"])] if "tmp_path" in values else []


def _captured(report: Any) -> str:
    return "".join(text for _, text in report.sections)[-20_000:]


def _expected_failure(report: Any, described: dict[str, Any] | None) -> dict[str, Any]:
    if described and described["expected_by_unittest"]:
        # unittest ran it, and pytest keeps only that it failed.
        return {"kind": "wrong", "signature": "an expected failure", "traceback": "", "excused": True}
    if described is None or described["type"] == "XFailed":
        # It was called off, so nothing is known about what it would do.
        return {"kind": "unsupported", "message": f"xfail: {report.wasxfail}", "skipped": True}
    return {**described, "fault": "", "excused": True}
