"""What `safe` must rest on, and what is `breaks` though no test fails."""

import json
import subprocess

import pytest

from mlcompat.envs import python_search

PASSES = "def test_it(): pass\n"
USES = "import ev_lib\ndef test_it(): assert ev_lib.VERSION\n"
OLD_AND_NEW = """
def kept(): pass
if VERSION < (3, 0):
    def dropped(): pass
"""


@pytest.fixture(scope="module", autouse=True)
def _packages(index):
    for number in (1, 2, 3, 4):
        index.publish("ev-lib", f"{number}.0", OLD_AND_NEW)
        index.publish("ev-lint", f"{number}.0")
        index.publish("ev-frail", f"{number}.0", "if VERSION > (1, 0): raise ImportError('no')")
    index.publish("ev-user", "1.0", "from ev_lib import dropped", requires=["ev-lib"])
    index.publish("ev-strict", "1.0", requires=["ev-lib<2"])


def upgrade(project, old="ev-lib==1.0", new="ev-lib==4.0", *flags):
    project.write("old.txt", old.replace(" ", "\n"))
    project.write("new.txt", new.replace(" ", "\n"))
    done = project.cli("upgrade", "--from=old.txt", "--to=new.txt", "--json", *flags)
    answer = json.loads(done.stdout)
    assert done.returncode == {"safe": 0, "breaks": 1, "unknown": 3}[answer["verdict"]]
    return answer


def verdict(project, *flags):
    return upgrade(project, "ev-lib==1.0", "ev-lib==4.0", *flags)["verdict"]


def blamed(answer):
    return [(culprit["releases"], culprit["failures"]) for culprit in answer["culprits"]]


def test_an_ordinary_upgrade_is_safe(project):
    project.write("app.py", "from ev_lib import kept\nimport json, not_installed_anywhere")
    project.write("docs/conf.py", "import ev_lint")
    skipped = (
        "import pytest\n@pytest.mark.skip\ndef test_off(): pass\n@pytest.mark.xfail\ndef test_x(): 1 / 0"
    )
    project.write("test_it.py", USES + skipped)
    answer = upgrade(project, "ev-lib==1.0 ev-lint==1.0", "ev-lib==4.0 ev-lint==4.0")
    assert (answer["verdict"], answer["not_imported"], answer["passed"]) == ("safe", ["ev-lint"], 1)
    assert answer["runs"] == 2


def test_the_same_packages_on_both_sides_show_nothing(project):
    project.write("test_it.py", USES)
    answer = upgrade(project, "ev-lib>=1", "ev-lib>=2")
    assert answer["verdict"] == "unknown" and "same packages" in answer["doubts"][0]


@pytest.mark.parametrize("body", ["assert 0", "import time; time.sleep(60)", "import absent"])
def test_a_test_that_fails_on_both_sides_needs_the_users_word(project, body):
    project.write("test_it.py", f"{USES}def test_dead(): {body}")
    flags = ["--timeout=5"] if "sleep" in body else []
    assert [verdict(project, *flags), verdict(project, *flags, "--allow-failing")] == ["unknown", "safe"]


def test_the_answer_says_what_to_do_about_such_a_test(project):
    project.write("test_it.py", f"{USES}def test_dead(): assert 0")
    assert verdict(project, "--", "--deselect=test_it.py::test_dead") == "safe"
    assert "--allow-failing" in project.cli("upgrade", "--from=old.txt", "--to=new.txt").stdout


