"""Install one lock into one folder. The mark that says "built" is written last."""

from __future__ import annotations

import contextlib
import json
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from mlcompat.envs import pythons, standins
from mlcompat.envs.cache import BUILT, Cache, Folder, disk_usage
from mlcompat.envs.environment import BOOT, STANDINS, Environment
from mlcompat.envs.installer import Installer
from mlcompat.envs.locks import LARGE_WHEEL, Lock, Pin
from mlcompat.envs.manifest import Entries, write_manifest
from mlcompat.envs.request import Request, urls_in
from mlcompat.envs.reuse import Reused, reusable
from mlcompat.envs.sources import Sources
from mlcompat.envs.uv import Processes
from mlcompat.envs.wheels import SharedWheel
from mlcompat.model import recipes
from mlcompat.support.errors import BuildError
from mlcompat.support.files import digest, write_atomically
from mlcompat.support.progress import Say, download_bar, size_text
from mlcompat.support.run_folder import remove_tree
from mlcompat.support.wording import counted

#: Bytes on disk for each byte downloaded: 2.1 to 4 for the frameworks.
_UNPACKED = 3
_SPARE_DISK = 200 * 10**6
_DOWNLOADS_AT_ONCE = 4
#: What the loader says where the system lacks a library.
NO_LIBRARY = "cannot open shared object"
_PRECOMPILE = Path(__file__).with_name("precompile.py")


@dataclass(frozen=True)
class BuildPlan:
    """What an environment holds."""

    request: Request
    lock: Lock
    lean: bool

    @cached_property
    def pins(self) -> list[Pin]:
        named = {release.package for release in self.request.releases}
        return [p for p in self.lock.pins if not (self.lean and p.cuda_only) or p.name in named]

    @cached_property
    def key(self) -> str:
        # A user's lock is not held to the smoke test, so it shares no environment with a release.
        kind = ["lock"] if self.request.lock_file else []
        return digest(self.lock.digest, self.lean, self.request.shims, *kind)

    @cached_property
    def shared(self) -> dict[str, Pin]:
        """The wheels that are worth keeping once for all environments, by their folder's name."""
        large = [pin for pin in self.pins if _is_large(pin) and pin.hashes]
        return {f"{pin.name}-{pin.version}-{digest(pin.hashes)}": pin for pin in large}

    @cached_property
    def own(self) -> list[Pin]:
        """The wheels that are not shared."""
        return [pin for pin in self.pins if pin not in self.shared.values()]

    @property
    def wheel_urls(self) -> dict[str, str]:
        """The wheels that come from a place of their own, by package."""
        file, versions, python = self.request.lock_file, self.lock.versions, self.lock.python
        entries = file.entries_on(python) if file else []
        locked = urls_in((e.requirement for e in entries if e.version == versions.get(e.name)), python)
        named = self.request.wheel_urls(python) | locked
        urls = {recipes.package_name(name): url for name, url in named.items()}
        return urls | {r.package: r.wheel.as_uri() for r in self.request.releases if r.wheel}

    def downloads(self, cache: Cache) -> list[Pin]:
        here = [pin for name, pin in self.shared.items() if cache.wheel_size(name)]
        return sorted((pin for pin in self.pins if pin not in here), key=lambda pin: -pin.size)


def _is_large(pin: Pin) -> bool:
    if pin.size:
        return pin.size >= LARGE_WHEEL
    # The makers' own indexes state no sizes.
    return pin.cuda_only or recipes.package_name(pin.name) in recipes.known_packages()


