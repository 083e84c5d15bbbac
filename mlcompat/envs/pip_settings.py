"""Read pip's settings: its files, then its variables."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_text

_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "cert", "client-cert", "trusted-host")


def config_folders() -> list[Path]:
    """Where programs keep their settings, weakest first."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    return [*map(Path, shared), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")]


def read_pip_settings() -> dict[str, str]:
    """Each setting that bears on indexes. One that is not set is empty."""
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(Path.is_file, _files()):
        try:
            parser.read_string(read_text(path))
        except configparser.Error as error:
            # Not the parser's own message: it quotes the line, which may hold a password.
            line = getattr(error, "lineno", None) or getattr(error, "errors", [[1]])[0][0]
            raise UsageError(f"{path}:{line}: pip's settings cannot be read. Correct that line.") from error
    sections = [parser.items(name) for name in ("global", "install") if parser.has_section(name)]
    written = {key.replace("_", "-"): value for section in sections for key, value in section}
    return {
        key: os.environ.get("PIP_" + key.upper().replace("-", "_")) or written.get(key, "") for key in _KEYS
    }


def _files() -> list[Path]:
    """Weakest first."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    *shared, own = (folder / "pip" / "pip.conf" for folder in config_folders())
    paths = [*shared, Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", own, Path(sys.prefix, "pip.conf")]
    return [*paths, Path(named)] if named else paths
