"""`test` as a maintainer's matrix: ranges, Pythons, the packages beside a release, and a short answer."""

import json
import os
import subprocess

import pytest
from own_projects import package, run_tests
from tiny_index import make_wheel
from uv import find_uv_bin

from mlcompat import api
from mlcompat.engine.evidence import name_in, renamed_tests
from mlcompat.engine.second_try import is_no_worse
from mlcompat.envs import python_search
from mlcompat.envs.manager import Environments
from mlcompat.envs.projects.additions import read_additions
from mlcompat.envs.solver import Unsolvable
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.questions.asking import settings_for
from mlcompat.runner.pytest_plugins import advice_for
from mlcompat.support.settings import load_settings

needs_two_pythons = pytest.mark.skipif(
    not all(map(python_search.installed, ("3.11", "3.12"))), reason="needs Python 3.11 and 3.12"
)


@pytest.fixture(scope="module", autouse=True)
def _packages(index):
    for version in ("1.0", "1.1", "1.1.1", "1.2rc1", "2.0"):
        index.publish("mx-range", version)
    index.publish("mx-range", "2.0.1", yanked=True)
    index.publish("mx-range", "2.1", tag="cp27-cp27m-win32")
    index.publish("mx-new", "1.0")
    index.publish("mx-patch", "1.1.0")
    index.publish("mx-patch", "1.1.1", python=">=3.12")
    index.publish("mx-new", "2.0", python=">=3.12")
    index.publish("mx-helper", "1.0", "raise ImportError('built for another NumPy')", day="2023-01-01")
    for number in (2, 3, 4):
        index.publish("mx-helper", f"{number}.0", day=f"2025-0{number}-01")
    index.publish("mx-hub", "1.0", requires=["mx-helper"], day="2024-01-01")
    index.publish("mx-hub", "2.0", "def added(): pass", requires=["mx-helper>=3"], day="2025-06-01")
    for name in ("mx-docs", "mx-gpu", "mx-check"):
        index.publish(name, "1.0")


def labels(*specs):
    return list(map(str, Environments(load_settings(), lambda line: None).targets(specs)))


def lock(*pins):
    command = [
        find_uv_bin(),
        "lock",
        "--quiet",
        "--no-cache",
        f"--default-index={os.environ['PIP_INDEX_URL']}",
    ]
    subprocess.run([*command, *(f"--upgrade-package={pin}" for pin in pins)], check=True)


