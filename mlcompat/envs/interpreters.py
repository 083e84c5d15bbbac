"""A Python of the user's as a target. Nothing is ever installed into it."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from packaging.requirements import Requirement

from mlcompat.envs.environment import Environment
from mlcompat.envs.markers import holds
from mlcompat.model import recipes
from mlcompat.model.targets import Interpreter, Release
from mlcompat.support.errors import NotHere
from mlcompat.support.progress import Say

_DESCRIBE = """\
import importlib.metadata as m, json, sys
found = {d.metadata["Name"]: d.version for d in reversed(list(m.distributions()))}
print(); print(json.dumps(["%d.%d" % sys.version_info[:2], found]))
"""


def interpreter_at(program: Path, label: str) -> Interpreter | None:
    """None where `program` is not a working Python."""
    command = [str(program), "-c", _DESCRIBE]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, cwd="/")
        version, installed = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        return None
    releases = tuple(Release(recipes.package_name(name), v) for name, v in sorted(installed.items()))
    return Interpreter(releases, python=version, program=program, label=label)


def open_interpreter(target: Interpreter, warn: Say) -> Environment:
    """Raises where it lacks what the test needs."""
    for requirement in _needed(target):
        if not _has(target, requirement):
            raise NotHere(f"{target} does not have {requirement}. Install it there to run this.")
    lacking = [text for text in target.local.requires if not _has(target, Requirement(text))]
    if lacking:
        warn(f"{target} does not have {', '.join(lacking)}, which the project asks for")
    return Environment(target.program, target.cuda, version=target.python)


def _needed(target: Interpreter) -> list[Requirement]:
    """The extras, with each tool's name replaced by its packages."""
    rules = [
        rule
        for release in target.releases
        if release.package in recipes.known_packages()
        for rule in recipes.rules_for(release.package, release.version, target.extras)
        if rule.tool
    ]
    tools = {rule.tool for rule in rules}
    # A target without pytest is lent one.
    named = [Requirement(extra) for extra in target.extras if extra not in (*tools, "pytest")]
    brought = [Requirement(text).name for rule in rules for text in (*rule.requires, *rule.joins)]
    return [*named, *map(Requirement, brought)]


def _has(target: Interpreter, requirement: Requirement) -> bool:
    if not holds(requirement.marker, target.python):
        return True
    version = target.version_of(recipes.package_name(requirement.name))
    return version is not None and requirement.specifier.contains(version, prereleases=True)
