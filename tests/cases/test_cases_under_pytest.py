"""A case may use whatever pytest offers, and the tests that run are those that pytest collects."""

import json
import shlex

import pytest
from own_projects import package

ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"
RICH = """
    import unittest, pytest, tiny
    from shared import test_imported

    class Sums(unittest.TestCase):
        def test_add(self):
            self.assertEqual(tiny.add(1, 2), 3)

    @pytest.mark.slow
    @pytest.mark.parametrize("n", range(2))
    def test_fixtures(n, three, capsys):
        print(n)
        assert capsys.readouterr().out == f"{n}\\n" and tiny.add(1, 2) == three

    @pytest.mark.xfail
    def test_marked():
        assert not tiny

    test_made = lambda: test_imported()
"""
NAMES = [
    "test_imported",
    "Sums::test_add",
    "test_fixtures[0]",
    "test_fixtures[1]",
    "test_marked",
    "test_made",
]


@pytest.fixture
def rich(project):
    project.write("mlcompat_cases/conftest.py", "import pytest\n@pytest.fixture\ndef three():\n    return 3")
    project.write("mlcompat_cases/shared.py", ADD.replace("test_add", "test_imported"))
    project.case("rich", RICH)


def run(project, *arguments):
    done = project.cli("run", "mlcompat_cases", "--results=r.jsonl", *arguments)
    done.rows = [json.loads(line) for line in (project.root / "r.jsonl").read_text().splitlines()]
    done.verdicts = {row["test"].partition("::")[2]: row["verdict"] for row in done.rows}
    return done


@pytest.mark.usefixtures("rich")
class TestARichCase:
    def test_all_its_tests_run_and_can_be_recorded(self, project):
        assert run(project, "--target=tiny==1.0").verdicts == dict.fromkeys(NAMES, "passed") | {
            "test_marked": "known"
        }
        assert run(project, "--target=tiny==3.0").verdicts == dict.fromkeys(NAMES, "failed") | {
            "test_marked": "known"
        }
        assert project.cli("record", "rich", "--target=tiny==3.0").returncode == 0
        assert run(project, "--target=tiny==3.0", "-n2").verdicts == dict.fromkeys(NAMES, "known")

    @pytest.mark.slow
    def test_they_can_be_chosen(self, project):
        assert list(run(project, "--target=tiny==1.0", "-m", "slow").verdicts) == NAMES[2:4]
        node = "mlcompat_cases/test_rich.py::Sums::test_add[@tiny==3.0]"
        assert "1 failed in" in project.cli("run", node, "--target=tiny==3.0").stdout
        assert "Fixed in tiny 4.0" in project.cli("bisect", "rich::Sums", "--from=3.0").stdout

    def test_a_shard_builds_only_its_own_target(self, project, monkeypatch, tmp_path):
        targets = ["--target=tiny==1.0", "--target=tiny==4.0"]
        monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
        for number in (1, 2):
            project.cli(
                "run", "mlcompat_cases", *targets, f"--shard={number}/2", f"--results=out/{number}.jsonl"
            )
            assert len(list(tmp_path.glob("cache/envs/*"))) == number
            assert project.cli("report", "out").returncode == (3 if number == 1 else 0)
        assert "12 results" in project.cli("report", "out").stderr


def test_a_test_that_the_source_hides_fails_the_run(project):
    project.write(
        "mlcompat_cases/shared.py", "import unittest\nclass Base(unittest.TestCase):\n    def test_a(s): 1/0"
    )
    project.case("add", f"from shared import Base\n{ADD}")
    done = run(project, "--target=tiny==1.0")
    assert (done.returncode, "Base::test_a" in done.rows[0]["message"]) == (1, True)


def test_a_test_that_a_release_no_longer_makes_is_missed(project):
    code = (
        "import pytest, tiny\n@pytest.mark.parametrize('n', range(5 - tiny.VERSION[0]))\n"
        "def test_n(n):\n    assert tiny"
    )
    project.case("many", code)
    project.cli("record", "many", "--target=tiny==3.0")
    assert run(project, "--target=tiny==4.0").verdicts == {"test_n[0]": "passed", "test_n[1]": "failed"}


def test_a_case_that_cannot_be_imported_fails_with_that_error(project):
    project.case(
        "rich", "import tiny\ntiny.add(1, 2)\nclass TestA:\n    def test_a(self):\n        assert tiny"
    )
    (row,) = run(project, "--target=tiny==2.0").rows
    assert (row["verdict"], row["signature"]) == ("failed", "ValueError: cannot add in <path> at <address>")
    assert "Broke in tiny 2.0" in project.cli("bisect", "rich", "--from=1.0", "--to=2.0").stdout


