"""`mlcompat test`: a project's own suite under real pytest, on tiny wheels."""

import json
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from own_projects import package, run_tests

ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"


def bisect_commands(done):
    return [shlex.split(line)[1:] for line in re.findall("Find the release: (.*)", done.stdout)]


def test_the_suite_runs_with_all_that_pytest_offers(project):
    package(
        project,
        more='[tool.pytest.ini_options]\ntestpaths = ["checks"]\npythonpath = ["tools"]\n'
        'markers = ["slow"]\naddopts = "--strict-markers -m \'not slow\' --builtin"\n'
        'python_classes = "Check*"',
    )
    project.write("tools/helper.py", "THREE = 3")
    project.write(
        "conftest.py",
        'import pytest\npytest_plugins = ["mlcompat.plugin"]\n@pytest.fixture\ndef one():\n    return 1',
    )
    project.write("checks/数 据.txt", "2")
    code = """
        import unittest, pytest, acme
        from helper import THREE

        class CheckSums:
            def test_total(self, one):
                assert acme.total(one, int(open("checks/数 据.txt").read())) == THREE

        class Sums(unittest.TestCase):
            def test_subtests(self):
                for n in (1, 2):
                    with self.subTest(n):
                        self.assertEqual(acme.total(n, 0), n)

        @pytest.mark.slow
        def test_slow():
            assert False

        @pytest.mark.xfail(strict=True)
        def test_expected():
            assert acme.total(1, 2) == 4

        @pytest.fixture
        def spoilt():
            yield
            assert acme.total(0, 0) == 0

        def test_teardown(spoilt):
            assert acme
    """
    project.write("checks/test_all.py", code)
    done = run_tests(project, versions=("1.0", "3.0"))
    by_name = {
        (r["test"].partition("::")[2], r["target"][-3:]): (r["outcome"], r["expected"]) for r in done.rows
    }
    assert by_name == {
        ("CheckSums::test_total", "1.0"): ("pass", True),
        ("Sums::test_subtests", "1.0"): ("pass", True),
        ("test_expected", "1.0"): ("wrong", True),
        ("test_teardown", "1.0"): ("pass", True),
        ("CheckSums::test_total", "3.0"): ("wrong", False),
        ("Sums::test_subtests", "3.0"): ("wrong", False),
        ("test_expected", "3.0"): ("wrong", False),
        ("test_teardown", "3.0"): ("wrong", False),
    }
    assert done.returncode == 1
    assert done.rows[0]["test"] == "checks/test_all.py::CheckSums::test_total"
    assert not list(project.root.rglob("*.egg-info"))


def test_each_change_comes_with_a_command_that_finds_its_release(project):
    package(project)
    code = """
        import pytest, acme, tiny

        def test_breaks():
            assert tiny.VERSION < (3,)

        def test_always():
            assert not acme

        def test_steady():
            assert acme

        @pytest.mark.skipif(tiny.VERSION >= (2,), reason="too new")
        def test_skipped():
            assert acme

        if tiny.VERSION < (4,):
            def test_vanishes():
                assert acme
    """
    project.write("tests/test_it.py", code)
    done = run_tests(project, "-q", "tests", versions=("1.0", "4.0"))
    differing, _, everywhere = done.stdout.partition("Tests that differ")[2].partition("that fail on every")
    assert [line.split(None, 2)[1:] for line in differing.splitlines()[2:5]] == [
        ["pass", "wrong"],
        ["pass", "skipped"],
        ["pass", "not collected"],
    ]
    assert "test_always" in everywhere and "test_always" not in differing and "test_steady" not in differing
    answers = [project.cli(*command).stdout for command in bisect_commands(done)]
    assert [re.search(r"Broke in tiny (\S+)", answer)[1] for answer in answers] == ["3.0", "2.0", "4.0"]


