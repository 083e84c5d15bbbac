"""What a copy of the user's files holds. All paths here are the user's own, absolute and free of links."""

from __future__ import annotations

import contextlib
import os
import stat
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from mlcompat.engine.mentions import mentioned_in_file
from mlcompat.support.stamps import TOOL_CACHES, is_environment

#: A file that does not fit is linked, in a folder that is the copy's own.
MAX_BYTES = 10**9
#: Past this, the deepest folders are linked whole.
MAX_ENTRIES = 200_000
KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
#: Code names these for other reasons than to keep data there.
_SYSTEM = ("bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr", "var")


class CopyPlan:
    """It takes the originals, wherever their links lead, their repository, and what they name beside them."""

    def __init__(
        self, originals: Sequence[Path], left_out: Collection[Path], named: Iterable[str], room: int
    ) -> None:
        """`named` are further paths to take. Files are copied up to `room` bytes."""
        self._originals, self._left_out = [str(path) for path in originals], set(map(str, left_out))
        #: The files and folders from which all below is taken.
        self.trees: set[str] = set()
        self.folders: set[str] = set()
        self.files: dict[str, os.stat_result] = {}
        #: Those that there is no room for, or that cannot be read.
        self.linked_files: dict[str, os.stat_result] = {}
        #: Links to folders that are not taken, and to all that is around what is taken.
        self.linked: set[str] = set()
        self.around: set[str] = set()
        #: Links to mlcompat's own folders, and to sockets and devices. Nothing is lost by a write there.
        self.unwatched: set[str] = set()
        #: The user's own links, each with where it leads.
        self.links: dict[str, str] = {}
        #: git's folders of objects, and its files that name a repository elsewhere.
        self.git_objects: set[str] = set()
        self.git_files: dict[str, str] = {}

        self._pending: deque[str] = deque()
        self._count = 0
        self._above = {parent for original in self._originals for parent in folders_above(original)}
        for original in self._originals:
            self._take_tree(original)
        # git writes its index even for `git status`.
        repositories = (os.path.join(folder, ".git") for folder in sorted(self._above, reverse=True))
        for repository in filter(os.path.exists, repositories):
            self._take_tree(repository)
        self._take_pending()
        self._take_mentioned(set(named))
        self._link_around()
        self._fit(min(room, MAX_BYTES))

    def holds(self, path: str) -> bool:
        return path in self.trees or not self.trees.isdisjoint(folders_above(path))

    def paths(self) -> set[str]:
        """All that is in the copy."""
        links = (*self.linked_files, *self.linked, *self.around, *self.unwatched, *self.links)
        return {*self.folders, *self.files, *links, *self.git_objects, *self.git_files} - {"/"}

    def _take_tree(self, path: str) -> None:
        if path in self.trees or path in self.folders or path in self._above:
            return
        self.trees.add(path)
        if path in self._originals:
            self.folders.add(path)
            self._pending.append(path)
        else:
            self._take(path)

    def _take_pending(self) -> None:
        # Breadth first, so that the limit is spent on what is nearest.
        while self._pending:
            folder = self._pending.popleft()
            if self._count > MAX_ENTRIES and folder not in self.trees:
                self.folders.remove(folder)
                self.linked.add(folder)
                continue
            for name in _names_in(folder):
                if name not in TOOL_CACHES:
                    self._take(f"{folder.rstrip('/')}/{name}")

    def _take(self, path: str) -> None:
        self._count += 1
        try:
            status = os.lstat(path)
        except OSError:
            return
        if stat.S_ISREG(status.st_mode):
            self.files[path] = status
            if path.endswith("/.git"):
                self._take_repository(path)
        elif stat.S_ISLNK(status.st_mode):
            self.links[path] = os.path.realpath(path)
            self._take_tree(self.links[path])
        elif not stat.S_ISDIR(status.st_mode) or path in self._left_out or path in KERNEL_FOLDERS:
            self.unwatched.add(path)
        elif path.endswith("/objects") and os.path.isdir(f"{path}/pack") and os.path.isdir(f"{path}/../refs"):
            self.git_objects.add(path)
        elif is_environment(Path(path)) or path.endswith(("/.git/lfs/objects", "/.dvc/cache")):
            self.linked.add(path)
        elif path not in self.folders:
            self.folders.add(path)
            self._pending.append(path)

    def _take_repository(self, file: str) -> None:
        """A work tree or a submodule has a file that says where its repository is."""
        with contextlib.suppress(OSError):
            key, _, place = os.fsdecode(Path(file).read_bytes()).strip().partition(": ")
            if key == "gitdir":
                own = self.git_files[file] = os.path.realpath(os.path.join(os.path.dirname(file), place))
                del self.files[file]
                self._take_tree(own)
                common = os.fsdecode(Path(own, "commondir").read_bytes()).strip()
                self._take_tree(os.path.realpath(os.path.join(own, common)))

    def _take_mentioned(self, named: set[str]) -> None:
        for root in self._originals:
            for file, status in self.files.items():
                if file.startswith(f"{root}/"):
                    named.update(mentioned_in_file(file, status.st_size, root))
        for path in sorted(named):
            # A file that is yet to be written counts as its folder.
            existing = next(filter(os.path.lexists, (path, *folders_above(path))))
            # A project may well lie in /usr/src or /var/lib, with its data beside it.
            is_near = any(existing.split("/")[:3] == root.split("/")[:3] for root in self._originals)
            if not self.holds(existing) and (is_near or existing.split("/")[1] not in _SYSTEM):
                self._take_through_links(existing)
        self._take_pending()

    def _take_through_links(self, path: str) -> None:
        link = next(filter(os.path.islink, reversed(list(folders_above(path)))), None)
        self._take_tree(link or path)

    def _link_around(self) -> None:
        """So that any relative path leads where it does for the user."""
        parents = set(
            filter(os.path.isdir, {parent for tree in self.trees for parent in folders_above(tree)})
        )
        planned = self.paths() | parents
        for parent in parents - self.folders:
            entries = {os.path.join(parent, name) for name in _names_in(parent)}
            self.around |= entries - planned
        self.folders |= parents
        for kind in (self.linked, self.unwatched, self.git_objects):
            kind.difference_update(parents)

    def _fit(self, room: int) -> None:
        """The bulk goes last: one of 50,000 images is less likely to be written than a larger labels.csv."""
        if sum(status.st_size for status in self.files.values()) > room:
            endings = {path: os.path.splitext(path)[1] for path in self.files}
            alike = Counter(endings.values())

            def bulk(path: str) -> tuple[bool, int]:
                return endings[path] != ".py", self.files[path].st_size * alike[endings[path]]

            for path in sorted(self.files, key=bulk):
                if self.files[path].st_size <= room:
                    room -= self.files[path].st_size
                else:
                    self.linked_files[path] = self.files.pop(path)
        for path in [path for path in self.files if not os.access(path, os.R_OK)]:
            self.linked_files[path] = self.files.pop(path)


def folders_above(path: str) -> Iterator[str]:
    """The nearest first."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