@pytest.mark.parametrize(
    "loop",
    [
        "for n in range(3):\n   with self.subTest(n):\n    if ev_lib.VERSION > (1, 0): self.skipTest('no')",
        "for n in range(5 - ev_lib.VERSION[0]):\n   with self.subTest(n): pass",
    ],
    ids=["skipped", "gone"],
)
def test_subtests_that_ran_must_run_again(project, loop):
    project.write(
        "test_it.py", f"import ev_lib, unittest\nclass T(unittest.TestCase):\n def test_it(self):\n  {loop}"
    )
    answer = upgrade(project)
    assert answer["verdict"] == "unknown"
    assert answer["skipped"] == {"test_it.py::T::test_it": "3 subtests that passed did not run"}
    project.write("test_other.py", PASSES)
    assert verdict(project, "--allow-skips") == "safe"


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        (PASSES, "unknown"),
        (f"import sys, unittest.mock as m\nsys.modules['ev_lib'] = m.MagicMock()\n{USES}", "unknown"),
        (f"import sys, types\nsys.modules['ev_lib'] = types.ModuleType('ev_lib')\n{PASSES}", "unknown"),
        ("import importlib.util\ndef test_it(): assert importlib.util.find_spec('ev_lib')", "unknown"),
        (f"{PASSES}import pytest\n@pytest.mark.xfail\ndef test_x(): import app; 1 / 0", "unknown"),
        ("def test_it(): import app", "safe"),
        ("import subprocess\ndef test_it(): subprocess.run(['python', 'app.py'], check=True)", "safe"),
    ],
    ids=["unused", "mocked", "stubbed", "only found", "in a failing test", "used", "in a subprocess"],
)
def test_a_package_that_the_code_imports_must_be_loaded_by_a_passing_test(project, tests, expected):
    project.write("app.py", "import ev_lib")
    project.write("test_it.py", tests)
    answer = upgrade(project)
    assert answer["verdict"] == expected
    assert ["app.py:1 imports it" in doubt for doubt in answer["doubts"]] == [True] * (expected == "unknown")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("[sys.executable, str(uuid.uuid4()), str(datetime.datetime.now()), repr(object())]", "safe"),
        ("[f'opset {ev_lib.VERSION[0]}']", "unknown"),
    ],
    ids=["random", "other"],
)
def test_a_random_parameter_does_not_make_another_test(project, values, expected):
    head = "import datetime, sys, uuid, pytest, ev_lib\n"
    project.write("test_it.py", f"{head}@pytest.mark.parametrize('x', {values})\ndef test_it(x): pass")
    assert verdict(project) == expected


def test_a_named_package_must_be_loaded(project):
    project.write("test_it.py", PASSES)
    done = project.cli("upgrade", "--from=ev-lib==1.0", "--to=ev-lib==4.0")
    assert done.returncode == 3 and "though it is the target" in done.stdout


def test_an_optional_import_that_stops_working_in_silence_is_not_safe(project):
    project.write("app.py", "try:\n import ev_frail\nexcept ImportError:\n ev_frail = None")
    project.write("test_it.py", "def test_it(): import app")
    assert upgrade(project, "ev-frail==1.0", "ev-frail==2.0")["verdict"] == "unknown"


@pytest.mark.parametrize("flags", [[], ["--no-tests"]])
def test_an_import_that_stops_working_breaks_with_no_tests(project, flags):
    project.write("pytest.ini", "[pytest]")
    project.write("训练 run.py", "def main():\n    from ev_lib import kept, dropped")
    answer = upgrade(project, "ev-lib==1.0 ev-lint==1.0", "ev-lib==4.0 ev-lint==4.0", *flags)
    assert blamed(answer) == [({"ev-lib": "3.0"}, ["from ev_lib import dropped  # 训练 run.py:2"])]
    assert answer["proposal"] == {"ev-lib": "2.0", "ev-lint": "4.0"}


def test_an_import_may_break_through_a_package_that_did_not_change(project):
    project.write("app.py", "import ev_user")
    answer = upgrade(project, "ev-lib==1.0 ev-user==1.0", "ev-lib==4.0 ev-user==1.0")
    assert blamed(answer) == [({"ev-lib": "3.0"}, ["import ev_user  # app.py:1"])]


def test_a_package_that_the_code_imports_cannot_be_removed(project):
    project.write("app.py", "import ev_lint")
    project.write("test_it.py", USES)
    answer = upgrade(project, "ev-lib==1.0 ev-lint==1.0", "ev-lib==1.0")
    assert blamed(answer) == [({"ev-lint": None}, ["import ev_lint  # app.py:1"])]


def test_a_guard_whose_fallback_is_gone_too_breaks(project):
    project.write(
        "app.py", "try:\n from ev_lib import dropped\nexcept ImportError:\n from ev_lib import other"
    )
    name = "from ev_lib import dropped or from ev_lib import other  # app.py:1"
    assert blamed(upgrade(project, "ev-lib==2.0", "ev-lib==3.0")) == [({"ev-lib": "3.0"}, [name])]


