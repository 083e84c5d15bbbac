"""What every kind of target has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from mlcompat.envs.environment import Environment
    from mlcompat.envs.manager import Environments
    from mlcompat.envs.package_index import Home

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


@dataclass(frozen=True)
class Target(ABC):
    """A place to run code. A subclass says how its kind is settled, named and opened."""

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

    @abstractmethod
    def __str__(self) -> str:
        """The text that `parse_target` reads back."""

    @abstractmethod
    def portable(self, package: str) -> str:
        """The text that names the same releases of `package` on another machine."""

    @abstractmethod
    def resolve(self, environments: Environments) -> Target:
        """The same target with `latest` settled. Raises if it does not exist."""

    @abstractmethod
    def facts(self, environments: Environments) -> dict[str, str]:
        """Its identity: enough to build its environment again."""

    @abstractmethod
    def is_ready(self, environments: Environments) -> bool:
        """Whether opening it would install nothing."""

    @abstractmethod
    def open(self, environments: Environments) -> Environment:
        """Its environment, without the local code. Call `Environments.open`, which adds that."""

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
        """The packages that the user named the target for."""
        return []

    @property
    def decided_packages(self) -> list[str]:
        """The packages that come from the target, whatever the project says about them."""
        return self.chosen_packages

    def version_of(self, package: str) -> str | None:
        return next((r.version for r in self.releases if r.package == package), None)

    def needing(self, extras: Iterable[str], *, cuda: bool = False) -> Target:
        return replace(self, extras=tuple(sorted({*self.extras, *extras})), cuda=cuda or self.cuda)


def tools_of(target: Target) -> list[str]:
    """The extras that may make an environment differ from the release's plain one."""
    return [extra for extra in target.extras if extra not in ALWAYS_INSTALLED]