def test_a_range_is_the_newest_patch_of_each_minor_release(project):
    assert labels("mx-range>=1.1") == ["mx-range==1.1.1", "mx-range==2.0"]
    assert labels("mx-range==1.1.*", "mx-range~=1.1", "mx-range==1.0") == ["mx-range==1.1.1", "mx-range==1.0"]
    assert labels("mx-range>=1, <2,mx-new==1.0") == [f"mx-range=={v},mx-new==1.0" for v in ("1.0", "1.1.1")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["test", "--target=mx-range>5"], "no final release in the range >5"),
        (["test", "--target=mx-range>=x"], "is not a range"),
        (["test", "--target=mx-range==1.0", "--python=3"], "is not a Python"),
        (["test", "--target=current", "--python=3.11"], "has its own Python"),
        (["env", "run", "mx-range>=1", "--", "true"], "one target is needed here"),
    ],
)
def test_wrong_use(project, arguments, words):
    done = project.cli(*arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.output


@needs_two_pythons
def test_python_is_a_second_axis(project):
    project.write("test_it.py", "import mx_new, sys\ndef test_it(): assert sys.version_info[1] == 12")
    jobs = api.matrix("mx-new>=1", pythons=["3.11", "3.12"]).jobs
    expected = ["mx-new==1.0,python==3.11", "mx-new==1.0,python==3.12", "mx-new==2.0,python==3.12"]
    assert sorted(job["target"] for job in jobs) == expected
    done = project.cli("test", "--target=mx-new>=1", "--python=3.11", "--python=3.12", "--results=r.jsonl")
    assert (
        "left out: mx-new==2.0 on 3.11" in done.stderr and f"red: tests fail on {expected[0]}." in done.stdout
    )
    rows = map(json.loads, (project.root / "r.jsonl").read_text().splitlines())
    assert {row["release"]: row["outcome"] for row in rows} == dict(
        zip(expected, ["wrong", "pass", "pass"], strict=True)
    )


def test_each_python_takes_the_newest_patch_that_runs_there(project):
    jobs = api.matrix("mx-patch>=1", pythons=["3.11", "3.12"], test=True).jobs
    assert sorted(job["target"] for job in jobs) == [
        "mx-patch==1.1.0,python==3.11",
        "mx-patch==1.1.1,python==3.12",
    ]


def test_a_local_wheel_says_which_pythons_it_is_for(project):
    name, data = make_wheel("mx-local", "1.0", python=">=3.12")
    (project.root / name).write_bytes(data)
    settings = settings_for({"find_links": str(project.root)})
    release = Environments(settings, lambda line: None).index.get("mx-local", "1.0")
    assert (release.runs_on("3.11"), release.runs_on("3.12")) == (False, True)


def test_a_long_conflict_is_still_a_conflict(project, index):
    for number in range(1, 41):
        index.publish("mx-tied", f"{number}.0", requires=[f"mx-knot=={number}.0"])
        index.publish("mx-knot", f"{number}.0")
    index.publish("mx-knot", "0.1")
    environments = Environments(load_settings(), lambda line: None)
    with pytest.raises(Unsolvable):
        environments.plan(environments.target("mx-knot==0.1").needing(["mx-tied"], cuda=False))


@needs_two_pythons
def test_targets_share_a_python_in_every_shard(project):
    project.write("test_it.py", "import mx_new\ndef test_it(): pass")
    answer = api.test("mx-new>=1", shard="1/2")
    assert [(str(target), beside.python) for target, beside in answer.beside.items()] == [
        ("mx-new==1.0", "3.12")
    ]


def test_a_release_is_not_red_for_the_dependencies_of_its_date(project):
    project.write("test_it.py", "import mx_hub, mx_helper\ndef test_it(): pass")
    done = run_tests(project, name="mx-hub", versions=["1.0"])
    assert (done.returncode, done.outcomes) == (0, {("test_it", "1.0"): "pass"})
    assert "today's dependencies, since it fails with those of 2024-01-01" in done.stdout
    assert project.cli("report", project.root.parent / "results.jsonl").returncode == 0


def test_a_failure_that_needs_an_earlier_test_is_tried_again_with_it(project):
    code = "import mx_hub\nseen = []\ndef test_1(): seen.append(1)\ndef test_2(): seen[0]; import mx_helper"
    project.write("test_it.py", code)
    assert run_tests(project, name="mx-hub", versions=["1.0"]).returncode == 0


def test_a_failure_that_turns_into_a_skip_is_not_cured():
    def run(*kinds):
        return Run({f"t{n}": Outcome(Kind(kind)) for n, kind in enumerate(kinds)}, modules={"a": ["a"]})

    assert is_no_worse(run("error", "error"), run("pass", "error"))
    assert not is_no_worse(run("error", "error"), run("pass", "unsupported"))


def test_ids_that_a_newer_pytest_numbers_differently_are_the_same_test():
    old, new = (Run({name: Outcome(Kind.PASS)}, [name]) for name in ("a.py::t[2.40]", "a.py::t[2.4_0]"))
    assert renamed_tests(old, new) == {"a.py::t[2.40]"}
    assert name_in(new, "a.py::t[2.40]") == "a.py::t[2.4_0]"


def test_its_own_fault_stays_red_beside_todays_dependencies(project):
    project.write("test_it.py", "def test_it(): from mx_hub import added")
    done = run_tests(project, name="mx-hub", versions=["1.0"])
    assert (done.returncode, "as of 2024-01-01, also fails with today's" in done.stdout) == (1, True)


def test_a_pass_by_chance_does_not_clear_a_release(project, tmp_path):
    log = f"pathlib.Path({str(tmp_path / 'log')!r})"
    project.write(
        "test_it.py",
        f"import mx_hub, pathlib\ndef test_it(): was = {log}.exists(); {log}.touch(); assert was",
    )
    assert run_tests(project, name="mx-hub", versions=["1.0"]).returncode == 1


class TestOwnLock:
    SHOWS = """
    import importlib.metadata as m, mx_hub
    def test_it(): print("HAS", *sorted(f"{d.name}={d.version}" for d in m.distributions() if "mx" in d.name))
    """

    @pytest.fixture(autouse=True)
    def _locked(self, project):
        project.write(
            "pyproject.toml",
            """
            [project]
            name = "app"
            version = "1"
            requires-python = "==3.11.*"
            dependencies = ["mx-hub"]
            optional-dependencies = {gpu = ["mx-gpu"]}
            [dependency-groups]
            test = ["mx-check"]
            docs = ["mx-docs"]
            """,
        )
        lock("mx-hub==1.0", "mx-helper==2.0")
        project.write("test_it.py", self.SHOWS)

    def installed(self, project, *arguments):
        done = project.cli("test", "-s", *arguments)
        assert done.returncode == 0, done.output
        self.output = done.output
        return [
            line.partition("HAS ")[2].replace("mx-", "") for line in done.stdout.splitlines() if "HAS" in line
        ]

    def test_other_packages_keep_their_pins_or_move_the_least(self, project):
        both = ["check=1.0 helper=2.0 hub=1.0", "check=1.0 helper=3.0 hub=2.0"]
        assert self.installed(project, "--target=mx-hub>=1") == both
        assert (
            "dependencies as in uv.lock" in self.output and "than uv.lock has: mx-helper==3.0" in self.output
        )
        assert self.installed(project, "--target=mx-hub==2.0", "--no-lock") == [
            "check=1.0 helper=4.0 hub=2.0"
        ]

    def test_extras_and_groups_are_chosen_as_in_uv(self, project):
        assert self.installed(project, "--target=uv.lock") == ["check=1.0 gpu=1.0 helper=2.0 hub=1.0"]
        flags = ["--group=docs", "--extra=gpu", "--no-group=test"]
        expected = "docs=1.0 gpu=1.0 helper=2.0 hub=1.0"
        assert self.installed(project, "--target=uv.lock", "--target=mx-hub==1.0", *flags) == [expected] * 2

    def test_upgrade_and_bisect_keep_them_too(self, project):
        project.write(
            "test_it.py", "import mx_hub, mx_helper\ndef test_it(): assert mx_helper.VERSION < (4,)"
        )
        answer = api.upgrade("mx-hub==1.0", "mx-hub==2.0")
        assert (answer.verdict, answer.proposal["mx-helper"]) == ("safe", "3.0")
        assert api.bisect("test_it.py", package="mx-hub", start="1.0").verdict == "not found"


def added(project, **flags):
    environments = Environments(settings_for(flags), lambda line: None)
    try:
        return read_additions([], environments, project=project.root).local
    finally:
        environments.layers.clear()


def test_docs_are_left_out_also_where_dev_includes_them(project):
    extras = 'optional-dependencies = {dev = ["acme[docs,fast]"], docs = ["a"], fast = ["b"]}\n'
    groups = '[dependency-groups]\ndev = ["c", {include-group = "notebooks"}]\nnotebooks = ["d"]\n'
    package(project, more=extras + groups)
    assert added(project).requires == ("b", "c")
    assert added(project, all_extras=True, all_groups=True).requires == ("a", "b", "c", "d")
    assert added(project, no_default_groups=True, extras="Docs").requires == ("a",)


@pytest.mark.parametrize(("name", "head"), [("pixi.toml", ""), ("pyproject.toml", "tool.pixi.")])
def test_pixis_pypi_tables_are_read(project, name, head):
    project.write(
        name,
        f"""
        [{head}pypi-dependencies]
        a = ">=1"
        [{head}feature.tests.dependencies]
        from-conda = "*"
        [{head}feature.tests.pypi-dependencies]
        b = {{version = "*", extras = ["x"], index = "https://example.com/simple"}}
        [{head}feature.tests.target.win-64.pypi-dependencies]
        c = "*"
        [{head}feature.lint.pypi-dependencies]
        d = "*"
        [{head}feature.lint.pypi-options]
        extra-index-urls = ["https://example.com/nightly"]
        """,
    )
    local = added(project)
    assert (local.requires, [home.name for home in local.homes]) == (("a>=1", "b[x]"), ["b"])
    with_lint = added(project, groups="lint")
    assert "d" in with_lint.requires
    assert (local.locations, with_lint.locations) == ((), (("--index", "https://example.com/nightly"),))


def test_a_flag_of_a_missing_plugin_names_the_plugin(project):
    project.write("pytest.ini", "[pytest]\naddopts = --cov=acme --cov-report=xml -n 2")
    project.write("test_it.py", "def test_it(): pass")
    done = run_tests(project)
    assert done.returncode == 2 and "--with pytest-cov --with pytest-xdist" in done.stdout
    assert advice_for("error: unrecognized arguments: --coverage") == ""
    assert "--with pytest-timeout" in advice_for("ERROR: Unknown config option: timeout")


def test_one_failure_is_shown_once_however_many_tests_have_it(project):
    many = "@pytest.mark.parametrize('n', range(200))\n"
    project.write("test_a.py", f"import pytest\nfrom mx_hub import added\n{many}def test_a(n): pass")
    project.write("test_b.py", f"import pytest\n{many}def test_b(n): raise KeyError")
    answer = api.test("mx-hub>=1")
    lines = api.as_text(answer).splitlines()
    assert lines[0] == "red: tests fail on every target." and len(lines) < 20 and len(answer.differing) == 200
    assert sum("mlcompat bisect" in line for line in lines) == 1
    assert "  test_b.py::test_b[0] and 199 more: KeyError" in lines


def test_many_changed_packages_are_a_count_and_the_one_in_the_traceback_is_tried_first(project, index):
    names = [f"mx-many{n}" for n in range(30)]
    for name in names:
        index.publish(name, "1.0", "def f(): pass")
        index.publish(name, "2.0", "def f(): 1 / 0")
    for file, version in (("old.txt", "1.0"), ("new.txt", "2.0")):
        project.write(file, "\n".join(f"{name}=={version}" for name in names))
    project.write(
        "test_it.py",
        "import pytest, mx_many7\n@pytest.mark.parametrize('n', range(30))\ndef test_it(n): mx_many7.f()",
    )
    answer = api.upgrade("old.txt", "new.txt")
    text = api.as_text(answer)
    assert "mx-many7 1.0 -> 2.0\n  29 other packages" in text and "test_it[0] and 29 more: error" in text
    repeats = 9
    assert answer.runs - repeats <= 5
