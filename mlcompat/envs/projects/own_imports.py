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
from mlcompat.envs.projects.import_guards import guarded_files, import_statements, skeleton
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_text
from mlcompat.support.source_files import imported_modules, parse_python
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
    #: For a guard as a whole, its imports in their `try` or `if`. That fails only if the guard does not help.
    guard: str = ""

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
        if file == "tasks.py" and "invoke" in imported_modules(ast.Module(body, [])):
            role = Role.SIDE
        if any(isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) for node in body):
            programs.add(path)
        for node, is_guarded in import_statements(body):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                found += _whole_guard(node, root, file, role)
                continue
            for statement, name in _split(node):
                own = _own_files(node, name, path, root)
                if not own and not _level(node):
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
        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = os.fsdecode(listed).split("\0")[:-1]
    if not names:
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if _is_own_folder(Path(parent, name), root)]
            names += [os.path.relpath(Path(parent, name), root) for name in files]
    folders_of = {name: Path(name).parents[:-1] for name in names if _is_python(name, root)}
    own = {f for f in set().union(*folders_of.values()) if _is_own_folder(root / f, root)}
    return sorted(name for name in folders_of if own.issuperset(folders_of[name]) and (root / name).is_file())


def _is_python(name: str, root: Path) -> bool:
    """A script with no ending is looked for only near the top, since data may be many such files."""
    if "." not in os.path.basename(name) and name.count("/") < 2 and os.path.isfile(root / name):
        with contextlib.suppress(OSError), open(root / name, "rb") as file:
            return re.match(rb"#!.*python", file.readline(200)) is not None
    return name.endswith(_ENDINGS)


def _is_own_folder(folder: Path, root: Path) -> bool:
    is_built = folder.name in _BUILT and folder.parent == root
    return not (folder.name.startswith(".") or folder.name in _NOT_OWN or is_built or is_environment(folder))


def _whole_guard(node: ast.stmt, root: Path, file: str, role: Role) -> list[Import]:
    def is_foreign(inner: ast.Import | ast.ImportFrom) -> bool:
        names = [name for _, name in _split(inner)]
        is_own = _level(inner) or any(_own_files(inner, n, root / file, root) for n in names)
        return bool(names) and not is_own

    tree = ast.Module(skeleton(node, is_foreign), [])
    inside = [inner for inner in ast.walk(tree) if isinstance(inner, ast.Import | ast.ImportFrom)]
    if not inside:
        return []
    statement = " or ".join(map(ast.unparse, inside[:2])) + " or ..." * (len(inside) > 2)
    return [Import(statement, "", file, node.lineno, role, False, ast.unparse(tree))]


def _own_files(node: ast.Import | ast.ImportFrom, name: str, path: Path, root: Path) -> list[Path]:
    """The project's files that run when the file `path` imports this name."""
    if level := _level(node):
        homes: Sequence[Path] = path.parents[level - 1 : level]
    else:
        # A module finds its own package by that name, and a script the files beside it.
        above = next(folder for folder in path.parents if not os.path.exists(folder / "__init__.py"))
        homes = root, root / "src", above
    parts = name.split(".")
    stems = (home.joinpath(*parts[:count]) for home in set(homes) for count in range(1, len(parts) + 1))
    return [f for stem in stems for f in (Path(f"{stem}.py"), stem / "__init__.py") if os.path.exists(f)]


def _level(node: ast.Import | ast.ImportFrom) -> int:
    return node.level if isinstance(node, ast.ImportFrom) else 0


def _parsed(path: Path) -> list[ast.stmt]:
    """Of a notebook, or of syntax newer than this Python's, only the imports at the margin."""
    if path.suffix != ".ipynb":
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
