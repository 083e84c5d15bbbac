"""A `poetry.lock` as a lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from mlcompat.envs import poetry
from mlcompat.envs.listings import file_at
from mlcompat.envs.lockfiles.entries import entry_for, fitting_extras, index_at, left_out
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.poetry import Table
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.support.choice import Choice
from mlcompat.support.files import parse_toml

#: As (Python, name, the package's place in the lock).
_Selected = set[tuple[str, str, int]]


def read_poetry_lock(table: Table, place: Place, choice: Choice) -> LockFile:
    packages, metadata = table.get("package", []), table["metadata"]
    pythons = poetry.pythons_allowed(metadata.get("python-versions", "*"))
    entries = [_entry(package, metadata.get("files", {}), place) for package in packages]
    extras = [str(canonicalize_name(name)) for name in table.get("extras", {})]
    extras = [name for name in extras if choice.takes("extra", name)]
    project = _project_beside(place)
    graph = _Graph(table, pythons, project)
    offered = {
        *poetry.groups_in(project),
        *(name for package in packages for name in package.get("groups", ())),
    }
    groups = [name for name in offered if name == "main" or choice.takes("group", canonicalize_name(name))]
    is_marked = any("groups" in package for package in packages)
    selects = partial(_by_markers, packages, pythons, graph) if is_marked else graph.selects
    some = groups if len(groups) < len(offered) else None
    chosen = fitting_extras(extras, partial(selects, groups=some), choice)
    selected = selects(chosen, some)
    needed_groups = [name for name in groups if canonicalize_name(name) in choice.needed]
    needed = {number for *_, number in selects(set(chosen) & set(choice.needed), needed_groups)}
    for number, entry in enumerate(entries):
        on = tuple(python for python in pythons if (python, entry.name, number) in selected)
        entries[number] = replace(entry, pythons=on, optional=number not in needed)
    notes = [left_out("extra", name) for name in extras if name not in chosen]
    return LockFile(tuple(entries), pythons, notes=tuple(notes))


def _entry(package: Table, files_by_name: Table, place: Place) -> LockEntry:
    name, source = _name(package), package.get("source", {})
    files = package.get("files") or files_by_name.get(package["name"], [])
    hashes = [file["hash"] for file in files]
    kind, url = source.get("type", "legacy"), source.get("url", "")
    if kind == "legacy":
        return replace(entry_for(f"{name}=={package['version']}", hashes), index=index_at(url))
    if kind == "directory":
        return LockEntry(name, source=str(place.tree.code_at(place.beside(url)).resolve()))
    if kind == "git":
        # Poetry also takes git's short form for SSH, and Poetry 1.0 wrote the commit as the reference.
        url = url if "://" in url else f"ssh://{url.replace(':', '/', 1)}"
        url = f"git+{url.removeprefix('git+')}@{source.get('resolved_reference') or source['reference']}"
    elif kind == "file":
        url = place.tree.on_disk(place.beside(url)).as_uri()
    if file_at(url).name.endswith(".whl"):
        return entry_for(f"{name} @ {url}", hashes)
    inner = source.get("subdirectory")
    return LockEntry(name, source=f"{url}#subdirectory={inner}" if inner else url)


def _name(package: Table) -> str:
    return canonicalize_name(package["name"])


def _project_beside(place: Place) -> Table:
    path = place.beside("pyproject.toml")
    if not place.tree.has(path):
        return {}
    return dict(
        parse_toml(place.tree.read(path), Path(place.tree.name_of(path))).get("tool", {}).get("poetry", {})
    )


def _by_markers(
    packages: list[Table],
    pythons: tuple[str, ...],
    graph: _Graph,
    extras: Collection[str],
    groups: Collection[str] | None = None,
) -> _Selected:
    """From Poetry 2 on, each package says where it is needed."""
    found = defaultdict(set)
    for number, package in enumerate(packages):
        markers = package.get("markers", {})
        for group in package.get("groups", ["main"]):
            choice = {"markers": markers.get(group, "") if isinstance(markers, dict) else markers}
            for python in pythons if groups is None or group in groups else ():
                if poetry.applies(choice, python, extras):
                    found[python, _name(package)].add(number)
    # Poetry often drops the extras from the markers of exclusive builds. The project still states them.
    walked = graph.selects(extras) if any(len(numbers) > 1 for numbers in found.values()) else set()
    return {
        (*key, max(numbers, key=lambda number: ((*key, number) in walked, _liking(packages[number]))))
        for key, numbers in found.items()
    }


def _liking(package: Table) -> tuple[bool, Version]:
    """Of releases that fit equally, the CPU's build is taken, or else the newest."""
    return package["version"].endswith("+cpu"), Version(package["version"])


