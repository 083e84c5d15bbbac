"""The commits that a search walks, and the targets that run them: laid over a base, or built."""

from __future__ import annotations

import itertools
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from mlcompat.engine.steps import Step
from mlcompat.envs.commits.installed import Installed
from mlcompat.envs.commits.laying import LaidCommit, Laying, is_under, layout
from mlcompat.envs.commits.patching import is_test_or_doc, listed, needs_compiling
from mlcompat.envs.git import Repository, Revision
from mlcompat.model.diff import Diff
from mlcompat.model.targets import Commit, Origin, Patched, Target
from mlcompat.questions.bisect.bases import Base, Clone
from mlcompat.questions.bisect.sharing import Sharing, declares_requirements
from mlcompat.support.errors import BuildError, MlcompatError, UsageError


@dataclass(frozen=True)
class History:
    """The first-parent history between two commits."""

    #: Oldest first, with both ends. Where the first is on a side branch, the second is where that forks.
    revisions: Sequence[Revision]
    #: By hash, the files that differ from the revision before it.
    changed: dict[str, list[str]]

    @classmethod
    def between(cls, repository: Repository, start: Revision, end: Revision) -> History:
        """`end` must have some commit that `start` does not."""
        revisions = repository.first_parents(start, end)
        if not revisions[0].parent:
            raise UsageError(
                f"{start.short} and {end.short} have no history in common in {repository.path}. "
                "If the clone is shallow, run `git fetch --unshallow` there."
            )
        if revisions[0].parent != start.hash:
            revisions.insert(0, repository.get(revisions[0].parent))
        revisions.insert(0, start)
        pairs = [(later.hash, earlier.hash) for earlier, later in itertools.pairwise(revisions)]
        return cls(revisions, repository.changed_files(pairs))

    @property
    def fork(self) -> Revision | None:
        """Where the first end's branch leaves the other's history. None where it lies on that history."""
        start, second = self.revisions[:2]
        return None if second.parent == start.hash else second

    def before(self, revision: Revision) -> Revision:
        return self.revisions[self.revisions.index(revision) - 1]


class CommitLine(ABC):
    """One way to run commits."""

    clone: Clone
    #: Whether a probe runs all of the commit's package, and nothing else.
    is_whole: bool

    @abstractmethod
    def __str__(self) -> str:
        """What a probe runs, for the answer."""

    @abstractmethod
    def target(self, revision: Revision) -> Target:
        """This may build the commit."""

    @abstractmethod
    def reaches(self, path: str) -> bool:
        """Whether a change to this file of the repository can reach a probe."""

    @abstractmethod
    def steps(self, history: History) -> list[Step]:
        """The commits that are worth a probe."""

    @abstractmethod
    def typed_target(self, revision: Revision) -> tuple[Target, str] | None:
        """A target that the user can type for this commit, and a command that must run before it."""


class BuiltLine(CommitLine):
    """Each commit is built into a wheel, and has its own dependencies. It is exact, and slow."""

    is_whole = True

    def __init__(self, clone: Clone) -> None:
        self.clone = clone
        #: Why each commit that was tried could not be built or installed.
        self.failures: dict[Revision, MlcompatError] = {}

    def __str__(self) -> str:
        return "Each commit that was probed was built, and run with its own dependencies."

    def target(self, revision: Revision) -> Target:
        """Raises where it cannot be built."""
        if revision in self.failures:
            raise self.failures[revision]
        try:
            origin = self.clone.origin(revision.hash)
            if not origin:
                raise BuildError("it has no pyproject.toml or setup.py")
            return self.clone.built_base(revision.hash, origin).target
        except MlcompatError as error:
            self.failures[revision] = error
            raise

    def why_not_built(self, revisions: Sequence[Revision]) -> str:
        """Empty where none of them has failed."""
        for revision in revisions:
            if revision in self.failures:
                reason = " ".join(str(self.failures[revision]).split())
                return f"{revision.short} could not be built and installed: {reason[-400:].rstrip('.')}."
        return ""

    def reaches(self, path: str) -> bool:
        return True

    def steps(self, history: History) -> list[Step]:
        """All of them, since a build may read any file."""
        return self.steps_for(history.revisions)

    def steps_for(self, revisions: Sequence[Revision]) -> list[Step]:
        origin = Origin(self.clone.repository.path.as_uri())
        return [
            Step(r.hash, Commit((), origin=origin, revision=r.hash), r.day, revision=r) for r in revisions
        ]

    def typed_target(self, revision: Revision) -> tuple[Target, str] | None:
        origin = self.clone.origin(revision.hash)
        return (Commit((), origin=origin, revision=revision.hash), "") if origin else None


