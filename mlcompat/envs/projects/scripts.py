"""What a user's Python file says about itself."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from mlcompat.envs.request import parse_requirement
from mlcompat.support.errors import UsageError
from mlcompat.support.files import parse_toml, read_text
from mlcompat.support.source_files import imported_modules, parse_python

_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.M)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_INERT = (*_DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign)
_STARTS_TESTS = ("unittest.main", "pytest.main", "absltest.main", "run_tests")


def inline_metadata(path: Path) -> tuple[list[str], str]:
    """The requirements and the Python specifier of a script's PEP 723 block."""
    text = read_text(path, "replace")
    block = _METADATA.search(text)
    if not block:
        return [], ""
    line = text.count("\n", 0, block.start()) + 1
    table = parse_toml("\n" * line + re.sub(r"^# ?", "", block[1], flags=re.M), path)
    wanted, python = table.get("dependencies", []), table.get("requires-python", "")
    wrong = UsageError(f"{path}:{line}: the script block needs a list of requirements and a Python range.")
    if not isinstance(wanted, list):
        raise wrong
    try:
        return [str(parse_requirement(text)) for text in wanted], str(SpecifierSet(python))
    except (UsageError, InvalidSpecifier, TypeError, AttributeError) as error:
        raise wrong from error


def files_beside(path: Path) -> list[str]:
    """The names of the files in the script's folder that it imports or mentions."""
    tree = parse_python(path)
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    texts |= {f"{module}.py" for module in imported_modules(tree)}
    return sorted(other.name for other in path.parent.iterdir() if other.name in texts)


def is_main_guard(node: ast.AST) -> bool:
    guards = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and ast.unparse(node.test) in guards


def is_test_file(path: Path) -> bool:
    """Whether pytest should run it. As a script, a file of tests may pass without running any."""
    tree = parse_python(path)
    guarded = [statement for statement in tree.body if is_main_guard(statement)]
    if _starts_tests([tree]):
        # Without the guard, importing it would start them.
        return _starts_tests(guarded)
    tests = {node.name for node in tree.body if isinstance(node, _DEFINITIONS) and _is_test(node)}
    if path.stem.startswith("test_") or path.stem.endswith("_test"):
        # Its tests may be imported or made. Only one that does something as it is read is a script.
        return bool(tests) or all(isinstance(node, _INERT) or _is_docstring(node) for node in tree.body)
    # A script may well have a function `test` that it calls itself.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return bool(tests) and not tests & used


def _starts_tests(trees: Sequence[ast.AST]) -> bool:
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func) in _STARTS_TESTS for call in calls)


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("Test" in ast.unparse(base) for base in node.bases)
    return node.name.startswith("test")


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
