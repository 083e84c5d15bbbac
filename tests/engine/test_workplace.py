"""The copy of the user's files. The target is this Python, so nothing is built."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from mlcompat.engine import copy_plan
from mlcompat.engine.subject import Subject, Suite
from mlcompat.engine.trials import Trials
from mlcompat.engine.workplace import Workplace
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall
from mlcompat.support.settings import Settings


class Program(Subject):
    def __init__(self, workplace, root, command):
        self.workplace, self.folder, self.command = workplace, workplace.of(root), command

    def run(self, target, runner, only):
        ended = runner.command(target, self.command, folder=self.folder)
        return Run.of(Outcome(Kind.ERROR if ended.status else Kind.PASS, detail=ended.output))


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def root(home, monkeypatch):
    (home / "project").mkdir(parents=True)
    monkeypatch.chdir(home / "project")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return home / "project"


@pytest.fixture
def runner(tmp_path):
    with Runner(Settings(cache=tmp_path / "cache"), lambda line: None) as runner:
        yield runner


@pytest.fixture
def twice(root, home, runner):
    """The outcomes of two runs of a shell's line or of Python code. With `kept`, no file may change."""

    def run(shell="", python="", kept=True, at=root):
        before = contents(home)
        command = ["sh", "-ec", shell] if shell else [sys.executable, "-c", textwrap.dedent(python)]
        program = Program(Workplace([at], runner), at, command)
        outcomes = [run.outcome_of() for run in Trials(runner).runs(program, parse_target("current"), 2)]
        assert not kept or contents(home) == before
        return outcomes

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(path, text="mine"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def assert_pass(outcomes):
    assert [outcome.kind for outcome in outcomes] == [Kind.PASS] * 2, outcomes


def assert_not_judged(outcomes, words):
    assert [(o.kind, words in o.detail) for o in outcomes] == [(Kind.UNAVAILABLE, True)] * 2, outcomes


def spoil(folder):
    """It passes only where no earlier run has been."""
    return f"cd {folder}; test ! -e new; grep -q mine labels.csv; echo x > new; echo x > labels.csv"


@pytest.mark.parametrize(
    "change",
    [
        "echo x > a/b/file",
        "rm -r a",
        "chmod 0 a",
        "chmod -x a/b/file",
        "mv a c; mv link a",
        'rm -r a; ln -s "$OUTSIDE" a',
        "rm a/b/file; mkdir a/b/file",
        "mkdir a/new; touch a/new/x; chmod 500 a/new",
        "ln -sfn a/b link",
    ],
)
def test_whatever_a_run_does_is_undone(twice, home, monkeypatch, change):
    write("a/b/file").chmod(0o755)
    Path("link").symlink_to("a")
    monkeypatch.setenv("OUTSIDE", str(write(home / "outside/b/file").parents[1]))
    outcomes = twice(f"find . -printf '%p %m %y %l\\n' | sort; cat a/b/file; {change}")
    assert_pass(outcomes)
    assert outcomes[0].detail == outcomes[1].detail


def test_files_that_do_not_fit_are_read_and_the_small_ones_among_them_are_copied(twice, monkeypatch):
    monkeypatch.setattr(copy_plan, "MAX_BYTES", 2000)
    monkeypatch.setattr(copy_plan, "MAX_ENTRIES", 50)
    for number in range(100):
        write(f"data/{number}.jpg", "pixels" * 10)
    write("data/labels.csv", "mine" * 100)
    assert_pass(twice(f"test $(cat data/*.jpg | wc -c) = 6000; {spoil('data')}"))


@pytest.mark.parametrize("text", ["{home}/elsewhere/data", "../elsewhere/data", "../hop"])
def test_a_link_that_leads_out_leads_to_a_copy(twice, home, text):
    write(home / "elsewhere/data/labels.csv")
    (home / "hop").symlink_to("elsewhere/data")
    Path("data").symlink_to(text.format(home=home))
    assert_pass(twice(spoil("data")))


def test_links_to_a_file_to_nothing_to_a_device_and_upwards(twice, home):
    Path("labels.csv").symlink_to(write(home / "elsewhere/labels.csv"))
    Path("new").symlink_to(home / "elsewhere/absent")
    Path("silence").symlink_to(os.devnull)
    Path("up").symlink_to(home)
    Path("loop").symlink_to("loop")
    assert_pass(twice(f'{spoil(".")}; test ! -e up/x; touch up/x; python -c \'open("silence", "w")\''))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.py", "open('../data/labels.csv')"),
        ("tests/conftest.py", "TOP = Path(__file__).resolve().parents[2]\nDATA = TOP / 'data'"),
        ("a.py", "DATA = os.path.join(os.path.dirname(os.path.dirname(__file__)), 'data')"),
        ("a.py", "DATA = os.path.join('..', 'data')"),
        ("conf/train.yaml", "cache: ../data/not/yet"),
    ],
)
def test_a_folder_beside_the_project_that_it_names_is_copied(twice, home, name, text):
    write(home / "data/labels.csv")
    write(name, text)
    assert_pass(twice(spoil("../data")))


def test_what_the_project_does_not_name_is_not_copied(root, home, runner):
    write(home / "data/private")
    write("tests/conftest.py", "DATA = Path(__file__).parent / 'data'")
    assert (Workplace([root], runner).of(root) / "../data").is_symlink()


