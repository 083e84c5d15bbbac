"""Profiles: named lists of exact releases, from data/profiles.toml."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import Target
from mlcompat.support.files import read_toml
from mlcompat.support.paths import DATA


@dataclass(frozen=True)
class Profile:
    name: str
    targets: tuple[Target, ...]
    #: Those of `targets` that skip the conformance suites.
    cases_only: tuple[Target, ...]
    #: It leaves out the tests that need a GPU, or further packages such as torch beside transformers.
    without_tools: bool
    #: By a built-in case's address, further releases and combinations, which only that case uses.
    further: Mapping[str, tuple[Target, ...]] = field(default_factory=dict, hash=False)


@cache
def load_profile(name: str) -> Profile:
    table = read_toml(DATA / "profiles.toml")[name]
    whole, partial = (tuple(map(parse_target, table[key])) for key in ("targets", "cases_only"))
    further = {case: tuple(map(parse_target, specs)) for case, specs in table.get("further", {}).items()}
    return Profile(name, whole + partial, partial, table.get("without_tools", False), further)
