"""The dependencies that a project declares, and how a bound in one is changed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from mlcompat.envs import poetry
from mlcompat.envs.markers import holds
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.requirements import Wanted
from mlcompat.envs.pyproject import settings_of
from mlcompat.envs.request import parse_requirement
from mlcompat.envs.store import EnvironmentStore
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.recipes import package_name

#: The keys that lead to a value in pyproject.toml.
Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Declared:
    """One line of a project's dependencies."""

    #: mlcompat's name for it.
    package: str
    #: The distribution with its extras, as in `requests[socks]`.
    head: str
    #: It allows a release that any of these allows. Only Poetry has more than one.
    alternatives: tuple[SpecifierSet, ...]
    pythons: tuple[str, ...]
    #: Where pyproject.toml has it. Empty where another file does.
    keys: Keys = ()
    #: The extra that declares it. Empty where every install has it.
    extra: str = ""

    def allows(self, version: str, *, past_cap: bool = False) -> bool:
        allowed = (without_cap(each) if past_cap else each for each in self.alternatives)
        return any(version in each for each in allowed)

    @property
    def text(self) -> str:
        return " || ".join(map(in_order, self.alternatives))


def declared_in(root: Path, extras: Collection[str], environments: EnvironmentStore) -> list[Declared]:
    """Those that come from an index, on this platform: the project's own, and those of these extras."""
    settings = settings_of(root)
    table, poetrys = settings.get("project", {}), settings.get("tool", {}).get("poetry", {})
    found = list(_from_table(table))
    if "dependencies" not in table:
        found += _from_poetry(poetrys, extras)
    name = table.get("name") or poetrys.get("name") or ""
    if all(line.extra for line in found) and layout.is_installable(root):
        metadata = environments.layers.metadata(str(root))
        name, listed = metadata.name, {line.extra for line in found}
        found += [line for line in _from_metadata(metadata.requires or ()) if line.extra not in listed]
    found = _of_extras(found, extras, package_name(name))
    if not found and (root / "requirements.txt").is_file():
        wanted = Wanted(working_folder=root)
        wanted.add_file(root / "requirements.txt")
        found = [each for requirement in wanted.packages for each in _line(requirement)]
    return found


def _of_extras(lines: Sequence[Declared], extras: Collection[str], own_name: str) -> list[Declared]:
    """An extra may ask for others, as in `all = ["project[a,b]"]`."""
    taken = ["", *extras]
    for extra in taken:  # Grows.
        own = (Requirement(line.head) for line in lines if (line.extra, line.package) == (extra, own_name))
        taken += {canonicalize_name(name) for each in own for name in each.extras} - {*taken}
    return [line for line in lines if line.extra in taken and line.package != own_name]


def _from_metadata(texts: Iterable[str]) -> Iterator[Declared]:
    for requirement in map(Requirement, texts):
        for extra in re.findall(r'extra == "(.*?)"', str(requirement.marker)) or [""]:
            yield from _line(requirement, canonicalize_name(extra))


def _line(requirement: Requirement, extra: str = "", keys: Keys = ()) -> Iterator[Declared]:
    extras = [extra] if extra else []
    pythons = tuple(python for python in PREFERRED if holds(requirement.marker, python, extras))
    if pythons and not requirement.url:
        head = requirement.name + (f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "")
        yield Declared(package_name(requirement.name), head, (requirement.specifier,), pythons, keys, extra)


def _from_table(table: dict[str, Any]) -> Iterator[Declared]:
    for number, text in enumerate(table.get("dependencies", [])):
        yield from _line(parse_requirement(text), "", ("project", "dependencies", number))
    for name, texts in table.get("optional-dependencies", {}).items():
        for number, text in enumerate(texts):
            keys = ("project", "optional-dependencies", name, number)
            yield from _line(parse_requirement(text), canonicalize_name(name), keys)


def _from_poetry(table: dict[str, Any], extras: Collection[str]) -> Iterator[Declared]:
    offered = {str(canonicalize_name(extra)): names for extra, names in table.get("extras", {}).items()}
    optional = {str(canonicalize_name(name)): extra for extra in extras for name in offered.get(extra, ())}
    for key, stated in table.get("dependencies", {}).items():
        for number, (name, choice) in enumerate(poetry.choices_in({key: stated})):
            is_wanted = name in optional or not choice.get("optional")
            if is_wanted and "version" in choice and (pythons := poetry.pythons_for(choice)):
                keys: Keys = ("tool", "poetry", "dependencies", key)
                keys += (number, "version") if isinstance(stated, list) else ()
                keys += ("version",) if isinstance(stated, dict) else ()
                head = f"{name}[{','.join(choice.get('extras', []))}]"
                alternatives = tuple(poetry.specifiers(choice["version"]))
                extra = optional[name] if choice.get("optional") else ""
                yield Declared(package_name(name), head, alternatives, pythons, keys, extra)


def in_order(specifier: SpecifierSet) -> str:
    """As people write it: the floor, the releases that are left out, and the cap."""
    places = {"!=": 1, "<": 2, "<=": 2}
    return ",".join(
        map(str, sorted(specifier, key=lambda each: (places.get(each.operator, 0), each.version)))
    )


def without_cap(specifier: SpecifierSet) -> SpecifierSet:
    return _joined([each for each in _plain(specifier) if each.operator not in ("<", "<=")])


def narrowed(
    specifier: SpecifierSet, floor: str | None, cap: str | None, without: Sequence[str]
) -> SpecifierSet:
    """From `floor` on, below `cap`, and without those releases. None keeps a bound as it is."""
    clauses = _plain(specifier) if floor or cap else list(specifier)
    if floor:
        clauses = [*(each for each in clauses if each.operator not in (">", ">=")), Specifier(f">={floor}")]
    if cap:
        clauses = [*(each for each in clauses if each.operator not in ("<", "<=")), Specifier(f"<{cap}")]
    return _joined([*clauses, *(Specifier(f"!={version}") for version in without)])


def _plain(specifier: SpecifierSet) -> list[Specifier]:
    """With a floor and a cap in place of each clause that is both."""
    clauses = []
    for each in specifier:
        version = each.version.removesuffix(".*")
        if each.operator == "~=" or (each.operator == "==" and version != each.version):
            *fixed, last = Version(version).release[: -1 if each.operator == "~=" else None]
            clauses += [f">={version}", f"<{'.'.join(map(str, [*fixed, last + 1]))}"]
        elif each.operator in ("==", "==="):
            public = Version(version).public
            clauses += [f">={public}", f"<={public}"]
        else:
            clauses.append(str(each))
    return list(map(Specifier, clauses))


def _joined(clauses: Sequence[Specifier]) -> SpecifierSet:
    return SpecifierSet(",".join(map(str, clauses)))
