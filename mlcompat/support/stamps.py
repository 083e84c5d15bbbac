"""Short values that change when something that a result may depend on does."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from mlcompat.support.files import digest

MAX_FILES = 20_000
#: Tools fill these as they run. They hold nothing that a result depends on.
TOOL_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
#: Shells, terminals and CI services change these by themselves.
_PASSING = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|TMUX.*|SSH_.*|TERM.*|XDG_SESSION.*|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM"
    r"|PYTEST_(CURRENT_TEST|XDIST_.*|VERSION)|PYTHONHASHSEED|GITHUB_.*|RUNNER_.*|ACTIONS_.*|CI_.*|GITLAB_.*)"
)


def variables_stamp() -> str:
    return digest({name: value for name, value in os.environ.items() if not _PASSING.fullmatch(name)})


def is_environment(folder: Path) -> bool:
    """A virtual environment, or the like: installed code, which a target does not use."""
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in ("node_modules", ".tox", ".nox") or any(os.path.exists(folder / m) for m in marks)


def tree_stamp(paths: Iterable[Path], left_out: Collection[Path] = ()) -> str | None:
    """Of files' names, sizes and times. None where there are too many to look at."""
    facts = []
    for number, top in enumerate(paths):
        for path in _files(top, left_out):
            with contextlib.suppress(OSError):
                status = path.stat()
                facts.append((number, str(path.relative_to(top)), status.st_size, status.st_mtime_ns))
            if len(facts) > MAX_FILES:
                return None
    return digest(facts)


def _files(top: Path, left_out: Collection[Path]) -> Iterator[Path]:
    if not top.is_dir():
        yield top
    for parent, folders, names in os.walk(top, followlinks=True):
        inner = [Path(parent, name) for name in sorted(folders) if name not in (*TOOL_CACHES, ".git")]
        folders[:] = [
            folder.name for folder in inner if folder not in left_out and not is_environment(folder)
        ]
        yield from (Path(parent, name) for name in sorted(names))
