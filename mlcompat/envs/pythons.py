"""Choose a Python for a release, and find or fetch it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mlcompat.envs.uv import Processes
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.errors import BuildError
from mlcompat.support.progress import Say


def ranked(usable: list[str], day: str | None) -> list[str]:
    """Best first: Pythons that were a year old on that day, since only they had wheels for everything."""

    def too_young(python: str) -> bool:
        return day is not None and day < f"{2012 + int(python[2:])}-10"

    settled = [python for python in PREFERRED if python in usable and not too_young(python)]
    return settled + sorted(set(usable) - set(settled), key=lambda python: int(python[2:]))


def _candidates(version: str) -> Iterator[Path]:
    name, home, variable = f"python{version}", Path.home(), os.environ.get
    yield Path(sys.base_prefix, "bin", name)
    # pyenv's shims fail for versions that are not active, so its own folder is searched instead.
    yield from (Path(folder, name) for folder in os.get_exec_path() if Path(folder).name != "shims")
    yield from Path(variable("PYENV_ROOT") or home / ".pyenv").glob(f"versions/*/bin/{name}")
    condas = [home / folder for folder in ("miniconda3", "miniforge3", "anaconda3", "micromamba", ".conda")]
    condas += [Path(named) for key in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX") if (named := variable(key))]
    condas += [Path(program).parent.parent for program in [variable("CONDA_EXE")] if program]
    for root in condas:
        yield root / "bin" / name
        yield from root.glob(f"envs/*/bin/{name}")
    shared = Path(variable("XDG_DATA_HOME") or home / ".local/share")
    yield from Path(variable("UV_PYTHON_INSTALL_DIR") or shared / "uv/python").glob(f"cpython-*/bin/{name}")


@cache
def _version_of(python: Path) -> str:
    """Such as 3.11.7. Empty unless it is a CPython that works."""
    code = "import ctypes, sys; print(sys.implementation.name, '%d.%d.%d' % sys.version_info[:3])"
    try:
        done = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    name, _, version = done.stdout.strip().partition(" ")
    return version if name == "cpython" else ""


def installed(version: str) -> Path | None:
    found = (path for path in _candidates(version) if shutil.which(path))
    return next((path for path in found if _version_of(path).startswith(f"{version}.")), None)


@cache
def full_version(version: str) -> str:
    """That of the interpreter that would be used. One that has yet to be fetched is the newest patch."""
    python = installed(version)
    return _version_of(python) if python else f"{version}.99"


def obtain(version: str, *, offline: bool, processes: Processes, say: Say) -> Path:
    reason = "--offline forbids fetching it"
    if not installed(version) and not offline:
        say(f"Python {version} is not installed; asking uv to fetch it")
        reason = "the one that uv fetched does not run"
        try:
            with tempfile.TemporaryDirectory() as folder:
                processes.uv("python", "install", "--no-bin", version, cache=Path(folder))
        except BuildError as error:
            reason = f"uv could not fetch it ({str(error).splitlines()[0]})"
    if python := installed(version):
        return python
    raise BuildError(
        f"Python {version} is needed. It is not on PATH or in pyenv, conda or uv, and {reason}. Get it with "
        f"`uv python install {version}`, `pyenv install {version}` or "
        f"`conda create -n py{version} python={version}`."
    )
