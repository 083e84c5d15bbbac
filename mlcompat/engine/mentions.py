"""Paths beside a project that its code, its settings or a command name, such as `../data`.

All that lies around a project cannot be copied, so what is named decides. A path that is missed here is still
read through a link, and a write to it is stopped or seen.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

_READ = (".py", ".toml", ".ini", ".cfg", ".yaml", ".yml", ".env", ".sh", ".coveragerc", "requirements.txt")
_MAX_BYTES = 300_000
_UPWARDS = re.compile(r"(?<![\w./])(?:\./)?((?:\.\./)+[\w.@+-][\w.@+/-]*)")
_STEP_UP = re.compile(r"""\.parents\[(\d+)\]|\.parent\b|dirname\(|\bpardir\b|["']((?:/?\.\.)+)/?["']""")
_FROM_WORKING_FOLDER = re.compile(r"""cwd\(|pardir|["']\.\.["'/]|Path\((["']\.["'])?\)|root_?(dir|path)""")
_QUOTED = re.compile(r"""["']/?(\w[\w .@+/-]*)["']""")


def mentioned_in_words(words: Iterable[str], folders: Iterable[str]) -> set[str]:
    """Each path may start from any of the folders."""
    found = {path for word in words for path in _UPWARDS.findall(word)}
    return {os.path.normpath(os.path.join(folder, path)) for folder in folders for path in found}


def mentioned_in_file(file: str, size: int, root: str) -> Iterator[str]:
    """Paths that may lie outside `root`, which is the working folder. They need not exist."""
    if size > _MAX_BYTES or not file.endswith(_READ):
        return
    try:
        with open(file, "rb") as opened:
            text = opened.read().decode(errors="replace")
    except OSError:
        return
    if "../" in text:
        yield from mentioned_in_words([text], [root, os.path.dirname(file)])
    if file.endswith(".py") and any(word in text for word in (".parent", "dirname", "pardir", '.."', "..'")):
        for base in _climbed_to(text, file, root):
            yield from (os.path.normpath(os.path.join(base, name)) for name in _QUOTED.findall(text))


def _climbed_to(code: str, file: str, root: str) -> set[str]:
    """Those outside the root that some line climbs to, as `Path(__file__).parents[2]` may."""
    found = set()
    for line in code.splitlines():
        start = file if "__file__" in line else root if _FROM_WORKING_FOLDER.search(line) else ""
        if start:
            ups = _STEP_UP.findall(line)
            steps = sum(int(index[:2]) + 1 if index else dots.count("..") or 1 for index, dots in ups)
            found.add(os.path.normpath(start + "/.." * steps))
    return {folder for folder in found if not f"{folder}/".startswith(f"{root}/")}
