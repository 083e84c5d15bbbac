import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from tiny_index import make_wheel

from mlcompat.envs import python_search, pythons
from mlcompat.envs.cache import BUILT, disk_usage
from mlcompat.envs.manager import Environments
from mlcompat.envs.sources import find_sources
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.errors import BuildError
from mlcompat.support.paths import PACKAGE
from mlcompat.support.settings import Settings


@pytest.fixture
def cache(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "own cache"))
    return tmp_path / "own cache"


def built(cache):
    return list(cache.glob(f"envs/*/{BUILT}"))


def versions(project, target, *flags, module="dep"):
    done = project.cli(
        "env", "run", target, *flags, "--", "python", "-c", f"import {module} as m; print(m.__version__)"
    )
    assert done.returncode == 0, done.output
    return done


@pytest.fixture(scope="module")
def dated(index):
    for version, day in (("1.0", "2024-01-01"), ("2.0", "2024-06-01"), ("3.0", "2025-01-01")):
        index.publish("dep", version, day=day)
    index.publish("app", "1.0", requires=["dep"], day="2024-02-01")
    index.publish("app", "2.0", requires=["dep"], day="2024-07-01")
    index.publish("undated", "1.0", requires=["dep"], day=None)
    index.publish("young", "1.0", day="2026-01-01")


