"""A Hugging Face model, converted in the target and read back in another process. Runs on the host."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

import numpy
from packaging.version import Version

from mlcompat.adapters import capabilities, registry
from mlcompat.adapters.remote import Remote
from mlcompat.cases.suite import Harness, Scope, Variant
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.runner.written import writer_failed, written
from mlcompat.suites.conformance.checkpoints import Checkpoint, main_checkpoint, routes, where

#: 5.x ties MT5's head whatever its configuration says.
REFERENCE = parse_target("transformers==4.57.6").needing(["torch"])
_ORIGINALS = "mlcompat.adapters.transformers.originals"
_CONVERSION = "mlcompat.suites.conformance.in_target.conversion"
#: Real weights are downloaded, and are slow on one core.
_TIMEOUT = 900


def newest_of_its_major(scope: Scope) -> bool:
    """Costly tests run on a few of a profile's releases, and on any release that is named."""
    own = Version(scope.version)
    others = (Version(peer.version_of(scope.package) or "0") for peer in scope.peers)
    return not scope.profile or all(other <= own for other in others if other.major == own.major)


def conversions(scope: Scope, model: str, cost: float, /, **params: str) -> Iterator[Variant]:
    """The variants that convert this model, if the release's adapter is to be given it."""
    format = main_checkpoint(scope)
    if format and model in getattr(registry.adapter_for(scope.package), "CONVERTS", format.models):
        for route in routes(scope):
            yield Variant({**params, **route}, format.tools, cost=cost)


def _original(harness: Harness, function: str, args: tuple[str, ...]) -> Path:
    runner = harness.runner

    def write(folder: Path) -> Outcome:
        return runner.call(REFERENCE, _ORIGINALS, function, args, folder=folder, timeout=_TIMEOUT)

    outcome, folder = written(runner, REFERENCE, (function, args), write, reader=harness.target, bundled=True)
    if outcome.kind != Kind.PASS:
        raise Stopped(writer_failed(outcome, REFERENCE))
    return folder


class ConvertedModel:
    """`function` and `args` are a call into originals.py. `results` are its inputs and what it computed."""

    def __init__(self, harness: Harness, route: str, model: str, function: str, *args: str) -> None:
        format = main_checkpoint(harness)
        assert format is not None
        self._harness, self._model = harness, model
        self._checkpoint = Checkpoint(harness, format.name, route)
        # The original needs a large environment of its own, so first see that it can be used.
        capabilities.require_models(self._checkpoint.writer.adapter)
        harness.runner.facts(harness.target)  # Raises where the release has no wheel for this platform.
        self._original = _original(harness, function, args)
        with numpy.load(self._original / "results.npz") as results:
            self.results = dict(results)
        self._call(self._checkpoint.writer, "convert")

    def _call(self, side: Remote, function: str, *args: Any) -> Any:
        arguments = (where(side), self._model, self._original, *args)
        return self._harness.call(_CONVERSION, function, *arguments, timeout=_TIMEOUT, **side.options)

    def output(self, *inputs: str) -> Any:
        """For these of the original's inputs."""
        return self._call(self._checkpoint.reader, "run", [self.results[name] for name in inputs])

    def tokens(self) -> Any:
        """By greedy generation, as many as the original gave."""
        inputs = [self.results["input_ids"], self.results["attention_mask"]]
        return self._call(self._checkpoint.reader, "run", inputs, self.results["tokens"].shape[1])
