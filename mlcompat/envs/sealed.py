"""JSON in the cache, with a checksum. A file that was cut short or edited reads as a missing one."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from mlcompat.support.files import write_atomically


def write_sealed(path: Path, value: object) -> None:
    text = json.dumps(value).encode()
    write_atomically(path, [_checksum(text), b"\n", text])


def read_sealed(path: Path) -> Any:
    """What `write_sealed` wrote, or None."""
    try:
        checksum, _, text = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(text) if checksum == _checksum(text) else None


def _checksum(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest().encode()
