"""Find damaged bytecode, and remove it so that Python writes it again.

Python adds bytecode whenever it imports something new, so the manifest cannot list it. Instead each file is
examined when it is first seen or has changed, and a list keeps the result.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mlcompat.envs.manifest import content_hash
from mlcompat.envs.sealed import read_sealed, write_sealed

_LIST, _REPAIR = BYTECODE_MARKS = ("mlcompat-bytecode.txt", "mlcompat-repair.txt")
_CHECK = Path(__file__).with_name("bytecode_check.py")
#: To compile all that torch imports takes seconds. So that waits until a failure is about to be blamed.
_QUICK_SECONDS = 0.2


class Examined(NamedTuple):
    """A file of bytecode that loads."""

    stamp: list[int]
    content: str
    #: Whether it was also compared with its source.
    is_sound: bool


def repair_bytecode(root: Path, python: Path, *, thorough: bool = False) -> str | None:
    """What was damaged, in a few words. None if nothing was. `python` is the one that imports from `root`.

    All new bytecode is loaded, and the newest is compared with its source. With `thorough`, all of it is.
    """
    earlier = read_examined(root)
    files = dict(_current(root, earlier))
    new = {
        name for name, file in files.items() if name not in earlier or file.content != earlier[name].content
    }
    doubted = [name for name, file in files.items() if name in new or (thorough and not file.is_sound)]
    doubted.sort(key=lambda name: -files[name].stamp[-1])
    words = _examine(root, python, doubted, float("inf") if thorough else _QUICK_SECONDS)
    for name, word in zip(doubted, words, strict=False):
        files[name] = files[name]._replace(is_sound=word != "loads")
        if word == "rewritten" and name in earlier:
            # Nothing tells which of its two contents is right, and its tool will write it again.
            (root / name).unlink(missing_ok=True)
            del files[name]
    damaged = doubted[len(words) :]
    if damaged:
        # First, so that a process which has imported the file learns of it even once it is gone.
        write_sealed(root / _REPAIR, uuid.uuid4().hex)
        # Damage seldom hits one file alone, and what is removed only has to be compiled again.
        for name in {*doubted, *(name for name, file in files.items() if not file.is_sound)}:
            (root / name).unlink(missing_ok=True)
            files.pop(name, None)
    if files != earlier:
        write_examined(root, files)
    return f"{damaged[0]} is not what its source compiles to" if damaged else None


def last_repair(root: Path) -> str:
    """It changes whenever any process removes damaged bytecode."""
    return str(read_sealed(root / _REPAIR) or "")


def read_examined(root: Path) -> dict[str, Examined]:
    """By relative path."""
    return {name: Examined(*entry) for name, entry in (read_sealed(root / _LIST) or {}).items()}


def write_examined(root: Path, files: Mapping[str, Examined]) -> None:
    # This only makes the next check quick.
    with contextlib.suppress(OSError):
        write_sealed(root / _LIST, files)


def _current(root: Path, earlier: Mapping[str, Examined]) -> Iterator[tuple[str, Examined]]:
    """Each file as it is now. It stays sound for as long as its content stays the same."""
    for name in _names(root):
        known = earlier.get(name)
        # Another process may remove it meanwhile.
        with contextlib.suppress(OSError):
            status = os.stat(f"{root}/{name}")
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if known and known.stamp == stamp:
                yield name, known
            else:
                content = content_hash(root / name)
                yield (
                    name,
                    Examined(stamp, content, bool(known and known.is_sound and known.content == content)),
                )


def _names(root: Path) -> Iterator[str]:
    pending = [""]
    while pending:
        folder = pending.pop()
        holds_bytecode = folder.endswith("__pycache__/")
        with contextlib.suppress(OSError), os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                elif holds_bytecode and entry.name.endswith(".pyc"):
                    yield folder + entry.name


def _examine(root: Path, python: Path, names: Sequence[str], seconds: float) -> list[str]:
    """A word for each file that comes before the first damaged one."""
    if not names:
        return []
    paths = json.dumps([f"{root}/{name}" for name in names])
    # Without `site`, nothing of the environment is imported.
    command = [str(python), "-I", "-S", "-B", str(_CHECK), str(seconds)]
    return (
        subprocess.run(command, input=paths.encode(), capture_output=True, check=False)
        .stdout.decode()
        .split()
    )
