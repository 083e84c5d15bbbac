"""`mlcompat matrix` on the real profiles and suites. Nothing here needs an index or an environment."""

import json
import shlex
import subprocess
import sys
from functools import cache
from itertools import chain
from pathlib import Path

import pytest

from mlcompat.cases.profiles import load_profile

ROOT = Path(__file__).parents[2]


def mlcompat(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "mlcompat", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@cache
def jobs(*arguments, cwd=ROOT):
    done = mlcompat("matrix", "--json", "--offline", *arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    matrix = json.loads(done.stdout)
    assert list(matrix) == ["include"]
    return matrix["include"]


def collected(arguments):
    lines = mlcompat("run", "--collect-only", "-q", *shlex.split(arguments)).stdout.splitlines()
    return [line for line in lines if "::" in line]


@pytest.mark.parametrize("profile", ["default", "full"])
def test_each_release_of_a_profile_is_one_job(profile):
    matrix = jobs(f"--profile={profile}")
    targets = [*load_profile(profile).targets, *chain(*load_profile(profile).further.values())]
    assert sorted(job["target"] for job in matrix) == sorted(map(str, targets))
    assert [job["shard"] for job in matrix] == [f"{k + 1}/{len(matrix)}" for k in range(len(matrix))]
    assert len({job["cache"] for job in matrix}) == len(matrix)


def test_the_jobs_run_what_the_matrix_says_and_together_the_whole():
    seen = []
    for job in jobs("--shards=2"):
        tests = collected(job["args"])
        assert len(tests) == job["tests"]
        assert {test.rpartition("@")[2].removesuffix("]") for test in tests} == set(job["target"].split())
        seen += tests
    assert sorted(seen) == sorted(collected("--profile=default"))


def test_no_job_is_empty_and_the_matrix_is_the_same_each_time():
    assert jobs("--shards=200") == jobs("--profile=default")


def test_the_projects_own_targets_replace_the_profile(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.mlcompat]\ntargets = ["torch==2.6.0"]\n')
    assert [job["args"] for job in jobs(cwd=tmp_path)] == ["--target=torch==2.6.0 --shard=1/1"]
    assert "torch==2.6.0" in mlcompat("matrix", cwd=tmp_path).stdout


def test_a_broken_case_gives_an_error_and_no_matrix(tmp_path):
    (tmp_path / "mlcompat_cases").mkdir()
    (tmp_path / "mlcompat_cases/test_alone.py").write_text("def test_a():\n    assert 1\n")
    done = mlcompat("matrix", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "test_alone.py has no record" in done.stderr and "Traceback" not in done.stderr
