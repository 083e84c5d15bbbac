"""Damage to the cache is found and repaired, so that it is never taken for a release's fault."""

import random
import shutil
import subprocess

import pytest
from tiny_index import make_wheel

from mlcompat.envs.cache import BUILT, CLAIM
from mlcompat.envs.lending import fetch_pytest
from mlcompat.envs.manifest import MANIFEST
from mlcompat.envs.target_specs import parse_target

pytest_plugins = ["env_runs"]

APP = parse_target("app==1.0")
DATA = random.Random(0).randbytes(11 * 10**6)
SCRIPT = {"big-1.0.dist-info/entry_points.txt": "[console_scripts]\nbig = big:main\n"}
BIG = "import sys\nX = 1\ndef main(): print(sys.prefix)"


@pytest.fixture
def app(runs, main):
    """The folder of a built environment."""
    main.publish("core", "1.0", "X = 1")
    main.publish("app", "1.0", "from core import X", requires=["core"])
    with runs.start().open(APP) as environment:
        return environment.root


def core_of(root):
    return next(root.glob("lib/*/site-packages/core/__init__.py"))


def downloads(index):
    return [path for path in index.requests if path.endswith(".whl")]


DAMAGE = {
    "lost": lambda root: core_of(root).unlink(),
    "cut": lambda root: core_of(root).write_text(""),
    "edited": lambda root: core_of(root).write_text(core_of(root).read_text().replace("X = 1", "X = 2")),
    "added": lambda root: (core_of(root).parent.parent / "bad.pth").write_text("import os; os._exit(1)"),
    "no settings": lambda root: (root / "pyvenv.cfg").unlink(),
    "no manifest": lambda root: (root / MANIFEST).unlink(),
    "cut manifest": lambda root: (root / MANIFEST).write_bytes((root / MANIFEST).read_bytes()[:-9]),
    "wrong mark": lambda root: (root / BUILT).write_text('["x"]'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_environment_is_built_again(runs, app, damage):
    DAMAGE[damage](app)
    assert runs.value("app==1.0", "app.X") == "1"
    assert runs.has_said("so it is built again")
    assert runs.value("app==1.0", "app.X") == "1"
    assert runs.said == []


def test_damage_during_a_run_is_found_on_request(runs, app):
    environments = runs.start()
    with environments.open(APP):
        assert environments.is_intact(APP)
        core_of(app).unlink()
        assert not environments.is_intact(APP)
    with environments.open(APP):
        assert core_of(app).exists()
        assert environments.is_intact(APP)
    assert environments.is_intact(parse_target("current"))


def test_a_repair_by_another_process_does_not_hide_the_damage(runs, app):
    environments = runs.start()
    with environments.open(APP):
        core_of(app).unlink()
        runs.start().open(APP).close()
        environments.open(APP).close()
        assert not environments.is_intact(APP)
    with environments.open(APP):
        assert environments.is_intact(APP)


def test_damaged_locks_lists_and_marks_are_made_again(runs, project, app):
    [lock] = runs.cache.glob("locks/*/*")
    lock.write_text(lock.read_text().replace("core==", "more=="))
    for path in (*runs.cache.glob("releases/*"), app / CLAIM):
        path.write_text('{"wheels": [1], "size": "x"}')
    assert "1 environment in" in project.cli("env", "list").stdout
    assert runs.value("app==1.0", "app.X") == "1"


def test_a_copied_cache_works_without_the_network_or_the_original(runs, main, tmp_path):
    main.publish("big", "1.0", BIG, files={"big/data": DATA, **SCRIPT})
    runs.value("big==1.0", "big.X")
    # Like an archive, this keeps neither times nor hard links.
    copy = shutil.copytree(runs.cache, tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    shutil.rmtree(runs.cache)
    with runs.start(cache=copy, offline=True).open(parse_target("big==1.0")) as environment:
        assert subprocess.check_output([environment.root / "bin/big"], text=True).strip() == str(
            environment.root
        )
    assert runs.said == []


@pytest.mark.parametrize(("module", "is_shared"), [("big", True), ("core", False)])
def test_a_shared_wheel_is_fetched_again_only_if_it_is_damaged(runs, main, module, is_shared):
    main.publish("core", "1.0", "X = 1")
    main.publish("big", "1.0", BIG, requires=["core"], files={"big/data": DATA})
    runs.value("big==1.0", "big.X")
    next(runs.cache.glob(f"envs/*/lib/*/site-packages/{module}/__init__.py")).write_text("X = 2")
    main.requests.clear()
    assert runs.value("big==1.0", f"{module}.X") == "1"
    assert any("big-" in path for path in downloads(main)) == is_shared


def test_a_damaged_lent_pytest_is_fetched_again(runs):
    environments = runs.start()
    with environments.open(parse_target("tiny==1.0")) as environment:
        arguments = environment, runs.cache / "pytest", environments.index.sources, environments.processes
        lost = fetch_pytest(*arguments) / "_pytest/main.py"
        lost.unlink()
        fetch_pytest(*arguments)
    assert lost.exists()


def test_a_damaged_build_backend_is_fetched_again(runs, main, project):
    name, wheel = make_wheel("mine", "1.0")
    backend = f"""
def build_editable(folder, *args, **kwargs):
    open(folder + "/{name}", "wb").write({wheel!r})
    return {name!r}
"""
    main.publish("backend", "1.0", backend)
    main.cache_control = "max-age=365000000, immutable"
    table = '[build-system]\nrequires = ["backend"]\nbuild-backend = "backend"'
    for _ in range(2):
        project.write("mine/pyproject.toml", table)
        layers = runs.start().layers
        assert layers.metadata(str(project.root / "mine")).name == "mine"
        layers.clear()
        for path in runs.cache.glob("builds/archive-*/*/backend/__init__.py"):
            path.write_text("")
