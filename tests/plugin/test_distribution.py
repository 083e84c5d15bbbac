"""One run spread over shards, processes and remote workers, with tiny wheels."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcompat.cases import shards

TARGETS = [f"--target=tiny=={version}.0" for version in (1, 2, 3, 4)]
CASE = """
import tiny

def test_add():
    assert tiny.add(1, 2) == 3

def test_version():
    assert tiny.VERSION < (9,)
"""
RAISES = "ValueError: cannot add in <path> at <address>"
WRONG = "assert tiny.add(1, 2) == 3"
#: So that 2.0 is a known failure, and 3.0 a regression.
RECORD = f"""
[[measured]]
tests = ["test_add"]
outcome = "pass"
targets = ["tiny==1.0", "tiny==3.0", "tiny==4.0"]

[[measured]]
tests = ["test_add"]
outcome = "error"
signature = "{RAISES}"
targets = ["tiny==2.0"]
"""


@pytest.fixture
def project(project):
    project.case("add", CASE, RECORD)
    return project


def report(project, *runs):
    """(exit status, Markdown, page)"""
    names = [
        project.write(f"part-{n}.jsonl", "".join(json.dumps(row) + "\n" for row in run.rows))
        for n, run in enumerate(runs)
    ]
    done = project.cli("report", *names, "--html=page.html", "--markdown=-")
    return done.returncode, done.stdout, (project.root / "page.html").read_text("utf-8")


def cells(*runs):
    return Counter((row["test"], row["target"], row["outcome"]) for run in runs for row in run.rows)


def built(cache):
    return {json.loads(path.read_text())["target"] for path in cache.glob("envs/*/mlcompat-built.json")}


@given(st.dictionaries(st.text(max_size=3), st.floats(0.01, 1000), min_size=1), st.integers(1, 9))
def test_shards_are_balanced_and_do_not_depend_on_order(costs, count):
    shard_of = shards.assign(costs, count)
    loads = [sum(costs[name] for name in costs if shard_of[name] == k + 1) for k in range(count)]
    assert sum(loads) == pytest.approx(sum(costs.values()))
    assert sum(map(bool, loads)) == min(count, len(costs))
    assert max(loads) - min(loads) <= max(costs.values()) + 0.001 * len(costs)
    assert shards.assign(dict(reversed(costs.items())), count) == shard_of


def test_two_shards_are_the_whole_share_no_environment_and_give_its_report(project, monkeypatch, tmp_path):
    whole, parts = project.pytest(*TARGETS), []
    for k in (1, 2):
        monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / f"cache-{k}"))
        parts.append(project.pytest(*TARGETS, f"--shard={k}/2"))
    assert len(whole.rows) == 8 and cells(*parts) == cells(whole)
    one, two = (built(tmp_path / f"cache-{k}") for k in (1, 2))
    assert len(one) == len(two) == 2 and not one & two
    assert report(project, *parts) == report(project, whole)

    [good] = [part for part in parts if part.returncode == 0]
    status, summary, _ = report(project, good)
    assert status == 3 and "4 of 8 planned results are missing" in summary
    absent = sorted({row["target"] for row in whole.rows} - {row["target"] for row in good.rows})
    assert f"Nothing came from {', '.join(absent)}, where" in summary


@pytest.mark.parametrize("flags", [[], ["-n2"]])
def test_only_the_first_line_lists_what_was_planned(project, flags):
    first, *others = project.pytest(*TARGETS, *flags).rows
    [planned] = first["run"]["contents"]
    assert planned["targets"] == [f"tiny=={n}.0" for n in range(1, 5)]
    assert list(planned["cases"].values()) == [2]
    assert len(others) == 7 and not any("contents" in row["run"] for row in others)


def test_a_run_that_stopped_early_is_incomplete(project):
    summary = report(project, project.pytest(*TARGETS, "-x"))[1]
    assert "The run stopped after 5 of 8" in summary
    assert "On tiny==3.0, these cases lack results" in summary and "(1 of 2)" in summary


def test_the_reports_command_reproduces_the_failure(project):
    summary = report(project, project.pytest(*TARGETS))[1]
    [command] = re.findall("reproduce: `mlcompat (.*)`", summary)
    done = project.cli(*shlex.split(command))
    assert "1 failed" in done.stdout and WRONG in done.stdout


def test_package_selects_its_tests(project):
    project.case("other", "import iniconfig\n\ndef test_a():\n    assert iniconfig\n", package="iniconfig")
    done = project.pytest("--target=current", "--package=iniconfig", TARGETS[0])
    assert [row["package"] for row in done.rows] == ["iniconfig"]


def test_the_matrix_settles_latest_once_for_all_jobs(project):
    project.write("pyproject.toml", '[tool.mlcompat]\ntargets = ["tiny==1.0", "tiny==2.0"]\n')
    [job] = json.loads(project.cli("matrix", "--latest", "--json").stdout)["include"]
    assert job["args"] == "--target=tiny==4.0 --shard=1/1"
    assert "2 passed" in project.cli("run", *job["args"].split()).stdout


@pytest.mark.slow
def test_the_scheduled_job_bisects_what_newly_fails(project):
    project.pytest(*TARGETS)
    script = Path(__file__).parents[2] / ".github/bisect_failures.py"
    done = subprocess.run([sys.executable, script, "results.jsonl"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "## add on tiny==3.0" in done.stdout and RAISES in done.stdout and WRONG in done.stdout


@pytest.mark.parametrize("processes", ["-n0", "-n2"])
def test_junit_xml_carries_target_and_signature(project, processes):
    project.pytest(*TARGETS, processes, "--junit-xml=junit.xml")
    found = {}
    for case in ElementTree.parse(project.root / "junit.xml").iter("testcase"):
        facts = {fact.get("name"): fact.get("value") for fact in case.iter("property")}
        states = [child.tag for child in case if child.tag in ("skipped", "failure", "error")]
        found[case.get("name")] = facts["target"], facts["outcome"], facts["signature"], states
    assert len(found) == 8
    assert found["test_add[@tiny==1.0]"] == ("tiny==1.0", "pass", "", [])
    assert found["test_add[@tiny==2.0]"] == ("tiny==2.0", "error", RAISES, ["skipped"])
    assert found["test_add[@tiny==3.0]"] == ("tiny==3.0", "wrong", WRONG, ["failure"])


def test_mlcompat_run_collects_the_same_under_xdist(project):
    project.write("test_of_the_project.py", "def test_unrelated():\n    assert False\n")
    assert "1 failed, 6 passed, 1 xfailed" in project.cli("run", *TARGETS, "-n2").stdout


def test_remote_workers_over_loopback(project, tmp_path):
    whole, specs, homes = project.pytest(*TARGETS), [], [tmp_path / "one", tmp_path / "two"]
    for home in homes:
        # As on another machine: a copy of the project, and a cache of its own.
        shutil.copytree(project.root, home / "project")
        variables = {**os.environ, "MLCOMPAT_CACHE": str(home / "cache"), "PYTHONUNBUFFERED": "1"}
        server = project.start("127.0.0.1:0", module="execnet.script.socketserver", env=variables)
        port = re.search(r"'127.0.0.1', (\d+)", server.stdout.readline())[1]
        specs.append(f"--tx=socket=127.0.0.1:{port}//chdir={home / 'project'}")
    spread = project.pytest(*TARGETS, "-d", *specs)
    assert "1 failed, 6 passed, 1 xfailed" in spread.stdout, spread.output
    one, two = (built(home / "cache") for home in homes)
    assert one and two and not one & two and len(one | two) == 4
    assert report(project, spread) == report(project, whole)
