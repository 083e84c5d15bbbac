"""What a user's case takes from the project around it: its conftest.py files, its settings and its code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from mlcompat.envs.projects import layout
from mlcompat.support.files import read_bytes

_SETTINGS_FILES = ("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_COLLECTION_SETTINGS = re.compile(rb"python_(functions|classes)|usefixtures")
_COLLECTION_CODE = re.compile(rb"def pytest_(?!addoption|configure)|\bparams\b|pytest_plugins|import \*")
_OWN_PLUGIN = re.compile(rb"""pytest_plugins\s*=\s*[\[(]?\s*["']mlcompat\.plugin["'],?\s*[\])]?\s*$""", re.M)


@dataclass(frozen=True)
class Project:
    root: Path
    #: Whether pytest might find other tests in a case than its source shows.
    may_change_collection: bool


def project_of(folder: Path, home: Path) -> Project:
    """That of the cases in `folder`. `home` has the user's cases, and with no project its parent is one."""
    root = layout.find_root(folder) or (home.parent if folder.is_relative_to(home) else folder)
    conftests = (read_bytes(path) for path in layout.conftests_of(folder / "conftest.py", root))
    settings = (read_bytes(root / name) for name in _SETTINGS_FILES if (root / name).is_file())
    has_hooks = any(_COLLECTION_CODE.search(_OWN_PLUGIN.sub(b"", code)) for code in conftests)
    return Project(root, has_hooks or any(map(_COLLECTION_SETTINGS.search, settings)))
