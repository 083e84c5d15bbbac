"""Write a bundle: mlcompat, the pure-Python packages that it runs on, and the user's own cases."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from mlcompat.envs.manager import Environments
from mlcompat.output.places import check_new_folder
from mlcompat.support import paths
from mlcompat.support.errors import BuildError
from mlcompat.support.progress import size_text

MAX_BYTES = 20 * 10**6
#: Later releases of Hypothesis are compiled for one Python, and the other machine's is not known.
_LIBRARIES = (
    "pytest>=8.2",
    "pytest-xdist>=3.6",
    "hypothesis<6.140",
    "fastjsonschema",
    "packaging>=26",
    "wcwidth",
    "platformdirs",
    "tomlkit",
    "tomli",
)
_IGNORED = shutil.ignore_patterns("__pycache__", "*.so")
_START = '''\
"""Run mlcompat's suites in this Python. Nothing is installed. `python run.py --help` lists the options."""

import os
import sys

if sys.version_info < (3, 10):
    sys.exit("Start this with Python 3.10 or newer. To test an older one, name it with --target PYTHON.")
here = os.path.dirname(os.path.abspath(__file__))
sys.path.insert(0, os.path.join(here, "lib"))

from mlcompat.questions.bundle.running import main

sys.exit(main(here, sys.argv[1:]))
'''


def write_bundle(folder: Path, environments: Environments) -> int:
    """Returns its size. The folder appears whole, or not at all."""
    own = environments.settings.cases
    check_new_folder(folder, [own, paths.PACKAGE, paths.ADAPTERS, paths.GOLDEN, paths.SUITES])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".mlcompat-") as name:
        staged, fetched = Path(name, "bundle"), Path(name, "fetched")
        _fetch_libraries(fetched, environments)
        shutil.copytree(fetched, staged / "lib", ignore=_IGNORED)
        shutil.rmtree(staged / "lib" / "bin", ignore_errors=True)
        package = shutil.copytree(paths.PACKAGE, staged / "lib" / "mlcompat", ignore=_IGNORED)
        for part in (paths.ADAPTERS, paths.GOLDEN, paths.SUITES):
            shutil.copytree(part, package / part.name, ignore=_IGNORED, dirs_exist_ok=True)
        if own.is_dir() and not own.is_relative_to(paths.SUITES):
            shutil.copytree(own, staged / "mlcompat_cases", ignore=_IGNORED)
        (staged / "run.py").write_text(_START, "utf-8")
        # So that no project around the bundle lends it settings.
        (staged / "pyproject.toml").write_text("[tool.mlcompat]\noffline = true\n", "utf-8")
        size = sum(path.stat().st_size for path in staged.rglob("*") if path.is_file())
        staged.replace(folder)
    if size > MAX_BYTES:
        environments.warn(f"the bundle is over {size_text(MAX_BYTES)}, because of the files in {own}")
    return size


def _fetch_libraries(folder: Path, environments: Environments) -> None:
    command = ["pip", "install", f"--target={folder}", f"--python={sys.executable}", "--python-version=3.10"]
    command += ["--only-binary=:all:", *_LIBRARIES]
    try:
        environments.processes.uv(
            *command, sources=environments.index.sources, cache=folder.with_name("cache")
        )
    except BuildError as error:
        raise BuildError(f"The bundle's own packages could not be fetched:\n{error}") from error
