"""The import statements of a project's own code. It is read, and never run."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from mlcompat.envs.git import GitError, git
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
_CATCHES = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|Exception|BaseException)\b")
_ASKS_WHAT_IS_THERE = re.compile(r"version|available|installed|has_?[a-z]|find_spec", re.I)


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
    found = []
    for file in _files(root):
        role = Role.TESTS if _TESTS.search(file) else Role.SIDE if _SIDE.search(file) else Role.CODE
        folder = (root / file).parent
        # Only a script finds the files beside it by their names alone.
        homes = [root, root / "src", *([] if os.path.exists(folder / "__init__.py") else [folder])]
        for node, is_guarded in _statements(_parsed(root / file), frozenset({"args", "__name__"})):
            for statement, name in _split(node):
                if not _is_local(name.partition(".")[0], homes):
                    found.append(Import(statement, name, file, node.lineno, role, is_guarded))
    return found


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


def _is_local(top: str, homes: Sequence[Path]) -> bool:
    return any(os.path.exists(home / name) for home in homes for name in (f"{top}.py", f"{top}/__init__.py"))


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


def _statements(
    body: Sequence[ast.AST], inputs: frozenset[str], *, is_guarded: bool = False
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """`inputs` are the names that hold what a caller chose."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, is_guarded
            continue
        inner = inputs
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            inner |= {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        guards = _guards(node, inputs)
        children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        yield from _statements(children, inner, is_guarded=is_guarded or guards)
        # As in `if OLD: return`, which guards the rest. To raise is no way round.
        is_guarded |= guards and isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return)


def _guards(node: ast.AST, inputs: frozenset[str]) -> bool:
    if isinstance(node, ast.If | ast.Match):
        test = node.test if isinstance(node, ast.If) else node.subject
        names = {name.id for name in ast.walk(test) if isinstance(name, ast.Name)}
        # A branch that a caller chooses is meant to work on every release.
        return not (names and names <= inputs) or bool(_ASKS_WHAT_IS_THERE.search(ast.unparse(test)))
    if isinstance(node, ast.With):
        return any(_CATCHES.search(ast.unparse(item)) for item in node.items)
    return any(map(_goes_on, getattr(node, "handlers", ())))


def _goes_on(handler: ast.ExceptHandler) -> bool:
    """A handler that only raises a friendlier error guards nothing."""
    last = handler.body[-1]
    gives_up = isinstance(last, ast.Raise) or bool(re.match(r"(sys\.)?exit\(", ast.unparse(last)))
    return not gives_up and (handler.type is None or bool(_CATCHES.search(ast.unparse(handler.type))))


def _split(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """A statement for each name, with the dotted name."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield f"import {alias.name}", alias.name
        elif not node.level and node.module not in ("__future__", "__main__"):
            yield f"from {node.module} import {alias.name}", f"{node.module}.{alias.name}"
