"""The import statements of a project's own code. It is read, and never run."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from mlcompat.envs.git import GitError, git
from mlcompat.envs.projects.import_guards import guarded_files, import_statements
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_text
from mlcompat.support.source_files import parse_python
from mlcompat.support.stamps import is_environment

_ENDINGS = (".py", ".ipynb")
_NOT_OWN = frozenset({"__pycache__", "site-packages"})
_BUILT = frozenset({"build", "dist"})
_TESTS = re.compile(r"(^|/)(tests?/|(test_[^/]*|[^/]*_test|conftest)\.py$)")
_SIDE = re.compile(r"^(docs?|examples?|benchmarks?|notebooks?|tutorials?)/|^(setup|noxfile)\.py$|\.ipynb$")
_STATEMENT = re.compile(r"^(?:from +[\w.]+ +)?import +(?:\([^)]*\)|.*)", re.M)


class Role(Enum):
    """What a file is to the project."""

    CODE = auto()
    TESTS = auto()
    #: Docs, examples, notebooks and build scripts, which nobody expects the tests to cover.
    SIDE = auto()


@dataclass(frozen=True)
class Import:
    """One name that a file imports."""

    statement: str
    #: The whole dotted name. Its last part may be a function's or a class's.
    name: str
    #: From the project's root.
    file: str
    line: int
    role: Role
    #: The code is ready for it to fail, or runs it only on some releases or platforms.
    is_guarded: bool

    def is_from(self, modules: Collection[str]) -> bool:
        """Whether it imports one of these modules, or something in one."""
        parts = self.name.split(".")
        return any(".".join(parts[:count]) in modules for count in range(1, len(parts) + 1))


def own_imports(root: Path) -> list[Import]:
    """Those of other packages and of Python's library, in the order of the files."""
    found, links, programs = [], set(), set()
    for file in _files(root):
        role = Role.TESTS if _TESTS.search(file) else Role.SIDE if _SIDE.search(file) else Role.CODE
        path = root / file
        body = _parsed(path)
        if any(isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) for node in body):
            programs.add(path)
        # A module finds its own package by that name, and a script the files beside it.
        above = next(folder for folder in path.parents if not os.path.exists(folder / "__init__.py"))
        for node, is_guarded in import_statements(body):
            level = getattr(node, "level", 0)
            homes = path.parents[level - 1 : level] if level else (root, root / "src", above)
            for statement, name in _split(node):
                own = _own_files(name, homes)
                if not (own or level):
                    found.append(Import(statement, name, file, node.lineno, role, is_guarded))
                elif role == Role.CODE:
                    # The packages that hold a file were imported before it.
                    others = (f for f in own if f.name != "__init__.py" or f.parent not in path.parents)
                    links |= {(path, other, is_guarded) for other in others}
    guarded = guarded_files({link for link in links if link[1] not in programs})
    return [replace(use, is_guarded=True) if root / use.file in guarded else use for use in found]


def _files(root: Path) -> list[str]:
    """Without what git ignores, such as a logger's copies of old code."""
    names: list[str] = []
    with contextlib.suppress(GitError, UsageError):
        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py", "*.ipynb")
        names = os.fsdecode(listed).split("\0")[:-1]
    if not names:
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if _is_own_folder(Path(parent, name), root)]
            names += [os.path.relpath(Path(parent, name), root) for name in files if name.endswith(_ENDINGS)]
    folders_of = {name: Path(name).parents[:-1] for name in names}
    own = {f for f in set().union(*folders_of.values()) if _is_own_folder(root / f, root)}
    return sorted(name for name in folders_of if own.issuperset(folders_of[name]) and (root / name).is_file())


def _is_own_folder(folder: Path, root: Path) -> bool:
    is_built = folder.name in _BUILT and folder.parent == root
    return not (folder.name.startswith(".") or folder.name in _NOT_OWN or is_built or is_environment(folder))


def _own_files(name: str, homes: Sequence[Path]) -> list[Path]:
    """The project's files that importing this name runs."""
    parts = name.split(".")
    stems = (home.joinpath(*parts[:count]) for home in set(homes) for count in range(1, len(parts) + 1))
    return [f for stem in stems for f in (Path(f"{stem}.py"), stem / "__init__.py") if os.path.exists(f)]


def _parsed(path: Path) -> list[ast.stmt]:
    """Of a notebook, or of syntax newer than this Python's, only the imports at the margin."""
    if path.suffix == ".py":
        with contextlib.suppress(UsageError):
            return parse_python(path).body
    try:
        text = read_text(path)
        if path.suffix == ".ipynb":
            cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
            text = "\n".join("".join(cell["source"]) for cell in cells)
    except (UsageError, ValueError, LookupError, TypeError):
        return []
    found: list[ast.stmt] = []
    for statement in _STATEMENT.finditer(text):
        with contextlib.suppress(SyntaxError, ValueError):
            found += ast.increment_lineno(
                ast.parse(statement[0]), text.count("\n", 0, statement.start())
            ).body
    return found


def _split(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """A statement for each name, with the dotted name."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield f"import {alias.name}", alias.name
        elif node.module not in ("__future__", "__main__"):
            yield f"from {node.module} import {alias.name}", f"{node.module or ''}.{alias.name}".lstrip(".")
