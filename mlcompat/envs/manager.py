"""The one way to get an environment for a target."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlcompat import progress
from mlcompat.envs import notes
from mlcompat.envs.build import Builder, BuildPlan
from mlcompat.envs.cache import BUILT, Cache, Folder, read_built
from mlcompat.envs.environment import Environment
from mlcompat.envs.filelocks import FileLock
from mlcompat.envs.index import Index
from mlcompat.envs.layers import Layers
from mlcompat.envs.manifest import MANIFEST, find_damage
from mlcompat.envs.named_wheels import named_wheel
from mlcompat.envs.request import request_for
from mlcompat.envs.resolver import Resolver
from mlcompat.envs.sources import find_sources
from mlcompat.envs.uv import Processes
from mlcompat.errors import BuildError, MlcompatError
from mlcompat.secrets import without_secrets
from mlcompat.settings import Settings
from mlcompat.targets import Target, parse_target, tools_of
from mlcompat.targets.lock_file import LockFile


class Environments:
    def __init__(self, settings: Settings, say: progress.Say = progress.say) -> None:
        self.settings, self.say = settings, say
        self.cache = Cache(settings.cache, settings.cache_size)
        self.processes = Processes()
        self.index = Index(find_sources(settings), settings.cache / "releases")
        self.resolver = Resolver(self.index, settings, self.processes, say)
        self._builder = Builder(self.cache, self.processes, say)
        self.layers = Layers(settings.cache / "builds", self.index.sources, self.processes, say)
        self._warned: set[str] = set()
        self._plans: dict[Target, BuildPlan] = {}
        #: By environment, the id of the build that this process has checked and uses.
        self._checked: dict[Path, str] = {}
        #: Not tried twice in one run.
        self._failures: dict[Target, MlcompatError] = {}
        #: What each thread has passed to `open`, on its way through the target to `build`.
        self._caller = threading.local()
        self._resolving = threading.Lock()

    def target(self, spec: str, base: Path | None = None) -> Target:
        """Read a spec and make sure that its releases exist."""
        return parse_target(spec, base).resolve(self)

    def warn(self, message: str) -> None:
        """Say it once in a run."""
        if message not in self._warned:
            self._warned.add(message)
            self.say(f"warning: {without_secrets(message)}")

    def has_committed_lock(self, target: Target) -> bool:
        return self.resolver.committed(request_for(target)) is not None

    def index_for(self, target: Target) -> Index:
        """With the places that its lock and its project name."""
        return self.resolver.index_for(request_for(target))

    def with_named_wheels(self, file: LockFile) -> LockFile:
        """With a copy under its own name for each wheel that the lock has under another."""
        if any(entry.file_name for entry in file.entries):
            self.cache.hold()
        folder, sources = self.cache.path(Folder.NAMED_WHEELS), self.index.sources
        return replace(file, entries=tuple(named_wheel(entry, folder, sources) for entry in file.entries))

    def check_request(self, target: Target) -> None:
        """Raises where the recipes refuse the target."""
        request_for(target)

    def plan(self, target: Target) -> BuildPlan:
        with self._resolving:
            if target not in self._plans:
                request = request_for(target)
                lean = not (self.settings.full_install or target.cuda)
                self._plans[target] = BuildPlan(request, self.resolver.lock(request), lean)
            return self._plans[target]

    def _root(self, plan: BuildPlan) -> Path:
        return self.cache.root / "envs" / plan.key

    def known_plan(self, target: Target) -> BuildPlan | None:
        with contextlib.suppress(MlcompatError):
            if target in self._plans or (target.managed and self.resolver.is_known(request_for(target))):
                return self.plan(target)
        return None

    def is_built(self, target: Target) -> bool:
        plan = self.known_plan(target)
        return plan is not None and _build_id(self._root(plan)) is not None

    def is_intact(self, target: Target) -> bool:
        """Whether its environment is still what this process opened. Ask before blaming a release.

        After False, end the target's workers. The next `open` builds it again if it is still damaged.
        """
        if not target.managed:
            return True
        root = self._root(self.plan(target))
        build = _build_id(root)
        # Another id means that another process rebuilt it, perhaps under a running test.
        if build and build == self._checked.get(root, build) and not find_damage(root):
            return True
        self._checked.pop(root, None)
        return False

    def announce(self, targets: Iterable[Target]) -> None:
        """Say how much a run will download, as far as the locks are known."""
        plans = [self.known_plan(target) for target in set(targets) if not target.is_ready(self)]
        known = {plan.key: plan for plan in plans if plan}.values()
        shared = {pin for plan in known for pin in plan.downloads(self.cache) if pin in plan.shared.values()}
        own = [pin for plan in known for pin in plan.own]
        if known:
            more = f", and {plans.count(None)} more to resolve" if None in plans else ""
            size = progress.size_text(sum(pin.size for pin in [*shared, *own]))
            self.say(f"{len(known)} environments to build in {self.cache.root}: {size} to download{more}")

    def open(self, target: Target, *, meanwhile: Callable[[Environment], None] | None = None) -> Environment:
        """The target's environment, with the user's code laid over it. Close it after use.

        Where it has to be built, `meanwhile` is given one of its own to close, while the smoke test runs. It
        may import the framework there, but must run no test: the smoke test can still fail.
        """
        self._caller.meanwhile = meanwhile
        try:
            return self._with_layer(target.open(self), target)
        finally:
            self._caller.meanwhile = None

    def _with_layer(self, environment: Environment, target: Target) -> Environment:
        try:
            for note in notes.left_out(target, environment.root) if environment.root else ():
                self.warn(note)
            return self.layers.over(environment, target.local)
        except BaseException:
            environment.close()
            raise

    def build(self, target: Target) -> Environment:
        """Build it if need be. It is safe from eviction until it is closed."""
        if target in self._failures:
            raise self._failures[target].with_traceback(None)
        try:
            return self._open(target)
        except OSError as error:
            self._failures[target] = BuildError(
                f"The cache at {self.cache.root} cannot be used: {error}. Move it with MLCOMPAT_CACHE."
            )
            raise self._failures[target] from error
        except MlcompatError as error:
            self._failures[target] = error
            raise

    def _open(self, target: Target) -> Environment:
        plan = self.plan(target)
        root = self._root(plan)
        label = without_secrets(" + ".join([str(target), *tools_of(target)]))
        if plan.request.cuda_needs:
            self.warn(" ".join(plan.request.cuda_needs))
        for note in notes.departures(target, plan.lock):
            self.warn(note)
        with contextlib.ExitStack() as cleanup:
            lease = cleanup.enter_context(self.cache.lock(plan.key).wait(shared=True))
            if root not in self._checked or not _build_id(root):
                self._check_or_build(target, plan, label, lease.descriptor)
            # An explicit time, because the file system's own clock is too coarse to order quick uses.
            os.utime(root / BUILT, ns=(time.time_ns(),) * 2)
            cleanup.pop_all()
        return self._environment(target, plan, lease)

    def _environment(self, target: Target, plan: BuildPlan, lease: FileLock) -> Environment:
        root = self._root(plan)
        return Environment(root / "bin" / "python", target.cuda, root, plan.lock, lease, plan.lock.python)

    def _lend_early(self, target: Target, plan: BuildPlan) -> None:
        if meanwhile := getattr(self._caller, "meanwhile", None):
            lease = self.cache.lock(plan.key).wait(shared=True)
            meanwhile(self._with_layer(self._environment(target, plan, lease), target))

    def _check_or_build(self, target: Target, plan: BuildPlan, label: str, lease: int) -> None:
        root = self._root(plan)
        with self.cache.lock(f"{plan.key}.build").wait(waiting=self.processes.check) as building:
            if not root.exists():
                self._checked.pop(root, None)
            is_built = _build_id(root) is not None
            damage = find_damage(root) if is_built else None
            if damage:
                self.say(f"{label}: its cached environment is damaged ({damage}), so it is built again")
            elif not is_built and (root / BUILT).exists():
                self.say(f"{label}: its cached environment cannot be checked, so it is built again")
            if damage or not is_built:
                sources = self.resolver.sources_to_install(plan.request, plan.lock)
                held, meanwhile = [lease, building.descriptor], partial(self._lend_early, target, plan)
                self._builder.build(plan, sources, root, label, held, meanwhile)
            # An older id stays, because a worker may have imported from that build.
            self._checked.setdefault(root, _build_id(root) or "")


def _build_id(root: Path) -> str | None:
    """None unless a build of this folder was finished."""
    # Its Python is a link, which dangles once that interpreter is uninstalled.
    if not (root / "bin/python").exists() or not (root / MANIFEST).exists():
        return None
    return (read_built(root) or {}).get("id")
