"""Each kind of lock file means what its own tool says."""

import hashlib
import re
import shutil
import sys

import pytest
from own_projects import package
from tiny_index import make_wheel
from tiny_repos import TinyRepo

from mlcompat.envs.projects.additions import read_additions
from mlcompat.envs.request import request_for
from mlcompat.envs.target_specs import parse_target
from mlcompat.support.errors import BuildError, UsageError

pytest_plugins = ["env_runs"]


def pins(spec, python="3.11"):
    entries = parse_target(spec).file.entries_on(python)
    found = {entry.name: entry.version or entry.source for entry in entries}
    assert len(found) == len(entries)
    return found


def wheel(project, folder, *arguments, **options):
    name, data = make_wheel(*arguments, **options)
    path = project.write(f"{folder}/{name}", "")
    path.write_bytes(data)
    return path


def uv_lock(head="", root='dependencies = [{ name = "dep" }]', **versions):
    text = f'version = 1\n{head}\nrequires-python = ">=3.10"\n'
    text += f'[[package]]\nname = "mine"\nversion = "0"\nsource = {{ virtual = "." }}\n{root}\n'
    for name, version in versions.items():
        source = 'source = { registry = "https://pypi.org/simple" }'
        text += f'[[package]]\nname = "{name}"\nversion = "{version}"\n{source}\n'
    return text


class TestUv:
    @pytest.mark.parametrize("head", ["", *(f"revision = {number}" for number in range(1, 6))])
    def test_every_revision_with_no_project_beside_it(self, project, head):
        groups = 'dependencies = [{ name = "dep" }]\ndev-dependencies.dev = [{ name = "other" }]'
        project.write("uv.lock", uv_lock(head, groups, dep="1.0", other="2.0"))
        assert pins("uv.lock") == {"dep": "1.0", "other": "2.0"}

    def test_a_workspace_whose_root_is_no_project(self, project):
        text = uv_lock(dep="1.0").replace('virtual = "."', 'virtual = "member"')
        project.write(
            "uv.lock", text.replace("[[package]]", '[manifest]\nmembers = ["mine"]\n[[package]]', 1)
        )
        assert pins("uv.lock") == {"dep": "1.0"}

    @pytest.mark.parametrize(
        "variable",
        [
            "UV_NO_DEV=1",
            "UV_NO_GROUP=dev",
            "UV_LOCKED=1",
            "UV_NO_DEFAULT_GROUPS=1",
            "UV_WORKING_DIRECTORY=/no",
        ],
    )
    def test_variables_do_not_change_its_pins(self, project, monkeypatch, variable):
        monkeypatch.setenv(*variable.split("="))
        project.write("uv.lock", uv_lock(root='dev-dependencies.dev = [{ name = "dep" }]', dep="1.0"))
        assert pins("uv.lock") == {"dep": "1.0"}

    def test_no_variable_unties_a_package_and_a_login_still_applies(
        self, project, runs, main, extra, monkeypatch
    ):
        main.publish("dep", "1.0", "OWNER = 'stranger'")
        extra.publish("dep", "1.0", "OWNER = 'mine'")
        extra.login = "user:a long secret"
        project.write("uv.lock", uv_lock(dep="1.0").replace("https://pypi.org/simple", extra.url))
        monkeypatch.setenv("UV_INDEX", f"{main.url} {extra.url.replace('//', '//user:a%20long%20secret@')}/")
        for name in ("UV_NO_SOURCES", "UV_NO_BUILD"):
            monkeypatch.setenv(name, "1")
        monkeypatch.setenv("UV_NO_SOURCES_PACKAGE", "dep")
        assert runs.value("uv.lock", "dep.OWNER") == "mine"

    def test_an_extra_index_is_a_mirror_but_hides_nothing(self, project, runs, main, extra, monkeypatch):
        monkeypatch.setenv("UV_INDEX", extra.url)
        main.publish("dep", "1.0")
        extra.publish("dep", "9.0")
        extra.publish("other", "1.0")
        root = 'dependencies = [{ name = "dep" }, { name = "other" }]'
        project.write("uv.lock", uv_lock(root=root, dep="1.0", other="1.0"))
        assert runs.value("uv.lock", "dep.__version__") == runs.value("uv.lock", "other.__version__") == "1.0"

    def test_uvs_backend_does_not_replace_a_locked_torch(self, project, runs, monkeypatch):
        monkeypatch.setenv("UV_TORCH_BACKEND", "cpu")
        project.write("uv.lock", uv_lock(root='dependencies = [{ name = "torch" }]', torch="2.6.0"))
        target = parse_target("uv.lock")
        assert runs.start().index_for(target).sources.torch_backend == ""
        assert runs.start(torch_backend="cu126").index_for(target).sources.torch_backend == "cu126"

    def test_a_replacement_comes_from_the_packages_own_index(self, project, runs, main, extra):
        main.publish("dep", "9.0")
        for version in ("1.0", "2.0"):
            extra.publish("dep", version)
        project.write("uv.lock", uv_lock(dep="1.0").replace("https://pypi.org/simple", extra.url))
        assert runs.value("uv.lock,dep==latest", "dep.__version__") == "2.0"


