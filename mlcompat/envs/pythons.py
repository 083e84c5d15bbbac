"""Choose a Python for a release, and fetch it where it is not installed."""

from __future__ import annotations

import tempfile
from pathlib import Path

from mlcompat.envs.python_search import installed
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
