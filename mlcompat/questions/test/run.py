"""Run a project's suite on each target, one after another or side by side."""

from __future__ import annotations

import codecs
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mlcompat.engine.subject import Suite
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.questions.test.answer import NO_TEST_RAN
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall
from mlcompat.support.files import digest, read_cached, write_atomically
from mlcompat.support.secrets import without_secrets

_LONGEST_WAITING = 10_000
#: Given the results so far, which say how pytest read its arguments.
Tested = Callable[[Target, str, Outcome, Run], None]


@dataclass(frozen=True)
class _Share:
    target: Target
    part: tuple[int, int]


class _Printer:
    """pytest's own output, a line at a time, so that no secret is cut in two. Dots are shown as they come."""

    def __init__(self, title: str, write: Callable[[str], None], *, at_once: bool) -> None:
        self._write = write
        self._at_once, self._held = at_once, f"\n[mlcompat] {title}\n"
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        self._held += self._decoder.decode(data)
        if self._at_once:
            lines, newline, rest = self._held.rpartition("\n")
            may_hold_url = ":" in rest and len(rest) < _LONGEST_WAITING
            self._print(lines + newline if may_hold_url else self._held)

    def end(self) -> None:
        self._print(self._held)

    def _print(self, text: str) -> None:
        self._held = self._held.removeprefix(text)
        self._write(without_secrets(text))


class Runs:
    def __init__(
        self,
        runner: Runner,
        root: Path,
        arguments: Sequence[str],
        tested: Tested,
        output: Callable[[str], None],
    ) -> None:
        self._runner, self._trials, self._tested, self._output = runner, Trials(runner), tested, output
        self._last_failed = runner.settings.cache / "last-failed" / f"{digest(root)}.json"
        self._call = SuiteCall(root, root, arguments, last_failed=read_cached(self._last_failed) or ())
        self._results: dict[Target, Run] = {}
        self._lock = threading.RLock()

    def run(self, targets: Sequence[Target], processes: int) -> dict[Target, Run]:
        """With more processes than targets, each target's tests are split among several."""
        parts = max(1, processes // len(targets))
        jobs = [_Share(target, (number, parts)) for target in targets for number in range(parts)]
        self._results = {target: Run() for target in targets}
        self._runner.environments.announce(targets)
        if processes == 1:
            for job, following in zip(jobs, [*targets[1:], None], strict=True):
                if following:
                    self._runner.prefetch(job.target, following, at_once=True)
                self._run(job, alone=True)
        else:
            self._run_together(jobs, processes)
        for target in targets:
            self._check(target)
        self._remember_failures()
        return self._results

    def _run_together(self, jobs: Sequence[_Share], processes: int) -> None:
        with ThreadPoolExecutor(processes) as pool:
            try:
                list(pool.map(lambda job: self._run(job, alone=False), jobs))
            except BaseException:
                self._runner.interrupt()
                raise

    def _run(self, job: _Share, *, alone: bool) -> None:
        number, parts = job.part
        title = str(job.target) if parts == 1 else f"{job.target}, part {number + 1} of {parts}"
        printer, target = _Printer(title, self._output, at_once=alone), job.target
        suite = Suite(
            replace(self._call, part=job.part), tested=partial(self._keep, target), printed=printer.add
        )
        found = self._trials.run(suite, target)
        with self._lock:
            printer.end()
            earlier = self._results[target]
            for name, outcome in found.outcomes.items():
                if name == WHOLE_RUN and earlier.outcomes.get(name, outcome).kind != outcome.kind:
                    name = "(the target)"
                self._keep(target, name, outcome, found)
                # As the trial gave it, with the versions that it may name.
                earlier.outcomes[name] = outcome
            self._results[target] = replace(
                found,
                outcomes=earlier.outcomes,
                tests=[*earlier.tests, *found.tests],
                imported=found.imported | earlier.imported,
                modules=found.modules or earlier.modules,
            )

    def _keep(self, target: Target, test: str, outcome: Outcome, so_far: Run) -> None:
        # Each part collects all files, and so meets the same errors there.
        with self._lock:
            if test not in self._results[target].outcomes:
                self._results[target].outcomes[test] = outcome
                self._tested(target, test, outcome, so_far)

    def _check(self, target: Target) -> None:
        """Note where all of a target's parts together say less than they seem to."""
        run = self._results[target]
        if run.only_listed:
            return
        if not any(outcome.kind in (*EXECUTED, Kind.UNAVAILABLE) for outcome in run.outcomes.values()):
            self._keep(target, WHOLE_RUN, NO_TEST_RAN, run)

    def _remember_failures(self) -> None:
        """For `--lf`: what failed on any target runs again on all, so that they can still be compared."""
        outcomes = [pair for results in self._results.values() for pair in results.outcomes.items()]
        failed = {test for test, o in outcomes if o.kind == Kind.UNAVAILABLE or o.counts_as_failure}
        earlier = set(self._call.last_failed) - {test for test, _ in outcomes}
        write_atomically(self._last_failed, json.dumps(sorted((earlier | failed) - {WHOLE_RUN})))
