"""One search over commits that are laid over one base, or built."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from mlcompat.engine import line as search
from mlcompat.envs.commits.laying import LaidCommit
from mlcompat.envs.commits.wheels import hold_the_same
from mlcompat.envs.git import Revision
from mlcompat.model.outcome import Outcome
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.commit_line import BuiltLine, CommitLine, History, LaidLine
from mlcompat.questions.bisect.dependencies import Blame, holding
from mlcompat.questions.bisect.endings import CANNOT_TELL, NO_BOUNDARY, Stop
from mlcompat.questions.bisect.engine import Search
from mlcompat.questions.bisect.findings import Boundary, CulpritCommit
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober
from mlcompat.runner.runner import unavailable
from mlcompat.support.errors import MlcompatError

_VERSION = re.compile(r"<version>[\w.+]*|\d+\.\d+\.\d+[\w.+]*")


def without_versions(text: str) -> str:
    return _VERSION.sub("", text)


def is_same_result(one: Outcome, other: Outcome) -> bool:
    """Between a release and a commit, which may each name their own version."""
    first, second = (without_versions(outcome.identity[1]) for outcome in (one, other))
    return (one.kind, first) == (other.kind, second)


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

    def probe(self, position: int, following: int | None = None) -> Hashable | None:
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
        if not stop or stop.status == NO_BOUNDARY:
            stop = self._unlike_the_releases() or stop
        self.stopped_at_ends = stop is not None
        return stop

    def _unlike_the_releases(self) -> Stop | None:
        for position, expected in zip((0, self.last), self._expected, strict=False):
            probe = self.probes[position]
            is_match = self.goal.match and self.goal.state(expected) == self.seen[position]
            if not (is_match or is_same_result(probe.outcome, expected)):
                return Stop(
                    f"{probe.name} gives {probe.outcome}, where its release gave {expected}", CANNOT_TELL
                )
        return None

    def boundary(self, gap: search.Gap) -> Boundary:
        boundary = super().boundary(gap)
        # The last commit whose laid files are those that were probed.
        last = self._history.before(self._revision(gap.before + 1))
        before = replace(boundary.before, version=last.hash, day=last.day, revision=last)
        after = self._revision(gap.after)
        boundary = replace(boundary, before=before, commands=self.commands_for(last, after))
        laid = self._commits if isinstance(self._commits, LaidLine) else None
        if laid:
            boundary = replace(boundary, unconfirmed="the package has compiled code, so no commit was built.")
        if after.parent != last.hash or boundary.blame.cause == "dependency":
            return boundary
        page = self._commits.clone.repository.home_page()
        source = f"{page}/commit/{after.hash}" if page else ""
        culprit = CulpritCommit(after, self._history.changed[after.hash], source)
        if laid:
            culprit = replace(culprit, ran=str(laid), not_run=laid.left_out(culprit.files))
        return replace(boundary, culprit=culprit)

    def commands(self, gap: search.Gap) -> list[str]:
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

    def blame(self, gap: search.Gap) -> Blame:
        """Where the two sides have different environments, each commit is run in the other's."""
        before, after = self.target(gap.before), self.target(gap.after)
        old, new = self._versions(before), self._versions(after)
        names = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
        changed = {name: (old.get(name), new.get(name)) for name in names}
        if not changed:
            return Blame({}, "package")
        one, other = before.releases[0].wheel, after.releases[0].wheel
        if isinstance(self._commits, BuiltLine) and one and other and hold_the_same(one, other):
            return Blame(changed, "dependency", tuple(names))
        old_code = self._state_of(gap.before, over=after)
        if old_code == self.seen[gap.before]:
            return Blame(changed, "package")
        new_code = self._state_of(gap.after, over=before)
        if new_code == self.seen[gap.after]:
            return Blame(changed, "package")
        if old_code == self.seen[gap.after] or new_code == self.seen[gap.before]:
            return Blame(changed, "dependency", tuple(names))
        return Blame(changed, "package or dependency", tuple(names))

    def _state_of(self, position: int, *, over: Target) -> Hashable | None:
        if isinstance(over, LaidCommit):
            target: Target = replace(over, hash=self._revision(position).hash)
        else:
            own = self.target(position)
            target = holding(own, self._versions(over), self._versions(own))
        return self.goal.state(self.compared(self.prober.run(target)))

    def _versions(self, target: Target) -> dict[str, str]:
        plan = self.prober.runner.environments.plan(target)
        others = {pin.name: pin.version for pin in plan.pins if package_name(pin.name) != self.prober.package}
        return {"Python": plan.lock.python, **others}
