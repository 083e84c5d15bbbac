"""`mlcompat upgrade`, on tiny wheels."""

import json
import subprocess

import pytest
from markdown_it import MarkdownIt
from tiny_index import make_wheel

TESTS = """
import pytest

def test_add():
    import tiny
    assert tiny.add(1, 2) == 3

def test_alone():
    import up_solo
    assert up_solo.VERSION < (3, 0)

def test_together():
    import up_left, up_right
    assert up_left.VERSION < (2, 0) or up_right.VERSION < (3, 0)

def test_always_failing():
    assert False

def test_fixed():
    import up_calm
    assert up_calm.VERSION > (1, 0)

def test_skipped_now():
    import up_calm
    if up_calm.VERSION > (1, 0):
        pytest.skip("<b>gone</b>")
"""


@pytest.fixture(scope="module", autouse=True)
def _packages(index):
    for number in (1, 2, 3, 4):
        for name in ("up-solo", "up-left", "up-right", "up-calm", "up-core"):
            index.publish(name, f"{number}.0")
        index.publish("up-shell", f"{number}.0", requires=[f"up-core=={number}.0"])


def upgrade(project, old, new, *arguments):
    for name, pins in (("old.txt", old), ("new.txt", new)):
        project.write(name, "\n".join(f"{package}=={version}" for package, version in pins.items()))
    done = project.cli("upgrade", "--from=old.txt", "--to=new.txt", *arguments)
    done.answer = json.loads(done.stdout) if "--json" in arguments else None
    return done


def blamed(answer):
    return sorted((sorted(c["releases"].items()), c["failures"]) for c in answer["culprits"])


@pytest.mark.slow
def test_each_failure_gets_its_own_culprit_and_the_proposal_passes(project):
    project.write("test_it.py", TESTS)
    names = ("up-solo", "up-left", "up-right", "up-calm", "tiny")
    done = upgrade(
        project, dict.fromkeys(names, "1.0"), dict.fromkeys(names, "4.0"), "--json", "--write=c.txt"
    )
    answer = done.answer
    assert (done.returncode, answer["verdict"]) == (1, "breaks")
    assert blamed(answer) == [
        ([("up-left", "2.0"), ("up-right", "3.0")], ["test_it.py::test_together"]),
        ([("up-solo", "3.0")], ["test_it.py::test_alone"]),
    ]
    assert {"package": "tiny", "before": "1.0", "after": "4.0"} in answer["changed"]
    assert answer["failed_before"] == ["test_it.py::test_always_failing"]
    assert answer["fixed"] == ["test_it.py::test_fixed"]
    assert list(answer["skipped"]) == ["test_it.py::test_skipped_now"]
    held = {"up-solo": "2.0", "up-left": "4.0", "up-right": "2.0", "up-calm": "4.0", "tiny": "4.0"}
    assert answer["proposal"] == held
    assert (project.root / "new.txt").read_text().count("4.0") == 5
    assert project.cli("test", "--target=c.txt", "-k", "add or alone or together").returncode == 0


def test_a_safe_change_costs_two_runs(project, tmp_path):
    log = tmp_path / "runs"
    project.write("test_it.py", f"import tiny\ndef test_it(): open({str(log)!r}, 'a').write('x')")
    done = upgrade(project, {"tiny": "1.0", "up-calm": "1.0"}, {"tiny": "4.0", "up-calm": "4.0"})
    assert (done.returncode, log.read_text()) == (0, "xx")
    assert done.stdout.splitlines()[-1].startswith("safe: old.txt to new.txt moves 2 packages")
    assert "imported by no test:\n  up-calm" in done.stdout


def test_other_files_under_the_same_version_are_a_change(project):
    project.write("test_it.py", "import twin\ndef test_it(): assert twin.BUILD == 'old'")
    for side, calm in (("old", "1.0"), ("new", "2.0")):
        name, data = make_wheel("twin", "1.0", files={"twin/__init__.py": f"BUILD = {side!r}"})
        project.write(f"{side}/README", "").with_name(name).write_bytes(data)
        project.write(f"{side}.txt", f"./{side}/{name}\nup-calm=={calm}")
    answer = json.loads(project.cli("upgrade", "--from=old.txt", "--to=new.txt", "--json").stdout)
    assert blamed(answer) == [([("twin", "1.0 (another build)")], ["test_it.py::test_it"])]
    assert answer["proposal"] is None


def test_a_change_that_is_not_installed_here_is_unknown(project):
    project.write("test_it.py", "import tiny\ndef test_it(): pass")
    done = upgrade(project, {"tiny": "1.0"}, {"tiny": "1.0", "up-calm": "2.0; os_name == 'nt'"}, "--json")
    assert (done.returncode, done.answer["not_for_this_machine"]) == (3, ["up-calm 2.0"])


def test_an_old_failure_does_not_hide_a_new_one(project):
    tests = "def test_fine(): pass\ndef test_it():\n import up_calm\n 1 / (2 - up_calm.VERSION[0])\n assert 0"
    project.write("test_it.py", tests)
    done = upgrade(project, {"up-calm": "1.0"}, {"up-calm": "2.0"}, "--json")
    assert (done.returncode, done.answer["culprits"]) == (3, [])
    assert "ZeroDivisionError" in done.answer["failing_otherwise"]["test_it.py::test_it"]