def test_a_lock_that_was_built_once_works_offline(project, runs, main):
    for name in "abcdef":
        main.publish(f"dep-{name}", "1.0")
    project.write("pins.txt", "\n".join(f"dep-{name}==1.0" for name in "abcdef"))
    assert project.cli("env", "build", "pins.txt").returncode == 0
    assert project.cli("env", "build", "pins.txt", "--offline").returncode == 0


class TestRequirements:
    @pytest.mark.parametrize(
        "line",
        [
            "dep==1.0 --index-url https://example.com/simple",
            "dep==1.0 -f https://example.com/links --no-binary=:all:",
            'dep==1.0 --config-settings="--build-option=-j4 -O2" --global-option --quiet',
            "dep==1.0;python_version>='3.8' -C a=b --hash sha256:aa",
            "dep==\\\n1.0",
            "# A comment is not continued. \\\ndep==1.0",
        ],
    )
    def test_a_pin_with_more_on_its_line(self, project, line):
        project.write("pins.txt", line)
        assert (pins("pins.txt"), parse_target("pins.txt").file.locations) == ({"dep": "1.0"}, ())

    def test_an_option_may_be_shortened(self, project):
        project.write("pins.txt", "--extra-index https://example.com/simple\ndep==1.0")
        assert parse_target("pins.txt").file.locations == (
            ("--extra-index-url", "https://example.com/simple"),
        )

    @pytest.mark.parametrize("form", ["{url}; {marker}", "dep @ {url} ; {marker}", "dep@{url};{marker}"])
    def test_a_wheel_for_each_python_and_platform(self, project, form):
        markers = {
            "1.0": 'python_version < "3.10"',
            "2.0": 'python_version >= "3.10"',
            "3.0": 'os_name == "nt"',
        }
        urls = {version: f"https://example.com/dep-{version}-py3-none-any.whl" for version in markers}
        project.write("pins.txt", "\n".join(form.format(url=urls[v], marker=m) for v, m in markers.items()))
        assert [pins("pins.txt", python) for python in ("3.9", "3.13")] == [{"dep": "1.0"}, {"dep": "2.0"}]

    def test_code_and_constraints_for_some_pythons(self, project):
        package(project, folder="old")
        project.write("limits.txt", 'dep==1.0; python_version < "3.10"\ndep==2.0; python_version >= "3.10"')
        lines = ["-c limits.txt", "dep", './old; python_version < "3.10"', './gone; os_name == "nt"']
        project.write("pins.txt", "\n".join(lines))
        assert pins("pins.txt", "3.9") == {"dep": "1.0", "": str(project.root / "old")}
        assert pins("pins.txt", "3.13") == {"dep": "2.0"}

    def test_a_projects_markers_are_judged_for_the_targets_python(self, project, runs, main):
        host = "{}.{}".format(*sys.version_info[:2])
        main.publish("base", "1.0")
        for version in ("1.0", "2.0"):
            wheel(project, "wheels", "dep", version)
        lines = [f'wheels/dep-1.0-py3-none-any.whl; python_version != "{host}"']
        lines += [f'wheels/dep-2.0-py3-none-any.whl; python_version == "{host}"']
        project.write("more.txt", "\n".join(lines))
        request = request_for(read_additions(["-r more.txt"], runs.start()).to(parse_target("base==1.0")))
        assert "dep-1.0" in request.wheel_urls("3.9")["dep"] and "dep-2.0" in request.wheel_urls(host)["dep"]

    def test_paths_start_from_the_working_folder(self, project):
        package(project, "mine")
        wheel(project, "wheels", "dep", "1.0")
        project.write("requirements/dev.txt", "-e .\nwheels/dep-1.0-py3-none-any.whl")
        assert pins("requirements/dev.txt") == {"dep": "1.0"}
        assert parse_target("requirements/dev.txt").file.own == ("mine",)

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("dep @ file:///croot/dep_1700000000000/work", "conda installed this .*pip list --format=freeze"),
            ("dep @ file:///home/conda/feedstock_root/build_artifacts/dep_1/work", "conda installed"),
            ("dep @ file:///C:/b/abs_1x/croot/dep_1/work/dist/dep-1.0-py3-none-any.whl", "conda installed"),
            ("dep @ file:///gone/dep", "There is nothing at /gone/dep"),
            ("-e git+git@example.com:a/b.git#egg=b", "Write git\\+ssh://"),
            ("-c https://example.com/limits.txt", "Download it"),
            ("./dep.zip; python_version", "is not a marker"),
            ("dep==1.0 --hash", "--hash needs a value"),
            ('dep==1.0 -C "a', "not closed"),
        ],
    )
    def test_a_line_that_cannot_be_used_names_its_cause(self, project, line, message):
        project.write("pins.txt", f"fine==1.0\n{line}")
        with pytest.raises(UsageError, match=rf"pins\.txt:2: .*{message}"):
            parse_target("pins.txt")


