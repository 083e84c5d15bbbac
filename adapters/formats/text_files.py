"""A model's JSON and text files, which the host reads whole."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mlcompat.support.files import parse_json, read_bytes

#: Several times the tokenizer.json of a vocabulary with 250,000 tokens.
MAX_BYTES = 128 * 2**20


def _read(path: Path) -> bytes:
    return read_bytes(path, limit=MAX_BYTES, advice="It may be damaged: save or download it again.")


def read_lines(path: Path, *, keep_ends: bool = False) -> list[bytes]:
    return _read(path).splitlines(keep_ends)


def read_json(path: Path) -> Any:
    """Raises ValueError if it is not JSON, and UsageError if it is too large or too deep."""
    return parse_json(_read(path), path)
