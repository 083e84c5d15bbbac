"""Read a unified diff, and apply one file's part of it.

`git apply` cannot do this job. Where the release has a change already, it applies it to any twin of that
code, and succeeds. It takes other line ends only with a flag that also takes other indentation.
"""

from __future__ import annotations

import codecs
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.model.diff import Diff, FileDiff, Hunk
from mlcompat.model.signature import COLOUR
from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest, encoding_of, read_bytes

ENDINGS = (".diff", ".patch")
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT_NAMES = re.compile(r'diff --git ("?(?:\w/)?(.+)) "?(?:\w/)?\2$')
_NO_FILE = "/dev/null"
#: A hunk that has moved by more lines than this may have landed in other code.
_FAR = 50


class Misfit(Exception):
    """A hunk cannot be applied. The message says why."""


def read_diff(path: Path, label: str) -> Diff:
    """Takes the output of `git diff`, `git show`, `git format-patch` and `diff -u`."""
    data = read_bytes(path, advice="Limit the diff to the package's folder.")
    try:
        # The patched files may be in any encoding, so their bytes are kept.
        text = data.decode(encoding_of(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise UsageError(f"{label} is not text, or is cut off. Save the diff again.") from error
    if text.startswith("\x1b"):
        text = COLOUR.sub("", text)
    if "\n" not in text:
        text = text.replace("\r", "\n")
    lines = [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
    files = _parse(deque(lines), label)
    if not files:
        raise UsageError(
            f"{label} holds no diff. Give the output of `git diff`, or a pull request's .diff or .patch."
        )
    return Diff(label, digest(files)[:12], files)


def _parse(lines: deque[str], label: str) -> list[FileDiff]:
    total = len(lines)
    files: list[FileDiff] = []
    # Between git's `diff` line and the first hunk, where its further headers stand.
    in_header = False
    while lines:
        line = lines.popleft()
        place = f"{label}:{total - len(lines)}"
        if line.startswith(("diff --cc ", "diff --combined ")):
            raise UsageError(f"{place}: this is a merge's combined diff. Use `git diff COMMIT^ COMMIT`.")
        if line.startswith("diff --git "):
            names = _GIT_NAMES.match(line)
            path = _path(names[1]) if names else ""
            files.append(FileDiff(path, path))
            in_header = True
        elif line.startswith("--- ") and lines and lines[0].startswith("+++ "):
            old, new = _path(line[4:]), _path(lines.popleft()[4:])
            if not in_header:
                # `diff -u` names two copies of one file.
                files.append(FileDiff(old and (new or old), new))
            elif not files[-1].path:
                files[-1] = replace(files[-1], old=old, new=new)
            in_header = False
        elif files and (header := _HUNK.match(line)):
            files[-1].hunks.append(_hunk(header, lines, place))
        elif in_header:
            in_header = _take_header(files[-1], line)
    for file in files:
        if not file.path or ".." in file.old.split("/") + file.new.split("/"):
            raise UsageError(f"{label} has a path that leads to no file of a repository: {file.path!r}.")
    return files


def _take_header(file: FileDiff, line: str) -> bool:
    """False where the headers have ended."""
    if moved := re.fullmatch(r"(rename|copy) (from|to) (.+)", line):
        file.is_copy = moved[1] == "copy"
        if moved[2] == "from":
            file.old = _unquoted(moved[3])
        else:
            file.new = _unquoted(moved[3])
    elif line.startswith("new file mode"):
        file.old = ""
    elif line.startswith("deleted file mode"):
        file.new = ""
    elif line.startswith(("Binary files ", "GIT binary patch")):
        file.is_binary = True
    else:
        return line.startswith(("index ", "old mode", "new mode", "similarity", "dissimilarity"))
    return True


def _unquoted(text: str) -> str:
    """git writes a name that is not plain ASCII in quotes, with C's escapes."""
    if not (text.startswith('"') and text.endswith('"')):
        return text
    escaped = text[1:-1].encode("utf-8", "surrogateescape")
    return (
        codecs.decode(escaped, "unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="replace")
    )


def _path(text: str) -> str:
    """Without a time after it, and without git's `a/` or `b/`."""
    name = _unquoted(text.partition("\t")[0].rstrip())
    return "" if name == _NO_FILE else re.sub(r"^[abciow]/", "", name)


def _hunk(header: re.Match[str], lines: deque[str], place: str) -> Hunk:
    old, new = int(header[2] or 1), int(header[4] or 1)
    taken: list[str] = []
    while old or new:
        # Editors strip the space from an empty line of context.
        line = (lines.popleft() or " ") if lines else "?"
        if line[0] in " -":
            old -= 1
        if line[0] in " +":
            new -= 1
        if line[0] not in " -+" or old < 0 or new < 0:
            raise UsageError(f"{place}: this hunk is cut off or damaged. Make the diff again.")
        if lines and lines[0].startswith("\\"):
            lines.popleft()
            taken.append(line)
        else:
            taken.append(line + "\n")
    return Hunk(int(header[1]), int(header[3]), tuple(taken))


def applied(content: bytes, hunks: Sequence[Hunk], warn: Callable[[str], None]) -> bytes:
    """Raises Misfit. As for git, a hunk may have moved, but all its lines must be there."""
    encoding = encoding_of(content)
    lines = re.findall(r"[^\n]*\n|[^\n]+", content.decode(encoding, "surrogateescape"))
    bare = [_bare(line) for line in lines]
    result: list[str] = []
    done = moved = 0
    for hunk in hunks:
        expected = max(hunk.old_start - 1, 0)
        start = _place_of(hunk, bare, done, expected + moved, warn)
        result += [*lines[done:start], *(line.removeprefix("\ufeff") for line in hunk.side("+"))]
        done, moved = start + len(hunk.side("-")), start - expected
    text = "".join([*result, *lines[done:]])
    return text.encode(encoding, "surrogateescape")


def _bare(line: str) -> str:
    return line.removeprefix("\ufeff").rstrip("\r\n")


def _place_of(hunk: Hunk, lines: list[str], earliest: int, expected: int, warn: Callable[[str], None]) -> int:
    def distance(start: int) -> int:
        return abs(start - expected)

    starts = sorted(_fits(hunk, lines, earliest), key=distance)
    results = sorted(_fits(hunk.reversed(), lines, earliest), key=distance)
    name = f"the hunk for line {hunk.old_start}"
    # The old lines may still stand in a twin of the code that the hunk is for.
    if results and (not starts or distance(results[0]) < distance(starts[0])):
        raise Misfit(f"the release has this change already ({name})")
    if not starts:
        raise Misfit(f"the release has other lines there ({name})")
    start = starts[0]
    landed = f"{name} was applied at line {start + 1}"
    if starts[1:]:
        warn(f"{landed}, but it fits at line {starts[1] + 1} too")
    elif results and distance(start):
        warn(f"{landed}, but its result is at line {results[0] + 1} already")
    elif abs(start + 1 - hunk.old_start) > _FAR:
        warn(f"{landed}, which is far from there")
    return start


def _fits(hunk: Hunk, lines: list[str], earliest: int) -> list[int]:
    """Each place where the hunk's old lines stand."""
    old = [_bare(line) for line in hunk.side("-")]
    if not old:
        # With no context, nothing shows where the lines belong.
        return [] if lines else [0]
    starts = [n for n in range(earliest, len(lines)) if lines[n] == old[0] and lines[n : n + len(old)] == old]
    # Context on one side only means that the hunk is at that end of the file.
    if hunk.lines[0][0] == " " and hunk.lines[-1][0] != " ":
        starts = [n for n in starts if n + len(old) == len(lines)]
    if hunk.lines[0][0] != " " and hunk.lines[-1][0] == " " and hunk.old_start <= 1:
        starts = [n for n in starts if n == 0]
    return starts
