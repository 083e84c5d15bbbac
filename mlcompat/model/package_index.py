"""One package index, and a package that comes from it alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlcompat.support.urls import as_url, without_login


@dataclass(frozen=True)
class PackageIndex:
    """One `[[index]]` of uv."""

    #: Empty for the index that uv and pip use by default.
    url: str = ""
    #: It selects the variables that hold the login.
    name: str = ""
    #: One page or folder that lists the files of all packages.
    flat: bool = False
    #: HTTP statuses that mean "no such package".
    ignored: tuple[int, ...] = ()
    authenticate: str = "auto"

    @property
    def address(self) -> str:
        """The same for all the ways to write one index. A lock has no login, where settings may."""
        return without_login(self.url).rstrip("/")


@dataclass(frozen=True)
class Home:
    """The one index that a package may come from. One of that name elsewhere may be a stranger's."""

    name: str
    #: With no URL, it is the user's default index.
    index: PackageIndex
    #: The Pythons on which this holds.
    pythons: tuple[str, ...]


def index_from(entry: dict[str, Any], base: Path) -> PackageIndex:
    """From a table of uv's settings, whose paths start from `base`."""
    return PackageIndex(
        url=as_url(entry["url"], base),
        name=entry.get("name", ""),
        flat=entry.get("format") == "flat",
        ignored=tuple(entry.get("ignore-error-codes", ())),
        authenticate=entry.get("authenticate", "auto"),
    )
