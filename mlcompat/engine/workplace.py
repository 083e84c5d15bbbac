"""A copy of the user's folders, so that each run starts clean and spoils nothing."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mlcompat.runner.runner import Runner
from mlcompat.support.progress import size_text
from mlcompat.support.stamps import MAX_FILES, TOOL_CACHES, is_environment

#: What does not fit is linked, so it can be read, but is not protected.
MAX_BYTES = 10**9


class Workplace:
    """Each original lies in the copy under its whole path, and links stand for all that is around it."""

    def __init__(self, originals: Sequence[Path], runner: Runner, hidden: Sequence[Path] = ()) -> None:
        """The copy lacks the files and folders `hidden`."""
        others = set(originals)
        self.originals = sorted(path for path in others if not others.intersection(path.parents))
        #: mlcompat's own folders.
        self.left_out = (runner.settings.cache, runner.folder)
        self._top = Path(tempfile.mkdtemp(dir=runner.folder), "copy")
        self._hidden, self._warn = hidden, runner.environments.warn
        self._make()

    def of(self, path: Path) -> Path:
        """Where an absolute path is in the copy. One outside the originals stays as it is."""
        inside = any(path.is_relative_to(original) for original in self.originals)
        return self._top / path.relative_to(path.anchor) if inside else path

    def as_typed(self, path: Path) -> Path:
        """A path of the copy, as the user would name its original."""
        inside = path.is_relative_to(self._top)
        return Path(os.path.relpath(Path("/", path.relative_to(self._top)))) if inside else path

    def hide(self) -> None:
        """Remove what is hidden. Call it before each run, and after the project has been read."""
        for original in self._hidden:
            copied = self.of(original)
            # Through a link, this would reach the user's own files.
            if copied == original or copied.parent.resolve() != copied.parent:
                continue
            if copied.is_dir() and not copied.is_symlink():
                shutil.rmtree(copied)
            else:
                copied.unlink(missing_ok=True)

    def word(self, text: str) -> str:
        """A command's argument, with the originals' paths changed to the copy's."""
        option, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        if not os.path.isabs(value):
            return text
        ending = "/" if value.endswith("/") else ""
        return f"{option}{equals}{str(self.of(Path(value))).removesuffix('/')}{ending}"

    @contextlib.contextmanager
    def restored(self, on_remake: Callable[[], None]) -> Iterator[None]:
        """Undo what is done to the copy inside this block."""
        before = self._listing()
        yield
        after = self._listing()
        if any(after.get(path) != facts for path, facts in before.items()):
            shutil.rmtree(self._top)
            self._make()
            on_remake()
            return
        for path in sorted(after.keys() - before.keys()):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            else:
                Path(path).unlink(missing_ok=True)

    def _listing(self) -> dict[str, tuple[int, int, int]]:
        found = {}
        for parent, folders, files in os.walk(self._top):
            # Bytecode is checked against its source, and saves each probe the compiling.
            folders[:] = [name for name in folders if name != "__pycache__"]
            for path in (os.path.join(parent, name) for name in (*folders, *files)):
                status = os.lstat(path)
                changed = 0 if os.path.isdir(path) else status.st_ctime_ns
                found[path] = (status.st_mode, status.st_size if changed else 0, changed)
        return found

    def _make(self) -> None:
        self._bytes, self._files = MAX_BYTES, MAX_FILES
        self._linked: list[Path] = []
        for original in self.originals:
            self.of(original).mkdir(parents=True)
        # Breadth first, so that the limits are spent on what is nearest.
        pending = deque(self.originals)
        while pending:
            pending.extend(self._fill(pending.popleft()))
        for parent in {parent for original in self.originals for parent in original.parents}:
            self._link_around(parent)
        if self._linked:
            names = ", ".join(os.path.relpath(path) for path in self._linked[:3])
            more = f" and {len(self._linked) - 3} more" if self._linked[3:] else ""
            self._warn(
                f"the copy of your files holds {size_text(MAX_BYTES)} and {MAX_FILES:,} files, "
                "so it has "
                f"only a link to {names}{more}. What a run writes there changes your own files"
            )

    def _fill(self, folder: Path) -> list[Path]:
        """Copy the folder's files. Returns its folders that are to be filled in turn."""
        folders, files = [], []
        for path in _entries(folder):
            if path.name in TOOL_CACHES:
                continue
            if path.is_symlink():
                self._copy_link(path)
            elif path.is_file():
                files.append(path)
            elif path.is_dir() and self._takes_folder(path):
                self.of(path).mkdir()
                folders.append(path)
            else:
                self.of(path).symlink_to(path)
        for path in sorted(files, key=_size):
            self._copy_file(path)
        return folders

    def _takes_folder(self, path: Path) -> bool:
        # git never changes an object that it has stored.
        if path in self.left_out or is_environment(path) or path.parts[-2:] == (".git", "objects"):
            return False
        count = len(_entries(path))
        if count > self._files:
            self._linked.append(path)
            return False
        self._files -= count
        return True

    def _copy_file(self, path: Path) -> None:
        if _size(path) > self._bytes:
            self._linked.append(path)
        elif os.access(path, os.R_OK):
            self._bytes -= _size(path)
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(path, self.of(path))
            return
        self.of(path).symlink_to(path)

    def _copy_link(self, path: Path) -> None:
        destination = Path(os.path.realpath(path))
        self.of(path).symlink_to(self.of(destination))

    def _link_around(self, parent: Path) -> None:
        """So that `../data` leads where it does for the user."""
        for path in _entries(parent):
            with contextlib.suppress(FileExistsError):
                (self._top / path.relative_to(path.anchor)).symlink_to(path)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
