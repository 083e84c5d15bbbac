"""Layers: the user's own code, installed into a folder that goes in front of an environment.

A layer lasts for one run, and a folder is installed as editable, so no edit can go unseen.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.specifiers import SpecifierSet

from mlcompat.envs import python_search, pythons
from mlcompat.envs.environment import Environment
from mlcompat.envs.installer import mask_origins
from mlcompat.envs.sources import Sources
from mlcompat.envs.uv import Processes
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.targets import LocalCode
from mlcompat.support.errors import BuildError
from mlcompat.support.files import read_toml
from mlcompat.support.progress import Say
from mlcompat.support.run_folder import RunFolder, remove_tree
from mlcompat.support.secrets import without_secrets
from mlcompat.support.urls import checked_url

HOST_PYTHON = "{}.{}".format(*sys.version_info[:2])


@dataclass(frozen=True)
class LayerPackage:
    folder: Path
    distribution: PathDistribution

    @property
    def is_pure(self) -> bool:
        """Whether it serves any Python."""
        return "-none-any" in (self.distribution.read_text("WHEEL") or "")


class Layers:
    def __init__(self, cache: Path, sources: Sources, processes: Processes, say: Say) -> None:
        self._cache, self._sources, self._processes, self._say = cache, sources, processes, say
        self._installed: dict[tuple[str, str], LayerPackage] = {}
        self._temporary: RunFolder | None = None
        self._lock = threading.RLock()
        #: Where a folder of the user's is installed from. A build writes there, and so may its code.
        self.copy_of: Callable[[Path], Path] = lambda folder: folder

    def clear(self) -> None:
        """Remove the layers. They are made again where they are needed."""
        self._installed.clear()
        if self._temporary:
            self._temporary.close()
            self._temporary = None

    def forget(self, top: Path) -> None:
        """What was installed from below that folder is installed again where it is needed."""
        with self._lock:
            for key in [key for key in self._installed if Path(key[0]).is_relative_to(top)]:
                remove_tree(self._installed.pop(key).folder)

    def metadata(self, source: str) -> PathDistribution:
        """The name and requirements of a folder or a URL. Only its own build backend knows them."""
        return self._for_any_python(source).distribution

    def over(self, environment: Environment, local: LocalCode) -> Environment:
        """The environment with the local code in front of it."""
        if not (local.sources or local.folders):
            return environment
        with self._lock:
            needed = [source for source, left_out in local.sources if environment.version not in left_out]
            installs = [self._for_python(source, environment.version).folder for source in needed]
        programs = tuple(folder / "bin" for folder in installs)
        layer = (*installs, *map(self.copy_of, local.folders), *environment.layer)
        return replace(environment, layer=layer, programs=(*programs, *environment.programs))

    def _new_folder(self) -> Path:
        self._temporary = self._temporary or RunFolder()
        return self._temporary.new("layer")

    def _for_any_python(self, source: str) -> LayerPackage:
        settings = Path(source, "pyproject.toml")
        table = read_toml(settings).get("project", {}) if settings.is_file() else {}
        declared = SpecifierSet(table.get("requires-python", ""))
        allowed = [python for python in (HOST_PYTHON, *PREFERRED) if f"{python}.99" in declared]
        return self._install(
            source, next(filter(python_search.installed, allowed), [*allowed, HOST_PYTHON][0])
        )

    def _for_python(self, source: str, version: str) -> LayerPackage:
        first = self._for_any_python(source)
        return first if first.is_pure else self._install(source, version)

    def _install(self, source: str, version: str) -> LayerPackage:
        if os.path.isdir(source):
            source = str(self.copy_of(Path(source)))
        with self._lock:
            if (source, version) not in self._installed:
                folder = self._new_folder()
                self._build(source, version, folder)
                for script in folder.glob("bin/*"):
                    _use_python_on_path(script)
                distribution = PathDistribution(next(folder.glob("*.dist-info")))
                self._installed[source, version] = LayerPackage(folder, distribution)
            return self._installed[source, version]

    def _build(self, source: str, version: str, folder: Path) -> None:
        offline = self._sources.offline
        python = pythons.obtain(version, offline=offline, processes=self._processes, say=self._say)
        command = ["pip", "install", f"--python={python}", f"--target={folder}", "--no-deps", "--no-sources"]
        command.append("--link-mode=copy")
        earlier = _egg_infos(source)
        try:
            if Path(source).is_dir():
                self._build_folder([*command, f"--editable={source}"])
            else:
                self._build_url([*command, "--refresh"], checked_url(source))
            mask_origins(folder)
        except BuildError as error:
            raise BuildError(f"{without_secrets(source)} could not be installed:\n{error}") from error
        finally:
            _drop_pages_with_secrets(self._cache)
            # setuptools leaves them in the user's folder, where they would shadow later metadata.
            for leftover in _egg_infos(source) - earlier:
                shutil.rmtree(leftover, ignore_errors=True)

    def _build_folder(self, command: Sequence[str]) -> None:
        # A warm run needs no network, though uv would ask whether its build backend is still the newest.
        with contextlib.suppress(BuildError):
            self._processes.uv(*command, "--offline", sources=self._sources, cache=self._cache)
            return
        try:
            self._processes.uv(*command, sources=self._sources, cache=self._cache)
        except BuildError as error:
            # The cached backend may be damaged. It was, if the build works without it.
            try:
                self._build_without_cache(command)
            except BuildError as second_error:
                raise error from second_error
            shutil.rmtree(self._cache, ignore_errors=True)

    def _build_url(self, command: Sequence[str], url: str) -> None:
        if without_secrets(url) == url:
            self._processes.uv(*command, url, sources=self._sources, cache=self._cache)
        else:
            self._build_without_cache([*command, url])

    def _build_without_cache(self, command: Sequence[str]) -> None:
        cache = self._new_folder()
        try:
            self._processes.uv(*command, sources=self._sources, cache=cache)
        finally:
            remove_tree(cache)


def _drop_pages_with_secrets(cache: Path) -> None:
    """uv stores the URLs that it fetched, with any token in their query."""
    for bucket in ("simple-*", "flat-index-*", "wheels-*", "sdists-*"):
        for path in cache.glob(f"{bucket}/**/*"):
            if path.suffix in (".http", ".msgpack", ".rkyv"):
                # Another process may be at it too.
                with contextlib.suppress(OSError):
                    text = path.read_text("utf-8", "replace")
                    if without_secrets(text) != text:
                        path.unlink()


def _egg_infos(source: str) -> set[Path]:
    return {*Path(source).glob("*.egg-info"), *Path(source).glob("*/*.egg-info")}


def _use_python_on_path(script: Path) -> None:
    """One layer serves many environments. The old first line stays, as a comment."""
    content = script.read_bytes() if script.is_file() else b""
    if re.match(rb"#!(.*python|/bin/sh\n'''exec')", content):
        script.write_bytes(b"#!/usr/bin/env python\n" + content)
