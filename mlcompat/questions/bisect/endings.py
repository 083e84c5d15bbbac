"""How a search ends: its verdict, and the note that says why. Nothing here runs a probe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlcompat.engine.answer import Verdict
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.questions.bisect.findings import Boundary, Probe
from mlcompat.questions.bisect.goal import Goal


class Stop(NamedTuple):
    """How a search ends."""

    note: str
    verdict: Verdict


@dataclass(frozen=True)
class Ending:
    """Draws the conclusion from some probes."""

    goal: Goal
    #: By position in the line.
    probes: Mapping[int, Probe]
    #: "release" or "commit".
    noun: str
    compares_output: bool

    def at_the_ends(self) -> Stop | None:
        """None where the two ends give a reason to search between them."""
        goal = self.goal
        first, last = ends = self.probes[0], self.probes[len(goal.line) - 1]
        unjudged = [probe for probe in ends if not self._is_judged(probe)]
        broken = [probe for probe in unjudged if probe.outcome.kind == Kind.UNAVAILABLE]
        if unjudged and (not goal.every or len(broken) == 2):
            return Stop(_why_not_judged(unjudged[0]), Verdict.UNKNOWN)
        if first.outcome.lacks and last.outcome.lacks:
            return Stop(self._both_lack(last.outcome), Verdict.UNKNOWN)
        for probe in ends:
            if probe.version == goal.good and probe.outcome.failed:
                note = f"{probe.name} was given as good, but it fails: {probe.outcome}\nTry --from and --to."
                return Stop(note, Verdict.NOT_FOUND)
        if goal.every or goal.sameness.state(first.outcome) != goal.sameness.state(last.outcome):
            return None
        note = f"No boundary: both ends {self._agreement(first.outcome)}."
        if len(goal.line) > 2:
            note += f" Many bugs come and go between two {self.noun}s: --all probes every one."
        return Stop(note, Verdict.NOT_FOUND)

    def after_the_search(self, boundaries: Sequence[Boundary]) -> Stop:
        """Once no gap can get narrower."""
        note = self._remarks(boundaries)
        if boundaries:
            return Stop(note, Verdict.FOUND)
        judged = list(filter(self._is_judged, self.probes.values()))
        if len(judged) < 2:
            return Stop(f"Fewer than two {self.noun}s could be judged. {note}", Verdict.UNKNOWN)
        note = f"No boundary: every {self.noun} that was judged gives {judged[0].outcome}. {note}"
        return Stop(note.strip(), Verdict.NOT_FOUND)

    def flaky(self, name: str, outcomes: Sequence[Outcome]) -> Stop:
        """The last of the `outcomes` on the step with this name differs from the first."""
        first, last = outcomes[0], outcomes[-1]
        said = "printed something else" if first.result == last.result else f"gave {last}"
        note = (
            f"It is flaky, so no {self.noun} is named: on {name}, run 1 "
            f"gave {first} and run {len(outcomes)} {said}.\nFix its seeds, or whatever else varies."
        )
        return Stop(note, Verdict.UNKNOWN)

    def unrepeated(self, name: str, outcome: Outcome) -> Stop:
        """A repeat on the step with this name could not be judged."""
        note = (
            f"No {self.noun} is named, since {name} could not be run again to rule out chance: "
            f"{outcome.detail.rstrip('.')}.\nCorrect that, and search again."
        )
        return Stop(note, Verdict.UNKNOWN)

    def _is_judged(self, probe: Probe) -> bool:
        return self.goal.sameness.state(probe.outcome) is not None

    def _agreement(self, outcome: Outcome) -> str:
        if outcome.failed:
            return f"fail alike ({outcome})"
        if not self.compares_output:
            return "pass"
        return "print the same" if outcome.value else "print nothing"

    def _both_lack(self, outcome: Outcome) -> str:
        advice = "Put the file there, or correct its path."
        if outcome.lacks == "package":
            advice = "Add it with --with: your own as ./FOLDER, and a published one by its name."
        note = f"Not judged: both ends lack a {outcome.lacks}, so no {self.noun} is to blame ({outcome})."
        return f"{note}\n{advice}"

    def _remarks(self, boundaries: Sequence[Boundary]) -> str:
        probes = [self.probes[position] for position in sorted(self.probes)]
        unjudged = [probe.name for probe in probes if not self._is_judged(probe)]
        note = ""
        if unjudged and self.goal.every:
            note = f"Not judged: {', '.join(unjudged)}."
        if self.goal.sameness.match:
            return note
        if any(probe.different for boundary in boundaries for probe in boundary.untested):
            note = (
                "If a different failure is the same bug in other words, give their common words with --match."
            )
        if len({probe.outcome.detail.strip() for probe in probes if probe.outcome.is_vague}) > 1:
            note += (
                " The failures share an exit status but print different things, so they may differ."
                " Say which is sought with --match."
            )
        return note.strip()


def _why_not_judged(end: Probe) -> str:
    if end.outcome.failed:
        return f"{end.name} fails, but --match does not find that failure: {end.outcome}"
    reason = end.outcome.detail.rstrip(".")
    return f"{end.name} cannot be judged: {reason}.\nCorrect that, or choose another end."
