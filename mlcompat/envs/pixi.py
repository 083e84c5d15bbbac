"""The PyPI tables of a pixi project. A name in its conda tables may be a stranger's on PyPI."""

from __future__ import annotations

import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from mlcompat.support.choice import Choice
from mlcompat.support.files import read_toml

Table = dict[str, Any]
#: The feature that every environment has.
DEFAULT = "default"
_MACHINE = {"x86_64": "64"}.get(platform.machine(), platform.machine())
_SYSTEM = {"darwin": "osx"}.get(sys.platform, sys.platform)


def dependencies_in(root: Path) -> dict[str, dict[str, Table]]:
    """By feature and then by package, what this machine needs."""
    found = {}
    for name, part in _features(root):
        targets = part.get("target", {})
        tables = [part, *(targets.get(key, {}) for key in ("unix", _SYSTEM, f"{_SYSTEM}-{_MACHINE}"))]
        found[name] = {
            str(canonicalize_name(package)): {"version": entry} if isinstance(entry, str) else entry
            for table in tables
            for package, entry in table.get("pypi-dependencies", {}).items()
        }
    return found


def indexes_in(root: Path, choice: Choice) -> list[str]:
    """Those that the project asks before the usual one. Another feature's may hold nightly builds."""
    taken = [part for name, part in _features(root) if choice.reaches_tests("group", name)]
    tables = [part.get("pypi-options", {}) for part in taken]
    tables += [_manifest(root).get(key, {}).get("pypi-options", {}) for key in ("workspace", "project")]
    urls = (url for table in tables for url in (*table.get("extra-index-urls", []), table.get("index-url")))
    return list(dict.fromkeys(filter(None, urls)))


def _features(root: Path) -> Iterator[tuple[str, Table]]:
    manifest = _manifest(root)
    yield DEFAULT, manifest
    yield from ((str(canonicalize_name(name)), table) for name, table in manifest.get("feature", {}).items())


def _manifest(root: Path) -> Table:
    if (root / "pixi.toml").is_file():
        return read_toml(root / "pixi.toml")
    path = root / "pyproject.toml"
    return dict(read_toml(path).get("tool", {}).get("pixi", {})) if path.is_file() else {}
