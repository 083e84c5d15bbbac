"""`env list` and `env prune` cover all that mlcompat puts in its cache, and nothing else."""

import ast
import gc
import hashlib
import os
import re
import time

import pytest
from tiny_index import make_wheel
from tiny_repos import BACKEND, TinyRepo, project_files

from mlcompat.envs.cache import Folder
from mlcompat.envs.lending import fetch_pytest
from mlcompat.envs.manager import Environments
from mlcompat.model.outcome import Outcome
from mlcompat.runner.runner import Runner
from mlcompat.runner.written import written
from mlcompat.support.paths import PACKAGE
from mlcompat.support.settings import load_settings

DIFF = "--- a/tiny/__init__.py\n+++ b/tiny/__init__.py\n@@ -1,2 +1,3 @@\n __version__ = '1.0'\n+X = 1\n"
DIFF += " VERSION = (1, 0)\n"
#: How the source spells the cache's top folder.
ROOT = re.compile(r"(^|[._])(settings(\(.*\))?\.cache|cache\.root)$")


def folders_named_in(source):
    """What it joins to the cache's top folder."""
    for node in ast.walk(ast.parse(source)):
        parts = []
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            parts = [node.left, node.right]
        elif isinstance(node, ast.JoinedStr):
            parts = [part.value if isinstance(part, ast.FormattedValue) else part for part in node.values]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".joinpath"):
            parts = [node.func.value, *node.args]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("Path", "os.path.join"):
            parts = node.args
        if len(parts) > 1 and ROOT.search(ast.unparse(parts[0])):
            name = parts[1].value if isinstance(parts[1], ast.Constant) else ast.unparse(parts[1])
            yield name.strip("/").partition("/")[0]


def test_the_source_uses_no_folder_that_prune_does_not_know():
    named = {name for path in PACKAGE.rglob("*.py") for name in folders_named_in(path.read_text("utf-8"))}
    assert named <= {folder.label for folder in Folder}, "Add it to Folder in envs/cache.py."


@pytest.mark.parametrize(
    "source",
    [
        "runner.settings.cache / 'new' / key",
        "self._cache.root / new",
        "Path(settings.cache, 'new')",
        "os.path.join(cache.root, 'new/a')",
        "load_settings().cache.joinpath('new')",
        "f'{cache.root}/new/{key}'",
    ],
)
def test_a_new_folder_is_noticed(source):
    assert list(folders_named_in(source)) == ["new"]


@pytest.fixture
def cache(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "own cache"))
    return tmp_path / "own cache"


@pytest.fixture
def commit(tmp_path):
    """A target. Its wheel takes 3 MB."""
    (tmp_path / "repo").mkdir()
    repo = TinyRepo(tmp_path / "repo")
    repo.commit("Start", project_files("own") | {"src/own/__init__.py": "", "src/own/a.txt": "a" * 3 * 10**6})
    return f"git+{repo.path.as_uri()}@main"


def succeed(project, *arguments):
    done = project.cli(*arguments)
    assert done.returncode == 0, done.output
    return done.stdout


