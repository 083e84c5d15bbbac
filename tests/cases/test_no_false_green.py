"""What did not run is never green, and a fault of the machine is never a release's."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from tiny_index import make_wheel

ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"


def run(project, *arguments):
    """(the run's exit status, its report's)"""
    done = project.cli("run", "mlcompat_cases", "--results=r.jsonl", *arguments)
    return done.returncode, project.cli("report", "r.jsonl").returncode


@pytest.mark.parametrize(
    ("guard", "record"), [("", 'needs = ["fading.save"]'), ("hasattr(fading, 'save') or pytest.skip()", "")]
)
def test_a_feature_that_was_removed(project, index, guard, record):
    if "fading" not in index.projects:
        for version in "123":
            index.publish("fading", version, "if VERSION == (2,):\n    def save(): return 1")
    code = f"import pytest, fading\ndef test_save():\n    {guard}\n    assert fading.save()"
    project.case("save", code, record, package="fading")
    project.cli("record", "save", "--target=fading==2")
    rows = project.pytest(*(f"--target=fading=={n}" for n in "123")).rows
    assert [row["verdict"] for row in rows] == ["skipped", "passed", "failed"]
    assert project.cli("report", "results.jsonl").returncode == 1
    project.cli(*shlex.split(rows[2]["message"].partition("If that is right: ")[2].partition("\n")[0])[1:])
    assert project.pytest("--target=fading==3").rows[0]["verdict"] == "skipped"


def test_a_skip_that_depends_on_the_machine_shows_beside_the_passes(project, monkeypatch):
    code = (
        ADD
        + "import os, pytest\ndef test_card():\n    assert os.environ.get('CARD') or pytest.skip('no card')"
    )
    project.case("add", code, 'machine = ["test_card"]')
    monkeypatch.setenv("CARD", "1")
    project.cli("record", "add", "--target=tiny==1.0")
    monkeypatch.delenv("CARD")
    done = project.pytest("--target=tiny==1.0")
    assert (done.returncode, "add   pass 1, not run 1" in done.stdout) == (0, True)


def test_an_own_case_outside_the_targets(project, index):
    index.publish("second", "1.0")
    project.write("pyproject.toml", '[tool.mlcompat]\ntargets = ["tiny==1.0"]')
    project.case("add", ADD)
    project.case("other", "import second\ndef test_it():\n    assert not second", package="second")
    assert run(project) == (1, 1)
    assert "--target=second==1.0" in project.cli("matrix").stdout
    assert "other is not run" in project.cli("run", "--target=tiny==1.0").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--test=test_add.py::test_add", "--test=test_add.py::test_ad"],
        ["--package=tiny", "--package=tinny"],
    ],
)
def test_a_slip_leaves_no_green_results_behind(project, arguments):
    project.case("add", ADD)
    assert run(project, "--target=tiny==1.0") == (0, 0)
    status, report = run(project, "--target=tiny==1.0", *arguments)
    assert (status != 0, report) == (True, 3)


@pytest.mark.parametrize("flag", ["-n0", "-n2", "--continue-on-collection-errors"])
def test_a_collection_error_is_in_the_results(project, flag):
    project.case("add", ADD)
    project.case("broken", "def test_it(:")
    status, report = run(project, "--target=tiny==1.0", flag)
    assert (status != 0, report) == (True, 3)
    assert "test_broken.py:1: syntax error" in project.cli("report", "r.jsonl").stdout.replace("\\", "")


def test_the_last_result_tells_how_the_run_ended(project):
    project.case("add", ADD)
    project.write("test_plain.py", "def test_it():\n    assert True")
    assert [
        row["run"]["ended"] for row in project.pytest("--target=tiny==1.0", "--target=tiny==4.0").rows
    ] == [None, 0]
    project.write("test_plain.py", "def test_it():\n    assert False")
    assert project.pytest("--target=tiny==1.0").rows[-1]["run"]["ended"] == 1
    assert project.cli("report", "results.jsonl").returncode == 3


@pytest.mark.parametrize("command", [["run", "mlcompat_cases"], ["test", "mlcompat_cases"]])
def test_results_on_a_full_disk(project, command):
    project.case("add", ADD)
    done = project.cli(*command, "--target=tiny==1.0", "--results=/dev/full")
    assert (done.returncode, "No space left on device" in done.output, "Traceback" in done.output) == (
        3,
        True,
        False,
    )


def test_asserts_stay_on_in_the_users_interpreter(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    project.case("off", "import pluggy\ndef test_it():\n    assert not pluggy", package="pluggy")
    assert run(project, "--target=current") == (1, 1)


def test_a_local_build_is_held_to_its_releases_record(project):
    project.case("add", ADD)
    project.cli("record", "add", "--target=tiny==1.0", "--target=tiny==3.0")
    name, data = make_wheel("tiny", "1.0+cpu", "def add(a, b): return 4")
    Path(name).write_bytes(data)
    assert run(project, f"--target={name}") == (1, 1)


def test_k_finds_a_suite_wherever_it_is_installed(project):
    listed = project.cli("run", "--collect-only", "-q", "--offline", "-k", "conformance").stdout.splitlines()
    tests = [line for line in listed if "::" in line]
    assert tests and all(test.startswith("suites/conformance/") for test in tests)


def test_a_writers_files_follow_its_helper(project):
    code = """
        import pytest, helper

        @pytest.fixture
        def written(tmp_path):
            (tmp_path / "file").write_text(helper.TEXT)
            return tmp_path

        def test_read(written):
            assert (written / "file").read_text() == "right"
    """
    project.case("cross", code, 'writers = ["tiny==1.0"]')
    for text, status in (("right", 0), ("wrong", 1)):
        project.write("mlcompat_cases/helper.py", f"TEXT = {text!r}")
        assert project.pytest("--target=tiny==4.0").returncode == status


def test_a_kill_from_outside_is_not_blamed_or_recorded(project):
    code = (
        "import os, tiny\ndef test_it():\n    tiny.VERSION < (4,) or os.kill(os.getpid(), 9)\n    assert tiny"
    )
    record = project.case("big", code)
    done = project.cli("bisect", "big", "--from=1.0")
    assert (done.returncode, "out of memory" in done.stdout) == (3, True)
    assert project.cli("record", "big", "--target=tiny==4.0").returncode == 3
    assert "measured" not in record.read_text()


def test_an_environment_that_is_damaged_during_a_run_is_built_again_before_any_blame(
    project, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    code = """
        import tiny

        def test_damages():
            assert open(tiny.__file__, "a").write("add = None")

        def test_add():
            assert tiny.add(1, 2) == 3
    """
    project.case("add", code, "fresh = true")
    assert [row["outcome"] for row in project.pytest("--target=tiny==1.0").rows] == ["pass", "pass"]


@pytest.mark.parametrize(
    "command", [["pytest_of_the_host"], ["sh", "-c", "pytest_of_the_host"], ["sh", "-c", "absent"]]
)
def test_a_program_from_the_hosts_path_is_not_judged(project, monkeypatch, tmp_path, command):
    program = tmp_path / "pytest_of_the_host"
    program.write_text(f"#!{sys.executable}\ntry:\n    import tiny\nexcept ImportError:\n    pass")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    done = project.cli("bisect", "--package=tiny", "--from=1.0", "--", *command)
    assert (done.returncode, "cannot be judged" in done.stdout, "--with" in done.stdout) == (3, True, True)


@pytest.mark.parametrize("call", ["needy.export()", "needy.load('absent.pt')"])
def test_what_both_ends_lack_is_blamed_on_neither(project, index, call):
    code = (
        "def export():\n    raise ImportError(f'{VERSION} needs onnx')\ndef load(name):\n"
        "    open(name + str(VERSION))"
    )
    for version in "12" if "needy" not in index.projects else "":
        index.publish("needy", version, code)
    project.write("repro.py", f"import needy\n{call}")
    done = project.cli("bisect", "repro.py", "--package=needy", "--from=1", "--json")
    assert (done.returncode, json.loads(done.stdout)["boundaries"]) == (3, [])
    record = project.case("needs", f"import needy\ndef test_it():\n    {call}", package="needy")
    assert project.cli("record", "needs", "--from=1").returncode == 3
    assert "measured" not in record.read_text()


def test_a_cases_missing_input_file_is_no_regression(project):
    project.case(
        "data", "import pathlib\ndef test_it():\n    assert pathlib.Path(__file__).with_name('x').read_text()"
    )
    (row,) = project.pytest("--target=tiny==1.0").rows
    assert (row["verdict"], "which is not there" in row["message"]) == ("error", True)


def test_no_secret_reaches_what_a_run_shows_or_stores(project, index):
    name, data = make_wheel("private", "1.0")
    index.files[name] = data
    url = index.url.replace("//", "//me%40corp.com:hunter2hunter@").removesuffix("simple") + f"files/{name}"
    code = "import os\ndef test_it():\n    print(os.environ['WHERE'])\n    raise OSError(os.environ['WHERE'])"
    project.case("leak", code)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHERE", url)
        shown = [
            project.cli(
                "test",
                "mlcompat_cases",
                "--target=tiny==1.0",
                f"--with=private @ {url}",
                "--results=a.jsonl",
                "--junit-xml=a.xml",
            ),
            project.cli("run", "--target=tiny==1.0", "--results=b.jsonl", "--junit-xml=b.xml"),
            project.cli("record", "leak", "--target=tiny==1.0"),
            project.cli("new", "other", "--package=tiny", f"--with=private @ {url}"),
            project.cli("run", f"--index={url}"),
            project.cli("cases", f"--index={url}"),
        ]
    assert [done.returncode for done in shown] == [1, 1, 0, 2, 2, 2]
    stored = [
        path.read_text() for path in project.root.rglob("*") if path.suffix in (".jsonl", ".xml", ".toml")
    ]
    assert not [text for text in (*stored, *(done.output for done in shown)) if "hunter2" in text]


@pytest.mark.parametrize(
    "script",
    [
        "import sys, tiny\nassert tiny.add(1, int(sys.argv[1])) == 3",
        "import tiny\nif __name__ in ('__main__', 'x'):\n    assert tiny.add(1, 2) == 3",
        "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\nunittest.main()",
    ],
)
def test_a_script_that_would_change_its_meaning_makes_no_case(project, script):
    project.write("repro.py", script)
    assert project.cli("new", "odd", "--package=tiny", "--script=repro.py").returncode == 2
