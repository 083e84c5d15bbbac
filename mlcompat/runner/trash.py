"""Remove folders in the background. On some disks each one takes milliseconds, as long as a small test."""

from __future__ import annotations

import contextlib
import os
import queue
import shutil
import stat
import threading
import uuid
from pathlib import Path

#: With this many waiting, `put` waits too, so that the disk cannot fill up with them.
_BACKLOG = 8


class Trash:
    def __init__(self, home: Path) -> None:
        """`home` is on the same file system as the folders. Its owner removes what is left in it."""
        self._home = home
        self._waiting: queue.Queue[Path | None] = queue.Queue(_BACKLOG)
        self._thread = threading.Thread(target=self._empty, daemon=True)
        self._thread.start()

    def put(self, folder: Path) -> None:
        """Its path is free when this returns. It need not exist."""
        aside = self._home / f"trash-{uuid.uuid4().hex}"
        try:
            folder.rename(aside)
        except FileNotFoundError:
            return
        except OSError:
            # A rename can need space, or the right to write, where removing does not.
            _remove(folder)
            return
        if self._thread.is_alive():
            self._waiting.put(aside)

    def close(self) -> None:
        """Wait until all is removed."""
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join()

    def _empty(self) -> None:
        while folder := self._waiting.get():
            # Such as a tree too deep for Python. The thread must go on, or `put` would wait for ever.
            with contextlib.suppress(Exception):
                _remove(folder)


def _remove(folder: Path) -> None:
    try:
        folder.rmdir()
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.lexists(folder):
            _make_writable(folder)
            shutil.rmtree(folder, ignore_errors=True)


def _make_writable(folder: Path) -> None:
    """A test may leave read-only folders."""
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(folder.lstat().st_mode):
            folder.chmod(0o700)
            for entry in folder.iterdir():
                _make_writable(entry)
