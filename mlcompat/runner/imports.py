"""Make sure that the user's code imports the package under test from the target, and sees its own code."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from mlcompat.envs.environment import STARTUP, Environment
from mlcompat.model import recipes
from mlcompat.model.targets import Target


class ImportWatch:
    """`variables` go to a child. Afterwards, `shadows` and `strangers` tell what its processes imported."""

    def __init__(self, target: Target, environment: Environment, root: Path, log: Path) -> None:
        self._log = log
        paths = [STARTUP, *_import_paths(environment, root)]
        self.variables: dict[str, str | None] = {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        #: The package of each module that is watched.
        self._packages = dict(_modules(target, environment.root)) if environment.root else {}
        if environment.root and target.chosen_packages:
            self.variables["MLCOMPAT_WATCH"] = "\n".join([str(log), str(environment.root), *self._packages])

    def shadows(self) -> list[str]:
        """Local files that were imported in place of the package."""
        return self._noted("folder")

    def imported(self) -> set[str]:
        """The packages under test that something imported."""
        return {self._packages[module] for module in self._noted("module")}

    def saw_no_import(self) -> bool:
        return "MLCOMPAT_WATCH" in self.variables and not self._noted("module")

    def strangers(self) -> str:
        """Why the run says nothing about the target, if another Python took part in it."""
        pythons = self._noted("python")
        if not pythons:
            return ""
        return (
            f"It used {pythons[0]}, which is not the target's Python, since a program that it runs is not "
            "installed in the target. Add that program's package with --with, and start it by its name alone."
        )

    def _noted(self, wanted: str) -> list[str]:
        lines = self._log.read_text("utf-8").splitlines() if self._log.exists() else []
        return sorted({place for kind, _, place in (line.partition(" ") for line in lines) if kind == wanted})


def _import_paths(environment: Environment, root: Path) -> list[str]:
    """The user's PYTHONPATH. A built environment gets only what is no installation of other packages."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if not environment.root:
        return entries
    return [entry for entry in entries if not any((root / entry).glob("*.dist-info"))]


def _modules(target: Target, root: Path) -> Iterator[tuple[str, str]]:
    """The top-level modules of the packages that the target was named for, each with its package."""
    sites = [str(site) for site in root.glob("lib/python*/site-packages")]
    for package in target.chosen_packages:
        usual = recipes.preload(package)[0]
        for name in recipes.distributions(package):
            for distribution in metadata.distributions(name=name, path=sites):
                lines = (distribution.read_text("RECORD") or "").splitlines()
                tops = {line.partition(",")[0].partition("/")[0].removesuffix(".py") for line in lines}
                modules = {top for top in tops if top.isidentifier()} - {"__pycache__", "tests", "test"}
                for module in [usual] if usual in modules else sorted(modules):
                    yield module, package
