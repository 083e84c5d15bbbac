"""What the readers of all kinds of lock file share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from mlcompat.envs.listings import file_at
from mlcompat.envs.markers import pythons_where
from mlcompat.model.lock_file import LockEntry
from mlcompat.support.choice import Choice
from mlcompat.support.urls import checked_url

_PYPI_HOSTS = ("pypi.org", "pypi.python.org", "files.pythonhosted.org")


def entry_for(text: str, hashes: Iterable[str] = (), file_name: str = "") -> LockEntry:
    """The entry for a requirement: pinned, a wheel's URL, or neither. A lock may state the wheel's name."""
    requirement = Requirement(text)
    pythons, requirement.marker = pythons_where(requirement.marker), None
    exact = [c.version for c in requirement.specifier if c.operator in ("==", "===") and "*" not in c.version]
    version = str(Version(exact[0])) if exact else ""
    if requirement.url:
        requirement.url = checked_url(requirement.url)
        in_url = file_at(requirement.url).name
        version = str(parse_wheel_filename(file_name or in_url)[1])
        file_name = "" if file_name == in_url else file_name
    name = canonicalize_name(requirement.name)
    return LockEntry(
        name, str(requirement), version, tuple(sorted(hashes)), pythons=pythons, file_name=file_name
    )


def is_pypi(url: str) -> bool:
    """PyPI in a lock stands for the user's default index, which may be a mirror of it."""
    return urlsplit(url).hostname in _PYPI_HOSTS


def index_at(url: str) -> str:
    """What `LockEntry.index` holds for it."""
    return "" if not url or is_pypi(url) else checked_url(url)


def left_out(kind: str, name: str) -> str:
    return f"the {kind} {name} is left out, as it conflicts with another"


def fitting_extras(
    extras: Iterable[str], selects: Callable[[Collection[str]], set[tuple[str, str, int]]], choice: Choice
) -> list[str]:
    """As many extras as go together, for a lock that shows its conflicts only in its markers.

    `selects` gives what some extras install, as (Python, name, the package's place in the lock).
    """

    def doubles(selected: set[tuple[str, str, int]]) -> int:
        return len(selected) - len({(python, name) for python, name, _ in selected})

    chosen: list[str] = []
    plain = before = selects(chosen)
    for extra in sorted(extras, key=choice.preference):
        after = selects([*chosen, extra])
        # Only an extra that is preferred may replace what an install with no extra has.
        replaced = before - after - (set() if all(choice.preference(extra)) else plain)
        if not replaced and doubles(after) <= doubles(before):
            chosen, before = [*chosen, extra], after
    return chosen
