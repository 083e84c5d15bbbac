"""An upgrade with a patched release or a commit at an end."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.engine.blame import PackageSet
from mlcompat.engine.causes import FoundCause, Versions
from mlcompat.engine.mixtures import Mixtures
from mlcompat.envs.manager import Environments
from mlcompat.model.targets import Commit, Target
from mlcompat.questions.upgrade.answer import UpgradeAnswer
from mlcompat.questions.upgrade.between import Between


class BetweenCode(Between):
    """The changed code is told from its dependencies, and no releases are searched."""

    why_no_proposal = "A lock cannot hold a patched release or a commit."

    def __init__(self, old: Target, new: Target, environments: Environments) -> None:
        """The ends must be resolved. Raises where their dependencies cannot be."""
        for end in (old, new):
            environments.plan(end)
        self.old, self.new = old, new
        self._code = {*old.changed_packages, *new.changed_packages}
        self._mixtures = Mixtures(environments, old, new, self._code)

    def versions(self, target: Target) -> dict[str, str]:
        return self._mixtures.versions(target)

    def target(self, versions: Versions) -> Target | None:
        return self._mixtures.target(versions)

    def side(self, versions: Versions) -> PackageSet:
        return self._mixtures.side(versions)

    def releases_between(self, name: str, good: str, bad: str) -> Sequence[str] | None:
        """Nothing lies between a release and the same release patched."""
        has_commit = any(isinstance(end, Commit) for end in (self.old, self.new))
        is_patch = name in self._code and self.old.version_of(name) == self.new.version_of(name)
        return [] if is_patch and not has_commit else None

    def why_no_culprit(self, cause: FoundCause) -> str:
        if any(move.name in self._code for move in cause.moves):
            return ""
        names = ", ".join(move.name for move in cause.moves)
        return f"It does not come from the changed code, but from {names}, whose releases were not searched."

    def note_unseen(self, answer: UpgradeAnswer) -> None:
        """All that changes is installed."""
