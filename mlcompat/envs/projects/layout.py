"""Where a project is, and which modules are its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from mlcompat.envs.pyproject import settings_of
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_text
from mlcompat.support.source_files import imported_modules, parse_python

_ROOT_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
)


def find_root(start: Path) -> Path | None:
    """The folder of the project that `start` lies in. The search ends at the top of a repository."""
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            break
    for folder in folders:
        if any((folder / name).is_file() for name in _ROOT_FILES):
            return folder
    # The outermost, since `tests` and `docs` often have one of their own.
    listed = [folder for folder in folders if (folder / "requirements.txt").is_file()]
    if (folders[-1] / ".git").exists():
        return listed[-1] if listed else folders[-1]
    return listed[0] if listed else None


def named_root(text: str) -> Path:
    """The folder that `--project` names."""
    root = Path(text).expanduser().resolve()
    if not root.is_dir():
        raise UsageError(f"--project takes a folder, and {text} is none. Check the path.")
    return root


def is_installable(root: Path) -> bool:
    """A pyproject.toml that only holds the settings of tools makes no package."""
    settings = settings_of(root)
    tools = settings.get("tool", {})
    if tools.get("uv", {}).get("package") is False or tools.get("poetry", {}).get("package-mode") is False:
        return False
    if "build-system" in settings or (root / "setup.py").is_file():
        return True
    if (root / "setup.cfg").is_file() and "[metadata]" in read_text(root / "setup.cfg"):
        return True
    # With no build system it is an application, unless it has a module of its own name.
    table = settings.get("project", {})
    return "dynamic" in table or str(table.get("name", "")).replace("-", "_").lower() in modules_of(root)


def import_folders(root: Path) -> list[Path]:
    """What goes on the import path for a project that cannot be installed."""
    source = root / "src"
    return [root, source] if source.is_dir() and not (source / "__init__.py").exists() else [root]


def modules_of(root: Path) -> set[str]:
    """The top-level names that the project's code may be imported by."""
    names = set()
    for folder in (root, root / "src", root / "lib", root / "python"):
        for path in folder.glob("*"):
            if path.suffix == ".py" or _holds_python(path) or any(path.glob("*/__init__.py")):
                names.add(path.stem)
    return {name for name in names if name.isidentifier()} - {"conftest", "setup"}


def _holds_python(folder: Path) -> bool:
    """Unlike `glob`, it stops at the first. This runs for each case, and the folder may hold hundreds."""
    try:
        with os.scandir(folder) as entries:
            return any(entry.name.endswith(".py") for entry in entries)
    except OSError:
        return False


def conftests_of(path: Path, root: Path) -> list[Path]:
    folders = [folder for folder in path.parents if folder.is_relative_to(root)]
    return [folder / "conftest.py" for folder in folders if (folder / "conftest.py").is_file()]


def imports_project(files: Sequence[Path], root: Path, under_test: str) -> bool:
    """Whether these files import the project's code, themselves or through the modules beside them."""
    own = modules_of(root) - {"mlcompat", under_test.replace("-", "_")}
    pending, seen = list(files), set(files)
    while pending:
        path = pending.pop()
        try:
            imported = imported_modules(parse_python(path))
        except UsageError:
            # The target's Python will say what is wrong with it.
            continue
        beside = {path.with_name(f"{name}.py") for name in imported}
        helpers = {helper for helper in beside if helper.is_file()}
        if own & (imported - {helper.stem for helper in helpers}):
            return True
        pending += helpers - seen
        seen |= helpers
    return False


def chosen_root(named: str | None, *, no_project: bool) -> Path:
    """The folder that pytest runs in, given `--project` and `--no-project`."""
    if named and no_project:
        raise UsageError("--project and --no-project contradict each other. Give one of them.")
    if named:
        return named_root(named)
    return find_root(Path.cwd()) or Path.cwd()


def from_root(arguments: list[str], root: Path) -> list[str]:
    """pytest runs in the project's root, so a path that was typed elsewhere is spelt out."""
    if Path.cwd() == root:
        return arguments
    rebased = []
    for earlier, word in zip(["", *arguments], arguments, strict=False):
        path, separator, inner = word.partition("::")
        is_path = earlier not in ("-k", "-m", "-p") and os.path.exists(path)
        rebased.append(os.path.abspath(path) + separator + inner if is_path else word)
    return rebased
