"""Read those of uv's settings that say where packages are and how to reach them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlcompat.envs.pip_settings import config_folders
from mlcompat.envs.pyproject import nearest_project, settings_of, workspace_root
from mlcompat.model.package_index import PackageIndex, index_from
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_toml
from mlcompat.support.urls import as_url, split_urls

#: Handed on to uv as they are. Any other setting could change what a lock means.
_CONNECTION = (
    *("native-tls", "system-certs", "allow-insecure-host", "keyring-provider"),
    *("http-proxy", "https-proxy", "no-proxy", "concurrent-downloads"),
)


@dataclass
class UvSettings:
    default: PackageIndex | None = None
    #: Strongest first.
    extra: list[PackageIndex] = field(default_factory=list)
    #: Used only where a project names them for a package.
    explicit: list[PackageIndex] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    strategy: str = ""
    torch_backend: str = ""
    no_index: bool = False
    offline: bool = False
    connection: dict[str, Any] = field(default_factory=dict)

    def add_table(self, table: dict[str, Any], base: Path) -> None:
        """It overrides what was added before. Its paths start from `base`."""
        extra = []
        if "index-url" in table:
            self.default = PackageIndex(as_url(table["index-url"], base))
        for entry in table.get("index", []):
            index = index_from(entry, base)
            if entry.get("default"):
                self.default = index
            elif entry.get("explicit"):
                self.explicit.append(index)
            else:
                extra.append(index)
        extra += [PackageIndex(as_url(url, base)) for url in table.get("extra-index-url", [])]
        self.extra = [*extra, *self.extra]
        self.links += [as_url(url, base) for url in table.get("find-links", [])]
        self.strategy = table.get("index-strategy", self.strategy)
        self.torch_backend = table.get("torch-backend", self.torch_backend)
        self.no_index = table.get("no-index", self.no_index)
        self.offline = table.get("offline", self.offline)
        self.connection |= {key: table[key] for key in _CONNECTION if key in table}

    def add_variables(self) -> None:
        variable = os.environ.get
        if default := variable("UV_DEFAULT_INDEX") or variable("UV_INDEX_URL"):
            self.default = _named_index(default)
        listed = split_urls(f"{variable('UV_INDEX', '')}\n{variable('UV_EXTRA_INDEX_URL', '')}")
        self.extra = [*map(_named_index, listed), *self.extra]
        self.links = [*(as_url(url) for url in variable("UV_FIND_LINKS", "").split(",") if url), *self.links]
        self.strategy = variable("UV_INDEX_STRATEGY") or self.strategy
        self.torch_backend = variable("UV_TORCH_BACKEND") or self.torch_backend
        self.offline = self.offline or is_true(variable("UV_OFFLINE", ""))
        if hosts := variable("UV_INSECURE_HOST"):
            self.connection["allow-insecure-host"] = hosts.split()
        if provider := variable("UV_KEYRING_PROVIDER"):
            self.connection["keyring-provider"] = provider


def is_true(text: str) -> bool:
    return text.lower() in ("1", "true", "yes", "on")


def read_uv_settings(folder: Path) -> UvSettings:
    """As uv would read them, if it ran in `folder`."""
    settings = UvSettings()
    for path in _files(folder):
        table = _table_in(path)
        try:
            settings.add_table(table, path.parent)
            settings.add_table(table.get("pip", {}), path.parent)
        except (AttributeError, KeyError, TypeError) as error:
            raise UsageError(
                f"{path}: uv's index settings cannot be read ({error!r}). Correct them."
            ) from error
    settings.add_variables()
    return settings


def _named_index(text: str) -> PackageIndex:
    """From `URL` or `NAME=URL`."""
    if named := re.fullmatch(r"([\w.-]+)=(.+)", text):
        return PackageIndex(as_url(named[2]), named[1])
    return PackageIndex(as_url(text))


def _files(start: Path) -> list[Path]:
    """Weakest first."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named).absolute()]
    if is_true(os.environ.get("UV_NO_CONFIG", "")):
        return []
    *system, own = [Path("/etc/uv/uv.toml"), *(folder / "uv" / "uv.toml" for folder in config_folders())]
    if is_true(os.environ.get("UV_NO_SYSTEM_CONFIG", "")):
        system = []
    found = [path for path in (*system, own) if path.is_file()]
    # A member of a workspace has its root's settings, and none of its own.
    project = nearest_project(start)
    if project and "project" in settings_of(project):
        start = workspace_root(project)
    for folder in (start, *start.parents):
        for path in (folder / "uv.toml", folder / "pyproject.toml"):
            if path.is_file() and _table_in(path) is not None:
                return [*found, path]
    return found


def _table_in(path: Path) -> Any:
    table = read_toml(path)
    if path.name != "pyproject.toml":
        return table
    tools = table.get("tool")
    return tools.get("uv") if isinstance(tools, dict) else None
