"""Write bytecode while wheels are still being unpacked, which halves a framework's first import.

The environment's own Python runs this file, from 3.8 on: `precompile.py SITE MODULES PATTERN...`. It follows
the top-level imports of MODULES through the folders that match a PATTERN, and ends when its input does.
Python ignores bytecode whose source has another size or time, so a file that was caught half-written does
no harm.

uv and compileall take every file, which for torch is five times as many as its import needs.
"""

from __future__ import annotations

import contextlib
import glob
import importlib.util
import marshal
import os
import re
import select
import struct
import sys
from typing import Iterator, Sequence

_IMPORT = re.compile(r"^(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*|.*))", re.M)


def main(site: str, modules: str, *patterns: str) -> None:
    os.nice(19)
    pending = modules.split(",")
    seen = set(pending)
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        folders = [site, *(folder for pattern in patterns for folder in glob.glob(pattern))]
        packages = _packages_in(folders)
        waiting = []
        for module in pending:  # Grows.
            try:
                imported = _compile(module, packages[module.partition(".")[0]], site)
            except (KeyError, OSError):
                # It has not arrived yet, or it is no module.
                waiting.append(module)
                continue
            new = [name for name in dict.fromkeys(imported) if name not in seen]
            seen.update(new)
            pending.extend(new)
        pending = waiting


def _packages_in(folders: Sequence[str]) -> dict[str, str]:
    """The folder of each top-level package."""
    starts = [(folder, glob.glob(f"{glob.escape(folder)}/*/__init__.py")) for folder in folders]
    return {path.split("/")[-2]: folder for folder, paths in starts for path in paths}


def _compile(module: str, folder: str, site: str) -> list[str]:
    """Returns what the module imports."""
    stem = module.replace(".", "/")
    is_package = os.path.isdir(f"{folder}/{stem}")
    name = f"{stem}/__init__.py" if is_package else f"{stem}.py"
    with open(f"{folder}/{name}", "rb") as file:
        status = os.fstat(file.fileno())
        source = file.read(status.st_size)
    if not os.path.exists(importlib.util.cache_from_source(f"{site}/{name}")):
        with contextlib.suppress(SyntaxError, ValueError):
            _write_bytecode(source, f"{site}/{name}", status)
    package = module if is_package else module.rpartition(".")[0]
    return [package, *_imports(source.decode(errors="replace"), package)]


def _write_bytecode(source: bytes, path: str, status: os.stat_result) -> None:
    # Not py_compile: it reads the size after the source, and so would vouch for a part of a growing file.
    code = compile(source, path, "exec", dont_inherit=True)
    header = importlib.util.MAGIC_NUMBER + struct.pack("<3I", 0, int(status.st_mtime), len(source))
    target = importlib.util.cache_from_source(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(f"{target}.part", "wb") as file:
        file.write(header + marshal.dumps(code))
    os.replace(file.name, target)


def _imports(source: str, package: str) -> Iterator[str]:
    for plain, origin, names in _IMPORT.findall(source):
        with contextlib.suppress(ImportError, ValueError):
            module = importlib.util.resolve_name(plain or origin, package)
            yield module
            yield from (f"{module}.{name}" for name in re.findall(r"\b[a-z_]\w*", names))


if __name__ == "__main__":
    main(*sys.argv[1:])
