"""Set up .venv, then run one job in it. Needs only Python 3.10+.

python dev.py suite [pytest's arguments]   replay the known failures on real releases
python dev.py test  [pytest's arguments]   test mlcompat itself
python dev.py test --fast                  only the engine's tests, which build no environment
python dev.py test --full                  also the long searches and sweeps
python dev.py lint | types                 ruff and the layers; strict mypy
python dev.py lowest                       the main path, on the lowest declared versions
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
JOBS = ("suite", "test", "lint", "types", "lowest")
#: From an index to a verdict, a bisect and a report, through each dependency.
MAIN_PATH = (
    "tests/cases/test_verdicts.py::test_recorded_results_are_green",
    "tests/questions/bisect/test_bisect.py::test_a_break_in_a_yanked_release",
    "tests/questions/test_recording.py::test_prose_comments_and_line_ends_are_kept",
    "tests/envs/test_standins.py::test_a_called_stand_in_is_an_error_and_never_the_frameworks_failure",
    "tests/envs/test_indexes.py::TestExtraIndexes",
    "tests/envs/test_lock_files.py::TestTools",
    "tests/envs/test_indexes.py::TestTorchBackend::test_it_installs_with_no_compiler",
    "tests/envs/test_damaged_cache.py::test_a_copied_cache_works_without_the_network_or_the_original",
)


def set_up() -> str:
    # tox has installed the project already.
    if "TOX_ENV_NAME" in os.environ:
        return sys.executable
    python, stamp = VENV / "bin" / "python", VENV / "installed-from.toml"
    project = (ROOT / "pyproject.toml").read_bytes()
    if not (python.exists() and stamp.exists() and stamp.read_bytes() == project):
        print(f"Installing mlcompat into {VENV}", file=sys.stderr)
        venv.create(VENV, with_pip=True, symlinks=True)
        if subprocess.call([python, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[dev]"]):
            sys.exit("pip could not install mlcompat; its reason is above.")
        stamp.write_bytes(project)
    return str(python)


def check_types(python: str) -> int:
    # mypy does not read setuptools' package-dir, so it gets a tree of links shaped like the wheel.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "mlcompat")
        package.mkdir()
        for part in [*(ROOT / "mlcompat").iterdir(), ROOT / "adapters", ROOT / "golden", ROOT / "suites"]:
            (package / part.name).symlink_to(part)
        options = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={ROOT / '.mypy_cache'}"]
        scripts = [ROOT / "dev.py", *ROOT.glob("benchmarks/*.py"), *ROOT.glob(".github/*.py")]
        command = [python, "-m", "mypy", *options, r"--exclude=/test_\w+\.py$", "mlcompat"]
        return subprocess.call([*command, *scripts], cwd=folder)


def test_lowest_versions(python: str, arguments: Sequence[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)
        lowest = f"{folder}/bin/python"
        install = [python, "-m", "uv", "pip", "install", "--quiet", f"--python={lowest}"]
        commands = [
            # Wheels only: the very lowest numpy would be compiled on a newer Python.
            [*install, "--resolution=lowest-direct", "--only-binary=:all:", "--requirements=pyproject.toml"],
            [*install, "--no-deps", "--editable=."],
            [lowest, "-m", "pytest", *MAIN_PATH, *arguments],
        ]
        for command in commands:
            if status := subprocess.call(command):
                return status
    return 0


def main(job: str = "", *arguments: str) -> int:
    if job not in JOBS:
        sys.exit(__doc__)
    if sys.version_info < (3, 10):  # noqa: UP036  This script is what an older Python meets first.
        sys.exit("mlcompat needs Python 3.10 or newer.")
    python = set_up()
    os.chdir(ROOT)
    if job == "types":
        return check_types(python)
    if job == "lowest":
        return test_lowest_versions(python, arguments)
    if job == "lint":
        ruff = [python, "-m", "ruff"]
        commands = [
            [*ruff, "check"],
            [*ruff, "format", "--check"],
            [str(Path(python).with_name("lint-imports")), "--no-cache"],
        ]
        return next(filter(None, map(subprocess.call, commands)), 0)
    chosen = []
    if job == "test":
        chosen = ["-o", "testpaths=tests/engine" if "--fast" in arguments else "testpaths=tests"]
        chosen += [] if "--full" in arguments else ["-m", "not slow"]
        arguments = tuple(word for word in arguments if word not in ("--fast", "--full"))
    os.execv(python, [python, "-m", "pytest", *chosen, *arguments])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