class _Graph:
    """What the project asks for, and what each package asks for in turn. Before Poetry 2 there is no more."""

    def __init__(self, table: Table, pythons: tuple[str, ...], project: Table) -> None:
        self._packages: list[Table] = table.get("package", [])
        self._pythons, self._groups = pythons, poetry.groups_in(project)
        self._extras = _extras_of(table)
        self._numbers = defaultdict(list)
        for number, package in enumerate(self._packages):
            self._numbers[_name(package)].append(number)

    @cached_property
    def _undeclared(self) -> list[str]:
        """What the project must also ask for, as its pyproject.toml is absent or of another revision."""
        declared = {name for group in self._groups.values() for name, _ in poetry.choices_in(group)}
        needs: dict[str, set[str]] = {name: set() for name in self._numbers}
        for package in self._packages:
            needs[_name(package)] |= needs.keys() & map(canonicalize_name, package.get("dependencies", {}))

        def reach(names: set[str]) -> set[str]:
            found = set(names)
            while names := {need for name in names for need in needs[name]} - found:
                found |= names
            return found

        reached = reach(declared & needs.keys())
        below = {name: reach({name}) for name in needs if name not in reached}
        # Packages that need each other, as torch 2.0 and triton do, are at the top together.
        return [
            name for name in below if all(other in below[name] for other in below if name in below[other])
        ]

    def selects(self, extras: Collection[str], groups: Collection[str] | None = None) -> _Selected:
        return {
            (python, name, number)
            for python in self._pythons
            for name, number in self._walk(list(self._roots(python, extras, groups)), python).items()
        }

    def _roots(
        self, python: str, extras: Collection[str], groups: Collection[str] | None
    ) -> Iterator[tuple[str, Table]]:
        for group, dependencies in self._groups.items():
            if groups is None or group in groups:
                yield from _applying(dependencies, self._extras, extras, python)
        for name in self._undeclared:
            package = self._packages[self._numbers[name][-1]]
            if groups is None or not package.get("optional"):
                yield name, {"extras": list(package.get("extras", {}))}

    def _walk(self, roots: list[tuple[str, Table]], python: str) -> dict[str, int]:
        """By name, the place of each package that is needed."""
        asked: dict[str, list[Table]] = defaultdict(list)
        while True:
            chosen: dict[str, int] = {}
            waiting, known = list(roots), sum(map(len, asked.values()))
            while waiting:
                name, choice = waiting.pop()
                if choice not in asked[name]:
                    asked[name].append(choice)
                if name not in chosen and (number := self._best(name, asked[name], python)) is not None:
                    chosen[name], package = number, self._packages[number]
                    extras = {
                        canonicalize_name(e) for choice in asked[name] for e in choice.get("extras", ())
                    }
                    waiting += _applying(package.get("dependencies", {}), _extras_of(package), extras, python)
            # What was asked of a package after it was chosen may change the choice.
            if known == sum(map(len, asked.values())):
                return chosen

    def _best(self, name: str, asked: list[Table], python: str) -> int | None:
        """Of the package's locked releases, one that meets most of what is asked."""
        numbers = [
            number
            for number in self._numbers.get(name, ())
            if python in poetry.pythons_allowed(self._packages[number].get("python-versions", "*"))
        ]

        def rank(number: int) -> tuple[int, object]:
            package = self._packages[number]
            return sum(_meets(package, choice) for choice in asked), _liking(package)

        return max(numbers, key=rank) if numbers[1:] else next(iter(numbers), None)


def _extras_of(table: Table) -> dict[str, set[str]]:
    """By extra, the names that it asks for. A lock lists them as in `requests[socks] (>=2)`."""
    return {
        canonicalize_name(extra): {canonicalize_name(text.replace("[", " ").split()[0]) for text in texts}
        for extra, texts in table.get("extras", {}).items()
    }


def _applying(
    dependencies: Table, offered: dict[str, set[str]], extras: Collection[str], python: str
) -> Iterator[tuple[str, Table]]:
    in_extras = {name for extra in extras for name in offered.get(extra, ())}
    for name, choice in poetry.choices_in(dependencies):
        if (name in in_extras or not choice.get("optional")) and poetry.applies(choice, python, extras):
            yield name, choice


def _meets(package: Table, choice: Table) -> bool:
    source = package.get("source", {})
    if place := choice.get("url") or choice.get("git") or choice.get("path"):
        return bool(place == source.get("url"))
    if "source" in choice and choice["source"].lower() != source.get("reference", "pypi").lower():
        return False
    specifiers = poetry.specifiers(choice.get("version", "*"))
    return any(specifier.contains(package["version"], prereleases=True) for specifier in specifiers)
