"""A project's files: as they are on the disk, or as a checkout of a git revision would have them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlcompat.envs.git import GitError, git
from mlcompat.support.errors import UsageError
from mlcompat.support.files import MAX_TEXT_BYTES, decode_text, digest, read_text
from mlcompat.support.run_folder import RunFolder

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"
#: As many as Linux follows.
_MAX_LINKS = 40


class WorkingTree:
    """Every path is absolute, and names a file's place in the working tree."""

    def name_of(self, path: Path) -> str:
        """For messages."""
        return str(path)

    def has(self, path: Path) -> bool:
        return path.is_file()

    def read(self, path: Path) -> str:
        return read_text(path)

    def on_disk(self, path: Path) -> Path:
        """Where uv can read that wheel, archive or folder of wheels."""
        return path

    def code_at(self, path: Path) -> Path:
        """Like `on_disk`, but both sides of a comparison run the working tree's folders of code."""
        return path if path.is_dir() else self.on_disk(path)


@dataclass(frozen=True)
class _Stored:
    """A file or a folder of one commit."""

    top: Path
    commit: str
    #: From `top`, through no link.
    path: str
    mode: str
    size: int = 0

    def content(self) -> bytes:
        return git(self.top, "cat-file", "--filters", f"{self.commit}:{self.path}", large_files=True)

    def differs_on_disk(self) -> bool:
        command = ["--literal-pathspecs", "diff", "--name-only", self.commit, "--", self.path or "."]
        return bool(git(self.top, *command))

    def listing(self, *arguments: str) -> list[_Stored]:
        command = ["--literal-pathspecs", "ls-tree", "-z", "--long", "--full-tree", self.commit, *arguments]
        found = []
        for line in os.fsdecode(git(self.top, *command)).split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, _, name, size = facts.split()
            if mode == _SUBMODULE:
                found.append(_Stored(self.top / path, name, "", _SUBMODULE))
            else:
                found.append(_Stored(self.top, self.commit, path, mode, int(size) if size.isdigit() else 0))
        return found


class RevisionTree(WorkingTree):
    def __init__(self, revision: str, folder: Path) -> None:
        """`revision` is as the user wrote it. `folder` is anywhere in the repository."""
        try:
            self.top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
        except GitError as error:
            if "dubious ownership" in str(error):
                raise UsageError(str(error)) from error
            raise UsageError(
                f"{revision} names a git revision, but {folder} is in no git repository."
            ) from error
        try:
            commit = git(self.top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError as error:
            raise UsageError(
                f"git knows no revision {revision!r} in {self.top}. Check its name. "
                "In CI, fetch it first, and write it like origin/main."
            ) from error
        self._revision, self._root = revision, _Stored(self.top, commit.decode().strip(), "", _FOLDER)

    def name_of(self, path: Path) -> str:
        return f"{self._revision}:{os.path.relpath(path, self.top)}"

    def has(self, path: Path) -> bool:
        found = self._find(path)
        return found.is_file() if isinstance(found, Path) else bool(found and found.mode.startswith("100"))

    def read(self, path: Path) -> str:
        found = self._find(path)
        if isinstance(found, Path):
            return read_text(found)
        if not found or not found.mode.startswith("100"):
            raise UsageError(f"git has no file {self.name_of(path)}. Check the path and the revision.")
        if found.size > MAX_TEXT_BYTES:
            raise UsageError(f"{self.name_of(path)} is over the limit of {MAX_TEXT_BYTES >> 20} MiB.")
        return decode_text(found.content(), self.name_of(path))

    def on_disk(self, path: Path) -> Path:
        found = self._find(path)
        if not isinstance(found, _Stored):
            # A checkout leaves the files that git does not track.
            return found or path
        if not found.differs_on_disk():
            return found.top / found.path
        copy = Path(_exports().path, digest(found), path.name)
        if not copy.exists():
            self._export(found, copy)
        return copy

    def _export(self, stored: _Stored, copy: Path) -> None:
        for file in stored.listing("-r", "--", stored.path or "."):
            place = file.top / file.path
            inner = copy / place.relative_to(stored.top / stored.path)
            inner.parent.mkdir(parents=True, exist_ok=True)
            if file.mode.startswith("100"):
                inner.write_bytes(file.content())
            elif file.mode == _LINK or (place / ".git").exists():
                inner.symlink_to(self.on_disk(place))
        folder = stored.top / stored.path
        untracked = git(folder, "ls-files", "-z", "--others") if folder.is_dir() else b""
        for name in os.fsdecode(untracked).split("\0")[:-1]:
            if not os.path.lexists(copy / name):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).symlink_to(folder / name)

    def _find(self, path: Path, links: int = 0) -> _Stored | Path | None:
        """Follow links and submodules. A Path is one outside the repository."""
        if not path.is_relative_to(self.top):
            return path
        found, parts = self._root, path.relative_to(self.top).parts
        for number, part in enumerate(parts, 1):
            inner = found.listing("--", os.path.join(found.path, part))
            if not inner or links > _MAX_LINKS:
                return None
            found = inner[0]
            if found.mode == _SUBMODULE and not (found.top / ".git").exists():
                raise UsageError(
                    f"{self.name_of(path)} is in a submodule that is not here. "
                    "Run `git submodule update --init`."
                )
            if found.mode == _LINK:
                leads_to = (found.top / found.path).parent / os.fsdecode(found.content())
                return self._find(Path(os.path.normpath(leads_to.joinpath(*parts[number:]))), links + 1)
        return found


@cache
def _exports() -> RunFolder:
    """It lasts as long as this process."""
    return RunFolder()
