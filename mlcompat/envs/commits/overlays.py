"""An overlay is a virtual environment that links to a cached one, and differs from it in a few files.

It has a Python of its own, so that a subprocess sees the change too, whatever its variables are.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from mlcompat import __version__
from mlcompat.envs.bytecode import BYTECODE_MARKS, Examined, read_examined, repair_bytecode, write_examined
from mlcompat.envs.cache import Cache, Folder, read_built
from mlcompat.envs.commits.installed import Changes, Installed
from mlcompat.envs.environment import Environment
from mlcompat.envs.filelocks import FileLock
from mlcompat.support.files import digest, read_cached

_LIST = "mlcompat-overlay.json"
#: Besides those in use.
_KEPT = 6
#: The overlays that this process has made or checked.
_checked: set[Path] = set()


@dataclass(frozen=True)
class _Overlay(Environment):
    #: `lease` keeps the environment under it. These keep the overlay itself.
    own_leases: tuple[FileLock, ...] = ()

    @property
    def held(self) -> list[int]:
        return [*super().held, *(lease.descriptor for lease in self.own_leases)]

    def close(self) -> None:
        super().close()
        for lease in self.own_leases:
            lease.close()


def overlay(
    cache: Cache,
    base: Environment,
    packages: tuple[str, ...],
    identity: object,
    changes: Callable[[Installed], Changes],
) -> Environment:
    """`base` with changes to the files of `packages`. `identity` must differ wherever those would.

    Closing it closes `base` too.
    """
    assert base.root
    # With the build's id, since an environment that was built again has other files to link to.
    family = f"overlay-{digest(base.root, (read_built(base.root) or {}).get('id'), __version__)}"
    root = cache.path(Folder.COMMITS) / f"{family}-{digest(packages, identity)}"
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(base)
        # `env prune` leaves the folder alone while the first is held.
        leases = [cleanup.enter_context(cache.lock(name).wait(shared=True)) for name in ("runs", root.name)]
        with cache.lock("overlays").wait():
            if not _is_whole(root):
                installed = Installed.of(packages, base.root)
                relatives = [path for path in _newest_first(cache) if path.name.startswith(family)]
                _Maker(base.root, root, installed, changes(installed)).make(relatives)
                _evict(cache)
                _checked.discard(root)
            if root not in _checked:
                repair_bytecode(root, base.python)
            _checked.add(root)
            os.utime(root, ns=(time.time_ns(),) * 2)
        cleanup.pop_all()
    moved = replace(base, python=root / "bin" / "python", root=root)
    return _Overlay(**{f.name: getattr(moved, f.name) for f in fields(moved)}, own_leases=tuple(leases))


def is_overlay_intact(root: Path) -> bool:
    """Ask before its code is blamed. After False, the next `overlay` gives a sound one."""
    if _matches_its_list(root) and not repair_bytecode(root, root / "bin" / "python", thorough=True):
        return True
    _checked.discard(root)
    return False


def _is_whole(root: Path) -> bool:
    return (root / _LIST).exists() if root in _checked else _matches_its_list(root)


def _matches_its_list(root: Path) -> bool:
    listed = read_cached(root / _LIST)
    try:
        return isinstance(listed, dict) and all(_stamp(f"{root}/{name}") == listed[name] for name in listed)
    except OSError:
        return False


def _stamp(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, status.st_mtime_ns]


def _newest_first(cache: Cache) -> list[Path]:
    overlays = filter(Folder.COMMITS.owns, cache.path(Folder.COMMITS).glob("overlay-*"))
    return sorted(overlays, key=lambda path: -path.stat().st_mtime_ns)


def _evict(cache: Cache) -> None:
    for root in _newest_first(cache)[_KEPT:]:
        with cache.lock(root.name) as lease:
            if lease.take():
                (root / _LIST).unlink(missing_ok=True)
                shutil.rmtree(root, ignore_errors=True)


class _Maker:
    """Folders that hold the package's Python, or a change, are made anew. All else is a symbolic link."""

    def __init__(self, base: Path, root: Path, installed: Installed, changes: Changes) -> None:
        self._base, self._root = str(base), str(root)
        site = installed.site.relative_to(base)
        self._changes = {f"{site}/{path}": content for path, content in changes.items()}
        #: Paths are relative to the environment, and folders end with a slash.
        self._folders = {"", "bin/"}
        for path in [*self._changes, *(f"{site}/{path}" for path in installed.python_files)]:
            while (path := path.rpartition("/")[0]) and f"{path}/" not in self._folders:
                self._folders.add(f"{path}/")
        self._files: list[str] = []
        #: What is known of the bytecode that was taken over, so that it is not examined for each commit.
        self._examined: dict[str, Examined] = {}

    def make(self, relatives: Sequence[Path]) -> None:
        """`relatives` are other overlays of the same environment."""
        shutil.rmtree(self._root, ignore_errors=True)
        for folder in sorted(self._folders):
            os.makedirs(f"{self._root}/{folder}")
            self._link_entries(folder)
        for path, content in self._changes.items():
            if content is not None:
                self._write(path, content)
        # Deepest first. Python would import an empty folder as a package.
        for folder in sorted(self._folders, reverse=True):
            with contextlib.suppress(OSError):
                os.rmdir(f"{self._root}/{folder}")
        stamps = {path: _stamp(f"{self._root}/{path}") for path in self._files}
        for donor in [*map(str, relatives), self._base]:
            self._take_bytecode(donor, stamps)
        write_examined(Path(self._root), self._examined)
        Path(self._root, _LIST).write_text(json.dumps(stamps))

    def _link_entries(self, folder: str) -> None:
        if not os.path.isdir(f"{self._base}/{folder}"):
            return
        with os.scandir(f"{self._base}/{folder}") as entries:
            for entry in entries:
                path = folder + entry.name
                is_own = entry.name == "__pycache__" or path in BYTECODE_MARKS
                if is_own or path in self._changes or f"{path}/" in self._folders:
                    continue
                destination = f"{self._root}/{path}"
                # Code finds its neighbours by its real path, which must therefore be in the overlay.
                is_code = folder == "bin/" or entry.name.endswith(".py")
                if entry.is_symlink():
                    os.symlink(os.readlink(entry.path), destination)
                elif is_code and entry.is_file():
                    _share(entry.path, destination)
                else:
                    os.symlink(entry.path, destination)
                self._files.append(path)

    def _write(self, path: str, content: bytes) -> None:
        destination = f"{self._root}/{path}"
        # Only as a new file: writing through a link would change the cached release.
        with open(destination, "xb") as file:
            file.write(content)
        if content.startswith(b"#!"):
            os.chmod(destination, 0o755)
        # Bytecode is valid for a source's time and size. With a time that follows from the content, a file
        # that many commits share is compiled once.
        seconds = 10**9 + zlib.crc32(content) % 2**29
        os.utime(destination, (seconds, seconds))
        self._files.append(path)

    def _take_bytecode(self, donor: str, stamps: dict[str, list[int]]) -> None:
        examined = read_examined(Path(donor))
        for folder in self._folders:
            theirs, ours = f"{donor}/{folder}__pycache__", f"{self._root}/{folder}__pycache__"
            for name in os.listdir(theirs) if os.path.isdir(theirs) else ():
                source = f"{folder}{name.partition('.')[0]}.py"
                if source not in stamps or not name.endswith(".pyc") or os.path.exists(f"{ours}/{name}"):
                    continue
                # Python compiles whatever is missing.
                with contextlib.suppress(OSError):
                    if _stamp(f"{donor}/{source}") == stamps[source]:
                        os.makedirs(ours, exist_ok=True)
                        _share(f"{theirs}/{name}", f"{ours}/{name}")
                        if known := examined.get(path := f"{folder}__pycache__/{name}"):
                            self._examined[path] = known


def _share(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        # Some file systems have no hard links.
        shutil.copy2(source, destination)
