"""Where packages come from: flags, then uv's settings, then pip's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mlcompat.envs.connection import Connection, find_connection
from mlcompat.envs.pip_settings import read_pip_settings
from mlcompat.envs.pyproject import homes_of, nearest_project
from mlcompat.envs.stamps import index_stamp, links_stamp
from mlcompat.envs.uv_settings import is_true, read_uv_settings
from mlcompat.model.package_index import Home, PackageIndex
from mlcompat.support.files import digest
from mlcompat.support.settings import Settings
from mlcompat.support.urls import as_url, local_path, split_urls, without_login

FIRST_INDEX, BEST_MATCH = "first-index", "unsafe-best-match"


@dataclass(frozen=True)
class Sources:
    #: None where the settings say to use no index.
    default: PackageIndex | None = field(default_factory=PackageIndex)
    #: uv's extra indexes. A package comes from the first that has it, and from no other.
    first: tuple[PackageIndex, ...] = ()
    #: pip's extra indexes. Their releases are pooled with those of the default one.
    pooled: tuple[PackageIndex, ...] = ()
    links: tuple[str, ...] = ()
    #: uv's indexes that only a project can bring into use.
    explicit: tuple[PackageIndex, ...] = ()
    #: uv's `index-strategy`, where one is set. It then holds for all indexes.
    strategy: str = ""
    torch_backend: str = ""
    #: Whether mlcompat itself was given the backend. uv's setting does not change what a lock states.
    backend_overrules_locks: bool = False
    offline: bool = False
    connection: Connection = field(default_factory=Connection)
    #: The packages that the project or a lock takes from one index alone.
    homes: tuple[Home, ...] = ()

    def including(self, locations: Sequence[tuple[str, str]]) -> Sources:
        """With the places that a project's files name, as (option, URL).

        The options are pip's, and `--index` for one that is asked first unless uv's settings say otherwise.
        """
        sources = self
        for option, location in locations:
            if option == "--no-index":
                continue
            url = as_url(location)
            index = self._described(PackageIndex(url))
            if option == "--index-url":
                sources = replace(sources, default=index)
            elif option == "--find-links":
                sources = replace(sources, links=(*sources.links, url))
            elif option == "--index" and index not in (*self.explicit, self.default):
                sources = replace(sources, first=tuple(dict.fromkeys([*sources.first, index])))
            elif option == "--extra-index-url" and index not in sources.indexes:
                sources = replace(sources, pooled=(*sources.pooled, index))
        if ("--no-index", "") in locations:
            return replace(sources, default=None, first=(), pooled=())
        return sources

    def with_homes(self, homes: Sequence[Home], instead_of: Collection[str] = ()) -> Sources:
        """They replace those of the same names, and those of the packages `instead_of`."""
        replaced = {*instead_of, *(home.name for home in homes)}
        found = [home for home in self.homes if home.name not in replaced]
        for home in homes:
            if index := self._described(home.index) if home.index.url else self.default:
                found.append(replace(home, index=index))
        return replace(self, homes=tuple(found))

    def _described(self, index: PackageIndex) -> PackageIndex:
        """The index as the user's settings describe it, with its login, its name and its format."""
        known = [*self.explicit, *self.indexes, *(home.index for home in self.homes)]
        same = [other for other in known if other.address == index.address]
        # As in uv, `UV_INDEX=NAME=URL` is a mirror for the project's index of that name.
        same = [other for other in self.indexes if index.name and other.name == index.name] or same
        with_login = [other for other in same if other.url != without_login(other.url)]
        # A lock does not say that its index is only a list of files.
        is_flat = index.flat or index.url in self.links or _holds_wheels(index.url)
        return next(iter([*with_login, *same]), replace(index, flat=is_flat))

    def on(self, python: str) -> Sources:
        """With only the homes that hold on that Python."""
        return replace(self, homes=tuple(home for home in self.homes if python in home.pythons))

    def indexes_of(self, name: str) -> list[PackageIndex]:
        """The package's homes, of which each Python has one at most. Empty where it has none."""
        return list(dict.fromkeys(home.index for home in self.homes if home.name == name))

    def for_package(self, name: str) -> Sources:
        """Sources that give the package from its home. What builds it may come from the default."""
        homes = self.indexes_of(name)
        if not homes:
            return self
        first = () if homes[0] == self.default else (homes[0],)
        return replace(self, first=first, pooled=(), strategy=FIRST_INDEX, homes=())

    def uv_homes(self, names: Collection[str]) -> dict[str, Any]:
        """Their homes as the `[tool.uv]` of a project, which is the only way to tell them to uv."""
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        homes = [home for home in self.homes if home.name in names]
        named = {
            index: replace(index, name=index.name or f"home{number}", url=index.url or PYPI_SIMPLE_ENDPOINT)
            for number, index in enumerate(dict.fromkeys(home.index for home in homes))
        }
        return {
            "index": [{**_uv_entry(index), "explicit": True} for index in named.values()],
            "sources": {home.name: {"index": named[home.index].name} for home in homes},
        }

    @property
    def indexes(self) -> list[PackageIndex]:
        """In the order in which they are asked."""
        return [*self.first, *self.pooled, *filter(None, [self.default])]

    @property
    def places(self) -> list[PackageIndex]:
        """The indexes, the homes, and each of `links` as a flat index."""
        links = [PackageIndex(link, flat=True) for link in self.links]
        return list(dict.fromkeys([*self.indexes, *links, *(home.index for home in self.homes)]))

    @property
    def remote_places(self) -> list[PackageIndex]:
        return [place for place in self.places if not is_local(place.url)]

    @property
    def mixes_rules(self) -> bool:
        """uv has one rule for all indexes. Here it must pool them, and be kept from what `first` hides."""
        return bool(self.first and self.pooled and not self.strategy)

    @property
    def uv_strategy(self) -> str:
        if self.strategy:
            return self.strategy
        return FIRST_INDEX if self.first and not self.pooled else BEST_MATCH

    @property
    def identity(self) -> str:
        """Names all of it that can change a lock. A new password cannot."""
        places = [(without_login(place.url), place.flat, place.ignored) for place in self.places]
        homes = [(home.name, home.index.address, home.pythons) for home in self.homes]
        rules = (self.strategy, self.torch_backend, *homes)
        return digest(places, len(self.first), len(self.links), *rules)

    @cached_property
    def stamp(self) -> str:
        """Changes when a local folder or index gains, loses or replaces a file."""
        stamps = []
        for place in self.places:
            if place.url and (path := local_path(place.url)):
                stamps.append(links_stamp(path) if place.flat else index_stamp(path))
        return digest(stamps)

    def uv_settings(self) -> dict[str, Any]:
        """All of it as the content of a `uv.toml`."""
        indexes = [index for index in self.indexes if is_local(index.url) or not self.offline]
        links = [link for link in self.links if is_local(link) or not self.offline]
        if self.uv_strategy == BEST_MATCH:
            # Under this rule uv overlooks `find-links` beside a flat index. As one of them it means the same.
            folders = [index for index in indexes[:-1] if index.flat and is_local(index.url)]
            links += [index.url for index in folders]
            indexes = [index for index in indexes if index not in folders]
        entries = [_uv_entry(index) for index in indexes if index.url]
        if indexes and indexes[-1].url:
            # Otherwise uv would add its own default.
            entries[-1]["default"] = True
        settings = {
            **self.connection.settings,
            "index-strategy": self.uv_strategy,
            "find-links": links,
            "offline": self.offline,
            "no-index": not indexes,
            "index": entries,
        }
        if self.torch_backend:
            settings["pip"] = {"torch-backend": self.torch_backend}
        return settings


