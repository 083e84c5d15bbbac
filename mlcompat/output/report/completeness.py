"""Hold the results against what their run planned, and name what is missing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mlcompat.model.outcome import Kind
from mlcompat.output.report.rows import Key, Row, split_python
from mlcompat.support.wording import escape_controls, some_of

#: Past this many, a sentence only counts its shards, targets or cases.
MOST_NAMES = 20


@dataclass(frozen=True)
class Shortfall:
    """Targets that lack results of the same cases."""

    targets: list[str]
    #: Empty where the run did not know its cases beforehand.
    cases: list[str]
    #: Whether these targets have some results.
    is_partial: bool

    @property
    def is_long(self) -> bool:
        """Whether `sentence` leaves names out."""
        return max(len(self.targets), len(self.cases)) > MOST_NAMES

    def sentence(self) -> str:
        targets, cases = some_of(self.targets, MOST_NAMES), some_of(self.cases, MOST_NAMES)
        if self.is_partial:
            return f"On {targets}, these cases lack results: {cases}."
        if cases:
            return f"Nothing came from {targets}, where these cases were planned: {cases}."
        return f"Nothing came from {targets}."


@dataclass
class _Shard:
    planned: int
    #: The key, case and command of each result. The command tells apart two writers of one release.
    seen: set[tuple[Key, str, tuple[str, ...]]] = field(default_factory=set)
    #: None where its results do not say, as those of the first mlcompat do not.
    has_ended: bool | None = None


class Planned:
    """One selection of tests, which may have been run in shards."""

    def __init__(self, total: int) -> None:
        self._total = total
        #: By "K/N".
        self._shards: dict[str, _Shard] = {}
        #: The numbers of the shards that have tests, where the results say so.
        self._busy: set[int] = set()
        #: For each target, how many tests of each case were planned.
        self._contents: dict[str, Counter[str]] = defaultdict(Counter)
        #: The older and the newer target of each pair that `mlcompat test` could not compare in one shard.
        self._pairs: set[tuple[str, str]] = set()
        #: By target, the tests that passed, and those that were not skipped.
        self._passed: dict[str, set[str]] = defaultdict(set)
        self._ran: dict[str, set[str]] = defaultdict(set)

    def add(self, row: Row, run: dict[str, Any]) -> None:
        """Count a result. `run` is its key of that name."""
        if run["shard"] not in self._shards:
            self._shards[run["shard"]] = _Shard(run["planned"])
        shard = self._shards[run["shard"]]
        shard.planned = run["planned"]
        shard.seen.add((row.key, row.case, row.command_words))
        if "ended" in run:
            shard.has_ended = shard.has_ended or run["ended"] is not None
        self._busy.update(run.get("busy", ()))
        self._pairs.update((escape_controls(old), escape_controls(new)) for old, new in run.get("pairs", ()))
        if not self._total and row.outcome != Kind.UNSUPPORTED:
            self._ran[row.target].add(row.test)
            if row.outcome == Kind.PASS:
                self._passed[row.target].add(row.test)
        for part in run.get("contents", ()):
            cases = Counter({escape_controls(case): count for case, count in part["cases"].items()})
            for target in part["targets"]:
                # The larger count stays: a case's own shard may find more tests than the others knew of.
                self._contents[escape_controls(target)] |= cases

    def silent_shards(self) -> dict[int, str]:
        """The shards that left no result, by their number."""
        count = max(_numbers(name)[1] for name in self._shards)
        heard = set(map(_numbers, self._shards))
        return {number: f"{number}/{count}" for number in range(1, count + 1) if (number, count) not in heard}

    def gap(self) -> str:
        """How much is missing and from which shards. Empty where nothing is."""
        missing = max(0, self._total - len(self._seen()))
        sentences = []
        if missing:
            sentences.append(f"{missing:,} of {self._total:,} planned results are missing.")
        for name in sorted(self._shards, key=_numbers):
            shard = self._shards[name]
            subject = "The run" if name == "1/1" else f"Shard {name}"
            if len(shard.seen) < shard.planned and (missing or self._busy):
                sentences.append(f"{subject} stopped after {len(shard.seen):,} of {shard.planned:,}.")
            elif shard.has_ended is False:
                sentences.append(f"{subject} did not reach its end.")
        silent = self.silent_shards()
        if self._busy or not missing:
            silent = {number: name for number, name in silent.items() if number in self._busy}
        if silent:
            sentences.append(f"Nothing came from shard {some_of(list(silent.values()), MOST_NAMES)}.")
        return " ".join([*sentences, *self._not_run_again()])

    def _not_run_again(self) -> Iterator[str]:
        lost: dict[str, set[str]] = defaultdict(set)
        for old, new in self._pairs:
            if self._ran[new] and split_python(old)[1] == split_python(new)[1]:
                lost[new] |= self._passed[old] - self._ran[new]
        for target, tests in sorted(lost.items()):
            if tests:
                yield (
                    f"These passed on an older target, and did not run on {target}: "
                    f"{some_of(sorted(tests))}. If that is intended, give --allow-skips to `mlcompat test`."
                )

    def shortfalls(self) -> list[Shortfall]:
        """Which targets and cases lack results, as far as the run said what it planned."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for (_, target, _, _), case, _ in self._seen():
            found[target][case] += 1
        alike: dict[tuple[bool, tuple[str, ...]], list[str]] = defaultdict(list)
        for target in sorted(self._contents):
            cases = tuple(_lacking(self._contents[target], found[target]))
            is_partial = bool(found[target])
            if cases or not is_partial:
                alike[is_partial, cases].append(target)
        return [Shortfall(targets, list(cases), is_partial) for (is_partial, cases), targets in alike.items()]

    def _seen(self) -> set[tuple[Key, str, tuple[str, ...]]]:
        return set().union(*(shard.seen for shard in self._shards.values()))


def _numbers(shard: str) -> tuple[int, int]:
    number, count = shard.split("/")
    return int(number), int(count)


def _lacking(planned: Counter[str], found: Counter[str]) -> Iterator[str]:
    for case, missing in sorted((planned - found).items()):
        if found[case]:
            yield f"{case} ({missing:,} of {planned[case]:,})"
        else:
            yield case
