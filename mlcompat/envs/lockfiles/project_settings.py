"""What the files around a lock say about how it is installed. They are read at the lock's revision."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlcompat.envs.lockfiles.places import Place
from mlcompat.envs.markers import pythons_within
from mlcompat.support.errors import UsageError
from mlcompat.support.files import parse_toml

#: A pin, and among the comments under it the one that `uv pip compile --override` writes.
_COMPILED_OVERRIDE = re.compile(r"^(\w[\w.-]*).*(?:\n[ \t].*)*?#.* --override ", re.M)
#: A broken file is reported by whatever needs the project.
_BROKEN = (UsageError, AttributeError, TypeError, ValueError)


def wanted_pythons(place: Place) -> tuple[str, ...]:
    """Empty where the project does not say."""
    named = _nearest(place, ".python-version")
    if found := named and re.search(r"^[^#\n]*?(3\.\d+)", place.tree.read(named), re.M):
        return (found[1],)
    with contextlib.suppress(*_BROKEN):
        if bounds := _settings(place, "pyproject.toml").get("project", {}).get("requires-python"):
            return pythons_within(SpecifierSet(bounds))
    return ()


def overridden(place: Place, text: str) -> frozenset[str]:
    """The packages for which the project sets other packages' bounds aside. `text` is the lock's."""
    names = names_in(_COMPILED_OVERRIDE.findall(text) if "--override" in text else ())
    with contextlib.suppress(*_BROKEN):
        tools = _settings(place, "pyproject.toml").get("tool", {})
        names |= names_in(tools.get("pdm", {}).get("resolution", {}).get("overrides", ()))
        for uv in (tools.get("uv", {}), _settings(place, "uv.toml")):
            names |= names_in(uv.get("override-dependencies", ()))
    return frozenset(names)


def names_in(requirements: Iterable[object]) -> set[str]:
    """The normal names of these requirements."""
    texts = (text.strip() for text in requirements if isinstance(text, str))
    return {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in texts}


def _settings(place: Place, name: str) -> dict[str, Any]:
    path = _nearest(place, name)
    return parse_toml(place.tree.read(path), path) if path else {}


def _nearest(place: Place, name: str) -> Path | None:
    """Beside the lock, or further up in its project."""
    for folder in place.path.parents:
        if place.tree.has(folder / name):
            return folder / name
        is_top = (folder / ".git").exists() or folder == Path.cwd().resolve()
        if is_top or place.tree.has(folder / "pyproject.toml"):
            break
    return None
