"""The goldens are what the manifest says, and what the reference gives."""

import json
import shutil

import numpy
import pytest

from mlcompat.adapters import registry
from mlcompat.adapters.base import NETWORKS
from mlcompat.adapters.compare import assert_close
from mlcompat.adapters.models import specs
from mlcompat.cases.suite import Harness, suite_tests
from mlcompat.envs.target_specs import parse_target
from mlcompat.golden import reference, regenerate, store, writing
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError
from mlcompat.support.paths import GOLDEN, SUITES
from mlcompat.support.settings import load_settings


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(GOLDEN, tmp_path / "金 copy")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("batch", specs.BATCHES)
@pytest.mark.parametrize("model", [*NETWORKS, "wordpiece"])
def test_the_stored_outputs_are_the_references(model, batch):
    assert_close(store.Goldens().expected(model, batch), regenerate.reference_outputs(model, batch))


def test_every_file_is_listed_whole_and_small(tmp_path):
    goldens = store.Goldens()
    for (writer, format), entry in goldens.files.items():
        assert entry["environment"]["lock"]
        for model in entry["models"]:
            goldens.unpack(writer, format, model, tmp_path / writer / format)
            assert any((tmp_path / writer / format / model).iterdir())
    listed = {GOLDEN / entry["path"] for entry in goldens.files.values() if entry["models"]}
    assert listed == {path for path in (GOLDEN / "files").rglob("*") if path.is_file()}
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 10_000_000


def test_every_writer_was_asked_for_every_format():
    asked = {
        (writer, format, model)
        for (writer, format), entry in store.Goldens().files.items()
        for model in [*entry["models"], *entry["not_written"]]
    }
    assert asked == {
        (f"{package}=={version}", format.reads or format.name, model)
        for package, versions in regenerate.WRITERS.items()
        for version in versions
        for format in registry.adapter_for(package).FORMATS
        if not format.read_only
        for model in store.stored_models(format)
    }


def test_a_runtime_is_given_every_model_and_only_files_that_were_right_where_they_were_written():
    goldens = store.Goldens()
    assert all(writing.SOURCE in goldens.writers(None, "onnx", model) for model in NETWORKS)
    exporters = {writer.partition("==")[0] for writer in goldens.writers(None, "onnx", "mlp")}
    assert exporters == {"torch", "paddle", "oneflow"}
    left_out = goldens.files["paddle==2.6.2", "onnx"]["not_written"]
    assert "has the wrong values" in left_out["mt5"]


def test_a_format_that_no_writer_has_is_refused(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    with Runner(load_settings()) as runner, pytest.raises(UsageError, match="writes the format ort"):
        regenerate.regenerate(runner, [parse_target("torch==2.6.0")], copy, ["ort"])


def test_an_altered_file_never_reaches_a_reader(copy, tmp_path, monkeypatch):
    flip_a_bit(copy / "files/torch-1.13.1/checkpoint.zip")
    test_read = suite_tests(SUITES / "conformance/test_across_releases.py")["test_read"]
    monkeypatch.setitem(test_read.__globals__, "goldens", lambda: store.Goldens(copy))
    # With no runner, any call into the target would be another error.
    harness = Harness(
        None, "torch", parse_target("torch==2.6.0"), "torch==1.13.1", "cpu", tmp_path / "harness"
    )
    with pytest.raises(UsageError, match="does not match its sha256"):
        test_read(harness, "checkpoint", "conv")
    assert not harness.folder.exists()


def test_altered_or_missing_outputs_are_refused(copy):
    flip_a_bit(copy / store.EXPECTED)
    with pytest.raises(UsageError, match="does not match its sha256"):
        store.Goldens(copy).expected("mlp", 2)
    (copy / store.EXPECTED).unlink()
    with pytest.raises(UsageError, match="cannot be read"):
        store.Goldens(copy).expected("mlp", 2)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', json.dumps({"format": 2})])
def test_a_broken_or_newer_manifest_is_refused(copy, text):
    (copy / store.MANIFEST).write_text(text)
    with pytest.raises(UsageError, match=r"manifest\.json"):
        store.Goldens(copy)


def test_writing_a_golden_is_not_a_pass(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    flip_a_bit(copy / store.EXPECTED)
    arguments = ["--expected-only", f"--folder={copy}"]
    assert [regenerate.main(arguments), regenerate.main(arguments)] == [1, 0]
    assert store.Goldens(copy).files == store.Goldens().files
    assert_close(store.Goldens(copy).expected("mlp", 2), store.Goldens().expected("mlp", 2))


def test_an_archive_that_the_manifest_never_listed_stays(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    other = copy / "files/torch-2.6.0/notes.zip"
    other.write_bytes(b"mine")
    regenerate.main(["--expected-only", f"--folder={copy}"])
    assert other.read_bytes() == b"mine"


@pytest.mark.parametrize("writer", ["current", "six==1.16.0", "torch"])
def test_a_writer_must_be_a_release_with_an_adapter(copy, tmp_path, monkeypatch, writer):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    assert regenerate.main([f"--writer={writer}", f"--folder={copy}", "--offline"]) == 2
    assert (copy / store.MANIFEST).read_bytes() == (GOLDEN / store.MANIFEST).read_bytes()


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(("buckets", "furthest"), [(8, 16), (32, 128)])
def test_the_models_bucket_borders_agree_with_the_references_logarithm(bidirectional, buckets, furthest):
    config = {"relative_attention_num_buckets": buckets, "relative_attention_max_distance": furthest}
    borders = specs.bucket_borders(bidirectional, config)
    for distance in range(2 * furthest):
        assert sum(distance >= border for border in borders) == reference._bucket(
            config, -distance, bidirectional
        )


@pytest.mark.parametrize("model", NETWORKS)
def test_every_weight_shows_in_the_outputs(model):
    """Or a format could lose it unnoticed. A key's bias is the exception: softmax cancels it."""
    weights, unseen = specs.weights(model), []
    given = [specs.SPECS[model].inputs(batch) for batch in specs.BATCHES]
    before = [reference.forward(model, weights, inputs) for inputs in given]
    for name, array in weights.items():
        after = [reference.forward(model, {**weights, name: numpy.zeros_like(array)}, i) for i in given]
        if max(numpy.abs(a - b).max() for a, b in zip(after, before, strict=True)) < 1e-3:
            unseen.append(name)
    assert [name for name in unseen if not name.endswith("key.bias")] == []
