"""The user's own code: which files those are, and what their last failed `assert` compared."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any, Sequence

_NOTES = "_mlcompat_notes_"
_MEASURES_ERROR = re.compile(r"'(abs|absolute|norm|max)'")
_COMPARES = re.compile(r"allclose|isclose|equal")


def is_own(file: str, folders: Sequence[str]) -> bool:
    """A project's folder often holds a virtual environment too."""
    inside = [file[len(folder) :] for folder in folders if file.startswith(os.path.join(folder, ""))]
    return any("site-packages" not in rest for rest in inside)


class _Notes:
    """The values that the `assert` in progress has compared."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._waiting: list[Any] = []
        self.pairs: dict[str, list[tuple[Any, Any]]] = {"difference": [], "equal": []}

    def first(self, value: Any) -> Any:
        self._waiting.append(value)
        return value

    def second(self, kind: str, value: Any) -> Any:
        if self._waiting:
            self.pairs[kind].append((self._waiting.pop(), value))
        return value


_notes = _Notes()


def compared() -> list[list[tuple[Any, Any]]]:
    """The most telling pairs first: in `abs(a - b).max() == 0`, those are a and b."""
    return [_notes.pairs["difference"], _notes.pairs["equal"]]


def note_compared(pair: tuple[Any, Any] | None) -> None:
    """For asserts that pytest rewrote itself. None forgets the last pair."""
    _notes.start()
    if pair:
        _notes.pairs["equal"].append(pair)


def _note(method: str, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(_NOTES, ast.Load()), method, ast.Load())
    return ast.Call(function, list(arguments), [])


def _noted(kind: str, one: ast.expr, other: ast.expr) -> tuple[ast.expr, ast.expr]:
    first, second = _note("first", one), _note("second", ast.Constant(kind), other)
    return ast.copy_location(first, one), ast.copy_location(second, other)


def _note_operands(test: ast.expr) -> None:
    measures_error = _MEASURES_ERROR.search(ast.dump(test))
    for node in list(ast.walk(test)):
        if measures_error and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            node.left, node.right = _noted("difference", node.left, node.right)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Eq, ast.Lt, ast.LtE)):
            node.left, node.comparators[0] = _noted("equal", node.left, node.comparators[0])
        elif isinstance(node, ast.Call) and not any(isinstance(a, ast.Starred) for a in node.args):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            if _COMPARES.search(name) and len(node.args) >= 2:
                node.args[:2] = _noted("equal", node.args[0], node.args[1])
            elif _COMPARES.search(name) and node.args and isinstance(node.func, ast.Attribute):
                node.func.value, node.args[0] = _noted("equal", node.func.value, node.args[0])


class _Asserts(ast.NodeTransformer):
    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A model's code stays as it is written, because compilers read its bytecode.
        return self.generic_visit(node) if "test" in node.name.lower() else node

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        _note_operands(node.test)
        # Again afterwards, so that no value lives longer than it would have.
        before, after = (ast.copy_location(ast.Expr(_note("start")), node) for _ in range(2))
        return [before, node, after]


def compile_own(source: bytes, path: str) -> CodeType:
    """With asserts that note their values. Never cached, so no bytecode is left beside the file."""
    setattr(builtins, _NOTES, _notes)
    tree = ast.fix_missing_locations(_Asserts().visit(ast.parse(source, path)))
    code: CodeType = compile(tree, path, "exec", dont_inherit=True, optimize=0)
    return code


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile_own(self.get_data(self.path), self.path)


class _Finder:
    def __init__(self, folders: Sequence[str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and spec.origin.endswith(".py") and is_own(spec.origin, self.folders):
            spec.loader = _Loader(name, spec.origin)
        return spec


def watch_asserts(folders: Sequence[str]) -> None:
    """From now on, modules in these folders are compiled by `compile_own`."""
    finders: list[Any] = sys.meta_path
    finders.insert(finders.index(PathFinder), _Finder(folders))
