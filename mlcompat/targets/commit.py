"""Targets that are a commit: built by itself, or laid over a release."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING

from packaging.utils import parse_wheel_filename

from mlcompat.commits.installed import Changes, Installed
from mlcompat.commits.laying import Laying
from mlcompat.commits.wheels import Origin, build_commit
from mlcompat.envs.recipes import package_name
from mlcompat.errors import UsageError
from mlcompat.files import digest
from mlcompat.targets.base import Release, Target
from mlcompat.targets.labels import commit_label
from mlcompat.targets.overlaid import Overlaid
from mlcompat.targets.releases import Releases, settled

if TYPE_CHECKING:
    from mlcompat.envs.environment import Environment
    from mlcompat.envs.manager import Environments


@dataclass(frozen=True)
class Commit(Releases):
    """A pure-Python package's commit, with the dependencies of its day.

    Only building it tells its name and version, so its `releases` are whole once it is resolved.
    """

    origin: Origin = field(kw_only=True)
    #: A whole hash, once it is resolved.
    revision: str = field(kw_only=True)
    #: The releases that were named beside it.
    joined: tuple[Release, ...] = ()

    def __str__(self) -> str:
        return ",".join([self.origin.spec(self.revision), *(str(r.wheel or r) for r in self.joined)])

    def portable(self, package: str) -> str:
        return commit_label(super().portable(package), self.revision)

    @property
    def is_published(self) -> bool:
        return False

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return tuple(release.package for release in self.releases if release not in self.joined)

    def resolve(self, environments: Environments) -> Commit:
        built = build_commit(self.origin, self.revision, environments)
        name, version, _, _ = parse_wheel_filename(built.wheel.name)
        own = Release(package_name(name), str(version), built.wheel)
        joined = tuple(settled(release, environments.index) for release in self.joined)
        if any(release.package == own.package for release in joined):
            raise UsageError(f"'{self}' names {own.package} twice. Give each a target of its own.")
        python = self.python or ",".join(built.metadata().get_all("Requires-Python") or ())
        return replace(
            self, releases=(own, *joined), joined=joined, revision=built.hash, day=built.day, python=python
        )

    def facts(self, environments: Environments) -> dict[str, str]:
        return super().facts(environments) | {"commit": self.revision}

    def open(self, environments: Environments) -> Environment:
        # Never the joined releases alone.
        target = self if self.day else self.resolve(environments)
        return environments.build(target)


@dataclass(frozen=True)
class LaidCommit(Overlaid):
    """A commit's files over the first of its `releases`, so that many commits share an environment.

    Only a search makes these, and no text is read back as one.
    """

    laying: Laying = field(kw_only=True)
    hash: str = field(kw_only=True)

    @classmethod
    def over(cls, base: Target, laying: Laying, commit: str) -> LaidCommit:
        return cls(**{f.name: getattr(base, f.name) for f in fields(Target)}, laying=laying, hash=commit)

    def __str__(self) -> str:
        return self.portable(self.releases[0].package)

    def portable(self, package: str) -> str:
        return commit_label(super().portable(package), self.hash)

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return (self.releases[0].package,)

    @property
    def change(self) -> dict[str, str]:
        laying = self.laying
        return {"commit": self.hash, "laid": digest(laying.is_pure, laying.paths, laying.neighbours)}

    def changes_to(self, installed: Installed) -> Changes:
        return self.laying.changes(self.hash, installed)
