"""Call an adapter from a suite. This runs on the host; each call is a new child in the target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from packaging.version import Version

from mlcompat.adapters import registry
from mlcompat.adapters.base import Array, Format, Inputs, Place, Unsupported, Weights, format_named
from mlcompat.support.errors import UsageError

if TYPE_CHECKING:
    from mlcompat.cases.suite import Harness

__all__ = ["Remote"]


class Remote:
    """`Remote(harness, "checkpoint").save(value, "a.pt")`. Relative paths lie in `harness.folder`.

    `device` defaults to the run's. `options` are those of `Harness.call`, such as `target` or `kwargs`.
    The methods are the adapter's, less the format and the device.
    """

    def __init__(
        self, harness: Harness, format: str, *, package: str = "", device: str = "", **options: Any
    ) -> None:
        self.harness = harness
        self.package = package or harness.package
        self.device = device or harness.device
        adapter = registry.adapter_for(self.package)
        if adapter is None:
            raise UsageError(f"No adapter is installed for {self.package}. See docs/adapters.md.")
        self.adapter = adapter
        self.address = registry.address(self.package)
        self.format: Format = format_named(adapter.FORMATS, format)
        self.options = {
            "fresh": self.format.fresh,
            "variables": self.format.variables,
            "preload": ["numpy", *self.format.preload],
            **options,
        }

    def _call(self, function: str, *args: Any, **options: Any) -> Any:
        version = (self.options.get("target") or self.harness.target).version_of(self.package)
        if version and Version(Version(version).base_version) < Version(self.format.since):
            raise Unsupported(f"the format {self.format.name} begins with {self.format.since}")
        return self.harness.call(self.address, function, *args, **{**self.options, **options})

    def _write(self, function: str, *args: Any) -> None:
        fresh = self.options["fresh"] or self.format.fresh_export
        self._call(function, *args, self.format.name, self.device, fresh=fresh)

    def save(self, value: Any, place: Place) -> None:
        """Write a checkpoint."""
        self._call("save", value, place, self.format.name, self.device)

    def load(self, place: Place) -> Any:
        """Read a checkpoint, with arrays in place of its tensors."""
        return self._call("load", place, self.format.name, self.device)

    def export(self, model: str, weights: Weights, path: str) -> None:
        """Write one of the models."""
        self._write("export", model, dict(weights), path)

    def convert(self, source: str, path: str) -> None:
        """Write the model that `source` holds in the format that this one is made from."""
        self._write("convert", source, path)

    def infer(self, path: str, inputs: Inputs, model: str = "") -> list[Array]:
        """Run a file, and return its outputs."""
        return list(self._call("infer", path, self.format.name, inputs, self.device, model))
