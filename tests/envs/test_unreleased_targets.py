"""Patched releases and commits as targets, end to end on tiny wheels and repositories."""

import json
import subprocess
from dataclasses import replace

import pytest
from tiny_repos import TinyRepo, project_files

from mlcompat.cases.catalogue import all_cases
from mlcompat.cases.history import by_release
from mlcompat.cases.record_reader import read_record
from mlcompat.cli import main
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import Release
from mlcompat.questions.check.coverage import differing_packages
from mlcompat.questions.check.equipment import is_whole_set
from mlcompat.questions.explain.matching import explain_text
from mlcompat.runner.written import written
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.settings import Settings

FILES = {
    "mended/__init__.py": "from mended.core import total\n",
    "mended/core.py": "def total(a, b):\n    return a - b\n",
    "mended/gone.py": "GONE = False\n",
}
CASE = "import mended\ndef test_total():\n    assert mended.total(1, 2) == 3\n"


def diff(result):
    return (
        "--- a/src/mended/core.py\n+++ b/src/mended/core.py\n@@ -1,2 +1,2 @@\n"
        f" def total(a, b):\n-    return a - b\n+    return {result}\n"
        "--- a/src/mended/gone.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-GONE = False\n"
    )


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    index.publish("mended", "1.0", files=FILES)
    index.publish("aged", "1.0", day="2023-06-01")
    index.publish("aged", "2.0", day="2024-06-01")


def printed(runner, target, code):
    with runner.scratch() as folder:
        ended = runner.command(target, ["python", "-I", "-c", code], folder=folder)
    return ended.stdout.strip() or ended.stderr.splitlines()[-1]


def test_the_release_stays_as_it_is_and_an_edit_is_seen(project, runner):
    environments, code = runner.environments, "import mended; print(mended.total(3, 2))"
    plain = environments.target("mended==1.0")
    assert printed(runner, plain, code) == "1"
    targets = [plain]
    for result, expected in (("a + b", "5"), ("a * b", "6")):
        project.write("my 修复.diff", diff(result))
        targets.append(environments.target("mended==1.0,my 修复.diff"))
        assert printed(runner, targets[-1], code) == expected
    assert "No module named 'mended.gone'" in printed(runner, targets[-1], "import mended.gone")
    assert printed(runner, plain, "import mended.gone; " + code) == "1"
    assert environments.is_intact(plain)
    # The warm workers, and the files that each has written.
    assert [runner.call(target, "mended", "total", [3, 2]).value for target in targets] == [1, 5, 6]

    def write_with(target):
        def write(folder):
            outcome = runner.call(target, "mended", "total", [3, 2])
            (folder / "total").write_text(str(outcome.value))
            return outcome

        return (written(runner, target, "key", write, reader=plain, bundled=True)[1] / "total").read_text()

    assert list(map(write_with, targets)) == ["1", "5", "6"]


def test_a_built_python_is_patched_and_is_made_again_after_damage(project):
    project.write("fix.diff", diff("b + a"))
    command = ["-c", "import mended.core as c; print(c.total(1, 2), c.__file__)"]
    for _ in range(2):
        python = project.cli("env", "build", "mended==1.0,fix.diff").stdout.strip()
        total, file = subprocess.check_output([python, *command], text=True).strip().split(" ", 1)
        assert total == "3"
        with open(file, "a") as damaged:
            damaged.write("total = max\n")


def test_own_tests_see_the_patch_and_the_project(project):
    project.write("fix.diff", diff("a + b"))
    project.write("pyproject.toml", "")
    project.write("mine.py", "TWO = 2")
    project.write(
        "tests/test_it.py", CASE.replace("mended\n", "mended, mine, tiny\n").replace("2)", "mine.TWO)")
    )
    targets = ["--target=mended==1.0,tiny==1.0", "--target=mended==1.0,tiny==1.0,fix.diff"]
    done = project.cli("test", *targets, "--results=r.jsonl")
    rows = [json.loads(line) for line in (project.root / "r.jsonl").read_text().splitlines()]
    assert [row["outcome"] for row in rows] == ["wrong", "pass"]
    assert rows[1]["release"].startswith("mended==1.0,tiny==1.0 patched with fix.diff (")
    assert "shadow" not in done.output
    assert "bisect" not in done.output


def test_a_diff_that_does_not_apply_is_refused_before_any_test(project):
    project.write("fix.diff", diff("a + b").replace("a - b", "a / b"))
    project.case("total", CASE, package="mended")
    done = project.cli("record", "total", "--target=mended==1.0,fix.diff")
    assert done.returncode == 2
    assert "src/mended/core.py: the release has other lines there" in done.stderr


