"""What a bisect follows along a line: a subject with one outcome for each target."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from mlcompat.engine.sameness import same
from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target


class Followed(Subject):
    """A subclass gives `run`, and whatever else differs."""

    name = ""
    #: A digest of all that the outcome is known to depend on, besides the target. None where that is unknown.
    stamp: str | None = None
    #: The tests that a probe needs. None for all.
    only: Sequence[str] | None = None

    def equip(self, target: Target) -> Target:
        """The target with all that this needs."""
        return target

    def outcome_in(self, run: Run) -> Outcome:
        """`unsupported` and `unavailable` leave the target unjudged."""
        return run.outcome_of()

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        """The command that runs it on one target. `flags` are the install flags in effect."""
        return []


def outcome_of_all(outcomes: Sequence[Outcome]) -> Outcome:
    """The first failure. A pass says little where another test could not run, since that may be the one."""
    failures = (outcome for outcome in outcomes if outcome.failed)
    others = (outcome for outcome in outcomes if outcome.kind != Kind.PASS)
    return next(failures, None) or next(others, outcomes[0])


def tests_to_follow(
    old: Mapping[str, Outcome], new: Mapping[str, Outcome], warn: Callable[[str], None], *, every: bool
) -> list[str]:
    """Choose by both ends' results, so that no other test can hide the one that changed."""
    judged = [test for test in old if old[test].kind in EXECUTED and new[test].kind in EXECUTED]
    changed = [test for test in judged if not same(old[test], new[test])]
    # A test that breaks says more than one that only fails in another way.
    changed.sort(key=lambda test: old[test].failed and new[test].failed)
    if changed and not every:
        if changed[1:]:
            warn(f"{len(changed) - 1} more tests differ between the ends, such as {changed[1]}")
        return changed[:1]
    unjudged = [test for test in old if test not in judged]
    suspects = [test for test in unjudged if old[test].failed or new[test].failed]
    suspects += [test for test in unjudged if Kind.UNAVAILABLE in (old[test].kind, new[test].kind)]
    if suspects and not changed:
        return suspects[:1]
    if unjudged and judged:
        warn(f"{len(unjudged)} tests did not run at both ends and are not followed, such as {unjudged[0]}")
    passing = [test for test in judged if test not in changed and not old[test].failed]
    return [*changed, *passing] or judged or list(old)
