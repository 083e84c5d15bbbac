"""Write a results file, so that it tells how its run ended even if that run is killed."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from mlcompat.model.results import MAX_LINE, Result
from mlcompat.output.places import Output
from mlcompat.support.errors import MlcompatError
from mlcompat.support.secrets import without_secrets


def plan_contents(tests: Iterable[tuple[str, str]]) -> list[dict[str, Any]]:
    """A plan's `contents`, from the target and the case's name of each test that the whole run has."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for target, case in tests:
        counts[target][case] += 1
    # Most targets of a package have the same tests, which are then listed once.
    alike: dict[tuple[tuple[str, int], ...], list[str]] = defaultdict(list)
    for target in sorted(counts):
        alike[tuple(sorted(counts[target].items()))].append(without_secrets(target))
    contents = [{"targets": targets, "cases": dict(cases)} for cases, targets in alike.items()]
    if len(json.dumps(contents)) > MAX_LINE // 2:
        return plan_of_targets(counts)
    return contents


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
    has `run.contents` and `run.pairs`.
    """

    def __init__(self, output: Output, *, append: bool = False) -> None:
        self._path = output.path
        #: The last result, and where its line starts.
        self._last: tuple[int, Result] | None = None
        self._file = output.open(append=append)
        self._size = self._file.seek(0, os.SEEK_END) if append else 0
        self._can_rewrite = not output.is_stream
        self._has_contents = False

    def add(self, result: Result) -> None:
        """Write it at once, so that a killed job leaves all that it had."""
        if self._has_contents:
            result = replace(
                result, run={k: v for k, v in result.run.items() if k not in ("contents", "pairs")}
            )
        self._has_contents |= "contents" in result.run
        self._last = self._size, result
        self._write(result, {"ended": None} if self._can_rewrite else {})

    def end(self, status: int) -> None:
        """Put the run's exit status into the last line."""
        if self._last and self._can_rewrite:
            with self._writing():
                self._file.seek(self._last[0])
                self._write(self._last[1], {"ended": status})
                self._file.truncate()

    def close(self) -> None:
        # A failure to write has been reported already.
        with contextlib.suppress(OSError):
            self._file.close()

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