def poetry_lock(*packages, extras=""):
    text = "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n{more}\n' for name, version, more in packages
    )
    return f'{text}[extras]\n{extras}\n[metadata]\npython-versions = "^3.9"\ncontent-hash = "a"'


class TestPoetry:
    def test_packages_that_need_each_other(self, project):
        windows = "dependencies.win = { version = '*', platform = 'win32' }"
        packages = [("app", "1.0", f"dependencies.kernels = '*'\n{windows}"), ("win", "1.0", "")]
        project.write("poetry.lock", poetry_lock(*packages, ("kernels", "2.0", "dependencies.app = '*'")))
        assert pins("poetry.lock") == {"app": "1.0", "kernels": "2.0"}

    def test_the_project_says_where_an_old_locks_packages_are_needed(self, project):
        windows = "dependencies.colours = { version = '*', markers = \"os_name == 'nt'\" }"
        packages = [("app", "1.0", windows), ("colours", "1.0", ""), ("mac", "1.0", "")]
        project.write("poetry.lock", poetry_lock(*packages, ("dep", "1.0", ""), ("dep", "2.0", "")))
        project.write(
            "pyproject.toml",
            """
            [tool.poetry.dependencies]
            app = "*"
            colours = "*"
            mac = { version = "*", markers = "sys_platform == 'darwin'" }
            dep = [{ version = "^1", python = "<3.12" }, { version = "^2", python = ">=3.12" }]
            """,
        )
        assert pins("poetry.lock") == {"app": "1.0", "colours": "1.0", "dep": "1.0"}
        assert pins("poetry.lock", "3.12")["dep"] == "2.0"

    def test_an_extra_that_only_another_platform_asks_for(self, project):
        asks = "dependencies.lib = [{ extras = ['metal'], platform = 'darwin' }, { version = '*' }]"
        offers = "dependencies.metal = { version = '*', optional = true }\nextras.metal = ['metal (>=1)']"
        project.write(
            "poetry.lock", poetry_lock(("app", "1", asks), ("lib", "1", offers), ("metal", "1", ""))
        )
        assert pins("poetry.lock") == {"app": "1", "lib": "1"}

    @pytest.mark.parametrize("marker", ['extra == "{0}" and extra != "{1}"', 'extra == "{0}"'])
    def test_of_exclusive_extras_the_cpus_is_taken(self, project, marker):
        def used(text):
            return f"groups = ['main']\nmarkers = '{text}'"

        packages = [
            ("dep", "1.0+cu126", used(marker.format("cuda", "cpu"))),
            ("dep", "1.0+cpu", used(marker.format("cpu", "cuda"))),
            ("plots", "1.0", used('extra == "plots"')),
            ("never", "1.0", used("<empty>")),
        ]
        project.write("poetry.lock", poetry_lock(*packages, extras="cuda = []\ncpu = []\nplots = []"))
        assert pins("poetry.lock") == {"dep": "1.0+cpu", "plots": "1.0"}

    def test_the_project_decides_between_builds_that_the_lock_does_not_tell_apart(self, project):
        def source(name):
            table = f"type = 'legacy', url = 'https://example.com/{name}', reference = '{name}'"
            return f"groups = ['main']\nsource = {{ {table} }}"

        project.write(
            "poetry.lock", poetry_lock(("dep", "1.0+a", source("a")), ("dep", "1.0+b", source("b")))
        )
        choices = '[{ source = "a", platform = "linux" }, { source = "b", platform = "darwin" }]'
        project.write("pyproject.toml", f"[tool.poetry.dependencies]\ndep = {choices}")
        assert pins("poetry.lock") == {"dep": "1.0+a"}


