"""What a user's case takes from the project around it: its conftest.py files, its settings and its code."""

from __future__ import annotations

import re
from pathlib import Path

from mlcompat.envs.projects import layout
from mlcompat.support.files import read_bytes

_SETTINGS_FILES = ("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_COLLECTION_SETTINGS = re.compile(rb"python_(functions|classes)|usefixtures")
_COLLECTION_CODE = re.compile(rb"def pytest_(?!addoption|configure)|\bparams\b|pytest_plugins|import \*")
_OWN_PLUGIN = re.compile(rb"""pytest_plugins\s*=\s*[\[(]?\s*["']mlcompat\.plugin["'],?\s*[\])]?\s*$""", re.M)


def root_of(case_file: Path, home: Path) -> Path:
    """The case's project. With none, the folder that holds `home`, the folder of the user's cases."""
    fallback = home.parent if case_file.is_relative_to(home) else case_file.parent
    return layout.find_root(case_file.parent) or fallback


def may_change_collection(case_file: Path, root: Path) -> bool:
    """Whether pytest might find other tests in the case than its source shows."""
    for path in layout.conftests_of(case_file, root):
        if _COLLECTION_CODE.search(_OWN_PLUGIN.sub(b"", read_bytes(path))):
            return True
    settings = [root / name for name in _SETTINGS_FILES if (root / name).is_file()]
    return any(_COLLECTION_SETTINGS.search(read_bytes(path)) for path in settings)
