"""The signatures of format 1, by which stored rows and old results are still judged. They must not change."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mlcompat.model.signature import COLOUR, shorten, without_stack

_MASKS = [
    (re.compile(r"\s*\(at [^()]*:\d+\)"), ""),
    (re.compile(r"\b0x[0-9a-fA-F]{5,}\b"), "<address>"),
    (re.compile(r"""(?<=['"`])(?:[A-Za-z]:\\|/|\.\.?/)[^'"`\n]+(?=['"`])"""), "<path>"),
    (
        re.compile(r"""(?<![\w:/>.)\]])(?:[A-Za-z]:\\|(?:\.\.?|~)?/)[\w.<][^\s'"`,;:()\[\]]*(?<!\.)"""),
        "<path>",
    ),
    (re.compile(r"""<path>(?:/[^\s'"`,;:()\[\]]*(?<!\.))?"""), "<path>"),
    (re.compile(r"""(<path>"?|\.(?:cc|cpp|cu|h|py|rs)"?)(?::\d+)+"""), r"\1"),
    (re.compile(r"\bline \d+(?: column \d+)?"), "line <n>"),
]


def mask(text: str, folders: Iterable[str] = ()) -> str:
    """Hide what varies between runs. `folders` are known paths, which may hold spaces."""
    text = COLOUR.sub("", text)
    for folder in sorted(folders, key=len, reverse=True):
        text = text.replace(folder, "<path>")
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def error_signature(type_name: str, message: str, folders: Iterable[str] = ()) -> str:
    text = mask(without_stack(message), folders).removeprefix(f"{type_name}: ")
    return shorten(f"{type_name}: {text}" if text else type_name)
