"""Judge environment markers for a target's Python on this machine, never for the one that runs mlcompat."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from mlcompat.envs.python_search import full_version
from mlcompat.model.pythons import PREFERRED


def holds(marker: Marker | None, python: str, extras: Collection[str] = ()) -> bool:
    """As in a package's metadata: the marker holds with no extra, or with any one of `extras`."""
    return not marker or any(marker.evaluate({**_facts(marker, python), "extra": e}) for e in ("", *extras))


def holds_in_lock(
    marker: Marker | None, python: str, extras: Collection[str], groups: Collection[str] = ()
) -> bool:
    """As in a lock, where a marker is about all the chosen extras and groups at once."""
    return not marker or _holds_with(marker, python, frozenset(extras), frozenset(groups))


@cache
def _holds_with(marker: Marker, python: str, extras: frozenset[str], groups: frozenset[str]) -> bool:
    chosen = {"extras": extras, "dependency_groups": groups}
    return _about_sets(marker).evaluate({**_facts(marker, python), **chosen}, "lock_file")


@cache
def _about_sets(marker: Marker) -> Marker:
    """Poetry writes `extra == "a"` where the standard for locks has `"a" in extras`."""
    text = re.sub(r'\bextra == ("[^"]*")', r"\1 in extras", str(marker))
    return Marker(re.sub(r'\bextra != ("[^"]*")', r"\1 not in extras", text))


def _facts(marker: Marker, python: str) -> dict[str, str]:
    # To learn the patch release starts an interpreter.
    is_exact = re.search(r"python_full_version|implementation_version", str(marker))
    full = full_version(python) if is_exact else python
    return {
        "python_version": python,
        "python_full_version": full,
        "implementation_version": full,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }


def pythons_where(marker: Marker | None, extras: Collection[str] = ()) -> tuple[str, ...]:
    """The Pythons on which the marker holds."""
    return tuple(python for python in PREFERRED if holds(marker, python, extras))


def pythons_within(specifier: SpecifierSet | None) -> tuple[str, ...]:
    """A patch release in the specifier, as in `==3.11.7`, stands for its whole series."""
    if specifier is None:
        return PREFERRED
    named = {clause.version for clause in specifier}

    def is_allowed(python: str) -> bool:
        patches = [version for version in named if version.startswith(f"{python}.") and "*" not in version]
        return any(version in specifier for version in (f"{python}.0", f"{python}.99", *patches))

    return tuple(filter(is_allowed, PREFERRED))


def only_on(requirement: Requirement, pythons: Collection[str]) -> Requirement:
    """A copy whose marker names those Pythons, of which there must be one, and nothing else."""
    allowed = [python for python in PREFERRED if python in pythons]
    copy = Requirement(str(requirement))
    choices = " or ".join(f'python_version == "{python}"' for python in allowed)
    copy.marker = Marker(choices) if len(allowed) < len(PREFERRED) else None
    return copy
