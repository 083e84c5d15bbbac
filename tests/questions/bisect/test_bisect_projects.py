"""`mlcompat bisect` on the tests of a real project."""

import json
import shlex

import pytest
from own_projects import package

TESTS = """
    import pytest, acme, steps
    from helper import LIMIT

    def test_always():
        assert not acme

    def test_steady(one):
        assert one

    @pytest.mark.skipif(steps.VERSION == (3,), reason="not on 3")
    def test_level(one):
        with open("tests/data.txt", "r+") as file:
            assert file.read() == "kept"
            file.write("spoilt")
        assert acme.level() * one < LIMIT

    if __name__ == "__main__":
        pytest.main([__file__])
"""


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    for version in "12345":
        index.publish("steps", version)


@pytest.fixture
def project(project):
    package(
        project,
        more='[tool.pytest.ini_options]\npythonpath = ["tools"]',
        code="import steps\ndef level(): return steps.VERSION[0]",
    )
    project.write("tools/helper.py", "LIMIT = 2")
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef one():\n    return 1")
    project.write("tests/data.txt", "kept")
    project.write("tests/deep/test_it.py", TESTS)
    return project


def bisect(project, *arguments):
    done = project.cli("bisect", "--json", "--package=steps", "--from=1", *arguments)
    done.json = json.loads(done.stdout or "{}")
    done.found = [(b["before"], b["after"], b["untested"]) for b in done.json.get("boundaries", [])]
    return done


@pytest.mark.parametrize("subject", ["tests", "tests/deep/test_it.py", "tests/deep/test_it.py::test_level"])
@pytest.mark.slow
def test_it_follows_the_one_test_that_changed(project, subject):
    done = bisect(project, subject)
    assert done.found == [("1", "2", [])]
    assert "following tests/deep/test_it.py::test_level" in done.stderr
    assert (project.root / "tests/data.txt").read_text() == "kept"
    assert not list(project.root.rglob("__pycache__"))


def test_a_release_where_it_is_skipped_is_not_judged_and_each_side_can_be_run_again(project):
    project.write("tools/helper.py", "LIMIT = 3")
    done = bisect(project, "tests")
    assert done.found == [("2", "4", ["3"])]
    commands = done.json["boundaries"][0]["commands"]
    assert project.cli(*shlex.split(commands[0])[1:]).returncode == 0


def test_a_test_that_is_skipped_at_one_end_is_not_hidden_by_those_that_pass(project):
    done = project.cli("bisect", "tests", "--package=steps", "--from=3")
    assert (done.returncode, "3 cannot be judged: not on 3" in done.stdout) == (3, True)


def test_a_test_that_fails_only_after_another(project):
    code = (
        "import steps\nSEEN = []\ndef test_a():\n    SEEN.append(steps.VERSION[0])\ndef test_b():\n"
        "    assert sum(SEEN) < 4"
    )
    project.write("tests/test_order.py", code)
    assert bisect(project, "tests/test_order.py").found == [("3", "4", [])]


def test_a_file_that_stops_importing(project):
    project.write(
        "tests/test_top.py", "import steps\n[1, 2][steps.VERSION[0] - 1]\ndef test_a():\n    assert steps"
    )
    assert bisect(project, "tests/test_top.py::test_a").found == [("2", "3", [])]


def test_a_mistyped_test_is_wrong_use(project):
    done = bisect(project, "tests/deep/test_it.py::test_levle")
    assert (done.returncode, "test_levle" in done.stderr) == (2, True)


def test_a_script_gets_the_project_that_it_imports(project):
    project.write("scripts/repro.py", "import acme\nassert acme.level() < 4")
    assert bisect(project, "scripts/repro.py").found == [("3", "4", [])]


@pytest.mark.parametrize("subject", [["repro.py"], ["test_shadowed.py"], ["--", "python", "repro.py"]])
def test_a_folder_that_shadows_the_package_is_named(project, subject):
    project.write("steps/__init__.py", "VERSION = (0,)")
    project.write("repro.py", "import steps\nassert steps.VERSION < (2,)")
    project.write("test_shadowed.py", "def test_it():\n    import repro")
    done = bisect(project, *subject)
    assert (done.returncode, "steps/__init__.py shadows steps" in done.json["note"]) == (3, True)
