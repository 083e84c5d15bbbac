"""What the suites about checkpoints share: their grid, and a way to save and load. Runs on the host."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

from mlcompat.adapters.base import Format
from mlcompat.adapters.remote import Remote
from mlcompat.cases.suite import Harness, Scope, Variant
from mlcompat.model.outcome import Outcome
from mlcompat.suites.conformance.exports import written_formats

SAVING = "mlcompat.suites.conformance.in_target.saving"


def checkpoint_formats(scope: Scope | Harness) -> list[Format]:
    """The formats that `save` and `load` take."""
    return [format for format in written_formats(scope) if format.checkpoint and not format.reads]


def main_checkpoint(scope: Scope | Harness) -> Format | None:
    """The first format that holds anything, as an optimizer's state needs."""
    return next((format for format in checkpoint_formats(scope) if format.holds == "anything"), None)


def routes(scope: Scope) -> list[dict[str, str]]:
    """Parameters: none on the CPU. On CUDA a test saves on one device and loads on the other, both ways."""
    return [{}] if scope.device == "cpu" else [{"route": "cuda_to_cpu"}, {"route": "cpu_to_cuda"}]


def routed(scope: Scope, format: Format, cost: float = 0.2, **params: str) -> Iterator[Variant]:
    """The variant with these parameters, once for each route."""
    for route in routes(scope):
        yield Variant({"format": format.name, **params, **route}, format.tools, cost=cost)


class Checkpoint:
    """One format along one route. `writer` and `reader` call the adapter on their own devices."""

    def __init__(self, harness: Harness, format: str, route: str = "", folder: Path | None = None) -> None:
        saved_on, _, loaded_on = route.partition("_to_")
        self.harness = harness
        self.writer = Remote(harness, format, device=saved_on, folder=folder or harness.folder)
        self.reader = Remote(harness, format, device=loaded_on, folder=folder or harness.folder)
        self.format = self.writer.format
        self.file = self.format.file

    def load(self, name: str = "") -> Any:
        return self.call(self.reader, "load_from", name or self.file, "str")

    def attempt(self, side: Remote, function: str, *args: Any) -> Outcome:
        """Call a function of saving.py with the adapter, format and device of `writer` or `reader`."""
        return self.harness.attempt(SAVING, function, where(side), *args, **side.options)

    def call(self, side: Remote, function: str, *args: Any) -> Any:
        return self.harness.call(SAVING, function, where(side), *args, **side.options)


def where(side: Remote) -> tuple[str, str, str]:
    """What the functions in in_target/ take first: the adapter's address, the format and the device."""
    return side.address, side.format.name, side.device
