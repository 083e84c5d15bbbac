"""The answer of `test`: what differs between the targets, and what fails everywhere."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.engine.sameness import same
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.results import Result
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Commit, Target
from mlcompat.questions.test.doubts import IMPORTS, SKIPS
from mlcompat.questions.test.rows import Commands, is_test
from mlcompat.runner.replies import missing_package
from mlcompat.support.tables import aligned

NO_TEST_RAN = Outcome(Kind.UNAVAILABLE, detail="No test ran.")
_WIDTH = 300
_NOT_COLLECTED = "not collected"


def _word(outcome: Outcome | None) -> str:
    if outcome is None:
        return _NOT_COLLECTED
    if outcome.excused:
        return "xfail"
    return {Kind.UNSUPPORTED: "skipped", Kind.UNAVAILABLE: "not judged"}.get(outcome.kind, outcome.kind)


def _reason(outcome: Outcome) -> str:
    text = " ".join((outcome.signature or outcome.detail).split())
    return text if len(text) <= _WIDTH or not outcome.failed else f"{text[:_WIDTH]}..."


def _differ(one: Outcome | None, other: Outcome | None) -> bool:
    """Being skipped and not being collected are alike: neither ran."""
    first, second = (
        outcome if outcome and outcome.kind != Kind.UNSUPPORTED else None for outcome in (one, other)
    )
    if first and second:
        return first.excused != second.excused or not same(first, second)
    return first is not second


class SuiteAnswer(Answer):
    """How the project's own tests did on each target."""

    def __init__(self, runs: Mapping[Target, Run], results: Sequence[Result], commands: Commands) -> None:
        self.runs, self._commands = runs, commands
        #: One for each test on each target, as in a results file.
        self.results = results
        #: pytest was asked only to collect.
        self.only_listed = all(run.only_listed for run in runs.values())
        #: A target that could not be judged is not compared, or all its tests would look changed.
        self._runs = {target: run for target, run in runs.items() if not _is_void(run)}
        names = dict.fromkeys(name for run in self._runs.values() for name in run.outcomes)
        names = {name: None for name in names if name not in (SKIPS, IMPORTS)}
        self._rows = {name: [run.outcomes.get(name) for run in self._runs.values()] for name in names}
        changed = [
            name for name, row in self._rows.items() if any(_differ(row[0], other) for other in row[1:])
        ]
        # A file that cannot be imported shows in each of its tests.
        files = {name.partition("::")[0] for name in changed if "::" in name}
        #: The tests whose results differ between targets.
        self.differing = [name for name in changed if name not in files]

    @property
    def verdict(self) -> Verdict:
        """`green`, `red`, `unknown` or `no tests`; `refused` where no target's pytest took the arguments."""
        outcomes = [outcome for run in self.runs.values() for outcome in run.outcomes.values()]
        if self.runs and all(run.refused for run in self.runs.values()):
            return Verdict.REFUSED
        if any(outcome.counts_as_failure for outcome in outcomes):
            return Verdict.RED
        if all(run.outcomes.get(WHOLE_RUN) == NO_TEST_RAN for run in self.runs.values()):
            return Verdict.NO_TESTS
        return Verdict.UNKNOWN if any(o.kind == Kind.UNAVAILABLE for o in outcomes) else Verdict.GREEN

    def sections(self) -> Iterator[Section]:
        if not self.only_listed:
            yield Section("", self._totals().splitlines())
            yield from self._differences()
            yield from self._failing_everywhere()
            yield from self._problems()

    def _json(self) -> object:
        results = [result.to_json() for result in self.results]
        return {"verdict": self.verdict, "differing": self.differing, "results": results}

    def _totals(self) -> str:
        lines = []
        for target, results in self.runs.items():
            counts = Counter(_word(o) for name, o in results.outcomes.items() if name not in (SKIPS, IMPORTS))
            lines.append(
                [str(target), ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))]
            )
        return aligned(lines)

    def _differences(self) -> Iterator[Section]:
        if self.differing:
            table = [
                ["test", *map(str, self._runs)],
                *([n, *map(_word, self._rows[n])] for n in self.differing),
            ]
            yield Section("", ["Tests that differ between targets:", *aligned(table).splitlines()])
            yield from (Section(name, list(self._explained(name))) for name in self.differing)
        elif len(self._runs) > 1:
            yield Section("", [f"No test differs between {' and '.join(map(str, self._runs))}."])

    def _explained(self, name: str) -> Iterator[str]:
        outcomes = {target: results.outcome_of(name) for target, results in self._runs.items()}
        for target, outcome in outcomes.items():
            if outcome.kind != Kind.PASS:
                yield f"{target}: {_reason(outcome)}"
        for one, other in itertools.pairwise(outcomes):
            pair = outcomes[one], outcomes[other]
            if not _differ(*pair) or any(outcome.kind == Kind.UNAVAILABLE for outcome in pair):
                continue
            if one.changed_packages or other.changed_packages:
                # A search among releases would take this code for the release whose version it has.
                if isinstance(one, Commit) or isinstance(other, Commit):
                    yield "`mlcompat bisect --repo CLONE` finds the commit."
                continue
            skips = any(outcome.kind not in EXECUTED for outcome in pair)
            results = self._runs[one] if self._runs[one].root else self._runs[other]
            commands = self._commands.bisect(name, one, other, results, skips=skips)
            yield from (f"Find the release: {command}" for command in commands)
            if not commands:
                yield f"{one} and {other} are not two releases of one package, so there is nothing to bisect."

    def _failing_everywhere(self) -> Iterator[Section]:
        changed = set(self.differing)
        lines, missing = [], set()
        for name, row in self._rows.items():
            if name not in changed and all(o and o.counts_as_failure for o in row) and row[0]:
                lines.append(f"  {name}: {_reason(row[0])}")
                missing |= {row[0].missing} if row[0].lacks == "package" else set()
        if not lines:
            return
        title = "Tests that fail on every target:" if len(self._runs) > 1 else "Tests that fail:"
        hints = [
            f"The tests import {missing_package(name, 'with --with')}." for name in sorted(missing) if name
        ]
        yield Section("", [title, *lines, *hints])

    def _problems(self) -> Iterator[Section]:
        tests: dict[tuple[str, str], list[str]] = defaultdict(list)
        for target, results in self.runs.items():
            for name, outcome in results.outcomes.items():
                if outcome.kind == Kind.UNAVAILABLE:
                    tests[str(target), outcome.detail].append(name)
        lines = []
        for (label, reason), names in tests.items():
            more = f" and {len(names) - 1} more" if names[1:] else ""
            place = f"{label}, {names[0]}{more}" if is_test(names[0]) else label
            lines += f"{place}: {reason}".splitlines()
        if lines:
            yield Section("Not judged:", lines)


def _is_void(results: Run) -> bool:
    whole = [o for name, o in results.outcomes.items() if not is_test(name) and name not in (SKIPS, IMPORTS)]
    unjudged = any(outcome.kind == Kind.UNAVAILABLE for outcome in whole)
    return unjudged and results.outcomes.get(WHOLE_RUN) != NO_TEST_RAN
