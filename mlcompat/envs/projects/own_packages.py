"""Which names a project takes from elsewhere than the index.

A package of such a name there is a stranger's.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs import pixi
from mlcompat.envs.markers import only_on
from mlcompat.envs.projects import declared, layout
from mlcompat.envs.projects.requirements import Source, Wanted
from mlcompat.envs.pyproject import (
    UvSource,
    homes_of,
    members_of,
    settings_of,
    tool_table,
    uv_sources,
    workspace_root,
)
from mlcompat.model.package_index import Home
from mlcompat.model.recipes import known_packages
from mlcompat.support.choice import Choice
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_bytes

_MAX_FOLDERS = 2000
#: Tests and examples hold made-up projects.
_PASSED_OVER = {"tests", "test", "docs", "examples", "node_modules", "build", "dist"}
_LITERAL_NAME = re.compile(
    rb"""(?:^|[(,])\s*name\s*=\s*["']([\w.-]+)["']|^name\s*=\s*([a-z0-9][\w.-]*)$""", re.M
)


@dataclass
class Elsewhere:
    #: By name: the code to build, or the wheel. There may be one for each Python.
    places: dict[str, list[Source | Requirement]] = field(default_factory=dict)
    #: The indexes that are asked first, as (option, URL).
    locations: list[tuple[str, str]] = field(default_factory=list)
    homes: tuple[Home, ...] = ()

    def add_folder(self, folder: Path) -> None:
        # A template's pyproject.toml need not be valid.
        with contextlib.suppress(UsageError):
            self.places |= {name: [Source(str(folder))] for name in names_of(folder)}


def _place_at(url: str, source: UvSource) -> Source | Requirement:
    one = Wanted()
    # A place that is gone matters only if its name is asked for. Then building it says so.
    with contextlib.suppress(UsageError):
        one.add(url, source.base)
    if one.packages:
        return only_on(one.packages[0], source.pythons)
    return Source(one.sources[0].place if one.sources else url, pythons=source.pythons)


def names_of(folder: Path) -> list[str]:
    """The name of the package that the folder makes.

    Where only running setup.py would tell, all likely ones.
    """
    settings = settings_of(folder)
    poetry = settings.get("tool", {}).get("poetry", {})
    if name := settings.get("project", {}).get("name") or poetry.get("name"):
        return [canonicalize_name(str(name))]
    scripts = [path for path in (folder / "setup.cfg", folder / "setup.py") if path.is_file()]
    if not scripts or not layout.is_installable(folder):
        return []
    names = [
        b"".join(found).decode() for path in scripts for found in _LITERAL_NAME.findall(read_bytes(path))[:1]
    ]
    modules = [
        start.parent.name for top in layout.import_folders(folder) for start in top.glob("*/__init__.py")
    ]
    return [canonicalize_name(name) for name in (*names, *modules) if name not in _PASSED_OVER]


def found_around(root: Path) -> Elsewhere:
    """The packages in and near the project, and those that any of its lists takes from a folder."""
    found = Elsewhere()
    for folder in layout.import_folders(root):
        names = {str(canonicalize_name(start.parent.name)) for start in folder.glob("*/__init__.py")}
        # A folder of adapters or examples is often named after the framework that it is for.
        found.places |= {name: [Source(str(folder))] for name in names - set(known_packages())}
    for folder in _folders_below(root):
        found.add_folder(folder)
    listed = Wanted(working_folder=root)
    for path in (*root.glob("*requirements*.txt"), *root.glob("requirements/*.txt")):
        with contextlib.suppress(UsageError):
            listed.add_file(path)
    for text in (text for group in declared.groups_of(root).values() for text in group):
        with contextlib.suppress(UsageError):
            listed.add(text if isinstance(text, str) else "", root)
    for source in listed.sources:
        found.add_folder(Path(source.place))
    found.add_folder(root)
    return found


def declared_by(root: Path, choice: Choice) -> Elsewhere:
    """What uv's, Poetry's and pixi's settings say, with those of a workspace that the project is in."""
    found, top = Elsewhere(homes=homes_of(root, choice)), workspace_root(root)
    # Also for a project that lies in a workspace without being a member, their names are the user's own.
    for around in [folder for folder in (root, *root.parents) if "workspace" in tool_table(folder, "uv")][:1]:
        for member in (*members_of(around), around):
            found.add_folder(member)
    placed = defaultdict(list)
    for source in uv_sources(root):
        if url := declared.url_of(source.entry, source.base):
            placed[source.name].append(_place_at(url, source))
        elif source.entry.get("workspace") and source.name not in found.places:
            raise UsageError(
                f"{source.base / 'pyproject.toml'}: the workspace has no member {source.name}. "
                "Check its `members`."
            )
    found.places |= placed
    # What a package of an index needs may be only there too, unless the index is for named packages alone.
    indexes = [entry for folder in (top, root) for entry in tool_table(folder, "uv").get("index", [])]
    explicit = [entry.get("name") for entry in indexes if entry.get("explicit")]
    urls = [home.index.url for home in found.homes if home.index.name and home.index.name not in explicit]
    poetrys = tool_table(root, "poetry").get("source", [])
    urls += [source["url"] for source in poetrys if "url" in source and source.get("priority") != "explicit"]
    found.locations += [("--index", url) for url in (*urls, *pixi.indexes_in(root, choice))]
    return found


def _folders_below(root: Path) -> Iterator[Path]:
    """Two levels, as in `libs/acme`."""
    for count, (parent, folders, _) in enumerate(os.walk(root)):
        if count > _MAX_FOLDERS:
            return
        yield Path(parent)
        is_deep = len(Path(parent).relative_to(root).parts) >= 2
        folders[:] = [] if is_deep else sorted(f for f in folders if f[0] != "." and f not in _PASSED_OVER)
