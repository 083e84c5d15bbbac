"""Read a user's Python without running it. The host never imports it, because it imports a framework."""

from __future__ import annotations

import ast
import warnings
from pathlib import Path

from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_bytes


def parse_python(path: Path) -> ast.Module:
    data = read_bytes(path)
    if b"\0" in data:
        raise UsageError(f"{path}:1: Python cannot read this file, which may be UTF-16. Save it as UTF-8.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(data, str(path))
    except (RecursionError, MemoryError) as error:
        raise UsageError(f"{path}:1: it is nested too deeply for Python. Remove that nesting.") from error
    except (SyntaxError, ValueError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        advice = "Save the file as UTF-8." if "utf-8" in str(reason).lower() else "Correct that line."
        raise UsageError(f"{path}:{line}: syntax error: {reason}. {advice}") from error


def imported_modules(tree: ast.Module) -> frozenset[str]:
    """Their top-level names."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)
