"""Run a project's suite on each target, one after another or side by side."""

from __future__ import annotations

import codecs
import json
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import WHOLE_RUN, SuiteCall, SuiteResults, run_suite
from mlcompat.support.files import digest, read_cached, write_atomically
from mlcompat.support.secrets import without_secrets

_LONGEST_WAITING = 10_000
#: Given the results so far, which say how pytest read its arguments.
Tested = Callable[[Target, str, Outcome, SuiteResults], None]


@dataclass(frozen=True)
class _Job:
    target: Target
    part: tuple[int, int]


class _Printer:
    """pytest's own output, a line at a time, so that no secret is cut in two. Dots are shown as they come."""

    def __init__(self, title: str, *, at_once: bool) -> None:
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
        sys.stdout.write(without_secrets(text))
        sys.stdout.flush()


class Runs:
    def __init__(self, runner: Runner, root: Path, arguments: Sequence[str], tested: Tested) -> None:
        self._runner, self._tested = runner, tested
        self._last_failed = runner.settings.cache / "last-failed" / f"{digest(root)}.json"
        self._call = SuiteCall(root, root, arguments, last_failed=read_cached(self._last_failed) or ())
        self._results: dict[Target, SuiteResults] = {}
        self._lock = threading.RLock()

    def run(self, targets: Sequence[Target], processes: int) -> dict[Target, SuiteResults]:
        """With more processes than targets, each target's tests are split among several."""
        parts = max(1, processes // len(targets))
        jobs = [_Job(target, (number, parts)) for target in targets for number in range(parts)]
        self._results = {target: SuiteResults() for target in targets}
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

    def _run_together(self, jobs: Sequence[_Job], processes: int) -> None:
        with ThreadPoolExecutor(processes) as pool:
            try:
                list(pool.map(lambda job: self._run(job, alone=False), jobs))
            except BaseException:
                self._runner.interrupt()
                raise

    def _run(self, job: _Job, *, alone: bool) -> None:
        number, parts = job.part
        title = str(job.target) if parts == 1 else f"{job.target}, part {number + 1} of {parts}"
        with self._lock:
            obstacle = prove_gpu(self._runner, job.target).obstacle
        if obstacle:
            self._keep(job.target, WHOLE_RUN, obstacle, self._results[job.target])
            return
        printer = _Printer(title, at_once=alone)
        found = run_suite(
            self._runner,
            job.target,
            replace(self._call, part=job.part),
            tested=lambda test, outcome, so_far: self._keep(job.target, test, outcome, so_far),
            printed=printer.add,
        )
        with self._lock:
            printer.end()
            results = self._results[job.target]
            self._results[job.target] = replace(
                found,
                outcomes=results.outcomes,
                tests=[*results.tests, *found.tests],
                shadows=sorted({*results.shadows, *found.shadows}),
                never_imported=found.never_imported and (results.never_imported or not results.tests),
                strangers=results.strangers or found.strangers,
            )

    def _keep(self, target: Target, test: str, outcome: Outcome, so_far: SuiteResults) -> None:
        # Each part collects all files, and so meets the same errors there.
        with self._lock:
            if test not in self._results[target].outcomes:
                self._results[target].outcomes[test] = outcome
                self._tested(target, test, outcome, so_far)

    def _check(self, target: Target) -> None:
        """Note whatever makes the target's results say less than they seem to."""
        results = self._results[target]
        outcomes = results.outcomes.values()
        reason = results.strangers
        if results.shadows:
            reason = (
                f"{results.shadows[0]} shadows the target's package, so the release was not tested. Move it."
            )
        elif any(outcome.failed for outcome in outcomes) and self._runner.finds_damage([target]):
            reason = (
                "Its environment was changed while the tests ran, so their failures may not be the release's."
            )
        elif not results.only_listed and not any(o.kind in (*EXECUTED, "unavailable") for o in outcomes):
            results.is_empty = True
            reason = "No test ran."
        elif results.never_imported and results.tests and not results.only_listed:
            names = " or ".join(target.chosen_packages)
            self._runner.environments.warn(
                f"no test imported {names}, so this run says nothing about {target}"
            )
        if reason:
            name = WHOLE_RUN if WHOLE_RUN not in results.outcomes else "(the target)"
            self._keep(target, name, Outcome(Kind.UNAVAILABLE, detail=reason), results)

    def _remember_failures(self) -> None:
        """For `--lf`: what failed on any target runs again on all, so that they can still be compared."""
        outcomes = [pair for results in self._results.values() for pair in results.outcomes.items()]
        failed = {test for test, o in outcomes if o.kind == Kind.UNAVAILABLE or (o.failed and not o.excused)}
        earlier = set(self._call.last_failed) - {test for test, _ in outcomes}
        write_atomically(self._last_failed, json.dumps(sorted((earlier | failed) - {WHOLE_RUN})))
