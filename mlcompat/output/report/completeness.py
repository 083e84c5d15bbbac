"""Hold the results against what their run planned, and name what is missing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlcompat.model.labels import split_python
from mlcompat.model.outcome import Kind
from mlcompat.model.run import WHOLE_RUN, parents_of
from mlcompat.output.report.rows import Key, Row, python_order
from mlcompat.support.wording import escape_controls, some_of

#: Past this many, a sentence only counts its shards, targets or cases.
MOST_NAMES = 20
#: The ids of tests are long.
_MOST_TESTS = 6


@dataclass(frozen=True)
class Shortfall:
    """Targets that lack the same results."""

    targets: list[str]
    #: Whether these targets have some results.
    is_partial: bool
    #: Empty where the run did not know its cases beforehand.
    cases: tuple[str, ...]
    #: Empty where they are not known.
    tests: tuple[str, ...]
    #: Whether the run listed these tests. If not, they are those that other targets have.
    is_listed: bool

    @property
    def long_lists(self) -> list[tuple[str, Sequence[str]]]:
        """The lists that `sentence` cuts short, each after its title."""
        lists: list[tuple[str, Sequence[str], int]] = [
            ("targets", self.targets, MOST_NAMES),
            ("cases", self.cases, MOST_NAMES),
            ("tests", self.tests, _MOST_TESTS),
        ]
        return [(f"{len(names):,} {noun}", names) for noun, names, most in lists if len(names) > most]

    def sentence(self) -> str:
        targets, cases = some_of(self.targets, MOST_NAMES), some_of(self.cases, MOST_NAMES)
        if self.is_partial and cases:
            text = f"On {targets}, these cases lack results: {cases}."
        elif self.is_partial:
            text = f"Results {'are' if self.is_listed else 'may be'} missing on {targets}."
        elif cases:
            text = f"Nothing came from {targets}, where these cases were planned: {cases}."
        else:
            text = f"Nothing came from {targets}."
        if self.tests:
            which = "These tests never ran" if self.is_listed else "These tests of other targets never ran"
            text += f" {which} there: {some_of(self.tests, _MOST_TESTS)}."
        return text


@dataclass
class _Shard:
    planned: int
    #: The key, case and command of each result. The command tells apart two writers of one release.
    seen: set[tuple[Key, str, tuple[str, ...]]] = field(default_factory=set)
    #: None where its results do not say, as those of the first mlcompat do not.
    has_ended: bool | None = None
    #: The last result of each file.
    last: dict[Path, Row] = field(default_factory=dict)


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
        #: The same by the ids of the tests, where the run listed those.
        self._tests: dict[str, Counter[str]] = defaultdict(Counter)
        #: The older and the newer target of each pair that `mlcompat test` could not compare in one shard.
        self._pairs: set[tuple[str, str]] = set()
        #: By target, the tests that passed, and those that were not skipped.
        self._passed: dict[str, set[str]] = defaultdict(set)
        self._ran: dict[str, set[str]] = defaultdict(set)

    def note(self, run: dict[str, Any]) -> None:
        """Take in what the key `run` of a line says, also where that line is no test."""
        if run["shard"] not in self._shards:
            self._shards[run["shard"]] = _Shard(run["planned"])
        shard = self._shards[run["shard"]]
        shard.planned = run["planned"]
        if "ended" in run:
            shard.has_ended = shard.has_ended or run["ended"] is not None
        self._busy.update(run.get("busy", ()))
        self._pairs.update((escape_controls(old), escape_controls(new)) for old, new in run.get("pairs", ()))
        for part in run.get("contents", ()):
            cases, tests = _counts(part["cases"]), _counts(part.get("tests"))
            for target in map(escape_controls, part["targets"]):
                # The larger count stays: a case's own shard may find more tests than the others knew of.
                self._contents[target] |= cases
                self._tests[target] |= tests

    def add(self, row: Row, run: dict[str, Any], file: Path) -> None:
        """Count a result. `run` is its key of that name."""
        self.note(run)
        shard = self._shards[run["shard"]]
        shard.seen.add((row.key, row.case, row.command_words))
        shard.last[file] = row
        if not self._total and row.outcome != Kind.UNSUPPORTED:
            self._ran[row.target].add(row.test)
            if row.outcome == Kind.PASS:
                self._passed[row.target].add(row.test)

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
                if last := sorted({f"{row.test} on {row.target}" for row in shard.last.values()}):
                    sentences.append(f"It got as far as {some_of(last)}.")
        silent = self.silent_shards()
        if self._busy or not missing:
            silent = {number: name for number, name in silent.items() if number in self._busy}
        if silent:
            sentences.append(f"Nothing came from shard {some_of(list(silent.values()), MOST_NAMES)}.")
        # Results that went through a pipe do not say how their run ended.
        is_end_unknown = not self._total and any(s.has_ended is None for s in self._shards.values())
        if not sentences and is_end_unknown and not all(lack.is_partial for lack in self.shortfalls()):
            sentences.append("The run did not reach its end.")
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
        """Which targets, cases and tests lack results, as far as the run said what it planned."""
        cases_found: dict[str, Counter[str]] = defaultdict(Counter)
        tests_found: dict[str, Counter[str]] = defaultdict(Counter)
        by_case: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for (test, target, _, _), case, _ in self._seen():
            cases_found[target][case] += 1
            tests_found[target][test] += 1
            by_case[target, case][test] += 1
        # Where the run listed no tests, targets with as many tests of a case tell of each other's.
        of_case: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        for (target, case), own in by_case.items():
            of_case[case, self._contents.get(target, Counter())[case]] |= own
        # A project's own suite has no cases, and is taken to be the same on every target.
        of_suite = Counter[str]()
        for own in () if self._total else (*tests_found.values(), *self._tests.values()):
            of_suite |= own
        finished = {key[1] for shard in self._shards.values() if shard.has_ended for key, _, _ in shard.seen}
        alike: dict[tuple[bool, tuple[str, ...], tuple[str, ...], bool], list[str]] = defaultdict(list)
        for target in sorted(self._contents, key=_by_name_and_python):
            planned, listed, found = self._contents[target], self._tests[target], tests_found[target]
            cases = tuple(_lacking(planned, cases_found[target]))
            if found and not cases and (planned or target in finished):
                continue
            expected = listed or of_suite
            if planned and not listed:
                short = planned - cases_found[target]
                expected = Counter({t: n for case in short for t, n in of_case[case, planned[case]].items()})
            tests = tuple(_lacking(_tests_to_name(expected, found), found))
            if cases or tests or not found:
                alike[bool(found), cases, tests, bool(listed)].append(target)
        return [Shortfall(targets, *lack) for lack, targets in alike.items()]

    def _seen(self) -> set[tuple[Key, str, tuple[str, ...]]]:
        return set().union(*(shard.seen for shard in self._shards.values()))


def _numbers(shard: str) -> tuple[int, int]:
    number, count = shard.split("/")
    return int(number), int(count)


def _by_name_and_python(target: str) -> tuple[str, tuple[tuple[int, ...], str]]:
    name, python = split_python(target)
    return name, python_order(python)


def _counts(stored: object) -> Counter[str]:
    items = stored.items() if isinstance(stored, dict) else ()
    return Counter({escape_controls(name): count for name, count in items if isinstance(count, int)})


def _tests_to_name(expected: Counter[str], found: Counter[str]) -> Counter[str]:
    """A file or a target that was skipped or failed as a whole has one result for all its tests."""
    if WHOLE_RUN in found:
        return Counter()
    tests = (test for test in expected if not test.startswith("("))
    return Counter({test: expected[test] for test in tests if found.keys().isdisjoint(parents_of(test))})


def _lacking(planned: Counter[str], found: Counter[str]) -> Iterator[str]:
    for name, missing in sorted((planned - found).items()):
        if found[name]:
            yield f"{name} ({missing:,} of {planned[name]:,})"
        else:
            yield name
