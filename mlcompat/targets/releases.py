"""A target that is some exact releases, with the dependencies of their day."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mlcompat.targets.base import Release, Target

if TYPE_CHECKING:
    from mlcompat.envs.environment import Environment
    from mlcompat.envs.index import Index
    from mlcompat.envs.manager import Environments


@dataclass(frozen=True)
class Releases(Target):
    managed = True

    def __str__(self) -> str:
        return ",".join(str(release.wheel or release) for release in self.releases)

    def portable(self, package: str) -> str:
        return ",".join(map(str, self.releases))

    @property
    def is_published(self) -> bool:
        return not any(release.wheel for release in self.releases)

    @property
    def chosen_packages(self) -> list[str]:
        return [release.package for release in self.releases]

    def resolve(self, environments: Environments) -> Target:
        exact = all(release.version != "latest" for release in self.releases)
        if exact and environments.has_committed_lock(self):
            return self
        target = replace(
            self, releases=tuple(settled(release, environments.index) for release in self.releases)
        )
        environments.check_request(target)
        return target

    def facts(self, environments: Environments) -> dict[str, str]:
        lock = environments.plan(self).lock
        return {"python": lock.python, "platform": lock.platform, "day": lock.day, "lock": lock.digest}

    def is_ready(self, environments: Environments) -> bool:
        return environments.is_built(self)

    def open(self, environments: Environments) -> Environment:
        return environments.build(self)


def settled(release: Release, index: Index) -> Release:
    """The release with `latest` replaced by its version. Raises if the index does not have it."""
    if release.wheel:
        return release
    return Release(release.package, index.get(release.package, release.version).version)


def release_target(package: str, version: str) -> Target:
    return Releases((Release(package, version),))
