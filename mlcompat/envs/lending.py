"""Lend pytest to a target that has none. Nothing is installed into the target."""

from __future__ import annotations

import contextlib
import shutil
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from mlcompat.envs.bytecode import repair_bytecode
from mlcompat.envs.environment import Environment
from mlcompat.envs.filelocks import FileLock
from mlcompat.envs.layers import HOST_PYTHON
from mlcompat.envs.manifest import find_damage, write_manifest
from mlcompat.envs.sources import Sources
from mlcompat.envs.uv import Processes
from mlcompat.support.errors import BuildError
from mlcompat.support.run_folder import temporary_folder


def link_own_pytest(folder: Path) -> Path:
    """Fill `folder` with links to the host's pytest and its dependencies, and to nothing else."""
    folder.mkdir(exist_ok=True)
    pending = ["pytest"]
    while pending:
        distribution = metadata.distribution(pending.pop())
        for name in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
            with contextlib.suppress(FileExistsError):
                (folder / name).symlink_to(str(distribution.locate_file(name)))
        for requirement in map(Requirement, distribution.requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                pending.append(requirement.name)
    return folder


def runs_own_pytest(environment: Environment) -> bool:
    return Version(environment.version) >= Version(HOST_PYTHON)


def fetched_pytest(cache: Path, python: str) -> Path:
    """Where `fetch_pytest` puts the one for this version of Python."""
    return cache / f"python{python}"


def fetch_pytest(environment: Environment, cache: Path, sources: Sources, processes: Processes) -> Path:
    """For a Python that is older than the host's, and may be too old for the host's pytest."""
    folder = fetched_pytest(cache, environment.version)
    with FileLock(cache / f"{folder.name}.lock").wait(waiting=processes.check):
        if find_damage(folder):
            shutil.rmtree(folder, ignore_errors=True)
            _install_pytest(environment, folder, sources, processes)
        repair_bytecode(folder, environment.python)
    return folder


def _install_pytest(environment: Environment, folder: Path, sources: Sources, processes: Processes) -> None:
    command = ["pip", "install", f"--python={environment.python}", f"--target={folder}", "--link-mode=copy"]
    try:
        with temporary_folder() as download:
            processes.uv(*command, "pytest", sources=sources, cache=download)
    except BuildError as error:
        raise BuildError(
            f"The target has no pytest, and none for Python {environment.version} could be fetched:\n{error}"
        ) from error
    write_manifest(folder)
