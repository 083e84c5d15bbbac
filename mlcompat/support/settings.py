"""Settings: `[tool.mlcompat]`, then environment variables, then flags."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlcompat.support.choice import USUAL, Choice
from mlcompat.support.errors import UsageError
from mlcompat.support.files import parse_toml, read_text
from mlcompat.support.secrets import remember_secrets
from mlcompat.support.validation import FLAG, Invalid, Schema, line_in_toml, list_of, wrong_value

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_VARIABLES = {
    "cache": "MLCOMPAT_CACHE",
    "cache-size": "MLCOMPAT_CACHE_SIZE",
    "paddle-index": "MLCOMPAT_PADDLE_INDEX",
}
_FLAGS = ("index-url", "find-links", "offline", "full-install", "torch-backend", "timeout")

_PATH = {"type": "string", "description": "a path"}
_LOCATION = {"type": "string", "description": "a URL or a folder"}
# A plain minimum would let nan through.
_POSITIVE = {"not": {"maximum": 0}, "maximum": 10**9, "description": "a positive number"}
_SCHEMA = Schema(
    {
        "additionalProperties": False,
        "properties": {
            "cache": _PATH,
            "cache-size": {"type": ["string", "number"], "description": 'a size such as "25GB"'},
            "cases": _PATH,
            "targets": list_of({"type": "string", "description": "a list of targets"}, "a list"),
            "timeout": {"type": "number", **_POSITIVE},
            "max-workers": {"type": "integer", **_POSITIVE},
            "index-url": _LOCATION,
            "find-links": list_of(_LOCATION, "a list"),
            "offline": FLAG,
            "torch-backend": {
                "type": "string",
                "pattern": r"^(auto|cpu|xpu|cu\d+|rocm[\d.]+)$",
                "description": "cpu, auto or a build of PyTorch such as cu126",
            },
            "paddle-index": _LOCATION,
            "full-install": FLAG,
        },
    },
    unknown="there is no setting",
)


def _default_cache() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("mlcompat")


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each of these."""

    cache: Path = field(default_factory=_default_cache)
    cache_size: int = 25 * 10**9
    cases: Path = Path("mlcompat_cases")
    #: Replaces the default profile.
    targets: tuple[str, ...] = ()
    timeout: float = 120
    max_workers: int = max(4, os.cpu_count() or 1)
    index_url: str | None = None
    find_links: tuple[str, ...] = ()
    offline: bool = False
    full_install: bool = False
    #: As uv's setting of that name.
    torch_backend: str = ""
    #: Where Paddle 3's CUDA builds are, if not on the index that the recipes name.
    paddle_index: str | None = None
    #: Where the project and uv's settings are looked for.
    folder: Path = Path()
    #: `--device`, in a command that runs the user's own code.
    device: str = ""
    #: With "auto", whether that code will find a GPU.
    has_gpu: bool = False
    #: The project's extras and groups.
    choice: Choice = USUAL
    #: `--no-lock`: the project's lock does not decide the packages beside a release.
    no_lock: bool = False


def parse_size(value: object) -> int:
    """The bytes in a size. Raises ValueError with what it must be instead."""
    found = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) *([kmgt]i?|)b?", str(value).strip().lower())
    if not found:
        raise ValueError('a size such as "25GB"')
    return int(float(found[1]) * _UNITS[found[2]])


def _folder(text: str, base: Path) -> Path:
    return Path(base, os.path.expanduser(text)).resolve()


def _location(text: str, base: Path) -> str:
    remember_secrets(text)
    if "://" in text:
        return text
    if not _folder(text, base).exists():
        raise ValueError("a URL or a folder that exists")
    return str(_folder(text, base))


def _converted(key: str, value: Any, base: Path) -> object:
    if key in ("cache", "cases"):
        return _folder(value, base)
    if key in ("index-url", "paddle-index"):
        return _location(value, base)
    if key == "find-links":
        return tuple(_location(text, base) for text in value)
    if key == "cache-size":
        return parse_size(value)
    if key == "targets":
        return tuple(value)
    return value


def _as_fields(table: dict[str, Any], base: Path) -> dict[str, Any]:
    """The settings as fields of Settings, with paths taken from `base`. Raises Invalid."""
    _SCHEMA.check(table)
    values = {}
    for key, value in table.items():
        try:
            values[key.replace("-", "_")] = _converted(key, value, base)
        except ValueError as error:
            raise wrong_value([key], str(error), value) from error
    return values


def _from_file(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if "mlcompat" not in text:
        return {}
    tools = parse_toml(text, path).get("tool", {})
    if not isinstance(tools, dict):
        raise UsageError(f"{path}: `tool` is not a table. Put the settings under [tool.mlcompat].")
    table = tools.get("mlcompat", {})
    if not isinstance(table, dict) or table.pop("format", 1) != 1:
        raise UsageError(
            f"{path}: [tool.mlcompat] is not a table in format 1. Correct it, or upgrade mlcompat."
        )
    try:
        return _as_fields(table, path.parent)
    except Invalid as error:
        line = line_in_toml(text, ["tool", "mlcompat", *error.path])
        raise UsageError(f"{path}:{line}: {error}") from error


def _from_project(start: Path) -> dict[str, Any]:
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file():
            return {"cases": folder / Settings.cases} | _from_file(folder / "pyproject.toml")
    return {"cases": start / Settings.cases}


def _from_variable_or_flag(name: str, key: str, value: object, base: Path) -> dict[str, Any]:
    try:
        return _as_fields({key: value}, base)
    except Invalid as error:
        raise UsageError(f"{name}: {error}") from error


def load_settings(flags: object = None, start: Path | None = None) -> Settings:
    """The settings in effect. `flags` is a namespace that may hold some of them."""
    if os.name != "posix":
        raise UsageError("mlcompat does not run on Windows itself. Run it under WSL.")
    project = getattr(flags, "project", None)
    # Paths in flags and variables start from where they were typed.
    here = (start if start and not project else Path.cwd()).resolve()
    folder = Path(project).expanduser().resolve() if project else here
    values = {"folder": folder, **_from_project(folder)}
    for key, variable in _VARIABLES.items():
        if os.environ.get(variable):
            values |= _from_variable_or_flag(variable, key, os.environ[variable], here)
    for key in _FLAGS:
        value = getattr(flags, key.replace("-", "_"), None)
        if value is not None and value is not False:
            values |= _from_variable_or_flag(f"--{key}", key, value, here)
    return Settings(**values)
