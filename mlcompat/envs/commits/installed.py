"""The files that some packages have in an environment."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from mlcompat.model import recipes

#: By path under site-packages: the new content, or None for a file that is removed.
Changes = dict[str, bytes | None]


@dataclass(frozen=True, eq=False)
class Installed:
    site: Path
    #: Paths under `site`.
    files: frozenset[str]

    @staticmethod
    @cache
    def of(packages: tuple[str, ...], root: Path) -> Installed:
        """`root` is the folder of a cached environment, whose name stands for its content."""
        site = next(root.glob("lib/python*/site-packages"))
        files: set[str] = set()
        for name in (name for package in packages for name in recipes.distributions(package)):
            for distribution in metadata.distributions(name=name, path=[str(site)]):
                rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
                files.update(row[0] for row in rows if row)
        return Installed(site, frozenset(files))

    @cached_property
    def python_files(self) -> list[str]:
        return [path for path in self.files if path.endswith(".py") and not path.startswith("..")]

    @cached_property
    def tops(self) -> list[str]:
        """The folders and single modules that are imported, such as `yaml` and `six.py`."""
        tops = {path.partition("/")[0] for path in self.python_files}
        return sorted(top for top in tops - {"tests", "test"} if top.removesuffix(".py").isidentifier())

    def modules(self, package: str) -> list[str]:
        """What to import to use the package."""
        found = [top.removesuffix(".py") for top in self.tops]
        found += [path.partition(".")[0] for path in self.files if path.endswith(".so") and "/" not in path]
        usual = recipes.preload(package)[0]
        return [usual] if usual in found else found

    def read(self, path: str) -> bytes | None:
        """None where the packages have no such file."""
        return (self.site / path).read_bytes() if path in self.files else None
