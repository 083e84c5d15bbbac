"""Run one cell."""

from __future__ import annotations

import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcompat.cases.cells import Cell
from mlcompat.cases.listing import Test
from mlcompat.cases.record import COLLECTION, matches
from mlcompat.cases.sessions import ask_target
from mlcompat.cases.suite import Harness, suite_tests
from mlcompat.cases.verdict import judge
from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.model.results import Result
from mlcompat.model.run import Run
from mlcompat.model.signature import Surroundings
from mlcompat.model.targets import Target
from mlcompat.runner.replies import reply_outcome
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.runner.written import writer_failed, written
from mlcompat.support.errors import MlcompatError
from mlcompat.worker import failures


class CellSubject(Subject):
    """One test of a case. An outcome that its record expects blames nothing new."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self.gpu_package = cell, cell.package
        #: Of its last run, if it came to run.
        self.result: Result | None = None
        #: An outcome after which its environments were found intact.
        self.checked: Outcome | None = None

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        outcome = execute(self._cell, runner)
        self.result = judge(self._cell, outcome, runner)
        return Run.of(outcome)

    def targets(self, target: Target) -> Sequence[Target]:
        return self._cell.targets

    def is_surprising(self, run: Run) -> bool:
        if self.checked and self.checked.result == run.outcome_of().result:
            return False
        return self.result is not None and self.result.verdict in ("failed", "error")


def execute(cell: Cell, runner: Runner) -> Outcome:
    """For a subject's `run`: nothing here checks the GPU or the environment."""
    try:
        if cell.test:
            return _run_case(cell, cell.test, runner)
        with runner.scratch() as folder:
            return _run_suite(cell, runner, folder)
    except MlcompatError as error:
        return unavailable(error)
    except OSError as error:
        return Outcome(Kind.UNAVAILABLE, detail=f"mlcompat could not use its files: {error}")


def _run_case(cell: Cell, test: Test, runner: Runner) -> Outcome:
    case, record = cell.case, cell.case.record
    if case.source and test.function in case.source.unfilled:
        line = case.source.unfilled[test.function]
        return Outcome(Kind.UNAVAILABLE, detail=f"{case.path}:{line}: {test.function} is not filled in yet.")
    if test.name == COLLECTION:
        answer = ask_target(runner, case, cell.target)
        if answer.tests == []:
            return Outcome(Kind.UNAVAILABLE, detail=f"pytest finds no test in {case.path}. Add one.")
        if answer.tests:
            # It stands for tests that could not be listed, and none of them has run.
            detail = f"{case.path} could not be collected at first, so its tests did not run. Run it again."
            return Outcome(Kind.UNAVAILABLE, detail=detail)
        return answer.outcome
    files = None
    if isinstance(cell.writer, Target):
        outcome, files = _write(cell, test, cell.writer, runner)
        if outcome.kind != Kind.PASS:
            return writer_failed(outcome, cell.writer)
    fresh = matches(test.name, record.fresh)
    answer = ask_target(runner, case, cell.target, test.name, fresh=fresh, reads_from=files)
    reason = _unlisted(cell, answer.tests or []) or _shadow(cell, answer.reply.get("origin", ""), runner)
    if reason := reason or _missing_input(cell, answer.outcome, runner):
        return replace(answer.outcome, kind=Kind.UNAVAILABLE, signature=None, detail=reason)
    if answer.outcome.skipped and matches(test.name, record.machine):
        return replace(answer.outcome, kind=Kind.UNAVAILABLE, absent=True)
    return answer.outcome


def _write(cell: Cell, test: Test, writer: Target, runner: Runner) -> tuple[Outcome, Path]:
    case = cell.case
    # In a case that is not plain, `written` may take the test's parameters.
    variant = "" if case.listed else test.name.partition("[")[2]

    def write(folder: Path) -> Outcome:
        return ask_target(runner, case, writer, test.name, writes_to=folder).outcome

    key = [case.id if case.is_built_in else case.path, variant]
    return written(runner, writer, key, write, reader=cell.target, bundled=case.is_built_in)


def _unlisted(cell: Cell, found: list[dict[str, Any]]) -> str:
    """No test that pytest finds may be dropped."""
    listed = {test.name for test in cell.case.listed or ()}
    others = [test["name"] for test in found if test["name"] not in listed]
    if not (listed and others):
        return ""
    return (
        f"pytest finds tests in {cell.case.path} that its source does not show: {', '.join(others[:5])}. "
        "Add `pytestmark = []` to the file, so that pytest is asked for its tests."
    )


def _shadow(cell: Cell, origin: str, runner: Runner) -> str:
    """`origin` is the file that the test imported as its package."""
    is_installed = Path(origin).resolve().is_relative_to(runner.settings.cache.resolve())
    if is_installed or not origin or not cell.target.managed:
        return ""
    return f"{origin} shadows {cell.package}, so the release was not tested. Move it."


def _missing_input(cell: Cell, outcome: Outcome, runner: Runner) -> str:
    """A test writes into its own folders, so no release is to blame for a file that the project lacks."""
    missing = Path(outcome.missing)
    ours = missing.is_relative_to(runner.folder) or missing.is_relative_to(runner.settings.cache)
    if outcome.lacks != "file" or ours or not missing.is_relative_to(cell.case.root):
        return ""
    return f"the case reads {missing}, which is not there. Put it there, or correct the path."


def _run_suite(cell: Cell, runner: Runner, folder: Path) -> Outcome:
    if not __debug__:
        return Outcome(Kind.UNAVAILABLE, detail="Python's asserts are turned off. Unset PYTHONOPTIMIZE.")
    harness, started = (
        Harness(runner, cell.package, cell.target, cell.writer, cell.device, folder),
        time.monotonic(),
    )
    try:
        suite_tests(cell.case.path)[cell.function](harness, **cell.params)
        outcome = Outcome(Kind.PASS)
    except Stopped as stopped:
        detail = "\n".join([stopped.outcome.detail, *getattr(stopped, "__notes__", [])])
        outcome = replace(stopped.outcome, detail=detail)
    except MlcompatError as error:
        outcome = unavailable(error)
    except Exception as error:
        reply = failures.describe(error, str(cell.case.path))
        if reply["kind"] == "error":
            # No framework runs on the host, so this is the suite's own fault.
            outcome = Outcome(Kind.UNAVAILABLE, detail=traceback.format_exc())
        else:
            outcome = reply_outcome(reply, Surroundings(work=(str(folder),)), None)
    return replace(outcome, output="".join(harness.output), seconds=time.monotonic() - started)
