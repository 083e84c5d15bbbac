"""Read a git repository. Nothing here writes to one."""

from __future__ import annotations

import io
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from mlcompat.support.errors import BuildError, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.tool_variables import tool_variables

_FORMAT = ("--encoding=UTF-8", "--format=%H%x00%P%x00%ct%x00%s")
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|.*\(#(\d+)\)")
_FORGE = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(github\.com|gitlab\.com|gitee\.com)[:/]([\w./-]+?)(?:\.git)?/?", re.A
)


class GitError(BuildError):
    """git ended with an error."""


def git(folder: Path, *arguments: str | Path, given: bytes = b"", large_files: bool = False) -> bytes:
    """What git prints. `given` is its input. Only with `large_files` does Git LFS fetch anything."""
    variables = tool_variables() | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    variables["GIT_LFS_SKIP_SMUDGE"] = "0" if large_files else "1"
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], input=given, capture_output=True, env=variables
        )
    except FileNotFoundError as error:
        raise UsageError("Commits and revisions need git, which is not on PATH. Install it.") from error
    if done.returncode:
        raise GitError(without_secrets(done.stderr.decode(errors="replace").strip()))
    return done.stdout


@dataclass(frozen=True)
class Revision:
    """One commit."""

    hash: str
    #: Its first parent. Empty for a root, and at the edge of a shallow clone.
    parent: str
    #: When it was committed, in seconds.
    time: int
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:10]

    @property
    def day(self) -> str:
        return str(datetime.fromtimestamp(self.time, timezone.utc).date())

    @property
    def pull_request(self) -> int | None:
        """Of several numbers the last counts, since a revert or a backport quotes the earlier one."""
        found = _PULL_REQUEST.match(self.subject)
        return int(found[1] or found[2]) if found else None


@dataclass(frozen=True)
class Repository:
    #: The top of its work tree, or the folder of a bare one.
    path: Path

    @classmethod
    def at(cls, folder: Path) -> Repository:
        """The repository that `folder` lies in."""
        try:
            is_work_tree = git(folder, "rev-parse", "--is-inside-work-tree").strip() == b"true"
            top = git(folder, "rev-parse", "--show-toplevel" if is_work_tree else "--absolute-git-dir")
        except GitError as error:
            raise UsageError(
                f"{folder} is not a git clone that can be read. Check the path.\n{error}"
            ) from error
        return cls(Path(os.fsdecode(top.rstrip(b"\n"))))

    def find(self, name: str) -> Revision | None:
        """The commit that a hash, a tag, a branch or the like names."""
        try:
            found = self._text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except GitError:
            return None
        if not found.isalnum():
            return None
        return self._revisions("--max-count=1", found)[0]

    def get(self, name: str) -> Revision:
        """As `find`, but raises where there is none."""
        if revision := self.find(name):
            return revision
        raise UsageError(
            f"git knows no revision {name!r} in {self.path}. Check its name, or fetch it first. "
            "A branch that is not checked out is written like origin/main."
        )

    def tags(self) -> dict[str, int]:
        """The time of each tag's commit."""
        listing = self._text(
            "for-each-ref",
            "--format=%(refname:strip=2) %(committerdate:unix)%(*committerdate:unix)",
            "refs/tags",
        )
        pairs = (line.partition(" ") for line in listing.splitlines())
        return {name: int(time) for name, _, time in pairs if time}

    def first_parents(self, start: Revision, end: Revision) -> list[Revision]:
        """The commits on the first-parent history of `end` that `start` does not have, oldest first."""
        return self._revisions("--first-parent", end.hash, f"^{start.hash}")[::-1]

    def count_between(self, start: Revision, end: Revision) -> int:
        """How many commits `end` has that `start` does not."""
        return int(self._text("rev-list", "--count", end.hash, f"^{start.hash}", "--"))

    def changed_files(self, pairs: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
        """For each (commit, earlier commit), by the first: the files that differ."""
        given = "".join(f"{commit} {earlier}\n" for commit, earlier in pairs).encode()
        options = ("--stdin", "-r", "-z", "--name-only", "--no-renames", "--always")
        changed: dict[str, list[str]] = {commit: [] for commit, _ in pairs}
        files: list[str] = []
        for word in self._text("diff-tree", *options, given=given).split("\0")[:-1]:
            if word in changed:
                files = changed[word]
            else:
                files.append(word)
        return changed

    def tree(self, commit: str) -> dict[str, str]:
        """The id of each file's content. Links and submodules are left out."""
        files = {}
        for entry in self._text("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]:
            facts, _, path = entry.partition("\t")
            mode, _, blob = facts.split()
            if mode.startswith("100") and "/../" not in f"/{path}/":
                files[path] = blob
        return files

    def contents(self, blobs: Sequence[str]) -> list[bytes]:
        """The content for each id that `tree` gave."""
        advice = f"{self.path} lacks some files of that commit. Use a clone that was made without --filter."
        try:
            given = "".join(f"{blob}\n" for blob in blobs).encode()
            stream = io.BytesIO(self._run("cat-file", "--batch", given=given))
        except GitError as error:
            raise UsageError(advice) from error
        found = []
        for _ in blobs:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise UsageError(advice)
            found.append(stream.read(int(size)))
            stream.readline()
        return found

    def home_page(self) -> str:
        """Its address on a well-known site, with no login. Empty where `origin` is anywhere else."""
        origin = self._text("config", "--default=", "--get", "remote.origin.url").strip()
        found = _FORGE.fullmatch(origin)
        return f"https://{found[1]}/{found[2]}" if found else ""

    def _revisions(self, *arguments: str) -> list[Revision]:
        revisions = []
        for line in self._run("rev-list", *_FORMAT, *arguments, "--").decode(errors="replace").split("\n"):
            if "\0" in line:
                commit, parents, time, subject = line.split("\0", 3)
                printable = "".join(letter if letter.isprintable() else " " for letter in subject)
                revisions.append(Revision(commit, parents.partition(" ")[0], int(time), printable))
        return revisions

    def _text(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self._run(*arguments, given=given))

    def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        # A partial clone would otherwise download what it lacks, and so change.
        return git(self.path, "-c", "protocol.allow=never", *arguments, given=given)
