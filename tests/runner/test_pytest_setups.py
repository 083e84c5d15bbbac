"""The user's pytest, its plugins and its variables give what they give under plain pytest."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from own_projects import run_tests

RERUNS = """
from _pytest.runner import runtestprotocol

def pytest_runtest_protocol(item, nextitem):
    for tries_left in (2, 1, 0):
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        for report in reports:
            if report.failed and tries_left:
                report.outcome = "rerun"
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        if all(report.outcome != "rerun" for report in reports):
            return True
"""
UNSTEADY = """
import collections, pytest, tiny
tries = collections.Counter()

def is_first(name):
    tries[name] += 1
    return tries[name] == 1

def test_passes():
    assert tries is not None

def test_fails():
    assert tries is None

def test_passes_later():
    assert not is_first("passes")

def test_fails_otherwise_later():
    raise KeyError("first") if is_first("fails") else ValueError("last")

def test_skips_later():
    assert not is_first("skips")
    pytest.skip("later")
"""
LAST_TRIES = {
    "test_passes": ("pass", None),
    "test_fails": ("wrong", "assert tries is None"),
    "test_passes_later": ("pass", None),
    "test_fails_otherwise_later": ("error", "ValueError: last"),
    "test_skips_later": ("unsupported", None),
}
#: Its first try fails, in whatever process that is.
ONCE = """
import pathlib, tiny
def test_it():
    mark = pathlib.Path(__file__).with_name("tried")
    was_tried = mark.exists()
    mark.touch()
    assert was_tried
"""


def by_name(rows):
    return {row["test"].rpartition("::")[2]: (row["outcome"], row["signature"]) for row in rows}


def test_the_last_try_counts(project):
    project.write("conftest.py", RERUNS)
    project.write("test_a.py", UNSTEADY)
    done = run_tests(project)
    assert (done.returncode, len(done.rows), by_name(done.rows)) == (1, 5, LAST_TRIES)
    assert run_tests(project, "-k", "passes").returncode == 0


def test_a_crash_in_a_later_try_costs_one_test(project):
    project.write("conftest.py", RERUNS)
    project.write("test_a.py", UNSTEADY.replace('pytest.skip("later")', "__import__('os').abort()"))
    project.write("test_b.py", "def test_after():\n    import tiny")
    outcomes = run_tests(project).outcomes
    assert (outcomes["test_skips_later", "1.0"], outcomes["test_after", "1.0"]) == ("crash", "pass")


def test_each_try_has_the_whole_time_limit(project):
    project.write("conftest.py", RERUNS)
    project.write("test_a.py", "import time\ndef test_slow():\n    time.sleep(2)\n    assert not time")
    assert run_tests(project, "--timeout=5").outcomes == {("test_slow", "1.0"): "wrong"}


@pytest.mark.parametrize("place", ["host", "target"])
def test_a_case_that_is_run_again_has_one_result(project, place):
    project.case("once", ONCE)
    project.write("reruns.py" if place == "host" else "mlcompat_cases/conftest.py", RERUNS)
    plugins = ["-preruns"] if place == "host" else []
    done = project.cli("run", "mlcompat_cases", *plugins, "--target=tiny==1.0", "--results=r.jsonl")
    assert (done.returncode, json.loads((project.root / "r.jsonl").read_text())["outcome"]) == (0, "pass")


VARIABLES = """
import os, tiny
def test_it():
    assert os.environ["PYTEST_RUN_SLOW"] == "1"
    assert "PYTEST_XDIST_WORKER" not in os.environ
"""


@pytest.mark.parametrize(
    "command",
    [
        ["test", "--target=tiny==1.0", "mlcompat_cases"],
        ["run", "--target=tiny==1.0", "mlcompat_cases", "-n1"],
        ["env", "run", "tiny==1.0", "--with=pytest", "--", "python", "-m", "pytest"],
    ],
    ids=lambda command: command[0],
)
def test_the_users_variables_reach_the_target(project, monkeypatch, command):
    project.case("variables", VARIABLES)
    monkeypatch.setenv("PYTEST_RUN_SLOW", "1")
    done = project.cli(*command)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.output


def test_pytests_settings_apply_to_a_command_but_not_to_a_case(project, monkeypatch):
    project.case("settings", "import os, tiny\ndef test_it():\n    assert 'PYTEST_ADDOPTS' not in os.environ")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-x")
    assert project.cli("run", "--target=tiny==1.0", "mlcompat_cases").returncode == 0
    assert project.cli("env", "run", "tiny==1.0", "--", "printenv", "PYTEST_ADDOPTS").stdout == "-x\n"


def write_crashes(folder):
    (folder / "test_import.py").write_text("import os\nos.abort()")
    (folder / "test_then.py").write_text(
        "import os\ndef test_dies(): os.abort()\ndef test_after(): assert os"
    )
    return {"test_import.py": "crash", "test_dies": "crash", "test_after": "pass"}


def test_a_crash_needs_no_name_that_pytest_6_lacks(project):
    project.write("conftest.py", "import pytest\ndel pytest.CollectReport, pytest.TestReport, pytest.Config")
    expected = write_crashes(project.root)
    assert {name: outcome for (name, _), outcome in run_tests(project).outcomes.items()} == expected


def mlcompat(folder, *arguments):
    command = [sys.executable, "-m", "mlcompat", *arguments]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)


@pytest.mark.real
@pytest.mark.parametrize(
    ("version", "plugin", "flags"),
    [
        ("6.2.5", "pytest-rerunfailures==10.1", ["--reruns=2"]),
        ("7.0.1", "flaky==3.7.0", ["--force-flaky"]),
        ("7.4.4", "pytest-retry==1.5.0", ["--retries=2"]),
        ("8.4.2", "flaky==3.8.1", ["--force-flaky"]),
        ("9.0.2", "pytest-rerunfailures==16.1", ["--reruns=2"]),
        ("9.0.2", "pytest-retry==1.7.0", ["--retries=2"]),
    ],
)
def test_real_releases_agree_with_plain_pytest(tmp_path, monkeypatch, version, plugin, flags):
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    (tmp_path / "test_a.py").write_text(UNSTEADY.replace(", tiny", ""))
    python = mlcompat(tmp_path, "env", "build", f"pytest=={version}", f"--with={plugin}").stdout.strip()
    plain = subprocess.run([python, "-m", "pytest", "--junit-xml=plain.xml", *flags], cwd=tmp_path)
    cases = ElementTree.parse(tmp_path / "plain.xml").iter("testcase")
    failed = {case.get("name") for case in cases if case.find("failure") is not None}

    crashes = write_crashes(tmp_path)
    done = mlcompat(tmp_path, "test", f"--target={python}", "--results=r.jsonl", *flags)
    found = by_name(map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines()))
    assert {name: found.pop(name)[0] for name in crashes} == crashes
    assert found == LAST_TRIES
    assert failed == {name for name, (outcome, _) in found.items() if outcome in ("wrong", "error")}
    assert done.returncode == plain.returncode
