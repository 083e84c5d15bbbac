"""The host's end of a project's own suite: one pytest process, and a new one where that cannot go on."""

from __future__ import annotations

import io
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from mlcompat.envs.environment import NO_TF32, ONE_THREAD
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.signature import COLOUR, NOWHERE
from mlcompat.model.targets import Target
from mlcompat.runner.imports import ImportWatch
from mlcompat.runner.process import Worker
from mlcompat.runner.pytest_plugins import advice_for
from mlcompat.runner.replies import Ended, Wording, death, reply_outcome
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.support.errors import MlcompatError
from mlcompat.support.secrets import without_secrets
from mlcompat.worker import wire

#: pytest's exit statuses.
_FAILED, _WRONG_USE, _NO_TESTS = 1, 4, 5
#: A project's suite runs as it would by hand, with none of the settings that mlcompat's own tests need.
_USERS_OWN = ("PYTHONWARNINGS", *ONE_THREAD, *NO_TF32)


@dataclass(frozen=True)
class SuiteCall:
    #: The working folder, and the project's root.
    folder: Path
    root: Path
    arguments: Sequence[str]
    #: Run only these of the collected tests, files and classes.
    only: Sequence[str] | None = None
    #: (k, n): run the k-th of n parts of them, counted from 0.
    part: tuple[int, int] = (0, 1)
    #: For pytest's `--lf` and `--ff`.
    last_failed: Sequence[str] = ()
    #: See `reply_outcome`.
    wording: Wording | None = None
    #: With "imports", import statements are run in place of pytest.
    session: Literal["suite", "imports"] = "suite"


def run_suite(
    runner: Runner,
    target: Target,
    call: SuiteCall,
    tested: Callable[[str, Outcome, Run], None] | None = None,
    printed: Callable[[bytes], None] | None = None,
) -> Run:
    """`tested` is called as each outcome is known, and `printed` with pytest's own output."""
    suite = _Pytest(runner, call, tested or _ignore, printed or _ignore)
    try:
        with runner.private_worker(target) as worker, runner.scratch() as scratch:
            watch = ImportWatch(target, worker.environment, call.folder, scratch / "imports")
            while suite.run_once(worker, scratch, watch):
                pass
            suite.results.shadows = watch.shadows()
            suite.results.modules = watch.modules
            suite.results.imported = watch.imported()
            suite.results.preloaded = watch.preloaded()
            suite.results.strangers = watch.strangers()
    except MlcompatError as error:
        suite.keep(WHOLE_RUN, unavailable(error))
    if not suite.results.only_listed:
        for test in suite.remaining():
            suite.keep(test, Outcome(Kind.UNAVAILABLE, detail="pytest stopped before it came to this test."))
    return suite.results


def _ignore(*_: object) -> None:
    pass