def test_variables_lead_into_the_copy(twice, root, monkeypatch):
    write("data/labels.csv")
    write("lib/helper.py", "")
    monkeypatch.setenv("DATA_PATH", str(root / "data"))
    monkeypatch.setenv("PYTHONPATH", f"/absent:{root}/lib")
    assert_pass(twice("python -c 'import helper'; " + spoil('"$DATA_PATH"')))


@pytest.fixture
def linked(home, monkeypatch):
    monkeypatch.setattr(copy_plan, "MAX_BYTES", 1000)
    write(home / "project/models/large.bin", "weights" * 1000)
    write(home / "project/.venv/pyvenv.cfg")
    write(home / "project/.venv/lib/module.py", "")
    write(home / "beside/deep/labels.csv")


@pytest.mark.parametrize(
    "code",
    [
        "open('models/large.bin', 'w')",
        "os.open('models/large.bin', os.O_RDWR)",
        "os.truncate('models/large.bin', 0)",
        "open(os.path.realpath('models/large.bin') + '.cache', 'w')",
        "open('.venv/lib/new.py', 'x')",
        "os.makedirs('../beside/deep/new')",
        "os.remove('../beside/deep/labels.csv')",
        "os.rename('../beside/deep/labels.csv', 'moved')",
        "shutil.rmtree('../beside/deep')",
        "import sqlite3; sqlite3.connect('../beside/new.db')",
        "subprocess.run([sys.executable, '-c', 'open(\"models/large.bin\", \"w\")'])",
    ],
)
def test_python_cannot_write_through_a_link(twice, linked, code):
    assert_not_judged(twice(python=f"import os, shutil, subprocess, sys; {code}"), "was stopped")


@pytest.mark.parametrize(
    "line", ["echo x >> models/large.bin", "touch .venv/lib/new.py", "echo x > ../beside/deep/labels.csv"]
)
def test_another_programs_write_through_a_link_is_seen(twice, linked, line):
    assert_not_judged(twice(line, kept=False), "changed during the run")


def test_reading_replacing_and_importing_through_links_is_fine(twice, linked):
    code = """
        import os, sys
        assert open("models/large.bin").read(7) == "weights" and open("../beside/deep/labels.csv").read()
        open("models/new", "w").close()
        os.replace("models/new", "models/large.bin")
        os.makedirs("../beside/deep", exist_ok=True)
        sys.path.append(".venv/lib")
        import module
    """
    assert_pass(twice(python=code))


def test_other_work_beside_the_project_does_not_matter(twice, linked, home):
    assert_pass(twice(f"echo x > '{home}/beside/deep/labels.csv'", kept=False))


def test_past_the_limit_a_folder_is_linked_and_guarded(twice, monkeypatch):
    monkeypatch.setattr(copy_plan, "MAX_ENTRIES", 3)
    for name in "abcde":
        write(f"data/{name}/labels.csv")
    assert_pass(twice("test ! -e data/new; cat data/*/labels.csv > data/new"))
    assert_not_judged(twice(python="open('data/e/new', 'w')"), "was stopped")


@pytest.mark.parametrize("folder", ["project", "project/inner", "tree"])
def test_git_works_and_the_repository_stays_as_it_is(twice, home, monkeypatch, folder):
    for name in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{name}_NAME", "a")
        monkeypatch.setenv(f"GIT_{name}_EMAIL", "a@example.com")
    write("inner/file")
    start = "git init -q; git add .; git commit -qm first; git worktree add -q ../tree"
    subprocess.run(["sh", "-ec", start], check=True)
    line = 'test "$(git log --format=%s)" = first; test -z "$(git status -s)"; echo x > new; git add new'
    assert_pass(twice(f"{line}; git commit -qm second; git gc -q", at=home / folder))


def test_no_run_sees_bytecode_of_a_source_that_another_rewrote(twice):
    write("settings.py", "VALUE = 1")
    code = """
        import importlib, os, settings
        assert settings.VALUE == 1 and not os.path.exists("__pycache__/compiled.nbc")
        status = os.stat("settings.py")
        for value in (2, 1):
            with open("settings.py", "w") as file:
                file.write(f"VALUE = {value}")
            os.utime("settings.py", ns=(status.st_atime_ns, status.st_mtime_ns))
            if value == 2:
                os.remove(settings.__cached__)
                importlib.reload(settings)
        open("__pycache__/compiled.nbc", "w")
    """
    assert_pass(twice(python=code))


def test_a_file_that_the_user_edits_meanwhile_is_not_taken_for_the_same(twice, root):
    write("data.txt")
    first, second = twice(f"echo x > data.txt; echo edited > '{root}/data.txt'", kept=False)
    assert (first.kind, second.kind, "data.txt was edited" in second.detail) == ("pass", "unavailable", True)


def test_a_test_with_a_path_in_its_name_is_named_and_found_by_the_users_path(home, runner):
    root = home / "项目"
    code = "import pytest\n@pytest.mark.parametrize('path', [__file__, 'other'])\ndef test_it(path): assert 0"
    file = write(root / "test_it.py", code)
    write(root / "pytest.ini", "[pytest]\nparametrize_long_str_id_strategy = legacy")
    place = Workplace([root], runner)
    suite = Suite(SuiteCall(place.of(root), place.of(root), []), place)
    name = f"test_it.py::test_it[{ascii(str(file))[1:-1]}]"
    run = Trials(runner).run(suite, parse_target("current"), [name])
    assert (list(run.outcomes), run.tests) == ([name], [name])
    assert str(runner.folder) not in run.outcomes[name].detail