def test_all_that_commands_leave_is_listed_and_removed(project, index, cache, commit):
    project.write("fix.diff", DIFF)
    name, data = make_wheel("large", "1.0", files={"large/data": bytes(11 * 10**6)})
    (project.root / name).write_bytes(data)
    files = {"src/app/__init__.py": "", "backend.py": f"{BACKEND}\nbuild_editable = build_wheel\n"}
    TinyRepo(project.root).commit("Start", project_files("app") | files)
    project.write("test_it.py", "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n")
    project.case("add", "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n")
    small, data = make_wheel("small", "1.0")
    (project.root / "blob").write_bytes(data)
    wheel = f'{{ name = "{small}", path = "blob", hashes.sha256 = "{hashlib.sha256(data).hexdigest()}" }}'
    entry = f'[[packages]]\nname = "small"\nwheels = [{wheel}]'
    project.write("pylock.toml", f'lock-version = "1.0"\ncreated-by = "a"\n{entry}')
    succeed(project, "env", "build", commit, "tiny==1.0,fix.diff", name, "pylock.toml")
    succeed(project, "test", "--target=tiny==1.0", "--", "test_it.py")
    project.cli("run", "--target=tiny==1.0", "mlcompat_cases")
    succeed(project, "bisect", "add", "--from=1.0", "--to=2.0")
    with Runner(load_settings()) as runner:
        target, environments = runner.environments.target("tiny==1.0"), runner.environments
        written(runner, target, "key", lambda folder: Outcome("pass"), reader=target, bundled=True)
        with environments.open(target) as environment:
            fetch_pytest(environment, cache / "pytest", environments.index.sources, environments.processes)
    assert set(os.listdir(cache)) == {folder.label for folder in Folder}
    assert len(list(cache.glob("commits/*"))) == 2
    listing = succeed(project, "env", "list")
    assert "commits 3 MB" in listing and "Not mlcompat's" not in listing
    filled = {path.parent.name for path in cache.glob("*/*")} - {"envs", "wheels", "in-use"}
    assert set(re.findall(r"([\w-]+) \d+ MB", listing.splitlines()[-1])) == filled
    succeed(project, "env", "prune", "--all")
    assert os.listdir(cache) == ["in-use"]
    assert not any(path.stat().st_size for path in cache.glob("in-use/*"))


def test_what_is_not_mlcompats_is_named_and_kept(project, cache):
    theirs = [cache / "notes.txt", cache / "datasets/0123456789abcdef/a"]
    for folder in Folder:
        theirs += [cache / folder.label / "mine/a", cache / folder.label / "mine-1.0-py3-none-any.whl"]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("theirs")
    (cache / "locks/0123456789abcdef").symlink_to(cache / "datasets")
    (cache / "hashes/0123456789abcdef").symlink_to(cache / "gone")
    succeed(project, "env", "build", "tiny==1.0")
    for job in (["list"], ["prune", "--all"]):
        assert "never counted or removed: 'builds/mine'" in succeed(project, "env", *job)
    assert {path.read_text() for path in theirs} == {"theirs"}
    left = {path.name for path in cache.glob("*/*") if path.parent.name not in ("in-use", "datasets")}
    assert left == {"mine", "mine-1.0-py3-none-any.whl"}


def test_what_a_running_command_holds_is_kept(project, cache, commit):
    code = "print(flush=True); input(); import own"
    running = project.start("env", "run", commit, "--", "python", "-c", code)
    assert running.stdout.readline() == "\n"
    before = sorted(cache.glob("*/*"))
    assert "Another command is using the cache" in succeed(project, "env", "prune", "--all")
    assert set(cache.glob("*/*")) >= set(before)
    running.communicate("\n")
    assert running.returncode == 0
    assert "Removed 1 environment and freed 6 MB" in succeed(project, "env", "prune", "--all")


def test_a_commits_wheel_is_kept_until_its_command_ends(project, cache, commit):
    environments = Environments(load_settings())
    [release] = environments.target(commit).releases
    succeed(project, "env", "prune", "--all")
    assert release.wheel.exists()
    del environments
    gc.collect()
    succeed(project, "env", "prune", "--all")
    assert not release.wheel.exists()


def test_a_plain_prune_removes_a_commit_that_was_not_used_for_30_days(project, cache, commit):
    def age():
        [entry] = cache.glob("commits/*")
        os.utime(entry, (time.time() - 31 * 86400,) * 2)

    succeed(project, "env", "build", commit)
    age()
    succeed(project, "env", "build", commit)
    succeed(project, "env", "prune")
    assert list(cache.glob("commits/*/*.whl"))
    age()
    succeed(project, "env", "prune")
    assert not (cache / "commits").exists()