@dataclass
class Builder:
    cache: Cache
    processes: Processes
    say: Say

    def build(
        self,
        plan: BuildPlan,
        sources: Sources,
        root: Path,
        label: str,
        held: list[int],
        meanwhile: Callable[[], None],
    ) -> None:
        """`meanwhile` is called once all is installed, while the smoke test runs."""
        started = time.monotonic()
        try:
            python = pythons.obtain(
                plan.lock.python, offline=sources.offline, processes=self.processes, say=self.say
            )
            processes = Processes(self.processes)
            installer = Installer(processes, sources, self.cache.hashes, python, plan.wheel_urls, held)
            with contextlib.ExitStack() as precompiling:
                # What was in this folder is damaged, or was never finished.
                (root / BUILT).unlink(missing_ok=True)
                with reusable(plan.pins, plan.lock.python, self.cache) as reused:
                    self._reserve(plan, root, label, reused)
                    installer.create(root, self.cache.path(Folder.PYTHONS))
                    precompiling.enter_context(self._precompiling(plan, root, reused))
                    linked = self._install(plan, root, installer, reused)
                shims = plan.request.shims
                standins.build(
                    root / "lib", root / STANDINS, lean=plan.lean, shims=shims, processes=processes
                )
                with _jobs(processes) as pool:
                    smoke_test = pool.submit(_smoke_test, plan, root, processes, held)
                    meanwhile()
                    smoke_test.result()
            _mark_as_built(plan, root, label, linked, sum(donor.size_of(plan.own) for donor in reused))
        except BaseException as error:
            self.cache.abandon(root)
            if isinstance(error, (OSError, BuildError)):
                fix = _fix_for(str(error), plan, sources)
                raise BuildError(f"{label} could not be built: {error}\n{fix}".strip()) from error
            raise
        self.say(f"{label}: ready in {time.monotonic() - started:.0f} s")
        self.cache.evict()
        if self.cache.size() > self.cache.cap:
            self.say(
                f"warning: what is in use takes more than the cache's cap of {size_text(self.cache.cap)}"
            )

    def _reserve(self, plan: BuildPlan, root: Path, label: str, reused: Sequence[Reused]) -> None:
        own = sum(pin.size for pin in plan.own)
        self.cache.claim(
            root, {name: pin.size * _UNPACKED for name, pin in plan.shared.items()}, own * _UNPACKED
        )
        downloads = _without(reused, plan.downloads(self.cache))
        total = sum(pin.size for pin in downloads)
        needed = total * _UNPACKED + min(total * 10, _SPARE_DISK)
        # Evict for the disk's sake only where that can be enough.
        hopeless = shutil.disk_usage(root).free + self.cache.size() - total * _UNPACKED < needed
        for entry in self.cache.evict(free=0 if hopeless else needed):
            if entry.built:
                self.say(f"evicted {entry.built['target']}")
        free = shutil.disk_usage(root).free
        if free < needed:
            raise BuildError(
                f"No space left: it needs about {size_text(needed)}, and {size_text(free)} is free."
            )
        large = ", ".join(
            f"{pin.name} {size_text(pin.size)}" for pin in downloads[:3] if pin.size >= LARGE_WHEEL
        )
        size = size_text(total)
        if not all(pin.size for pin in downloads):
            size = f"at least {size}"
        self.say(
            f"{label}: downloading {counted(len(downloads), 'package')}, {size}"
            f"{f' ({large})' if large else ''}, for Python {plan.lock.python}"
        )

    @contextlib.contextmanager
    def _precompiling(self, plan: BuildPlan, root: Path, reused: Sequence[Reused]) -> Iterator[None]:
        # What another environment gives comes with its bytecode.
        if not _without(reused, list(plan.shared.values())):
            yield
            return
        site = root / f"lib/python{plan.lock.python}/site-packages"
        modules = [name for release in plan.request.releases for name in recipes.preload(release.package)]
        folders = [pattern for name in plan.shared for pattern in SharedWheel(self.cache, name).unpacked]
        command = [f"{root}/bin/python", "-I", "-S", str(_PRECOMPILE), str(site)]
        command += [",".join([*modules, "numpy", "pytest"]), *folders]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.kill()

    def _install(
        self, plan: BuildPlan, root: Path, installer: Installer, reused: Sequence[Reused]
    ) -> Entries:
        """Gives the files that were taken from other environments."""
        shared = {name: pin for name, pin in plan.shared.items() if _without(reused, [pin])}
        largest_first = sorted(shared.items(), key=lambda item: -item[1].size)
        with _jobs(installer.processes) as pool:
            jobs = [pool.submit(self._install_own, _without(reused, plan.own), root, installer)]
            jobs += [pool.submit(self._fetch, name, pin, installer) for name, pin in largest_first]
            for job in as_completed(jobs):
                job.result()
        for name in shared:
            with self.cache.lock(name).wait(waiting=self.processes.check):
                SharedWheel(self.cache, name).link_into(root, plan.lock.python)
        # Last, so that uv never writes into a file that another environment has too.
        return {name: entry for donor in reused for name, entry in donor.link_into(root).items()}

    def _install_own(self, pins: list[Pin], root: Path, installer: Installer) -> None:
        folder, size = root / "download", sum(pin.size for pin in pins)
        with download_bar(
            self.say, counted(len(pins), "package"), size * _UNPACKED, partial(disk_usage, folder)
        ) as tick:
            replace(installer, tick=tick).install(pins, root, folder)
        remove_tree(folder)

    def _fetch(self, name: str, pin: Pin, installer: Installer) -> None:
        wheel = SharedWheel(self.cache, name)
        with self.cache.lock(name).wait(waiting=installer.processes.check) as lock:
            if wheel.is_intact():
                return
            unpacked = partial(disk_usage, wheel.download)
            with download_bar(self.say, str(pin), pin.size * _UNPACKED, unpacked) as tick:
                wheel.fetch(pin, replace(installer, held=[*installer.held, lock.descriptor], tick=tick))


