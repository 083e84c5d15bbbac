"""Add to a lock what reading alone cannot tell."""

from __future__ import annotations

from dataclasses import replace

from mlcompat.envs.cache import Folder
from mlcompat.envs.lockfiles.entries import entry_for
from mlcompat.envs.lockfiles.named_wheels import named_wheel
from mlcompat.envs.projects.declared import with_extras
from mlcompat.envs.store import EnvironmentStore
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.recipes import package_name


def completed(file: LockFile, store: EnvironmentStore) -> LockFile:
    """With each wheel under its own name, and with the name and the needs of each source.

    A requirements file gives neither of the last two. Only building the source tells.
    """
    if any(entry.file_name for entry in file.entries):
        store.cache.hold()
    folder = store.cache.path(Folder.NAMED_WHEELS)
    entries = [named_wheel(entry, folder, store.index.sources) for entry in file.entries if entry.name]
    needs: list[LockEntry] = []
    for entry in file.entries:
        if not entry.name and entry.pythons:
            distribution = store.layers.metadata(entry.source)
            entries.append(replace(entry, name=package_name(distribution.name)))
            applying = with_extras(distribution.requires or (), entry.extras, entry.pythons)
            needs += (entry_for(str(requirement)) for requirement in applying)
    named = {*file.own, *(entry.name for entry in entries)}
    entries += [need for need in needs if need.name not in named]
    return replace(file, entries=tuple(entries))
