"""What works for uv or pip with the user's settings works here. Every server is on the loopback interface."""

import os
import textwrap

import pytest
from company_index import CompanyIndex

from mlcompat.envs.request import request_for
from mlcompat.envs.target_specs import parse_target
from mlcompat.support import paths
from mlcompat.support.errors import BuildError, NotHere, UsageError

pytest_plugins = ["env_runs"]

PYTORCH = "download.pytorch.org"


@pytest.fixture
def uv_toml(project, monkeypatch):
    """Write the project's uv.toml, and keep this machine's own out."""

    def write(text):
        monkeypatch.setenv("UV_CONFIG_FILE", str(project.write("uv.toml", textwrap.dedent(text))))

    return write


@pytest.fixture
def commit_lock(runs, tmp_path, monkeypatch):
    """Make a target's lock one that comes with mlcompat."""

    def commit(spec):
        plan = runs.start(cache=tmp_path / "elsewhere").plan(parse_target(spec))
        (tmp_path / "data/locks").mkdir(parents=True)
        (tmp_path / "data/locks" / plan.request.file_name).write_text(str(plan.lock))
        monkeypatch.setattr(paths, "DATA", tmp_path / "data")

    return commit


def publish_needs_of_a_framework(index):
    for name in ("numpy", "pytest", "setuptools"):
        index.publish(name, "1.0", day="2020-01-01")


def locked(runs, spec, *, cuda=False, **settings):
    environments = runs.start(**settings)
    return environments.plan(environments.target(spec).needing((), cuda=cuda)).lock


class TestExtraIndexes:
    @pytest.fixture(autouse=True)
    def _app(self, main):
        main.publish("app", "1.0", requires=["dep"], day="2024-06-01")

    @pytest.mark.parametrize("owner", ["pip", "uv"])
    def test_403_for_a_package_that_it_lacks(self, runs, extra, monkeypatch, uv_toml, owner):
        extra.missing = 403
        extra.publish("dep", "1.0")
        if owner == "pip":
            monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
        else:
            uv_toml(f'[[index]]\nurl = "{extra.url}"\nignore-error-codes = [403]')
        assert runs.value("app==1.0", "dep.__version__") == "1.0"

    def test_403_stops_the_search_as_it_stops_uv(self, runs, extra, monkeypatch):
        extra.missing = 403
        monkeypatch.setenv("UV_INDEX", extra.url)
        with pytest.raises(BuildError, match=r"HTTP 403.*ignore-error-codes"):
            locked(runs, "app==1.0")

    @pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "UV_INDEX"])
    def test_an_undated_dependency_leaves_the_rest_dated(self, runs, main, extra, monkeypatch, variable):
        extra.publish("dep", "1.0", requires=["base"], day=None)
        main.publish("base", "1.0", day="2024-01-01")
        main.publish("base", "2.0", day="2025-01-01")
        monkeypatch.setenv(variable, extra.url)
        assert runs.value("app==1.0", "base.__version__") == "1.0"

    def test_each_tools_indexes_keep_their_own_rule(self, runs, main, extra, monkeypatch, request):
        # `extra` is pip's, and pooled. `index` is uv's, and hides the others.
        index = CompanyIndex()
        request.addfinalizer(index.close)
        index.publish("tiny", "4.0")
        extra.publish("app", "0.5")
        extra.publish("dep", "1.0")
        main.publish("dep", "2.0", requires=["tiny"])
        main.publish("tiny", "9.0")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
        monkeypatch.setenv("UV_INDEX", index.url)
        assert locked(runs, "app==1.0").versions == {"app": "1.0", "dep": "2.0", "tiny": "4.0"}
        assert runs.value("app==1.0", "tiny.__version__") == "4.0"
        with pytest.raises(UsageError, match=r"tiny has no release 9\.0"):
            locked(runs, "tiny==9.0")

    def test_uvs_strategy_is_followed(self, runs, main, extra, monkeypatch):
        extra.publish("dep", "1.0")
        main.publish("dep", "2.0")
        monkeypatch.setenv("UV_INDEX", extra.url)
        assert locked(runs, "app==1.0").versions["dep"] == "1.0"
        monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
        assert locked(runs, "app==1.0").versions["dep"] == "2.0"

    def test_uvs_other_settings_do_not_change_a_lock(self, runs, main, uv_toml):
        main.publish("dep", "1.0")
        main.publish("dep", "2.0")
        uv_toml('resolution = "lowest"')
        assert locked(runs, "app==1.0").versions["dep"] == "2.0"


