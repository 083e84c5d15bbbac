"""The two ends of an upgrade, as locks."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.version import Version

from mlcompat.envs.dating import most_of
from mlcompat.envs.index import Index
from mlcompat.envs.locks import Pin
from mlcompat.envs.manager import Environments
from mlcompat.envs.own_lock import entry_of, pins_of
from mlcompat.envs.solver import Unsolvable
from mlcompat.model.lock_file import LockEntry
from mlcompat.model.package_index import Home
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Locked, Target
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.wording import some_of

LATEST = "latest"


def as_lock(target: Target, environments: Environments) -> Locked:
    """Releases stand for the lock that mlcompat makes of them."""
    if isinstance(target, Locked):
        return target
    if not target.is_published:
        raise UsageError(
            f"upgrade compares lock files or releases, and {target} is neither. "
            "For an environment of your own, save `pip freeze` to a .txt file and give that."
        )
    file = pins_of(target, environments)
    return replace(Locked.of(file, str(target)), cuda=target.cuda)


def latest_of(old: Locked, environments: Environments) -> Locked:
    """The same packages at the newest releases that fit together today."""
    lock = environments.plan(old).lock
    index = environments.index_for(old)
    own = [_on_its_index(entry, index) for entry in old.file.entries_on(lock.python)]
    fixed = [entry for entry in own if entry.source or " @ " in entry.requirement]
    if lost := [entry.name for entry in fixed if entry.is_from_an_index]:
        raise MlcompatError(
            f"{old} does not say which index {some_of(lost)} came from, and none of yours has those files, "
            "so their newest releases are not known. Name that index, as in UV_INDEX."
        )
    notes = (
        [f"these have a place of their own, and stay: {', '.join(e.name for e in fixed)}"] if fixed else []
    )
    indexes = {entry.name: entry.index for entry in own}

    def with_entries(moving: list[LockEntry], limits: Sequence[str] = ()) -> Locked:
        names = {entry.name for entry in fixed}
        entries = [*fixed, *(replace(e, index=indexes.get(e.name)) for e in moving if e.name not in names)]
        file = replace(
            old.file,
            entries=tuple(entries),
            pythons=(lock.python,),
            constraints=tuple(limits),
            notes=tuple(notes),
        )
        return Locked.of(file, LATEST)

    # The framework's new release says which CUDA packages it needs.
    pins = [pin for pin in lock.pins if not pin.cuda_only]
    limits = [text for pin in pins for text in _other_prereleases(pin, index)]

    def newest(staying: Sequence[Pin]) -> Locked:
        floors = [entry_of(pin) if pin in staying else _floor(pin) for pin in pins]
        return with_entries(list(map(entry_of, environments.plan(with_entries(floors, limits)).lock.pins)))

    try:
        return newest(())
    except Unsolvable:
        # uv takes a yanked release only where it is named exactly.
        yanked = [pin for pin in pins if index.is_yanked(package_name(pin.name), pin.version)]
        if not yanked:
            raise

    def can_leave(names: list[str]) -> bool:
        with contextlib.suppress(Unsolvable):
            return bool(newest([pin for pin in yanked if pin.name not in names]))
        return False

    leaving = most_of([pin.name for pin in yanked], can_leave)
    return newest([pin for pin in yanked if pin.name not in leaving])


def _on_its_index(entry: LockEntry, index: Index) -> LockEntry:
    """With one of the user's indexes in place of its URL, if that is on the same host and has the release."""
    url = Requirement(entry.requirement).url if entry.is_from_an_index else None
    for place in index.sources.places if url else ():
        if url and place.url and urlsplit(place.url).hostname == urlsplit(url).hostname:
            alone = index.using(index.sources.with_homes([Home(entry.name, place, entry.pythons)]))
            if alone.find(package_name(entry.name), entry.version):
                return replace(entry, requirement=f"{entry.name}=={entry.version}", index=place.url)
    return entry


def _floor(pin: Pin) -> LockEntry:
    return LockEntry(pin.name, f"{pin.name}>={Version(pin.version).public}")


def _other_prereleases(pin: Pin, index: Index) -> list[str]:
    """Bounds that rule them out. To pin one pre-release names no other, unless the package has only such."""
    if not Version(pin.version).is_prerelease:
        return []
    versions = [Version(release.version) for release in index.releases(package_name(pin.name))]
    if all(version.is_prerelease for version in versions):
        return []
    return [f"{pin.name}!={v}" for v in versions if v.is_prerelease and v > Version(pin.version)]


def on_the_old_python(old: Locked, new: Locked, environments: Environments) -> Locked:
    """The new lock on the old one's Python, where nothing would make its user change that."""
    python, file = environments.plan(old).lock.python, new.file
    is_allowed = python in file.pythons and python in (file.wanted_pythons or file.pythons)
    if is_allowed and python != environments.plan(new).lock.python:
        with contextlib.suppress(MlcompatError):
            return environments.resolve(replace(new, file=replace(file, pythons=(python,))))
    return new
