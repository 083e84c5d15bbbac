"""Merge results files into one run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.model.results import Result, read_results
from mlcompat.output.report.completeness import Planned, Shortfall
from mlcompat.output.report.marks import RANK
from mlcompat.output.report.rows import Key, Row, row_of
from mlcompat.support.errors import UsageError
from mlcompat.support.wording import escape_controls

_LONGEST_PROBLEM = 500


@dataclass(frozen=True)
class Merged:
    """All that some results files hold."""

    #: In an order that does not depend on the files or the shards.
    rows: list[Row]
    #: Why results are missing.
    gaps: list[str]
    #: Which ones are, where their run said what it planned.
    shortfalls: list[Shortfall]
    #: Warnings that leave the results whole.
    notes: list[str]


def results_files(paths: Sequence[Path]) -> list[Path]:
    """Each file once. A folder stands for the .jsonl files below it."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path} holds no .jsonl file. Give files written by --results.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def merge(files: Sequence[Path]) -> Merged:
    """Read the files. Raises UsageError for one that holds something other than results."""
    merger = _Merger()
    for path in files:
        merger.read(path)
    return merger.finish()


class _Merger:
    def __init__(self) -> None:
        self._rows: dict[Key, Row] = {}
        self._plans: dict[str, Planned] = {}
        self._disputed: set[Key] = set()
        self._empty_files: list[Path] = []
        self._gaps: list[str] = []
        self._notes: list[str] = []
        self._has_unplanned = False

    def read(self, path: Path) -> None:
        cuts: list[str] = []
        count = 0
        has_unplanned = False
        for result in read_results(path, cuts.append):
            count += 1
            if result.run.get("problem"):
                self._note_problem(result)
                continue
            row = row_of(result)
            self._keep(row)
            if "plan" in result.run:
                self._plan_of(result).add(row, result.run, path)
            else:
                has_unplanned = True
        self._has_unplanned |= has_unplanned
        if not count and not cuts:
            self._empty_files.append(path)
        for cut in cuts:
            if count and not has_unplanned:
                # The plan says whether the cut lost anything: a second try may have made it up.
                self._notes.append(f"{cut}.")
            else:
                self._gaps.append(f"{cut}.")

    def _note_problem(self, result: Result) -> None:
        if "plan" in result.run:
            self._plan_of(result).note(result.run)
            if result.run.get("placeholder"):
                # The plan says what is missing: a second try may have made it up.
                return
        message = " ".join(result.message.split())[:_LONGEST_PROBLEM]
        self._gaps.append(f"{result.test}: {message}")

    def _plan_of(self, result: Result) -> Planned:
        name = result.run["plan"]
        if name not in self._plans:
            self._plans[name] = Planned(result.run["total"])
        return self._plans[name]

    def _keep(self, row: Row) -> None:
        """Of two results for one test the worse stays, so that a second try cannot hide a failure."""
        other = self._rows.setdefault(row.key, row)
        if other is row:
            return
        if (other.mark, other.signature) != (row.mark, row.signature):
            self._disputed.add(row.key)
        self._rows[row.key] = min(other, row, key=_precedence)

    def finish(self) -> Merged:
        gaps = []
        shortfalls = []
        idle_shards = 0
        for _, plan in sorted(self._plans.items()):
            if gap := plan.gap():
                gaps.append(gap)
                shortfalls += plan.shortfalls()
            else:
                idle_shards += len(plan.silent_shards())
        # With more shards than targets, some have nothing to run and leave an empty file.
        if len(self._empty_files) > idle_shards:
            for path in self._empty_files:
                gaps.append(f"{path} holds no results; its job may have ended before any.")
        gaps += dict.fromkeys(self._gaps)
        return Merged(
            rows=[self._rows[key] for key in sorted(self._rows)],
            gaps=list(map(escape_controls, gaps)),
            shortfalls=shortfalls,
            notes=list(map(escape_controls, [*self._notes, *self._remarks()])),
        )

    def _remarks(self) -> Iterator[str]:
        if self._disputed:
            test, target, _, _ = min(self._disputed)
            yield (
                f"The files disagree on {len(self._disputed):,} of the results, such as {test} on {target}. "
                "The worse one is shown."
            )
        if self._has_unplanned:
            yield "Some results do not say what their run planned, so a missing shard would go unnoticed."


def _precedence(row: Row) -> tuple[int, str, tuple[str, ...], str, tuple[str, ...], int]:
    """The worse comes first. The rest only makes the choice independent of the files' order."""
    return RANK[row.mark], row.signature, row.message_lines, row.environment, row.command_words, row.kind_rank
