"""The two ends of an upgrade, and the target for any versions between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

from packaging.requirements import Requirement

from mlcompat.engine.blame import PackageSet
from mlcompat.engine.causes import FoundCause, Versions
from mlcompat.model.lock_file import LockFile
from mlcompat.model.targets import Target
from mlcompat.questions.upgrade.answer import UpgradeAnswer


class Between(ABC):
    """Gives versions for targets, and targets for versions. Versions hold only what is installed."""

    old: Target
    new: Target
    #: Why no lock can be proposed. Empty where one can.
    why_no_proposal = ""
    #: What the old lock installs by itself and the new one does not. Something else may bring them back.
    dropped: Collection[str] = ()

    @abstractmethod
    def versions(self, target: Target) -> dict[str, str]:
        """By package."""

    def all_versions(self, target: Target) -> dict[str, str]:
        """Also of the CUDA packages, which are installed only on request."""
        return self.versions(target)

    @abstractmethod
    def target(self, versions: Versions) -> Target | None:
        """None where no target can have those versions."""

    @abstractmethod
    def side(self, versions: Versions) -> PackageSet:
        """Only for versions that have been run."""

    @abstractmethod
    def releases_between(self, name: str, good: str, bad: str) -> Sequence[str] | None:
        """From the good one's neighbour to the bad one's. None where they cannot be searched."""

    @abstractmethod
    def note_unseen(self, answer: UpgradeAnswer) -> None:
        """Add what the runs on this machine do not show. Call it once the answer has the results."""

    def own_requirements(self) -> list[Requirement]:
        """The project's, to which a proposal must keep."""
        return list(map(Requirement, self.new.local.requires))

    def why_refused(self) -> str:
        """Why installers refuse the new end, if they do, and accepted the old one."""
        return ""

    def with_release(self, versions: Versions, name: str, version: str) -> Versions | None:
        """With as little else moved as the packages' requirements allow. None where they allow nothing."""
        return None

    def why_no_culprit(self, cause: FoundCause) -> str:
        """Empty where the cause is one that the answer may name."""
        return ""

    def is_yanked(self, name: str, label: str) -> bool:
        return False

    def to_propose(self, name: str, last_good: str | None) -> str | None:
        """The release to hold a culprit at."""
        return last_good

    def holding(self, held: Mapping[str, str | None]) -> Target:
        """The new end with these packages held back. Only where there is no `why_no_proposal`."""
        raise NotImplementedError

    def lock_of(self, versions: Versions) -> LockFile:
        """With where each package comes from. Only where there is no `why_no_proposal`."""
        raise NotImplementedError

    def rebuilt_among(self, names: Collection[str]) -> list[str]:
        """Those that keep their version, but are other files."""
        return []
