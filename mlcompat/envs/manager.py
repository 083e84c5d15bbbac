"""The one way from a target to its environment. Here each kind of target is resolved and opened."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from packaging.utils import parse_wheel_filename

from mlcompat.envs.commits.installed import Changes, Installed
from mlcompat.envs.commits.laying import LaidCommit
from mlcompat.envs.commits.overlays import is_overlay_intact, overlay
from mlcompat.envs.commits.patching import listed, patch
from mlcompat.envs.commits.wheels import build_commit
from mlcompat.envs.environment import Environment
from mlcompat.envs.index import Index
from mlcompat.envs.interpreters import open_interpreter
from mlcompat.envs.lockfiles.completing import completed
from mlcompat.envs.locks import PLATFORM
from mlcompat.envs.ranges import expanded
from mlcompat.envs.request import request_for
from mlcompat.envs.store import EnvironmentStore, Meanwhile
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import (
    AnyTarget,
    Commit,
    Interpreter,
    LocalCode,
    Locked,
    Overlaid,
    Patched,
    Release,
    Target,
)
from mlcompat.support import progress
from mlcompat.support.errors import BuildError, NotHere, UsageError
from mlcompat.support.files import digest


class Environments(EnvironmentStore):
    """Resolves, describes and opens any kind of target."""

    def target(self, spec: str, base: Path | None = None) -> Target:
        """Read a spec and make sure that its releases exist. A range must come to one release."""
        specs = expanded(spec, self.index, self.warn, base)
        return self.resolve(parse_target(spec if specs[1:] else specs[0], base, self.settings.choice))

    def targets(self, specs: Iterable[str]) -> list[Target]:
        """As `target`, and a range stands for the newest patch of each minor release in it."""
        exact = dict.fromkeys(text for spec in specs for text in expanded(spec, self.index, self.warn))
        return list(dict.fromkeys(map(self.target, exact)))

    def resolve(self, target: AnyTarget) -> AnyTarget:
        """The same target with `latest` and a commit's name settled. Raises if it does not exist."""
        resolved: Target = target
        if isinstance(target, Locked):
            resolved = self._resolve_lock(target)
        elif isinstance(target, Commit):
            resolved = self._resolve_commit(target)
        elif isinstance(target, Patched):
            resolved = self._resolve_patched(target)
        elif target.managed and not self._has_committed_lock(target):
            resolved = replace(target, releases=_settled(target.releases, self.index))
            # This raises where the recipes refuse the target.
            request_for(resolved)
        return cast(AnyTarget, resolved)

    def _has_committed_lock(self, target: Target) -> bool:
        is_exact = all(release.version != "latest" for release in target.releases)
        return is_exact and self.resolver.committed(request_for(target)) is not None

    def _resolve_lock(self, target: Locked) -> Locked:
        """Its `releases` become what is really installed, on the Python that is really used."""
        file = completed(target.file, self)
        index = self.index_for(replace(target, file=file, replacements=()))
        replacements = _settled(target.replacements, index)
        releases = Locked.of(file, target.label, replacements).releases
        target = replace(target, file=file, replacements=replacements, releases=releases)
        versions = self.plan(target).lock.versions
        return replace(target, releases=tuple(Release(package_name(n), v) for n, v in versions.items()))

    def _resolve_commit(self, target: Commit) -> Commit:
        built = build_commit(target.origin, target.revision, self)
        name, version, _, _ = parse_wheel_filename(built.wheel.name)
        own = Release(package_name(name), str(version), built.wheel)
        joined = _settled(target.joined, self.index)
        if any(release.package == own.package for release in joined):
            raise UsageError(f"'{target}' names {own.package} twice. Give each a target of its own.")
        python = target.python or ",".join(built.metadata().get_all("Requires-Python") or ())
        return replace(
            target, releases=(own, *joined), joined=joined, revision=built.hash, day=built.day, python=python
        )

    def _resolve_patched(self, target: Patched) -> Patched:
        """This builds the plain release, so that a diff that does not apply is refused before any test."""
        target = replace(target, releases=self.resolve(target.plain).releases)
        try:
            environment = self.build(target.plain)
        except (BuildError, NotHere):
            # Whatever opens the target reports it, as for any release.
            return target
        with environment:
            assert environment.root
            root, packages = environment.root, tuple(target.chosen_packages)
            patching = patch(Installed.of(packages, root), target.diffs, str(target.plain))
            tops = {path.partition("/")[0] for path in patching.changes}
            touched = tuple(name for name in packages if tops.intersection(Installed.of((name,), root).tops))
        self.say(f"{target}: patched {listed(patching.changes)}")
        if patching.passed_over:
            self.warn(f"{target}: passed over, as no part of the package: {listed(patching.passed_over)}")
        for warning in patching.warnings:
            self.warn(f"{target}: {warning}")
        return replace(target, touched=touched)

    def facts(self, target: Target) -> dict[str, str]:
        """Its identity: enough to build its environment again."""
        if isinstance(target, Interpreter):
            return {"python": target.python, "platform": PLATFORM, "lock": digest(target.releases)}
        if isinstance(target, Overlaid):
            return self.facts(target.plain) | target.change
        lock = self.plan(target).lock
        facts = {"python": lock.python, "platform": lock.platform, "day": lock.day, "lock": lock.digest}
        return facts | {"commit": target.revision} if isinstance(target, Commit) else facts

    def versions(self, target: Target) -> dict[str, str]:
        """By distribution, all that it has. Raises where it cannot be resolved."""
        if isinstance(target, Interpreter):
            return {release.package: release.version for release in target.releases}
        return self.plan(target).lock.versions

    def is_ready(self, target: Target) -> bool:
        """Whether opening it would install nothing."""
        return not target.managed or self.is_built(target.plain if isinstance(target, Overlaid) else target)

    @cached_property
    def _overlays(self) -> dict[Target, Path | None]:
        """The folder of each overlay that was opened."""
        return {}

    def is_intact(self, target: Target) -> bool:
        folder = self._overlays.get(target)
        is_overlay_whole = not folder or is_overlay_intact(folder)
        return super().is_intact(target) and is_overlay_whole

    def announce(self, targets: Iterable[Target]) -> None:
        """Say how much a run will download, as far as the locks are known."""
        plans = [self.known_plan(target) for target in set(targets) if not self.is_ready(target)]
        known = {plan.key: plan for plan in plans if plan}.values()
        shared = {pin for plan in known for pin in plan.downloads(self.cache) if pin in plan.shared.values()}
        own = [pin for plan in known for pin in plan.own]
        if known:
            more = f", and {plans.count(None)} more to resolve" if None in plans else ""
            size = progress.size_text(sum(pin.size for pin in [*shared, *own]))
            self.say(f"{len(known)} environments to build in {self.cache.root}: {size} to download{more}")

    def open(self, target: Target, *, meanwhile: Meanwhile = None) -> Environment:
        """The target's environment, with the user's code in front of it. Close it after use.

        Where it has to be built, `meanwhile` is given one of its own to close, while the smoke test runs. It
        may import the framework there, but must run no test: the smoke test can still fail.
        """
        return self._with_layer(self.open_bare(target, meanwhile), target)

    def open_bare(self, target: Target, meanwhile: Meanwhile = None) -> Environment:
        """Without the user's code."""
        if isinstance(target, Interpreter):
            return open_interpreter(target, self.warn)
        if isinstance(target, Overlaid):
            base, changes = self.build(target.plain, meanwhile), partial(_changes, target)
            environment = overlay(self.cache, base, target.changed_packages, target.change, changes)
            self._overlays[target] = environment.root
            return environment
        if isinstance(target, Commit) and not target.day:
            # Never the joined releases alone.
            target = self.resolve(target)
        environment = self.build(target, meanwhile)
        if not isinstance(target, Locked):
            return environment
        replaced = {release.package for release in target.replacements}
        entries = target.file.entries_on(environment.version)
        sources = tuple((e.source, ()) for e in entries if e.source and package_name(e.name) not in replaced)
        try:
            return self.layers.over(environment, LocalCode(sources=sources))
        except BaseException:
            environment.close()
            raise


def _settled(releases: Iterable[Release], index: Index) -> tuple[Release, ...]:
    """With `latest` replaced by its version. Raises where the index does not have a release."""
    return tuple(
        r if r.wheel else Release(r.package, index.get(r.package, r.version).version) for r in releases
    )


def _changes(target: Overlaid, installed: Installed) -> Changes:
    if isinstance(target, Patched):
        return patch(installed, target.diffs, str(target.plain)).changes
    assert isinstance(target, LaidCommit)
    return target.laying.changes(target.hash, installed)
