"""`mlcompat upgrade --model`, on a toy runtime whose releases have planted faults."""

import json

import pytest
from model_files import onnx, write
from toy_runtime import toy_index


@pytest.fixture(scope="module")
def index():
    index = toy_index()
    yield index
    index.close()


def upgrade(project, old, new, *arguments):
    project.write("old.txt", f"onnxruntime=={old}")
    project.write("new.txt", f"onnxruntime=={new}")
    write(project.root / "模型 a" / "m.onnx", onnx())
    return project.cli("upgrade", "--from=old.txt", "--to=new.txt", "--json", *arguments)


def test_a_model_alone_can_show_that_a_change_is_safe(project):
    done = upgrade(project, "1.0", "2.0", "--model=模型 a/m.onnx", "--no-tests")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"], answer["passed"]) == (0, "safe", 1)
    assert [model["verdict"] for model in answer["models"]] == ["same"]


@pytest.mark.slow
def test_other_outputs_are_put_down_to_the_first_bad_release(project):
    done = upgrade(project, "1.0", "4.0", "--model=模型 a/m.onnx", "--no-tests")
    answer = json.loads(done.stdout)
    [culprit] = answer["culprits"]
    assert (culprit["releases"], culprit["failures"]) == ({"onnxruntime": "3.0"}, ["模型 a/m.onnx"])
    assert (done.returncode, answer["proposal"]["onnxruntime"]) == (1, "2.0")


def test_a_wrong_path_is_refused_before_any_test_runs(project, tmp_path):
    project.write("tests/test_it.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    done = upgrade(project, "1.0", "2.0", "--model=typo.onnx")
    assert done.returncode == 2
    assert "typo.onnx" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "ran").exists()
