"""`mlcompat bisect` names nothing that repeats do not bear out, on tiny wheels."""

import json

import pytest
from tiny_repos import TinyRepo, project_files


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    needs = ["asker", "counter", "teller"]
    for version, month in (("1.0", "2024-01"), ("2.0", "2024-06")):
        for name in (*needs, "lonely"):
            index.publish(name, version, day=f"{month}-01")
        index.publish("gathering", version, requires=needs, day=f"{month}-15")


def bisect(project, package, script, *arguments):
    project.write("repro.py", script)
    done = project.cli("bisect", "repro.py", f"--package={package}", "--json", *arguments)
    return json.loads(done.stdout)


def passing_once(log, condition, run):
    """A script that fails under the condition, but for one run."""
    return f"""
if {condition}:
    with open({str(log)!r}, "a") as log:
        log.write("x")
        assert log.tell() == {run}
"""


@pytest.mark.parametrize(("run", "verdict"), [(5, "unknown"), (6, "found")])
def test_each_side_of_a_release_runs_five_times(project, tmp_path, run, verdict):
    script = "import lonely" + passing_once(tmp_path / "runs", "lonely.VERSION > (2,)", run)
    assert bisect(project, "lonely", script, "--from=1.0")["verdict"] == verdict


def test_a_dependency_is_not_named_on_one_run(project, tmp_path):
    script = "import counter, gathering\ndef check():\n    assert counter.VERSION < (2,)\n"
    script += f"""
if gathering.VERSION < (2,) < counter.VERSION:
    with open({str(tmp_path / "runs")!r}, "a") as log:
        log.write("x")
        if log.tell() == 4:
            raise SystemExit
check()
"""
    answer = bisect(project, "gathering", script, "--from=1.0")
    assert (answer["boundaries"], "flaky" in answer["note"]) == ([], True)


@pytest.mark.slow
def test_dependencies_that_only_need_each_other_are_not_named(project):
    script = (
        "import asker, counter, teller\nassert asker.VERSION == teller.VERSION and counter.VERSION < (2,)"
    )
    (boundary,) = bisect(project, "gathering", script, "--from=1.0")["boundaries"]
    assert (boundary["cause"], boundary["dependencies"]) == ("dependency", ["counter"])


def test_a_commit_is_not_named_on_one_run(project, tmp_path):
    (tmp_path / "clone").mkdir()
    repo = TinyRepo(tmp_path / "clone")
    first = repo.commit("Start", project_files("shaky") | {"src/shaky/__init__.py": "NEW = False"})
    repo.commit("Go on", {"src/shaky/__init__.py": "NEW = True"})
    script = "import shaky" + passing_once(tmp_path / "runs", "shaky.NEW", 5)
    answer = bisect(project, "shaky", script, f"--repo={repo.path}", f"--from={first}")
    assert (answer["verdict"], answer["boundaries"], "flaky" in answer["note"]) == ("unknown", [], True)
