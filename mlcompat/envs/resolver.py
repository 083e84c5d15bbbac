"""From a request to a lock, with dependencies as of the day that the wheel was uploaded."""

from __future__ import annotations

import contextlib
import shutil
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from mlcompat.envs import pinned, python_search, pythons
from mlcompat.envs.committed import committed_lock, fits
from mlcompat.envs.dating import solve_around
from mlcompat.envs.index import Index, Published
from mlcompat.envs.listings import File, file_at
from mlcompat.envs.local_wheels import FileHashes
from mlcompat.envs.locks import PLATFORM, Lock
from mlcompat.envs.lockstore import LockStore, Resolved
from mlcompat.envs.markers import pythons_within
from mlcompat.envs.request import Request
from mlcompat.envs.solver import Solution, Solver, Unsolvable, last_day
from mlcompat.envs.sources import BEST_MATCH, Sources, is_local
from mlcompat.envs.uv import Processes
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.targets import Release
from mlcompat.support.errors import BuildError, NotHere
from mlcompat.support.progress import Say
from mlcompat.support.run_folder import RunFolder, temporary_folder
from mlcompat.support.settings import Settings


class Resolver:
    def __init__(self, index: Index, settings: Settings, processes: Processes, say: Say) -> None:
        self._index, self._processes, self._say = index, processes, say
        self._store = LockStore(settings.cache / "locks")
        self._hashes = FileHashes(settings.cache / "hashes")
        self._pythons = settings.cache / "pythons"
        self._paddle_index = settings.paddle_index
        self._committed: dict[Request, Lock | None] = {}
        self._closers: list[Callable[[], object]] = []
        self._indexes: dict[tuple[object, ...], Index] = {}

    def committed(self, request: Request) -> Lock | None:
        """The lock that comes with mlcompat, unless the user's sources hold other builds."""
        if request not in self._committed:
            lock, index = committed_lock(request), self._index_with(request)
            self._committed[request] = lock if lock and fits(lock, request, index, self._hashes) else None
        return self._committed[request]

    def is_known(self, request: Request) -> bool:
        """Whether the request has been resolved before."""
        return bool(self.committed(request) or self._store.read(request, self.index_for(request).sources))

    def lock(self, request: Request) -> Lock:
        if committed := self.committed(request):
            return committed
        sources = self.index_for(request).sources
        stored = self._store.read(request, sources)
        if stored and (stored.is_settled or sources.offline):
            return stored.lock
        try:
            resolved = self.resolve(request)
        except BuildError as error:
            if not stored or isinstance(error, Unsolvable):
                raise
            self._say(f"warning: {_names(request)} keeps the dependencies of an earlier run. {error}")
            return stored.lock
        self._store.write(request, sources, resolved)
        return resolved.lock

    def pythons_for(self, request: Request) -> list[str]:
        """Those that its releases have wheels for, best first. Raises NotHere where there is none."""
        index = self.index_for(request)
        named = [r for r in request.releases if not request.lock_file or r.package in request.replaced]
        published = [_published(index, release, request, fresh=False) for release in named]
        ranked = _ranked_pythons(request, published)
        allowed = request.lock_file.pythons if request.lock_file else ()
        return [python for python in allowed if python in _usable_pythons(request, published)] or ranked

    def lowest_or_highest(
        self, request: Request, wanted: Sequence[str], python: str, *, lowest: bool
    ) -> dict[str, str]:
        """By package, the releases that fit together at one end of what is `wanted`. Raises Unsolvable."""
        with self._solver(request, self.index_for(request), python) as solver:
            return {pin.name: pin.version for pin in replace(solver, lowest=lowest).solve(wanted).pins}

    def sources_to_install(self, request: Request, lock: Lock) -> Sources:
        sources = self.index_for(request).sources.on(lock.python)
        # A committed lock knows nothing of the user's indexes. Its hashes make any of them safe.
        return replace(sources, strategy=BEST_MATCH) if lock == committed_lock(request) else sources

    def resolve(self, request: Request) -> Resolved:
        index = self.index_for(request)
        if request.lock_file:
            return self._resolve_lock(request, index)
        sources, places = index.sources, index.sources.stamp
        published = [_published(index, release, request) for release in request.releases]
        version = _ranked_pythons(request, published)[0]
        names = _names(request)
        pairs = list(zip(request.releases, published, strict=True))
        days = [_day_of(index, release, found, version) for release, found in pairs]
        # A release that is younger than the day that is asked for needs the dependencies of its own day.
        day = max([request.day, *days]) if request.day or all(days) else ""
        if not day:
            self._say(f"warning: no upload date is known for {names}, so it gets today's dependencies")
        roots = [_root(release, found, sources) for release, found in pairs]
        with self._solver(request, index, version) as solver:
            solution = solve_around(solver, roots, request.requires, request.loose, day)
        later = [pin.name for pin in solution.pins if day and solution.days[pin.name] > last_day(day)]
        lock = Lock(str(request), version, PLATFORM, day, solution.pins, tuple(later))
        return Resolved(lock, places, solution.files, _is_settled(request, sources, solution))

    def _resolve_lock(self, request: Request, index: Index) -> Resolved:
        sources, places = index.sources, index.sources.stamp
        replaced = [release for release in request.releases if release.package in request.replaced]
        published = [_published(index, release, request) for release in replaced]
        candidates = pinned.pythons_for(request, _usable_pythons(request, published))
        version, entries = pinned.choose_python(request, candidates, index)
        roots = [_root(release, found, sources) for release, found in zip(replaced, published, strict=True)]
        roots += request.beside
        with self._solver(request, index, version) as solver:
            solution, forced = pinned.solve_pinned(solver, request, entries, roots)
            pins = tuple(pinned.with_hashes(pin, entries, solver) for pin in solution.pins)
        lock = Lock(str(request), version, PLATFORM, "", pins, forced=tuple(forced))
        exact = {
            (entry.name, entry.version)
            for entry in entries
            if entry.hashes or entry.name not in solution.undated
        }
        is_settled = not sources.remote_places or all((pin.name, pin.version) in exact for pin in pins)
        return Resolved(lock, places, solution.files, is_settled)

    @cached_property
    def _uv_cache(self) -> Path:
        """Each package's metadata is fetched once in a command. It is not kept, since it holds URLs."""
        folder = RunFolder()
        self._closers.append(weakref.finalize(self, folder.close))
        cache = folder.new("uv")
        # uv would take longer to examine a Python than to resolve.
        for facts in self._pythons.glob("interpreter-v*"):
            with contextlib.suppress(OSError):
                shutil.copytree(facts, cache / facts.name)
        return cache

    def close(self) -> None:
        """Remove its temporary files. It makes them again if it is used."""
        self.__dict__.pop("_uv_cache", None)
        while self._closers:
            self._closers.pop()()

    @contextlib.contextmanager
    def _solver(self, request: Request, index: Index, version: str) -> Iterator[Solver]:
        offline = index.sources.offline
        python = pythons.obtain(version, offline=offline, processes=self._processes, say=self._say)
        with temporary_folder() as place:
            index = index.using(index.sources.on(version))
            try:
                yield Solver(
                    index,
                    self._processes,
                    self._hashes,
                    python,
                    place,
                    self._uv_cache,
                    request.held,
                    request.own,
                )
            except BuildError as error:
                names = _names(request) or "the project"
                raise type(error)(
                    f"The dependencies of {names} cannot be resolved on Python {version}:\n{error}"
                ) from error

    def _index_with(self, request: Request, *more: tuple[str, str]) -> Index:
        """With the places that the request's project and lock name."""
        file, locations = request.lock_file, (*request.locations, *more)
        key = (locations, request.homes, file.homes if file else ())
        if key not in self._indexes:
            sources = self._index.sources.with_homes(request.homes).including(locations)
            self._indexes[key] = self._index.using(sources)
            if file:
                self._indexes[key] = pinned.index_of(file, self._indexes[key])
        return self._indexes[key]

    def index_for(self, request: Request) -> Index:
        """The user's sources, and the makers' own index where only that has the CUDA build."""
        index = self._index_with(request)
        if not request.cuda_index or not index.sources.default or _has_cuda_builds(index, request):
            return index
        url = self._paddle_index or request.cuda_index
        index = self._index_with(request, ("--extra-index-url", url))
        try:
            _has_cuda_builds(index, request)
        except BuildError as error:
            raise NotHere(
                f"The CUDA build of {_names(request)} is only on Paddle's own index. {error} "
                "You can also name a mirror in MLCOMPAT_PADDLE_INDEX, or bring the wheel with --find-links."
            ) from error
        return index


