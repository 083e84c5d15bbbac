"""What keeps all bounds from being called true, though no release is blamed for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from mlcompat.engine.evidence import not_run_again
from mlcompat.model.outcome import Kind
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.questions.bounds.answer import BoundsAnswer
from mlcompat.questions.bounds.ground import End
from mlcompat.support.wording import and_more, counted, some_of


def note_doubts(
    answer: BoundsAnswer,
    ends: Sequence[End],
    passed: Mapping[str, str],
    *,
    allows_failing: bool,
    allows_skips: bool,
) -> None:
    """`passed` has, for each test that passed in any run, the releases of that run."""
    answer.flaky = sorted({test for end in ends for test in end.edge.flaky})
    hopeless = {test: end for end in ends for test in sorted(end.edge.hopeless) if test != WHOLE_RUN}
    answer.failing_everywhere = everywhere = sorted(hopeless.keys() - passed.keys())
    doubts = []
    if everywhere and not allows_failing:
        doubts.append(
            f"{and_more(everywhere)} passed on none of the releases that were tried "
            f"({hopeless[everywhere[0]].run.outcome_of(everywhere[0])}). "
            "Fix them, mark them xfail, deselect them, or give --allow-failing."
        )
    for test in [test for test in hopeless if test in passed][:3]:
        end = hopeless[test]
        doubts.append(
            f"{test} fails on Python {end.ground.python} ({end.run.outcome_of(test)}), and no release that "
            f"the project allows was found to cure it there. It passes on {passed[test]}."
        )
    if answer.flaky:
        doubts.append(f"{and_more(answer.flaky)} is flaky, so no release is blamed for it.")
    doubts += [doubt for end in ends for doubt in (*_not_judged(end), *_others_at_fault(end))]
    floors, newest = ([end.run for end in ends if end.ground.from_oldest == old] for old in (True, False))
    if floors and newest:
        answer.skipped_on_floors = list(not_run_again(newest[0], floors[0]))
        doubts += () if allows_skips else _lost(floors[0], newest[0], answer.skipped_on_floors)
    answer.doubts += dict.fromkeys(doubts)


def _not_judged(end: End) -> Iterator[str]:
    run = end.run
    unjudged = {name: outcome for name, outcome in run.outcomes.items() if outcome.kind == Kind.UNAVAILABLE}
    if WHOLE_RUN in end.edge.hopeless:
        yield f"The tests do not run on Python {end.ground.python}: {run.outcome_of()}"
    elif unjudged:
        yield f"{and_more(list(unjudged))} could not be judged. {next(iter(unjudged.values())).detail}"
    elif not any(outcome.kind == Kind.PASS for outcome in run.outcomes.values()):
        yield "No test passed, so nothing was measured."


def _others_at_fault(end: End) -> Iterator[str]:
    """On the newest releases, that is what a new install gets."""
    lock = end.ground.counted(end.edge.point)[0].local.lock
    for test, rescue in end.ground.rescues:
        if rescue == lock and not end.ground.from_oldest:
            yield (
                f"{test} fails beside today's releases of the packages that were not measured, and passes "
                "beside older ones. So no bound is blamed for it. `mlcompat upgrade` names that package."
            )


def _lost(floors: Run, newest: Run, skipped: Sequence[str]) -> Iterator[str]:
    advice = "If that is intended, give --allow-skips."
    if lost := list(not_run_again(floors, newest)):
        yield (
            f"{counted(len(lost), 'test')} passed on the floors and did not run on the newest releases: "
            f"{some_of(lost, 3)}. {advice}"
        )
    # A test may be skipped on older releases, but then the rest must still show that the project works there.
    installed = {module.partition(".")[0] for own in newest.modules.values() for module in own}
    reasons = "\n".join(floors.outcome_of(test).detail for test in skipped)
    own = sorted(set(re.findall(r"could not import '(\w+)", reasons)) - installed)
    if own:
        yield f"On the floors, tests were skipped because {some_of(own, 3)} does not import. {advice}"
    elif 2 * len(skipped) > sum(outcome.kind == Kind.PASS for outcome in newest.outcomes.values()):
        yield f"Most tests that pass on the newest releases did not run on the floors. {advice}"
