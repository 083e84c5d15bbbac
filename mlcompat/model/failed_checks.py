"""Name a failed check by its code, since the values that it compared may be junk."""

from __future__ import annotations

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mlcompat.model.signature import shorten
from mlcompat.support.files import digest

_MAX_COMPARED = 200
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class FailedCheck:
    signature: str
    #: The same for as long as its functions differ only in their variables' names and their layout.
    fingerprint: str
    #: Its statements alone, with no count of repeats.
    text: str


@dataclass(frozen=True)
class _Statement:
    text: str
    #: 1 for the first statement with this text in its function.
    repeat: int
    shape: str


def failed_check(places: Sequence[Sequence[str | int]]) -> FailedCheck | None:
    """`places` are (file, line), from the test inwards. None where their source cannot be read."""
    statements = []
    for file, line in places:
        try:
            with tokenize.open(str(file)) as source:
                statement = _statement(source.read(), int(line))
        except (OSError, SyntaxError, ValueError):
            continue
        if statement:
            statements.append(statement)
    if not statements:
        return None
    texts = [s.text if s.repeat == 1 else f"{s.text} (number {s.repeat})" for s in statements]
    return FailedCheck(
        shorten(" > ".join(dict.fromkeys(texts))),
        digest(list(dict.fromkeys(statement.shape for statement in statements)))[:8],
        shorten(" > ".join(dict.fromkeys(statement.text for statement in statements))),
    )


@lru_cache(maxsize=32)
def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


@lru_cache(maxsize=256)
def _statement(source: str, line: int) -> _Statement | None:
    tree = _parse(source)
    around = [node for node in _statements(tree) if node.lineno <= line <= (node.end_lineno or 0)]
    if not around:
        return None
    node = around[-1]
    scope = next((outer for outer in reversed(around[:-1]) if isinstance(outer, _FUNCTIONS)), tree)
    earlier = _statements(scope)
    position = earlier.index(node)
    text = _text(source, node)
    alike = [other for other in earlier[: position + 1] if type(other) is type(node)]
    # Outside a function there may be thousands, and the text of each costs a pass over the file.
    repeat = sum(_text(source, other) == text for other in alike[-_MAX_COMPARED:])
    variables = _variables(scope) | _module_variables(tree)
    return _Statement(text, repeat, digest(list(_shape(scope, variables, {})), position))


def _statements(scope: ast.AST) -> list[ast.stmt]:
    found = [node for node in ast.walk(scope) if isinstance(node, ast.stmt)]
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


def _text(source: str, node: ast.stmt) -> str:
    if isinstance(node, ast.Assert):
        text = f"assert {ast.get_source_segment(source, node.test)}"
    else:
        text = ast.get_source_segment(source, node) or ""
        text = text.partition("\n")[0] if hasattr(node, "body") else text
    # The same however a formatter wraps it.
    text = re.sub(r"(?<=[(\[{])\s*\n\s*|,?\s*\n\s*(?=[)\]}])", "", text)
    return " ".join(text.split())


def _variables(scope: ast.AST) -> set[str]:
    nodes = list(ast.walk(scope))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _module_variables(tree: ast.Module) -> set[str]:
    assignments = [node for node in tree.body if isinstance(node, (ast.Assign, ast.AnnAssign))]
    return {name for node in assignments for name in _variables(node)}


def _shape(value: object, variables: set[str], numbers: dict[str, int]) -> Iterator[object]:
    """The code with each variable as a number. Not `ast.dump`, whose text differs between Pythons."""
    if isinstance(value, ast.Constant):
        yield ascii(value.value)
    elif isinstance(value, ast.AST):
        yield type(value).__name__
        for name, child in ast.iter_fields(value):
            if name in ("id", "arg") and child in variables and not isinstance(value, ast.keyword):
                yield numbers.setdefault(child, len(numbers))
            else:
                yield from _shape(child, variables, numbers)
    elif isinstance(value, list):
        for item in value:
            yield from _shape(item, variables, numbers)
    elif value is not None:
        yield value