class TestLocalBuilds:
    @pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "UV_INDEX"])
    def test_one_takes_the_place_of_a_committed_lock(
        self, runs, main, extra, commit_lock, monkeypatch, variable
    ):
        main.publish("app", "1.0")
        commit_lock("app==1.0")
        extra.publish("app", "1.0+cpu", day=None)
        extra.publish("app", "1.0", tag="py3-none-win32", day=None)
        monkeypatch.setenv(variable, extra.url)
        assert runs.value("app==1.0", "app.__version__") == "1.0+cpu"
        # A profile's targets do not go through the index.
        runs.start().open(parse_target("app==1.0")).close()
        assert runs.has_said("app==1.0 is installed as the build 1.0+cpu")

    def test_a_committed_lock_is_not_hidden_by_an_extra_index(
        self, runs, main, extra, commit_lock, monkeypatch
    ):
        main.publish("dep", "1.0")
        main.publish("app", "1.0", requires=["dep"])
        commit_lock("app==1.0")
        extra.publish("dep", "2.0")
        monkeypatch.setenv("UV_INDEX", extra.url)
        assert runs.value("app==1.0", "dep.__version__") == "1.0"
        main.requests.clear()
        assert runs.value("app==1.0", "dep.__version__") == "1.0"
        assert main.requests == []

    def test_latest_where_every_version_is_one(self, runs, main):
        for version in ("1.0+cpu", "2.0+cpu", "3.0rc1+cpu"):
            main.publish("app", version)
        assert runs.value("app==latest", "app.__version__") == "2.0+cpu"

    def test_one_has_the_day_of_its_release(self, runs, main, extra, monkeypatch):
        main.publish("app", "1.0", day="2024-06-01")
        extra.publish("app", "1.0+cpu", day=None)
        monkeypatch.setenv("UV_INDEX", extra.url)
        assert locked(runs, "app==1.0").day == "2024-06-01"


