"""Write a results file, so that it tells how its run ended even if that run is killed."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mlcompat.model.results import MAX_LINE, Result
from mlcompat.model.run import WHOLE_RUN
from mlcompat.output.places import Output
from mlcompat.support.errors import MlcompatError
from mlcompat.support.secrets import without_secrets

#: Names, each with how many tests it stands for.
_Counts = tuple[tuple[str, int], ...]


def plan_contents(
    cases: Iterable[tuple[str, str]], tests: Iterable[tuple[str, str]] = ()
) -> list[dict[str, Any]]:
    """A plan's `contents`. Each test of the whole run is given as its target with its case, and with its id.

    Where that is too long for a line, the ids are left out, and then the cases.
    """
    by_case, by_test = _counts(cases), _counts(tests)
    for ids in (by_test, {}):
        # Most targets of a package have the same tests, which are then listed once.
        alike: dict[tuple[_Counts, _Counts], list[str]] = defaultdict(list)
        for target in sorted({*by_case, *by_test}):
            alike[by_case.get(target, ()), ids.get(target, ())].append(without_secrets(target))
        contents = [
            {"targets": targets, "cases": dict(own_cases), **({"tests": dict(own_ids)} if own_ids else {})}
            for (own_cases, own_ids), targets in alike.items()
        ]
        if len(json.dumps(contents)) <= MAX_LINE // 2:
            return contents
    return plan_of_targets({*by_case, *by_test})


def _counts(pairs: Iterable[tuple[str, str]]) -> dict[str, _Counts]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for target, name in pairs:
        counts[target][name] += 1
    return {target: tuple(sorted(own.items())) for target, own in counts.items()}


def plan_of_targets(targets: Iterable[str]) -> list[dict[str, Any]]:
    """A plan's `contents` where the cases are not known, or are too many for a line."""
    return [{"targets": sorted(map(without_secrets, targets)), "cases": {}}]


def problem(name: str, message: str, plan: dict[str, Any]) -> Result:
    """A result for what went wrong outside any test, such as a file that could not be collected."""
    return Result(
        test=name,
        target="",
        writer=None,
        device="cpu",
        outcome="unavailable",
        signature=None,
        expected=False,
        seconds=0,
        verdict="error",
        message=message[:4000],
        run={**plan, "problem": True},
    )


class ResultsFile:
    """Every line is a result.

    Their `run.ended` is null, until the last one is written again with a status. Only the first
    has the plan's `run.contents` and `run.pairs`.
    """

    def __init__(self, output: Output, *, append: bool = False) -> None:
        self._path = output.path
        #: The last result, and where its line starts.
        self._last: tuple[int, Result] | None = None
        self._file = output.open(append=append)
        self._size = self._file.seek(0, os.SEEK_END) if append else 0
        self._can_rewrite = not output.is_stream
        self._has_contents = False
        #: The plan, while the last line only holds its place.
        self._begun: dict[str, Any] = {}
        #: For each target, the tests that a line has listed.
        self._listed: dict[str, set[str]] = defaultdict(set)

    def begin(self, plan: dict[str, Any]) -> None:
        """Write the plan, for a run that is killed before its first result. That result replaces it."""
        if self._can_rewrite and not self._size:
            message = "The run ended before its first result."
            self._write(problem(WHOLE_RUN, message, {**plan, "placeholder": True}), {"ended": None})
            self._begun = dict(plan)

    def add(self, result: Result, collected: Sequence[str] = ()) -> None:
        """Write it at once, so that a killed job leaves all that it had.

        `collected` are the tests of its target, where the plan could not know them.
        """
        run = self._take_back_plan() | result.run
        if self._has_contents:
            run = {key: value for key, value in run.items() if key not in ("contents", "pairs")}
        self._has_contents |= "contents" in run
        listed = self._listed[result.target]
        # A target's tests may be split into parts, each with a list of its own.
        if collected and collected[0] not in listed:
            listed.update(collected)
            own = plan_contents((), ((result.target, test) for test in collected))
            run["contents"] = [*run.get("contents", ()), *own]
        result = replace(result, run=run)
        self._last = self._size, result
        self._write(result, {"ended": None} if self._can_rewrite else {})

    def end(self, status: int) -> None:
        """Put the run's exit status into the last line."""
        self._take_back_plan()
        if self._last and self._can_rewrite:
            with self._writing():
                self._file.seek(self._last[0])
                self._write(self._last[1], {"ended": status})
                self._file.truncate()

    def close(self) -> None:
        # A failure to write has been reported already.
        with contextlib.suppress(OSError):
            self._file.close()

    def _take_back_plan(self) -> dict[str, Any]:
        """Remove the line that `begin` wrote, if it is still there."""
        plan, self._begun = self._begun, {}
        if plan:
            with self._writing():
                self._size = self._file.seek(0)
                self._file.truncate()
        return plan

    def _write(self, result: Result, ending: dict[str, int | None]) -> None:
        row = replace(result, run=result.run | ending).without_secrets().to_json()
        with self._writing():
            self._size += self._file.write(json.dumps(row).encode() + b"\n")
            self._file.flush()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._last = None
            raise MlcompatError(
                f"--results cannot write {self._path}: {error.strerror}. Free some space, "
                "or name another file."
            ) from error
