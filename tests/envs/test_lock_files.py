"""Lock files as targets."""

import hashlib
import subprocess
import sys
import textwrap

import pytest
from own_projects import package
from tiny_index import make_wheel

from mlcompat.envs.target_specs import parse_target
from mlcompat.support.errors import BuildError, UsageError

pytest_plugins = ["env_runs"]


def pins(spec):
    return {release.package: release.version for release in parse_target(spec).releases}


def installed(runs, spec):
    environments = runs.start()
    return environments.plan(environments.target(spec)).lock.versions


def sha256(index, name):
    return hashlib.sha256(index.files[f"{name}-py3-none-any.whl"]).hexdigest()


@pytest.fixture
def stack(main):
    """`app` N needs `dep` N or N+1."""
    for number in (1, 2, 3, 4):
        main.publish("app", f"{number}.0", requires=[f"dep>={number},<{number + 2}"])
        main.publish("dep", f"{number}.0")
        main.publish("other", f"{number}.0")
    return main


class TestRequirements:
    def test_a_name_in_capitals(self, project):
        assert pins(str(project.write("PINS.TXT", "app==1.0"))) == {"app": "1.0"}

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_as_pip_reads_them(self, project, encoding):
        text = """
            # 注释
            --no-index --find-links ./wheels
            -r "more pins/base.txt"
            -c limits.txt
            Py_Yaml==6.0 \\
                --hash=sha256:aa  # via app
            colorama==0.4.6 ; sys_platform == "win32"
            paddlepaddle == 3.0.0
            six
        """
        (project.root / "锁 1,2.txt").write_text(textwrap.dedent(text), encoding, newline="\r\n")
        project.write("more pins/base.txt", "torch[opt]===2.6.0")
        project.write("limits.txt", "six==1.16.0\nunused==1")
        assert pins("锁 1,2.txt") == {"torch": "2.6.0", "py-yaml": "6.0", "paddle": "3.0.0", "six": "1.16.0"}
        assert pins("锁 1,2.txt,six==1.17.0")["six"] == "1.17.0"
        assert ("--no-index", "") in parse_target("锁 1,2.txt").file.locations

    def test_at_a_git_revision_with_what_it_includes_there(self, project):
        project.write("sub/pins.txt", "-r base.txt")
        project.write("sub/base.txt", "app==1.0")
        for command in (
            "init -qb main",
            "add .",
            "-c user.name=test -c user.email=t@example.com commit -qm a",
        ):
            subprocess.run(["git", *command.split()], check=True)
        project.write("sub/base.txt", "app==2.0")
        assert (pins("main:sub/pins.txt"), pins("sub/pins.txt")) == ({"app": "1.0"}, {"app": "2.0"})
        assert parse_target("HEAD:pins.txt", project.root / "sub").version_of("app") == "1.0"
        with pytest.raises(UsageError, match=r"no revision 'mian'"):
            parse_target("mian:sub/pins.txt")
        with pytest.raises(UsageError, match=r"git has no file main:uv\.lock"):
            parse_target("main:uv.lock")

    def test_what_is_resolved_or_added_is_named(self, project, runs, stack):
        project.write("pins.txt", "app==1.0\nother<3")
        done = project.cli(
            "env", "run", "pins.txt", "--", "python", "-c", "import dep; print(dep.__version__)"
        )
        assert done.stdout.strip() == "2.0"
        assert "does not pin these, so today's releases are used: other==2.0" in done.stderr
        assert "these are added to pins.txt: dep==2.0" in done.stderr

    def test_pins_that_conflict_are_installed_as_they_are(self, project, runs, stack):
        project.write("pins.txt", "app==1.0\ndep==4.0\nother==1.0")
        environments = runs.start()
        lock = environments.plan(environments.target("pins.txt")).lock
        assert (lock.versions, lock.forced) == ({"app": "1.0", "dep": "4.0", "other": "1.0"}, ("dep",))

    def test_another_file_than_the_hash_allows_is_refused(self, project, runs, stack):
        project.write("pins.txt", f"dep==1.0 --hash=sha256:{sha256(stack, 'dep-2.0')}")
        with pytest.raises(BuildError, match="a hash that the lock allows"):
            installed(runs, "pins.txt")

    def test_a_replacement_moves_as_little_as_it_can(self, project, runs, stack):
        project.write("low.txt", "app==1.0\ndep==1.0\nother==1.0")
        project.write("high.txt", "app==4.0\ndep==4.0\nother==4.0")
        assert installed(runs, "low.txt,dep==2.0") == {"app": "1.0", "dep": "2.0", "other": "1.0"}
        assert installed(runs, "low.txt,app==3.0") == {"app": "3.0", "dep": "3.0", "other": "1.0"}
        assert installed(runs, "high.txt,dep==2.0") == {"app": "2.0", "dep": "2.0", "other": "4.0"}

    def test_the_python_is_one_that_has_wheels(self, project, runs, main):
        main.publish("picky", "1.0", python="<3.8")
        project.write("pins.txt", "picky==1.0")
        assert "picky==1.0 has no wheel" in project.cli("env", "build", "pins.txt").output