def test_a_record_keeps_a_patched_release_apart(project):
    fix = project.write("fixes/fix.diff", diff("a + b"))
    path = project.case("total", CASE, package="mended")
    assert (
        project.cli("record", "total", "--target=mended==1.0", f"--target=mended==1.0,{fix}").returncode == 0
    )
    record = read_record(path, None)
    assert by_release(record, "mended") == {"1.0": "wrong"}
    assert [(row.outcome, row.targets[0][:34]) for row in record.unreleased] == [
        ("pass", "mended==1.0 patched with fix.diff ")
    ]
    assert "fixes" not in path.read_text() + path.with_name("environments.toml").read_text()
    # The same change under another name is held to its own row, and another change to the release's.
    fix.rename(project.root / "renamed.diff")
    project.write("other.diff", diff("b + a"))
    targets = [f"--target=mended==1.0{diff}" for diff in ("", ",renamed.diff", ",other.diff")]
    rows = project.pytest(*targets).rows
    assert [(row["verdict"], row["inferred"]) for row in rows] == [
        ("known", False),
        ("passed", False),
        ("failed", True),
    ]
    assert rows[2]["message"].startswith("Fixed in mended==1.0 patched with other.diff")
    assert project.cli("record", "--results=results.jsonl").returncode == 0
    stored = [target for row in read_record(path, None).unreleased for target in row.targets]
    assert [target.split()[3] for target in stored] == ["other.diff", "renamed.diff"]


def test_the_catalogue_is_sure_only_of_the_code_that_was_measured(project):
    project.write("fix.diff", diff("a + b"))
    project.write("worse.diff", diff("a // 0"))
    project.write("other.diff", diff("a * b"))
    project.case("total", CASE, package="mended")
    project.cli("record", "total", *(f"--target=mended==1.0{d}" for d in ("", ",fix.diff", ",worse.diff")))

    def listed(name, *flags):
        done = project.cli("cases", "--json", f"--target=mended==1.0,{name}", *flags)
        return [(e["outcome"], e["certainty"], e.get("change")) for e in json.loads(done.stdout)]

    assert listed("other.diff") == [("wrong", "possible", None)]
    assert listed("worse.diff") == [("error", "measured", None)]
    assert listed("fix.diff", "--since=mended==1.0") == [("wrong", "measured", "fixed")]
    assert listed("other.diff", "--since=mended==1.0") == []


def test_explain_does_not_take_it_for_the_release(project, capsys):
    project.write("fix.diff", diff("a + b"))
    project.write("log", "oneflow.save(state, 'out')\nIsADirectoryError: [Errno 21] Is a directory: 'out'")
    assert main(["explain", "log", "--json", "--target=oneflow==0.9.0,fix.diff"]) == 0
    match = next(match for match in json.loads(capsys.readouterr().out) if match["package"] == "oneflow")
    assert (match["installed"].partition(" (")[0], match["fits"]) == (
        "oneflow==0.9.0 patched with fix.diff",
        None,
    )


def upgrade(project, old, new):
    done = project.cli("upgrade", f"--from={old}", f"--to={new}", "--no-project", "--json")
    return json.loads(done.stdout)


def test_an_upgrade_to_a_patched_release(project):
    project.write("fix.diff", diff("a + b"))
    project.write("test_it.py", CASE + "def test_gone():\n    import mended.gone\n")
    answer = upgrade(project, "mended==1.0,tiny==1.0", "mended==1.0,tiny==1.0,fix.diff")
    assert (answer["verdict"], answer["fixed"], answer["proposal"]) == (
        "breaks",
        ["test_it.py::test_total"],
        None,
    )
    ((change,), (culprit,)) = answer["changed"], answer["culprits"]
    assert culprit["not_narrowed"] == []
    assert change["after"].startswith("1.0 patched with fix.diff (")
    assert (culprit["releases"], culprit["failures"]) == (
        {"mended": change["after"]},
        ["test_it.py::test_gone"],
    )
    project.write("test_it.py", "def test_other():\n    import tiny\n")
    answer = upgrade(project, "mended==1.0,tiny==1.0", "mended==1.0,tiny==1.0,fix.diff")
    assert (answer["verdict"], answer["not_imported"]) == ("unknown", ["mended"])


def test_check_treats_it_as_the_release_that_is_asked_about(project):
    """Otherwise one side would lack a model's usual packages, and a patch that never ran would be `same`."""
    project.write("fix.diff", diff("a + b"))
    plain, patched = parse_target("mended==1.0"), parse_target("mended==1.0,fix.diff")
    assert not is_whole_set(patched)
    assert differing_packages(plain, patched) == differing_packages(patched, plain) == ["mended"]
    assert differing_packages(patched, patched) == []