def _names(request: Request) -> str:
    return "the lock" if request.lock_file else ",".join(map(str, request.releases))


def _has_cuda_builds(index: Index, request: Request) -> bool:
    return all(r.wheel or index.find(r.package, r.version, cuda=True) for r in request.releases)


def _published(index: Index, release: Release, request: Request, *, fresh: bool = True) -> Published:
    if release.wheel:
        name = parse_wheel_filename(release.wheel.name)[0]
        return Published(release.version, name, (File(release.wheel.name),))
    # Fresh, since a release can gain wheels after its list was cached.
    if found := index.find(release.package, release.version, cuda=request.cuda_build, fresh=fresh):
        return found
    index.get(release.package, release.version)
    raise NotHere(f"The index has no CUDA build of {release}. Bring the makers' own with --index-url.")


def _root(release: Release, published: Published, sources: Sources) -> str:
    if release.wheel:
        return f"{published.distribution} @ {release.wheel.as_uri()}"
    if sources.torch_backend and release.package.startswith("torch"):
        # Not `===`, so that uv takes the backend's build, such as 2.6.0+cpu.
        return f"{published.distribution}=={release.version}"
    return f"{published.distribution}==={published.version}"


def _day_of(index: Index, release: Release, published: Published, python: str) -> str:
    """When its wheel was uploaded. An undated build on a maker's index has the day of the plain release."""
    days = [file.uploaded[:10] for file in published.files if file.uploaded and file.runs_on(python)]
    if days or release.wheel:
        return max(days, default="")
    with contextlib.suppress(BuildError):
        default = index.using(replace(index.sources, first=(), pooled=(), links=(), homes=()))
        plain = default.find(release.package, Version(release.version).public)
        if plain and (plain.version, plain.distribution) != (published.version, published.distribution):
            return plain.day or ""
    return ""


