"""Targets: what to install. They are values, which `Environments` resolves, builds and opens."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import ClassVar, TypeVar

from mlcompat.model.diff import Diff
from mlcompat.model.labels import commit_label, patched_label, with_python
from mlcompat.model.lock_file import LockFile
from mlcompat.model.package_index import Home
from mlcompat.model.recipes import known_packages, package_name
from mlcompat.support.files import digest

AnyTarget = TypeVar("AnyTarget", bound="Target")
#: Every framework's environment has these, so asking for them changes nothing there.
ALWAYS_INSTALLED = frozenset({"numpy", "pytest"})


@dataclass(frozen=True)
class Release:
    package: str
    version: str
    wheel: Path | None = None

    def __str__(self) -> str:
        return f"{self.package}=={self.version}"


@dataclass(frozen=True)
class LocalCode:
    """The user's own code. It is laid over an environment, and never stored in one."""

    #: Folders and URLs to install without their dependencies, each with the Pythons that it is left out on.
    sources: tuple[tuple[str, tuple[str, ...]], ...] = ()
    #: Folders that only go on the import path.
    folders: tuple[Path, ...] = ()
    #: The names that this code goes by. They are never taken from an index.
    names: tuple[str, ...] = ()
    #: Further packages of the user's, as (name, place). They are not installed, and not taken from an index.
    unused: tuple[tuple[str, str], ...] = ()
    #: What it depends on. Its bounds give way to the target's releases.
    requires: tuple[str, ...] = ()
    #: The Pythons that it declares, which give way too.
    python: str = ""
    #: Where its requirements files say that packages are, as (pip's option, URL).
    locations: tuple[tuple[str, str], ...] = ()
    #: The packages that it takes from one index alone.
    homes: tuple[Home, ...] = ()
    #: Its own lock. Beside a release, the other packages keep these pins wherever they can.
    lock: LockFile | None = field(default=None, hash=False)
    lock_name: str = ""
    #: A search chooses the releases, so the user is not warned of what moves with each of them.
    is_searched: bool = False


@dataclass(frozen=True)
class Target(ABC):
    """A place to run code. A subclass says what its kind consists of, and how it is named."""

    #: Whether mlcompat builds its environment, so that its packages cannot change unnoticed.
    managed: ClassVar[bool]

    releases: tuple[Release, ...]
    #: Further requirements, or the names of tool sets from the recipes.
    extras: tuple[str, ...] = ()
    cuda: bool = False
    #: An interpreter's version, or a specifier that limits the choice of one.
    python: str = ""
    #: `name==version` for dependencies that are held instead of dated.
    held: tuple[str, ...] = ()
    local: LocalCode = LocalCode()
    #: Dependencies are as of this day, or of the releases' own day where that is later.
    day: str = ""
    #: The Python that the user named with it, such as 3.10. Unlike `python`, it is part of its text.
    named_python: str = ""

    def __str__(self) -> str:
        """The text that `parse_target` reads back."""
        return with_python(self._text(), self.named_python)

    @abstractmethod
    def _text(self) -> str:
        """Without its Python."""

    @abstractmethod
    def portable(self, package: str) -> str:
        """The text that names the same releases of `package` on another machine."""

    @property
    def takes_own_lock(self) -> bool:
        """Whether the project's lock decides its other packages."""
        return self.managed and not isinstance(self, Locked)

    @property
    def is_published(self) -> bool:
        """Whether it is made of releases that an index has."""
        return False

    @property
    def changed_packages(self) -> tuple[str, ...]:
        """The packages whose code may be in no release, through a diff or a commit. Resolve it first."""
        return ()

    @property
    def chosen_packages(self) -> list[str]:
        """The packages under test."""
        return []

    @property
    def named_packages(self) -> list[str]:
        """The packages that the user wrote into the target."""
        return self.chosen_packages

    @property
    def decided_packages(self) -> list[str]:
        """The packages that come from the target, whatever the project says about them."""
        return self.chosen_packages

    def version_of(self, package: str) -> str | None:
        return next((r.version for r in self.releases if r.package == package), None)

    def needing(self: AnyTarget, extras: Iterable[str], *, cuda: bool = False) -> AnyTarget:
        return replace(self, extras=tuple(sorted({*self.extras, *extras})), cuda=cuda or self.cuda)


@dataclass(frozen=True)
class Releases(Target):
    """Exact releases, with dependencies resolved as of their release date."""

    managed = True

    def _text(self) -> str:
        return ",".join(str(release.wheel or release) for release in self.releases)

    def portable(self, package: str) -> str:
        return ",".join(map(str, self.releases))

    @property
    def is_published(self) -> bool:
        return not any(release.wheel for release in self.releases)

    @property
    def chosen_packages(self) -> list[str]:
        return [release.package for release in self.releases]


