"""A `uv.lock` as a lock. uv says which of its packages are needed where."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlcompat.envs.listings import file_at
from mlcompat.envs.lockfiles.entries import entry_for, index_at, left_out
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.lockfiles.project_settings import names_in
from mlcompat.envs.markers import pythons_where, pythons_within
from mlcompat.envs.uv import Processes
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.support.choice import Choice, ListKind
from mlcompat.support.run_folder import temporary_folder
from mlcompat.support.urls import local_path

#: uv's key for each kind of optional dependency.
_KEYS: dict[ListKind, str] = {"extra": "optional-dependencies", "group": "dev-dependencies"}
_LOCAL_SOURCES = ("editable", "directory", "path", "virtual")


def read_uv_lock(text: str, table: dict[str, Any], place: Place, choice: Choice) -> LockFile:
    """Raises BuildError with uv's reason."""
    unwanted = [pair for pair in _declared(table) if not choice.takes(*pair)]
    passed_over = _in_conflict(table, unwanted, choice)
    without = [*unwanted, *passed_over]
    seldom_needed = [
        pair for pair in _declared(table) if pair not in without and pair[1] not in choice.needed
    ]
    lines = _exported(text, table, without)
    needed = _exported(text, table, [*without, *seldom_needed]) if seldom_needed else lines
    packages = table.get("package", [])
    own = [p["name"] for p in packages if "virtual" in p["source"] or "." in p["source"].values()]
    entries = []
    for wanted, marker in lines:
        entry = _entry(wanted, marker, packages, place)
        if entry.name not in own:
            optional = all(wanted != other for other, _ in needed)
            entries.append(replace(entry, pythons=_pythons(marker), optional=optional))
    pythons = pythons_within(SpecifierSet(table["requires-python"]))
    if supported := table.get("supported-markers"):
        pythons = tuple(python for python in pythons if any(python in _pythons(text) for text in supported))
    notes = [left_out(kind, name) for kind, name in passed_over]
    manifest = table.get("manifest", {})
    overridden = {override["name"] for override in manifest.get("overrides", []) if "name" in override}
    for stated in manifest.get("dependency-metadata", []):
        overridden |= names_in(stated.get("requires-dist", []))
    return LockFile(
        tuple(entries), pythons, own=tuple(own), notes=tuple(notes), overridden=frozenset(overridden)
    )


def _pythons(marker: str) -> tuple[str, ...]:
    return pythons_where(Marker(marker) if marker else None)


def _entry(wanted: str, marker: str, packages: list[dict[str, Any]], place: Place) -> LockEntry:
    """`wanted` is `name==version`, `name @ URL` or a path."""
    name, _, url = wanted.partition(" @ ")
    if url:
        same = [p for p in packages if p["name"] == name and "registry" not in p["source"]]
        package = next((p for p in same if p["source"].get("url") == url), same[0])
    elif pinned := [p for p in packages if f"{p['name']}=={p.get('version')}" == wanted]:
        package = _for_marker([p for p in pinned if "registry" in p["source"]], marker)
        index = package["source"]["registry"]
        if folder := local_path(index):
            index = place.tree.on_disk(place.beside(str(folder))).resolve().as_uri()
        return replace(entry_for(wanted, _hashes(package)), index=index_at(index))
    else:
        path = _path(wanted.removeprefix("-e "), place)
        package = next(p for p in packages if path in _paths(p, place))
        path = place.tree.code_at(path)
        url = path.as_uri() if path.suffix == ".whl" else str(path)
    if file_at(url).name.endswith(".whl"):
        return entry_for(f"{package['name']} @ {url}", _hashes(package))
    return LockEntry(package["name"], source=url)


def _for_marker(packages: list[dict[str, Any]], marker: str) -> dict[str, Any]:
    """One version may be locked from two indexes, and the export does not say which one a line means."""

    def fit(package: dict[str, Any]) -> tuple[bool, bool]:
        on = {python for text in package.get("resolution-markers", [""]) for python in _pythons(text)}
        return not on.isdisjoint(_pythons(marker)), bool(package.get("wheels"))

    return max(packages, key=fit) if packages[1:] else packages[0]


def _hashes(package: dict[str, Any]) -> list[str]:
    files = [*package.get("wheels", []), package.get("sdist", {})]
    return [file["hash"] for file in files if "hash" in file]


def _paths(package: dict[str, Any], place: Place) -> list[Path]:
    return [_path(text, place) for kind, text in package["source"].items() if kind in _LOCAL_SOURCES]


def _path(text: str, place: Place) -> Path:
    return place.beside(str(local_path(text) or text))


def _declared(table: dict[str, Any]) -> list[tuple[ListKind, str]]:
    """The extras and groups of the project and of its workspace."""
    members = [p for p in table.get("package", []) if {"virtual", "editable"} & p["source"].keys()]
    names = [
        (kind, name) for member in members for kind, key in _KEYS.items() for name in member.get(key, {})
    ]
    names += [("group", name) for name in table.get("manifest", {}).get("dependency-groups", {})]
    return list(dict.fromkeys(names))


def _in_conflict(
    table: dict[str, Any], unwanted: Sequence[tuple[ListKind, str]], choice: Choice
) -> list[tuple[ListKind, str]]:
    """Of each set of extras or groups that rule each other out, all but the one that is preferred."""
    passed_over: list[tuple[ListKind, str]] = []
    for conflict in table.get("conflicts", []):
        rivals = [(kind, item[kind]) for item in conflict for kind in _KEYS if kind in item]
        rivals = [pair for pair in rivals if pair not in (*unwanted, *passed_over)]
        rivals.sort(key=lambda pair: choice.preference(pair[1]))
        passed_over += rivals[1:]
    return passed_over


def _exported(text: str, table: dict[str, Any], without: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each requirement with its marker. As a `pylock.toml`, uv would fetch the files that have no hash."""
    with temporary_folder() as copy:
        (copy / "uv.lock").write_text(text, "utf-8")
        (copy / "pyproject.toml").write_text(_least_project(table), "utf-8")
        command = ["export", "--frozen", "--offline", "--no-config", f"--project={copy}"]
        command += ["--no-hashes", "--no-header", "--no-annotate", f"--output-file={copy / 'pins.txt'}"]
        command += ["--all-packages", "--all-extras", "--all-groups"]
        command += [f"--no-{kind}={name}" for kind, name in dict.fromkeys(without)]
        Processes().uv(*command, cache=copy / "cache")
        lines = (copy / "pins.txt").read_text("utf-8").splitlines()
    parts = (line.partition(" ; ") for line in lines if line.strip())
    return [(wanted.strip(), marker) for wanted, _, marker in parts]


def _least_project(table: dict[str, Any]) -> str:
    """uv wants a pyproject.toml beside a lock. The real one may be absent, or of another revision."""
    roots = [package["name"] for package in table.get("package", []) if "." in package["source"].values()]
    project = (
        f'[project]\nname = "{canonicalize_name(roots[0], validate=True)}"\nversion = "0"\n' if roots else ""
    )
    return f"{project}[tool.uv.workspace]\n"
