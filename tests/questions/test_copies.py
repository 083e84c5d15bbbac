"""Each command runs the user's code in a copy, and says so where that did not hold."""

import json
import os
import shlex
import sqlite3
import subprocess
import sys

import pytest
from own_projects import package, run_tests

CACHING = """
    import pathlib, tiny
    def test_sum():
        cache = pathlib.Path(__file__).with_name("sum.txt")
        if not cache.exists():
            cache.write_text(str(tiny.add(1, 2)))
        assert cache.read_text() == "3"
"""
ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"


def names(project):
    return sorted(str(path.relative_to(project.root)) for path in project.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("processes", ["-n1", "-n2"])
def test_no_target_sees_what_another_wrote_in_the_installed_project(project, processes):
    package(project, code=CACHING.replace("test_sum", "check"))
    project.write("test_a.py", "import acme\ndef test_it():\n    acme.check()")
    before = names(project)
    done = run_tests(project, processes, versions=("1.0", "3.0", "4.0"))
    assert [done.outcomes["test_it", v] for v in ("1.0", "3.0", "4.0")] == ["pass", "wrong", "pass"]
    assert names(project) == before


def test_what_the_build_made_is_there_for_each_target_and_not_for_the_user(project):
    package(project, code="")
    backend = project.root / "backend.py"
    backend.write_text(backend.read_text() + "open('src/acme/built.py', 'w').write('VALUE = 1')\n")
    code = "import os, tiny, acme.built\ndef test_it():\n    os.remove(acme.built.__file__)"
    project.write("test_a.py", code)
    assert run_tests(project, versions=("1.0", "4.0")).returncode == 0
    assert not (project.root / "src/acme/built.py").exists()


def test_tests_outside_the_project_run_in_a_copy_too(project):
    file = project.write("../elsewhere/test_a.py", CACHING)
    done = run_tests(project, file, versions=("1.0", "3.0"))
    assert [row["verdict"] for row in done.rows] == ["passed", "failed"]
    assert list(file.parent.iterdir()) == [file]


def test_in_place_runs_in_the_folder_itself(project):
    project.write("test_a.py", CACHING + "    def test_old():\n        assert tiny.VERSION < (4,)")
    done = run_tests(project, "--in-place", versions=("1.0", "4.0"))
    assert (project.root / "sum.txt").read_text() == "3"
    assert "--in-place" in done.rows[0]["command"]
    assert "Find the release" in done.stdout and "--in-place" not in done.stdout


@pytest.mark.parametrize("processes", ["-n1", "-n2"])
def test_every_path_that_is_shown_is_the_users(project, processes):
    code = "import pytest, tiny\n@pytest.mark.parametrize('path', [__file__])\ndef test_it(path):\n"
    file = project.write("tests/test_a.py", code + "    print(path)\n    assert tiny.add(1, 2) == 3")
    project.write("tests/test_b.py", "import tiny\ndef test_other(): assert tiny")
    done = run_tests(project, processes, "-v", file.parent, versions=("1.0", "3.0"))
    assert "/copy-0" not in done.output + json.dumps(done.rows)
    assert f"rootdir: {project.root}\n" in done.stdout and f"\n{file}\n" in done.stdout
    [failed] = [row for row in done.rows if row["outcome"] == "wrong"]
    assert len({row["test"] for row in done.rows}) == 2
    assert project.cli(*shlex.split(failed["command"])[1:]).returncode == 1
    assert {row["test"] for row in run_tests(project, "--lf").rows} == {failed["test"]}


OWN_FLAGS = """
    import pathlib, pytest, tiny

    def pytest_addoption(parser):
        for name in ("--timings", "--data", "--plot-output", "--features"):
            parser.addoption(name)

    def pytest_sessionfinish(session):
        pathlib.Path(session.config.getoption("timings")).write_text(f"{tiny.__version__} {__file__}")
        pathlib.Path("not_named.txt").touch()

    @pytest.fixture(autouse=True)
    def writing(pytestconfig, tmp_path):
        for name in ("data", "plot_output"):
            pathlib.Path(pytestconfig.getoption(name)).mkdir(exist_ok=True)
            pathlib.Path(pytestconfig.getoption(name), "new").touch(exist_ok=name != "data")
        pathlib.Path(pytestconfig.getoption("features")).touch()
        (tmp_path / "kept").touch()
"""


@pytest.mark.parametrize("processes", ["-n1", "-n2"])
def test_reports_arrive_and_nothing_else_does(project, monkeypatch, tmp_path, processes):
    project.write("conftest.py", OWN_FLAGS)
    project.write("pytest.ini", "[pytest]\naddopts = --plot-output=plots\nlog_file = logs/run.log")
    project.write("test_a.py", ADD + "    __import__('logging').warning('logged')")
    project.write("data/labels.csv", "mine")
    timings = project.write("../out/timings.txt", "of an earlier run")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--timings=../out/timings.txt")
    before = names(project)
    flags = ["--data=data", "--features=features.pkl", f"--basetemp={project.root}/temporary"]
    done = run_tests(project, processes, *flags, versions=("1.0", "4.0"))
    assert done.returncode == 0, done.output
    assert timings.read_text() == f"4.0 {project.root}/conftest.py"
    assert "logged" in (project.root / "logs/run.log").read_text()
    folders = ["temporary"] if processes == "-n1" else ["temporary/job-0", "temporary/job-1"]
    new = {"logs/run.log", "plots/new", *(f"{folder}/test_add0/kept" for folder in folders)}
    assert set(names(project)) - set(before) == new
    assert "a test wrote features.pkl in the copy" in done.stderr


def test_an_installed_plugins_report_arrives_though_no_flag_names_it(project, index):
    plugin = "def pytest_unconfigure():\n    open('summary.json', 'w').write('{}')"
    index.publish("summing", "1.0", plugin, day="2020-01-01")
    project.write("test_a.py", ADD)
    assert run_tests(project, "--with=summing", "-p", "summing").returncode == 0
    assert names(project) == ["summary.json", "test_a.py"]


def test_the_log_of_a_run_that_crashed_arrives(project):
    project.write(
        "test_a.py", "import logging, os\ndef test_it():\n    logging.warning('last')\n    os.abort()"
    )
    assert run_tests(project, "--log-file", "run.log").returncode == 1
    assert "last" in (project.root / "run.log").read_text()


@pytest.mark.parametrize("write", ["open('large.bin', 'ab').write(b'x')", "os.system('echo >> large.bin')"])
@pytest.mark.parametrize(
    "command",
    [
        ["test", "--target=tiny==1.0", "--target=tiny==4.0"],
        ["upgrade", "--from=tiny==1.0", "--to=tiny==4.0"],
        ["bisect", "test_a.py", "--package=tiny", "--from=1.0", "--to=3.0"],
    ],
    ids=lambda command: command[0],
)
def test_a_write_to_a_file_too_large_to_copy_gives_no_verdict(project, command, write):
    large = project.write("large.bin", "")
    os.truncate(large, 2 * 10**9)
    project.write("test_a.py", f"import os\n{ADD}    {write}\n    assert os.path.getsize('large.bin') == 2e9")
    done = project.cli(*command)
    assert (done.returncode, "large.bin" in done.stdout, "too large" in done.stdout) == (3, True, True)
    assert large.stat().st_size == 2 * 10**9 + ("system" in write)


@pytest.mark.real
@pytest.mark.parametrize("processes", ["-n1", "-n2"])
def test_real_plugins_reports_name_the_users_files(tmp_path, monkeypatch, processes):
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\naddopts = --cov=acme --cov-report=xml --cov-report=html:cov"
    )
    (tmp_path / "acme.py").write_text("def one():\n    return 1\ndef two():\n    return 2\n")
    (tmp_path / "test_a.py").write_text("import acme\ndef test_1(): acme.one()\ndef test_2(): acme.two()")
    plugins = ["--with=pytest-cov", "--with=pytest-html", "--with=pytest-reportlog"]
    flags = ["--target=pytest==8.4.2", *plugins, processes, "--html=out/r.html", "--report-log=log.jsonl"]
    assert subprocess.run([sys.executable, "-m", "mlcompat", "test", *flags], cwd=tmp_path).returncode == 0
    for name in ("coverage.xml", "cov/index.html", "out/r.html", "out/assets/style.css", "log.jsonl"):
        assert "/copy-0" not in (tmp_path / name).read_text()
    data = sqlite3.connect(tmp_path / ".coverage")
    lines = data.execute("select path, numbits from file join line_bits on id = file_id").fetchall()
    data.close()
    assert lines == [(str(tmp_path / "acme.py"), bytes([0b11110]))]
