"""Signatures of errors: the part of a message that is the same on every machine and run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

#: Stored beside signatures, which mean something only under the rule that made them.
RULE = 2
# Long enough for torch's loader, which gives its reason after 600 characters of advice.
MAX_LENGTH = 1500

COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_FRAME = re.compile(
    r'^[ \t]*File "[^"]*", line \d+.*\n(?:(?![ \t]*\w*Error:)(?:\t|    ).*\n|[ \t]*\n)*', re.M
)
#: tqdm's, which a message holds where it quotes a program's output.
_PROGRESS_BAR = re.compile(r"\r[^\r\n]*\[(?:\d+:)+\d\d[<,][^\r\n\]]*(?:/s|s/\w+)[^\r\n\]]*\]")
_IN_NAME = r"""[^\s'"`,;:()\[\]]*(?<!\.)"""
_QUOTED_PATH = re.compile(r"""(?<=['"`])(?:[A-Za-z]:\\|/|\.\.?/)[^'"`\n]+(?=['"`])""")
_BARE_PATH = re.compile(rf"(?<![\w:/>.)\]])(?:[A-Za-z]:\\|(?:\.\.?|~)?/)[\w.<]{_IN_NAME}")
_SOURCE = r"\.(?:c|cc|cpp|cu|h|hpp|py|rs)"
# ONNX nodes and HDF5 keys begin with a slash too, so a path must show that it is one.
_MACHINE_PATH = re.compile(
    r"[A-Za-z]:\\|~/|/(?:tmp|var|usr|opt|home|root|mnt|srv|etc|proc|lib|lib64|Users|private)/"
    rf"|.*(?:{_SOURCE}$|/site-packages/)"
    r"|/.*\.(?:so[.\d]*|pt|pth|pt2|bin|ckpt|pkl|onnx|safetensors|pd\w+|npy|npz|h5|json|txt|ya?ml|zip)$"
)
_VARYING = [
    (re.compile(r"\b0x[0-9a-fA-F]{5,}\b"), "<address>"),
    (re.compile(rf"""(<path>"?|{_SOURCE}"?)(?::\d+)+"""), r"\1"),
    (re.compile(r"\bline \d+(?: column \d+)?"), "line <n>"),
    (re.compile(r"\b\d{4}-\d\d-\d\d[T _]\d\d[:-]\d\d[:-]\d\d(?:[.,]\d+)?"), "<time>"),
    (re.compile(r"(?i)\b(pid(?:\(s\))?[ =:]*)\d+"), r"\1<n>"),
    (re.compile(r"(?<![0-9a-z])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-z])"), "<random>"),
    # A name that another process had tempfile make.
    (re.compile(r"(?<![a-z0-9])tmp(?=[a-z_]{0,7}\d)(?!_\d)[a-z0-9_]{8}(?![a-z0-9])"), "tmp<random>"),
    # No shape or count is this long. It is a clock, or bytes that were taken for a number.
    (re.compile(r"(?<![\d.])\d{9,}"), "<number>"),
]


@dataclass(frozen=True)
class Surroundings:
    """What a message may hold that belongs to this run alone."""

    #: Folders that are hidden with all that is below them. They may hold spaces.
    machine: tuple[str, ...] = ()
    #: The test's own folders. The names of the files in them stay, since they tell failures apart.
    work: tuple[str, ...] = ()

    @property
    def folders(self) -> list[str]:
        """The longest first, since one may lie in another."""
        return sorted({*self.machine, *self.work}, key=len, reverse=True)


NOWHERE = Surroundings()


def _hide_if_path(found: re.Match[str]) -> str:
    return "<path>" if _MACHINE_PATH.match(found[0]) else found[0]


def mask(text: str, around: Surroundings = NOWHERE, random: Iterable[str] = ()) -> str:
    """Hide what varies between runs. `random` are names that are known to be made up."""
    text = re.sub(r"\s*\(at [^()]*:\d+\)", "", _PROGRESS_BAR.sub("", COLOUR.sub("", text)))
    for folder in around.folders:
        below = "" if folder in around.work else f"(?:/{_IN_NAME})?"
        text = re.sub(re.escape(folder) + below, "<path>", text)
    for name in random:
        text = text.replace(name, "<random>")
    text = _BARE_PATH.sub(_hide_if_path, _QUOTED_PATH.sub(_hide_if_path, text))
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def shorten(text: str) -> str:
    # Both ends stay: frameworks put the reason first or last.
    if len(text) <= MAX_LENGTH:
        return text
    return f"{text[: MAX_LENGTH * 2 // 3]} [...] {text[-MAX_LENGTH // 3 :]}"


def without_stack(message: str) -> str:
    """Paddle and OneFlow put whole stack traces into their messages."""
    message = COLOUR.sub("", message[:100_000]).rpartition("Error Message Summary:")[2].lstrip("-\n")
    message = _FRAME.sub("", message + "\n")
    return re.sub(r"In (?:transformed|user) code:|(?:Exception raised from|frame #\d+:) .*", "", message)


def error_signature(
    type_name: str, message: str, around: Surroundings = NOWHERE, random: Iterable[str] = ()
) -> str:
    text = mask(without_stack(message), around, random).removeprefix(f"{type_name}: ")
    return shorten(f"{type_name}: {text}" if text else type_name)
