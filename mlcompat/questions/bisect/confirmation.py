"""Hold what laid commits gave against builds of the same commits.

Laying keeps the base's entry points, dependencies and choice of files, so it can flip at a harmless commit.
"""

from __future__ import annotations

import re
from dataclasses import replace

from mlcompat.engine.line import Gap
from mlcompat.engine.sameness import Sameness
from mlcompat.model.outcome import EXECUTED, Outcome
from mlcompat.questions.bisect.commit_line import BuiltLine, History
from mlcompat.questions.bisect.commit_search import CommitSearch
from mlcompat.questions.bisect.dependencies import Culpable
from mlcompat.questions.bisect.findings import Boundary, Probe
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober


class Contradicted(Exception):
    """A built commit does not give what it gave when it was laid. The message says how."""


def agree(laid: Outcome, built: Outcome, match: re.Pattern[str] | None) -> bool:
    """Whether they count as the same result."""
    if laid.kind not in EXECUTED or built.kind not in EXECUTED:
        return laid.kind not in EXECUTED and built.kind not in EXECUTED
    return Sameness(match).agree(laid, built)


def confirmed(
    boundary: Boundary, prober: Prober, match: re.Pattern[str] | None, line: BuiltLine, history: History
) -> Boundary:
    """The boundary as builds show it, or with the reason why they cannot. Raises Contradicted and Flaky."""
    # One of those that were not judged, since laying alone may have kept it from being imported.
    laid = [boundary.old, boundary.new, *boundary.untested[:1]]
    revisions = [probe.revision for probe in laid if probe.revision]
    search = CommitSearch(
        prober, Goal(line.steps_for(revisions), sameness=Sameness(match)), line, history, ()
    )
    prober.runner.say(f"building {revisions[0].short} and {revisions[1].short}, to confirm the boundary")
    try:
        for position, probe in enumerate(laid):
            search.probe(position)
            built = search.probes[position].outcome
            if revisions[position] not in line.failures and not agree(probe.outcome, built, match):
                raise Contradicted(_difference(probe, built))
        if reason := line.why_not_built(revisions[:2]):
            return replace(boundary, unconfirmed=reason)
        if search.seen[0] == search.seen[1]:
            raise Contradicted(f"Built, {laid[0].name} and {laid[1].name} give the same.")
        blame = search.blame(Gap(0, 1))
    finally:
        prober.journal.clear()
    if (blame.cause == Culpable.DEPENDENCY) != (boundary.blame.cause == Culpable.DEPENDENCY):
        raise Contradicted("Built, the two commits show another cause.")
    culprit = boundary.culprit and replace(boundary.culprit, ran="", not_run=())
    commands = search.commands_for(*revisions[:2])
    return replace(boundary, blame=blame, culprit=culprit, commands=commands, unconfirmed="")


def _difference(laid: Probe, built: Outcome) -> str:
    if laid.outcome.value is not None and built.value is not None:
        return f"Built, {laid.name} prints something else than it did when it was laid."
    return f"Built, {laid.name} gives {built}. Laid, it gave {laid.outcome}."
