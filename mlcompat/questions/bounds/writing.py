"""`--write`: change bounds in pyproject.toml, and no other byte of it."""

from __future__ import annotations

import contextlib
import functools
import operator
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlcompat.questions.bounds.declarations import Keys
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.files import encoding_of, parse_toml, read_bytes, write_atomically

#: A requirement, as its name with its extras, its bounds, and its marker.
_PARTS = re.compile(r"(\s*[\w.-]+(?:\s*\[.*?\])?)(\s*[^;]*?)(\s*(?:;.*)?)", re.S)


def write_bounds(path: Path, before: Mapping[str, Any], bounds: Mapping[Keys, str]) -> None:
    """`before` is what the file held when its bounds were read."""
    data = read_bytes(path)
    encoding = encoding_of(data)
    text = data.decode(encoding)
    for keys, new in bounds.items():
        if _at(parse_toml(text, path), keys) != _at(before, keys):
            raise MlcompatError(f"{path} was changed during the run, so it is not written. Run this again.")
        text = _with_bounds(text, path, keys, new)
    write_atomically(path, text.encode(encoding))


def _at(table: Any, keys: Keys) -> Any:
    try:
        return functools.reduce(operator.getitem, keys, table)
    except (LookupError, TypeError):
        return None


def _with_bounds(text: str, path: Path, keys: Keys, bounds: str) -> str:
    """The same words may stand in a comment or another list, so each place is tried in turn."""
    wanted = parse_toml(text, path)
    old = _at(wanted, keys)
    if keys[0] == "project" and (parts := _PARTS.fullmatch(old)):
        space = " " if parts[2].startswith(" ") else ""
        bounds = bounds.replace(",", ", ") if ", " in parts[2] else bounds
        bounds = f"({bounds})" if "(" in parts[2] else bounds
        # The marker is left alone, since its quotes may be escaped in the file.
        old, new_start, marker = parts[1] + parts[2], parts[1] + space + bounds, parts[3]
    else:
        new_start, marker = bounds, ""
    _at(wanted, keys[:-1])[keys[-1]] = new_start + marker
    for found in re.finditer(re.escape(old), text):
        changed = text[: found.start()] + new_start + text[found.end() :]
        with contextlib.suppress(UsageError):
            if parse_toml(changed, path) == wanted:
                return changed
    raise MlcompatError(f"{path} spells {old!r} in a way that cannot be edited. Write {new_start!r} there.")
