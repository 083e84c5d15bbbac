"""What the user's script, command or tests need in a search: a workplace, and their project."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.engine.workplace import Workplace
from mlcompat.envs.own_lock import with_own_lock
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import read_additions
from mlcompat.model import recipes
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest
from mlcompat.support.stamps import tree_stamp, variables_stamp


@dataclass(frozen=True)
class Needs:
    """What the command line says about the code that a subject needs."""

    package: str
    #: What followed `--with`.
    words: Sequence[str]
    #: From `--project`.
    project: Path | None = None
    no_project: bool = False
    #: From `--repo`. Its work tree may be where the subject runs.
    clone: Path | None = None


class Setup:
    """The folders are those in the workplace."""

    def __init__(
        self, runner: Runner, needs: Needs, project: Path | None, file: Path | None, arguments: Sequence[str]
    ) -> None:
        """`project` is installed, if there is one. `file` is the script or the tests."""
        self.needs, self.project = needs, project
        here = Path.cwd()
        home = file or here
        if not home.is_dir():
            home = home.parent
        root = project or layout.find_root(home) or home
        originals, words = [layout.find_root(here) or here, root, home], [*arguments, *needs.words]
        self.copy = Workplace(originals, runner, _work_tree(needs, home), words=words)
        self.folder, self.root = self.copy.of(here), self.copy.of(root)
        additions = read_additions(
            [self.copy.word(word) for word in needs.words],
            runner.environments,
            base=self.folder,
            project=project and self.copy.of(project),
            under_test=[needs.package],
        )
        self.additions = with_own_lock(additions, project, [needs.package], runner.environments)
        named = [Path(word.rpartition("=")[2]) for word in (*arguments, *needs.words)]
        files = tree_stamp([*self.copy.originals, *filter(os.path.exists, named)], self.copy.left_out)
        self.stamp = files and digest(files, variables_stamp(), here, arguments, needs.words, project)

    def flags(self) -> list[str]:
        """What gives another command the same code."""
        flags = [f"--with={word}" for word in self.needs.words]
        return [*flags, f"--project={os.path.relpath(self.project)}"] if self.project else flags


def _work_tree(needs: Needs, home: Path) -> list[Path]:
    """The package in its clone, which would be imported in place of each commit. `home` has the subject."""
    module = recipes.preload(needs.package)[0]
    names = (module, f"{module}.py", f"src/{module}", f"src/{module}.py")
    places = [needs.clone / name for name in names] if needs.clone else []
    return [place for place in places if not home.is_relative_to(place)]
