"""The host's end of a case: pytest collects it once in a target, and each test runs in a fork of that."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class CaseCall:
    """How pytest is to collect a case."""

    file: Path
    arguments: tuple[str, ...]
    #: Where the user's own code is.
    folders: tuple[Path, ...]
    #: Features that the release must have.
    needs: tuple[str, ...]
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
class _Session:
    call: CaseCall
    folder: Path
    collected: CaseReply


#: The case that each worker collected last.
_sessions: WeakKeyDictionary[Worker, _Session] = WeakKeyDictionary()


def list_tests(runner: Runner, target: Target, call: CaseCall) -> CaseReply:
    """Raises if there is no environment."""
    fresh = must_be_fresh(target)
    return _collect(runner, _worker(runner, target, call, fresh), call, fresh).collected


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
        collected = _collect(runner, worker, call, fresh).collected
        if collected.tests is None:
            return collected
        if worker.session == call:
            request = {"call": wire.dumps(test), "fresh": False}
            ended = runner.run(worker, request, timeout=call.timeout, session=call)
            return CaseReply(call_outcome(ended), collected.tests, final_reply(ended) or {})
    with runner.scratch() as folder:
        return _start(runner, worker, call, folder, test, fresh)


def _worker(runner: Runner, target: Target, call: CaseCall, fresh: bool) -> Worker:
    modules: Sequence[str] = (*call.preload, "mlcompat.worker.case_session")
    return runner.worker(target, None if fresh else modules, pytest=True)


def _collect(runner: Runner, worker: Worker, call: CaseCall, fresh: bool) -> _Session:
    last = _sessions.get(worker)
    if last and last.call == call and (worker.session == call or not last.collected.reply.get("stays")):
        return last
    folder = Path(tempfile.mkdtemp(dir=runner.folder))
    answer = _start(runner, worker, call, folder, None, fresh)
    answer.reply["stays"] = worker.session == call
    _sessions[worker] = _Session(call, folder, answer)
    if last:
        shutil.rmtree(last.folder, ignore_errors=True)
    return _sessions[worker]


def _start(
    runner: Runner, worker: Worker, call: CaseCall, folder: Path, test: dict[str, str] | None, fresh: bool
) -> CaseReply:
    work, private = folder / "work", folder / "pytest"
    work.mkdir()
    private.mkdir()
    payload = {
        "session": "case",
        "file": str(call.file),
        "arguments": list(call.arguments),
        "folders": list(map(str, call.folders)),
        "needs": call.needs,
        "scratch": str(private),
        "test": test,
    }
    variables: dict[str, str | None] = dict.fromkeys(PYTEST_SETTINGS)
    if not call.plugins:
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    ended = runner.run(
        worker,
        {"call": wire.dumps(payload), "fresh": fresh},
        timeout=call.timeout,
        variables=variables,
        temporary=work,
        session=None if test or fresh else call,
    )
    return CaseReply(call_outcome(ended), _listing(ended), final_reply(ended) or {})


def _listing(ended: Ended) -> list[dict[str, Any]] | None:
    return next((message["tests"] for message in ended.messages() if "tests" in message), None)