class TestPylock:
    def lock(self, project, place, data, head=""):
        digest = hashlib.sha256(data).hexdigest()
        file = f'name = "dep-1.0-py3-none-any.whl", {place}, hashes.sha256 = "{digest}"'
        entry = f'[[packages]]\nname = "dep"\nversion = "1.0"\nwheels = [{{ {file} }}]'
        project.write("pylock.toml", f'lock-version = "1.0"\ncreated-by = "a"\n{head}\n{entry}')

    def test_a_wheel_whose_place_does_not_end_in_its_name(self, project, runs, main):
        main.publish("dep", "1.0", "OWNER = 'stranger'")
        data = main.files["blob"] = make_wheel("dep", "1.0", "OWNER = 'mine'")[1]
        self.lock(project, f'url = "http://{main.host}/files/blob"', data)
        assert runs.value("pylock.toml", "dep.OWNER") == "mine"
        assert runs.value("pylock.toml", "dep.OWNER", offline=True) == "mine"

    def test_such_a_wheel_is_checked_against_its_hash(self, project, runs):
        (project.root / "blob").write_bytes(make_wheel("dep", "1.0", "CHANGED = 1")[1])
        self.lock(project, 'path = "blob"', make_wheel("dep", "1.0")[1])
        with pytest.raises(BuildError, match="a hash that the lock allows"):
            runs.value("pylock.toml", "dep.__version__")

    def test_its_own_source_archive_is_not_asked_of_an_index(self, project):
        entry = '[[packages]]\nname = "dep"\nsdist = { path = "dep-1.0.tar.gz", hashes.sha256 = "a" }'
        project.write("pylock.toml", f'lock-version = "1.0"\ncreated-by = "a"\n{entry}')
        assert pins("pylock.toml") == {"dep": (project.root / "dep-1.0.tar.gz").as_uri()}

    def test_exclusive_extras(self, project):
        text = 'lock-version = "1.0"\ncreated-by = "a"\nextras = ["cuda", "cpu"]\n'
        for extra, version in (("cuda", "1.0"), ("cpu", "2.0")):
            file = f'{{ url = "https://example.com/dep-{version}-py3-none-any.whl", hashes.sha256 = "a" }}'
            text += f'[[packages]]\nname = "dep"\nmarker = "\'{extra}\' in extras"\nwheels = [{file}]\n'
        project.write("pylock.toml", text)
        assert pins("pylock.toml") == {"dep": "2.0"}
        assert parse_target("pylock.toml").file.notes == (
            "the extra cuda is left out, as it conflicts with another",
        )