def test_settings_that_pytest_refuses_only_afterwards_are_a_break(project, index):
    for version, code in (("1.0", "class OldWarning(Warning): pass"), ("2.0", "")):
        index.publish("ev-warn", version, code)
    project.write("pytest.ini", "[pytest]\nfilterwarnings = ignore::ev_warn.OldWarning")
    project.write("test_it.py", PASSES)
    (culprit,) = upgrade(project, "ev-warn==1.0", "ev-warn==2.0")["culprits"]
    assert culprit["releases"] == {"ev-warn": "2.0"}
    assert "has no attribute 'OldWarning'" in culprit["signatures"]["test_it.py::test_it"]


def test_the_injected_pytest_does_not_stand_in_for_a_removed_package(project):
    project.write("app.py", "import packaging")
    project.write("test_it.py", "def test_it(): import app")
    answer = upgrade(project, "ev-lib==1.0 packaging", "ev-lib==1.0")
    assert blamed(answer) == [({"packaging": None}, ["import packaging  # app.py:1"])]


def test_nor_does_a_dependency_of_the_tests(project):
    project.write("app.py", "import ev_lib")
    project.write("requirements.txt", "")
    project.write("requirements-test.txt", "ev-user")
    project.write("test_it.py", "def test_it(): import app")
    answer = upgrade(project, "ev-lint==1.0 ev-lib==1.0", "ev-lint==1.0")
    assert answer["verdict"] == "unknown" and "no longer has ev-lib" in answer["doubts"][0]


def test_a_guarded_import_does_not_count(project):
    project.write(
        "app.py", "try:\n from ev_lib import dropped\nexcept ImportError:\n from ev_lib import kept"
    )
    project.write("test_it.py", USES)
    assert verdict(project) == "safe"


def test_a_requirements_file_that_is_the_lock_is_no_bound_on_the_proposal(project):
    project.write("old.txt", "ev-lib==2.0")
    project.write("requirements.txt", "ev-lib==3.0")
    project.write("test_it.py", "def test_it(): from ev_lib import dropped")
    done = project.cli("upgrade", "--from=old.txt", "--to=requirements.txt", "--json")
    assert json.loads(done.stdout)["proposal"] == {"ev-lib": "2.0"}


def test_what_a_held_release_needs_back_keeps_its_old_pin(project, index):
    index.publish("ev-slim", "1.0", requires=["ev-lint"])
    index.publish("ev-slim", "2.0")
    project.write("test_it.py", "import ev_slim\ndef test_it(): assert ev_slim.VERSION < (2, 0)")
    answer = upgrade(project, "ev-slim==1.0 ev-lint==2.0", "ev-slim==2.0")
    assert answer["proposal"] == {"ev-slim": "1.0", "ev-lint": "2.0"}


def test_a_random_id_does_not_make_a_failure_flaky(project):
    mark = "import uuid, pytest\n@pytest.mark.parametrize('x', [str(uuid.uuid4())])"
    project.write("test_it.py", f"{mark}\ndef test_it(x): from ev_lib import dropped")
    assert [releases for releases, _ in blamed(upgrade(project, "ev-lib==2.0", "ev-lib==3.0"))] == [
        {"ev-lib": "3.0"}
    ]


def test_a_safe_lock_past_the_projects_cap_is_no_proposal(project):
    project.write("pyproject.toml", '[project]\nname = "a"\nversion = "0"\ndependencies = ["ev-lib<3"]')
    project.write("test_it.py", USES)
    answer = upgrade(project)
    assert (answer["verdict"], answer["proposal"]) == ("safe", None)
    assert "ev-lib<3" in answer["why_no_proposal"]


