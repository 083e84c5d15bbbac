"""Large wheels, each unpacked once and hard-linked into the environments that hold it."""

from __future__ import annotations

import glob
import os
import re
import shutil
from pathlib import Path

from mlcompat.envs.cache import SIZE, Cache, Folder, disk_usage
from mlcompat.envs.installer import Installer
from mlcompat.envs.locks import Pin
from mlcompat.envs.manifest import files_in, find_damage, write_manifest
from mlcompat.support.errors import BuildError
from mlcompat.support.files import write_atomically


class SharedWheel:
    """Hold `Cache.lock(name)` while using one."""

    def __init__(self, cache: Cache, name: str) -> None:
        self._cache, self._name = cache, name
        self._folder = cache.root / "wheels" / name
        #: Laid out as in an environment.
        self.files = self._folder / "files"
        #: uv's cache while it downloads. It is not kept, because it holds URLs and their tokens.
        self.download = self._folder / "download"

    @property
    def unpacked(self) -> list[str]:
        """Patterns for the folders that hold its packages, while uv unpacks it and afterwards."""
        download, files = glob.escape(str(self.download)), glob.escape(str(self.files))
        return [f"{download}/.tmp*", f"{download}/archive-*/*", f"{files}/lib/python*/site-packages"]

    def is_intact(self) -> bool:
        return bool(self._cache.wheel_size(self._name)) and not find_damage(self.files)

    def fetch(self, pin: Pin, installer: Installer) -> None:
        # The mark goes first, so that a folder which is half removed does not count as whole.
        (self._folder / SIZE).unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            installer.create(self.files, self._cache.path(Folder.PYTHONS))
            scaffolding = files_in(self.files)
            installer.install([pin], self.files, self.download)
        finally:
            shutil.rmtree(self.download, ignore_errors=True)
        for name in scaffolding:
            (self.files / name).unlink()
        write_manifest(self.files)
        write_atomically(self._folder / SIZE, str(disk_usage(self._folder)))

    def link_into(self, root: Path, python: str) -> None:
        """`python` is the environment's version. A wheel that serves several is unpacked only once."""
        if not self._cache.wheel_size(self._name):
            raise BuildError(f"Another process removed {self._name} from the cache. Run this again.")
        for parent, folders, names in os.walk(self.files):
            # Nothing checks the bytecode that a wheel brings, so each environment writes its own.
            folders[:] = [name for name in folders if name != "__pycache__"]
            relative = os.path.relpath(parent, self.files)
            if relative == ".":
                names = [name for name in names if not name.startswith(("mlcompat-", "."))]
            folder = root / re.sub(r"^(lib|include/site)/python[\d.]+", rf"\1/python{python}", relative)
            folder.mkdir(parents=True, exist_ok=True)
            for name in names:
                link(f"{parent}/{name}", f"{folder}/{name}")


def link(source: str, destination: str) -> bool:
    """False where a file is there already: wheels of one namespace each bring its `__init__.py`."""
    try:
        os.link(source, destination)
    except FileExistsError:
        return False
    except OSError:
        # Some file systems have no hard links.
        shutil.copy2(source, destination)
    return True
