"""One search over commits that are laid over one base, or built."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlcompat.engine.answer import Verdict
from mlcompat.engine.line import Gap, State
from mlcompat.envs.commits.wheels import hold_the_same
from mlcompat.envs.git import Revision
from mlcompat.model.outcome import Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.commit_line import BuiltLine, CommitLine, History, LaidLine
from mlcompat.questions.bisect.dependencies import Blame, Culpable, other_changes
from mlcompat.questions.bisect.endings import Stop
from mlcompat.questions.bisect.findings import Boundary, CulpritCommit
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober
from mlcompat.questions.bisect.search import Search
from mlcompat.runner.runner import unavailable
from mlcompat.support.errors import MlcompatError


class CommitSearch(Search):
    noun = "commit"

    def __init__(
        self, prober: Prober, goal: Goal, commits: CommitLine, history: History, expected: Sequence[Outcome]
    ) -> None:
        """`expected` is what the releases gave whose tags are the ends, if they were run."""
        super().__init__(prober, goal)
        self._commits, self._history, self._expected = commits, history, expected
        #: Whether it went no further than the ends, so that another base may do better.
        self.stopped_at_ends = False

    def _revision(self, position: int) -> Revision:
        revision = self.line[position].revision
        assert revision
        return revision

    def bare_target(self, position: int) -> Target:
        return self._commits.target(self._revision(position))

    def cheap_positions(self) -> set[int]:
        return set()

    def probe(self, position: int, following: int | None = None) -> State:
        if not isinstance(self._commits, BuiltLine):
            return super().probe(position, following)
        try:
            with self.prober.runner.environments.open_bare(self.target(position)):
                pass
        except MlcompatError as error:
            self._commits.failures[self._revision(position)] = error
            self.keep(position, unavailable(error))
            self.prober.runner.say(f"[{len(self.probes)}] {self.line[position].name}: it cannot be built")
            return None
        return super().probe(position)

    def judge_ends(self) -> Stop | None:
        stop = super().judge_ends()
        if not stop or stop.verdict == Verdict.NOT_FOUND:
            stop = self._unlike_the_releases() or stop
        self.stopped_at_ends = stop is not None
        return stop

    def _unlike_the_releases(self) -> Stop | None:
        for position, expected in zip((0, self.last), self._expected, strict=False):
            probe = self.probes[position]
            if not self.goal.sameness.agree(probe.outcome, expected):
                return Stop(
                    f"{probe.name} gives {probe.outcome}, where its release gave {expected}", Verdict.UNKNOWN
                )
        return None

    def boundary(self, gap: Gap) -> Boundary:
        boundary = super().boundary(gap)
        # The last commit whose laid files are those that were probed.
        last = self._history.before(self._revision(gap.before + 1))
        before = replace(boundary.old, version=last.hash, day=last.day, revision=last)
        after = self._revision(gap.after)
        boundary = replace(boundary, old=before, commands=self.commands_for(last, after))
        laid = self._commits if isinstance(self._commits, LaidLine) else None
        if laid:
            boundary = replace(boundary, unconfirmed="the package has compiled code, so no commit was built.")
        if after.parent != last.hash or boundary.blame.cause == Culpable.DEPENDENCY:
            return boundary
        page = self._commits.clone.repository.home_page()
        source = f"{page}/commit/{after.hash}" if page else ""
        culprit = CulpritCommit(after, self._history.changed[after.hash], source)
        if laid:
            culprit = replace(culprit, ran=str(laid), not_run=laid.left_out(culprit.files))
        return replace(boundary, culprit=culprit)

    def commands(self, gap: Gap) -> list[str]:
        # `boundary` makes them, for the commits that it names.
        return []

    def commands_for(self, *revisions: Revision) -> list[str]:
        """What runs each of these commits again."""
        return list(filter(None, map(self._command, revisions)))

    def _command(self, revision: Revision) -> str:
        typed = self._commits.typed_target(revision)
        if not typed:
            return ""
        target, preparation = typed
        command = self.command(replace(target, cuda=any(probed.cuda for probed in self._targets.values())))
        return " && ".join(filter(None, [preparation, command])) if command else ""

    def blame(self, gap: Gap) -> Blame:
        """Two built commits may differ in nothing but what they require."""
        before, after = self.target(gap.before), self.target(gap.after)
        one, other = before.releases[0].wheel, after.releases[0].wheel
        if isinstance(self._commits, BuiltLine) and one and other and hold_the_same(one, other):
            changed = other_changes(self.prober, before, after)
            return Blame(changed, Culpable.DEPENDENCY if changed else Culpable.PACKAGE, tuple(changed))
        return super().blame(gap)