def is_local(url: str) -> bool:
    return url.startswith("file:")


def _holds_wheels(url: str) -> bool:
    folder = local_path(url)
    return bool(folder and any(folder.glob("*.whl")))


def _uv_entry(index: PackageIndex) -> dict[str, Any]:
    entry: dict[str, Any] = {"url": index.url, "authenticate": index.authenticate}
    if index.name:
        entry["name"] = index.name
    if index.flat:
        entry["format"] = "flat"
    if index.ignored:
        entry["ignore-error-codes"] = list(index.ignored)
    return entry


def find_sources(settings: Settings) -> Sources:
    uv, pip = read_uv_settings(settings.folder.resolve()), read_pip_settings()
    default: PackageIndex | None = PackageIndex(pip["index-url"] and as_url(pip["index-url"]))
    pooled = [PackageIndex(as_url(url)) for url in split_urls(pip["extra-index-url"])]
    if is_true(pip["no-index"]) or uv.no_index:
        default, pooled = None, []
    if uv.no_index:
        uv.default, uv.extra = None, []
    links = [*map(as_url, settings.find_links), *uv.links, *map(as_url, split_urls(pip["find-links"]))]
    default = PackageIndex(as_url(settings.index_url)) if settings.index_url else uv.default or default
    sources = Sources(
        default=default,
        first=_usable(uv.extra, default),
        pooled=_usable(pooled, default),
        links=tuple(filter(_exists, dict.fromkeys(links))),
        explicit=tuple(uv.explicit),
        strategy=uv.strategy,
        torch_backend=settings.torch_backend or uv.torch_backend,
        backend_overrules_locks=bool(settings.torch_backend),
        offline=settings.offline or uv.offline,
        connection=find_connection(uv, pip),
    )
    project = nearest_project(settings.folder.resolve())
    return sources.with_homes(homes_of(project, settings.choice)) if project else sources


def _usable(indexes: Iterable[PackageIndex], default: PackageIndex | None) -> tuple[PackageIndex, ...]:
    """Of several with one name, uv takes the first."""
    found: dict[str, PackageIndex] = {}
    for index in indexes:
        if _exists(index.url) and not (default and index.name and index.name == default.name):
            found.setdefault(index.name or index.url, index)
    return tuple(found.values())


def _exists(url: str) -> bool:
    """pip passes over folders that are gone, where uv would stop."""
    path = local_path(url)
    return path is None or path.exists()
