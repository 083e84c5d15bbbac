"""Which module adapts which package: the `mlcompat.adapters` entry points, built in and installed."""

from __future__ import annotations

import importlib
from importlib import metadata
from typing import Any, cast

from mlcompat.adapters.base import Adapter
from mlcompat.adapters.loading import GROUP, built_in
from mlcompat.support.errors import UsageError

BUILT_IN = built_in()
_found: dict[str, str] = {}


def modules() -> dict[str, str]:
    """Package to module name. An entry point is named after its package, and may replace a built-in one."""
    from packaging.utils import canonicalize_name

    if not _found:
        _found.update(BUILT_IN)
        _found.update({canonicalize_name(e.name): e.module for e in metadata.entry_points(group=GROUP)})
    return dict(_found)


def adapter_for(package: str) -> Adapter | None:
    """The package's adapter, imported and seen to have all that its declarations call for."""
    name = modules().get(package)
    if name is None:
        return None
    try:
        module = importlib.import_module(name)
    except Exception as error:
        raise UsageError(
            f"The adapter {name} for {package} cannot be imported: {error!r}. "
            "It must import its framework inside its functions only."
        ) from error
    if lacking := [member for member in _required(module) if not hasattr(module, member)]:
        raise UsageError(
            f"The adapter {name} for {package} lacks {', '.join(lacking)}. See docs/adapters.md."
        )
    return cast(Adapter, module)


def _required(module: Any) -> list[str]:
    formats = getattr(module, "FORMATS", ())
    has_checkpoints = any(format.checkpoint for format in formats)
    members = ["FORMATS", "DEVICES"]
    if has_checkpoints or "cuda" in getattr(module, "DEVICES", ()):
        members += ["to_tensor", "to_array"]
    if has_checkpoints:
        members += ["native_weights", "save", "load"]
    if any(not format.read_only and not format.made_from for format in formats):
        members.append("export")
    if any(format.made_from for format in formats):
        members.append("convert")
    if formats:
        members.append("infer")
    return members


def address(package: str) -> str:
    """What `Runner.call` takes as its module. Others' adapters go by file, as targets do not have them."""
    name = modules()[package]
    if name in BUILT_IN.values():
        return name
    return str(importlib.import_module(name).__file__)
