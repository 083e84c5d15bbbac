"""What the suites of formats share: write a model once, and hold what is read back to the goldens."""

from __future__ import annotations

import shutil
from functools import lru_cache
from pathlib import Path

from mlcompat.adapters import registry
from mlcompat.adapters.base import Format
from mlcompat.adapters.compare import assert_close, assert_identical
from mlcompat.adapters.models.specs import BATCHES
from mlcompat.adapters.remote import Remote
from mlcompat.cases.suite import Harness, Scope
from mlcompat.golden import store
from mlcompat.golden.writing import SOURCE, write_model
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.model.targets import Target
from mlcompat.runner.written import written

goldens = lru_cache(maxsize=None)(store.Goldens)


def formats_of(scope: Scope | Harness) -> list[Format]:
    """Those that the package's adapter reads on this device."""
    adapter = registry.adapter_for(scope.package)
    return list(adapter.FORMATS) if adapter and scope.device in adapter.DEVICES else []


def written_formats(scope: Scope | Harness) -> list[Format]:
    """Those that it also writes."""
    return [format for format in formats_of(scope) if not format.read_only]


def export(harness: Harness, format: str, model: str, writer: Target | None = None, device: str = "") -> None:
    """Put the model's files into the folder `harness.folder / model`."""
    writer, device = writer or harness.target, device or harness.device
    declared = Remote(harness, format).format
    format = declared.reads or format

    def write(folder: Path) -> Outcome:
        remote = Remote(harness, format, device=device, target=writer, folder=folder)
        (folder / model).mkdir()
        write_model(remote, model, f"{model}/{remote.format.file}", goldens())
        return Outcome(Kind.PASS)

    bundled = registry.modules()[harness.package] in registry.BUILT_IN.values()
    key = [harness.package, format, model, device]
    if declared.made_from:
        key.append(goldens().files[SOURCE, declared.made_from]["sha256"])
    outcome, folder = written(harness.runner, writer, key, write, reader=writer, bundled=bundled)
    if outcome.kind != Kind.PASS:
        raise Stopped(outcome)
    shutil.copytree(folder / model, harness.folder / model)


def check_weights(reader: Remote, model: str) -> None:
    """The exported checkpoint holds the fixed weights, bit for bit."""
    loaded = reader.load(f"{model}/{reader.format.file}")
    expected = dict(reader.adapter.native_weights(store.weights(model)))
    # Only some OneFlow releases give batch norm this counter, which is no weight.
    if "norm.num_batches_tracked" not in expected:
        loaded.pop("norm.num_batches_tracked", None)
    assert_identical(loaded, expected)


def check_outputs(reader: Remote, model: str, batches: tuple[int, ...] = BATCHES) -> None:
    """The exported model computes what the reference does."""
    for batch in batches:
        outputs = reader.infer(f"{model}/{reader.format.file}", store.inputs(model, batch), model)
        expected = goldens().expected(model, batch)
        dtype = "float32" if expected[0].dtype == "float64" else ""
        assert_close(outputs, expected, f"at batch size {batch}, output", dtype)
