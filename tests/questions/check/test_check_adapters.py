"""`check` and the suites mean the same by a format, and one adapter serves both."""

import shutil
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy
import pytest
from model_files import onnx, write

from mlcompat.adapters import registry
from mlcompat.adapters.base import format_named
from mlcompat.adapters.formats.recognition import find_models, identify
from mlcompat.questions.check.preparing import NeedsTrust
from mlcompat.questions.check.run import Check, compare_on
from mlcompat.support.paths import GOLDEN

EXAMPLE = Path(__file__).parents[2] / "tinyframe"
#: What release 2.0 does wrong.
FAULTS = """
_load, _call = load, Network.__call__
def load(place):
    value = _load(place)
    if "dropped" in str(place):
        value.popitem()
    return value
Network.__call__ = lambda self, inputs: Tensor(_call(self, inputs).data + 1)
"""
ONNX_READER = """
from mlcompat.adapters.base import Format
DEVICES = ["cpu"]
FORMATS = [Format("onnx", "model.onnx", read_only=True)]
def infer(path, format, inputs, device="cpu", model=""):
    return [inputs["x"]]
"""


@pytest.mark.parametrize("package", ["torch", "paddle", "oneflow", "transformers", "onnxruntime"])
def test_check_knows_each_format_that_the_suites_write_and_finds_no_fault_in_it(tmp_path, package):
    newest = {archive.stem: archive for archive in sorted(GOLDEN.glob(f"files/{package}-*/*.zip"))}
    assert newest
    for name, archive in newest.items():
        format = format_named(registry.adapter_for(package).FORMATS, name)
        with zipfile.ZipFile(archive) as stored:
            stored.extractall(tmp_path / name)
        path = min((tmp_path / name).iterdir()) / format.file
        if format.holds == "one tensor":
            path = min(path.iterdir())
        model = identify(path)
        assert (model.faults(), model.unread) == ([], ()), name
        assert (package in model.readers) != (format.exchange and not format.read_only), name


def install(folder, version, source):
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "host.pth").write_text(sysconfig.get_path("purelib"))
    (site / "tinyframe.py").write_text(source)
    metadata = f"Metadata-Version: 2.1\nName: tinyframe\nVersion: {version}\n"
    write(site / f"tinyframe-{version}.dist-info" / "METADATA", metadata.encode())
    return str(folder)


@pytest.fixture
def targets(runner, tmp_path, monkeypatch):
    """Releases 1.0 and 2.0 of the example framework, with its adapter installed on the host."""
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(registry, "_found", {**registry.BUILT_IN, "tinyframe": "tinyframe_adapter"})
    source = (EXAMPLE / "framework" / "tinyframe.py").read_text()
    folders = install(tmp_path / "1", "1.0", source), install(tmp_path / "2", "2.0", source + FAULTS)
    return [runner.environments.target(folder) for folder in folders]


def export(runner, target, path, format):
    arguments = ["mlp", None, path, format]
    outcome = runner.call(target, registry.address("tinyframe"), "export", arguments, folder=Path.cwd())
    assert outcome.kind == "pass", outcome.detail


def test_the_example_adapters_checkpoints_are_compared_and_its_programs_run(runner, targets):
    def check(path, **options):
        return compare_on(Check(path, trust=True, **options), *targets, runner)

    export(runner, targets[0], "weights.tiny", "checkpoint")
    export(runner, targets[0], "program.tiny", "program")
    shutil.copyfile("weights.tiny", "dropped.tiny")
    numpy.savez("in.npz", x=numpy.ones((1, 4), "float32"))
    assert len(find_models(Path(), ["tinyframe"])) == 3
    with pytest.raises(NeedsTrust, match="cannot vet that format"):
        compare_on(Check("weights.tiny"), *targets, runner)
    sound = check("weights.tiny")
    assert (sound.verdict, sound.same) == ("same", {"weights": 4})
    assert sound.basis.libraries == {"tinyframe": ["1.0", "2.0"]}
    assert check("dropped.tiny").ranked()[0].title == "weights are missing"
    shifted = check("program.tiny", inputs=Path("in.npz")).ranked()[0]
    assert (shifted.type, shifted.items[0].size) == ("difference", pytest.approx(1))
    not_run = check("weights.tiny", inputs=Path("in.npz"))
    assert (not_run.verdict, not_run.ranked()[0].title) == ("unknown", "the model was not run on --inputs")


def test_another_runtime_reads_onnx_files_with_their_damage_known(runner, targets, project, monkeypatch):
    project.write("onnx_reader.py", ONNX_READER)
    monkeypatch.syspath_prepend(project.root)
    registry._found["tinyframe"] = "onnx_reader"
    numpy.savez("in.npz", x=numpy.ones(3))
    asked = Check(str(write(Path("m.onnx"), onnx())), inputs=Path("in.npz"))
    assert compare_on(asked, *targets, runner).verdict == "same"
    assert compare_on(Check("m.onnx"), *targets, runner).verdict == "unknown"
    write(Path("m.onnx"), onnx()[:-2])
    assert compare_on(asked, *targets, runner).findings[0].type == "damage"
