"""What a pyproject.toml says about where packages come from: its workspace, its sources, its indexes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from mlcompat.envs import pixi, poetry
from mlcompat.envs.markers import pythons_where
from mlcompat.model.package_index import Home, PackageIndex, index_from
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.choice import Choice, ListKind
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_toml
from mlcompat.support.urls import as_url


@dataclass(frozen=True)
class UvSource:
    """One entry of `[tool.uv.sources]`."""

    name: str
    entry: dict[str, Any]
    #: The folder of the file that states it, where its paths start.
    base: Path

    @property
    def pythons(self) -> tuple[str, ...]:
        return pythons_where(Marker(self.entry["marker"]) if "marker" in self.entry else None)


def settings_of(folder: Path) -> dict[str, Any]:
    """The folder's pyproject.toml. Empty where there is none."""
    path = folder / "pyproject.toml"
    return read_toml(path) if path.is_file() else {}


def tool_table(folder: Path, tool: str) -> dict[str, Any]:
    return dict(settings_of(folder).get("tool", {}).get(tool, {}))


def nearest_project(start: Path) -> Path | None:
    return next((path for path in (start, *start.parents) if (path / "pyproject.toml").is_file()), None)


def members_of(root: Path) -> list[Path]:
    workspace = tool_table(root, "uv").get("workspace", {})

    def matching(key: str) -> list[Path]:
        patterns = [str(Path(pattern)) for pattern in workspace.get(key, [])]
        return [path for pattern in patterns if pattern != "." for path in sorted(root.glob(pattern))]

    excluded = matching("exclude")
    return [path for path in matching("members") if path.is_dir() and path not in excluded]


def workspace_root(project: Path) -> Path:
    """The root of the workspace that the project is a member of, or else the project itself."""
    if "workspace" not in tool_table(project, "uv"):
        for folder in project.parents:
            if "workspace" in tool_table(folder, "uv"):
                return folder if project.resolve() in map(Path.resolve, members_of(folder)) else project
            if "project" in settings_of(folder):
                break
    return project


def uv_sources(project: Path) -> list[UvSource]:
    """Those that apply here. What a member says about a name replaces what its root says."""
    by_name = {}
    for base in (workspace_root(project), project):
        for text, entries in tool_table(base, "uv").get("sources", {}).items():
            name = str(canonicalize_name(text))
            listed = entries if isinstance(entries, list) else [entries]
            by_name[name] = [UvSource(name, entry, base) for entry in listed]
    return [source for sources in by_name.values() for source in sources if source.pythons]


def homes_of(project: Path, choice: Choice) -> tuple[Home, ...]:
    """The packages that uv's, Poetry's or pixi's settings take from one index alone."""
    try:
        return (*_uv_homes(project, choice), *_poetry_homes(project), *_pixi_homes(project, choice))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{project / 'pyproject.toml'}: its sources cannot be read ({error!r}). Correct them."
        ) from error


def _uv_homes(project: Path, choice: Choice) -> Iterator[Home]:
    indexes = {
        entry.get("name"): index_from(entry, base)
        for base in (workspace_root(project), project)
        for entry in tool_table(base, "uv").get("index", [])
    }
    for source in uv_sources(project):
        kind: ListKind = "extra" if "extra" in source.entry else "group"
        only_for = canonicalize_name(source.entry.get(kind, "main"))
        if "index" not in source.entry or not choice.reaches_tests(kind, only_for):
            continue
        if source.entry["index"] not in indexes:
            raise UsageError(
                f"{source.base / 'pyproject.toml'}: {source.name} comes from the index "
                f"{source.entry['index']!r}, which no [[tool.uv.index]] there declares. Declare it."
            )
        yield Home(source.name, indexes[source.entry["index"]], source.pythons)


def _poetry_homes(project: Path) -> Iterator[Home]:
    table = tool_table(project, "poetry")
    urls = {source["name"].lower(): source["url"] for source in table.get("source", []) if "url" in source}
    for dependencies in poetry.groups_in(table).values():
        for name, choice in poetry.choices_in(dependencies):
            url, pythons = urls.get(choice.get("source", "").lower()), poetry.pythons_for(choice)
            if url and pythons:
                yield Home(name, PackageIndex(as_url(url, project)), pythons)


def _pixi_homes(project: Path, choice: Choice) -> Iterator[Home]:
    for group, dependencies in pixi.dependencies_in(project).items():
        if choice.reaches_tests("group", group):
            for name, entry in dependencies.items():
                if "index" in entry:
                    yield Home(name, PackageIndex(as_url(entry["index"], project)), PREFERRED)
