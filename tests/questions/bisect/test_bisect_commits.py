"""`mlcompat bisect --repo`, end to end on small repositories."""

import json
import subprocess
import sys

import pytest
from packaging.tags import sys_tags
from tiny_repos import TinyRepo, project_files

from mlcompat.cases.record_reader import read_record
from mlcompat.envs.git import Revision

SUBJECT = "Add up `faster` <b> (#12) (#34)"
CHECK = "import {0}\nassert {0}.total(1, 2) == 3\n"


def core(result, note=""):
    return f"# {note}\ndef total(a, b):\n    return {result}\n"


def bisect(project, repo, *arguments, script=CHECK):
    project.write("repro.py", script.format(repo.name))
    subject = ["repro.py"] if script else []
    done = project.cli(
        "bisect", *subject, f"--package={repo.name}", f"--repo={repo.path}", "--json", *arguments
    )
    if done.stdout:
        done.json = json.loads(done.stdout)
        done.found = [(b["before"], b["after"], b["change"]) for b in done.json["boundaries"]]
        done.candidates = [commit["subject"] for commit in done.json["candidates"]]
    return done


def run(project, command):
    command = command.replace("mlcompat ", f"{sys.executable} -m mlcompat ", 1)
    return subprocess.run(command, shell=True, cwd=project.root, capture_output=True).returncode


def new_repo(tmp_path_factory, name):
    repo = TinyRepo(tmp_path_factory.mktemp(f"{name} 克隆"))
    repo.name = name
    return repo


@pytest.fixture(scope="module")
def pure(tmp_path_factory, index):
    """1.0.1 is on a release branch. A pull request breaks it before 1.1, and a later commit fixes it."""
    repo = new_repo(tmp_path_factory, "pure")
    repo.git("remote", "add", "origin", "git@github.com:example/pure.git")
    built = {"pure/_built.py": "BUILT = True"}
    start = "from pure._built import BUILT\nfrom pure.core import total\n"
    files = {"src/pure/__init__.py": start, "src/pure/core.py": core("a + b"), "src/pure/old.py": "OLD = 1"}
    repo.commit("Start", project_files("pure") | files)
    repo.release(index, "pure", "1.0", generated=built)
    repo.git("switch", "--create", "1.0.x")
    repo.backport = repo.commit("Add a flag on the branch", {"src/pure/__init__.py": start + "FLAG = 1\n"})
    repo.release(index, "pure", "1.0.1", generated=built)
    repo.git("switch", "main")
    repo.commit("Tidy", {"src/pure/core.py": core("a + b", "tidy")})
    repo.unimportable = repo.commit("Slip", {"src/pure/core.py": "def ("})
    repo.removal = repo.commit(
        "Remove a module", {"src/pure/core.py": core("a + b"), "src/pure/old.py": None}
    )
    repo.commit("Tidy again", {"src/pure/core.py": core("a + b", "again")})
    repo.parent = repo.commit("Write docs", {"docs/index.md": "Docs"})
    repo.git("switch", "--create", "faster")
    repo.commit("Work in progress", {"src/pure/core.py": core("a - b"), "tests/test_it.py": "pass"})
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", f"--message={SUBJECT}", "faster")
    repo.guilty = repo.git("rev-parse", "HEAD").strip()
    repo.commit("Tidy once more", {"src/pure/core.py": core("a - b", "more")})
    repo.release(index, "pure", "1.1", generated=built)
    repo.fix = repo.commit("Fix the total", {"src/pure/core.py": core("b + a")})
    return repo