@pytest.fixture(scope="module")
def heavy(index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish(
            "heavy", version, "pass", files={"heavy/data": random.Random(version).randbytes(11 * 10**6)}
        )


@pytest.mark.usefixtures("dated")
class TestDates:
    @pytest.mark.parametrize(
        ("target", "expected"), [("app==1.0", "1.0"), ("app==latest", "2.0"), ("app==1,young==1.0", "3.0")]
    )
    def test_dependencies_are_of_the_releases_day(self, project, target, expected):
        assert versions(project, target).stdout.strip() == expected

    def test_an_exact_pin_may_be_newer(self, project):
        assert versions(project, "app==1.0", "--with=dep==3.0").stdout.strip() == "3.0"

    def test_a_younger_extra_leaves_the_rest_dated(self, project):
        done = versions(project, "app==1.0", "--with=young")
        assert done.stdout.strip() == "1.0"
        assert "so later releases are used: young" in done.stderr

    def test_no_date_is_a_warning(self, project):
        done = versions(project, "undated==1.0")
        assert done.stdout.strip() == "3.0"
        assert "warning: no upload date" in done.stderr


def test_a_wheel_that_is_rebuilt_is_installed_again(project):
    for answer in ("first", "second!"):
        name, data = make_wheel("mine", "1.0", f"__version__ = {answer!r}")
        Path(name).write_bytes(data)
        assert versions(project, name, module="mine").stdout.strip() == answer
        assert (
            versions(project, "mine==1.0", "--find-links=.", "--offline", module="mine").stdout.strip()
            == answer
        )


def test_existing_interpreters_need_no_index(project, index):
    python = project.cli("env", "build", "tiny==1.0").stdout.strip()
    project.case("add", "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3")
    project.case(
        "here",
        "import jinja2\ndef test_it():\n    assert jinja2.Template('a').render() == 'a'",
        package="jinja2",
    )
    index.requests.clear()
    rows = project.pytest(f"--target={python}", "--target=current").rows
    assert [(row["target"], row["outcome"]) for row in rows] == [(python, "pass"), ("current", "pass")]
    assert (rows[0]["release"], index.requests) == ("tiny==1.0", [])


def test_a_warm_cache_needs_no_network(project, index, cache):
    project.case("add", "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3")
    assert "downloading 1 package," in project.pytest("--target=tiny==1.0").output
    index.requests.clear()
    assert project.pytest("--target=tiny==1.0").returncode == 0
    assert index.requests == []


def test_two_processes_build_once(project, cache):
    processes = [project.start("env", "build", "tiny==1.0") for _ in range(3)]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len({stdout for stdout, _ in outputs}) == 1
    assert sum("ready" in stderr for _, stderr in outputs) == 1


@pytest.mark.usefixtures("heavy")
class TestInterruptedBuilds:
    def test_killed(self, project, index, cache):
        asked, release = threading.Event(), threading.Event()

        def stall(path):
            if path.endswith(".whl") and list(cache.glob("envs/*")):
                asked.set()
                release.wait(120)

        index.intercept = stall
        process = project.start("env", "build", "heavy==1.0", start_new_session=True)
        assert asked.wait(120)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        release.set()
        assert built(cache) == []
        assert "0 environments" in project.cli("env", "list").stdout
        assert versions(project, "heavy==1.0", module="heavy").stdout.strip() == "1.0"

    @pytest.mark.parametrize("when", ["listing", "download"])
    def test_dead_index(self, project, index, cache, when):
        index.intercept = lambda path: 503 if when == "listing" or list(cache.glob("envs/*")) else None
        done = project.cli("env", "build", "heavy==1.0")
        assert done.returncode == 3
        assert "Check the network" in done.stderr
        assert list(cache.glob("envs/*")) == list(cache.glob("wheels/*")) == []

    def test_the_disk_is_checked_first(self, project, index, cache, monkeypatch):
        environments = Environments(Settings(cache=cache))
        environments.plan(parse_target("heavy==1.0"))
        usage = shutil.disk_usage(project.root)._replace(free=10**6)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        index.requests.clear()
        with pytest.raises(BuildError, match=r"(?s)needs about .* 1 MB is free.*env prune"):
            environments.open(parse_target("heavy==1.0"))
        assert index.requests == list(cache.glob("envs/*")) == []

    def test_a_write_that_fails_partway(self, project, cache):
        command = [
            "sh",
            "-c",
            'ulimit -f 4000; trap "" XFSZ; exec "$0" -m mlcompat env build heavy==1.0',
            sys.executable,
        ]
        Environments(Settings(cache=cache)).plan(parse_target("heavy==1.0"))
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 3
        assert "heavy==1.0 could not be built" in done.stderr
        assert list(cache.glob("envs/*")) == list(cache.glob("wheels/*")) == []


def test_a_file_that_differs_from_its_hash_is_refused(project, index, cache):
    index.publish("swapped", "1.0")
    environments = Environments(Settings(cache=cache))
    environments.plan(parse_target("swapped==1.0"))
    name, data = make_wheel("swapped", "1.0", "#")
    index.files[name] = data
    with pytest.raises(BuildError, match=r"(?i)mismatch"):
        environments.open(parse_target("swapped==1.0"))


def test_wrong_values_fail_the_smoke_test(project, index, cache):
    # It only bears the name, which selects the smoke test.
    code = "class models:\n    WordLevel = lambda *a, **k: None\nclass Tokenizer:\n    ids = [0]\n"
    code += "    def __init__(self, model): pass\n    def encode(self, text): return self"
    index.publish("tokenizers", "0.0.1", code)
    index.publish("numpy", "0.0.1")
    done = project.cli("env", "build", "tokenizers==0.0.1")
    assert "failed its smoke test" in done.stderr
    assert "computed [0] where [1] is right" in done.stderr
    assert built(cache) == []


@pytest.mark.usefixtures("heavy")
class TestEviction:
    def test_the_oldest_goes_first_and_the_disk_is_freed(self, project, cache):
        environments = Environments(Settings(cache=cache, cache_size=48 * 10**6))
        one, two, three = (parse_target(f"heavy=={n}.0") for n in (1, 2, 3))
        for target in (one, two, one, three):
            environments.open(target).close()
        assert [environments.is_built(target) for target in (one, two, three)] == [True, False, True]
        assert len(list(cache.glob("wheels/*"))) == 2

    def test_what_is_in_use_stays(self, project, cache):
        environments = Environments(Settings(cache=cache))
        environments.open(parse_target("heavy==2.0")).close()
        with environments.open(parse_target("heavy==1.0")) as environment:
            assert "in use" in project.cli("env", "list").stdout
            assert "Removed 1 environment " in project.cli("env", "prune", "--all").stdout
            assert subprocess.call([environment.python, "-c", "import heavy"]) == 0
        project.cli("env", "prune", "--to=0")
        assert disk_usage(cache) < 10**6

    def test_environments_share_a_large_wheel(self, project, cache):
        environments, target = Environments(Settings(cache=cache)), parse_target("heavy==1.0")
        for each in (target, replace(target, extras=("tiny",))):
            environments.open(each).close()
        assert len({path.stat().st_ino for path in cache.glob("envs/*/lib/*/site-packages/heavy/data")}) == 1
        assert len(built(cache)) == 2
        assert environments.cache.size() < 15 * 10**6


def test_a_missing_python_is_named_with_the_way_to_get_it(project, index):
    missing = next((version for version in PREFERRED if not python_search.installed(version)), None)
    if missing is None:
        pytest.skip("every Python is installed")
    index.publish("picky", "1.0", python=f"=={missing}.*")
    done = project.cli("env", "build", "picky==1.0")
    assert done.returncode == 3
    assert f"`uv python install {missing}`" in done.stderr


def test_a_python_that_is_too_young_for_a_release_comes_last():
    assert pythons.ranked(["3.8", "3.9", "3.10", "3.11"], "2022-05-09") == ["3.9", "3.8", "3.10", "3.11"]


def test_index_settings_are_followed(project, monkeypatch):
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv(
        "PIP_CONFIG_FILE", str(project.write("pip.conf", "\ufeff[global]\nindex-url = http://pip.test"))
    )
    assert find_sources(Settings()).default.url == "http://pip.test"
    monkeypatch.setenv(
        "UV_CONFIG_FILE", str(project.write("uv.toml", '[[index]]\nurl = "http://uv.test"\ndefault = true'))
    )
    assert find_sources(Settings()).default.url == "http://uv.test"
    assert find_sources(Settings(index_url="http://flag.test")).default.url == "http://flag.test"


def test_a_password_is_not_printed(project, index):
    index.intercept = lambda path: 401
    done = project.cli(
        "env", "build", "tiny==latest", f"--index-url={index.url.replace('//', '//me:secret@')}"
    )
    assert "HTTP 401" in done.stderr
    assert "secret" not in done.output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cache-sise = 1", ":3: there is no setting 'cache-sise'. Did you mean cache-size?"),
        ('cache-size = "lots"', ':3: cache-size must be a size such as "25GB"'),
        ("max-workers = 0", ":3: max-workers must be a positive number"),
        ("offline = yes", ":3: not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_line(project, line, message):
    project.write("pyproject.toml", f"[project]\n[tool.mlcompat]\n{line}\n")
    done = project.cli("env", "list")
    assert done.returncode == 2
    assert message in done.stderr


def test_the_caller_can_import_while_the_smoke_test_runs(project, cache):
    environments, target, seen = Environments(Settings(cache=cache)), parse_target("tiny==1.0"), []

    def meanwhile(environment):
        with environment:
            seen.append((subprocess.call([environment.python, "-c", "import tiny"]), built(cache)))

    for _ in range(2):
        environments.open(target, meanwhile=meanwhile).close()
    assert seen == [(0, [])]


class TestLargeLocalWheels:
    def write(self, code):
        data = random.Random(0).randbytes(11 * 10**6)
        name, wheel = make_wheel("large", "1.0", code, requires=["tiny<2"], files={"large/data": data})
        Path(name).write_bytes(wheel)
        return name

    def test_one_is_installed_whole_with_its_dependencies(self, project, cache):
        for answer in ("first", "other"):
            name = self.write(f"import tiny\n__version__ = tiny.__version__ + {answer!r}")
            assert versions(project, name, module="large").stdout.strip() == f"1.0{answer}"

    def test_one_that_changes_after_it_was_locked_is_refused(self, project, cache):
        environments, target = Environments(Settings(cache=cache)), parse_target(self.write("X = 1"))
        environments.plan(target)
        self.write("X = 2")
        with pytest.raises(BuildError, match=r"(?i)mismatch"):
            environments.open(target)

    def test_a_damaged_one_is_named(self, project, cache):
        wheel = Path(self.write("pass"))
        wheel.write_bytes(wheel.read_bytes()[:-1000])
        done = project.cli("env", "build", wheel)
        assert (done.returncode, "is damaged" in done.stderr) == (3, True)


def test_bytecode_is_written_for_what_an_import_needs_as_it_arrives(tmp_path):
    site, arriving = tmp_path / "site", tmp_path / "download/pkg"
    arriving.mkdir(parents=True)
    (arriving / "__init__.py").write_text(
        "import os\nfrom . import (\n    late,\n)\ndef f():\n    import pkg.lazy\n"
    )
    (arriving / "lazy.py").write_text("")
    command = [sys.executable, "-I", PACKAGE / "envs/precompile.py", site, "pkg", tmp_path / "down*"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        for name in ("__init__", "late"):
            while not list(site.glob(f"pkg/__pycache__/{name}.*.pyc")):
                assert process.poll() is None
                time.sleep(0.02)
            if name == "__init__":
                (tmp_path / "late.py").write_text("X = 1")
                (tmp_path / "late.py").rename(arriving / "late.py")
    assert not list(site.glob("pkg/__pycache__/lazy*"))
    shutil.copytree(arriving, site / "pkg", dirs_exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-v", "-c", "import pkg"], cwd=site, capture_output=True, text=True
    )
    assert f"matches {site}/pkg/late.py" in done.stderr
