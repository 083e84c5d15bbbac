"""No command loses a file of the user's, and none leaves stale results after a run that died."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from model_files import onnx

from mlcompat.cli import main
from mlcompat.output import places as outputs
from mlcompat.output.places import Output
from mlcompat.questions.bundle import running
from mlcompat.support.errors import UsageError

RELEASED = Path(__file__).parents[1] / "released"
STORED = RELEASED / "2900ebd"
ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"
TARGET = "--target=tiny==1.0"
PYTEST = ("pytest", "-pmlcompat.plugin", "mlcompat_cases")
RUNS = {
    "test": ("mlcompat", "test", "test_a.py"),
    "run": ("mlcompat", "run", "mlcompat_cases"),
    "pytest": PYTEST,
}
REPORT = ("mlcompat", "report", RELEASED / "f19752e/results.jsonl")
CHECK = ("mlcompat", "check", "m.onnx")
#: Each command's outputs, with a file of that kind.
FLAGS = {
    **{f"{name} --results": ((*run, TARGET), "results.jsonl") for name, run in RUNS.items()},
    **{f"{name} --junit-xml": ((*run, TARGET), "junit.xml") for name, run in RUNS.items()},
    "report --html": (REPORT, "report.html"),
    "report --markdown": (REPORT, "report.md"),
    "check --html": (CHECK, "check.html"),
    "check --markdown": (CHECK, "check.md"),
    "upgrade --write": (
        ("mlcompat", "upgrade", "--from=old.txt", "--to=new.txt", "--no-project"),
        "constraints.txt",
    ),
}
KINDS = {
    "results.jsonl": outputs.RESULTS,
    "junit.xml": outputs.JUNIT_XML,
    "report.html": outputs.REPORT_PAGE,
    "report.md": outputs.REPORT_MARKDOWN,
    "check.html": outputs.CHECK_PAGE,
    "check.md": outputs.CHECK_MARKDOWN,
    "constraints.txt": outputs.CONSTRAINTS,
}
#: The user's own files, which look much like those.
LOOKALIKES = {
    "results.jsonl": '{"schema": 1, "test": "mine", "label": 1}\n',
    "junit.xml": '<?xml version="1.0"?>\n<project><testsuite/></project>',
    "report.html": "<!doctype html>\n<title>mlcompat, and why we use it</title>",
    "report.md": "# mlcompat: our notes\n",
    "check.html": "<!DOCTYPE html>\n<title>Models</title>",
    "check.md": "# mlcompat check\n\nHow we run it.\n",
    "constraints.txt": "# Constraints\ntiny==1.0\n",
}


@pytest.fixture
def project(project):
    project.write("pytest.ini", "[pytest]\ntestpaths = test_a.py\n")
    project.write("test_a.py", ADD)
    project.case("add", ADD)
    project.write("old.txt", "tiny==1.0")
    project.write("new.txt", "tiny==3.0")
    (project.root / "m.onnx").write_bytes(onnx())
    return project


@pytest.fixture
def earlier(project):
    """The outputs of an earlier run, and the flags that name them."""
    for name in ("results.jsonl", "junit.xml"):
        shutil.copy(STORED / name, project.root)
    return ["--results=results.jsonl", "--junit-xml=junit.xml"]


def call(project, module, *arguments):
    return project.cli(*arguments, module=module)


def files_in(folder):
    paths = [path for path in folder.rglob("*") if not {"__pycache__", ".pytest_cache"} & set(path.parts)]
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def is_replaceable(path, kind):
    try:
        Output("--out", path, kind).check()
    except UsageError:
        return False
    return True


@pytest.mark.parametrize("name", FLAGS)
def test_a_file_of_another_kind_is_refused_before_any_work(project, index, name):
    (command, stored), flag = FLAGS[name], name.split()[1]
    project.write("my 文件", LOOKALIKES[stored])
    before, requests = files_in(project.root), len(index.requests)
    done = call(project, *command, f"{flag}=my 文件")
    assert done.returncode == (4 if name.startswith("pytest") else 2)
    (message,) = done.output.strip().splitlines()
    assert f"{flag} does not replace" in message
    assert (files_in(project.root), len(index.requests)) == (before, requests)


@pytest.mark.parametrize("name", FLAGS)
def test_a_file_of_an_earlier_release_is_replaced_by_one_of_its_kind(project, name):
    (command, stored), flag = FLAGS[name], name.split()[1]
    path = project.root / stored
    path.write_bytes((STORED / stored).read_bytes() + b"\nstale")
    done = call(project, *command, f"{flag}={stored}")
    assert done.returncode in (0, 1), done.output
    assert path.read_text()
    assert not path.read_text().endswith("stale")
    assert is_replaceable(path, KINDS[stored])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", KINDS)
def test_a_file_is_of_one_kind_however_it_was_saved(tmp_path, name, encoding):
    (tmp_path / "out").write_text((STORED / name).read_text("utf-8"), encoding, newline="\r\n")
    assert [other for other, kind in KINDS.items() if is_replaceable(tmp_path / "out", kind)] == [name]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", True),
        (b"\xef\xbb\xbf\r\n", True),
        (b'{"sche', True),
        (b'{"schema": 1, "test": "test_a.py::test_', True),
        ((RELEASED / "f19752e/results.jsonl").read_bytes(), True),
        (b'{"acc": 0.93}', False),
        (b'{"acc": 0.9', False),
        (b'{\n  "schema": 1\n}', False),
        (b"[" * 100_000, False),
        (b"\x80\x02weights", False),
        (b"\0" * 2**23 + b"weights", False),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_counts_as_results(tmp_path, content, expected):
    (tmp_path / "out").write_bytes(content)
    assert is_replaceable(tmp_path / "out", outputs.RESULTS) is expected


@pytest.mark.parametrize(
    "wrong",
    [["--shard=3/2"], ["--target=tiny==9.0"], ["--no-such-flag"], ["absent.py"], ["-k", "a and"]],
    ids=str,
)
@pytest.mark.parametrize("name", RUNS)
def test_a_refused_run_leaves_earlier_outputs(project, earlier, name, wrong):
    before = files_in(project.root)
    done = call(project, *RUNS[name], TARGET, *earlier, *wrong)
    assert done.returncode == (4 if name == "pytest" else 2)
    assert files_in(project.root) == before


def test_a_mistyped_test_is_a_refusal_too(project, earlier):
    before = files_in(project.root)
    assert project.cli("test", TARGET, *earlier, "test_a.py::test_mistyped").returncode == 2
    assert files_in(project.root) == before


@pytest.mark.parametrize("name", RUNS)
def test_a_refused_run_makes_no_file_or_folder(project, name):
    before = files_in(project.root)
    done = call(project, *RUNS[name], TARGET, "--results=out/a/r.jsonl", "--junit-xml=out/j.xml", "absent.py")
    assert (done.returncode in (2, 4), files_in(project.root)) == (True, before)


@pytest.mark.parametrize("flag", ["--collect-only", "--fixtures", "--markers"])
@pytest.mark.parametrize("name", ["test", "run"])
def test_a_listing_leaves_earlier_results(project, earlier, name, flag):
    before = files_in(project.root)
    assert call(project, *RUNS[name], TARGET, earlier[0], flag).returncode == 0
    assert files_in(project.root) == before


@pytest.mark.parametrize("death", ["killed", "index fails"])
@pytest.mark.parametrize("name", RUNS)
def test_an_accepted_run_that_dies_leaves_nothing_stale(project, earlier, index, monkeypatch, name, death):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(project.root.parent / "cold"))
    asked, released = threading.Event(), threading.Event()

    def intercept(path):
        asked.set()
        released.wait(60)
        return 500

    index.intercept = intercept
    module, *arguments = RUNS[name]
    process = project.start(*arguments, "--target=tiny==latest", *earlier, module=module)
    assert asked.wait(60)
    if death == "killed":
        process.kill()
    released.set()
    assert process.wait() != 0
    assert [(project.root / name).read_text() for name in ("results.jsonl", "junit.xml")] == ["", ""]


OWN_FLAG = "def pytest_addoption(parser):\n    parser.addoption('{}')"


def test_a_flag_after_the_dashes_is_the_projects_own(project, earlier):
    project.write("conftest.py", OWN_FLAG.format("--results"))
    before = files_in(project.root)
    assert project.cli("test", TARGET, "--", "--results", "results.jsonl").returncode == 0
    assert files_in(project.root) == before


@pytest.mark.parametrize(
    "command",
    [
        (*RUNS["test"], TARGET, "--results=link", "--expected=results.jsonl"),
        (*PYTEST, TARGET, "--results=link", "--expected=results.jsonl"),
        ("mlcompat", "report", "results.jsonl", "--markdown=link"),
        ("mlcompat", "upgrade", "--from=old.txt", "--to=constraints.txt", "--write=./constraints.txt"),
        (*FLAGS["upgrade --write"][0], "--with", "-r", "constraints.txt", "--write=constraints.txt"),
    ],
)
def test_an_input_is_not_replaced_under_any_name(project, earlier, command):
    project.write("conftest.py", OWN_FLAG.format("--expected"))
    shutil.copy(STORED / "constraints.txt", project.root)
    os.link("results.jsonl", "link")
    before = files_in(project.root)
    assert "it is also an input" in call(project, *command).stderr
    assert files_in(project.root) == before


@pytest.mark.parametrize("name", RUNS)
def test_two_outputs_do_not_share_a_file(project, name):
    assert "both name" in call(project, *RUNS[name], TARGET, "--results=out", "--junit-xml=./out").stderr
    assert not (project.root / "out").exists()


@pytest.mark.parametrize(
    ("name", "stream", "words"),
    [
        ("test --results", "/dev/stdout", '{"schema": 1'),
        ("run --results", "/dev/stdout", '{"schema": 1'),
        ("test --junit-xml", "/dev/fd/1", "<testsuites>"),
        ("report --markdown", "-", "mlcompat: Everything"),
        ("report --html", "/dev/stderr", "<title>"),
        ("check --markdown", "/dev/stdout", "# mlcompat check"),
        ("upgrade --write", "/dev/stdout", "# Constraints"),
    ],
)
def test_a_stream_that_the_shell_appends_to_keeps_its_text(project, name, stream, words):
    summary = project.write("summary.md", "An earlier step.\n")
    with summary.open("a") as file:
        subprocess.run(
            [sys.executable, "-m", *FLAGS[name][0], f"{name.split()[1]}={stream}"], stdout=file, stderr=file
        )
    assert summary.read_text().startswith("An earlier step.\n")
    assert words in summary.read_text()


def test_pytests_own_junit_xml_does_not_empty_a_file_behind_a_stream(project):
    summary = project.write("summary.md", "An earlier step.\n")
    with summary.open("a") as file:
        done = subprocess.run(
            [sys.executable, "-m", *RUNS["run"], TARGET, "--junit-xml=/dev/stdout"], stdout=file
        )
    assert (done.returncode, summary.read_text()) == (2, "An earlier step.\n")


@pytest.mark.parametrize("name", ["test --results", "test --junit-xml", "check --html"])
def test_a_pipe_stays_a_pipe(project, name):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        call(project, *FLAGS[name][0], f"{name.split()[1]}=pipe")
        assert KINDS[FLAGS[name][1]].recognises(pipe.read().decode())
    assert Path("pipe").is_fifo()


def test_a_file_that_comes_during_the_run_is_kept(project):
    out = project.root / "out"
    project.write(
        "test_a.py", f"import pathlib\ndef test_it(): pathlib.Path({str(out)!r}).write_text('mine')"
    )
    assert "--junit-xml does not replace" in project.cli("test", TARGET, "--junit-xml=out").stderr
    assert Path("out").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--results=cut.json"], "does not replace"),
        (["--results=/dev/stdout"], "Name a file"),
        (["--results=results.jsonl", "-n", "many"], "Nothing was run"),
    ],
)
def test_a_bundle_that_is_refused_changes_nothing(project, capsys, arguments, words):
    project.write("cut.json", '{"acc": 0.9')
    row = json.loads((STORED / "results.jsonl").read_text())
    project.write("results.jsonl", json.dumps(row | {"verdict": "error"}))
    before = files_in(project.root)
    assert running.main(str(project.root), ["--device=cpu", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert files_in(project.root) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bundle", "mlcompat_cases"], "exists already"),
        (["bundle", "mlcompat_cases/carry"], "is copied into it"),
        (["new", "odd", "--package=other", "--script=test_odd.py"], "does not make a case"),
        (["record", "add", "unknown"], "Nothing says which releases of unknown"),
    ],
)
def test_other_commands_that_are_refused_change_nothing(project, capsys, arguments, words):
    project.write(
        "test_odd.py",
        "import pytest\n@pytest.fixture\ndef written(tmp_path): return tmp_path\ndef test_it(written): pass",
    )
    assert project.cli("record", "add", "--target=tiny==3.0").returncode == 0
    project.case("unknown", ADD, package="unknown")
    before = files_in(project.root)
    assert main(arguments) == 2
    assert words in capsys.readouterr().err
    assert files_in(project.root) == before


def test_record_refuses_the_users_environments_file_before_it_measures(project, index):
    project.write("mlcompat_cases/environments.toml", "staging = 'a'")
    requests = len(index.requests)
    done = project.cli("record", "add", "--target=tiny==latest")
    assert (done.returncode, "environments.toml is not as" in done.stderr) == (2, True)
    assert len(index.requests) == requests
