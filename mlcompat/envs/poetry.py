"""Poetry's own way to write a dependency, which pyproject.toml and poetry.lock share."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlcompat.envs.markers import holds_in_lock, pythons_within
from mlcompat.model.pythons import PREFERRED

Table = dict[str, Any]


def groups_in(settings: Table) -> dict[str, Table]:
    """The dependencies of each group of `[tool.poetry]`."""
    groups = {"main": settings.get("dependencies", {}), "dev": settings.get("dev-dependencies", {})}
    for name, group in settings.get("group", {}).items():
        groups[name] = groups.get(name, {}) | group.get("dependencies", {})
    return groups


def choices_in(dependencies: Table) -> Iterator[tuple[str, Table]]:
    """Each dependency as a table. One that differs between platforms or Pythons comes once for each."""
    for name, stated in dependencies.items():
        for choice in stated if isinstance(stated, list) else [stated]:
            if name != "python":
                yield canonicalize_name(name), {"version": choice} if isinstance(choice, str) else choice


def applies(choice: Table, python: str, extras: Collection[str] = ()) -> bool:
    """Whether this machine needs a dependency on that Python."""
    # Poetry's own marker for what is needed nowhere.
    if choice.get("markers") == "<empty>":
        return False
    markers = _markers(choice.get("markers", ""), choice.get("platform", ""))
    is_allowed = python in pythons_allowed(choice.get("python", "*"))
    return is_allowed and all(holds_in_lock(marker, python, extras) for marker in markers)


def pythons_for(choice: Table) -> tuple[str, ...]:
    return tuple(python for python in PREFERRED if applies(choice, python))


@cache
def _markers(text: str, platforms: str) -> list[Marker]:
    named = re.findall(r"(!=)?\s*(\w+)", platforms)
    on_platform = " or ".join(f'sys_platform {operator or "=="} "{name}"' for operator, name in named)
    return [Marker(part) for part in (text, on_platform) if part]


@cache
def pythons_allowed(bounds: str) -> tuple[str, ...]:
    allowed = {python for specifier in specifiers(bounds) for python in pythons_within(specifier)}
    return tuple(python for python in PREFERRED if python in allowed)


def specifiers(bounds: str) -> list[SpecifierSet]:
    """One standard specifier for each of the alternatives that Poetry joins with `||`."""
    found = []
    for alternative in re.split(r"\|+", bounds):
        clauses = re.findall(r"([<>=!~^]*)\s*v?([\d*][\w.*+!-]*)", alternative)
        found.append(SpecifierSet(",".join(_standard(*clause) for clause in clauses if clause[1] != "*")))
    return found


def _standard(operator: str, version: str) -> str:
    if operator in ("", "=", "==", "!="):
        return f"{'!=' if operator == '!=' else '=='}{version}"
    # `>=3.6.*` is no valid specifier, but old packages declared it.
    version = version.partition("+")[0].removesuffix(".*")
    if operator not in ("^", "~"):
        return operator + version
    numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
    if operator == "^":
        fixed = next((n for n, number in enumerate(numbers) if number), len(numbers) - 1)
    else:
        fixed = min(1, len(numbers) - 1)
    return f">={version},<{'.'.join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))}"
