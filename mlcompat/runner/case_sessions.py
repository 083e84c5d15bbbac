"""The host's end of a case.

pytest starts once for a folder of cases. A fork of that collects a case, and a fork of that runs each test.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from mlcompat.envs.environment import PYTEST_SETTINGS
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.runner.process import Worker
from mlcompat.runner.replies import Ended, call_outcome, final_reply
from mlcompat.runner.runner import Runner, must_be_fresh
from mlcompat.worker import wire

_BASETEMP = "pytest/tmp"


@dataclass(frozen=True)
class CaseCall:
    """How pytest is to collect a case."""

    file: Path
    arguments: tuple[str, ...]
    #: Where the user's own code is.
    folders: tuple[Path, ...]
    #: Features that the release must have.
    needs: tuple[str, ...]
    #: The first is the package under test.
    preload: tuple[str, ...]
    timeout: float | None
    #: Whether the target's pytest plugins are loaded.
    plugins: bool


@dataclass(frozen=True)
class CaseReply:
    outcome: Outcome
    #: The tests that pytest found, or None where it could not collect the case.
    tests: list[dict[str, Any]] | None
    #: The worker's description of what went wrong.
    reply: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Start:
    """A pytest that has started, and waits for cases."""

    call: CaseCall
    session: int
    #: What it printed belongs to each case's output.
    ended: Ended

    def suits(self, call: CaseCall) -> bool:
        """pytest looks for its settings from the case's folder."""
        same = replace(self.call, file=call.file, preload=call.preload, timeout=call.timeout)
        return call == same and call.file.parent == self.call.file.parent


@dataclass(frozen=True)
class _Collected:
    call: CaseCall
    answer: CaseReply
    #: None where each test must collect the case again.
    session: int | None
    start: _Start | None
    folder: Path
    #: Whether pytest made its base folder for `tmp_path` while it collected. The tests then share that.
    has_basetemp: bool
    #: The next test collects it again.
    is_forgotten: bool = False


#: The case that each worker collected last.
_last: WeakKeyDictionary[Worker, _Collected] = WeakKeyDictionary()


def forget_collected() -> None:
    """Make the next test import its case anew."""
    for worker, last in list(_last.items()):
        _last[worker] = replace(last, is_forgotten=True)


def list_tests(runner: Runner, target: Target, call: CaseCall) -> CaseReply:
    """Raises if there is no environment."""
    fresh = must_be_fresh(target)
    return _collect(runner, _worker(runner, target, call, fresh), call, fresh).answer


def run_test(
    runner: Runner,
    target: Target,
    call: CaseCall,
    name: str,
    *,
    fresh: bool = False,
    reads_from: Path | None = None,
    writes_to: Path | None = None,
) -> CaseReply:
    """With `writes_to`, only the test's `written` fixture runs. With `reads_from`, that stands in for it."""
    fresh = fresh or must_be_fresh(target)
    worker = _worker(runner, target, call, fresh)
    test = {"name": name, "reads_from": os.fspath(reads_from or ""), "writes_to": os.fspath(writes_to or "")}
    reply = _run_once(runner, worker, call, test, fresh)
    if reply.outcome.kind == Kind.TIMEOUT and not fresh and worker.has_threads:
        return _run_once(runner, worker, call, test, fresh=True)
    return reply


def _run_once(runner: Runner, worker: Worker, call: CaseCall, test: dict[str, str], fresh: bool) -> CaseReply:
    if not fresh:
        case = _collect(runner, worker, call, fresh)
        if case.answer.tests is None:
            return case.answer
        if case.session:
            request = {"call": wire.dumps(test), "fresh": False}
            ended = runner.run(worker, request, timeout=call.timeout, session=case.session)
            if not case.has_basetemp:
                # Or the next test would begin by removing it.
                runner.trash.put(case.folder / _BASETEMP)
            return CaseReply(call_outcome(ended), case.answer.tests, final_reply(ended) or {})
    with runner.scratch() as folder:
        _furnish(folder)
        return _answer(_ask(runner, worker, call, folder, test=test, fresh=fresh))


def _worker(runner: Runner, target: Target, call: CaseCall, fresh: bool) -> Worker:
    modules: Sequence[str] = (*call.preload, "mlcompat.worker.case_session")
    return runner.worker(target, None if fresh else modules, pytest=True)


def _collect(runner: Runner, worker: Worker, call: CaseCall, fresh: bool) -> _Collected:
    last = _last.get(worker)
    if last and not last.is_forgotten and last.call == call and last.session in (None, *worker.sessions):
        return last
    start = last.start if last else None
    if last and start and start.session in worker.sessions and start.suits(call) and not fresh:
        # The started pytest knows the folder by its path, so a new one takes the same path.
        folder = last.folder
        worker.return_to(start.session)
        runner.trash.put(folder)
        _furnish(folder)
    else:
        start, folder = None, runner.new_folder()
        _furnish(folder)
        ended = _ask(runner, worker, call, folder, fresh=fresh)
        if last:
            runner.trash.put(last.folder)
        if worker.sessions and final_reply(ended) is None:
            start = _Start(call, worker.sessions[-1], ended)
    if start:
        ended = _ask(runner, worker, call, folder, session=start.session)
        ended = replace(
            ended, stdout=start.ended.stdout + ended.stdout, stderr=start.ended.stderr + ended.stderr
        )
    own = worker.sessions[1:] if start else worker.sessions
    has_basetemp = (folder / _BASETEMP).exists()
    _last[worker] = _Collected(call, _answer(ended), own[0] if own else None, start, folder, has_basetemp)
    return _last[worker]


def _furnish(folder: Path) -> None:
    for name in ("work", "pytest"):
        (folder / name).mkdir(parents=True)


def _ask(
    runner: Runner,
    worker: Worker,
    call: CaseCall,
    folder: Path,
    *,
    test: dict[str, str] | None = None,
    fresh: bool = False,
    session: int | None = None,
) -> Ended:
    payload = {
        "session": "case",
        "file": str(call.file),
        "arguments": list(call.arguments),
        "folders": list(map(str, call.folders)),
        "needs": call.needs,
        "module": next(iter(call.preload), ""),
        "scratch": str(folder),
        "basetemp": str(folder / _BASETEMP),
        "test": test,
    }
    variables: dict[str, str | None] = dict.fromkeys(PYTEST_SETTINGS)
    if not call.plugins:
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return runner.run(
        worker,
        {"call": wire.dumps(payload), "fresh": fresh, "may_stay": not (test or fresh)},
        timeout=call.timeout,
        variables=variables,
        temporary=folder / "work",
        session=session,
    )


def _answer(ended: Ended) -> CaseReply:
    tests = next((message["tests"] for message in ended.messages if "tests" in message), None)
    return CaseReply(call_outcome(ended), tests, final_reply(ended) or {})