class TestSettings:
    @pytest.fixture(autouse=True)
    def _app(self, main, extra):
        extra.publish("app", "1.0")

    @pytest.mark.parametrize("place", ["UV_DEFAULT_INDEX", "UV_INDEX", "uv.toml"])
    def test_a_named_index_has_its_login_in_variables(self, runs, extra, monkeypatch, uv_toml, place):
        extra.login = "me@corp.com:pä/ss#1"
        monkeypatch.setenv("UV_INDEX_MY_CORP_USERNAME", "me@corp.com")
        monkeypatch.setenv("UV_INDEX_MY_CORP_PASSWORD", "pä/ss#1")
        if place == "uv.toml":
            uv_toml(f'[[index]]\nname = "my-corp"\nurl = "{extra.url}"')
        else:
            monkeypatch.setenv(place, f"my-corp={extra.url}")
        assert runs.value("app==latest", "app.__version__") == "1.0"

    def test_a_login_in_netrc(self, runs, project, extra, monkeypatch):
        extra.login = "me:netrc-word"
        monkeypatch.setenv(
            "NETRC", str(project.write("netrc", "machine 127.0.0.1 login me password netrc-word"))
        )
        assert runs.value("app==1.0", "app.__version__", index_url=extra.url) == "1.0"

    def test_a_login_in_a_keyring(self, runs, project, extra, monkeypatch):
        extra.login = "me:ring-word"
        project.write("bin/keyring", "#!/bin/sh\necho ring-word").chmod(0o755)
        monkeypatch.setenv("PATH", str(project.root / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("UV_KEYRING_PROVIDER", "subprocess")
        assert runs.value("app==1.0", "app.__version__", index_url=f"http://me@{extra.host}/simple") == "1.0"

    def test_a_flat_index_on_a_server(self, runs, extra, uv_toml):
        uv_toml(f'[[index]]\nurl = "http://{extra.host}/flat/"\nformat = "flat"')
        assert runs.value("app==1.0", "app.__version__") == "1.0"

    def test_a_flat_index_in_a_folder_beside_the_settings(self, runs, project, extra, uv_toml, monkeypatch):
        (project.root / "wheels").mkdir()
        for name, data in extra.files.items():
            (project.root / "wheels" / name).write_bytes(data)
        uv_toml('[[index]]\nurl = "wheels"\nformat = "flat"')
        monkeypatch.chdir(project.root / "wheels")
        assert runs.value("app==1.0", "app.__version__") == "1.0"

    @pytest.mark.parametrize(
        "variable", ["SSL_CERT_FILE", "PIP_CERT", "PIP_TRUSTED_HOST", "UV_INSECURE_HOST"]
    )
    def test_a_companys_own_certificate(self, runs, extra, tmp_path, monkeypatch, variable):
        authority = extra.certify(tmp_path / "tls")
        monkeypatch.setenv("PIP_INDEX_URL", f"https://{extra.host}/simple")
        with pytest.raises(BuildError, match="SSL_CERT_FILE"):
            locked(runs, "app==1.0")
        monkeypatch.setenv(variable, extra.host if "HOST" in variable else os.path.relpath(authority))
        assert runs.value("app==1.0", "app.__version__") == "1.0"

    def test_no_index(self, runs, project, main, extra, monkeypatch):
        main.publish("app", "2.0")
        for name, data in extra.files.items():
            (project.root / name).write_bytes(data)
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
        monkeypatch.setenv("PIP_FIND_LINKS", ".")
        assert runs.value("app==latest", "app.__version__") == "1.0"
        assert main.requests == extra.requests == []

    def test_wrong_ones_are_refused_with_their_file(self, runs, uv_toml):
        uv_toml('[[index]]\nname = "no url"')
        with pytest.raises(UsageError, match=r"uv\.toml: uv's index settings cannot be read"):
            runs.start()


class TestTorchBackend:
    """`extra` is the proxy for HTTPS, and answers for PyTorch's index.

    The packages only bear torch's names.
    """

    @pytest.fixture(autouse=True)
    def _published(self, main, extra, tmp_path, monkeypatch):
        monkeypatch.setenv("SSL_CERT_FILE", str(extra.certify(tmp_path / "tls", PYTORCH)))
        monkeypatch.setenv("HTTPS_PROXY", f"http://{extra.host}")
        extra.missing = 403
        publish_needs_of_a_framework(main)
        main.publish("nvidia-cublas", "1.0")
        for name in ("torch", "torchvision"):
            main.publish(name, "9.0", requires=["nvidia-cublas"], day="2024-06-01")
            extra.publish(name, "9.0+cpu", day=None)

    @pytest.mark.parametrize("place", ["flag", "variable", "uv.toml"])
    def test_it_replaces_the_committed_lock(self, runs, extra, commit_lock, monkeypatch, uv_toml, place):
        commit_lock("torch==9.0")
        assert locked(runs, "torch==9.0").versions["nvidia-cublas"] == "1.0"
        if place == "variable":
            monkeypatch.setenv("UV_TORCH_BACKEND", "cpu")
        elif place == "uv.toml":
            uv_toml('[pip]\ntorch-backend = "cpu"')
        settings = {"torch_backend": "cpu"} if place == "flag" else {}
        lock = locked(runs, "torch==9.0", **settings)
        assert (lock.versions, lock.day) == (
            {"numpy": "1.0", "pytest": "1.0", "torch": "9.0+cpu"},
            "2024-06-01",
        )
        assert set(extra.tunnels) == {f"{PYTORCH}:443"}
        extra.tunnels.clear()
        assert locked(runs, "torch==9.0", **settings) == lock
        assert extra.tunnels == []

    def test_it_installs_with_no_compiler(self, runs, project, monkeypatch):
        monkeypatch.setenv("CC", "false")
        code = "import torchvision; print(torchvision.__version__)"
        done = project.cli(
            "env", "run", "torchvision==9.0", "--torch-backend=cpu", "--", "python", "-c", code
        )
        assert done.stdout.strip() == "9.0+cpu", done.output

    def test_pytorchs_index_as_an_extra_one_needs_no_setting(self, runs, monkeypatch):
        monkeypatch.setenv("UV_INDEX", f"https://{PYTORCH}/whl/cpu")
        assert locked(runs, "torch==9.0").versions["torch"] == "9.0+cpu"
        assert locked(runs, "numpy==1.0").versions == {"numpy": "1.0"}

    def test_a_wrong_name_is_refused(self, project):
        done = project.cli("env", "build", "torch==9.0", "--torch-backend=gpu")
        assert (done.returncode, "must be cpu, auto or" in done.stderr) == (2, True)


class TestPaddleForCuda:
    """`extra` stands for Paddle's own index. The packages only bear Paddle's names."""

    @pytest.fixture(autouse=True)
    def _published(self, main, extra, monkeypatch):
        monkeypatch.setenv("MLCOMPAT_PADDLE_INDEX", extra.url)
        publish_needs_of_a_framework(main)
        main.publish("paddlepaddle", "3.9.0", day="2024-06-01")
        extra.publish("paddlepaddle-gpu", "3.9.0", requires=["paddle-nvidia-nvshmem"], day=None)
        extra.publish("paddle-nvidia-nvshmem", "1.0", day=None)
        extra.publish("numpy", "9.0", day=None)

    def test_it_comes_from_the_makers_and_the_rest_stays_dated(self, runs, extra):
        assert "paddlepaddle" in locked(runs, "paddle==3.9.0").versions
        assert extra.requests == []
        versions = locked(runs, "paddle==3.9.0", cuda=True).versions
        assert (versions["paddlepaddle-gpu"], versions["numpy"]) == ("3.9.0", "1.0")

    def test_the_users_index_comes_first(self, runs, main, extra):
        main.publish("paddlepaddle-gpu", "3.9.0")
        assert "paddlepaddle-gpu" in locked(runs, "paddle==3.9.0", cuda=True).versions
        assert extra.requests == []

    def test_an_index_out_of_reach_is_no_failure_of_the_release(self, runs, extra):
        extra.login = "somebody:else"
        with pytest.raises(NotHere, match=r"only on Paddle's own index.*MLCOMPAT_PADDLE_INDEX"):
            locked(runs, "paddle==3.9.0", cuda=True)


def test_old_paddle_is_not_told_that_there_is_no_driver_where_it_should_use_one():
    target = parse_target("paddle==2.4.2")
    on_cpu, on_cuda = request_for(target), request_for(target.needing((), cuda=True))
    assert (on_cpu.shims, on_cpu.cuda_needs) == (("no_driver",), ())
    assert on_cuda.shims == ()
    assert "CUDA 10.2" in " ".join(on_cuda.cuda_needs)
