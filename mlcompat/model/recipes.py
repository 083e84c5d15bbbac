"""What releases need beyond their own metadata, from data/recipes.toml."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from mlcompat.support.files import read_toml
from mlcompat.support.paths import DATA


@dataclass(frozen=True)
class Rule:
    packages: Sequence[str]
    reason: str
    versions: str = ""
    #: The rule applies only where a test asks for this name.
    tool: str = ""
    requires: Sequence[str] = ()
    joins: Sequence[str] = ()
    #: Modules that the warm worker imports as well.
    preload: Sequence[str] = ()
    python: str = ""
    shims: Sequence[str] = ()
    placeholder: bool = False
    #: The makers' own index, for a CUDA build that the user's indexes lack.
    cuda_index: str = ""
    #: What the system must have for the CUDA build, as a sentence for the user.
    cuda_needs: str = ""


@cache
def _data() -> dict[str, Any]:
    data = read_toml(DATA / "recipes.toml")
    return {"packages": data["packages"], "rules": [Rule(**rule) for rule in data["rules"]]}


def known_packages() -> list[str]:
    return list(_data()["packages"])


@cache
def package_name(name: str) -> str:
    """mlcompat's name for a distribution: both of Paddle's are `paddle`."""
    name = canonicalize_name(name)
    return next((p for p in known_packages() if name in distributions(p)), name)


def distributions(package: str, *, cuda: bool = False) -> list[str]:
    """Where to look for a release, in order."""
    entry = _data()["packages"].get(package, {})
    return list((cuda and entry.get("cuda_distributions")) or entry.get("distributions", [package]))


def is_cuda_build(name: str) -> bool:
    """Whether it is the distribution that a framework has for GPUs alone."""
    package = package_name(name)
    return canonicalize_name(name) in distributions(package, cuda=True) and distributions(package)[0] != name


def preload(package: str) -> list[str]:
    """The modules that a warm worker imports."""
    return list(_data()["packages"].get(package, {}).get("preload", [package.replace("-", "_")]))


@cache
def _matching(package: str, version: str) -> list[Rule]:
    # By base version, so that a nightly of 2.4.0 gets 2.4.0's rules.
    base = Version(version).base_version
    return [r for r in _data()["rules"] if package in r.packages and base in SpecifierSet(r.versions)]


def rules_for(package: str, version: str, tools: Collection[str] = ()) -> list[Rule]:
    return [rule for rule in _matching(package, version) if not rule.tool or rule.tool in tools]
