"""How records and results name a target.

A label is exact releases. For code that is in no release, words follow that say what differs. Such a label is
no target's text, holds no path, and `versions_in` finds no release in it.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache

from packaging.version import InvalidVersion, Version

from mlcompat.model.recipes import package_name

PACKAGE_NAME = r"[A-Za-z0-9][\w.-]*"
_CHANGE = re.compile(r" (?:patched with .+ \((?P<diff>[0-9a-f]{12})\)|at commit (?P<commit>[0-9a-f]{12}))$")


def patched_label(releases: str, names: list[str], digest: str) -> str:
    """Such as `acme==1.0 patched with fix.diff (0123456789ab)`."""
    printable = re.sub(r"[^\w. +-]", "_", " and ".join(names)).replace(" + ", "_")
    return f"{releases} patched with {printable} ({digest[:12]})"


def commit_label(releases: str, commit: str) -> str:
    """Such as `acme==1.1.dev0 at commit 0123456789ab`."""
    return f"{releases} at commit {commit[:12]}"


def with_python(label: str, python: str) -> str:
    """Such as `acme==1.0,python==3.10`, where the user named the Python."""
    return f"{label},python=={python}" if python else label


@lru_cache(4096)
def split_python(label: str) -> tuple[str, str]:
    """What `with_python` was given."""
    found = re.fullmatch(r"(.+),python==(\d+\.\d+)", label, re.S)
    return (found[1], found[2]) if found else (label, "")


def releases_behind(label: str) -> str:
    """The label without its change. One that has none stays as it is."""
    return _CHANGE.sub("", label)


def is_unreleased(label: str) -> bool:
    """Whether it names a patched release or a commit."""
    return _CHANGE.search(label) is not None


def same_code(one: str, other: str) -> bool:
    """Whether two labels differ at most in the name of a diff's file."""
    first, second = _CHANGE.search(one), _CHANGE.search(other)
    if not (first and second):
        return one == other
    return first.groups() == second.groups() and releases_behind(one) == releases_behind(other)


def split_release(text: str) -> tuple[str, str] | None:
    """The package and the version of `name==version`."""
    found = re.fullmatch(rf"({PACKAGE_NAME})\s*==\s*(\S+)", text, re.ASCII)
    return (package_name(found[1]), found[2]) if found else None


@cache
def versions_in(spec: str) -> dict[str, Version]:
    """The releases of a stored target, by package. Empty unless it is exact releases with no change."""
    parts = [split_release(part.strip()) for part in spec.split(",")]
    try:
        versions = {part[0]: Version(part[1]) for part in parts if part}
    except InvalidVersion:
        return {}
    return versions if all(parts) else {}


def release_order(spec: str | None) -> tuple[list[tuple[str, Version]], str]:
    """A key for sorting. A patched release comes right after the plain one."""
    if not spec:
        return [], ""
    return list(versions_in(releases_behind(spec)).items()), spec
