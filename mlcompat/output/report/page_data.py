"""The results as JSON inside the page, for its filters and for the panel that a cell opens."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from markupsafe import Markup

from mlcompat.model.labels import split_python
from mlcompat.model.results import CaseCommit
from mlcompat.output.report.marks import INFERRED, KIND_MEANINGS, MARKS, RANK, REPORTED
from mlcompat.output.report.rows import Row

#: The fields of a row that are one text each.
_TEXTS = (
    "test",
    "target",
    "writer",
    "device",
    "package",
    "python",
    "kind",
    "format",
    "signature",
    "title",
    "workaround",
    "reported",
    "claim_result",
    "raised",
    "environment",
)
#: In the order of `PageData._packed`.
_FIELDS = ("mark", "inferred", "message", "command", "commits", "commitSources", "release", *_TEXTS)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class PageData:
    """Each row and each text is stored once, and named by its number."""

    def __init__(self) -> None:
        self._rows: dict[Row, int] = {}
        self._texts: dict[str, int] = {"": 0}

    def numbers_of(self, rows: Iterable[Row]) -> str:
        """Store the rows of a cell, and give their numbers."""
        return " ".join([str(self._rows.setdefault(row, len(self._rows))) for row in rows])

    def json(self) -> Iterator[Markup]:
        """All that was stored, in pieces."""
        start = {
            "marks": [{**asdict(mark), "name": mark.name, "label": mark.label} for mark in MARKS],
            "REPORTED": RANK[REPORTED],
            "INFERRED": RANK[INFERRED],
            "kinds": KIND_MEANINGS,
            "fields": _FIELDS,
        }
        yield Markup(_in_script(start).removesuffix("}") + ',"rows":')
        yield from _array(map(self._packed, self._rows))
        # Only now are all the texts known.
        yield Markup(',"texts":')
        yield from _array(self._texts)
        yield Markup("}")

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        known = self._texts
        return [known.setdefault(text, len(known)) for text in texts]

    def _packed(self, row: Row) -> list[object]:
        return [
            RANK[row.mark],
            int(row.inferred),
            self._numbers(row.message_lines),
            self._numbers(row.command_words),
            self._numbers(map(_commit_line, row.commits)),
            self._numbers([commit.source for commit in row.commits]),
            *self._numbers([split_python(row.release)[0]]),
            *self._numbers([getattr(row, name) for name in _TEXTS]),
        ]


def _commit_line(commit: CaseCommit) -> str:
    line = f"{commit.change} in {commit.hash}"
    if commit.day:
        line += f" ({commit.day})"
    if commit.subject:
        line += f": {commit.subject}"
    return line


def _array(values: Iterable[object]) -> Iterator[Markup]:
    yield Markup("[")
    separator = ""
    for value in values:
        yield Markup(separator + _in_script(value))
        separator = ","
    yield Markup("]")


def _in_script(value: object) -> str:
    # Inside a script element, only `<` can end the data.
    return _encode(value).replace("<", "\\u003c")
