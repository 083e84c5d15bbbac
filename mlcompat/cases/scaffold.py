"""The first text of a new case and of its record."""

from __future__ import annotations

import ast
import io
import re
import textwrap
import tokenize
import warnings
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import tomlkit

from mlcompat.cases.record import FORMAT
from mlcompat.envs.projects.scripts import is_main_guard
from mlcompat.model import recipes
from mlcompat.model.results import KINDS
from mlcompat.support.errors import UsageError
from mlcompat.support.source_files import parse_python

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_EXITING = ("sys.exit", "exit", "quit", "SystemExit", "click.command", "typer.run", "app.run")
_BLANK = """\
import {module}


def test_{name}(tmp_path):
    # Do what the report does, and assert the correct behaviour. Name no version.
    raise NotImplementedError("fill in this case")
"""
_EXITS = """\
def test_{name}():
    # The script speaks through its exit status: 0 is good, 125 is skip.
    status = 0
    try:
        script()
    except SystemExit as stop:
        status = stop.code or 0
    if status == 125:
        pytest.skip("the script cannot judge this release")
    assert status == 0
"""


def blank_case(name: str, package: str) -> str:
    return _BLANK.format(name=name, module=recipes.preload(package)[0])


def record_text(name: str, package: str, source: str | None, extras: Sequence[str]) -> str:
    def quoted(text: str) -> str:
        return tomlkit.string(text).as_string()

    lines = [
        f"record_format = {FORMAT}",
        f"title = {quoted(name.replace('_', ' ').capitalize())}",
        f"package = {quoted(package)}",
        f"source = {quoted(source or 'Found by this suite')}",
        f"# Once it is measured, add `kind`: {', '.join(KINDS)}.",
        '# `mlcompat explain` shows these two.\ncause = ""\nworkaround = ""',
    ]
    if extras:
        lines.append(f"with = [{', '.join(map(quoted, extras))}]")
    return "\n".join(lines) + "\n"


def _is_plain_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and is_main_guard(node) and not node.orelse


def _names(nodes: Sequence[ast.stmt], context: type) -> set[str]:
    found = (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return {name.id for name in found if isinstance(name.ctx, context)}


def _head_length(body: list[ast.stmt]) -> int:
    """Up to the last import or definition that comes before the first check."""
    length = 0
    for count, node in enumerate(body, 1):
        if isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom)):
            length = count
        elif _is_plain_guard(node) or _exits(node) or any(isinstance(n, ast.Assert) for n in ast.walk(node)):
            break
    return length


def _exits(tree: ast.AST) -> bool:
    names = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, (ast.Name, ast.Attribute)))
    return any(name in _EXITING for name in names)


def _refuse_what_would_differ(tree: ast.Module, path: Path) -> None:
    """A case is imported under another name, and has no arguments."""
    guards = [node.test for node in tree.body if isinstance(node, ast.If) and _is_plain_guard(node)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and node not in guards and "'__main__'" in ast.unparse(node):
            advice = 'Write it as a top-level `if __name__ == "__main__":` with no else.'
            raise UsageError(f"{path}:{node.lineno}: a case cannot keep this test of __name__. {advice}")
        if isinstance(node, ast.Subscript) and re.fullmatch(r"(sys\.)?argv\[[1-9]\d*\]", ast.unparse(node)):
            raise UsageError(f"{path}:{node.lineno}: a case has no arguments. Put the value into the script.")
        if isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "unittest.main",
            "pytest.main",
            "os._exit",
        ):
            advice = 'Put it under `if __name__ == "__main__":`, or use `assert`.'
            raise UsageError(f"{path}:{node.lineno}: a case cannot call {ast.unparse(node.func)}. {advice}")


def case_from_script(name: str, path: Path) -> str:
    """Imports and definitions stay at the top, and the rest becomes the test, in the same order."""
    tree = parse_python(path)
    _refuse_what_would_differ(tree, path)
    with tokenize.open(path) as file:
        chunks = _Chunks(file.read(), tree)
    length = _head_length(tree.body)
    head, body = tree.body[:length], tree.body[length:]
    if not body:
        raise UsageError(f"{path} defines things but runs nothing. Add the lines that show the failure.")
    # What the top uses stays global, and so do definitions, or pickle could not find them.
    shared = _names(body, ast.Store) & _names(head, ast.expr_context)
    shared |= {node.name for node in body if isinstance(node, _DEFINITIONS)}
    lines = [f"    global {', '.join(sorted(shared))}\n"] if shared else []
    lines += [chunks.text(node, indent=True) for node in body]
    top = "".join(chunks.text(node, indent=False) for node in head).strip("\n")
    # The script calls these itself, so pytest must not.
    lookalikes = [
        node.name for node in head if isinstance(node, _DEFINITIONS) and node.name.lower().startswith("test")
    ]
    if f"test_{name}" in lookalikes:
        raise UsageError(f"{path} has a test_{name} of its own. Give the case another name.")
    top += "".join(f"\n\n\n{lookalike}.__test__ = False" for lookalike in lookalikes)
    steps = "".join(lines).strip("\n")
    if _exits(tree):
        parts = [f"{top}\n\nimport pytest", f"def script():\n{steps}", _EXITS.format(name=name)]
    else:
        parts = [top, f"def test_{name}():\n{steps}"]
    text = "\n\n\n".join(part.strip("\n") for part in parts if part) + "\n"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise UsageError(
            f"{path} cannot become a function: {error.msg}. Change that in the script."
        ) from error
    return text


class _Chunks:
    """Each top-level statement's own lines, with the comments before it."""

    def __init__(self, text: str, tree: ast.Module) -> None:
        self.lines = io.StringIO(text if text.endswith("\n") else text + "\n").readlines()
        ends = [node.end_lineno or node.lineno for node in tree.body]
        self.starts = dict(zip(tree.body, [0, *ends], strict=False))
        self.crowded = {
            n for pair in pairwise(tree.body) if pair[0].end_lineno == pair[1].lineno for n in pair
        }
        strings = [node for node in ast.walk(tree) if isinstance(node, (ast.Constant, ast.JoinedStr))]
        # Indenting these would change a string's value.
        self.inside = {line for node in strings for line in range(node.lineno, node.end_lineno or 0)}

    def text(self, node: ast.stmt, *, indent: bool) -> str:
        numbers = range(self.starts[node], node.end_lineno or node.lineno)
        statements = [node]
        verbatim = node not in self.crowded
        pad = "    " if indent else ""
        if isinstance(node, ast.If) and _is_plain_guard(node):
            statements, verbatim = node.body, node.body[0].col_offset == 4
            numbers, pad = range(node.lineno, numbers.stop), "" if verbatim else pad
        if not verbatim:
            return textwrap.indent("".join(f"{ast.unparse(statement)}\n" for statement in statements), pad)
        return "".join(self._padded(number, pad) for number in numbers)

    def _padded(self, number: int, pad: str) -> str:
        line = self.lines[number]
        if number in self.inside or not line.strip():
            return line
        return pad + line