def test_explain_keeps_a_patched_release_apart_from_the_report(project):
    error = "IsADirectoryError: [Errno 21] Is a directory: 'out'"
    matches = explain_text(f"oneflow.save(state, 'out')\n{error}", all_cases(Settings()))
    match = next(match for match in matches if match.package == "oneflow")
    assert match.reported
    assert [label.partition(" (")[0] for label in match.unreleased] == [
        "oneflow==0.9.0 patched with 9667.diff"
    ]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = TinyRepo(tmp_path_factory.mktemp("unpublished 仓库"))
    files = project_files("unpublished", "0.1.dev0", ["aged"]) | {
        "src/unpublished/__init__.py": "STATE = 'old'"
    }
    repo.first = repo.commit("Start", {f"python/{name}": text for name, text in files.items()})
    repo.day = repo.day.replace(month=7)
    repo.commit("Change", {"python/src/unpublished/__init__.py": "STATE = 'new'"})
    repo.git("switch", "--create", "compiled")
    repo.commit("Compile", {"python/setup.py": "setup(ext_modules=[])"})
    (repo.path / "python/src/unpublished/__init__.py").write_text("STATE = 'not committed'")
    return repo


def test_a_commit_has_the_dependencies_of_its_day(runner, repo):
    before, code = repo.snapshot(), "import aged, unpublished; print(unpublished.STATE, aged.__version__)"
    old, new = (
        runner.environments.target(f"git+{repo.path.as_uri()}@{revision}#subdirectory=python")
        for revision in ("main~1", "main")
    )
    assert [printed(runner, target, code) for target in (old, new)] == ["old 1.0", "new 2.0"]
    assert str(old) == f"git+{repo.path.as_uri()}@{repo.first}#subdirectory=python"
    assert old.portable("unpublished") == f"unpublished==0.1.dev0 at commit {repo.first[:12]}"
    assert differing_packages(old, new) == ["unpublished"]
    assert runner.facts(old)["commit"] == repo.first
    assert repo.snapshot() == before


def test_a_younger_release_beside_a_commit_has_the_dependencies_of_its_own_day(runner, repo, index):
    index.publish("younger", "1.0", requires=["aged"], day="2024-07-01")
    environments = runner.environments
    target = environments.target(f"git+{repo.path.as_uri()}@main~1#subdirectory=python")
    # As a recipe adds one, after the commit is resolved.
    joined = replace(target, releases=(*target.releases, Release("younger", "1.0")))
    assert [environments.plan(t).lock.versions["aged"] for t in (target, joined)] == ["1.0", "2.0"]


@pytest.mark.slow
def test_an_upgrade_does_not_blame_a_commit_for_a_dependency(project, repo):
    project.write(
        "test_it.py",
        "import aged, unpublished\n"
        "def test_state():\n    assert unpublished.STATE == 'old'\n"
        "def test_aged():\n    assert aged.VERSION < (2,)\n",
    )
    ends = (f"git+{repo.path.as_uri()}@{revision}#subdirectory=python" for revision in ("main~1", "main"))
    answer = upgrade(project, *ends)
    blamed = [(list(culprit["releases"]), culprit["failures"]) for culprit in answer["culprits"]]
    assert blamed == [(["unpublished"], ["test_it.py::test_state"])]
    assert "aged" in answer["unexplained"]["test_it.py::test_aged"]


def test_a_commit_of_a_remote_repository(runner, repo, monkeypatch):
    # git itself sends this address to the folder.
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{repo.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://localhost/repo")
    environments = runner.environments
    for entry in environments.cache.root.glob("commits/wheel-*/*.whl"):
        entry.write_bytes(b"damaged")
    target = environments.target("git+https://localhost/repo@main#subdirectory=python")
    assert printed(runner, target, "import unpublished; print(unpublished.STATE)") == "new"
    with pytest.raises(UsageError, match="has no revision 'absent'"):
        environments.target("git+https://localhost/repo@absent")
    monkeypatch.setattr(environments.index, "sources", replace(environments.index.sources, offline=True))
    assert environments.target(str(target)) == target
    with pytest.raises(MlcompatError, match="cannot be asked with --offline"):
        environments.target("git+https://localhost/repo@main")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("@compiled#subdirectory=python", "has compiled code"),
        ("@main", "has no pyproject.toml or setup.py there"),
        ("@absent", "git knows no revision 'absent'"),
        ("-absent@main", "is not a git clone"),
    ],
)
def test_a_commit_that_is_refused(runner, repo, ending, message):
    with pytest.raises(UsageError, match=message):
        runner.environments.target(f"git+{repo.path.as_uri()}{ending}")


def test_a_case_is_recorded_on_a_commit(project, repo):
    code = "import unpublished\ndef test_state():\n    assert unpublished.STATE == 'new'"
    path = project.case("state", code, package="unpublished")
    done = project.cli("record", "state", f"--target=git+{repo.path.as_uri()}@main~1#subdirectory=python")
    record = read_record(path, None)
    assert (done.returncode, record.measured) == (0, ())
    assert [(row.outcome, *row.targets) for row in record.unreleased] == [
        ("wrong", f"unpublished==0.1.dev0 at commit {repo.first[:12]}")
    ]
