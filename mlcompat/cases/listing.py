"""List a case's tests from its source, so that collecting it needs no environment.

This is only a short cut for plain cases. Of any other case, pytest in the target is asked, and what a target
finds is always compared with what was listed here.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mlcompat.support.source_files import imported_modules, parse_python

WRITE_STEP = "written"
_PLAIN_FIXTURES = {"tmp_path", "monkeypatch"}


@dataclass(frozen=True)
class Test:
    __test__ = False

    #: Its node id within its file, with its class and its parameters' id.
    name: str
    line: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    #: It uses the `written` fixture.
    reads: bool = False
    marks: tuple[str, ...] = ()

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]


@dataclass(frozen=True)
class CaseSource:
    #: None where only pytest can tell.
    tests: tuple[Test, ...] | None
    imports: frozenset[str]
    #: The lines of the tests that are empty, or still the scaffold's placeholder, by function.
    unfilled: Mapping[str, int]


class _NotPlain(Exception):
    pass


@cache
def suite_functions(path: Path) -> list[str]:
    body = parse_python(path).body
    return [node.name for node in body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]


def read_source(path: Path) -> CaseSource:
    tree = parse_python(path)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    unfilled = {node.name: node.lineno for node in functions if _is_test(node.name) and _is_unfilled(node)}
    try:
        tests = tuple(_plain_tests(tree, functions))
    except (_NotPlain, ValueError, TypeError, KeyError):
        tests = None
    return CaseSource(tests, imported_modules(tree), unfilled)


def _is_test(name: str) -> bool:
    return name.startswith("test")


def _is_unfilled(function: ast.FunctionDef) -> bool:
    for statement in function.body:
        if isinstance(statement, ast.Raise) and ast.unparse(statement).startswith(
            "raise NotImplementedError"
        ):
            return True
    return all(
        isinstance(s, ast.Pass) or isinstance(getattr(s, "value", s), ast.Constant) for s in function.body
    )


def _plain_tests(tree: ast.Module, functions: list[ast.FunctionDef]) -> list[Test]:
    if any(_may_add_tests(node) for node in tree.body):
        raise _NotPlain
    constants = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    has_step = any(function.name == WRITE_STEP for function in functions)
    fixtures = _PLAIN_FIXTURES | {WRITE_STEP} if has_step else _PLAIN_FIXTURES
    tests = []
    for function in functions:
        if _is_test(function.name):
            tests += _variants(function, constants, fixtures)
        elif function.name == WRITE_STEP and not _arguments(function) <= _PLAIN_FIXTURES:
            raise _NotPlain
    if len({test.name for test in tests}) < len(tests):
        raise _NotPlain
    return tests


def _may_add_tests(statement: ast.stmt) -> bool:
    """Whether a top-level statement might make, rename or multiply tests."""
    if isinstance(statement, ast.FunctionDef):
        decorators = [ast.unparse(decorator) for decorator in statement.decorator_list]
        is_step = statement.name == WRITE_STEP and decorators == ["pytest.fixture"]
        is_fixture = any("fixture" in decorator for decorator in decorators)
        return statement.name.startswith("pytest_") or (is_fixture and not is_step)
    if isinstance(statement, ast.ClassDef):
        methods = [getattr(node, "name", "") for node in statement.body]
        return any(
            "test" in name.lower() for name in (statement.name, *map(ast.unparse, statement.bases), *methods)
        )
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            name = node.asname or node.name
        elif isinstance(node, ast.Name) and node.id != "pytest":
            name = node.id
        else:
            name = getattr(node, "name", None) or ""
        if name in ("*", "globals", "exec") or ("test" in name.lower() and name != "pytest"):
            return True
    return False


def _arguments(function: ast.FunctionDef) -> set[str]:
    return {argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)}


def _variants(function: ast.FunctionDef, constants: dict[str, ast.expr], fixtures: set[str]) -> list[Test]:
    choices = [_parameter_sets(decorator, constants) for decorator in reversed(function.decorator_list)]
    marks = ("parametrize",) if choices else ()
    tests = []
    for choice in itertools.product(*choices):
        params = {name: value for _, values in choice for name, value in values.items()}
        asked = _arguments(function) ^ set(params)
        if not asked <= fixtures:
            raise _NotPlain
        label = f"[{'-'.join(text for text, _ in choice)}]" if choice else ""
        tests.append(Test(function.name + label, function.lineno, params, WRITE_STEP in asked, marks))
    return tests


def _parameter_sets(decorator: ast.expr, constants: dict[str, ast.expr]) -> list[tuple[str, dict[str, Any]]]:
    """(id, values) for each set of a `parametrize` whose arguments are literals."""
    if not isinstance(decorator, ast.Call) or not ast.unparse(decorator.func).endswith("mark.parametrize"):
        raise _NotPlain
    nodes = dict(zip(("argnames", "argvalues", "indirect"), decorator.args, strict=False))
    nodes |= {str(keyword.arg): keyword.value for keyword in decorator.keywords}
    given = {
        key: ast.literal_eval(constants[node.id] if isinstance(node, ast.Name) else node)
        for key, node in nodes.items()
    }
    names, values, ids = given.pop("argnames"), given.pop("argvalues"), given.pop("ids", None)
    if given or not values or not isinstance(values, (list, tuple)):
        raise _NotPlain
    if isinstance(names, str):
        values = values if "," in names else [[value] for value in values]
        names = names.replace(",", " ").split()
    sets = [dict(zip(names, row, strict=True)) for row in values]
    if ids is None:
        labels = ["-".join(_id(name, value, n) for name, value in one.items()) for n, one in enumerate(sets)]
    else:
        labels = [_id("", label, 0) for label in ids]
    return list(zip(labels, sets, strict=True))


def _id(name: str, value: object, index: int) -> str:
    """As pytest makes it."""
    if isinstance(value, bytes):
        raise _NotPlain
    if isinstance(value, (str, int, float, complex, type(None))):
        return str(value).encode("unicode_escape").decode()
    return f"{name}{index}"