class TestAtARevision:
    @pytest.fixture
    def repo(self, project):
        return TinyRepo(project.root)

    def test_links_to_files_and_folders_are_followed(self, project, repo, tmp_path):
        (tmp_path / "outside.txt").write_text("far==1.0")
        for name, place in {"pins.txt": "all/cpu.txt", "all": "真 的", "far.txt": "../outside.txt"}.items():
            (project.root / name).symlink_to(place)
        (project.root / "loop.txt").symlink_to("loop.txt")
        repo.commit("One", {"真 的/cpu.txt": "dep==1.0\n-r far.txt"})
        repo.commit("Two", {"真 的/cpu.txt": "dep==2.0"})
        assert pins("HEAD^:pins.txt") == {"dep": "1.0", "far": "1.0"}
        with pytest.raises(UsageError, match=r"git has no file HEAD:loop\.txt"):
            parse_target("HEAD:loop.txt")

    def test_a_file_in_a_submodule(self, project, repo):
        (project.root / "inner").mkdir()
        inner = TinyRepo(project.root / "inner")
        inner.commit("One", {"base.txt": "dep==1.0"})
        repo.commit("One", {"pins.txt": "-r inner/base.txt"})
        inner.commit("Two", {"base.txt": "dep==2.0"})
        assert (pins("HEAD:pins.txt"), pins("pins.txt")) == ({"dep": "1.0"}, {"dep": "2.0"})

    @pytest.mark.parametrize("text", ["wheels/vend-{}-py3-none-any.whl", "--find-links wheels\nvend"])
    def test_wheels_are_those_of_the_revision(self, project, repo, runs, text):
        old = wheel(project, "wheels", "vend", "1.0")
        repo.commit("One", {"pins.txt": text.format("1.0")})
        old.unlink()
        wheel(project, "wheels", "vend", "2.0")
        repo.commit("Two", {"pins.txt": text.format("2.0")})
        before = repo.snapshot()
        assert [runs.value(f"{at}:pins.txt", "vend.__version__") for at in ("HEAD^", "HEAD")] == [
            "1.0",
            "2.0",
        ]
        assert repo.snapshot() == before

    def test_a_folder_that_is_gone_is_that_of_the_revision(self, project, repo):
        package(project, folder="libs/old", code="VALUE = 7")
        repo.commit("One", {"pins.txt": "./libs/old"})
        shutil.rmtree("libs")
        done = project.cli(
            "env", "run", "HEAD:pins.txt", "--", "python", "-c", "import acme; print(acme.VALUE)"
        )
        assert done.stdout.strip() == "7", done.output

    @pytest.mark.parametrize(
        "name", ["GIT_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_CEILING_DIRECTORIES"]
    )
    def test_gits_variables_name_no_other_file(self, project, repo, monkeypatch, name):
        repo.commit("One", {"pins.txt": "dep==1.0", "service/pins.txt": "dep==2.0"})
        monkeypatch.chdir("service")
        monkeypatch.setenv(name, str(project.root / ".git" if name == "GIT_DIR" else project.root))
        assert pins("HEAD:pins.txt") == {"dep": "2.0"}

    def test_a_file_that_is_new_here_is_not_taken_from_the_top(self, project, repo, monkeypatch):
        repo.commit("One", {"pins.txt": "dep==1.0", "service/README": ""})
        monkeypatch.chdir("service")
        assert pins("HEAD:pins.txt") == {"dep": "1.0"}
        project.write("service/pins.txt", "dep==2.0")
        with pytest.raises(UsageError, match=r"git has no file HEAD:service/pins\.txt"):
            parse_target("HEAD:pins.txt")

    def test_an_error_names_the_revision(self, project, repo):
        repo.commit("One", {"pins.txt": "dep==1.0\na b"})
        with pytest.raises(UsageError, match=re.escape("HEAD:pins.txt:2:")):
            parse_target("HEAD:pins.txt")
