"""What a run leaves behind: the results file, the closing table and the exit status."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path
from typing import Any

import pytest

from mlcompat.engine.answer import Verdict
from mlcompat.model.outcome import EXECUTED
from mlcompat.model.results import Result, result_from_json
from mlcompat.model.run import WHOLE_RUN
from mlcompat.output.places import JUNIT_XML, RESULTS, Backup, check_outputs, named_output
from mlcompat.output.report import terminal
from mlcompat.output.report.rows import Row, row_of
from mlcompat.output.results_file import ResultsFile, problem
from mlcompat.plugin.context import Context
from mlcompat.support.errors import MlcompatError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.wording import counted
from mlcompat.worker.reports import FINAL_OUTCOMES, only_lists

_OUTPUT_OPTIONS = ("mlcompat_results", "mlcompat_resume", "xmlpath")


def _junit_path(config: pytest.Config) -> str | None:
    """What pytest will open for its JUnit XML. Given /dev/stdout, it would empty a file behind that."""
    name: str | None = getattr(config.option, "xmlpath", None)
    if not name:
        return None
    path = os.path.abspath(os.path.expanduser(os.path.expandvars(name)))
    return os.path.realpath(path) if os.path.isfile(path) else path


class Reporter:
    """A pytest plugin. Under xdist it runs in the controlling process only."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._config = context.config
        self._rows: list[Row] = []
        self._file: ResultsFile | None = None
        self._write_error: MlcompatError | None = None
        self._plan: dict[str, Any] = {}
        #: How many ordinary tests ran in pytest's own Python.
        self._on_host = 0
        self._has_failure = False
        #: For each target with results, whether any test ran there.
        self._ran: dict[str, bool] = {}
        self._session: pytest.Session | None = None
        self._backup = Backup([])
        #: Whether a test or a file that could not be collected has left a result.
        self._has_results = False

    def open_outputs(self) -> None:
        """Check the files that the flags name, and empty them if tests are to run."""
        options = self._context.options
        results = named_output("--results", options.results or options.resume, RESULTS)
        junit = named_output("--junit-xml", _junit_path(self._config), JUNIT_XML)
        outputs = check_outputs([results, junit], self._inputs())
        if only_lists(self._config.option):
            return
        if not options.resume:
            self._backup = Backup.of(outputs)
            for output in outputs:
                output.clear()
        if results:
            self._file = ResultsFile(results, append=bool(options.resume))
            self._config.add_cleanup(self._file.close)

    def _inputs(self) -> list[str | Path]:
        """The files that other flags name, such as one of the project's own."""
        values = [value for name, value in vars(self._config.option).items() if name not in _OUTPUT_OPTIONS]
        return [value for value in values if isinstance(value, (str, Path)) and os.path.isfile(value)]

    def close_outputs(self, *, refused: bool) -> None:
        """Call it last of all, when pytest has written its JUnit XML."""
        if refused and not self._has_results:
            self._backup.restore()
        self._backup.close()

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collection_finish(self) -> None:
        if self._file and self._context.plan.get("planned"):
            self._file.begin(self._context.plan)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._has_results = True
            message = f"It could not be collected: {report.longrepr}"
            self._keep(problem(report.nodeid or WHOLE_RUN, message, {}))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        line = report.__dict__.pop("mlcompat", None)
        if report.outcome not in FINAL_OUTCOMES:
            return
        if line is None:
            if getattr(report, "on_host", False) and report.when == "call" and not report.skipped:
                self._on_host += 1
            return
        result = result_from_json(line)
        self._has_results = True
        self._rows.append(row_of(result))
        self._ran[result.target] = self._ran.get(result.target, False) or result.outcome in EXECUTED
        self._plan = result.run
        self._keep(result)

    def _keep(self, result: Result) -> None:
        self._has_failure |= not result.expected
        try:
            if self._file:
                self._file.add(result)
        except MlcompatError as error:
            self._file = None
            self._write_error = error
            if self._session:
                self._session.shouldstop = "the results cannot be written"

    def _why_nothing_is_shown(self) -> str:
        """Why the run shows nothing about a target, if it does not."""
        has_named_targets = bool(self._context.options.target)
        if only_lists(self._config.option):
            return ""
        if not any(self._ran.values()):
            if has_named_targets and self._on_host:
                return "No test ran in any target. To run your own tests there, use `mlcompat test`."
            if self._rows and not self._on_host:
                return "No test ran in any target, so this run shows nothing."
        elif has_named_targets and (idle := self._idle_targets()):
            return f"No test ran on {', '.join(idle)}, so this run shows nothing about that."
        return ""

    def _idle_targets(self) -> list[str]:
        """The named targets on which no test ran."""
        targets = [without_secrets(str(target)) for target in self._context.selection.targets]
        if self._is_narrowed():
            # The user may have left all of a target's tests out on purpose.
            targets = [target for target in targets if target in self._ran]
        return [target for target in targets if not self._ran.get(target)]

    def _is_narrowed(self) -> bool:
        ours, pytests = self._context.options, self._config.option
        filters = [ours.shard, ours.test, ours.package, pytests.keyword, pytests.markexpr, pytests.deselect]
        return any(filters) or getattr(pytests, "lf", False)

    def _results_explain(self, status: int) -> bool:
        """Whether a report of the results alone would show why the run did not pass."""
        no_test_ran = status == pytest.ExitCode.NO_TESTS_COLLECTED and not any(self._ran.values())
        is_out_of_time = time.time() >= self._context.options.until
        return self._has_failure or no_test_ran or is_out_of_time

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        status = int(session.exitstatus)
        reason = f"pytest ended with status {status}, which no result explains. See its output."
        if status == pytest.ExitCode.OK and self._why_nothing_is_shown():
            reason = self._why_nothing_is_shown()
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
            status = int(session.exitstatus)
        if status and not self._results_explain(status):
            self._keep(problem(WHOLE_RUN, reason, self._plan))
        try:
            if self._file:
                self._file.end(status)
        except MlcompatError as error:
            self._write_error = error
        if self._write_error:
            session.exitstatus = Verdict.UNKNOWN.exit_status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        context = self._context
        chose_targets = context.options.target or context.options.profile or context.settings.targets
        if self._rows or (self._on_host and chose_targets):
            terminalreporter.section("mlcompat")
            if self._rows:
                room = shutil.get_terminal_size((120, 24)).columns
                terminalreporter.line(terminal.render(self._rows, room))
            if self._on_host:
                tests = counted(self._on_host, "ordinary test")
                terminalreporter.line(f"{tests} ran on the host, in pytest's own Python, and in no target.")
        if self._why_nothing_is_shown() and not self._has_failure:
            terminalreporter.line(self._why_nothing_is_shown(), red=True)
        if self._write_error:
            terminalreporter.line(str(self._write_error), red=True)
