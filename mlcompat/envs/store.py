"""The cached environments: plan one for some releases or a lock, build it, and check it."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlcompat.envs import notes
from mlcompat.envs.build import Builder, BuildPlan
from mlcompat.envs.bytecode import last_repair, repair_bytecode
from mlcompat.envs.cache import BUILT, Cache, read_built
from mlcompat.envs.environment import Environment
from mlcompat.envs.filelocks import FileLock
from mlcompat.envs.index import Index
from mlcompat.envs.layers import Layers
from mlcompat.envs.lending import fetched_pytest
from mlcompat.envs.locks import Lock
from mlcompat.envs.manifest import MANIFEST, find_damage
from mlcompat.envs.request import Request, request_for
from mlcompat.envs.resolver import Resolver
from mlcompat.envs.solver import Unsolvable
from mlcompat.envs.sources import find_sources
from mlcompat.envs.uv import Processes
from mlcompat.model.targets import Locked, Target, tools_of
from mlcompat.support import progress
from mlcompat.support.errors import BuildError, MlcompatError, NotHere, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.settings import Settings

Meanwhile = Callable[[Environment], None] | None


class EnvironmentStore:
    """It knows nothing of the kinds of target. `Environments` adds those."""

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
        #: By environment, the `_edition` that this process has checked and uses.
        self._checked: dict[Path, str] = {}
        #: Not tried twice in one run.
        self._failures: dict[Target, MlcompatError] = {}
        self._resolving = threading.Lock()

    def warn(self, message: str) -> None:
        """Say it once in a run."""
        if message not in self._warned:
            self._warned.add(message)
            self.say(f"warning: {without_secrets(message)}")

    def index_for(self, target: Target) -> Index:
        """With the places that its lock and its project name."""
        return self.resolver.index_for(request_for(target))

    def plan(self, target: Target) -> BuildPlan:
        with self._resolving:
            if target not in self._plans:
                lean = not (self.settings.full_install or target.cuda)
                self._plans[target] = BuildPlan(*self._resolved(target), lean)
            return self._plans[target]

    def _resolved(self, target: Target) -> tuple[Request, Lock]:
        request = request_for(target)
        try:
            return request, self.resolver.lock(request)
        except (NotHere, Unsolvable, UsageError) as error:
            if isinstance(target, Locked) or not request.lock_file:
                raise
            reason = " ".join(str(error).split())[:300]
        request = request_for(replace(target, local=replace(target.local, lock=None)))
        lock = self.resolver.lock(request)
        self.warn(f"{target.local.lock_name} is not used for {target}, as they do not fit together. {reason}")
        return request, lock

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
        plan = self.plan(target)
        root = self._root(plan)
        with contextlib.suppress(OSError):
            if _build_id(root) and not find_damage(root) and not self._repair_all(target, plan):
                # Another edition means that another process repaired it, perhaps under a running test.
                edition = _edition(root)
                if edition == self._checked.get(root, edition):
                    return True
        self._checked.pop(root, None)
        return False

    def _repair_all(self, target: Target, plan: BuildPlan) -> bool:
        """Whether its bytecode was damaged, or that of the pytest which may be injected into it."""
        root = self._root(plan)
        folders = [root, fetched_pytest(self.cache.root / "pytest", plan.lock.python)]
        # Both at once, so that one more run is enough.
        repaired = [self._repair(folder, root, str(target), thorough=True) for folder in folders]
        return any(repaired)

    def _repair(self, folder: Path, root: Path, label: str, *, thorough: bool = False) -> bool:
        damage = repair_bytecode(folder, root / "bin" / "python", thorough=thorough)
        if damage:
            self.say(without_secrets(f"{label}: its bytecode is damaged ({damage}), so it is compiled again"))
        return damage is not None

    def _with_layer(self, environment: Environment, target: Target) -> Environment:
        try:
            for note in notes.left_out(target, environment.root) if environment.root else ():
                self.warn(note)
            return self.layers.over(environment, target.local)
        except BaseException:
            environment.close()
            raise

    def build(self, target: Target, meanwhile: Meanwhile = None) -> Environment:
        """Build it if need be. It is safe from eviction until it is closed."""
        if target in self._failures:
            raise self._failures[target].with_traceback(None)
        try:
            return self._open(target, meanwhile)
        except OSError as error:
            self._failures[target] = BuildError(
                f"The cache at {self.cache.root} cannot be used: {error}. Move it with MLCOMPAT_CACHE."
            )
            raise self._failures[target] from error
        except MlcompatError as error:
            self._failures[target] = error
            raise

    def _open(self, target: Target, meanwhile: Meanwhile) -> Environment:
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
                early = partial(self._open_early, target, plan, meanwhile)
                self._check_or_build(plan, label, lease.descriptor, early)
            # An explicit time, because the file system's own clock is too coarse to order quick uses.
            os.utime(root / BUILT, ns=(time.time_ns(),) * 2)
            cleanup.pop_all()
        return self._environment(target, plan, lease)

    def _environment(self, target: Target, plan: BuildPlan, lease: FileLock) -> Environment:
        root = self._root(plan)
        return Environment(root / "bin" / "python", target.cuda, root, plan.lock, lease, plan.lock.python)

    def _open_early(self, target: Target, plan: BuildPlan, meanwhile: Meanwhile) -> None:
        if meanwhile:
            lease = self.cache.lock(plan.key).wait(shared=True)
            meanwhile(self._with_layer(self._environment(target, plan, lease), target))

    def _check_or_build(self, plan: BuildPlan, label: str, lease: int, meanwhile: Callable[[], None]) -> None:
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
                self._builder.build(plan, sources, root, label, [lease, building.descriptor], meanwhile)
            else:
                self._repair(root, root, label)
            # An older edition stays, because a worker may have imported from that one.
            self._checked.setdefault(root, _edition(root))


def _edition(root: Path) -> str:
    """It changes with each build and each repair."""
    return f"{_build_id(root)} {last_repair(root)}"


def _build_id(root: Path) -> str | None:
    """None unless a build of this folder was finished."""
    # Its Python is a link, which dangles once that interpreter is uninstalled.
    if not (root / "bin/python").exists() or not (root / MANIFEST).exists():
        return None
    return (read_built(root) or {}).get("id")