class TestInstallers:
    OLD, NEW = "ev-lib==1.0 ev-strict==1.0", "ev-lib==2.0 ev-strict==1.0"

    @pytest.fixture(autouse=True)
    def _tests(self, project):
        project.write("test_it.py", USES)

    def test_a_pin_against_another_packages_bound_breaks(self, project):
        answer = upgrade(project, self.OLD, self.NEW, "--write=c.txt")
        assert answer["verdict"] == "breaks" and "ev-strict 1.0 requires ev-lib<2" in answer["refused"]
        assert not (project.root / "c.txt").exists()

    def test_so_do_ranges_that_rule_each_other_out(self, project):
        answer = upgrade(project, self.OLD, "ev-lib>=2 ev-strict==1.0")
        assert answer["verdict"] == "breaks" and "ev-strict" in answer["refused"]

    def test_not_where_they_refused_the_old_lock_too(self, project):
        assert upgrade(project, self.NEW, "ev-lib==3.0 ev-strict==1.0")["verdict"] == "safe"

    def test_not_where_the_project_overrides_the_bound(self, project):
        project.write("pyproject.toml", '[tool.uv]\noverride-dependencies = ["ev_lib>=2"]')
        assert upgrade(project, self.OLD, self.NEW)["verdict"] == "safe"

    def test_not_where_the_lock_was_compiled_with_an_override(self, project):
        project.write("old.txt", "ev-lib==1.0\nev-strict==1.0")
        project.write(
            "new.txt", "ev-lib==2.0\n    # via\n    #   --override o.txt\n    #   ev-strict\nev-strict==1.0"
        )
        assert project.cli("upgrade", "--from=old.txt", "--to=new.txt").returncode == 0

    def test_a_package_that_the_index_lacks_is_no_break(self, project):
        project.write("old.txt", "ev-lib==1.0")
        project.write("new.txt", "ev-lib==1.0\nev-private>=1")
        assert project.cli("upgrade", "--from=old.txt", "--to=new.txt").returncode == 3


@pytest.mark.skipif(not all(map(python_search.installed, ("3.11", "3.12"))), reason="needs both Pythons")
class TestPython:
    def upgrade(self, project, name, texts, pins=("1.0", "4.0")):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run([*git, "init", "-q"], check=True)
        for text, pin in zip(texts, pins, strict=True):
            project.write(name, text)
            project.write("locks/pins.txt", f"ev-lib=={pin}")
            for command in (["add", "."], ["commit", "-qm", text]):
                subprocess.run([*git, *command], check=True)
        done = project.cli("upgrade", "--from=HEAD^:locks/pins.txt", "--to=locks/pins.txt", "--json")
        return json.loads(done.stdout)

    def test_it_can_be_the_culprit(self, project):
        project.write("test_it.py", f"{USES}def test_old(): import imp")
        answer = self.upgrade(project, ".python-version", ["3.11", "3.12"])
        assert blamed(answer) == [({"Python": "3.12"}, ["test_it.py::test_old"])]
        assert answer["proposal"] is None

    def test_its_own_modules_are_imported_when_it_alone_changes(self, project):
        project.write("app.py", "import imp")
        texts = [
            f'[project]\nname = "a"\nversion = "0"\nrequires-python = "=={v}.*"' for v in ("3.11", "3.12")
        ]
        answer = self.upgrade(project, "pyproject.toml", texts, pins=("1.0", "1.0"))
        assert blamed(answer) == [({"Python": "3.12"}, ["import imp  # app.py:1"])]

    def test_two_releases_share_one_whatever_their_dates(self, project, index):
        index.publish("ev-aged", "1.0", day="2022-01-01")
        index.publish("ev-aged", "2.0", day="2025-01-01")
        project.write("test_it.py", "def test_it(): import ev_aged")
        done = project.cli("upgrade", "--from=ev-aged==1.0", "--to=ev-aged==2.0", "--json")
        assert "Python" not in [change["package"] for change in json.loads(done.stdout)["changed"]]

    @pytest.mark.slow
    def test_a_package_is_told_from_it(self, project):
        project.write("test_it.py", "import ev_lib\ndef test_it(): ev_lib.dropped()")
        answer = self.upgrade(project, ".python-version", ["3.11", "3.12"])
        assert blamed(answer) == [({"ev-lib": "3.0"}, ["test_it.py::test_it"])]
        assert answer["proposal"] == {"ev-lib": "2.0"}