def test_from_versions_to_the_commit(project, pure):
    before = pure.snapshot()
    done = bisect(project, pure, "--from=1.0")
    assert (done.returncode, done.found) == (0, [(pure.parent, pure.guilty, "broke")])
    assert [(b["before"], b["after"]) for b in done.json["releases"]["boundaries"]] == [("1.0.1", "1.1")]
    (boundary,) = done.json["boundaries"]
    assert boundary["commit"] == {
        "hash": pure.guilty,
        "subject": SUBJECT,
        "date": "2024-01-08",
        "pull_request": 34,
        "files": ["src/pure/core.py", "tests/test_it.py"],
        "source": f"https://github.com/example/pure/commit/{pure.guilty}",
    }
    # The search ran in the environment of a release, and only the two commits at the boundary were built.
    search, _, confirmation = done.stderr.partition("laying commits")[2].partition("to confirm the boundary")
    assert "downloading" not in search
    assert "building git" not in search
    assert confirmation.count("building git") <= 2
    assert (boundary["confirmed"], done.json["set_aside"]) == (True, [])
    assert f"Confirmed: {pure.parent[:10]}, {pure.guilty[:10]} gave the same" in done.json["ran"]
    assert [run(project, command) for command in boundary["commands"]] == [0, 1]
    assert pure.snapshot() == before


def test_a_commit_that_cannot_import_is_not_judged(project, pure):
    done = bisect(project, pure, "--from=v1.0", f"--to={pure.parent}", script="import {0}.old")
    (boundary,) = done.json["boundaries"]
    assert (boundary["commit"], boundary["untested"]) == (None, [pure.unimportable])
    assert [commit["hash"] for commit in boundary["candidates"]] == [pure.unimportable, pure.removal]


def test_an_end_that_cannot_import(project, pure):
    done = bisect(project, pure, "--from=v1.0", f"--to={pure.unimportable}")
    assert (done.returncode, done.found, done.candidates) == (3, [], ["Tidy", "Slip"])
    assert "pure cannot be imported: SyntaxError" in done.json["note"]
    done = bisect(project, pure, "--from=v1.0", f"--to={pure.unimportable}", "--match=SyntaxError")
    assert done.found[0][1:] == (pure.unimportable, "broke")


def test_a_change_that_only_the_release_branch_has(project, pure):
    done = bisect(project, pure, "--good=v1.0.1", "--bad=v1.1", script="import {0}\n{0}.FLAG")
    assert done.found[0][1:] == (pure.backport, "fixed")
    assert f"The change is on the branch of {pure.backport[:10]}" in done.json["note"]


@pytest.mark.slow
def test_a_case_gets_its_commits_and_a_report(project, pure):
    code = "import pure\ndef test_total():\n    assert pure.total(1, 2) == 3"
    path = project.case("total", code, "# Kept.\n", package="pure")
    flags = ["total", f"--repo={pure.path}", "--record"]
    markdown = project.cli("bisect", *flags, f"--from={pure.parent}", "--all", "--markdown").stdout
    project.cli("bisect", *flags, "--from=main", "--to=v1.1")
    commits = read_record(path, None).commits
    assert [(c.change, c.hash, c.subject) for c in commits] == [
        ("broke", pure.guilty, SUBJECT),
        ("fixed", pure.fix, "Fix the total"),
    ]
    assert "# Kept." in path.read_text()
    project.pytest("--target=pure==1.0")
    project.cli("report", "results.jsonl", "--markdown=report.md")
    history = f"broke in {pure.guilty[:10]}, fixed in {pure.fix[:10]}"
    assert history in (project.root / "report.md").read_text()
    prose = "".join(markdown.split("```")[::2])
    assert f"### Broke in pure commit {pure.guilty[:10]} (2024-01-08)" in prose
    assert "from pull request #34" in prose
    assert "<b>" not in prose
    assert f"--target=git+https://github.com/example/pure@{pure.guilty}" in markdown


def test_from_inside_a_clone_whose_package_is_not_published(project, index):
    """The work tree must not stand in for the commits, and the index's package is a stranger's."""
    index.publish("private", "1.0", "raise SystemExit('a stranger')")
    index.publish("needed", "1.0", day="2023-01-01")
    repo = TinyRepo(project.root)
    repo.name, module = "private", "src/private/__init__.py"
    first = repo.commit("Start", project_files("private") | {module: core("a + b")})
    repo.commit(
        "Use more", project_files("private", requires=["needed"]) | {module: "import needed\n" + core("3")}
    )
    guilty = repo.commit("Break", {module: "import needed\n" + core("0")})
    repo.commit("Use less", project_files("private", "2.0") | {module: core("0")})
    script = "import sys\nsys.path.insert(0, 'src')\n" + CHECK
    done = bisect(project, repo, f"--from={first}", script=script)
    assert (done.returncode, done.found[0][1:]) == (0, (guilty, "broke"))
    assert {probe["outcome"] for probe in done.json["probes"]} == {"pass", "wrong"}
    assert (project.root / module).read_text() == core("0")


