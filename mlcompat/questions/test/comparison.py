"""The closing text of `mlcompat test`: what differs between the targets, and what fails everywhere."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.targets import Commit, Target
from mlcompat.questions.test.rows import Commands, is_test
from mlcompat.runner.replies import missing_package
from mlcompat.runner.suites import SuiteResults
from mlcompat.support.tables import aligned

_WIDTH = 300
_NOT_COLLECTED = "not collected"


def _word(outcome: Outcome | None) -> str:
    if outcome is None:
        return _NOT_COLLECTED
    if outcome.excused:
        return "xfail"
    return {"unsupported": "skipped", "unavailable": "not judged"}.get(outcome.kind, outcome.kind)


def _reason(outcome: Outcome) -> str:
    text = " ".join((outcome.signature or outcome.detail).split())
    return text if len(text) <= _WIDTH or not outcome.failed else f"{text[:_WIDTH]}..."


def _state(outcome: Outcome | None) -> object:
    """Being skipped and not being collected are alike: neither ran."""
    return (outcome.identity, outcome.excused) if outcome and outcome.kind != Kind.UNSUPPORTED else None


class TargetComparison:
    def __init__(self, runs: Mapping[Target, SuiteResults], commands: Commands) -> None:
        self._all, self._commands = runs, commands
        #: A target that could not be judged is not compared, or all its tests would look changed.
        self._runs = {target: results for target, results in runs.items() if not _is_void(results)}
        names = dict.fromkeys(name for results in self._runs.values() for name in results.outcomes)
        self._rows = {name: [results.outcomes.get(name) for results in self._runs.values()] for name in names}

    def text(self) -> str:
        parts = [self._totals(), self._differences(), self._failing_everywhere(), self._problems()]
        return "\n\n".join(filter(None, parts))

    def _totals(self) -> str:
        lines = []
        for target, results in self._all.items():
            counts = Counter(_word(outcome) for outcome in results.outcomes.values())
            lines.append(
                [str(target), ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))]
            )
        return aligned(lines)

    def _changed(self) -> list[str]:
        changed = [name for name, row in self._rows.items() if len(set(map(_state, row))) > 1]
        # A file that cannot be imported shows in each of its tests.
        files = {name.partition("::")[0] for name in changed if "::" in name}
        return [name for name in changed if name not in files]

    def _differences(self) -> str:
        if len(self._runs) < 2:
            return ""
        changed = self._changed()
        if not changed:
            return f"No test differs between {' and '.join(map(str, self._runs))}."
        table = [
            ["test", *map(str, self._runs)],
            *([name, *map(_word, self._rows[name])] for name in changed),
        ]
        details = ["\n  ".join([name, *self._explained(name)]) for name in changed]
        return "\n\n".join([f"Tests that differ between targets:\n{aligned(table)}", *details])

    def _explained(self, name: str) -> Iterator[str]:
        outcomes = {target: results.outcome_of(name) for target, results in self._runs.items()}
        for target, outcome in outcomes.items():
            if outcome.kind != Kind.PASS:
                yield f"{target}: {_reason(outcome)}"
        for one, other in itertools.pairwise(outcomes):
            pair = outcomes[one], outcomes[other]
            if _state(pair[0]) == _state(pair[1]) or any(
                outcome.kind == Kind.UNAVAILABLE for outcome in pair
            ):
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

    def _failing_everywhere(self) -> str:
        changed = set(self._changed())
        lines, missing = [], set()
        for name, row in self._rows.items():
            if name not in changed and all(o and o.failed and not o.excused for o in row) and row[0]:
                lines.append(f"  {name}: {_reason(row[0])}")
                missing |= {row[0].missing} if row[0].lacks == "package" else set()
        if not lines:
            return ""
        title = "Tests that fail on every target:" if len(self._runs) > 1 else "Tests that fail:"
        hints = [
            f"The tests import {missing_package(name, 'with --with')}." for name in sorted(missing) if name
        ]
        return "\n".join([title, *lines, *hints])

    def _problems(self) -> str:
        tests: dict[tuple[str, str], list[str]] = defaultdict(list)
        for target, results in self._all.items():
            for name, outcome in results.outcomes.items():
                if outcome.kind == Kind.UNAVAILABLE:
                    tests[str(target), outcome.detail].append(name)
        lines = []
        for (label, reason), names in tests.items():
            more = f" and {len(names) - 1} more" if names[1:] else ""
            place = f"{label}, {names[0]}{more}" if is_test(names[0]) else label
            lines.append(f"  {place}: {reason}")
        return "\n".join(["Not judged:", *lines]) if lines else ""


def _is_void(results: SuiteResults) -> bool:
    unjudged = any(not is_test(name) and o.kind == Kind.UNAVAILABLE for name, o in results.outcomes.items())
    return unjudged and not results.is_empty
