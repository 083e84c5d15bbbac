"""A new environment links the packages that a cached one has."""

import subprocess

import pytest

pytest_plugins = ["env_runs"]


@pytest.fixture(autouse=True)
def _published(project, runs, main):
    main.publish("base", "1.0", "OWNER = 'index'", files={"base/data.txt": "data"})
    for version in ("1.0", "2.0", "3.0"):
        main.publish("app", version, "import base", requires=["base"])


def root_of(runs, spec):
    environments = runs.start()
    with environments.open(environments.target(spec)) as environment:
        subprocess.run([environment.python, "-c", "import app"], check=True)
        return environment.root


def file_in(root, name):
    return next(root.glob(f"lib/*/site-packages/{name}"))


def test_only_what_differs_is_downloaded_and_the_donor_may_go(runs):
    first, second = root_of(runs, "app==1.0"), root_of(runs, "app==2.0")
    assert runs.has_said("downloading 1 package")
    for name in ("base/data.txt", "base/__pycache__/*.pyc"):
        assert file_in(first, name).samefile(file_in(second, name))
    cache = runs.start().cache
    assert [entry.path for entry in cache.evict(down_to=cache.size() - 1)] == [first]
    assert runs.value("app==2.0", "base.OWNER") == "index" and not runs.said


def test_a_damaged_package_is_not_passed_on(runs):
    first, _ = root_of(runs, "app==1.0"), root_of(runs, "app==2.0")
    file_in(first, "base/__init__.py").write_text("OWNER = 'a test that wrote here'")
    assert [runs.value(f"app=={version}", "base.OWNER") for version in ("3.0", "2.0", "1.0")] == ["index"] * 3


def test_another_build_of_the_same_version_is_not_taken(runs, extra, monkeypatch):
    root_of(runs, "app==1.0")
    extra.publish("base", "1.0", "OWNER = 'mine'")
    monkeypatch.setenv("UV_INDEX", extra.url)
    assert runs.value("app==2.0", "base.OWNER") == "mine"
