"""What the packages of a built environment require, and which modules they hold."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs.environment import Environment
from mlcompat.envs.markers import holds
from mlcompat.model.recipes import package_name

#: A line of RECORD, as the folder and the module.
_MODULE_FILE = re.compile(r"^((?:\w+/)*)(\w+)\.(?:py|(?:[\w-]+\.)?so),", re.M)


def needs_in(environment: Environment, asked: Iterable[str] = ()) -> dict[str, list[Requirement]]:
    """By package. An extra counts where another package, or one of the requirements `asked`, names it."""
    declared: dict[str, list[Requirement]] = {}
    for distribution in _distributions(environment):
        declared[canonicalize_name(distribution.name)] = requirements = []
        for text in distribution.requires or ():
            # Old packages have requirements that today's rules refuse. uv checks each mixture anyway.
            with contextlib.suppress(InvalidRequirement):
                requirements.append(Requirement(text))
    needs: dict[str, list[Requirement]] = {name: [] for name in declared}
    waiting = [(name, "") for name in declared] + _extras(map(Requirement, asked))
    done = set()
    while waiting:
        name, extra = pair = waiting.pop()
        if pair not in done and name in declared:
            done.add(pair)
            applying = [need for need in declared[name] if holds(need.marker, environment.version, [extra])]
            needs[name] += applying
            waiting += _extras(applying)
    return needs


def modules_in(environment: Environment) -> dict[str, list[str]]:
    """By package, the outermost modules that it holds. For protobuf that is `google.protobuf`."""
    found: dict[str, list[str]] = {}
    for distribution in _distributions(environment) if environment.root else ():
        files = _MODULE_FILE.findall(distribution.read_text("RECORD") or "")
        packages = {folder for folder, name in files if name == "__init__"}
        outermost = {_outermost(folder, packages) for folder in {folder for folder, _ in files}}
        names = {folder[:-1] for folder in outermost if folder in packages}
        names |= {folder + name for folder, name in files if folder in outermost and folder not in packages}
        found.setdefault(package_name(distribution.name), []).extend(
            sorted(name.replace("/", ".") for name in names if name != "__init__")
        )
    return found


def _outermost(folder: str, packages: Collection[str]) -> str:
    parents = (folder[: end + 1] for end, letter in enumerate(folder) if letter == "/")
    return next((parent for parent in parents if parent in packages), folder)


def _distributions(environment: Environment) -> Iterable[metadata.Distribution]:
    sites = environment.root.glob("lib/python*/site-packages") if environment.root else ()
    return metadata.distributions(path=[*map(str, sites), *map(str, environment.layer)])


def _extras(requirements: Iterable[Requirement]) -> list[tuple[str, str]]:
    return [(canonicalize_name(need.name), extra) for need in requirements for extra in need.extras]