@dataclass(frozen=True)
class Locked(Releases):
    """The pins of a user's lock file. Its `releases` are all that it pins."""

    label: str = field(kw_only=True)
    file: LockFile = field(kw_only=True, hash=False)
    #: These take the place of the file's own, and as little else moves as possible.
    replacements: tuple[Release, ...] = ()
    #: Packages that are not added, though the project or a recipe asks for them.
    absent: tuple[str, ...] = ()
    #: The packages under test, where those are not the frameworks.
    watched: tuple[str, ...] = ()

    @classmethod
    def of(cls, file: LockFile, label: str, replacements: tuple[Release, ...] = ()) -> Locked:
        entries = file.entries_on(file.pythons[0])
        releases = {
            package_name(e.name): Release(package_name(e.name), e.version) for e in entries if e.version
        }
        releases |= {release.package: release for release in replacements}
        return cls(tuple(releases.values()), label=label, file=file, replacements=replacements)

    def _text(self) -> str:
        return ",".join([self.label, *(str(release.wheel or release) for release in self.replacements)])

    def portable(self, package: str) -> str:
        return ",".join(str(release) for release in self.releases if release.package == package)

    @property
    def is_published(self) -> bool:
        return False

    @property
    def chosen_packages(self) -> list[str]:
        frameworks = [package for package in known_packages() if self.version_of(package)]
        replaced = [release.package for release in self.replacements]
        return list(self.watched or dict.fromkeys([*replaced, *frameworks]))

    @property
    def named_packages(self) -> list[str]:
        return [release.package for release in self.replacements]

    @property
    def decided_packages(self) -> list[str]:
        named = [package_name(entry.name) for entry in self.file.entries if entry.name]
        return [*named, *(release.package for release in self.replacements), *self.absent]


@dataclass(frozen=True)
class Interpreter(Target):
    """A Python of the user's, into which nothing is installed. Its `releases` are all that it has."""

    managed = False

    program: Path = field(kw_only=True)
    label: str = field(kw_only=True)

    def _text(self) -> str:
        return self.label

    def portable(self, package: str) -> str:
        return ",".join(str(release) for release in self.releases if release.package == package)


@dataclass(frozen=True)
class Origin:
    """Where a package's commits come from."""

    #: With no password, so that it can be shown and stored.
    url: str
    #: The package's folder in the repository.
    subdirectory: str = ""
    #: As the user gave it.
    private_url: str = field(default="", compare=False, repr=False)

    def spec(self, revision: str) -> str:
        """The text of a target."""
        fragment = f"#subdirectory={self.subdirectory}" if self.subdirectory else ""
        return f"git+{self.url}@{revision}{fragment}"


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

    def _text(self) -> str:
        return ",".join([self.origin.spec(self.revision), *(str(r.wheel or r) for r in self.joined)])

    def portable(self, package: str) -> str:
        return commit_label(super().portable(package), self.revision)

    @property
    def is_published(self) -> bool:
        return False

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return tuple(release.package for release in self.releases if release not in self.joined)


@dataclass(frozen=True)
class Overlaid(Releases):
    """A cached environment with some files changed. Its `releases` are those that it starts from."""

    @property
    @abstractmethod
    def change(self) -> dict[str, str]:
        """Facts that differ wherever the changed files would."""

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return tuple(self.chosen_packages)

    @property
    def plain(self) -> Releases:
        """The same target with no change."""
        return Releases(**{key.name: getattr(self, key.name) for key in fields(Target)})

    @property
    def is_published(self) -> bool:
        return False


@dataclass(frozen=True)
class Patched(Overlaid):
    """Releases with the Python part of some diffs applied."""

    #: Applied in order. They are read once, with the target's text.
    diffs: tuple[Diff, ...] = field(kw_only=True)
    #: Of its releases, those that the diffs change. Only resolving it tells.
    touched: tuple[str, ...] = field(default=(), compare=False)

    def _text(self) -> str:
        return ",".join([self.plain._text(), *(diff.label for diff in self.diffs)])

    def portable(self, package: str) -> str:
        names = [os.path.basename(diff.label) for diff in self.diffs]
        return patched_label(self.plain.portable(package), names, self.change["patch"])

    @property
    def change(self) -> dict[str, str]:
        return {"patch": digest([diff.digest for diff in self.diffs])[:12]}

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return self.touched or super().changed_packages


def release_target(package: str, version: str) -> Target:
    return Releases((Release(package, version),))


def tools_of(target: Target) -> list[str]:
    """The extras that may make an environment differ from the release's plain one."""
    return [extra for extra in target.extras if extra not in ALWAYS_INSTALLED]
