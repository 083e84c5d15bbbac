"""What a user's lock file says, whichever tool wrote it."""

from __future__ import annotations

from dataclasses import dataclass, field

from mlcompat.model.package_index import Home, PackageIndex
from mlcompat.model.pythons import PREFERRED


@dataclass(frozen=True)
class LockEntry:
    """One package of a lock."""

    #: The distribution's normal name. Empty for a source that has not been built yet.
    name: str
    #: What uv is asked for, with no marker. Empty for a source.
    requirement: str = ""
    #: Empty where it is not pinned.
    version: str = ""
    hashes: tuple[str, ...] = ()
    #: A folder, an archive or a repository, which is built and laid over the environment.
    source: str = ""
    #: The Pythons on which this machine needs it.
    pythons: tuple[str, ...] = PREFERRED
    #: Only an extra or a group that tests seldom need asks for it.
    optional: bool = False
    #: The index that the lock took it from: empty for the default one, None where the lock does not say.
    index: str | None = None
    #: The name of a wheel whose URL does not end in it, as a `pylock.toml` allows.
    file_name: str = ""
    #: Its URL is that of a file on some index, which the lock does not name.
    is_from_an_index: bool = False
    #: The extras that are asked of a source.
    extras: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What tells it from another release of the package."""
        return self.version or self.source or self.requirement


@dataclass(frozen=True)
class LockFile:
    entries: tuple[LockEntry, ...]
    #: The Pythons that it allows, best first.
    pythons: tuple[str, ...]
    #: Bounds for packages that something else asks for.
    constraints: tuple[str, ...] = ()
    #: Where it says that packages are, as (pip's option, URL).
    locations: tuple[tuple[str, str], ...] = ()
    #: The names of the project itself, which never come from an index.
    own: tuple[str, ...] = ()
    #: What the user should know about how it was read.
    notes: tuple[str, ...] = ()
    #: Each (name, version) that the file holds, also for other platforms, Pythons and extras.
    #: Not in `repr`, which names a stored lock: a set prints in another order in each process.
    stated: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False)
    #: The Pythons that its project asks for, in `.python-version` or `requires-python`. Empty for any.
    wanted_pythons: tuple[str, ...] = field(default=(), repr=False)
    #: The packages for which its project overrides other packages' bounds.
    overridden: frozenset[str] = field(default=frozenset(), repr=False)
    #: A search put it together from two locks, whose warnings and smoke tests stand for its own.
    is_mixture: bool = False

    @property
    def homes(self) -> tuple[Home, ...]:
        """For each package whose index the lock states."""
        stated = [entry for entry in self.entries if entry.pythons and entry.index is not None]
        return tuple(Home(entry.name, PackageIndex(entry.index or ""), entry.pythons) for entry in stated)

    @property
    def own_indexes(self) -> list[tuple[str, str]]:
        """Those besides the default one, as locations. A release that replaces a pin may need them."""
        return [("--index", url) for url in dict.fromkeys(home.index.url for home in self.homes) if url]

    def entries_on(self, python: str) -> list[LockEntry]:
        return [entry for entry in self.entries if python in entry.pythons]