class _Pytest:
    def __init__(
        self,
        runner: Runner,
        call: SuiteCall,
        tested: Callable[[str, Outcome, Run], None],
        printed: Callable[[bytes], None],
    ) -> None:
        self.runner, self.call, self.tested, self.printed = runner, call, tested, printed
        self.results = Run()
        self._is_collected = False
        self._around = NOWHERE
        #: Files that crashed or hung as they were imported.
        self._passed_over: list[str] = []
        # Of the process that is running:
        self._unread = b""
        self._step: dict[str, Any] = {}
        self._since = 0.0
        self._end: dict[str, Any] | None = None
        self._is_poisoned = False

    def keep(self, name: str, outcome: Outcome) -> None:
        if name not in self.results.outcomes:
            self.results.outcomes[name] = outcome
            self.tested(name, outcome, self.results)

    def remaining(self) -> list[str]:
        return [test for test in self.results.tests if test not in self.results.outcomes]

    def run_once(self, worker: Worker, scratch: Path, watch: ImportWatch) -> bool:
        """Start pytest. True where it died, and a new process should go on."""
        call = self.call
        self._unread, self._step, self._end, self._is_poisoned = b"", {}, None, False
        own = [f"--override-ini=cache_dir={self._cache(scratch)}"] if call.session == "suite" else []
        self._around = self.runner.surroundings(worker.environment, call.root)
        payload = {
            "session": call.session,
            "arguments": [*call.arguments, *own],
            "folders": [str(call.root)],
            "only": self.remaining() if self._is_collected else call.only,
            "part": call.part,
            "passed_over": self._passed_over,
        }
        variables = {name: os.environ.get(name) for name in _USERS_OWN} | watch.variables
        variables |= self.runner.users_gpus()
        if call.session == "imports":
            # The injected pytest brings packages, such as `packaging`, that the target may lack.
            variables["MLCOMPAT_LENT"] = None
        request = {"call": wire.dumps(payload), "fresh": True}
        ended = self.runner.run(worker, request, folder=call.folder, variables=variables, listen=self._listen)
        if self._is_poisoned and self.remaining():
            return True
        if self._end is not None:
            self._finish(self._end, ended)
            return False
        return self._survive(ended)

    def _cache(self, scratch: Path) -> Path:
        """pytest's, one for each target, so that no target sees what another left there."""
        last_failed = scratch / "cache" / "v" / "cache" / "lastfailed"
        last_failed.parent.mkdir(parents=True, exist_ok=True)
        last_failed.write_text(json.dumps(dict.fromkeys(self.call.last_failed, True)))
        return scratch / "cache"

    def _listen(self, relayed: dict[str, bytes]) -> None:
        if "printed" in relayed:
            self.printed(relayed["printed"])
            return
        stream = io.BytesIO(self._unread + relayed["replied"])
        read = 0
        while data := wire.read_frame(stream):
            read = stream.tell()
            self._hear(wire.loads(data))
        self._unread = stream.getvalue()[read:]

    def _hear(self, message: dict[str, Any]) -> None:
        if "step" in message:
            self._step, self._since = message, time.monotonic()
        elif "reply" in message:
            name = message.get("test") or _collector(message["collector"])
            self.keep(name, self._outcome(message["reply"]))
        elif "collected" in message:
            self._step = {"step": "pytest"}
            if not self._is_collected:
                self._is_collected = True
                self.results.tests = list(dict.fromkeys(message["collected"]))
        elif "root" in message:
            self.results.root, self.results.paths = Path(message["root"]), message["paths"]
        elif "junit" in message:
            self.results.junit_xml = Path(message["junit"])
        elif "poisoned" in message:
            self._is_poisoned = True
        elif "ended" in message:
            self._end = message

    def _outcome(self, reply: dict[str, Any]) -> Outcome:
        outcome = reply_outcome(reply, self._around, self.call.wording)
        subtests = reply.get("subtests", {})
        return replace(
            outcome,
            output=without_secrets(reply.get("output", "")),
            seconds=reply.get("seconds", 0.0),
            passed_subtests=subtests.get("passed", ()),
            skipped_subtests=subtests.get("skipped", ()),
        )

    def _survive(self, ended: Ended) -> bool:
        outcome = replace(death(ended, self._step.get("step", "")), seconds=time.monotonic() - self._since)
        test, collector = self._step.get("testing"), _collector(self._step.get("collecting", ""))
        if test and test not in self.results.outcomes:
            name = test
        elif collector != WHOLE_RUN and collector not in self._passed_over:
            name = collector
            self._passed_over.append(collector)
        else:
            name = WHOLE_RUN
        self.printed(f"\n[mlcompat] {name}: {outcome}\n".encode(errors="replace"))
        self.keep(name, outcome)
        if name == WHOLE_RUN and not test:
            return False
        return bool(self.remaining()) or not self._is_collected

    def _finish(self, end: dict[str, Any], ended: Ended) -> None:
        """Whatever would make plain pytest fail must show in some outcome."""
        status, results = end["ended"], self.results
        results.only_listed = end["only_lists"]
        explained = any(o.kind == Kind.UNAVAILABLE or o.counts_as_failure for o in results.outcomes.values())
        # pytest refuses a node id whose file it could not import, or skipped.
        if status == _WRONG_USE and results.outcomes:
            explained = True
        last_words = ended.output.strip()[-400:]
        if end["start_failure"]:
            self.keep(WHOLE_RUN, self._outcome(end["start_failure"]))
        elif ended.status != 0:
            self.keep(WHOLE_RUN, death(ended, "exit"))
        elif status == _FAILED and not explained:
            self.keep(WHOLE_RUN, ended.outcome(Kind.WRONG, "pytest failed, though no test did", last_words))
        elif status not in (0, _NO_TESTS) and not explained:
            results.refused = status == _WRONG_USE
            reason = f"pytest ended with status {status}: {_gist(ended.stderr) or last_words}"
            reason = "\n".join(filter(None, [reason, advice_for(ended.output)]))
            self.keep(WHOLE_RUN, ended.outcome(Kind.UNAVAILABLE, detail=reason))


def _gist(message: str) -> str:
    """pytest says first what it was doing, and last what went wrong. A traceback may stand between."""
    lines = [line[:400] for line in COLOUR.sub("", message).splitlines() if line.strip()]
    return "\n".join(lines if len(lines) <= 6 else [*lines[:2], "...", *lines[-3:]])


def _collector(node_id: str) -> str:
    return WHOLE_RUN if node_id in ("", ".") else node_id