@pytest.mark.parametrize("processes", ["-n1", "-n2"])
def test_a_crash_or_a_hang_costs_one_test(project, processes):
    project.write("test_a_import.py", "import ctypes\nctypes.string_at(0)")
    code = """
        import ctypes, os, time

        def test_1(): assert os
        def test_2_crash(): ctypes.string_at(0)
        def test_3(): assert os
        def test_4_hang(): time.sleep(600)
        def test_5_exit(): os._exit(0)
        def test_6_killed(): os.kill(os.getpid(), 9)
        def test_7(): assert os
    """
    project.write("test_b.py", code)
    done = run_tests(project, "--timeout=5", processes)
    assert {row["test"].rpartition("::")[2]: (row["outcome"], row["signature"]) for row in done.rows} == {
        "test_a_import.py": ("crash", "SIGSEGV in import"),
        "test_1": ("pass", None),
        "test_2_crash": ("crash", "SIGSEGV in test_2_crash"),
        "test_3": ("pass", None),
        "test_4_hang": ("timeout", "timed out in test_4_hang"),
        "test_5_exit": ("crash", "exit status 0 in test_5_exit"),
        "test_6_killed": ("unavailable", None),
        "test_7": ("pass", None),
    }
    assert (len(done.rows), done.returncode) == (8, 1)


def test_failures_of_one_test_that_differ_are_not_taken_for_one(project):
    project.write(
        "test_doc.txt", ">>> from tiny import VERSION\n>>> VERSION[0] != 1\nTrue\n>>> VERSION[0] != 4\nTrue\n"
    )
    code = """
        import subprocess, sys, unittest, pytest, tiny
        OLD = tiny.VERSION < (4,)

        def test_raises():
            with pytest.raises(ZeroDivisionError):
                1 / OLD
            with pytest.raises(ZeroDivisionError):
                1 / (not OLD)

        def test_subprocess():
            code = "import tiny; assert tiny.VERSION < (4,); {}[1]"
            subprocess.run([sys.executable, "-c", code], check=True)

        @pytest.fixture
        def spoilt():
            yield
            assert OLD

        def test_teardown(spoilt):
            assert not tiny

        class Parts(unittest.TestCase):
            def test_subtests(self):
                for n in (1, 4):
                    with self.subTest(n=n):
                        self.assertNotEqual(n, tiny.VERSION[0])

            @unittest.expectedFailure
            def test_expected(self):
                self.fail()
    """
    project.write("test_a.py", code)
    done = run_tests(project, versions=("1.0", "4.0"))
    assert len({(row["test"], row["signature"]) for row in done.rows if row["verdict"] == "failed"}) == 10
    assert [row["verdict"] for row in done.rows if "expected" in row["test"]] == ["known"] * 2
    assert "Tests that fail on every target" not in done.stdout
    (doctest,) = [command for command in bisect_commands(done) if "test_doc" in command[1]]
    assert "Broke in tiny 4.0" in project.cli(*doctest).stdout


def test_a_session_fixture_is_set_up_once_for_each_target(project, tmp_path):
    loads = tmp_path / "loads.txt"
    fixture = f'@pytest.fixture(scope="session")\ndef model():\n    open("{loads}", "a").write("x")'
    project.write("conftest.py", f"import pytest, tiny\n{fixture}")
    for name in "ab":
        project.write(f"test_{name}.py", "def test_1(model): assert 1\ndef test_2(model): assert 1")
    assert run_tests(project, versions=("1.0", "2.0")).returncode == 0
    assert loads.read_text() == "xx"


@pytest.mark.parametrize(
    ("name", "text", "arguments", "status"),
    [
        ("test_b.py", "import tiny\ntiny.missing", [], 1),
        ("test_b.py", "def test_b(:", [], 1),
        ("test_b.py", "import pytest\ndef test_b():\n    pytest.exit('enough', 0)", [], 3),
        ("test_b.py", "import atexit, ctypes\natexit.register(ctypes.string_at, 0)", [], 1),
        ("conftest.py", "import tiny\ntiny.missing", [], 1),
        ("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 1", [], 1),
        ("conftest.py", "def pytest_runtest_setup():\n    __import__('pytest').skip()", [], 5),
        ("conftest.py", "", ["-k", "nothing"], 5),
        ("conftest.py", "", ["--with=nowhere"], 3),
        ("tiny/__init__.py", "def add(a, b): return a + b", [], 3),
    ],
)
def test_neither_the_run_nor_its_report_is_green_about_what_did_not_run(
    project, name, text, arguments, status
):
    project.write("test_a.py", ADD)
    assert run_tests(project).returncode == 0
    project.write(name, text)
    assert run_tests(project, *arguments).returncode == status
    assert project.cli("report", project.root.parent / "results.jsonl").returncode in (1, 3)


