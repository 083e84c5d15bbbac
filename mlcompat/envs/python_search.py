"""Find the Pythons that this machine has."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path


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
        done = subprocess.run([python, "-I", "-S", "-c", code], capture_output=True, text=True, timeout=30)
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
