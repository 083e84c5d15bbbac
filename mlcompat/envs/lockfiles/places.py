"""Where a lock file is: on the disk, or at a git revision."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from mlcompat.envs.projects.trees import RevisionTree, WorkingTree


@dataclass(frozen=True)
class Place:
    """A lock, and the files around it."""

    #: Where it is, or would be, in the working tree.
    path: Path
    tree: WorkingTree = field(default_factory=WorkingTree)

    def __str__(self) -> str:
        return self.tree.name_of(self.path)

    def beside(self, *parts: str) -> Path:
        """What a path in the lock stands for."""
        return Path(os.path.normpath(self.path.parent.joinpath(*parts)))


def place_in_git(revision: str, name: str, folder: Path) -> Place:
    """The path is from `folder`, or where that has no such file, from the top of the repository."""
    tree = RevisionTree(revision, folder)
    near, far = (Path(os.path.normpath(start / name)) for start in (folder.resolve(), tree.top))
    # A file that is here today, and was not then, must not be taken for one of its name at the top.
    is_far = not (tree.has(near) or near.exists()) and tree.has(far)
    return Place(far if is_far else near, tree)
