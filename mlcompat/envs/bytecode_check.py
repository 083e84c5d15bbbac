"""Compare bytecode with its source. Only the Python that wrote it can, so this file runs there, from 3.8 on.

`bytecode_check.py SECONDS` reads a JSON list of paths, and prints one word for each: `sound`, `loads` once
the time for compiling is used up, or `rewritten` for code that a tool has changed on purpose. It ends at
the first file that is damaged, perhaps by a crash.
"""

from __future__ import annotations

import contextlib
import dis
import importlib.util
import json
import marshal
import os
import resource
import struct
import sys
import time
import types
from typing import Any

#: A damaged length can ask for any amount.
_MEMORY = 2**31
_HEADER = 16
_POSITIONS = ("co_lnotab", "co_linetable", "co_lines", "co_positions", "co_branches")


def main(seconds: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    deadline = time.process_time() + float(seconds)
    for path in json.load(sys.stdin):
        print(_examine(path, compare=time.process_time() < deadline), flush=True)


def _examine(path: str, *, compare: bool) -> str:
    folder, name = os.path.split(path)
    module = name.rpartition(f".{sys.implementation.cache_tag}")[0]
    origin = os.path.join(os.path.dirname(folder), f"{module}.py")
    try:
        with open(path, "rb") as file:
            data = file.read()
        with open(origin, "rb") as file:
            source, status = file.read(), os.fstat(file.fileno())
    except OSError:
        # Python uses neither a file that it cannot read, nor one that has no source.
        return "sound"
    if not _is_current(data[:_HEADER], source, status):
        return "sound"
    code = marshal.loads(data[_HEADER:])
    if not isinstance(code, types.CodeType):
        sys.exit(1)
    # pytest, type checkers and `python -O` store changed code, each under a name of its own.
    if name != f"{module}.{sys.implementation.cache_tag}.pyc":
        return "rewritten"
    if not compare:
        return "loads"
    right = compile(source, code.co_filename, "exec", dont_inherit=True)
    if code != right and _meaning(code) != _meaning(right):
        sys.exit(1)
    return "sound"


def _meaning(value: Any) -> object:
    """Code can be right and yet unequal: it may hold a NaN, or be written with `-X no_debug_ranges`."""
    if isinstance(value, types.CodeType):
        names = [name for name in dir(value) if name.startswith("co_") and name not in _POSITIONS]
        return [_meaning(getattr(value, name)) for name in names], list(dis.findlinestarts(value))
    if isinstance(value, tuple):
        return [_meaning(item) for item in value]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else marshal.dumps(value, 2)


def _is_current(header: bytes, source: bytes, status: os.stat_result) -> bool:
    """With any other header, Python compiles the source again."""
    by_time = struct.pack("<3I", 0, int(status.st_mtime) % 2**32, status.st_size % 2**32)
    by_hash = [struct.pack("<I", flags) + importlib.util.source_hash(source) for flags in (1, 3)]
    return header[:4] == importlib.util.MAGIC_NUMBER and header[4:] in (by_time, *by_hash)


if __name__ == "__main__":
    main(*sys.argv[1:])
