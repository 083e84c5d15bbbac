"""The rule for every file that the user names as an output.

A command replaces only a file of the kind that it writes, and never one of its own inputs. A command that is
refused leaves its outputs as they were.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mlcompat.model.results import MAX_LINE, REQUIRED_KEYS
from mlcompat.support.errors import UsageError
from mlcompat.support.files import encoding_of, write_atomically

CONSTRAINTS_HEADER = (
    "# Constraints from `mlcompat upgrade`: these versions were run together, and nothing broke."
)
_RESULT_START = '{"schema": 1, "test": "'
#: Enough for the longest line of results, also in UTF-32.
_START_BYTES = 4 * MAX_LINE + 16
_BLANKS = " \t\r\n\0\x1a"
_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


@dataclass(frozen=True)
class FileKind:
    """What a command writes. `recognises` is given a file's start, and must know every release's files."""

    name: str
    recognises: Callable[[str], object]


def _is_results(start: str) -> bool:
    line, _, rest = start.partition("\n")
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        # A run may have been killed in its first line.
        return not rest and line.startswith(_RESULT_START[: len(line)])
    return isinstance(row, dict) and row.keys() >= {"schema", *REQUIRED_KEYS}


def _page_titled(title: str) -> Callable[[str], object]:
    return re.compile(rf"<!(?:doctype|DOCTYPE) html>.{{0,1000}}?<title>{title}: ", re.S).match


RESULTS = FileKind("a results file", _is_results)
JUNIT_XML = FileKind("JUnit XML", re.compile(r"(?:<\?xml[^>]*>\s*)?<testsuites?[\s/>]").match)
REPORT_PAGE = FileKind("a page from `mlcompat report`", _page_titled("mlcompat"))
REPORT_MARKDOWN = FileKind("a summary from `mlcompat report`", re.compile("# (?:✅|❌|⚠️) mlcompat: ").match)
CHECK_PAGE = FileKind("a page from `mlcompat check`", _page_titled("mlcompat check"))
CHECK_MARKDOWN = FileKind(
    "a summary from `mlcompat check`", re.compile(r"# mlcompat check\s+\d+ models? checked ").match
)
CONSTRAINTS = FileKind("a proposal from `mlcompat upgrade`", re.compile(re.escape(CONSTRAINTS_HEADER)).match)


@dataclass(frozen=True)
class Output:
    """A place to write to, and the flag that named it."""

    flag: str
    path: Path
    kind: FileKind

    @property
    def _descriptor(self) -> int | None:
        """The shell may have opened a file there with `>>`. To open that again by name would empty it."""
        found = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", str(self.path))
        return int(found[1]) if found else _STANDARD_STREAMS.get(str(self.path))

    @property
    def is_stream(self) -> bool:
        """A pipe, a device or an open descriptor, which is written to and never replaced."""
        return self._descriptor is not None or self.path.is_fifo() or self.path.is_char_device()

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Raises UsageError where it must not or cannot be written."""
        with self._writing():
            if self._descriptor is not None:
                os.fstat(self._descriptor)
            if self.is_stream:
                return
            if self.path.is_dir():
                raise UsageError(f"{self.path} is a folder. Give {self.flag} a file's name.")
            if any(_is_same(self.path, other) for other in inputs):
                raise self.refusal("it is also an input, and would be overwritten")
            if not self._is_replaceable():
                raise self.refusal(
                    f"that would overwrite a file that is not {self.kind.name}",
                    "Name another file, or delete this one first.",
                )
            places = [self.path.resolve(), *self.path.resolve().parents]
            nearest = next(place for place in places if place.exists())
            if not os.access(nearest, os.W_OK):
                raise UsageError(f"Cannot write {self.path}: {nearest} is read-only. Name another file.")

    def _is_replaceable(self) -> bool:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return True
        if not stat.S_ISREG(status.st_mode):
            return False
        with self.path.open("rb") as file:
            data = file.read(_START_BYTES)
        start = data.decode(encoding_of(data), "replace").strip(_BLANKS)
        return bool(self.kind.recognises(start)) if start else len(data) < _START_BYTES

    def refusal(self, reason: str, fix: str = "Name another file.") -> UsageError:
        return UsageError(f"{self.flag} does not replace {self.path}: {reason}. {fix}")

    def clear(self) -> None:
        """Empty it, so that a run which dies leaves nothing of an earlier one."""
        with self._writing():
            if not self.is_stream and self.path.exists():
                os.truncate(self.path, 0)

    def open(self, *, append: bool = False) -> BinaryIO:
        """For writing piece by piece, so that a killed run leaves all that it had."""
        with self._writing():
            if self._descriptor is not None:
                return os.fdopen(os.dup(self._descriptor), "wb")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            return self.path.open("r+b") if append else self.path.open("wb")

    def write(self, content: Iterable[bytes]) -> None:
        """Replace the file in one step, or write to the stream."""
        # Again, because the file may have come while the command ran.
        self.check()
        sys.stdout.flush()
        if self._descriptor == 1:
            sys.stdout.buffer.writelines(content)
            sys.stdout.buffer.flush()
            return
        with self._writing():
            if self.is_stream:
                with self.open() as stream:
                    stream.writelines(content)
            else:
                write_atomically(self.path, content)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}. Name another file.") from error


def _is_same(one: str | Path, other: str | Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def check_outputs(outputs: Iterable[Output | None], inputs: Iterable[str | Path] = ()) -> list[Output]:
    """Check all of a command's outputs, before any long work. Returns those that were given."""
    given, read = [output for output in outputs if output], list(inputs)
    for one, other in itertools.combinations(given, 2):
        if _is_same(one.path, other.path) and not one.is_stream:
            raise UsageError(
                f"{one.flag} and {other.flag} both name {one.path}. Give each a file of its own."
            )
    for output in given:
        output.check(read)
    return given


def named_output(flag: str, path: str | Path | None, kind: FileKind) -> Output | None:
    """None where the flag was not given."""
    return Output(flag, Path(path), kind) if path else None


def check_new_folder(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """For a command that writes a whole folder. `inputs` are the folders that it copies."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already, and may hold results. Name a new or empty folder.")
    for copied in inputs:
        if folder.resolve().is_relative_to(copied.resolve()):
            raise UsageError(f"{folder} is in {copied}, which is copied into it. Name a folder elsewhere.")


class Backup:
    """Files as they are now, for a command that may still be refused after it has begun to write them.

    An index may lack the release, or a target's pytest may not know a flag. Until that is known the run may
    also be killed, so earlier results cannot stay in place.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._copies: list[tuple[Path, BinaryIO, os.stat_result]] = []
        self._absent: set[Path] = set()
        for path in map(Path.resolve, paths):
            self._absent |= {place for place in (path, *path.parents) if not place.exists()}
            if path.is_file():
                copy = tempfile.TemporaryFile()  # noqa: SIM115  Lives as long as the backup.
                self._copies.append((path, copy, path.stat()))
                with path.open("rb") as file:
                    shutil.copyfileobj(file, copy)

    @classmethod
    def of(cls, outputs: Iterable[Output]) -> Backup:
        return cls(output.path for output in outputs if not output.is_stream)

    def restore(self) -> None:
        """Put the files back, and remove the files and folders that were not there."""
        for path, copy, status in self._copies:
            copy.seek(0)
            with path.open("wb") as file:
                shutil.copyfileobj(copy, file)
            # Only a file's owner may set its times.
            with contextlib.suppress(PermissionError):
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        for path in sorted(self._absent, reverse=True):
            # Another run may have put its own files into a new folder.
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()

    def close(self) -> None:
        for _, copy, _ in self._copies:
            copy.close()
