"""Take packages from cached environments that have them, as hard links, in place of a download."""

from __future__ import annotations

import contextlib
import csv
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from mlcompat.envs.bytecode import Examined, read_examined, write_examined
from mlcompat.envs.cache import Cache
from mlcompat.envs.locks import Pin, parse_lock
from mlcompat.envs.manifest import Entries, is_as_listed, read_manifest
from mlcompat.envs.wheels import link

#: A mixture of two locks finds all its packages in two.
_MOST_DONORS = 3
_BYTECODE = re.compile(r"(.+)\.cpython-\d+\.pyc")


@dataclass(frozen=True)
class Reused:
    """The packages that one environment gives."""

    root: Path
    #: Each with its files, as the manifest has them.
    pins: Mapping[Pin, Entries]

    def size_of(self, pins: Collection[Pin]) -> int:
        """The bytes of those among them."""
        return sum(shape[0] for pin in pins for shape, *_ in self.pins.get(pin, {}).values())

    def link_into(self, root: Path) -> Entries:
        """Gives the files that were linked. One that is there already, as a namespace's may be, stays."""
        files = {name: entry for own in self.pins.values() for name, entry in own.items()}
        by_folder = defaultdict(list)
        for name in files:
            by_folder[name.rpartition("/")[0]].append(name)
        linked: Entries = {}
        for folder, names in by_folder.items():
            os.makedirs(f"{root}/{folder}", exist_ok=True)
            linked |= {name: files[name] for name in names if link(f"{self.root}/{name}", f"{root}/{name}")}
        self._link_bytecode(root, linked, by_folder)
        return linked

    def _link_bytecode(self, root: Path, linked: Collection[str], folders: Collection[str]) -> None:
        """With what is known of it. Whatever is not, is examined before a release is blamed."""
        known, examined = read_examined(self.root), dict[str, Examined]()
        for folder in folders:
            theirs, ours = f"{self.root}/{folder}/__pycache__", f"{root}/{folder}/__pycache__"
            # Another process may be repairing it.
            with contextlib.suppress(OSError):
                names = os.listdir(theirs)
                os.makedirs(ours, exist_ok=True)
                for name in names:
                    # Not pytest's rewritten code, which keeps the path of the other environment.
                    module = _BYTECODE.fullmatch(name)
                    if module and f"{folder}/{module[1]}.py" in linked:
                        is_new = link(f"{theirs}/{name}", f"{ours}/{name}")
                        if is_new and (path := f"{folder}/__pycache__/{name}") in known:
                            examined[path] = known[path]
        if examined:
            write_examined(root, read_examined(root) | examined)


@contextlib.contextmanager
def reusable(pins: Sequence[Pin], python: str, cache: Cache) -> Iterator[list[Reused]]:
    """Only a package with the same hashes, whose files are intact. The donors are not evicted meanwhile."""
    wanted = {pin for pin in pins if pin.hashes}
    offers = {}
    for entry in reversed(cache.entries()) if wanted else ():
        with contextlib.suppress(OSError):
            is_usable = entry.built and entry.built["python"] == python
            if is_usable and (lock := parse_lock((entry.path / "lock.txt").read_text("utf-8", "replace"))):
                offers[entry.path] = wanted.intersection(lock.pins)
    with contextlib.ExitStack() as locks:
        found: list[Reused] = []
        while offers and len(found) < _MOST_DONORS:
            root = max(offers, key=lambda root: len(offers[root] & wanted))
            offered = offers.pop(root) & wanted
            if not offered:
                break
            # The second keeps it from being built again.
            names = root.name, f"{root.name}.build"
            if all(locks.enter_context(cache.lock(name)).take(shared=True) for name in names):
                found.append(_intact(root, offered))
                wanted -= set(found[-1].pins)
        yield found


def _intact(root: Path, pins: Collection[Pin]) -> Reused:
    manifest, by_name = read_manifest(root), {pin.name: pin for pin in pins}
    listed = dict(_records(root, manifest))
    owners: dict[str, set[str]] = defaultdict(set)
    for files in listed.values():
        for name, stated in files.items():
            owners[name].add(stated)
    taken = {}
    for package in listed.keys() & by_name.keys():
        # Where two packages bring one file, it may be the other's.
        if all(len(owners[n]) == 1 and is_as_listed(f"{root}/{n}", manifest.get(n)) for n in listed[package]):
            taken[by_name[package]] = {name: manifest[name] for name in listed[package]}
    return Reused(root, taken)


def _records(root: Path, manifest: Entries) -> Iterator[tuple[str, dict[str, str]]]:
    """Each package, with the hash that its RECORD states for each of its files."""
    for record in root.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        base = f"{record.parent.parent.relative_to(root)}/"
        if is_as_listed(str(record), manifest.get(str(record.relative_to(root)))):
            rows = [row for row in csv.reader(record.read_text("utf-8", "replace").splitlines()) if row[2:]]
            files = {
                os.path.normpath(base + name) if name.startswith(".") else base + name: stated
                for name, stated, *_ in rows
                if "__pycache__" not in name
            }
            yield canonicalize_name(record.parent.name.partition("-")[0]), files