def _is_settled(request: Request, sources: Sources, solution: Solution) -> bool:
    """Whether nothing on the network can change the solution. A dated index does not change its past."""
    remote = sources.remote_places
    if sources.torch_backend == "auto" or not all(map(is_local, request.all_wheel_urls)):
        return False
    if not remote:
        return True
    if sources.offline or not solution.day or any(place.flat for place in remote):
        return False
    undated = [pin for pin in solution.pins if pin.name in solution.undated]
    if sources.torch_backend:
        # PyTorch never replaces a release's wheel.
        undated = [pin for pin in undated if not (pin.name.startswith(("torch", "nvidia-")) or pin.cuda_only)]
    return not undated and last_day(solution.day) < str(datetime.now(timezone.utc).date())


def _wheels(request: Request, python: str) -> list[File]:
    return [file_at(url) for url in request.wheel_urls(python).values()]


def _usable_pythons(request: Request, published: list[Published]) -> list[str]:
    usable = [
        python
        for python in PREFERRED
        if f"{python}.99" in SpecifierSet(request.python)
        and all(any(file.runs_on(python) for file in p.files) for p in published)
        and all(file.runs_on(python) for file in _wheels(request, python))
    ]
    if not usable:
        names = ",".join(
            [*map(str, request.releases), *(file_at(url).name for url in request.all_wheel_urls)]
        )
        raise NotHere(f"{names} has no wheel for {PLATFORM} and Python {request.python or '3.8 or newer'}.")
    return usable


def _ranked_pythons(request: Request, published: list[Published]) -> list[str]:
    usable = _usable_pythons(request, published)
    liked = [python for python in usable if python in pythons_within(SpecifierSet(request.loose_python))]
    day = max([request.day, *(p.day for p in published if p.day)]) or None
    order = pythons.ranked(liked or usable, day)
    first = next((python for python in order if python_search.installed(python)), order[0])
    return [first, *(python for python in order if python != first)]