def test_a_commit_is_not_blamed_for_a_dependency(project, index, tmp_path_factory):
    index.publish("under", "1.0", day="2023-01-01")
    index.publish("under", "2.0", day="2023-02-01")
    repo = new_repo(tmp_path_factory, "upper")
    first = repo.commit("Start", project_files("upper", requires=["under<2"]) | {"src/upper/__init__.py": ""})
    repo.commit("Move on", project_files("upper", requires=["under>=2"]))
    done = bisect(project, repo, f"--from={first}", script="import under\nassert under.VERSION < (2,)")
    (boundary,) = done.json["boundaries"]
    assert (boundary["cause"], boundary["dependencies"], boundary["commit"]) == (
        "dependency",
        ["under"],
        None,
    )


@pytest.fixture(scope="module")
def packed(tmp_path_factory, index):
    """Laying sees neither a link nor a second package, and a build sees both."""
    repo = new_repo(tmp_path_factory, "packed")
    files = {"src/packed/__init__.py": "", "src/packed/sums.py": core("a + b")}
    repo.commit("Start", project_files("packed") | files)
    repo.release(index, "packed", "1.0")
    (repo.path / "src/packed/sums.py").unlink()
    (repo.path / "src/packed/sums.py").symlink_to("../second/sums.py")
    repo.link = repo.commit("Move the sums, and leave a link", {"src/second/sums.py": core("a + b")})
    repo.guilty = repo.commit("Break the sum", {"src/second/sums.py": core("a - b")})
    files = {"backend.py": "raise SystemExit('no backend')", "src/packed/__init__.py": "NEW = 1"}
    repo.unbuildable = repo.commit("Break the build", files | {"src/packed/more.py": ""})
    return repo


SUMS = "from {0}.sums import total\nassert total(1, 2) == 3\n"


@pytest.mark.slow
def test_a_flip_that_only_laying_shows_is_not_blamed(project, packed):
    done = bisect(project, packed, "--from=v1.0", f"--to={packed.guilty}", script=SUMS)
    assert (done.returncode, done.found) == (0, [(packed.link, packed.guilty, "broke")])
    (laid,) = done.json["set_aside"]
    assert laid["boundaries"] == []
    assert f"Built, {packed.link[:10]} gives pass. Laid, it gave error" in laid["note"]
    assert "was built" in done.json["ran"]


@pytest.mark.slow
def test_a_flip_that_only_builds_show_is_found(project, packed):
    script = (
        "import {0}\ntry:\n    from second.sums import total\nexcept ImportError:\n    total = int.__add__\n"
    )
    script += "assert total(1, 2) == 3"
    done = bisect(project, packed, "--from=v1.0", f"--to={packed.guilty}", script=script)
    assert (done.returncode, done.found) == (0, [(packed.link, packed.guilty, "broke")])
    done = bisect(project, packed, "--from=v1.0", f"--to={packed.link}", script=script)
    assert (done.returncode, done.found) == (1, [])
    assert "Confirmed" in done.json["ran"]


def test_what_cannot_be_built_is_not_called_confirmed(project, packed):
    done = bisect(project, packed, "--from=v1.0", script="import {0}")
    assert (done.returncode, done.found) == (3, [])
    assert f"Not confirmed: {packed.unbuildable[:10]} could not be built" in done.json["note"]
    project.write("repro.py", "import packed\nassert not hasattr(packed, 'NEW')")
    flags = ["--package=packed", f"--repo={packed.path}", "--from=v1.0", "--path=src/packed/__init__.py"]
    text = project.cli("bisect", "repro.py", *flags).stdout
    assert f"Broke in packed commit {packed.unbuildable[:10]}" in text
    assert f"Not confirmed: {packed.unbuildable[:10]} could not be built" in text
    assert "were not run and may undo the difference:\n    src/packed/more.py\n" in text
    assert "Nothing else differs" not in text
    assert "Confirmed" not in text


