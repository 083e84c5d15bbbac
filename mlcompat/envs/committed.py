"""The locks that come with mlcompat, and whether one holds for the user's sources."""

from __future__ import annotations

from contextlib import suppress

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from mlcompat.envs.index import Index
from mlcompat.envs.listings import File
from mlcompat.envs.local_wheels import FileHashes
from mlcompat.envs.locks import PLATFORM, Lock, parse_lock
from mlcompat.envs.request import Request
from mlcompat.envs.sources import Sources
from mlcompat.model.package_index import PackageIndex
from mlcompat.support import paths
from mlcompat.support.errors import BuildError
from mlcompat.support.urls import local_path


def committed_lock(request: Request) -> Lock | None:
    path = paths.DATA / "locks" / request.file_name
    if any(release.wheel for release in request.releases) or not path.is_file():
        return None
    lock = parse_lock(path.read_text("utf-8", "replace"))
    return lock if lock and (lock.request, lock.platform) == (str(request), PLATFORM) else None


def fits(lock: Lock, request: Request, index: Index, hashes: FileHashes) -> bool:
    """False where the user's sources hold another build of something in the lock."""
    sources = index.sources
    if sources.torch_backend and "torch" in lock.versions:
        return False
    if any(home.name in lock.versions and home.index != sources.default for home in sources.homes):
        return False
    if _has_other_local_wheel(lock, sources, hashes):
        return False
    if sources.default == PackageIndex() and not sources.first and not sources.strategy:
        return True
    for release in request.releases:
        # A warm cache works without the index, and a cold one reports its silence when it installs.
        with suppress(BuildError):
            published = index.find(release.package, release.version)
            if published and Version(published.version) != Version(release.version):
                return False
    return True


def _has_other_local_wheel(lock: Lock, sources: Sources, hashes: FileHashes) -> bool:
    pins = {(pin.name, Version(pin.version)): pin for pin in lock.pins}
    folders = filter(None, map(local_path, sources.links))
    for wheel in (path for folder in folders for path in folder.glob("*.whl")):
        with suppress(ValueError):
            pin = pins.get(parse_wheel_filename(wheel.name)[:2])
            if pin and File(wheel.name).runs_on(lock.python) and hashes.of(wheel) not in pin.hashes:
                return True
    return False
