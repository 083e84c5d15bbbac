"""What a bisect found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlcompat.envs.git import Revision
from mlcompat.model.outcome import Outcome
from mlcompat.questions.bisect.dependencies import Blame


@dataclass(frozen=True)
class Probe:
    """One step of the line, and its result."""

    #: Its step's label and place in the line.
    version: str
    position: int
    outcome: Outcome
    day: str | None
    yanked: bool
    cached: bool = False
    #: It fails, but not in the way that is sought.
    different: bool = False
    #: None for a release.
    revision: Revision | None = None

    @property
    def name(self) -> str:
        """For people."""
        return self.revision.short if self.revision else self.version


@dataclass(frozen=True)
class CulpritCommit:
    """A commit that was seen to give another result than its parent."""

    revision: Revision
    #: All that it changed.
    files: Sequence[str]
    #: Its address on the web, where that is known.
    source: str = ""
    #: What was run, where that was not a build of the commit.
    ran: str = ""
    #: Its changes to the package that no probe had.
    not_run: Sequence[str] = ()


@dataclass(frozen=True)
class Boundary:
    """Two judged steps with different results, and no judged one between them."""

    before: Probe
    after: Probe
    #: The steps between them, none of which could be judged.
    untested: Sequence[Probe]
    blame: Blame
    #: The commands that run each side again.
    commands: Sequence[str]
    culprit: CulpritCommit | None = None
    #: Why it is not confirmed, where its two commits were only laid over a wheel.
    unconfirmed: str = ""

    @property
    def change(self) -> str:
        if not self.before.outcome.failed:
            return "broke"
        return "changed" if self.after.outcome.failed else "fixed"


@dataclass(frozen=True)
class CommitNotes:
    """What a search among commits says besides its boundaries."""

    #: What a probe ran, in a sentence.
    ran: str = ""
    #: Where the search could not begin: the commits that may be the one.
    candidates: Sequence[Revision] = ()
    #: The search among releases that came first.
    releases: Findings | None = None
    #: The clone's URL on this machine, and its public one, if it has one.
    addresses: tuple[str, str] = ("", "")
    #: The other searches among these commits. The answer does not rest on them.
    set_aside: Sequence[Findings] = ()


@dataclass(frozen=True)
class Findings:
    """The whole answer."""

    package: str
    subject: str
    #: In the order in which they ran.
    probes: Sequence[Probe]
    boundaries: Sequence[Boundary]
    #: Why there is no boundary, or what to bear in mind.
    note: str
    #: 0 a boundary, 1 none, 3 could not tell.
    exit_status: int
    seconds: float
    #: None for a search among releases.
    commits: CommitNotes | None = None
