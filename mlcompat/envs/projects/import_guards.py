"""Which imports a project guards: it is ready for them to fail, or runs them only with some releases."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

_CATCHES = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|Exception|BaseException)\b")
_ASKS_WHAT_IS_THERE = re.compile(r"version|available|installed|has_?[a-z]|find_spec", re.I)


def import_statements(body: Sequence[ast.AST]) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """All that can run, each with whether it is guarded."""
    return _walk(body, frozenset({"args", "__name__"}))


def guarded_files(links: Collection[tuple[Path, Path, bool]]) -> set[Path]:
    """Those that are only imported behind a guard, such as a module for each major version of a package.

    Each link is a file, a file that it imports, and whether that import is guarded.
    """
    found = {imported for _, imported, is_guarded in links if is_guarded}
    while more := {imported for file, imported, _ in links if file in found} - found:
        found |= more
    while plain := found & {imported for file, imported, guard in links if not (guard or file in found)}:
        found -= plain
    return found


def _walk(
    body: Sequence[ast.AST], inputs: frozenset[str], *, is_guarded: bool = False
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """`inputs` are the names that hold what a caller chose."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, is_guarded
            continue
        if isinstance(node, ast.If) and ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING":
            yield from _walk(node.orelse, inputs, is_guarded=is_guarded)
            continue
        inner = inputs
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            inner |= {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        guards = _guards(node, inputs)
        children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        yield from _walk(children, inner, is_guarded=is_guarded or guards)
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
