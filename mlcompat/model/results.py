"""Results files: JSON Lines, a test a line. docs/reference.md describes the keys."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

from mlcompat.model.outcome import Kind
from mlcompat.support.errors import UsageError
from mlcompat.support.files import encoding_of, parse_json
from mlcompat.support.progress import Say
from mlcompat.support.secrets import without_secrets
from mlcompat.support.validation import FLAG, TEXT, Invalid, Schema, list_of, one_of

SCHEMA = 1
MAX_LINE = 2**20
_ADVICE = "Give a file written by --results."
#: What a case shows, in the order in which lists give them.
KINDS = ("regression", "breaking-change", "bug", "documented", "contract")


@dataclass(frozen=True)
class CaseCommit:
    """A commit of the package that a bisect has seen to change the case's result."""

    #: "broke" or "fixed".
    change: str
    hash: str
    subject: str = ""
    day: str = ""
    #: The address of the commit or of its pull request.
    source: str = ""
    #: What the bisect ran, where that was not the whole commit.
    ran: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """What came of one test on one target, writer and device."""

    test: str
    target: str
    writer: str | None
    device: str
    outcome: str
    signature: str | None
    expected: bool
    seconds: float
    #: passed, known, failed, skipped or error.
    verdict: str = ""
    #: Why, for people.
    message: str = ""
    case: str = ""
    package: str = ""
    #: The target as exact releases, also where it is an interpreter or a wheel.
    release: str = ""
    params: dict[str, str] = field(default_factory=dict)
    title: str = ""
    workaround: str = ""
    #: The expectation came from other releases than this one.
    inferred: bool = False
    #: What a report claims about this test, which nobody has measured.
    reported: str = ""
    raised: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    command: str = ""
    #: What the run planned, and how it ended.
    run: dict[str, Any] = field(default_factory=dict)
    #: The rule by which `signature` and `raised` were made. Files without this key have rule 1.
    signature_rule: int = 1
    #: A failure's `outcome` and `signature` under rule 1, where they differ.
    rule_1: dict[str, str | None] = field(default_factory=dict)
    fingerprint: str = ""
    #: "package" or "file", where a failure came from one that is not there.
    lacks: str = ""
    #: The kind of the case, from its record.
    kind: str = ""
    #: The record's commits that broke or fixed the case.
    commits: list[dict[str, str]] = field(default_factory=list)

    def without_secrets(self) -> Result:
        """A copy that is safe to store. A target may be a URL with a password in it."""
        return replace(
            self,
            target=without_secrets(self.target),
            release=without_secrets(self.release),
            writer=self.writer and without_secrets(self.writer),
            message=without_secrets(self.message),
            command=without_secrets(self.command),
            environment={name: without_secrets(str(value)) for name, value in self.environment.items()},
        )

    def to_json(self) -> dict[str, Any]:
        """Its line in a results file."""
        return {"schema": SCHEMA, **{name: getattr(self, name) for name in _KEYS}}


@lru_cache
def _is_shard(text: str) -> bool:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    return found is not None and 1 <= int(found[1]) <= int(found[2])


_KEYS = [key.name for key in fields(Result)]
REQUIRED_KEYS = [
    key.name for key in fields(Result) if key.default is MISSING and key.default_factory is MISSING
]
_OBJECT = {"type": "object", "description": "an object"}
_COUNT = {"type": "integer", "minimum": 0, "description": "a whole number"}
_TEXT_OR_NULL = {"type": ["string", "null"], "description": "text or null"}
_COMMIT = {**_OBJECT, "required": ["change", "hash"], "additionalProperties": TEXT}
_TARGETS_AND_CASES = {
    **_OBJECT,
    "required": ["targets", "cases"],
    "properties": {"targets": list_of(TEXT, "a list"), "cases": {**_OBJECT, "additionalProperties": _COUNT}},
}
_RUN = {
    "type": "object",
    "description": "an object with shard, planned, total and plan",
    "dependencies": {"shard": ["planned", "total", "plan"], "plan": ["shard"]},
    "properties": {
        "shard": {"type": "string", "format": "shard", "description": 'K/N, such as "1/2"'},
        "planned": _COUNT,
        "total": _COUNT,
        "plan": TEXT,
        "busy": list_of(_COUNT, "a list"),
        "contents": list_of(_TARGETS_AND_CASES, "a list"),
        "pairs": list_of({**list_of(TEXT, "two targets"), "minItems": 2, "maxItems": 2}, "a list"),
    },
}
_LINE = Schema(
    {
        "required": REQUIRED_KEYS,
        "properties": {
            # A key is text unless it is named below.
            **dict.fromkeys(_KEYS, TEXT),
            "schema": {"enum": [SCHEMA], "description": str(SCHEMA)},
            "writer": _TEXT_OR_NULL,
            "device": one_of("cpu", "cuda"),
            "outcome": one_of(*map(str, Kind)),
            "signature": _TEXT_OR_NULL,
            "expected": FLAG,
            "seconds": {"type": "number", "description": "a number"},
            "params": _OBJECT,
            "inferred": FLAG,
            "raised": {"type": "array", "description": "a list"},
            "environment": _OBJECT,
            "run": _RUN,
            "signature_rule": _COUNT,
            "rule_1": _OBJECT,
            "commits": list_of(_COMMIT, "a list"),
        },
    },
    formats={"shard": _is_shard},
)


def result_from_json(row: Any) -> Result:
    """Raises Invalid with the reason."""
    if not isinstance(row, dict) or "schema" not in row:
        raise Invalid(f"this is not a result. {_ADVICE}")
    if isinstance(row["schema"], int) and row["schema"] != SCHEMA:
        raise Invalid(f"its schema is {row['schema']}, and this mlcompat reads {SCHEMA}. Upgrade mlcompat.")
    try:
        _LINE.check(row)
    except Invalid as error:
        raise Invalid(f"{error} Give the file as --results wrote it.", error.path) from error
    return Result(**{name: row[name] for name in _KEYS if name in row})


def read_results(path: Path, warn: Say) -> Iterator[Result]:
    """The results in a file. One that was cut off is read as far as it goes."""
    try:
        with path.open("rb") as start:
            encoding = encoding_of(start.read(4))
        with path.open(encoding=encoding, errors="replace") as file:
            yield from _results_in(file, path, warn)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _results_in(file: TextIO, path: Path, warn: Say) -> Iterator[Result]:
    for number, line in _filled_lines(file, path):
        place = f"{path}:{number}"
        try:
            yield result_from_json(parse_json(line, place))
        except Invalid as error:
            raise UsageError(f"{place}: {error}") from error
        except ValueError as error:
            is_last = not file.read(4096).strip()
            if not (isinstance(error, json.JSONDecodeError) and is_last and line.startswith("{")):
                raise UsageError(f"{place}: this is not a line of JSON. {_ADVICE}") from error
            warn(f"{path} is cut off in line {number}; it was read up to there")


def _filled_lines(file: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. An endless line or gap is refused early."""
    limit = f"over the limit of {MAX_LINE >> 20} MiB. {_ADVICE}"
    number = 0
    blanks = 0
    while line := file.readline(MAX_LINE + 1):
        number += 1
        if len(line.removesuffix("\n")) > MAX_LINE:
            raise UsageError(f"{path}:{number}: this line is {limit}")
        if line.strip(" \t\n\0\x1a"):
            blanks = 0
            yield number, line
            continue
        blanks += len(line)
        if blanks > MAX_LINE:
            raise UsageError(f"{path}:{number}: the blank lines up to here are {limit}")
