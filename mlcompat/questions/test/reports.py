"""Bring the reports of pytest and its plugins from the copies to where the user expects them.

worker/report_files.py says which files those are. They are held back until all targets have run, so that each
starts from the same files.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mlcompat.engine.workplace import Workplace
from mlcompat.questions.test import coverage_data
from mlcompat.runner.runner import Runner
from mlcompat.support.files import write_atomically

#: A larger file is delivered as it is.
_MAX_TEXT_BYTES = 200 * 10**6


class Reports:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._lock = runner, threading.Lock()
        #: By the user's path: the job that wrote each version, where that is kept, and the job's copy.
        self._kept: dict[Path, list[tuple[int, Path, Workplace]]] = defaultdict(list)

    def keep(self, job: int, place: Workplace) -> None:
        """Call it before the copy is restored."""
        log, noted = place.top.with_suffix(".reports"), defaultdict(set)
        with contextlib.suppress(FileNotFoundError):
            for entry in os.fsdecode(log.read_bytes()).split("\0")[:-1]:
                kind, _, text = entry.partition(" ")
                noted[kind].add(Path(text))
            log.unlink()
        files = noted["file"] | {file for path in noted["report"] for file in _files_in(path)}
        for path in noted["left"] - files:
            if place.was_written(path):
                self._runner.environments.warn(
                    f"a test wrote {place.as_typed(path)} in the copy, and it is not kept. "
                    "To keep it, name a path outside the project, or give --in-place"
                )
        folder = self._runner.new_folder("reports")
        for number, file in enumerate(filter(place.was_written, files)):
            shutil.copy(file, folder / str(number))
            with self._lock:
                self._kept[place.original_of(file)].append((job, folder / str(number), place))

    def deliver(self) -> None:
        """The last target's file stays, as if they had run in turn. Data of coverage.py are added up."""
        for path, versions in sorted(self._kept.items()):
            _, file, place = max(versions, key=lambda version: version[0])
            try:
                if coverage_data.is_one(file):
                    sources = [(each, its.with_original_paths) for _, each, its in versions]
                    write_atomically(path, coverage_data.combined(sources).read_bytes())
                else:
                    write_atomically(path, _content(file, place))
            except (OSError, sqlite3.Error) as error:
                self._runner.environments.warn(f"the report {os.path.relpath(path)} was not written: {error}")
        self._kept.clear()


def _files_in(path: Path) -> Iterator[Path]:
    yield path
    for parent, _, names in os.walk(path):
        yield from (Path(parent, name) for name in names)


def _content(file: Path, place: Workplace) -> Iterator[bytes]:
    """A text names the user's files, and not the copy's."""
    with file.open("rb") as opened:
        start = opened.read(_MAX_TEXT_BYTES)
        is_text = len(start) < _MAX_TEXT_BYTES and b"\0" not in start
        yield os.fsencode(place.with_original_paths(os.fsdecode(start))) if is_text else start
        yield from iter(lambda: opened.read(1 << 20), b"")
