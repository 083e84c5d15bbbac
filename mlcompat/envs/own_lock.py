"""A project's own lock, whose pins stay as they are around the release that is tested."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from mlcompat.envs.lockfiles.completing import completed
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.lockfiles.reading import EmptyLock, read_lock
from mlcompat.envs.locks import Pin
from mlcompat.envs.projects.additions import Additions
from mlcompat.envs.pyproject import workspace_root
from mlcompat.envs.store import EnvironmentStore
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Target
from mlcompat.support.errors import UsageError

_NAMES = ("uv.lock", "poetry.lock", "pylock.toml")


def with_own_lock(
    additions: Additions, project: Path | None, packages: Collection[str], environments: EnvironmentStore
) -> Additions:
    """`packages` are those under test."""
    if not project or environments.settings.no_lock:
        return additions
    folders = dict.fromkeys([project, workspace_root(project)])
    path = next((folder / name for folder in folders for name in _NAMES if (folder / name).is_file()), None)
    if not path:
        return additions
    try:
        file = _read(path, additions, packages, environments)
    except EmptyLock:
        return additions
    except UsageError as error:
        environments.warn(f"the project's lock is not used. {error}")
        return additions
    local = replace(additions.local, lock=file, lock_name=os.path.relpath(path, project))
    return replace(additions, local=local)


def pins_of(target: Target, environments: EnvironmentStore) -> LockFile:
    """What the target resolves to, with each package from where the project's lock takes it."""
    lock = environments.plan(target).lock
    own = target.local.lock.entries_on(lock.python) if target.local.lock else []
    indexes = {entry.name: entry.index for entry in own}
    wheels = {
        entry.name: entry for entry in own if " @ " in entry.requirement and not target.version_of(entry.name)
    }
    entries = (
        wheels.get(pin.name) or replace(entry_of(pin), index=indexes.get(pin.name)) for pin in lock.pins
    )
    return LockFile(tuple(entries), (lock.python,))


def entry_of(pin: Pin) -> LockEntry:
    return LockEntry(pin.name, str(pin), pin.version, pin.hashes)


def _read(
    path: Path, additions: Additions, packages: Collection[str], environments: EnvironmentStore
) -> LockFile:
    """With the extras and groups that the tests get, or with more if only those have a package under test."""
    try:
        file = read_lock(Place(path), additions.taken)
    except EmptyLock:
        file = LockFile((), ())
    pinned = {package_name(entry.name) for entry in file.entries if entry.pythons}
    stated = {package_name(name) for name, _ in file.stated}
    if not file.entries or stated.intersection(packages) - pinned:
        file = read_lock(Place(path), environments.settings.choice)
    return completed(replace(file, notes=()), environments)