def test_a_case_uses_its_projects_package_and_settings_but_not_its_options(project):
    settings = (
        '[tool.pytest.ini_options]\npythonpath = ["tools"]\naddopts = "--cov"\nfilterwarnings = ["error"]'
    )
    package(project, more=settings)
    project.write("tools/helper.py", "THREE = 3")
    code = (
        "import warnings, acme, helper\ndef test_it():\n    warnings.warn('old')\n"
        "    assert acme.total(1, 2) == helper.THREE"
    )
    project.case("own", code)
    assert [row["outcome"] for row in run(project, "--target=tiny==1.0", "--target=tiny==3.0").rows] == [
        "pass",
        "wrong",
    ]
    assert "Fixed in tiny 4.0" in project.cli("bisect", "own", "--from=3.0").stdout


def test_a_folder_of_the_project_that_shadows_the_package_is_named(project):
    package(project)
    project.write("src/tiny/__init__.py", "def add(a, b): return a + b")
    project.case("own", "import acme\ndef test_it():\n    assert acme.total(1, 2) == 3")
    assert "src/tiny may shadow tiny" in run(project, "--target=tiny==3.0").stderr


def test_a_conftest_that_is_for_the_host_does_not_stop_a_plain_case(project):
    project.write("conftest.py", "import jinja2")
    project.case("add", ADD)
    done = run(project, "--target=tiny==1.0")
    assert (done.returncode, "runs without the project's conftest.py" in done.stderr) == (0, True)


def test_each_test_is_alone_and_an_imports_thread_is_there(project):
    code = """
        import concurrent.futures, pytest

        POOL, SEEN = concurrent.futures.ThreadPoolExecutor(1), []
        POOL.submit(int).result()

        @pytest.mark.parametrize("n", [1, 2])
        def test_it(n):
            SEEN.append(n)
            assert POOL.submit(len, SEEN).result(timeout=20) == 1
    """
    project.case("threads", code)
    assert run(project, "--target=tiny==1.0").returncode == 0


def test_last_failed(project):
    project.case("add", ADD + "def test_other():\n    assert tiny")
    run(project, "--target=tiny==1.0", "--target=tiny==3.0")
    rows = run(project, "--target=tiny==1.0", "--target=tiny==3.0", "--lf").rows
    assert [(row["test"], row["target"]) for row in rows] == [("test_add.py::test_add", "tiny==3.0")]


def test_ordinary_tests_run_on_the_host_which_is_said_and_is_not_enough(project):
    project.write("test_plain.py", "import jinja2\ndef test_it():\n    assert jinja2")
    project.case("add", ADD)
    both = project.pytest("--target=tiny==1.0")
    assert (both.returncode, "1 ordinary test ran on the host" in both.stdout) == (0, True)
    alone = project.pytest("--target=tiny==1.0", "-k", "plain")
    assert (alone.returncode, "use `mlcompat test`" in alone.stdout) == (5, True)


def test_the_command_of_a_writer_by_reader_cell_runs_that_cell_alone(project):
    code = """
        import pytest, tiny

        @pytest.fixture
        def written(tmp_path):
            (tmp_path / "file").write_text(tiny.__version__)
            return tmp_path

        class TestRead:
            @pytest.mark.skipif(tiny.VERSION < (4,), reason="the reader's business")
            def test_it(self, written):
                assert (written / "file").read_text() == "1.0"
    """
    project.case("cross", code, 'writers = ["tiny==1.0", "tiny==3.0"]')
    rows = run(project, "--target=tiny==4.0").rows
    assert [row["outcome"] for row in rows] == ["pass", "wrong"]
    for row, summary in zip(rows, ["1 passed, ", "1 failed, "], strict=True):
        assert summary in project.cli(*shlex.split(row["command"])[1:]).stdout


def test_the_files_beside_a_case_are_not_looked_at_and_its_package_is_set_up(project):
    project.write("mlcompat_cases/__init__.py", "import os\ndef setup_module():\n    os.environ['UP'] = '1'")
    project.write(
        "mlcompat_cases/conftest.py",
        "import os\ndef pytest_collect_file(file_path):\n"
        "    os.environ['SEEN'] = os.environ.get('SEEN', '') + file_path.name",
    )
    for name in ("one", "two"):
        check = f"assert (os.environ['UP'], os.environ['SEEN'].count('test_')) == ('1', 1), {name!r}"
        project.case(name, f"import os, tiny\ndef test_{name}():\n    {check}")
    verdicts = run(project, "--target=tiny==1.0").verdicts
    assert verdicts == {"test_one": "passed", "test_two": "passed"}
