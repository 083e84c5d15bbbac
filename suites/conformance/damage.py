"""What the suites of paths and of damage save, and how they judge what is left. Runs on the host."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mlcompat.adapters.base import Format
from mlcompat.adapters.compare import mismatches
from mlcompat.adapters.models import specs
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.worker.failures import Wrong


def contents(format: Format, version: str) -> dict[str, Any]:
    """The same keys and shapes for each `version`, with other values. `large` takes most of the bytes."""
    shapes: specs.Shapes = {"a": (3,), "large": (64, 64), "z": (3,)}
    if format.holds == "model":
        shapes = specs.shapes(format.models[0])
    return {name: specs.noise(f"{version}.{name}", shape) for name, shape in shapes.items()}


def weights_file(folder: Path, weights: dict[str, Any]) -> Path:
    """The file that holds the largest tensor. Found by its bytes, as an export's program may be larger."""
    first = max(weights.values(), key=lambda array: array.size).tobytes()[:12]
    holding = [path for path in sorted(folder.rglob("*")) if path.is_file() and first in path.read_bytes()]
    return max(holding or filter(Path.is_file, folder.rglob("*")), key=lambda path: path.stat().st_size)


def truncate(path: Path, cut: str) -> None:
    data = path.read_bytes()
    path.write_bytes(data[: {"to_nothing": 0, "in_half": len(data) // 2, "by_4_bytes": len(data) - 4}[cut]])


def require_refusal(outcome: Outcome) -> None:
    """Any exception will do. A crash or a hang is a failure of its own."""
    if outcome.kind == Kind.PASS:
        raise Wrong("a truncated file loads")
    if outcome.kind != Kind.ERROR:
        raise Stopped(outcome)


def require_survival(save: Outcome, load: Outcome, earlier: Any) -> None:
    """`save` was made to fail, and `load` then read its place."""
    if save.kind == Kind.PASS:
        raise Wrong("a save that could not be completed reports no failure", f"Loading it gives {load}")
    if save.kind != Kind.ERROR:
        raise Stopped(save)
    if load.kind != Kind.PASS:
        raise Wrong("a failed save destroys the earlier checkpoint", f"save: {save}\nload: {load}")
    if differences := mismatches(load.value, earlier, exact=True):
        detail = "\n".join([f"save: {save}", *map(str, differences[:20])])
        raise Wrong("a failed save leaves a checkpoint that loads, and is not the earlier one", detail)
