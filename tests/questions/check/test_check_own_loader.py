"""The user's own loader runs in a copy of the project."""

import json

import numpy
import pytest
from model_files import onnx, write
from toy_runtime import toy_index

LOADER = """
    import os, numpy, onnxruntime

    def load(path):
        cache = {cache}
        if not os.path.exists(cache):
            numpy.save(cache, numpy.load("start.npy") + onnxruntime.VERSION[0])
        return (lambda x: x + numpy.load(cache)), (numpy.ones(2, "float32"),)
"""


@pytest.fixture(scope="module")
def index():
    index = toy_index()
    yield index
    index.close()


def check(project, loader, cache):
    numpy.save("start.npy", 0.0)
    project.write("app.py", LOADER.format(cache=cache))
    write(project.root / "m.onnx", onnx())
    ends = ["--from=onnxruntime==1.0", "--to=onnxruntime==2.0"]
    return json.loads(project.cli("check", "m.onnx", f"--loader={loader}:load", *ends, "--json").stdout)


@pytest.mark.parametrize("loader", ["app", "{root}/app.py"])
def test_one_side_does_not_see_what_the_other_cached(project, loader):
    cache = "os.path.join(os.path.dirname(__file__), 'cache.npy')"
    assert check(project, loader.format(root=project.root), cache)["verdict"] == "differs"
    assert sorted(path.name for path in project.root.iterdir()) == ["app.py", "m.onnx", "start.npy"]


def test_a_write_through_a_link_is_stopped(project):
    project.write(".venv/pyvenv.cfg", "")
    report = check(project, "app", "'.venv/cache.npy'")
    assert (report["verdict"], "was stopped" in str(report["findings"])) == ("unknown", True)
    assert not (project.root / ".venv/cache.npy").exists()
