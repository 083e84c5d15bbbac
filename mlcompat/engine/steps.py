"""The line that a search walks: targets in order, each with a label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from mlcompat.envs.git import Revision
from mlcompat.envs.index import Index, Published
from mlcompat.model.targets import Release, Releases, Target
from mlcompat.support.errors import UsageError


@dataclass(frozen=True)
class Step:
    """A release or a commit."""

    #: What the answer calls it, such as a release's version.
    label: str
    target: Target
    day: str | None = None
    yanked: bool = False
    #: Why it is known, with no probe, that it cannot be run.
    obstacle: str = ""
    #: None for a release.
    revision: Revision | None = None

    @property
    def name(self) -> str:
        """For people."""
        return self.revision.short if self.revision else self.label


def _end(index: Index, package: str, text: str) -> Published:
    try:
        return index.get(package, text if text == "latest" else str(Version(text)))
    except InvalidVersion as error:
        raise UsageError(f"{text!r} is not a version. Write one such as 2.6.0, or latest.") from error


def releases_between(
    index: Index,
    package: str,
    one: str,
    other: str,
    *,
    pre: bool = False,
    cuda: bool = False,
    joined: Sequence[Release] = (),
) -> list[Step]:
    """Oldest first, with both ends. Yanked releases stay in, since they are often the guilty ones."""
    versions = {Version(release.version): release for release in index.releases(package)}
    low, high = sorted(Version(_end(index, package, text).version) for text in (one, other))

    def belongs(version: Version) -> bool:
        # 2.6.0+cpu beside 2.6.0 is another build, not another release.
        is_twin = version.local and Version(version.public) in versions
        is_wanted = not is_twin and (pre or not version.is_prerelease)
        return version in (low, high) or (low < version < high and is_wanted)

    def step(release: Published) -> Step:
        target = Releases((Release(package, release.version), *joined), cuda=cuda)
        obstacle = "" if release.runs_here else "it has no wheel for this machine"
        return Step(release.version, target, release.day, release.yanked, obstacle)

    return [step(release) for version, release in versions.items() if belongs(version)]
