"""Ranges such as `onnx>=1.16`, which stand for several targets."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from mlcompat.envs.index import Index, Published
from mlcompat.model.labels import PACKAGE_NAME
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.recipes import package_name, rules_for
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import Say
from mlcompat.support.wording import some_of

#: GitHub's limit for the jobs of one matrix.
MAX_TARGETS = 256
PYTHON_PART = re.compile(r"\s*python\s*==\s*(\S+)\s*", re.I)
_RANGE = re.compile(rf"({PACKAGE_NAME})\s*((?:[<>]=?|[~!]=|==(?=[^,]*[*,]))[^/]*)", re.ASCII)


def range_in(spec: str) -> str | None:
    """The first range in a target's text."""
    return next(filter(_RANGE.fullmatch, _parts(spec)), None)


def expanded(spec: str, index: Index, warn: Say, base: Path | None = None) -> list[str]:
    """The text of each target that a spec stands for. Several ranges give every combination."""
    if not range_in(spec) or Path(base or "", spec).exists():
        return [spec]
    python = next((found[1] for part in _parts(spec) if (found := PYTHON_PART.fullmatch(part))), "")
    choices = [
        _releases(part, python, index, warn) if _RANGE.fullmatch(part) else [part] for part in _parts(spec)
    ]
    if (count := math.prod(map(len, choices))) > MAX_TARGETS:
        raise UsageError(f"{spec!r} is {count:,} targets, over the limit of {MAX_TARGETS}. Narrow it.")
    return [",".join(parts) for parts in itertools.product(*choices)]


def final_releases(index: Index, package: str) -> list[Published]:
    """Those that an installer may choose for a range, oldest first."""
    by_version: dict[Version, Published] = {}
    for release in index.releases(package):
        version = Version(Version(release.version).public)
        is_stub = any(rule.placeholder for rule in rules_for(package, release.version))
        is_better = version not in by_version or not by_version[version].runs_here
        if is_better and not (version.is_prerelease or release.yanked or is_stub):
            by_version[version] = release
    return list(by_version.values())


def series_of(version: str) -> tuple[int, int, int]:
    """It is equal for the patches of one minor release."""
    parsed = Version(version)
    return parsed.epoch, parsed.major, parsed.minor


def newest_patches(versions: Iterable[str]) -> list[str]:
    """Of versions that come oldest first."""
    return list({series_of(version): version for version in versions}.values())


def _parts(spec: str) -> list[str]:
    """A comma before an operator continues a range."""
    return [part.strip() for part in re.split(r",(?!\s*[<>!~=])", spec)]


def _releases(text: str, python: str, index: Index, warn: Say) -> list[str]:
    name, bounds = next(_RANGE.finditer(text)).groups()
    package = package_name(name)
    if package == "python":
        raise UsageError(f"{text!r} is a range of Pythons. Name each one, as in --python 3.10 --python 3.12.")
    try:
        specifier = SpecifierSet(bounds)
    except InvalidSpecifier as error:
        raise UsageError(
            f"{text!r} is not a range. Write it like 'onnx>=1.16,<2' or 'onnx==1.16.*'."
        ) from error
    # This raises where the index has no such package.
    latest = index.get(package, "latest").version
    inside = [release for release in final_releases(index, package) if release.version in specifier]
    taken = newest_patches(Version(release.version).public for release in inside if release.runs_here)
    if not taken:
        lack = "wheel for this machine" if inside else "final release"
        raise UsageError(f"{package} has no {lack} in the range {specifier}. Its newest release is {latest}.")
    wanted = newest_patches(Version(release.version).public for release in inside)
    if without := [version for version in wanted if version not in taken]:
        warn(f"{text} leaves out these releases, which have no wheel for this machine: {some_of(without)}")
    # On that Python an installer takes the newest patch that runs there.
    there = (r.version for r in inside if python in PREFERRED and r.runs_on(python))
    on_python = {series_of(version): Version(version).public for version in there}
    return [f"{package}=={on_python.get(series_of(version), version)}" for version in taken]
