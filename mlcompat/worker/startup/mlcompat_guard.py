"""Stops Python code in a copy of the user's files from writing through a link to the files themselves.

It runs at the start of any Python that a test starts, so it imports nothing more, and has its own references
to the functions that tests like to mock.
"""

import os
import sys
from os import close as _close
from os import getcwd as _getcwd
from os import open as _open
from os import readlink as _readlink
from os import stat as _stat
from os import write as _write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: By audit event: the arguments that are written to, each with the one that may give its folder's descriptor.
_EVENTS: "dict[str, tuple[tuple[int, int | None], ...]]" = {
    "open": ((0, None),),
    "sqlite3.connect": ((0, None),),
    "os.truncate": ((0, None),),
    "os.chmod": ((0, 2),),
    "os.utime": ((0, 3),),
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((1, 3),),
    "os.symlink": ((1, 2),),
    "shutil.rmtree": ((0, None),),
}
#: The others act on a link itself.
_FOLLOWING = ("open", "sqlite3.connect", "os.truncate", "os.chmod", "os.utime")

#: Told of each path that is about to be written. It returns whether that is a report, which is let be.
listeners: "list[Callable[[str], bool]]" = []


def install() -> None:
    """MLCOMPAT_COPY is the folder of the copy. Beside it, `.guarded` names further folders to keep."""
    top = os.environ["MLCOMPAT_COPY"]
    try:
        with open(top + ".guarded", "rb") as file:
            guarded = set(os.fsdecode(file.read()).split("\0")) - {""}
    except OSError:
        # A daemon may outlive the run, and its files.
        return

    def hook(event: str, arguments: "tuple[Any, ...]") -> None:
        if event in _EVENTS and (event != "open" or arguments[2] & _WRITING):
            for number, folder in _EVENTS[event]:
                descriptor = arguments[folder] if folder and folder < len(arguments) else None
                if descriptor in (None, -1) and not isinstance(arguments[number], int):
                    _check(event, arguments[number], top, guarded)

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)


def note(file: str, *texts: str) -> None:
    """Append them, each with a null byte after it."""
    try:
        descriptor = _open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return
    _write(descriptor, b"".join(os.fsencode(text) + b"\0" for text in texts))
    _close(descriptor)


def _check(event: str, given: "Any", top: str, guarded: "set[str]") -> None:
    try:
        path = os.fsdecode(given)
        path = path if path.startswith("/") else _getcwd() + "/" + path
        real, is_from_copy = _resolved(path, top + "/", event in _FOLLOWING)
    except (OSError, TypeError, ValueError):
        return
    if real.startswith(top + "."):
        return
    is_report = any(listener(real) for listener in listeners)
    if real.startswith(top + "/") or is_report:
        return
    if (is_from_copy or real.rpartition("/")[0] in guarded) and _would_change(event, real):
        # Python goes on without its bytecode.
        if "/__pycache__" not in real:
            note(top + ".stopped", real)
        raise PermissionError(13, "mlcompat stopped a write to your own files", real)


def _would_change(event: str, real: str) -> bool:
    try:
        kind = _stat(real).st_mode & 0o170000
    except OSError:
        return event not in ("os.remove", "os.rmdir", "shutil.rmtree", "os.utime", "os.chmod")
    # A database is opened in the same way for reading. Devices and pipes keep nothing.
    return event not in ("os.mkdir", "sqlite3.connect") and kind in (0o100000, 0o040000)


def _resolved(path: str, inside: str, follows_last: bool) -> "tuple[str, bool]":
    """The real path, and whether the way there takes a link that lies `inside`."""
    real, is_from_copy, links = "", False, 0
    names = path.rstrip("/").split("/")[::-1]
    while names and links < 40:
        name = names.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif name not in ("", "."):
            real += "/" + name
            try:
                text = _readlink(real) if names or follows_last else ""
            except OSError:
                continue
            if text:
                is_from_copy, links = is_from_copy or real.startswith(inside), links + 1
                real = "" if text.startswith("/") else real.rpartition("/")[0]
                names += text.split("/")[::-1]
    return real, is_from_copy
