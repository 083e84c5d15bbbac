"""A target that is a Python of the user's. Nothing is ever installed into it."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from mlcompat.envs import recipes
from mlcompat.envs.environment import Environment
from mlcompat.envs.locks import PLATFORM
from mlcompat.envs.markers import holds
from mlcompat.errors import NotHere
from mlcompat.files import digest
from mlcompat.targets.base import Release, Target

if TYPE_CHECKING:
    from mlcompat.envs.manager import Environments

_DESCRIBE = """\
import importlib.metadata as m, json, sys
found = {d.metadata["Name"]: d.version for d in reversed(list(m.distributions()))}
print(); print(json.dumps(["%d.%d" % sys.version_info[:2], found]))
"""


@dataclass(frozen=True)
class Interpreter(Target):
    """Its `releases` are all that is installed in it."""

    managed = False

    program: Path = field(kw_only=True)
    label: str = field(kw_only=True)

    @classmethod
    def at(cls, program: Path, label: str) -> Interpreter | None:
        """None where `program` is not a working Python."""
        command = [str(program), "-c", _DESCRIBE]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, cwd="/")
            version, installed = json.loads(done.stdout.splitlines()[-1])
        except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
            return None
        releases = tuple(Release(recipes.package_name(name), v) for name, v in sorted(installed.items()))
        return cls(releases, python=version, program=program, label=label)

    def __str__(self) -> str:
        return self.label

    def portable(self, package: str) -> str:
        return ",".join(str(release) for release in self.releases if release.package == package)

    def resolve(self, environments: Environments) -> Target:
        return self

    def facts(self, environments: Environments) -> dict[str, str]:
        return {"python": self.python, "platform": PLATFORM, "lock": digest(self.releases)}

    def is_ready(self, environments: Environments) -> bool:
        return True

    def open(self, environments: Environments) -> Environment:
        for requirement in self._needed():
            if not self._has(requirement):
                raise NotHere(f"{self} does not have {requirement}. Install it there to run this.")
        lacking = [text for text in self.local.requires if not self._has(Requirement(text))]
        if lacking:
            environments.warn(f"{self} does not have {', '.join(lacking)}, which the project asks for")
        return Environment(self.program, self.cuda, version=self.python)

    def _needed(self) -> list[Requirement]:
        """The extras, with each tool's name replaced by its packages."""
        rules = [
            rule
            for release in self.releases
            if release.package in recipes.known_packages()
            for rule in recipes.rules_for(release.package, release.version, self.extras)
            if rule.tool
        ]
        tools = {rule.tool for rule in rules}
        # A target without pytest is lent one.
        named = [Requirement(extra) for extra in self.extras if extra not in (*tools, "pytest")]
        brought = [Requirement(text).name for rule in rules for text in (*rule.requires, *rule.joins)]
        return [*named, *map(Requirement, brought)]

    def _has(self, requirement: Requirement) -> bool:
        if not holds(requirement.marker, self.python):
            return True
        version = self.version_of(recipes.package_name(requirement.name))
        return version is not None and requirement.specifier.contains(version, prereleases=True)