def test_no_commit_is_named_where_builds_disagree_and_cannot_search(project, packed):
    done = bisect(project, packed, "--from=v1.0", script=SUMS)
    assert (done.returncode, done.found) == (3, [])
    assert f"No commit is named, since {packed.unbuildable[:10]} could not be built" in done.json["note"]
    assert "Break the sum" in done.candidates


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, index):
    """`_core.py` is in no commit, and stands for the compiled code. Its `scale` changes in 2.0."""
    repo = new_repo(tmp_path_factory, "native")
    tag, folder = str(next(sys_tags())), "python/native"
    start = "from native._core import scale\nfrom native.sums import total\n"
    files = {f"{folder}/__init__.py": start, f"{folder}/sums.py": core("a + b"), "native/op.cpp": "1"}
    repo.commit("Start", files)
    repo.release(index, "native", "1.0", "python", {"native/_core.py": "scale = 1"}, tag=tag)
    repo.parent = repo.commit("Scale in C++", {"native/op.cpp": "2"})
    files = {f"{folder}/sums.py": core("a - b"), f"{folder}/more.py": "", "tests/test_sums.py": ""}
    repo.guilty = repo.commit("Break the sum (#7)", files)
    repo.commit("Write docs", {"docs/index.md": "Docs"})
    repo.commit("Tidy", {f"{folder}/sums.py": core("a - b", "tidy")})
    repo.release(index, "native", "2.0", "python", {"native/_core.py": "scale = 2"}, tag=tag)
    repo.commit(
        "Add an op", {f"{folder}/__init__.py": start + "from native._core import op\n", "native/op.cpp": "3"}
    )
    return repo


def test_python_is_laid_over_a_compiled_release(project, compiled):
    done = bisect(project, compiled, "--from=v1.0")
    assert (done.returncode, done.found) == (3, [])
    assert done.candidates == ["Scale in C++", "Break the sum (#7)", "Tidy", "Add an op"]
    assert "lay less with --path" in done.json["note"]
    done = bisect(project, compiled, "--from=v1.0", "--path=python/native/sums.py")
    assert (done.returncode, done.found) == (0, [(compiled.parent, compiled.guilty, "broke")])
    assert (
        "Python files under python/native/sums.py were laid over the wheel of native==1.0" in done.json["ran"]
    )
    (boundary,) = done.json["boundaries"]
    assert (boundary["confirmed"], boundary["not_run"]) == (False, ["python/native/more.py"])
    assert [run(project, command) for command in boundary["commands"]] == [0, 1]


def test_a_change_that_is_not_in_python(project, compiled):
    done = bisect(project, compiled, "--from=1.0", "--to=2.0", script="import {0}\nassert {0}.scale == 1")
    assert (done.returncode, done.found, done.candidates) == (3, [], ["Scale in C++"])
    assert "is not in Python" in done.json["note"]
    (other,) = done.json["set_aside"]
    assert "native==1.0" in done.json["ran"]
    assert "native==2.0" in other["ran"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from=nowhere"], "git knows no revision 'nowhere'"),
        (["--from=1.5"], "native has no release 1.5"),
        (["--from=git+file:///repo@main"], "an end of a bisect is a version"),
        (["--from=1.0", "--to=native==2.0,fix.diff"], "an end of a bisect is a version"),
        (["--from=main"], "Both ends are the commit"),
        (["--from=v1.0", "--path=native/sums.py"], "Did you mean python/native/sums.py?"),
        (["--from=v1.0", "--repo=."], "is not a git clone"),
        (["--from=v1.0", "--record"], "--record writes to a case's record"),
    ],
)
def test_wrong_use(project, compiled, arguments, message):
    done = bisect(project, compiled, *arguments)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("subject", "number"),
    [("Merge pull request #5 from a/b (#6)", 5), ('Revert "It (#1)" (#2)', 2), ("Fix #3", None)],
)
def test_the_number_of_a_pull_request(subject, number):
    assert Revision("", "", 0, subject).pull_request == number
