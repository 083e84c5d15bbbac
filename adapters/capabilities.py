"""Ask an adapter for an optional part of the interface. Without it, the test shows `unsupported`."""

from __future__ import annotations

from typing import Any, cast

from mlcompat.adapters.base import Models, Training, Unsupported, Views


def _require(adapter: Any, purpose: str, *protocols: type) -> None:
    members = [name for protocol in protocols for name in vars(protocol) if not name.startswith("_")]
    if lacking := [name for name in members if not hasattr(adapter, name)]:
        raise Unsupported(f"the adapter cannot {purpose}: it has no {', '.join(lacking)}")


def views_of(adapter: Any) -> Views:
    _require(adapter, "make views", Views)
    return cast(Views, adapter)


def require_models(adapter: Any) -> None:
    _require(adapter, "build models", Models)


def require_training(adapter: Any) -> None:
    _require(adapter, "train", Models, Training)


def seed(adapter: Any, number: int) -> None:
    """Where the adapter can. No pass needs it, but a failure that shows random weights then repeats."""
    if hasattr(adapter, "seed"):
        adapter.seed(number)
