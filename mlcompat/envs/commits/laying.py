"""Lay a commit's files over an installed release of the same package."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from functools import cache

from mlcompat.envs.commits.installed import Changes, Installed
from mlcompat.envs.git import Repository
from mlcompat.model.labels import commit_label
from mlcompat.model.targets import Overlaid, Target
from mlcompat.support.errors import BuildError
from mlcompat.support.files import digest


def layout(files: Collection[str], installed: Installed) -> dict[str, str]:
    """Where a repository with these files keeps each of `installed.tops`."""
    votes = {top: Counter[str]() for top in installed.tops}
    for path in (path for path in files if path.endswith(".py")):
        parts = path.split("/")
        for position, part in enumerate(parts):
            if part in votes:
                votes[part]["/".join(parts[: position + 1])] += "/".join(parts[position:]) in installed.files
    found = {top: _winner(places) for top, places in votes.items() if places.total()}
    return found or _layout_by_content(files, installed)


def _layout_by_content(files: Collection[str], installed: Installed) -> dict[str, str]:
    """For a package whose folder has another name in the repository, such as `lib`."""
    folders = [path.rpartition("/")[0] for path in files if path.endswith("/__init__.py")]
    for top in installed.tops:
        own = [path.removeprefix(top) for path in installed.python_files if path.startswith(f"{top}/")]
        votes = Counter({folder: sum(folder + path in files for path in own) for folder in folders})
        if votes and 2 * max(votes.values()) > len(own) > 1:
            return {top: _winner(votes)}
    return {}


def _winner(votes: Counter[str]) -> str:
    return min(votes, key=lambda place: (-votes[place], place.count("/"), place))


def is_under(path: str, places: Iterable[str]) -> bool:
    """Whether it is one of these files, or lies in one of these folders."""
    return any(path == place or path.startswith(f"{place}/") for place in places)


@dataclass(frozen=True)
class Laying:
    """Which of a commit's files take the place of a release's."""

    repository: Repository
    #: False where the release has compiled code. Only Python files are laid then.
    is_pure: bool
    #: Only these files and folders of the repository, if any are given.
    paths: tuple[str, ...] = ()
    #: Commits near the release. What none of them has, such as a generated `version.py`, is never removed.
    neighbours: tuple[str, ...] = ()

    def takes(self, path: str) -> bool:
        """Whether it lays this file, if that is in the package."""
        return (self.is_pure or path.endswith(".py")) and (not self.paths or is_under(path, self.paths))

    def changes(self, commit: str, installed: Installed) -> Changes:
        blobs = self._blobs(commit, installed)
        if blobs is None:
            raise BuildError(f"the commit has no folder with {' or '.join(installed.tops) or 'Python files'}")
        new = [path for path, blob in blobs.items() if _blob_id(installed, path, len(blob)) != blob]
        changes: Changes = dict(
            zip(new, self.repository.contents([blobs[path] for path in new]), strict=True)
        )
        return changes | dict.fromkeys(_tracked(self, installed) - blobs.keys())

    def _blobs(self, commit: str, installed: Installed) -> dict[str, str] | None:
        """The commit's files that are laid, by their path under site-packages."""
        tree = self.repository.tree(commit)
        places = layout(tree, installed)
        blobs = {
            top + path.removeprefix(place): blob
            for top, place in places.items()
            for path, blob in tree.items()
            if is_under(path, [place]) and self.takes(path)
        }
        return blobs if places else None


@dataclass(frozen=True)
class LaidCommit(Overlaid):
    """A commit's files over the first of its `releases`, so that many commits share an environment.

    Only a search makes these, and no text is read back as one.
    """

    laying: Laying = field(kw_only=True)
    hash: str = field(kw_only=True)

    @classmethod
    def over(cls, base: Target, laying: Laying, commit: str) -> LaidCommit:
        return cls(**{f.name: getattr(base, f.name) for f in fields(Target)}, laying=laying, hash=commit)

    def _text(self) -> str:
        return self.portable(self.releases[0].package)

    def portable(self, package: str) -> str:
        return commit_label(super().portable(package), self.hash)

    @property
    def changed_packages(self) -> tuple[str, ...]:
        return (self.releases[0].package,)

    @property
    def change(self) -> dict[str, str]:
        laying = self.laying
        return {"commit": self.hash, "laid": digest(laying.is_pure, laying.paths, laying.neighbours)}


@cache
def _tracked(laying: Laying, installed: Installed) -> frozenset[str]:
    """The release's files that come from the repository."""
    known = {path for commit in laying.neighbours for path in laying._blobs(commit, installed) or ()}
    return installed.files & known


@cache
def _blob_id(installed: Installed, path: str, length: int) -> str:
    """What git would call an installed file's content. The length of an id tells its kind of hash."""
    content = installed.read(path)
    if content is None:
        return ""
    hashed = hashlib.sha1 if length == 40 else hashlib.sha256
    return hashed(b"blob %d\0%b" % (len(content), content)).hexdigest()
