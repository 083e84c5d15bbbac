"""A requirements file as a lock."""

from __future__ import annotations

from pathlib import Path

from mlcompat.envs.lockfiles.entries import entry_for
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.projects.own_packages import names_of
from mlcompat.envs.projects.requirements import Wanted, constrained
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.pythons import PREFERRED


def read_requirements(place: Place) -> LockFile:
    wanted = Wanted(tree=place.tree)
    wanted.add_file(place.path)
    entries = []
    for requirement in wanted.packages:
        for text in map(str, constrained(requirement, wanted.constraints)):
            entries.append(
                entry_for(text, wanted.hashes.get(str(requirement)) or wanted.hashes.get(text, ()))
            )
    own: list[str] = []
    for source in wanted.sources:
        # `-e .` is the project itself, which `test` lays over any target.
        if Path(source.place) in (*place.path.resolve().parents, wanted.working_folder.resolve()):
            own += names_of(Path(source.place))
        else:
            extras = tuple(sorted(source.extras))
            entries.append(LockEntry("", source=source.place, pythons=source.pythons, extras=extras))
    return LockFile(
        entries=tuple(dict.fromkeys(entries)),
        pythons=PREFERRED,
        constraints=tuple(map(str, wanted.constraints)),
        locations=tuple(wanted.locations),
        own=tuple(own),
    )
