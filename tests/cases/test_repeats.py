"""A test is run again before its result is held against a release."""

import pytest
from own_projects import package

from mlcompat.cases.repeats import RUNS

COUNT = """
import pathlib, tiny
def count():
    log = pathlib.Path({!r})
    log.write_text((log.read_text() if log.exists() else "") + "x")
    return len(log.read_text())
"""


@pytest.fixture
def log(tmp_path):
    return tmp_path / "runs"


def write_case(project, log, check, top=""):
    return project.case("dice", f"{COUNT.format(str(log))}{top}\ndef test_it():\n    assert {check}\n")


@pytest.mark.parametrize("check", ["count() > 1", f"count() == {RUNS}", "count() > 1 and 1 / 0"])
def test_runs_that_disagree_are_neither_green_nor_a_regression(project, log, check):
    write_case(project, log, check)
    done = project.pytest("--target=tiny==1.0")
    (row,) = done.rows
    assert (row["verdict"], row["outcome"], row["expected"]) == ("error", "unavailable", False)
    assert (done.returncode, "It is flaky" in done.stdout, "Regression" in done.output) == (1, True, False)
    assert project.cli("report", "results.jsonl").returncode == 3


def test_a_pass_by_chance_is_no_fix(project, log):
    write_case(project, log, f"count() == {RUNS + 1}")
    project.cli("record", "dice", "--target=tiny==1.0")
    done = project.cli("run", "mlcompat_cases", "--target=tiny==1.0")
    assert (done.returncode, "It is flaky" in done.stdout, "Fixed" in done.output) == (1, True, False)


def test_what_an_import_drew_is_drawn_again(project, log):
    write_case(project, log, "DRAWN == 4", top="DRAWN = count()")
    assert "run 4: pass" in project.pytest("--target=tiny==1.0").rows[0]["message"]


@pytest.mark.parametrize(("target", "verdict", "runs"), [("1.0", "passed", 1), ("3.0", "failed", RUNS)])
def test_only_a_surprise_is_repeated(project, log, target, verdict, runs):
    write_case(project, log, "count() and tiny.add(1, 2) == 3")
    (row,) = project.pytest(f"--target=tiny=={target}").rows
    assert (row["verdict"], len(log.read_text())) == (verdict, runs)


def test_a_case_that_is_collected_only_at_the_second_try_is_not_green(project, log):
    write_case(project, log, "not tiny", top="pytestmark = []\nassert count() > 1")
    (row,) = project.pytest("--target=tiny==1.0").rows
    assert (row["verdict"], "its tests did not run" in row["message"]) == ("error", True)


def test_a_case_that_imports_a_local_copy_of_its_package_is_not_judged(project):
    package(project)
    project.write("src/tiny/__init__.py", "def add(a, b): return a + b")
    project.case("own", "import acme\ndef test_it():\n    assert acme.total(1, 2) == 3")
    (row,) = project.pytest("mlcompat_cases", "--target=tiny==3.0").rows
    assert (row["verdict"], "shadows tiny" in row["message"]) == ("error", True)
