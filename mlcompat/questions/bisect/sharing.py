"""Commits share an environment for as long as it has what they declare."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from mlcompat.envs.commits.wheels import PROJECT_FILES, build_commit
from mlcompat.envs.git import Revision
from mlcompat.envs.markers import holds
from mlcompat.envs.projects.declared import with_extras
from mlcompat.model.targets import Origin
from mlcompat.questions.bisect.bases import Base, Clone
from mlcompat.support.errors import MlcompatError
from mlcompat.support.files import decode_text, digest, parse_toml

_REQUIREMENTS_FILE = re.compile(r"requirements[^/]*(/[^/]*)?\.(txt|in)")
_VERSION_LINE = re.compile(
    rb"""^[ \t]*_*version_*[ \t]*=[ \t]*["']?\d[\w.+-]*["']?,?[ \t]*(#.*)?\r?$""", re.I | re.M
)


def declares_requirements(path: str, folder: str) -> bool:
    """Whether a repository's file may say what the project in `folder` needs."""
    inside = os.path.relpath(path, folder or ".")
    return inside in PROJECT_FILES or _REQUIREMENTS_FILE.fullmatch(inside) is not None


class Sharing:
    """Chooses a base for each commit of a pure-Python package."""

    def __init__(self, clone: Clone, first: Base) -> None:
        self._clone, self._bases = clone, [first]
        #: By a digest of the files that declare the requirements.
        self._chosen: dict[str, Base] = {}
        if first.commit and (origin := clone.origin(first.commit)):
            self._chosen[_stamp(self._declarations(first.commit, origin))] = first

    def base_for(self, revision: Revision) -> Base:
        origin = self._clone.origin(revision.hash)
        if not origin:
            return self._bases[0]
        files = self._declarations(revision.hash, origin)
        stamp = _stamp(files)
        if stamp not in self._chosen:
            self._chosen[stamp] = self._choose(revision, origin, files)
        return self._chosen[stamp]

    def _declarations(self, commit: str, origin: Origin) -> dict[str, bytes]:
        tree = self._clone.repository.tree(commit)
        likely = (path for path in tree if path.endswith(PROJECT_FILES) or "requirements" in path)
        paths = [path for path in likely if declares_requirements(path, origin.subdirectory)]
        contents = self._clone.repository.contents([tree[path] for path in paths])
        names = [os.path.relpath(path, origin.subdirectory or ".") for path in paths]
        return dict(zip(names, contents, strict=True))

    def _choose(self, revision: Revision, origin: Origin, files: dict[str, bytes]) -> Base:
        environments, first = self._clone.environments, self._bases[0]
        try:
            requirements = self._requirements(revision, origin, files)
            for base in self._bases:
                if self._has_all(base, requirements):
                    return base
        except (MlcompatError, InvalidRequirement) as error:
            reason = str(error).strip().splitlines()[-1].strip()
            environments.warn(
                f"what {revision.short} requires is not known, so it runs over {first}: {reason}"
            )
            return first
        try:
            own = self._clone.built_base(revision.hash, origin)
        except MlcompatError:
            # Its requirements could be read, so they can be added to the first base.
            added = first.target.needing(map(str, with_extras(requirements, ())))
            own = replace(first, target=replace(added, day=revision.day))
        self._bases.append(own)
        return own

    def _requirements(self, revision: Revision, origin: Origin, files: dict[str, bytes]) -> list[str]:
        """Only a build can tell them, unless pyproject.toml states them."""
        text = decode_text(files.get("pyproject.toml", b""), "pyproject.toml", "replace")
        table = parse_toml(text, Path("pyproject.toml")).get("project")
        if isinstance(table, dict) and "dependencies" not in table.get("dynamic", ()):
            return list(map(str, table.get("dependencies", ())))
        built = build_commit(origin, revision.hash, self._clone.environments)
        return built.metadata().get_all("Requires-Dist") or []

    def _has_all(self, base: Base, requirements: Sequence[str]) -> bool:
        lock = self._clone.environments.plan(base.target).lock
        for requirement in with_extras(requirements, ()):
            if not holds(requirement.marker, lock.python):
                continue
            version = lock.versions.get(canonicalize_name(requirement.name))
            if version is None or not requirement.specifier.contains(version, prereleases=True):
                return False
        return True


def _stamp(files: dict[str, bytes]) -> str:
    """A new version number alone asks for no other dependencies."""
    return digest({name: _VERSION_LINE.sub(b"", content) for name, content in files.items()})
