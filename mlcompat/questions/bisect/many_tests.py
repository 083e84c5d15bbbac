"""A subject that has many tests, such as a file, a folder or a case.

A search follows one test, so that no other can hide it. Tests that went the same way in every run need no
search of their own, and all searches share their runs.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from mlcompat.engine.sameness import Sameness, same
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run, parents_of
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest


class ManyTests(Followed):
    """Call `focus` once, and `follow` before each search."""

    #: Whether a test can give another result where the others do not run.
    shares_state = True

    def __init__(self, stamp: str | None) -> None:
        self._own_stamp = stamp
        self.followed = WHOLE_RUN
        self._every = False
        self._ends: list[Run] = []
        #: The tests of the ends, and those among them that differ or may differ there.
        self._names: list[str] = []
        self._differing: list[str] = []
        #: By id, each run that a search has read.
        self._runs: dict[int, Run] = {}
        #: Where all tests have run, and none has failed that a repeat would leave out.
        self._settled: set[Target] = set()

    @abstractmethod
    def run_tests(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        """With `only`, other tests need not run."""

    @abstractmethod
    def address(self, test: str) -> str:
        """As the user would type it."""

    def restated(self, outcome: Outcome, test: str, run: Run) -> Outcome:
        """A test's outcome as a search judges it."""
        return outcome

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        """All tests run on each target, and only a repeat leaves some out."""
        if target in self._settled:
            return self.run_tests(target, runner, only)
        run = self.run_tests(target, runner, None)
        if run.tests and not self._strays(run):
            self._settled.add(target)
        return run

    def focus(self, ends: Sequence[Target], trials: Trials, sameness: Sameness, *, every: bool) -> None:
        """Run everything at both ends, oldest first, and learn which tests there are to follow."""
        self._ends = both = [trials.runs(self, target)[0] for target in ends]
        self._every = every
        self._settled.update(ends)
        self._names = _names_in(both)
        self._differing = self._choose(sameness)
        tests = {test for run in both for test in run.tests}
        if every or not self._differing or not tests > set(self._differing):
            return
        self.only = self._differing
        for target, in_company in zip(ends, both, strict=True) if self.shares_state else ():
            alone = trials.run(self, target, self.only)
            if not all(same(self._outcome(alone, t), self._outcome(in_company, t)) for t in self._differing):
                self.only = None
                return

    def _choose(self, sameness: Sameness) -> list[str]:
        """The tests that need a search, or whose search would say why there can be none."""
        ends = {name: self._at_ends(name) for name in self._names}
        judged = [name for name, pair in ends.items() if all(outcome.kind in EXECUTED for outcome in pair)]
        changed = [name for name in judged if not same(*ends[name])]
        # A test that breaks says more than one that only fails in another way.
        changed.sort(key=lambda name: all(outcome.failed for outcome in ends[name]))
        doubtful = [
            name
            for name, pair in ends.items()
            if any(outcome.kind not in EXECUTED for outcome in pair)
            if any(o.counts_as_failure or (o.kind == Kind.UNAVAILABLE and not o.absent) for o in pair)
        ]
        differing = [*changed, *doubtful]
        sought = [name for name in differing if any(o.failed and sameness.finds(o) for o in ends[name])]
        # pytest passes either way where a failure is expected.
        counting = [name for name in changed if any(outcome.counts_as_failure for outcome in ends[name])]
        if sought or differing:
            return sought or [*(counting or changed), *doubtful]
        return [
            name for name, (old, new) in ends.items() if old.kind in EXECUTED and new.kind not in EXECUTED
        ]

    def follow(self, done: Collection[str]) -> None:
        """Take the next test that needs a search. With none, one that stands for all."""
        self.followed = next(iter(self.waiting(done)), None) or min(self._names, key=self._standing)
        self.name = self.address(self.followed)
        self.stamp = self._own_stamp and digest(self._own_stamp, self.followed, self.only)

    def _standing(self, name: str) -> tuple[bool, bool, bool]:
        pair = self._at_ends(name)
        return (
            any(outcome.kind not in EXECUTED for outcome in pair),
            not any(outcome.counts_as_failure for outcome in pair),
            any(outcome.excused for outcome in pair),
        )

    def waiting(self, done: Collection[str]) -> list[str]:
        """The tests that still need a search."""
        names = self._differing
        if self._every:
            runs = list(self._runs.values())
            failing = [n for n in _names_in(runs) if any(self._outcome(r, n).counts_as_failure for r in runs)]
            names = [*names, *(name for name in failing if len(set(self._course(name))) > 1)]
        return [name for name in dict.fromkeys(names) if name not in done]

    def companions(self) -> list[str]:
        """The followed test, and those that changed wherever it did."""
        course = self._course(self.followed)
        others = (name for name in self.waiting([self.followed]) if self._course(name) == course)
        return [self.followed, *others]

    def _course(self, name: str) -> list[tuple[object, bool]]:
        """Equal for tests that fail in the same runs, and change their failures in the same runs."""
        sameness = Sameness()
        outcomes = (self._outcome(run, name) for run in (*self._ends, *self._runs.values()))
        return [(sameness.state(outcome), outcome.failed) for outcome in outcomes]

    def left_out(self, searched: Collection[str]) -> dict[str, list[str]]:
        """The tests that no search spoke for and that do not simply pass, by the reason."""
        ends = {name: self._at_ends(name) for name in self._names if name not in searched}
        found = {
            "Failing at both ends": [n for n, pair in ends.items() if all(o.counts_as_failure for o in pair)],
            "Not run at both ends": [
                n for n, pair in ends.items() if any(o.kind not in EXECUTED for o in pair)
            ],
        }
        return {reason: names for reason, names in found.items() if names}

    def outcome_in(self, run: Run) -> Outcome:
        self._runs[id(run)] = run
        outcome = self._outcome(run, self.followed)
        if outcome.kind != Kind.PASS:
            return outcome
        if strays := self._strays(run):
            # This target is not good, so the search treats it as any other with a different failure.
            return self._outcome(run, strays[0])
        usual = {name for end in self._at_ends(self.followed) for name in end.skipped_subtests}
        if skipped := sorted(set(outcome.skipped_subtests) - usual):
            return Outcome(
                Kind.UNSUPPORTED, detail=f"it skips subtests that the ends run: {', '.join(skipped)}"
            )
        others = {self.address(name): self._outcome(run, name).result for name in self._failing(run)}
        return replace(outcome, failing_beside=others)

    def _failing(self, run: Run) -> list[str]:
        return [name for name in run.outcomes if self._outcome(run, name).counts_as_failure]

    def _strays(self, run: Run) -> list[str]:
        """The tests that fail here and at neither end. With `every`, those get searches of their own."""
        if self._every or not self._ends:
            return []
        return [name for name in self._failing(run) if not any(o.failed for o in self._at_ends(name))]

    def _at_ends(self, name: str) -> list[Outcome]:
        return [self._outcome(run, name) for run in self._ends]

    def _outcome(self, run: Run, name: str) -> Outcome:
        if name in run.outcomes or not (name in run.holders or (name == WHOLE_RUN and run.tests)):
            outcome = self.restated(run.outcome_of(name), name, run)
            return replace(outcome, value="") if outcome.kind == Kind.PASS else outcome
        # What failed as a whole at an end has tests here. To be collected is not yet to pass.
        inner = [self._outcome(run, test) for test in run.tests if name in (WHOLE_RUN, *parents_of(test))]
        if name == WHOLE_RUN and any(end.tests for end in self._ends):
            # Its tests have their own searches, and this one is for what goes wrong after them.
            inner = [Outcome(Kind.PASS, value="") for outcome in inner if outcome.kind in EXECUTED] or inner
        return min(
            inner, key=lambda o: (not o.counts_as_failure, o.kind != Kind.UNAVAILABLE, o.kind != Kind.PASS)
        )


def _names_in(runs: Iterable[Run]) -> list[str]:
    """Their tests, and what failed or was skipped as a whole and so has no tests to name."""
    runs = list(runs)
    tests = [test for run in runs for test in run.tests]
    holders = {holder for run in runs for holder in run.holders}
    if tests and not any(WHOLE_RUN in run.outcomes and run.tests for run in runs):
        holders.add(WHOLE_RUN)
    names = dict.fromkeys([*tests, *(name for run in runs for name in run.outcomes)])
    return [name for name in names if name not in holders] or [WHOLE_RUN]
