"""See what a run changed through the links of a copy, whichever program did it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections import deque
from itertools import islice
from pathlib import Path

from mlcompat.engine.copy_plan import KERNEL_FOLDERS, MAX_ENTRIES, CopyPlan
from mlcompat.support.stamps import TOOL_CACHES, is_environment

_FEW = 200


def file_stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class LinkWatch:
    """Only links that the run followed are looked behind, since other programs work beside the project too.

    The kernel tells which those are: following a link sets its time of access.
    """

    def __init__(self, plan: CopyPlan, top: Path, left_out: set[str]) -> None:
        self._plan, self._top, self._left_out = plan, str(top), left_out
        self._probe = top.with_suffix(".probe")
        self._since, self._tells_access = 0, False

    def start(self) -> None:
        for path in (*self._plan.linked, *self._plan.around):
            with contextlib.suppress(OSError):
                if self._was_followed(self._top + path):
                    _forget_access(self._top + path)
        self._probe.unlink(missing_ok=True)
        self._probe.symlink_to(self._top)
        _forget_access(str(self._probe))
        self._probe.stat()
        self._tells_access = self._was_followed(str(self._probe))
        # By the clock of the file system, which lags behind Python's.
        self._since = self._probe.lstat().st_ctime_ns

    def changed(self, *, quickly: bool) -> str:
        """One of the user's files or folders that has changed, or "". `quickly` looks at a few files only."""
        for path, status in islice(self._plan.linked_files.items(), _FEW if quickly else None):
            try:
                if file_stamp(os.lstat(path)) != file_stamp(status):
                    return path
            except OSError:
                return path
        for path in () if quickly else (*self._plan.linked, *self._plan.around):
            with contextlib.suppress(OSError):
                if self._tells_access:
                    is_suspect = self._was_followed(self._top + path)
                else:
                    is_suspect = path in self._plan.linked
                if is_suspect and (found := self._changed_in(path)):
                    return found
        return ""

    def _was_followed(self, link: str) -> bool:
        return os.lstat(link).st_atime_ns != 0

    def _changed_in(self, top: str) -> str:
        status = os.stat(top)
        if not stat.S_ISDIR(status.st_mode):
            return top if stat.S_ISREG(status.st_mode) and self._is_new(os.path.realpath(top)) else ""
        if top in KERNEL_FOLDERS or top in self._left_out:
            return ""
        # pytest looks into an environment in each run. Installing there changes some folder.
        with_files = not is_environment(Path(top))
        pending, count = deque([top]), 0
        while pending and count < MAX_ENTRIES:
            folder = pending.popleft()
            with contextlib.suppress(OSError), os.scandir(folder) as listing:
                entries = list(listing)
                count += len(entries)
                caches = [entry for entry in entries if entry.name in TOOL_CACHES]
                for entry in entries:
                    if entry.name in TOOL_CACHES or entry.path in self._left_out:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif with_files and entry.is_file(follow_symlinks=False) and self._is_new(entry.path):
                        return entry.path
                if self._is_new(f"{folder}/.") and not any(self._is_new(entry.path) for entry in caches):
                    return folder
        return ""

    def _is_new(self, path: str) -> bool:
        status = os.lstat(path)
        return status.st_ctime_ns > self._since and not _is_own_output(status)


def _is_own_output(status: os.stat_result) -> bool:
    """Such as the results file, or the log that this command prints to."""
    for name in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(status.st_mode) and os.path.samestat(os.fstat(int(name)), status):
                return True
    return False


def _forget_access(link: str) -> None:
    os.utime(link, ns=(0, os.lstat(link).st_mtime_ns), follow_symlinks=False)
