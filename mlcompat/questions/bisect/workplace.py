"""Where the user's script, command or tests run in a search: a copy of their folders, with their project."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.engine.copies import Copy
from mlcompat.envs.environment import Environment
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import read_additions
from mlcompat.model import recipes
from mlcompat.model.targets import Target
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


class Workplace:
    def __init__(
        self, runner: Runner, needs: Needs, project: Path | None, file: Path | None, arguments: Sequence[str]
    ) -> None:
        """`project` is installed, if there is one. `file` is the script or the tests."""
        self.needs, self.project, self._runner = needs, project, runner
        here = Path.cwd()
        home = file or here
        if not home.is_dir():
            home = home.parent
        self._home = home
        self.original_root = project or layout.find_root(home) or home
        originals = [layout.find_root(here) or here, self.original_root, home]
        left_out = (runner.settings.cache, runner.folder)
        self.copy = Copy(
            originals, Path(tempfile.mkdtemp(dir=runner.folder)), left_out, runner.environments.warn
        )
        self.folder, self.root = self.copy.of(here), self.copy.of(self.original_root)
        self.additions = read_additions(
            [self.copy.word(word) for word in needs.words],
            runner.environments,
            base=self.folder,
            project=project and self.copy.of(project),
            under_test=[needs.package],
        )
        named = [Path(word.rpartition("=")[2]) for word in (*arguments, *needs.words)]
        files = tree_stamp([*self.copy.originals, *filter(os.path.exists, named)], left_out)
        self.stamp = files and digest(files, variables_stamp(), here, arguments, needs.words, project)
        self._shadows: set[str] = set()

    @contextlib.contextmanager
    def probing(self, target: Target) -> Iterator[Environment]:
        environments = self._runner.environments
        self._hide_work_tree()
        # Opened first, since installing the project may add files to it.
        with environments.open(target) as environment, self.copy.restored(environments.layers.clear):
            yield environment

    def _hide_work_tree(self) -> None:
        """Remove the package from the copy of its clone, or it would be imported in place of each commit."""
        if not self.needs.clone:
            return
        module = recipes.preload(self.needs.package)[0]
        for name in (module, f"{module}.py", f"src/{module}", f"src/{module}.py"):
            original = self.needs.clone / name
            copied = self.copy.of(original)
            # Through a link, this would reach the user's own files.
            is_copy = copied != original and copied.parent.resolve() == copied.parent
            if not is_copy or self._home.is_relative_to(original):
                continue
            if copied.is_dir() and not copied.is_symlink():
                shutil.rmtree(copied)
            else:
                copied.unlink(missing_ok=True)

    def note_shadows(self, files: Sequence[str]) -> None:
        for file in files:
            inside = Path(file).is_relative_to(self.root)
            self._shadows.add(os.path.relpath(file, self.folder) if inside else file)
        for warning in self.warnings():
            self._runner.environments.warn(warning)

    def warnings(self) -> list[str]:
        return [
            f"{file} shadows {self.needs.package}: it was imported in place of each release. "
            "Move it away, or run the search from another folder"
            for file in sorted(self._shadows)
        ]

    def flags(self) -> list[str]:
        """What gives another command the same code."""
        flags = [f"--with={word}" for word in self.needs.words]
        return [*flags, f"--project={os.path.relpath(self.project)}"] if self.project else flags
