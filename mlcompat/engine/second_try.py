"""A release is red only for its own fault.

The dependencies of its release date may not work with each other, or on this machine. So a failure is tried
again beside other ones before the release is blamed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from mlcompat.engine.chance import repeats
from mlcompat.engine.evidence import name_in, outcome_in
from mlcompat.engine.sameness import Sameness
from mlcompat.engine.subject import Subject
from mlcompat.engine.trials import Flaky, Trials
from mlcompat.envs.manager import Environments
from mlcompat.model.outcome import EXECUTED, Kind
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.support.errors import MlcompatError


def beside_todays(target: Target, environments: Environments) -> Target | None:
    """The same releases and Python with today's dependencies. None where that would change nothing."""
    if not target.takes_own_lock:
        return None
    try:
        lock = environments.plan(target).lock
        if not lock.day:
            return None
        other = replace(target, day=str(date.today()), python=f"=={lock.python}.*")
        return other if environments.plan(other).lock.digest != lock.digest else None
    except MlcompatError:
        return None


def held_against(run: Run) -> list[str]:
    """The tests and files that failed. The whole run is among them where it could not even start."""
    names = [name for name, outcome in run.outcomes.items() if outcome.counts_as_failure]
    whole = run.outcome_of()
    has_not_started = not run.modules or run.refused
    return [WHOLE_RUN] if whole.kind == Kind.UNAVAILABLE and not whole.absent and has_not_started else names


def is_cured(trials: Trials, subject: Subject, target: Target, first: Run, other: Target) -> bool:
    """Whether something that failed in the run `first` of the target passes on `other`, and not by chance."""
    failing = held_against(first)
    if failing == [WHOLE_RUN] and not first.outcome_of().failed:
        return any(outcome.kind in EXECUTED for outcome in trials.runs(subject, other)[0].outcomes.values())
    # All tests, since one may need those before it.
    again = trials.runs(subject, other)[0]
    cured = {first.outcomes[n].signature: n for n in failing if outcome_in(again, n).kind == Kind.PASS}
    names = list(cured.values())[:3]
    return any(_is_steady(trials, subject, target, other, name, names) for name in names)


def _is_steady(
    trials: Trials,
    subject: Subject,
    bad: Target,
    good: Target,
    name: str,
    only: Sequence[str],
) -> bool:
    read, sameness = partial(outcome_in, name=name), Sameness.by_family()
    alone = trials.runs(subject, good, 2, holding=[name], only=only)[1]
    holding = [name] if read(alone).kind == Kind.PASS else None
    try:
        for target, times in repeats(bad, good, len(only)):
            # The first run on the bad side was not one of these.
            count = times - (target == bad)
            outcome = trials.steady(subject, target, count, read, sameness, holding=holding, only=only)
            if not (outcome.failed if target == bad else outcome.kind == Kind.PASS):
                return False
    except Flaky:
        return False
    return True


def is_no_worse(first: Run, second: Run) -> bool:
    """Whether all that passed in the first run passes in the second, and fewer things fail.

    A failure that turns into a skip is not cured, and must not be lost.
    """
    passed = (name for name, outcome in first.outcomes.items() if outcome.kind == Kind.PASS)
    if not all(outcome_in(second, name_in(second, name)).kind == Kind.PASS for name in passed):
        return False
    now = [outcome_in(second, name_in(second, name)) for name in held_against(first)]
    cured = [outcome for outcome in now if outcome.kind == Kind.PASS]
    return bool(cured) and len(cured) + sum(outcome.counts_as_failure for outcome in now) == len(now)
