"""Which imports a project guards: it is ready for them to fail, or runs them only with some releases."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

_CATCHES = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|Exception|BaseException)\b")
_ASKS_WHAT_IS_THERE = re.compile(r"version|available|installed|has_?[a-z]|find_spec", re.I)
_READS_INPUT = re.compile(r"\b(argv|parse_args)\b")
_PLATFORM = re.compile(
    r"\b(sys\.(version_info(\.m(aj|in)or)?|platform(\.startswith)?)|os\.name|platform\.(system|machine))\b(?!\.)"
)


def import_statements(body: Sequence[ast.AST]) -> Iterator[tuple[ast.stmt, bool]]:
    """All that can run, each with whether it is guarded. The outermost guards are among them too."""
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


def skeleton(node: ast.stmt, is_foreign: Callable[[ast.Import | ast.ImportFrom], bool]) -> list[ast.stmt]:
    """A guard with nothing in it but the imports of other packages, so that it can be run as a whole."""

    def reduced(body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [kept for inner in body for kept in skeleton(inner, is_foreign)]

    if isinstance(node, ast.Import | ast.ImportFrom):
        return [node] if is_foreign(node) else []
    if isinstance(node, ast.If) and _asks_for_the_platform(node.test):
        return [ast.If(node.test, reduced(node.body) or [ast.Pass()], reduced(node.orelse))]
    if not isinstance(node, ast.Try) or not (body := reduced(node.body)):
        return []
    handlers = [reduced(handler.body) for handler in node.handlers if _goes_on(handler)]
    if not handlers:
        return [*body, *reduced(node.orelse)]
    # Whatever was left out may have raised, and then `else` does not run.
    orelse = reduced(node.orelse) if body == node.body else []
    return [ast.Try(body, [ast.ExceptHandler(None, None, handlers[0] or [ast.Pass()])], orelse, [])]


def _asks_for_the_platform(test: ast.expr) -> bool:
    """Whether it is made of nothing else, so that it is safe to run."""
    rest = _PLATFORM.sub("None", ast.unparse(test))
    return not any(isinstance(node, ast.Name | ast.Attribute) for node in ast.walk(ast.parse(rest)))


def _walk(
    body: Sequence[ast.AST], inputs: frozenset[str], *, is_guarded: bool = False
) -> Iterator[tuple[ast.stmt, bool]]:
    """`inputs` are the names that hold what a caller chose."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, is_guarded
            continue
        if isinstance(node, ast.If) and ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING":
            yield from _walk(node.orelse, inputs, is_guarded=is_guarded)
            continue
        if isinstance(node, ast.Assign) and _is_input(node.value, inputs):
            inputs |= _names(*node.targets)
        inner = inputs
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            inner |= {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        guards = _guards(node, inputs)
        if guards and not is_guarded and isinstance(node, ast.stmt):
            yield node, False
        children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        yield from _walk(children, inner, is_guarded=is_guarded or guards)
        # As in `if OLD: return`, which guards the rest. To raise is no way round.
        is_guarded |= guards and isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return)


def _guards(node: ast.AST, inputs: frozenset[str]) -> bool:
    if isinstance(node, ast.If | ast.Match):
        # A branch that a caller chooses is meant to work on every release.
        return not _is_input(node.test if isinstance(node, ast.If) else node.subject, inputs)
    if isinstance(node, ast.With):
        return any(_CATCHES.search(ast.unparse(item)) for item in node.items)
    return any(map(_goes_on, getattr(node, "handlers", ())))


def _goes_on(handler: ast.ExceptHandler) -> bool:
    """A handler that only raises a friendlier error guards nothing."""
    last = handler.body[-1]
    gives_up = isinstance(last, ast.Raise) or bool(
        re.match(r"(sys\.)?exit\(|return [1-9]$", ast.unparse(last))
    )
    return not gives_up and (handler.type is None or bool(_CATCHES.search(ast.unparse(handler.type))))


def _is_input(value: ast.expr, inputs: frozenset[str]) -> bool:
    names, text = _names(value), ast.unparse(value)
    is_chosen = (names and names <= inputs) or _READS_INPUT.search(text)
    return bool(is_chosen) and not _ASKS_WHAT_IS_THERE.search(text)


def _names(*nodes: ast.AST) -> frozenset[str]:
    return frozenset(name.id for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name))
