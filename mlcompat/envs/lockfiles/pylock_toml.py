"""A `pylock.toml` as a lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from packaging.pylock import Package, PackageArchive, PackageSdist, PackageWheel, Pylock

from mlcompat.envs.listings import File, file_at
from mlcompat.envs.lockfiles.entries import entry_for, fitting_extras, index_at, is_pypi, left_out
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.markers import holds_in_lock, pythons_where, pythons_within
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.choice import Choice

_Download = PackageArchive | PackageSdist | PackageWheel


def read_pylock(table: dict[str, Any], place: Place, choice: Choice) -> LockFile:
    """Raises PylockValidationError."""
    lock = Pylock.from_dict(table)
    offered = set(lock.extras or ())
    defaults = {name for name in lock.default_groups or () if choice.allows("group", name)}
    # A group can rule another out just as an extra can, so they are chosen together.
    names = list(dict.fromkeys([*(lock.extras or ()), *(lock.dependency_groups or ())]))
    names = [name for name in names if choice.takes("extra" if name in offered else "group", name)]

    def pythons_of(package: Package, chosen: Collection[str]) -> tuple[str, ...]:
        extras, groups = offered.intersection(chosen), {*defaults, *chosen}
        return tuple(python for python in PREFERRED if holds_in_lock(package.marker, python, extras, groups))

    def selects(chosen: Collection[str]) -> set[tuple[str, str, int]]:
        return {(python, p.name, n) for n, p in enumerate(lock.packages) for python in pythons_of(p, chosen)}

    chosen = fitting_extras(names, selects, choice)
    needed = [name for name in chosen if name in choice.needed]
    entries, own = [], []
    for package in lock.packages:
        if package.directory and place.beside(package.directory.path) in place.path.parents:
            own.append(str(package.name))
            continue
        optional = not pythons_of(package, needed)
        entries += [
            replace(e, optional=optional) for e in _entries(package, pythons_of(package, chosen), place)
        ]
    pythons = pythons_within(lock.requires_python)
    if lock.environments:
        pythons = tuple(p for p in pythons if any(p in pythons_where(marker) for marker in lock.environments))
    notes = [left_out("extra" if name in offered else "group", name) for name in names if name not in chosen]
    return LockFile(tuple(entries), pythons, own=tuple(own), notes=tuple(notes))


def _entries(package: Package, pythons: tuple[str, ...], place: Place) -> Iterator[LockEntry]:
    name = str(package.name)
    if source := _source(package, place):
        yield LockEntry(name, source=source, pythons=pythons)
        return
    wheels: list[_Download] = [*(package.wheels or ()), *filter(None, [package.archive])]
    files = [*wheels, *filter(None, [package.sdist])]
    hashes = [f"{kind}:{value}" for file in files for kind, value in file.hashes.items()]
    is_on_index = package.index or any(is_pypi(file.url or "") for file in files)
    if is_on_index and package.version and not package.archive and not any(file.path for file in files):
        pinned = entry_for(f"{name}=={package.version}", hashes)
        yield replace(pinned, pythons=pythons, index=index_at(package.index or ""))
        return

    # Its own files are taken. A package of that name on an index may be a stranger's.
    def entry(wheel: _Download, served: tuple[str, ...]) -> LockEntry:
        return replace(
            entry_for(f"{name} @ {_url(wheel, place)}", hashes, _name(wheel)),
            pythons=served,
            is_from_an_index=not package.archive,
        )

    for wheel in wheels:
        if served := tuple(python for python in pythons if File(_name(wheel)).runs_on(python)):
            pythons = tuple(python for python in pythons if python not in served)
            yield entry(wheel, served)
    if pythons and package.sdist:
        yield LockEntry(name, source=_url(package.sdist, place), pythons=pythons)
    elif pythons:
        # It is there to be named as the one that has no wheel for those Pythons.
        yield entry(wheels[0], pythons)


def _source(package: Package, place: Place) -> str:
    """What has to be built, as pip would be given it. Empty for a package that has files to install."""
    if directory := package.directory:
        return str(place.tree.code_at(place.beside(directory.path, directory.subdirectory or "")))
    if vcs := package.vcs:
        url = vcs.url or place.beside(vcs.path or "").as_uri()
        source, inner = f"{vcs.type}+{url}@{vcs.commit_id}", vcs.subdirectory
    elif package.archive and not _name(package.archive).endswith(".whl"):
        source, inner = _url(package.archive, place), package.archive.subdirectory
    else:
        return ""
    return f"{source}#subdirectory={inner}" if inner else source


def _name(file: _Download) -> str:
    stated = None if isinstance(file, PackageArchive) else file.name
    return stated or (file.path.rpartition("/")[2] if file.path else file_at(file.url or "").name)


def _url(file: _Download, place: Place) -> str:
    return place.tree.on_disk(place.beside(file.path)).as_uri() if file.path else file.url or ""
