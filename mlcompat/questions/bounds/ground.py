"""Run the project's suite on points of one Python's ladders."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from mlcompat.engine.chance import repeats
from mlcompat.engine.edges import Point
from mlcompat.engine.evidence import name_in, outcome_in
from mlcompat.engine.leads import leads_in
from mlcompat.engine.sameness import Sameness, same
from mlcompat.engine.second_try import beside_todays, held_against
from mlcompat.engine.subject import Suite
from mlcompat.engine.trials import Flaky, Trials
from mlcompat.envs.index import Published
from mlcompat.envs.projects.additions import Additions
from mlcompat.envs.request import request_for
from mlcompat.envs.solver import Unsolvable
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.recipes import package_name
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Release, Releases, Target

#: By package.
Versions = Mapping[str, str]


@dataclass(frozen=True)
class Bench:
    """What all runs share."""

    trials: Trials
    suite: Suite
    additions: Additions
    cuda: bool
    allows_failing: bool

    def target(self, versions: Versions, python: str) -> Target:
        releases = tuple(Release(*pair) for pair in sorted(versions.items()))
        return self.additions.to(Releases(releases, cuda=self.cuda, python=f"=={python}.*"))

    def targets(self, versions: Versions, python: str) -> Iterator[Target]:
        """The releases beside the usual dependencies, and then beside others, for a second try."""
        yield (first := self.target(versions, python))
        if first.local.lock:
            yield (first := replace(first, local=replace(first.local, lock=None)))
        if other := beside_todays(first, self.trials.runner.environments):
            yield other


class Ladders:
    """The ground of one search. Each ladder starts at its oldest release, or each at its newest."""

    def __init__(
        self,
        bench: Bench,
        python: str,
        ladders: Mapping[str, Sequence[Published]],
        heads: Mapping[str, Sequence[str]],
        *,
        from_oldest: bool,
    ) -> None:
        """`heads` name each package's distribution, with its extras."""
        self.bench, self.python, self.from_oldest, self._heads = bench, python, from_oldest, heads
        self._releases = ladders
        self.ladders = {name: [Version(r.version).public for r in ladder] for name, ladder in ladders.items()}
        self._fitted: dict[tuple[tuple[str, int], ...], Point | None] = {}
        self._followed: list[str] = []
        #: Why the last point that fits nothing does not.
        self.conflict = ""

    def order(self) -> dict[str, list[tuple[int, float]]]:
        """By date. Where the index has none, by how far along its ladder a release is."""
        is_dated = all(release.day for ladder in self._releases.values() for release in ladder)
        found = {}
        for name, ladder in self._releases.items():
            days = [int((r.day or "").replace("-", "")) if is_dated else 0 for r in ladder]
            # A patch of an old series may be younger than the next series.
            days = days[::-1] if self.from_oldest else days
            days = list(itertools.accumulate(days, min))
            days = days[::-1] if self.from_oldest else [-day for day in days]
            found[name] = [(day, position / len(ladder)) for position, day in enumerate(days)]
        return found

    def versions(self, point: Point) -> dict[str, str]:
        return {name: self.ladders[name][position] for name, position in (self.fit(point) or point).items()}

    def fit(self, point: Point, exactly: str = "") -> Point | None:
        """The package `exactly` does not move."""
        key = (*sorted(point.items()), (exactly, 0))
        if key not in self._fitted:
            self._fitted[key] = fitted = self._solve(point, exactly)
            if fitted:
                self._fitted.setdefault((*sorted(fitted.items()), ("", 0)), fitted)
        return self._fitted[key]

    def _solve(self, point: Point, exactly: str) -> Point | None:
        environments = self.bench.trials.runner.environments
        request = request_for(self.bench.target({}, self.python))
        wanted = []
        for name, position in point.items():
            ladder = self.ladders[name][position : position + 1 if name == exactly else None]
            others = {
                Version(r.version).public for r in environments.resolver.index_for(request).releases(name)
            }
            low, high = sorted([Version(ladder[0]), Version(ladder[-1])])
            gaps = [f"!={version}" for version in sorted(others - {*ladder}) if low < Version(version) < high]
            wanted += [",".join([f"{head}>={low}", f"<={high}", *gaps]) for head in self._heads[name]]
        try:
            solved = environments.resolver.lowest_or_highest(
                request, wanted, self.python, lowest=self.from_oldest
            )
        except Unsolvable as error:
            self.conflict = str(error)
            return None
        versions = {package_name(name): Version(version).public for name, version in solved.items()}
        return {name: self.ladders[name].index(versions[name]) for name in point}

    def whole(self, point: Point) -> Run:
        """The run of all tests that counts: the first with no failure, or else that with the fewest."""
        runs = []
        for target in self.bench.targets(self.versions(point), self.python):
            runs.append(self.bench.trials.runs(self.bench.suite, target)[0])
            if not self._failures_in(runs[-1]):
                break
        return min(runs, key=lambda run: (not run.tests, len(self._failures_in(run)) - len(run.tests)))

    def _failures_in(self, run: Run) -> list[str]:
        has_not_started = run.outcome_of().kind == Kind.UNAVAILABLE and not run.tests
        return [WHOLE_RUN] if has_not_started else held_against(run)

    def failures(self, point: Point) -> list[str]:
        failing = self._failures_in(self.whole(point))
        self._followed = list(dict.fromkeys([*failing, *self._followed]))
        return failing

    def tried(self, point: Point, test: str) -> tuple[Target, Run, Outcome]:
        """The first try in which it passes, or else the last that could be judged."""
        tries = []
        for target in self.bench.targets(self.versions(point), self.python):
            run = self.bench.trials.runs(self.bench.suite, target, holding=[test], only=self._only(test))[0]
            tries.append((target, run, self._read(run, test)))
            if tries[-1][2].kind == Kind.PASS:
                break
        return next((each for each in reversed(tries) if each[2].kind != Kind.UNAVAILABLE), tries[0])

    def _only(self, test: str) -> list[str]:
        return list(dict.fromkeys([test, *self._followed]))

    def _read(self, run: Run, test: str) -> Outcome:
        outcome = outcome_in(run, name_in(run, test))
        if outcome.counts_as_failure or outcome.kind in (Kind.PASS, Kind.UNAVAILABLE):
            return outcome
        # As in `test`, a test may be skipped on older releases, but must not vanish on newer ones.
        return Outcome(Kind.PASS if self.from_oldest else Kind.UNAVAILABLE, detail=outcome.detail)

    def passes(self, point: Point, test: str) -> bool | None:
        if self.fit(point) is None:
            return None
        kind = self.tried(point, test)[2].kind
        # Where the run cannot even start, the search goes on to where it does. No release is blamed for that.
        return None if kind == Kind.UNAVAILABLE and test != WHOLE_RUN else kind == Kind.PASS

    def leads(self, point: Point, test: str) -> list[str]:
        _, run, outcome = self.tried(point, test)
        return leads_in(outcome, run.modules or {name: [name.replace("-", "_")] for name in self.ladders})

    def tries_between(self, edge: Point, far: Point, test: str) -> int:
        """The same failure at both ends is most likely the test's own."""
        if self.fit(far) and not same(self.tried(edge, test)[2], self.tried(far, test)[2]):
            return 7
        return 0 if self.bench.allows_failing else 3

    def is_steady(self, good: Point, bad: Point, test: str) -> bool:
        (passing, _, _), (failing, _, outcome) = self.tried(good, test), self.tried(bad, test)
        read, sameness = partial(self._read, test=test), Sameness.by_family()
        try:
            for target, times in repeats(failing, passing) if outcome.failed else ():
                again = self.bench.trials.steady(
                    self.bench.suite, target, times, read, sameness, holding=[test], only=[test]
                )
                if again.kind == Kind.UNAVAILABLE:
                    return False
        except Flaky:
            return False
        return True
