"""Read text as people save it, and write files so that a failure loses nothing."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mlcompat.support.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_TEXT_BYTES = 20 * 2**20
#: For TOML and JSON. Python's parsers, and `repr` in a message, use the stack for each level.
MAX_DEPTH = 100

_KEY_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*(?:{_KEY_PART}[ \t]*\.[ \t]*){{{MAX_DEPTH}}}", re.M)


def read_bytes(path: Path, *, limit: int = MAX_TEXT_BYTES, advice: str = "Use a smaller file.") -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise UsageError(f"{path} is over the limit of {limit >> 20} MiB. {advice}")
    return data


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, from a file's first four bytes. Any other guess could change what it says."""
    return json.detect_encoding(start)


def read_text(path: Path, errors: str = "strict") -> str:
    """A file's text with LF line ends."""
    return decode_text(read_bytes(path), path, errors)


def decode_text(data: bytes, path: Path | str, errors: str = "strict") -> str:
    """As `read_text`, for a file that was read already."""
    try:
        text = data.decode(encoding_of(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _too_deep(place: Path | str) -> UsageError:
    return UsageError(f"{place} is nested over {MAX_DEPTH} levels deep. Remove that nesting.")


def _check_depth(value: object, place: Path | str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise _too_deep(place)


def parse_json(text: str | bytes, place: Path | str) -> Any:
    """Raises ValueError if it is not JSON, and UsageError, naming `place`, if it is too deep."""
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise _too_deep(place) from error
    _check_depth(value, place)
    return value


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    # The parser's time and memory grow with the square of a dotted key's length.
    if _DEEP_KEY.search(text):
        raise _too_deep(path)
    try:
        table = dict(tomllib.loads(text))
    except RecursionError as error:
        raise _too_deep(path) from error
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).partition(" (at line ")
        line = place.partition(",")[0] or text.count("\n") + 1
        raise UsageError(f"{path}:{line}: not valid TOML: {reason}. Correct that line.") from error
    except ValueError as error:
        raise UsageError(f"{path} has a number with too many digits. Shorten it.") from error
    _check_depth(table, path)
    return table


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def write_atomically(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    """Readers see the old file or the new one, never a part."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            data = content.encode() if isinstance(content, str) else content
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_cached(path: Path) -> Any:
    """JSON that mlcompat cached, or None: a damaged cache entry is just a missing one."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def digest(*parts: object) -> str:
    """A short, stable name for some values."""
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]
