"""The locks in the cache. One is reused only while all that it took from this machine is unchanged."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from mlcompat.envs.locks import PLATFORM, Lock, parse_lock
from mlcompat.envs.request import Request
from mlcompat.envs.sealed import read_sealed, write_sealed
from mlcompat.envs.sources import Sources
from mlcompat.envs.stamps import file_stamp
from mlcompat.support.files import digest
from mlcompat.support.urls import without_login


@dataclass(frozen=True)
class Resolved:
    """A lock, and what tells whether resolving again would give the same."""

    lock: Lock
    #: The stamp of the local folders and indexes.
    places: str
    #: The stamp of each local file in it, by path.
    files: dict[str, str]
    #: False where something on the network may change it: it takes undated files, or those of today.
    is_settled: bool


class LockStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, request: Request, sources: Sources) -> Resolved | None:
        entry = read_sealed(self._path(request, sources))
        if not entry or entry["places"] != sources.stamp:
            return None
        if any(file_stamp(path) != stamp for path, stamp in entry["files"].items()):
            return None
        lock = parse_lock(entry["lock"])
        if not lock:
            return None
        lock = replace(lock, later=tuple(entry["later"]), forced=tuple(entry.get("forced", ())))
        return Resolved(lock, entry["places"], entry["files"], entry["settled"])

    def write(self, request: Request, sources: Sources, resolved: Resolved) -> None:
        entry = {
            "lock": str(resolved.lock),
            "later": resolved.lock.later,
            "forced": resolved.lock.forced,
            "places": resolved.places,
            "files": resolved.files,
            "settled": resolved.is_settled,
        }
        write_sealed(self._path(request, sources), entry)

    def _path(self, request: Request, sources: Sources) -> Path:
        # The request's own text names neither a wheel's folder nor a URL's query.
        wheels = [release.wheel for release in request.releases]
        urls = [without_login(url) for url in request.all_wheel_urls]
        return (
            self._folder / digest(PLATFORM, str(request), sources.identity, wheels, urls) / request.file_name
        )