def _without(reused: Sequence[Reused], pins: Sequence[Pin]) -> list[Pin]:
    taken = {pin for donor in reused for pin in donor.pins}
    return [pin for pin in pins if pin not in taken]


@contextlib.contextmanager
def _jobs(processes: Processes) -> Iterator[ThreadPoolExecutor]:
    """Threads whose programs are all stopped on an error or on Ctrl-C."""
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        try:
            yield pool
        except BaseException:
            processes.stopping.set()
            raise


def _smoke_test(plan: BuildPlan, root: Path, processes: Processes, held: list[int]) -> None:
    if plan.request.lock_file and plan.request.lock_file.is_mixture:
        return
    environment = Environment(root / "bin" / "python", cuda=False, root=root)
    packages = [release.package for release in plan.request.releases]
    command: list[str | Path] = [environment.python, BOOT, "smoke", *packages]
    try:
        processes.run(command, folder=root, variables=environment.variables(), hold=held, timeout=600)
    except BuildError as error:
        # That a lock's packages do not work together is for the user's tests to show.
        is_machines_fault = standins.MARK in str(error) or NO_LIBRARY in str(error)
        if plan.request.lock_file and not is_machines_fault:
            processes.check()
            return
        reason = "\n".join(str(error).splitlines()[-4:])
        raise BuildError(f"it installed, but failed its smoke test:\n{reason}") from error


def _mark_as_built(plan: BuildPlan, root: Path, label: str, linked: Entries, linked_size: int) -> None:
    (root / "lock.txt").write_text(str(plan.lock), "utf-8")
    # After the smoke test, because some packages write into their own folder when first imported.
    write_manifest(root, linked)
    facts = {"target": label, "python": plan.lock.python, "lean": plan.lean, "id": uuid.uuid4().hex}
    # Small wheels count in each environment, since the one that they came from may be evicted first.
    size = disk_usage(root, unshared=True) + linked_size
    write_atomically(root / BUILT, json.dumps({**facts, "size": size}))


def _fix_for(message: str, plan: BuildPlan, sources: Sources) -> str:
    """What to do about a message of uv, the system or the loader."""
    if "No space left" in message or "quota" in message:
        return "Free some space, run `mlcompat env prune --all`, or move the cache with MLCOMPAT_CACHE."
    if NO_LIBRARY in message:
        return " ".join(plan.request.cuda_needs) or "Install the system package that has that library."
    if standins.MARK in message:
        return "Try --full-install."
    if "Failed to fetch" in message or "Failed to download" in message:
        return "Check the network and your index settings."
    if sources.offline:
        return "It is not in the cache; run once without --offline."
    return ""
