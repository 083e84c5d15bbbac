"""The cases of a folder share one start of pytest, and none of them can see or spoil another through it."""

import json
import os
import sys
import textwrap

import pytest

from mlcompat.runner.case_sessions import CaseCall, run_test
from mlcompat.runner.trash import Trash

#: Each start of pytest adds a line to the file `starts`.
PLUGIN = """
import os, subprocess, sys, tempfile, threading

def pytest_sessionstart(session):
    with open(os.environ["STARTS"], "a") as file:
        print("started", file=file)
    print("the plugin says hello", file=sys.stderr)
"""
#: At import and in its test, it checks that no other case was here, and then leaves all that it can.
SPOILER = """
    import builtins, os, pathlib, sys, tempfile, pytest

    def spoil(word):
        folders = [pathlib.Path.cwd(), pathlib.Path(tempfile.gettempdir())]
        assert not hasattr(builtins, word) and not hasattr(pytest, word) and word not in os.environ
        assert not any((folder / word).exists() for folder in folders)
        for module in (builtins, pytest):
            setattr(module, word, True)
        os.environ[word] = "1"
        for folder in folders:
            (folder / word).touch()

    spoil("imported")

    def test_it(request, tmp_path, cache):
        spoil("tested")
        config, name = request.config, os.path.basename(__file__)
        assert [module for module in sys.modules if module.startswith("test_")] == [__name__]
        assert [item.nodeid for item in request.session.items] == [f"cases/{name}::test_it"]
        assert config.args == config.option.file_or_dir == [config.invocation_params.args[0]] == [__file__]
        assert config.invocation_params.dir.is_dir()
        assert cache.get("seen", None) is None and not list(tmp_path.parent.glob("*/left"))
        cache.set("seen", name)
        (tmp_path / "left").touch()
"""
PASSES = "def test_it():\n    assert True"


class Cases:
    """Cases that run in this Python, which has the plugin above."""

    def __init__(self, project, runner):
        self.project, self.runner = project, runner
        self.target = runner.environments.target(sys.executable)

    def plugin(self, more=""):
        self.project.write("site/noting.py", PLUGIN + textwrap.indent(more, "    "))
        self.project.write("site/noting-1.dist-info/METADATA", "Name: noting\nVersion: 1")
        self.project.write("site/noting-1.dist-info/entry_points.txt", "[pytest11]\nnoting = noting")

    def run(self, name, code, *, test="test_it", folder="cases", needs=(), timeout=60):
        root = self.project.root
        file = self.project.write(f"{folder}/test_{name}.py", code)
        arguments = (f"--rootdir={root}", f"--confcutdir={root}")
        call = CaseCall(file, arguments, (root / "cases",), needs, (), timeout, plugins=True)
        return run_test(self.runner, self.target, call, test).outcome

    def all_pass(self, code, names="abc"):
        for name in names:
            outcome = self.run(name, code)
            assert outcome.kind == "pass", outcome.detail

    @property
    def starts(self):
        return len((self.project.root / "starts").read_text().splitlines())


@pytest.fixture
def cases(project, runner, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"), prepend=os.pathsep)
    monkeypatch.setenv("STARTS", str(project.root / "starts"))
    cases = Cases(project, runner)
    cases.plugin()
    return cases


def test_cases_share_a_start_and_nothing_else(cases):
    cases.all_pass(SPOILER)
    assert cases.starts == 1


def test_each_case_loads_the_conftest_for_itself(cases, project):
    conftest = """
        import json, os

        def pytest_sessionstart(session):
            with open(os.environ["STARTS"] + ".conftest", "a") as file:
                print(json.dumps([os.getpid(), session.config.args]), file=file)
    """
    project.write("conftest.py", conftest)
    cases.all_pass(SPOILER)
    pids, arguments = zip(
        *map(json.loads, (project.root / "starts.conftest").read_text().splitlines()), strict=True
    )
    assert len(set(pids)) == 3
    assert list(arguments) == [[str(project.root / f"cases/test_{name}.py")] for name in "abc"]


@pytest.mark.parametrize(
    "trace",
    [
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "subprocess.run('sleep 600 &', shell=True)",
        "session.kept = tempfile.TemporaryFile()",
        "tempfile.mkdtemp()",
        "session.config.cache.set('plugin', 1)",
    ],
    ids=["thread", "daemon", "open file", "folder", "cache"],
)
def test_a_start_that_leaves_a_trace_is_not_shared(cases, trace):
    cases.plugin(trace)
    cases.all_pass(PASSES, "a")
    for_one = cases.starts
    cases.all_pass(PASSES, "b")
    assert cases.starts == 2 * for_one


def test_a_case_that_ends_badly_leaves_the_start_to_the_next(cases):
    assert cases.run("crashes", "import os\nos.abort()").signature == "SIGABRT in import"
    assert cases.run("exits", "import os\nos._exit(3)").signature == "exit status 3 in import"
    raised = cases.run("raises", "raise KeyError('no')")
    assert (raised.signature, raised.output.count("the plugin says hello")) == ("KeyError: 'no'", 1)
    assert cases.run("hangs", "import time\ntime.sleep(600)", timeout=1).signature == "timed out in import"
    cases.all_pass(SPOILER, "a")


def test_a_cases_processes_end_before_the_next_case(cases):
    starter = "import os, subprocess\nprocess = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
    cases.all_pass(
        f"{starter}open(os.environ['STARTS'] + '.pid', 'w').write(str(process.pid))\n{PASSES}", "a"
    )
    pid = (cases.project.root / "starts.pid").read_text()
    cases.all_pass(f"import os\ndef test_it():\n    assert not os.path.exists('/proc/{pid}')", "b")
    assert cases.starts == 1


def test_another_folder_has_its_own_settings_and_other_needs_are_checked(cases, project):
    project.write("other/pytest.ini", "[pytest]\npython_functions = check_")
    cases.all_pass(PASSES, "a")
    assert cases.run("b", PASSES, needs=("os.nothing",)).kind == "unsupported"
    cases.all_pass(PASSES, "c")
    assert cases.run("d", PASSES.replace("test_", "check_"), test="check_it", folder="other").kind == "pass"


def test_what_a_conftest_puts_into_the_base_temporary_folder_stays_for_each_test(cases, project):
    conftest = "def pytest_sessionstart(session):\n    session.config._tmp_path_factory.mktemp('data', False)"
    project.write("conftest.py", conftest)
    code = "def test_it(tmp_path):\n    assert (tmp_path.parent / 'data').is_dir()"
    cases.all_pass(code, "aab")


def test_the_trash_frees_a_path_at_once_and_follows_no_link(tmp_path):
    kept, folder, trash = tmp_path / "kept", tmp_path / "folder", Trash(tmp_path)
    (kept / "inner").mkdir(parents=True)
    for _ in range(20):
        (folder / "locked").mkdir(parents=True)
        (folder / "locked" / "link").symlink_to(kept)
        (folder / "locked").chmod(0o500)
        trash.put(folder)
    trash.put(tmp_path / "missing")
    trash.close()
    assert sorted(tmp_path.rglob("*")) == [kept, kept / "inner"]
