"""The list of a folder's files, which shows later whether any was lost, changed or added.

A check compares sizes and times, so it is quick. A file's content is read only where its time alone differs,
as it does in a cache that was copied or restored from an archive.
"""

from __future__ import annotations

import base64
import contextlib
import csv
import hashlib
import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mlcompat.envs.sealed import read_sealed, write_sealed

MANIFEST = "mlcompat-manifest.txt"
#: By relative path: its size and kind, its time, and its hash.
Entries = dict[str, list[Any]]


def read_manifest(root: Path) -> Entries:
    """Empty where it is missing or damaged."""
    return read_sealed(root / MANIFEST) or {}


def is_as_listed(path: str, entry: list[Any] | None) -> bool:
    """By its size and its time alone."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return entry is not None and entry[:2] == [_shape(status), status.st_mtime_ns]


def write_manifest(root: Path, known: Entries | None = None) -> None:
    """`known` are entries from another manifest, for files that were linked from there."""
    known = known or {}
    # Wheels state their files' hashes, which saves reading gigabytes.
    stated = _stated_hashes(root, known)
    entries = {}
    for name, status in files_in(root).items():
        if (entry := known.get(name)) and entry[1] == status.st_mtime_ns:
            entries[name] = entry
            continue
        content = stated.get((name, status.st_size)) or content_hash(root / name)
        entries[name] = [_shape(status), status.st_mtime_ns, content]
    write_sealed(root / MANIFEST, entries)


def find_damage(root: Path) -> str | None:
    """What is wrong with the folder, in a few words. None if it is as it was."""
    entries = read_sealed(root / MANIFEST)
    if entries is None:
        return "its list of files is missing"
    try:
        return _compare(root, entries)
    except OSError as error:
        return f"it cannot be read: {error}"


def _compare(root: Path, entries: Entries) -> str | None:
    found = files_in(root)
    if lost := entries.keys() - found.keys():
        return f"{min(lost)} is missing"
    if added := found.keys() - entries.keys():
        return f"{min(added)} was added"
    has_new_times = False
    for name, status in found.items():
        shape, time, content = entries[name]
        if shape != _shape(status):
            return f"{name} was changed"
        if time != status.st_mtime_ns:
            if content != content_hash(root / name):
                return f"{name} was changed"
            entries[name] = [shape, status.st_mtime_ns, content]
            has_new_times = True
    if has_new_times:
        # This only makes the next check quick.
        with contextlib.suppress(OSError):
            write_sealed(root / MANIFEST, entries)
    return None


def files_in(root: Path) -> dict[str, os.stat_result]:
    """Each file and link by its relative path, without bytecode and mlcompat's own marks."""
    found = {}
    pending = [""]
    while pending:
        folder = pending.pop()
        with os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                is_mark = not folder and entry.name.startswith(("mlcompat-", "."))
                if is_mark or entry.name == "__pycache__":
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                else:
                    found[folder + entry.name] = entry.stat(follow_symlinks=False)
    return found


def _stated_hashes(root: Path, but_for: Collection[str]) -> dict[tuple[str, int], str]:
    """The hashes in the RECORD of each package, by relative path and size."""
    hashes = {}
    for record in root.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        if str(record.relative_to(root)) in but_for:
            continue
        base = record.parent.parent.relative_to(root)
        for row in csv.reader(record.read_text("utf-8", "replace").splitlines()):
            if len(row) == 3 and row[1].startswith("sha256=") and row[2].isdigit():
                name = os.path.normpath(f"{base}/{row[0]}")
                hashes[name, int(row[2])] = row[1].removeprefix("sha256=")
    return hashes


def content_hash(path: Path) -> str:
    """As a RECORD writes it. For a link, where it points."""
    if path.is_symlink():
        return os.readlink(path)
    return base64.urlsafe_b64encode(sha256(path)).decode().rstrip("=")


def sha256(path: Path) -> bytes:
    result = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            result.update(block)
    return result.digest()


def _shape(status: os.stat_result) -> list[int]:
    """Its size, its kind, and its owner's right to read and run it."""
    return [status.st_size, stat.S_IFMT(status.st_mode) | status.st_mode & (stat.S_IRUSR | stat.S_IXUSR)]
