"""Where an environment departs from what the target, the user's project or `--with` asked for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlcompat.envs.locks import Lock
from mlcompat.envs.markers import holds, pythons_within
from mlcompat.model.recipes import package_name, rules_for
from mlcompat.model.targets import Locked, Target, tools_of
from mlcompat.support.wording import some_of


def departures(target: Target, lock: Lock) -> Iterator[str]:
    if isinstance(target, Locked):
        if target.file.is_mixture:
            return
        yield from _departures_from_lock(target, lock)
    elif target.local.is_searched:
        return
    elif target.local.lock and not (lock.day or target.held):
        pinned = {entry.name: entry.version for entry in target.local.lock.entries_on(lock.python)}
        others = [p for p in lock.pins if not p.cuda_only and not target.version_of(package_name(p.name))]
        if moved := [
            str(p) for p in others if _public(pinned.get(p.name) or p.version) != _public(p.version)
        ]:
            yield f"{target} needs other releases than {target.local.lock_name} has: {some_of(moved)}"
    for release in target.releases:
        installed = lock.versions.get(release.package, release.version)
        if "+" in installed and "+" not in release.version:
            yield f"{release} is installed as the build {installed}"
    versions = {package_name(name): version for name, version in lock.versions.items()}
    for requirement in map(Requirement, target.local.requires):
        version = versions.get(package_name(requirement.name))
        applies = holds(requirement.marker, lock.python)
        if version and applies and not requirement.specifier.contains(version, prereleases=True):
            yield (
                f"the project asks for {requirement.name}{requirement.specifier}, "
                f"but {target} wins: {requirement.name} {version} is used"
            )
    if lock.python not in pythons_within(SpecifierSet(target.local.python)):
        yield f"the project asks for Python {target.local.python}, but {target} wins: {lock.python} is used"
    # A recipe's own pins are often younger, which is nothing that the user chose.
    rules = [rule for r in target.releases for rule in rules_for(r.package, r.version, target.extras)]
    advised = {Requirement(text).name for rule in rules for text in rule.requires if "==" in text}
    later = [name for name in lock.later if name not in advised]
    if later and not target.held and (target.local.requires or tools_of(target)):
        taken = ", ".join(f"{name} {lock.versions[name]}" for name in later)
        yield (
            f"nothing that fits existed on {lock.day}, the day of {target}, "
            f"so later releases are used: {taken}"
        )


def _departures_from_lock(target: Locked, lock: Lock) -> Iterator[str]:
    versions, label = lock.versions, target.label
    replaced = {release.package for release in target.replacements}
    entries = [entry for entry in target.file.entries_on(lock.python) if not entry.source]
    entries = [entry for entry in entries if package_name(entry.name) not in replaced]
    pinned = {entry.name: entry.version for entry in entries if entry.version}
    unpinned = {entry.name for entry in entries} - pinned.keys()
    shown = [pin for pin in lock.pins if not pin.cuda_only and package_name(pin.name) not in replaced]
    added = [pin for pin in shown if pin.name not in unpinned and pin.name not in pinned]
    moved = [pin for pin in shown if _public(pinned.get(pin.name, pin.version)) != _public(pin.version)]
    lists: dict[str, Sequence[object]] = {
        f"{label} does not pin these, so today's releases are used": [p for p in shown if p.name in unpinned],
        f"these are added to {label}": added,
        f"these also move for {target}": moved,
        f"{label} pins these against another package's bounds": [p for p in shown if p.name in lock.forced],
        f"these extras of {label} have no wheel here, and are left out": sorted(pinned.keys() - versions),
    }
    yield from (f"{label}: {note}" for note in target.file.notes)
    yield from (f"{title}: {some_of(list(map(str, items)), 12)}" for title, items in lists.items() if items)
    for requirement in map(Requirement, tools_of(target)):
        version = pinned.get(canonicalize_name(requirement.name))
        if version and not requirement.specifier.contains(version, prereleases=True):
            yield f"{label} wins over {requirement}. To replace a pin, write {label},NAME==VERSION"


def _public(version: str) -> str:
    return version.partition("+")[0]


def left_out(target: Target, root: Path) -> Iterator[str]:
    """The user's own packages that something in the environment asks for, and that are not installed."""
    unused = {name: place for name, place in target.local.unused if Path(place) not in target.local.folders}
    sites = [str(site) for site in root.glob("lib/python*/site-packages")] if unused else []
    for distribution in metadata.distributions(path=sites):
        for text in distribution.requires or ():
            name = canonicalize_name(re.split(r"[^\w.-]", text)[0])
            if name in unused and "extra" not in text and unused[name] not in dict(target.local.sources):
                yield (
                    f"{distribution.name} needs {name}, which is yours and so is not taken from an index. "
                    f"Add it with --with {shlex.quote(unused[name])}"
                )
