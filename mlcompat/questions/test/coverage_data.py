"""coverage.py's data file, which names each source by its whole path. It is a SQLite database."""

from __future__ import annotations

import contextlib
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path


def is_one(file: Path) -> bool:
    with file.open("rb") as opened:
        if opened.read(16) != b"SQLite format 3\0":
            return False
    with contextlib.closing(sqlite3.connect(file)) as data:
        return bool(data.execute("select 1 from sqlite_master where name = 'coverage_schema'").fetchall())


def combined(sources: Sequence[tuple[Path, Callable[[str], str]]]) -> Path:
    """A new file beside the first, with all that they measured. Each comes with what corrects its paths."""
    result = sources[0][0].with_suffix(".combined")
    shutil.copyfile(sources[0][0], result)
    with contextlib.closing(sqlite3.connect(result)) as whole, whole:
        for table in ("line_bits", "arc", "tracer", "file", "context"):
            whole.execute(f"delete from {table}")
        for file, corrected in sources:
            with contextlib.closing(sqlite3.connect(file)) as part:
                _add(whole, part, corrected)
    return result


def _add(whole: sqlite3.Connection, part: sqlite3.Connection, corrected: Callable[[str], str]) -> None:
    def new_ids(table: str, column: str) -> dict[int, int]:
        ids = {}
        for old, text in part.execute(f"select id, {column} from {table}"):
            whole.execute(f"insert or ignore into {table} ({column}) values (?)", [corrected(text)])
            [ids[old]] = whole.execute(
                f"select id from {table} where {column} = ?", [corrected(text)]
            ).fetchone()
        return ids

    files, contexts = new_ids("file", "path"), new_ids("context", "context")
    for file, tracer in part.execute("select file_id, tracer from tracer"):
        whole.execute("insert or ignore into tracer (file_id, tracer) values (?, ?)", [files[file], tracer])
    for file, context, start, end in part.execute("select file_id, context_id, fromno, tono from arc"):
        row = [files[file], contexts[context], start, end]
        whole.execute(
            "insert or ignore into arc (file_id, context_id, fromno, tono) values (?, ?, ?, ?)", row
        )
    for file, context, bits in part.execute("select file_id, context_id, numbits from line_bits"):
        key, lines = [files[file], contexts[context]], int.from_bytes(bits, "little")
        for [earlier] in whole.execute(
            "select numbits from line_bits where file_id = ? and context_id = ?", key
        ):
            lines |= int.from_bytes(earlier, "little")
        row = [*key, lines.to_bytes((lines.bit_length() + 7) // 8, "little")]
        whole.execute("insert or replace into line_bits (file_id, context_id, numbits) values (?, ?, ?)", row)
