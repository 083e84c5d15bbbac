"""The targets between two that differ in some packages' own code, and in their dependencies."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from packaging.utils import canonicalize_name

from mlcompat.engine.blame import PYTHON, PackageSet
from mlcompat.envs.commits.laying import LaidCommit
from mlcompat.envs.installed import needs_in
from mlcompat.envs.manager import Environments
from mlcompat.model.labels import releases_behind
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Target


class Mixtures:
    """A mixture has the code of `packages` from one end, and each other package and Python from either."""

    def __init__(
        self, environments: Environments, old: Target, new: Target, packages: Collection[str]
    ) -> None:
        self._environments, self.old, self.new, self.packages = environments, old, new, packages

    def versions(self, target: Target) -> dict[str, str]:
        """Of all that is installed. Changed code has words after its version, unlike any release."""
        plan = self._environments.plan(target)
        versions = {PYTHON: plan.lock.python} | {self._name(pin.name): pin.version for pin in plan.pins}
        for package in versions.keys() & target.changed_packages:
            label = target.portable(package)
            versions[package] += label.removeprefix(releases_behind(label))
        return versions

    def target(self, versions: Mapping[str, str]) -> Target | None:
        """None where it would take the code of `packages` from both ends."""
        code, others = self._split(versions)
        for end, other in ((self.new, self.old), (self.old, self.new)):
            its_code, its_others = self._split(self.versions(end))
            if (code, others) == (its_code, its_others):
                return end
            if code != its_code or dict(versions) == self.versions(other):
                continue
            has_others = others == self._split(self.versions(other))[1]
            if has_others and isinstance(end, LaidCommit) and isinstance(other, LaidCommit):
                return replace(other, hash=end.hash)
            held = tuple(f"{name}=={version}" for name, version in sorted(others.items()) if name != PYTHON)
            # What only the other end has must be asked for: a held version alone installs nothing.
            added = [name for name in others if name not in its_others]
            return replace(end, held=held, python=f"=={others[PYTHON]}.*").needing(added)
        return None

    def side(self, versions: Mapping[str, str]) -> PackageSet:
        """For versions that have a target, with what each package requires there."""
        target = self.target(versions)
        assert target
        with self._environments.open(target) as environment:
            needs = needs_in(environment, [*target.extras, *target.local.requires])
        for need in (need for listed in needs.values() for need in listed):
            need.name = self._name(need.name)
        return PackageSet(versions, {self._name(name): listed for name, listed in needs.items()})

    def _name(self, distribution: str) -> str:
        """One of `packages` goes by mlcompat's name for it, since Paddle's distributions have two."""
        package = package_name(distribution)
        return package if package in self.packages else canonicalize_name(distribution)

    def _split(self, versions: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        code = {name: version for name, version in versions.items() if name in self.packages}
        return code, {name: version for name, version in versions.items() if name not in code}
