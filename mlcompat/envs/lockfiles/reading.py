"""Tell which kind of lock a file is, and read it."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.pylock import PylockValidationError
from packaging.utils import canonicalize_name

from mlcompat.envs import python_search
from mlcompat.envs.layers import HOST_PYTHON
from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.lockfiles.poetry_lock import read_poetry_lock
from mlcompat.envs.lockfiles.project_settings import overridden, wanted_pythons
from mlcompat.envs.lockfiles.pylock_toml import read_pylock
from mlcompat.envs.lockfiles.requirements_txt import read_requirements
from mlcompat.envs.lockfiles.uv_lock import read_uv_lock
from mlcompat.envs.locks import PLATFORM
from mlcompat.model.lock_file import LockFile
from mlcompat.support.choice import USUAL, Choice
from mlcompat.support.errors import BuildError, UsageError
from mlcompat.support.files import parse_toml

MAX_ENTRIES = 5000
_KINDS = "mlcompat reads requirements files, uv.lock, pylock.toml and poetry.lock"
_FOREIGN = re.compile(r".*\.(json|ya?ml)|(Pipfile|yarn|Gemfile|pixi|bun|flake|composer)\.lock")
_CONFLICT = re.compile(r"^<{7} ", re.M)
_MALFORMED = (
    BuildError,
    PylockValidationError,
    AttributeError,
    KeyError,
    StopIteration,
    TypeError,
    ValueError,
)


class EmptyLock(UsageError):
    """It names no package."""


def read_lock(place: Place, choice: Choice = USUAL) -> LockFile:
    """With the extras and groups that `choice` takes. Raises UsageError if it is broken, foreign or empty."""
    if _FOREIGN.fullmatch(place.path.name):
        raise _foreign(place)
    text = place.tree.read(place.path)
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise UsageError(f"{place}:{line}: it holds a merge conflict. Write the lock again with its tool.")
    try:
        file = _read(place, text, choice)
    except _MALFORMED as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        reason = re.sub(r"error: Failed to parse .*?uv\.lock`?", "", reason).strip(". ")
        raise UsageError(f"{place} is not a valid lock: {reason}. Write it again with its tool.") from error
    if not file.entries:
        raise EmptyLock(f"{place} names no package. Give the file that holds the pins.")
    if len(file.entries) > MAX_ENTRIES:
        raise UsageError(f"{place} is over the limit of {MAX_ENTRIES} packages. Give a smaller lock.")
    if not file.pythons:
        raise UsageError(f"{place} is for no Python from 3.8 on {PLATFORM}. Lock it for this platform.")
    wanted = wanted_pythons(place)
    pythons = _best_first(file.pythons, wanted)
    return replace(
        file, pythons=pythons, wanted_pythons=wanted, overridden=overridden(place, text) | file.overridden
    )


def _read(place: Place, text: str, choice: Choice) -> LockFile:
    name = place.path.name.lower()
    if name.endswith((".txt", ".in")) or (name.startswith("requirements") and not name.endswith(".toml")):
        file = read_requirements(place)
        return replace(file, stated=frozenset((e.name, e.version) for e in file.entries if e.version))
    table = parse_toml(text, Path(str(place)))
    file = _read_toml(place, text, table, choice)
    packages = [*table.get("package", []), *table.get("packages", [])]
    stated = {(str(canonicalize_name(p["name"])), str(p["version"])) for p in packages if "version" in p}
    return replace(file, stated=frozenset(stated))


def _read_toml(place: Place, text: str, table: dict[str, Any], choice: Choice) -> LockFile:
    name = place.path.name
    if "lock-version" in table or "pylock" in name:
        return read_pylock(table, place, choice)
    if "content-hash" in table.get("metadata", {}) or "poetry" in name:
        return read_poetry_lock(table, place, choice)
    if "requires-python" in table or name.startswith("uv"):
        return read_uv_lock(text, table, place, choice)
    raise _foreign(place)


def _foreign(place: Place) -> UsageError:
    return UsageError(f"{place} is not a lock that can be a target: {_KINDS}. Export it as one of those.")


def _best_first(allowed: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """The project's own Python, then the one that mlcompat runs on, then others that are installed."""

    def rank(python: str) -> tuple[bool, ...]:
        return python not in wanted, python != HOST_PYTHON, not python_search.installed(python)

    return tuple(sorted(allowed, key=rank))
