"""Remove folders in the background. On some disks each one takes milliseconds, as long as a small test."""

from __future__ import annotations

import contextlib
import queue
import threading
import uuid
from pathlib import Path

from mlcompat.support.run_folder import remove_tree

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
            remove_tree(folder)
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
                remove_tree(folder)
