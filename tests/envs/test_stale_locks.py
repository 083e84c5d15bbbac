"""A warm run gives what a cold one gives, whatever changed between them."""

import os
from datetime import date

import pytest
from tiny_index import make_wheel

from mlcompat.support.errors import BuildError

pytest_plugins = ["env_runs"]


def put(folder, name, version, code="", **options):
    folder.mkdir(parents=True, exist_ok=True)
    file_name, data = make_wheel(name, version, code, **options)
    (folder / file_name).write_bytes(data)
    return folder / file_name


def rebuild(wheel, code):
    """As a reproducible build does: the size and the time stay."""
    before = wheel.stat()
    put(wheel.parent, *wheel.name.split("-")[:2], code)
    os.utime(wheel, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert wheel.stat().st_size == before.st_size


@pytest.mark.parametrize("place", ["folder", "page", "index", "with"])
def test_a_rebuilt_dependency_is_seen(runs, main, tmp_path, monkeypatch, place):
    main.publish("app", "1.0", requires=["core"])
    wheel = put(tmp_path / "wheels", "core", "1.0", "X = 1")
    page = tmp_path / "simple/core/index.html"
    page.parent.mkdir(parents=True)
    page.write_text(f'<a href="../../wheels/{wheel.name}">{wheel.name}</a>')
    options = {
        "folder": {"find_links": (str(wheel.parent),)},
        "page": {"find_links": (str(page),)},
        "with": {"extras": [f"core @ {wheel.as_uri()}"]},
        "index": {},
    }[place]
    if place == "index":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "simple").as_uri())
    assert runs.value("app==1.0", "core.X", **options) == "1"
    main.requests.clear()
    assert runs.value("app==1.0", "core.X", **options) == "1"
    assert main.requests == []
    rebuild(wheel, "X = 2")
    assert runs.value("app==1.0", "core.X", **options) == "2"


def test_a_wheel_that_is_added_or_removed_is_seen(runs, main, tmp_path):
    main.publish("app", "1.0", requires=["core"])
    old = put(tmp_path / "wheels", "core", "1.0")

    def version():
        return runs.value("app==1.0", "core.__version__", find_links=(str(old.parent),))

    assert version() == "1.0"
    new = put(old.parent, "core", "2.0")
    assert version() == "2.0"
    new.unlink()
    assert version() == "1.0"
    old.unlink()
    with pytest.raises(BuildError, match="cannot be resolved"):
        version()


def test_a_wheel_that_is_rebuilt_on_a_plain_web_server_is_seen(runs, main, extra):
    main.publish("app", "1.0", requires=["core"])
    for value in ("1", "2"):
        extra.replace("core", "1.0", f"X = {value}")
        assert runs.value("app==1.0", "core.X", find_links=(f"http://{extra.host}/flat/",)) == value


@pytest.mark.parametrize("day", [None, date.today()], ids=["undated", "today"])
def test_todays_dependencies_follow_the_index(runs, main, day):
    main.publish("app", "1.0", requires=["core"], day=day)
    for version in ("1.0", "2.0"):
        main.publish("core", version, day=day)
        assert runs.value("app==1.0", "core.__version__") == version
    main.intercept = lambda path: 500
    assert runs.value("app==1.0", "core.__version__") == "2.0"
    assert runs.has_said("keeps the dependencies of an earlier run")


def test_a_lock_made_offline_is_not_reused_online(runs, main, tmp_path):
    main.publish("core", "2.0")
    put(tmp_path / "wheels", "core", "1.0")
    put(tmp_path / "wheels", "app", "1.0", requires=["core"])
    links = (str(tmp_path / "wheels"),)
    assert runs.value("app==1.0", "core.__version__", find_links=links, offline=True) == "1.0"
    assert runs.value("app==1.0", "core.__version__", find_links=links) == "2.0"


def test_a_wheel_that_came_after_the_list_was_cached_is_found(runs, main):
    main.publish("app", "1.0", tag="py3-none-win32")
    runs.start().target("app==1.0")
    main.publish("app", "1.0")
    assert runs.value("app==1.0", "app.__version__") == "1.0"


def test_the_users_own_build_wins_over_a_committed_lock(runs, tmp_path):
    target = runs.start().target("safetensors==0.8.0")
    assert runs.start()._has_committed_lock(target)
    wheel = put(tmp_path / "wheels", "safetensors", "0.8.0")
    assert not runs.start(find_links=(str(wheel.parent),))._has_committed_lock(target)