class LaidLine(CommitLine):
    """Each commit's files are laid over a base. It is fast, and approximate. Call `locate` before `steps`."""

    def __init__(self, clone: Clone, base: Base, paths: Sequence[str], ends: Sequence[Revision]) -> None:
        self.clone, self.base, self._ends = clone, base, ends
        neighbours = tuple(filter(None, [*(end.hash for end in ends), base.commit]))
        self.laying = Laying(clone.repository, base.is_pure, tuple(paths), neighbours)
        self.is_whole = base.is_pure and not paths
        self._sharing = Sharing(clone, base) if self.is_whole else None
        self._origin = clone.origin(ends[-1].hash)
        #: The package's folders in the repository, and their names when installed.
        self._places: set[str] = set()
        self._tops: set[str] = set()

    def __str__(self) -> str:
        if self.is_whole:
            return (
                f"Each commit's package was laid over {self.base}, with that one's dependencies "
                "unless the commit requires others."
            )
        files = "files" if self.base.is_pure else "Python files"
        limit = f" under {listed(self.laying.paths)}" if self.laying.paths else ""
        start = "Only each commit's" if self.base.is_pure else "No commit was run whole. Only each one's"
        rest = "All other files" if self.base.is_pure else "The compiled code and all other files"
        return f"{start} {files}{limit} were laid over {self.base}. {rest} are from there."

    def target(self, revision: Revision) -> Target:
        """This may build the commit, to learn what it requires."""
        base = self._sharing.base_for(revision) if self._sharing else self.base
        laying = self.laying
        if base.commit not in ("", *laying.neighbours):
            laying = Laying(laying.repository, True, (), (*laying.neighbours, base.commit))
        return LaidCommit.over(base.target, laying, revision.hash)

    def locate(self, installed: Installed) -> None:
        """Find the package's folders in the repository."""
        for end in self._ends:
            found = layout(self.clone.repository.tree(end.hash), installed)
            self._places |= set(found.values())
            self._tops |= found.keys()
        if not self._places:
            raise BuildError(
                f"{self.clone.repository.path} does not hold the code of {self.clone.package} "
                f"({listed(installed.tops) or 'it has no Python files'}). Check --repo and --package."
            )

    def reaches(self, path: str) -> bool:
        if self.is_whole and self._origin and declares_requirements(path, self._origin.subdirectory):
            return True
        return self._is_inside(path) and self.laying.takes(path)

    def left_out(self, files: Sequence[str]) -> list[str]:
        """Those files of the repository that make up the package or its build, and are not laid."""
        folder = self._origin.subdirectory if self._origin else ""
        code = [path for path in files if self._is_inside(path) and not self.laying.takes(path)]
        build = [path for path in files if needs_compiling(path) or declares_requirements(path, folder)]
        return sorted({*build, *(path for path in code if not is_test_or_doc(path))})

    def _is_inside(self, path: str) -> bool:
        # By name too, since the package may have lain elsewhere between the ends.
        return is_under(path, self._places) or not self._tops.isdisjoint(path.split("/"))

    def steps(self, history: History) -> list[Step]:
        """A commit that changes nothing that is laid is left out: its probe would be its parent's."""
        first, *rest = history.revisions
        kept = [first, *(r for r in rest if any(map(self.reaches, history.changed[r.hash])))]
        return [Step(r.hash, self.base.target, r.day, revision=r) for r in kept]

    def typed_target(self, revision: Revision) -> tuple[Target, str] | None:
        if self._sharing and self._sharing.base_for(revision) != self.base:
            return None
        repository, base = self.clone.repository, self.base
        if not base.commit or isinstance(base.target, Commit):
            return None
        changed = repository.changed_files([(revision.hash, base.commit)])[revision.hash]
        laid = [path for path in changed if self.reaches(path)]
        if not laid:
            return base.target, ""
        folders = self.laying.paths or sorted(self._places)
        patterns = [place if base.is_pure or place.endswith(".py") else f"{place}/*.py" for place in folders]
        name = f"{revision.short}.diff"
        command = ["git", "-C", os.path.relpath(repository.path), "diff", base.commit[:10], revision.short]
        target = Patched(base.target.releases, diffs=(Diff(name, "", ()),))
        return target, f"{shlex.join([*command, '--', *patterns])} > {name}"
