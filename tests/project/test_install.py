"""The package as users get it."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("build") / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--wheel"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    return next(source.glob("dist/*.whl"))


def test_the_wheel_has_one_top_level_name_and_every_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
        entry_points = archive.read(next(n for n in archive.namelist() if n.endswith("entry_points.txt")))
    folders = [ROOT / name for name in ("mlcompat", "adapters", "golden", "suites")]
    files = [
        p for folder in folders for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts
    ]
    assert names == {"mlcompat/" + p.relative_to(ROOT).as_posix().removeprefix("mlcompat/") for p in files}
    assert b"pytest11" not in entry_points


def test_it_runs_from_the_wheel_in_an_empty_folder(project, wheel, tmp_path):
    site = tmp_path / "site"
    shutil.unpack_archive(wheel, site, "zip")
    # -S, so that the checkout's editable install is not seen.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}

    def run(*arguments):
        command = [sys.executable, "-S", "-m", "mlcompat", "run", "-q", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert "suites/regressions/paddle/test_ifelse_with_dict.py::" in run("--collect-only").stdout
    code = "import mlcompat.golden, tiny\ndef test_it():\n"
    code += "    assert '/site/mlcompat/' in mlcompat.golden.__path__[0]"
    project.case("bundled", code)
    project.write("test_not_a_case.py", "def test_it():\n    assert False")
    assert "1 passed in" in run("--target", "tiny==1.0", "-n2").stdout


def test_an_unrelated_project_is_left_alone(project):
    project.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--target')")
    project.write("test_it.py", "import sys\ndef test_it():\n    assert 'mlcompat' not in sys.modules")
    assert project.start("--target=x", module="pytest").wait() == 0


def test_own_tests_and_cases_run_together(project):
    project.write("test_plain.py", "def test_it(capsys):\n    assert capsys.readouterr().out == ''")
    project.write("test_plain.toml", "data = 1")
    project.case("add", "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3")
    assert "2 passed" in project.pytest("--target=tiny==1.0").stdout
    collected = project.pytest("--builtin", "--collect-only", "-q").stdout
    assert all(
        name in collected for name in ("test_plain.py::", "test_add.py::", "test_ifelse_with_dict.py::")
    )


def test_the_host_imports_no_framework_and_help_imports_little():
    code = "import sys, mlcompat.cli as c\ntry: c.main(['--help'])\n"
    code += "finally: print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.split()
    assert "mlcompat.cli" in modules
    assert not {"pytest", "numpy", "requests", "tomlkit", "torch"} & set(modules)
