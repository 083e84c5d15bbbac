"""The report names what a run planned and left no result for."""

import json
import re
from pathlib import Path

import pytest
from report_rows import result, sharded, with_contents

from mlcompat.model.results import MAX_LINE, result_from_json
from mlcompat.output.places import RESULTS, Output
from mlcompat.output.results_file import ResultsFile, plan_contents, plan_of_targets


def test_an_incomplete_run_names_the_targets_and_cases_that_are_missing(report):
    def cases(target):
        return [result("test_a", target), result("test_b", target), result(target=target, case="load")]

    one, two = with_contents(cases("torch==1") + cases("torch==2"), cases("torch==3") + cases("torch==4"))
    assert "Missing" not in report(one, two)[1]
    status, out, err = report(one[:4], "--html=r.html", "--markdown=-")
    assert status == 3
    for text in (out, err, Path("r.html").read_text()):
        assert "On torch==2, these cases lack results: load, save (1 of 2)." in text
        assert "Nothing came from torch==3, torch==4, where these cases were planned: load, save." in text
    assert "torch==1" not in err


def test_where_only_the_targets_were_planned_those_are_named(report):
    run = {"shard": "1/2", "planned": 0, "total": 0, "plan": "p", "busy": [1, 2]}
    run["contents"] = plan_of_targets(["torch==2.6.0", "main:uv.lock"])
    assert "Nothing came from main:uv.lock." in report([result(run=run)])[2]


def test_targets_with_other_cases_still_tell_of_the_tests_that_they_share(report):
    first = [result(target="torch==1"), result(target="torch==1", case="old"), result("test_b", "torch==1")]
    [rows] = with_contents([*first, result(target="torch==2"), result("test_b", "torch==2")])
    assert f"of other targets never ran there: {rows[-1]['test']}.\n" in report(rows[:-1])[2]


def own_suite(*targets):
    """The plan of `mlcompat test`, which knows only its targets."""
    plan = {"shard": "1/1", "planned": 0, "total": 0, "plan": "p", "busy": [1]}
    return plan | {"contents": plan_of_targets(targets)}


@pytest.fixture
def results_file(tmp_path):
    file = ResultsFile(Output("--results", tmp_path / "r.jsonl", RESULTS))
    yield file
    file.close()


def test_the_tests_that_a_target_collected_are_named(report, results_file):
    plan, tests = own_suite("torch==1", "torch==2"), [f"a.py::test_{n}" for n in range(9)]
    # Two processes share the target's tests.
    for test, part in [(tests[0], tests[:7]), (tests[7], tests[7:]), (tests[1], tests[:7])]:
        results_file.add(result_from_json(result(test, "torch==1", run=plan)), part)
    _, out, err = report("r.jsonl")
    lacking = ", ".join([*tests[2:7], tests[8]])
    assert f"Results are missing on torch==1. These tests never ran there: {lacking}.\n" in err
    assert "from torch==2. These tests of other targets never ran there: a.py::test_0, " in err
    assert re.findall("^- `(.*)`", out, re.M) == tests
    assert Path("r.jsonl").read_text().count('"tests"') == 2


def test_a_run_that_is_killed_before_its_first_result_leaves_its_plan(report, results_file):
    [[row]] = sharded([result()])
    contents = plan_contents([(row["target"], "save")], [(row["target"], row["test"])])
    results_file.begin(row["run"] | {"contents": contents})
    status, _, err = report("r.jsonl")
    assert status == 3
    assert f"2.6.0, where these cases were planned: save. These tests never ran there: {row['test']}." in err
    assert report("r.jsonl", [row | {"run": row["run"] | {"ended": 0}}])[0] == 0
    results_file.add(result_from_json(row))
    results_file.end(0)
    assert json.loads(Path("r.jsonl").read_text())["run"] == row["run"] | {"contents": contents, "ended": 0}


def test_a_run_with_nothing_to_do_leaves_an_empty_file(results_file, tmp_path):
    results_file.begin(own_suite("torch==1"))
    results_file.end(5)
    assert (tmp_path / "r.jsonl").read_bytes() == b""


def test_no_test_is_called_missing_where_its_file_has_a_result_or_its_shard_ended(report):
    plan = own_suite("a==1", "a==2", "a==3", "a==4") | {"busy": [1, 2]}
    one, two = plan | {"shard": "1/2", "ended": 0}, plan | {"shard": "2/2", "ended": None}
    rows = [result("x.py::test_a", "a==1", run=one), result("y.py::test_b", "a==2", run=one)]
    rows.append(result(target="a==3", outcome="unsupported", run=two) | {"test": "x.py"})
    assert [line for line in report(rows)[2].splitlines() if "a==4" not in line][:-1] == [
        "warning: Shard 2/2 did not reach its end. It got as far as x.py on a==3.",
        "warning: Results may be missing on a==3. "
        "These tests of other targets never ran there: y.py::test_b.",
    ]


def test_results_from_a_pipe_that_lack_a_target_are_not_green(report):
    rows = [
        result(target=target, run=own_suite("torch==1", "torch==2")) for target in ("torch==1", "torch==2")
    ]
    assert report(rows)[0] == 0
    status, _, err = report(rows[:1])
    assert (status, "Nothing came from torch==2." in err) == (3, True)


def test_a_plan_with_very_many_tests_keeps_its_cases():
    tests = (("torch==1", f"{n:0200}") for n in range(MAX_LINE // 200))
    assert plan_contents([("torch==1", "save")], tests) == [{"targets": ["torch==1"], "cases": {"save": 1}}]


def test_a_plan_with_very_many_cases_still_fits_a_line():
    contents = plan_contents(("torch==1", f"{n:0200}") for n in range(MAX_LINE // 200))
    assert contents == [{"targets": ["torch==1"], "cases": {}}]
