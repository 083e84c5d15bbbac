"""`mlcompat.api` gives the commands' answers, and prints nothing."""

import importlib
import inspect
import json
from argparse import ArgumentParser

import pytest
from explain_logs import LOGS

from mlcompat import api

TEST = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"
QUESTIONS = ["test", "upgrade", "bisect", "check", "record", "cases", "matrix", "new", "report"]


@pytest.fixture(autouse=True)
def _prints_nothing(project, capfd):
    yield
    assert capfd.readouterr() == ("", "")


def test_upgrade(project):
    project.write("tests/test_it.py", TEST)
    old, new = project.write("old.txt", "tiny==1.0"), project.write("new.txt", "tiny==3.0")
    said = []
    answer = api.upgrade(old.name, new.name, tests="tests/", progress=said.append)
    assert (answer.verdict, answer.exit_status, answer.culprits[0].last_good) == (
        "breaks",
        1,
        {"tiny": "1.0"},
    )
    assert any("1 failed" in line for line in said)
    done = project.cli("upgrade", "--from=old.txt", "--to=new.txt", "--json", "--", "tests/")
    assert answer.to_json() == json.loads(done.stdout)
    assert api.as_text(answer).endswith(answer.headline) and api.as_markdown(answer).startswith("### ❌")


def test_bisect(project):
    script = project.write("repro.py", "import tiny\ntiny.add(1, 2)")
    answer = api.bisect(script.name, package="tiny", start="1.0", end="2.0")
    assert (answer.verdict, answer.boundaries[0].before, answer.boundaries[0].after) == (
        "found",
        "1.0",
        "2.0",
    )
    done = project.cli("bisect", "repro.py", "--package=tiny", "--from=1.0", "--to=2.0", "--json")
    assert answer.to_json() | {"seconds": 0} == json.loads(done.stdout) | {"seconds": 0}


def test_test_and_report(project):
    project.write("test_it.py", TEST)
    answer = api.test(["tiny==1.0", "tiny==3.0"], results=project.root / "out.jsonl")
    assert (answer.verdict, answer.differing) == ("red", ["test_it.py::test_add"])
    assert [result.outcome for result in answer.results] == ["pass", "wrong"]
    assert api.report("out.jsonl", html="out.html").verdict == "red"
    # The plan names the targets, so that a report can tell which one is missing.
    assert answer.results[0].run["contents"][0]["targets"] == ["tiny==1.0", "tiny==3.0"]


def test_a_message_that_names_the_release_is_one_failure_for_every_question(project):
    project.write(
        "test_it.py", "import tiny\ndef test_it():\n    raise OSError(f'not in {tiny.__version__}')"
    )
    assert api.test(["tiny==1.0", "tiny==4.0"]).differing == []
    assert api.bisect("test_it.py", package="tiny", start="1.0").verdict == "not found"
    assert api.upgrade("tiny==1.0", "tiny==4.0").failing_otherwise == {}


def test_check(project):
    path = project.root / "cut.safetensors"
    path.write_bytes(b"\xff" + bytes(7) + b"{}")
    answer = api.check(path.name)
    assert answer.verdict == "fails"
    assert answer.to_json() == json.loads(project.cli("check", path.name, "--json").stdout)


def test_explain(project):
    printed = json.loads(project.cli("explain", LOGS[0], "--json").stdout)
    assert api.explain(LOGS[0]).to_json() == api.explain(text=LOGS[0].read_text()).to_json() == printed != []
    assert api.explain(text="All is well.").verdict == "not found"


def test_a_new_case_is_recorded_and_listed(project):
    api.new("add", package="tiny", script=project.write("test_add.py", TEST), source="a test")
    assert api.record("add", targets=["tiny==1.0", "tiny==3.0"]).verdict == "done"
    assert [entry["name"] for entry in api.cases("tiny==3.0").to_json()] == ["add"]
    assert [job["target"] for job in api.matrix("tiny==1.0").jobs] == ["tiny==1.0"]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: api.upgrade("gone.txt", "latest"), "Cannot read"),
        (lambda: api.upgrade("tiny==1.0", 2.0), "neither a text nor a path"),
        (lambda: api.test("tiny==1.0", device="gpu"), "--device takes auto, cpu or cuda"),
        (lambda: api.test("tiny==1.0", numprocesses=0), "whole number"),
        (lambda: api.test("tiny==1.0", timeout=-1), "--timeout"),
        (lambda: api.bisect(command=["true"], package="tiny", start=1.0), "neither a text nor a path"),
        (lambda: api.bisect(command=["true"], package="tiny"), "Give the two ends"),
        (lambda: api.check([]), "Give a model"),
        (lambda: api.explain(), "either the path"),
        (lambda: api.matrix(profile="huge"), "huge"),
        (lambda: api.test("https://user:a-long-password@example.com/x"), r"//\*\*\*@example"),
    ],
)
def test_bad_input_raises_one_error(ask, message):
    with pytest.raises(api.UsageError, match=message):
        ask()


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_flag_is_a_keyword(name):
    parser = ArgumentParser()
    importlib.import_module(f"mlcompat.cli.{name}").add_arguments(parser)
    flags = {action.dest for action in parser._actions} - {"help", "json", "as_markdown"}
    assert flags <= inspect.signature(getattr(api, name)).parameters.keys()