class TestTools:
    def uv(self, *arguments):
        command = [
            sys.executable,
            "-m",
            "uv",
            *arguments,
            "--quiet",
            "--no-cache",
            f"--python={sys.executable}",
        ]
        subprocess.run(command, check=True)

    def test_uvs_lock_and_its_pylock_agree(self, project, runs, stack, extra):
        # `extra` also has a `dep`, which the lock does not take.
        extra.publish("private", "1.0")
        extra.publish("dep", "9.0")
        stack.publish("private", "1.0", "STRANGER = 1")
        project.write(
            "pyproject.toml",
            f"""
            [project]
            name = "mine"
            version = "1"
            requires-python = ">=3.10"
            dependencies = ["app==1.0", "private"]
            optional-dependencies = {{ gpu = ["other==2.0"], cpu = ["other==1.0"] }}
            [tool.uv]
            conflicts = [[{{ extra = "gpu" }}, {{ extra = "cpu" }}]]
            sources.private.index = "own"
            index = [{{ name = "own", url = "{extra.url}", explicit = true }}]
            """,
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("UV_NO_CONFIG")
            self.uv("lock", f"--default-index={stack.url}")
            self.uv("export", "--frozen", "--extra=cpu", "--output-file=pylock.toml")
        expected = {"app": "1.0", "dep": "2.0", "other": "1.0", "private": "1.0"}
        assert installed(runs, "uv.lock") == installed(runs, "pylock.toml") == expected
        assert runs.value("uv.lock", "private.__dict__.get('STRANGER')") == "None"

    def test_uvs_lock_with_a_folder_of_wheels_and_a_package_of_the_users(self, project, runs):
        name, data = make_wheel("vendored", "1.0")
        project.write("my wheels/README", "").with_name(name).write_bytes(data)
        package(project, folder="libs/my acme", code="VALUE = 7")
        more = 'dependencies = ["vendored", "acme"]\n[tool.uv.sources]\nacme.path = "libs/my acme"'
        package(project, "mine", more)
        self.uv("lock", "--no-index", "--find-links=my wheels")
        assert pins("uv.lock") == {"vendored": "1.0"}
        assert runs.value("uv.lock", "vendored.__version__") == "1.0"
        assert project.cli("env", "run", "uv.lock", "--", "python", "-c", "import acme").returncode == 0

    def test_a_pylock_with_files_and_no_index(self, project, runs):
        name, data = make_wheel("vendored", "1.0")
        (project.root / name).write_bytes(data)
        wheel = f'{{ path = "{name}", hashes.sha256 = "{hashlib.sha256(data).hexdigest()}" }}'
        package = f'[[packages]]\nname = "vendored"\nversion = "1.0"\nwheels = [{wheel}]'
        project.write("pylock.toml", f'lock-version = "1.0"\ncreated-by = "pip"\n{package}')
        assert runs.value("pylock.toml", "vendored.__version__") == "1.0"

    @pytest.mark.parametrize("marked", ['groups = ["main"]\nmarkers = "os_name == \'nt\'"', ""])
    def test_poetrys_lock_with_and_without_markers(self, project, marked):
        app = '[[package]]\nname = "App"\nversion = "1.0"\npython-versions = ">=3.6.*"\n'
        app += 'dependencies = { dep = "*", windows = { version = "*", markers = "os_name == \'nt\'" } }\n'
        others = '[[package]]\nname = "dep"\nversion = "2.0"\n[[package]]\nname = "windows"\nversion = "1"\n'
        metadata = '[metadata]\npython-versions = "~3.9 || ^3.12"\ncontent-hash = "a"'
        project.write("poetry.lock", f"{app}{others}{marked}\n{metadata}")
        assert pins("poetry.lock") == {"app": "1.0", "dep": "2.0"}
        assert {"3.9", "3.10", "3.13"}.intersection(parse_target("poetry.lock").file.pythons) == {
            "3.9",
            "3.13",
        }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("package-lock.json", "{}", "not a lock that can be a target"),
        ("Cargo.lock", 'version = 4\n[[package]]\nname = "a"', "not a lock that can be a target"),
        ("pyproject.toml", '[project]\nname = "a"', "not a lock that can be a target"),
        ("uv.lock", "version = 1\n<<<<<<< HEAD\n", r"uv\.lock:2: it holds a merge conflict"),
        ("uv.lock", 'version = 1\nrequires-python = ">=3.9"\n[[package]]\nname = "a', "not valid TOML"),
        ("uv.lock", 'version = 99\nrequires-python = ">=3.9"', "not a valid lock"),
        ("poetry.lock", '[[package]]\nname = "a"\n[metadata]', "'version' is missing"),
        ("pylock.toml", 'lock-version = "2.0"\ncreated-by = "a"\npackages = []', "not a valid lock"),
        ("pins.txt", "# nothing", "names no package"),
        ("pins.txt", "six==1\ntorch=2.6.0=py3", r"pins\.txt:2: .* is not a requirement"),
    ],
)
def test_a_broken_or_foreign_lock_gets_one_message(project, name, text, message):
    project.write(name, text)
    with pytest.raises(UsageError, match=message):
        parse_target(name)
