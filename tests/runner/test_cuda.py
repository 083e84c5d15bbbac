"""The harness's side of CUDA, with a mock driver and a made-up framework.

It shows nothing about a real one.
"""

import json
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from mlcompat.cases.catalogue import find_cases
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.expectation import expect_like_cpu
from mlcompat.cases.profiles import load_profile
from mlcompat.model.outcome import Outcome
from mlcompat.runner.devices import Gpu
from mlcompat.runner.gpu_proof import diagnose
from mlcompat.support.paths import SUITES
from mlcompat.support.settings import Settings

DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Mock Card"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 9 : 0; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, int size) { strcpy(text, "550.54"); return 0; }
"""
#: CARD_BUILD is what it says of itself, and CARD_FAULT what goes wrong on the GPU.
ADAPTER = """
import json, os
from mlcompat.adapters.base import Format
from tinyframe_adapter import export, infer, load, native_weights, save, to_array

DEVICES = ["cpu", "cuda"]
FORMATS = [Format(name, "model.npz", checkpoint=True, models=["mlp"]) for name in ("sound", "transposed")]

def cuda_build():
    return json.loads(os.environ.get("CARD_BUILD", '{"cuda": "12.1"}'))

def to_tensor(array, device="cpu"):
    fault = os.environ.get("CARD_FAULT") if device == "cuda" else None
    if fault == "garbage":
        return array * 0
    if fault:
        raise RuntimeError(fault)
    return array
"""
CASE = """
import os, tinyframe

def test_on_the_card():
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == os.environ["ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION"] == "0"
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / name], input=DRIVER.encode(), check=True
        )
    venv.create(folder / "env", symlinks=True)
    (site,) = folder.glob("env/lib/python*/site-packages")
    (site / "host.pth").write_text(sysconfig.get_path("purelib"))
    (site / "tinyframe.py").write_text(
        "import numpy\ndef save(state, path): numpy.savez(path, **state)\n"
        "def load(path): return dict(numpy.load(path))"
    )
    (folder / "card_adapter.py").write_text(ADAPTER)
    for place, name in ((site, "tinyframe"), (folder, "card_adapter")):
        (place / f"{name}-1.0.dist-info").mkdir()
        (place / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (folder / "card_adapter-1.0.dist-info/entry_points.txt").write_text(
        "[mlcompat.adapters]\ntinyframe = card_adapter"
    )
    return folder


@pytest.fixture
def run(project, machine, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(machine))
    monkeypatch.setenv(
        "PYTHONPATH", f"{machine}:{Path(__file__).parents[1] / 'released' / 'f19752e_adapter'}"
    )
    project.case("card", CASE, "cuda = true", package="tinyframe")

    def run(*arguments, command="run"):
        done = project.cli(command, *arguments, f"--target={machine / 'env'}", "--results=r.jsonl")
        done.rows = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
        return done

    return run


def test_results_and_records_name_the_gpu_and_tf32_is_off(project, run):
    (row,) = run("mlcompat_cases", "--device=cuda").rows
    facts = {"gpu": "Mock Card (sm_90)", "driver": "550.54 (up to CUDA 12.4)", "cuda": "12.1"}
    assert row["verdict"] == "passed" and row["environment"].items() >= facts.items()
    project.cli("record", "--results=r.jsonl")
    stored = Path("mlcompat_cases/environments.toml").read_text()
    assert all(f'{name} = "{value}"' in stored for name, value in facts.items())


@pytest.mark.parametrize(
    ("build", "fault", "verdict", "cause"),
    [
        ({"cuda": None}, "no CUDA", "error", "a build for the CPU only"),
        ({"cuda": "13.0"}, "driver", "error", "Upgrade the driver"),
        (
            {"cuda": "11.7", "architectures": ["sm_60", "sm_86"]},
            "odd",
            "skipped",
            "no code for the Mock Card",
        ),
        ({"cuda": "11.7"}, "no kernel image is available", "skipped", "no code for the Mock Card"),
        ({"cuda": "12.1"}, "garbage", "error", "it computed [[0.0, 0.0], [0.0, 0.0]]"),
    ],
)
def test_a_target_that_cannot_compute_is_neither_a_regression_nor_a_pass(
    run, monkeypatch, build, fault, verdict, cause
):
    monkeypatch.setenv("CARD_BUILD", json.dumps(build))
    monkeypatch.setenv("CARD_FAULT", fault)
    done = run("mlcompat_cases", "--device=cuda")
    (row,) = done.rows
    assert (row["outcome"], row["verdict"], cause in row["message"]) == ("unavailable", verdict, True)
    assert done.returncode != 0


def test_that_holds_for_a_projects_suite_and_is_a_skip_where_nobody_asked_for_cuda(run, monkeypatch):
    monkeypatch.setenv("CARD_FAULT", "broken")
    assert run("mlcompat_cases", "--device=cuda", command="test").returncode == 3
    assert [row["verdict"] for row in run("mlcompat_cases").rows] == ["skipped"]


@pytest.mark.parametrize(
    ("architectures", "has_code"),
    [(["sm_80"], True), (["sm_89"], False), (["sm_75"], False), (["compute_75"], True), (["sm_100"], False)],
)
def test_which_code_serves_a_card(architectures, has_code):
    build, gpu = {"cuda": "12.1", "architectures": architectures}, Gpu("Card", (8, 6), (12, 4), "550")
    assert diagnose("it", build, gpu, Outcome("error", "E")).absent != has_code


@pytest.mark.slow
def test_an_unmeasured_test_is_held_to_its_twin_on_the_cpu(project, run):
    for suffix in (".py", ".toml"):
        text = (SUITES / f"conformance/test_formats{suffix}").read_text()
        project.write(f"mlcompat_cases/test_formats{suffix}", text)
    arguments = ["mlcompat_cases/test_formats.py", "--package=tinyframe"]
    assert run(*arguments, "--device=cuda").returncode == 1
    run(*arguments)
    project.cli("record", "--results=r.jsonl")
    done = run(*arguments, "--device=cuda")
    seen = {(row["params"]["format"], row["verdict"], row["inferred"]) for row in done.rows}
    assert (done.returncode, seen) == (0, {("sound", "passed", True), ("transposed", "known", True)})
    assert "on the CPU" in done.rows[0]["message"]


def test_every_cuda_test_of_the_suites_has_a_measured_twin_whose_failure_and_a_pass_are_accepted():
    profile, settings = load_profile("default"), Settings(cases=SUITES)
    for path in SUITES.glob("conformance/test_*.py"):
        (case,) = find_cases(str(path), settings)
        for cell in cells_of(case, Selection(profile.targets, "cuda", profile)):
            found = expect_like_cpu(
                case.record, cell.cpu_twins, cell.package, cell.release, cell.writer_release
            )
            assert found.rows and found.accepts(Outcome("pass")), cell.id
            assert not found.accepts(Outcome("error", "RuntimeError: another")), cell.id


def test_several_workers_share_one_target(project):
    code = """
        import os, pathlib, time, pytest, tiny

        @pytest.mark.parametrize("n", [1, 2, 3, 4])
        def test_meets_another_worker(n):
            folder = pathlib.Path(__file__).parent
            (folder / f"{os.getppid()}.worker").touch()
            while len(list(folder.glob("*.worker"))) < 2:
                time.sleep(0.05)
    """
    project.case("shared", code)
    assert "4 passed" in project.pytest("-n2", "--target=tiny==1.0").stdout