def test_asserts_stay_on_whatever_the_environment_says(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    project.write("helper.py", "def check():\n    assert 1 == 2")
    project.write("test_a.py", "import helper\ndef test_a():\n    helper.check()")
    done = run_tests(project, "--target=current", "--assert=plain")
    assert [row["signature"] for row in done.rows] == ["helper.check() > assert 1 == 2"] * 2


def test_shards_of_the_matrix_make_the_whole_and_a_missing_one_is_noticed(project):
    project.write("pyproject.toml", '[tool.mlcompat]\ntargets = ["tiny==1.0", "tiny==4.0"]')
    project.write("test_a.py", ADD)
    jobs = json.loads(project.cli("matrix", "--json").stdout)["include"]
    for number, job in enumerate(jobs):
        assert project.cli("test", *job["args"].split(), f"--results=out/{number}.jsonl").returncode == 0
        assert json.loads((project.root / f"out/{number}.jsonl").read_text())["target"] == job["target"]
    assert project.cli("report", "out").returncode == 0
    half = project.cli("report", "out/0.jsonl")
    assert (half.returncode, "Nothing came from shard 2/2" in half.stdout) == (3, True)


def test_a_killed_run_is_not_green(project, tmp_path):
    code, started = "import time\ndef test_1(): assert time\n", tmp_path / "started"
    project.write("test_a.py", code + f"def test_2():\n    open('{started}', 'w')\n    time.sleep(600)")
    process = project.start("test", "--target=tiny==1.0", "--results=r.jsonl")
    while not (started.exists() and (project.root / "r.jsonl").read_text()):
        assert process.poll() is None
    process.kill()
    process.wait()
    done = project.cli("report", "r.jsonl")
    assert (done.returncode, "did not reach its end" in done.stdout) == (3, True)


def test_fail_on_broke_passes_over_old_failures(project):
    project.write("test_a.py", ADD + "def test_always():\n    assert not tiny")

    def status(version):
        project.cli("test", f"--target=tiny=={version}", "--results=new.jsonl")
        return project.cli("report", "new.jsonl", "--baseline=old.jsonl", "--fail-on=broke").returncode

    project.cli("test", "--target=tiny==1.0", "--results=old.jsonl")
    assert [status("4.0"), project.cli("report", "new.jsonl").returncode, status("3.0")] == [0, 1, 1]
    project.write("test_a.py", "import tiny\ntiny.missing")
    assert status("4.0") == 1
    project.write(
        "test_a.py", "import pytest\ndef test_add():\n    pytest.skip()\ndef test_new():\n    assert pytest"
    )
    assert status("4.0") == 3


def test_junit_xml_and_each_results_own_command(project):
    project.write("sub/test_a.py", ADD)
    done = run_tests(project, "--junit-xml", "junit.xml", "sub", versions=("1.0", "3.0"))
    cases = ElementTree.parse(project.root / "junit.xml").iter("testcase")
    assert [
        (case.get("classname"), case.get("name"), case.find("failure") is not None) for case in cases
    ] == [
        ("sub.test_a", "test_add[@tiny==1.0]", False),
        ("sub.test_a", "test_add[@tiny==3.0]", True),
    ]
    assert [project.cli(*shlex.split(row["command"])[1:]).returncode for row in done.rows] == [0, 1]


def test_last_failed_reruns_on_every_target_what_failed_on_any(project):
    project.write("test_a.py", ADD + "def test_other():\n    assert tiny")
    run_tests(project, versions=("1.0", "3.0"))
    done = run_tests(project, "--lf", versions=("1.0", "3.0"))
    assert done.outcomes == {("test_add", "1.0"): "pass", ("test_add", "3.0"): "wrong"}


def test_it_runs_from_the_root_wherever_it_is_started(project, monkeypatch):
    project.write("pytest.ini", "")
    project.write(
        "tests/test_a.py", "import os, tiny\ndef test_a():\n    assert os.path.exists('pytest.ini')"
    )
    command = [sys.executable, "-m", "mlcompat", "test", "test_a.py", "--target=tiny==1.0"]
    assert subprocess.run(command, cwd=project.root / "tests", capture_output=True).returncode == 0


def test_an_interpreter_without_pytest_is_lent_one_and_gets_nothing(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    before = sorted((tmp_path / "bare").rglob("*"))
    package(project, code="VALUE = 1")
    code = (
        "import importlib.util, acme\ndef test_a():\n"
        "    assert acme and not importlib.util.find_spec('jinja2')"
    )
    project.write("test_a.py", code)
    assert project.cli("test", f"--target={tmp_path / 'bare'}").returncode == 0
    assert sorted((tmp_path / "bare").rglob("*")) == before