def test_a_comment_says_where_the_lock_breaks_a_packages_bounds(project):
    project.write("test_it.py", "def test_it(): pass")
    old, new = {"up-shell": "1.0", "up-core": "1.0"}, {"up-shell": "1.0", "up-core": "2.0"}
    comment = MarkdownIt().render(upgrade(project, old, new, "--markdown").stdout)
    assert "new.txt pins these against another package's bounds: up-core==2.0" in comment


def test_with_no_tests_it_is_unknown(project):
    done = upgrade(project, {"tiny": "1.0"}, {"tiny": "4.0"}, "--json", "--write=c.txt")
    assert (done.returncode, done.answer["verdict"], done.answer["proposal"]) == (3, "unknown", None)
    assert not (project.root / "c.txt").exists()


def test_a_test_that_is_skipped_now_is_not_safe_and_stays_text(project):
    project.write("test_it.py", TESTS)
    done = upgrade(
        project, {"up-calm": "1.0"}, {"up-calm": "4.0"}, "--markdown", "--", "-k", "fixed or skipped"
    )
    assert done.returncode == 3
    assert done.stdout.startswith("### ⚠️ Unknown")
    assert "&lt;b&gt;gone" in MarkdownIt().render(done.stdout)


@pytest.mark.parametrize("fails_on", ["count == 2", "count % 2 == 0"])
def test_a_flaky_test_blames_nobody(project, tmp_path, fails_on):
    log = str(tmp_path / "runs")
    code = f"open({log!r}, 'a').write('x')\n    count = len(open({log!r}).read())\n    assert not {fails_on}"
    project.write("test_it.py", f"def test_it():\n    {code}")
    answer = upgrade(project, {"tiny": "1.0"}, {"tiny": "4.0"}, "--json").answer
    assert (answer["verdict"], answer["culprits"], answer["flaky"]) == (
        "unknown",
        [],
        ["test_it.py::test_it"],
    )


def test_a_test_that_needs_another_is_searched_with_all(project):
    code = "import tiny\nseen = []\ndef test_a(): seen.append(1)\n"
    code += "def test_b(): assert not seen or tiny.add(1, 1)"
    project.write("test_it.py", code)
    answer = upgrade(project, {"tiny": "1.0"}, {"tiny": "2.0"}, "--json").answer
    assert blamed(answer) == [([("tiny", "2.0")], ["test_it.py::test_b"])]


def test_packages_that_must_move_together_are_named_together(project):
    project.write("test_it.py", "import up_core\nassert up_core.VERSION < (3, 0)\ndef test_it(): pass")
    old, new = ({"up-shell": version, "up-core": version} for version in ("1.0", "4.0"))
    answer = upgrade(project, old, new, "--json").answer
    assert blamed(answer) == [([("up-core", "3.0"), ("up-shell", "3.0")], ["test_it.py::test_it"])]
    assert answer["proposal"] == {"up-shell": "2.0", "up-core": "2.0"}


def test_a_second_culprit_of_one_test_and_a_removed_package(project):
    project.write("requirements.txt", "up-calm\n")
    project.write("test_it.py", "def test_it():\n    import up_calm, tiny\n    tiny.add(1, 1)")
    answer = upgrade(project, {"up-calm": "1.0", "tiny": "1.0"}, {"tiny": "2.0"}, "--json").answer
    assert [culprit["releases"] for culprit in answer["culprits"]] == [{"up-calm": None}, {"tiny": "2.0"}]
    assert answer["proposal"] == {"up-calm": "1.0", "tiny": "1.0"}


def test_latest_from_a_git_revision(project):
    project.write("test_it.py", "import up_solo\ndef test_it(): assert up_solo.VERSION < (4, 0)")
    project.write("requirements.txt", "up-solo==3.0\n")
    for command in (
        "init -qb main",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit -qm one",
    ):
        subprocess.run(["git", *command.split()], check=True)
    done = project.cli("upgrade", "--from=main:requirements.txt", "--to=latest")
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].endswith("1 new failure, caused by up-solo 4.0.")
    assert "up-solo 3.0 in place of 4.0" in done.stdout


@pytest.mark.parametrize("name", ["new.txt", "uv.lock", "notes.txt"])
def test_write_replaces_no_file_of_the_users(project, name):
    project.write("notes.txt", "mine")
    done = upgrade(project, {"tiny": "1.0"}, {"tiny": "4.0"}, f"--write={name}")
    assert done.returncode == 2
    assert "--write does not replace" in done.stderr


def test_the_catalogue_needs_no_index(project, index):
    project.write("old.txt", "torch==2.5.1\nsix==1.16.0")
    project.write("new.txt", "torch==2.6.0\nsix==1.17.0")
    asked = len(index.requests)

    def changes(target, since):
        entries = json.loads(project.cli("cases", f"--target={target}", f"--since={since}", "--json").stdout)
        return {entry["name"]: entry["change"] for entry in entries}

    assert changes("new.txt", "old.txt")["pickled_module"] == "introduced"
    assert changes("old.txt", "torch==2.6.0")["pickled_module"] == "fixed"
    assert changes("new.txt", "new.txt") == {}
    assert len(index.requests) == asked
