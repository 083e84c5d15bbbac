"""Put measurements into a record's text. Prose, comments and rows that did not change stay as they are."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import tomlkit
from tomlkit.items import Table

from mlcompat.cases.record import FORMAT, CellResult, Measured
from mlcompat.model.labels import is_unreleased, release_order
from mlcompat.model.results import CaseCommit

_WIDTH = 110
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|(#[^\n]*)''', re.S
)


def as_rows(measurements: Iterable[CellResult]) -> list[Measured]:
    """Tests share a row where they gave the same result on the same targets."""
    targets: dict[tuple[str, Measured, bool], set[str]] = defaultdict(set)
    for m in measurements:
        result = Measured((), (), m.outcome, m.signature, m.writer, m.device, m.raises, m.fingerprint, m.rule)
        # Published releases have their rows to themselves.
        targets[m.test, result, is_unreleased(m.target)].add(m.target)
    tests: dict[Measured, list[str]] = defaultdict(list)
    for (test, result, _), specs in targets.items():
        tests[replace(result, targets=tuple(sorted(specs, key=release_order)))].append(test)
    rows = [replace(row, tests=tuple(sorted(names))) for row, names in tests.items()]
    return sorted(
        rows,
        key=lambda r: (
            r.tests[0],
            r.device,
            release_order(r.writer),
            release_order(r.targets[0]),
            r.signature or "",
            r.fingerprint,
            r.rule,
            r.raises,
        ),
    )


def _identity(row: Measured) -> object:
    return (
        row.tests[0],
        row.writer,
        row.device,
        row.outcome,
        row.signature,
        tuple(row.raises),
        row.fingerprint,
        any(map(is_unreleased, row.targets)),
    )


def _array(key: str, items: Iterable[str]) -> Any:
    quoted = [tomlkit.string(item).as_string() for item in items]
    if len(f"{key} = [{', '.join(quoted)}]") <= _WIDTH:
        return tomlkit.array(f"[{', '.join(quoted)}]")
    lines = [""]
    for item in quoted:
        if lines[-1] and len(lines[-1]) + len(item) + 6 > _WIDTH:
            lines.append("")
        lines[-1] += f" {item},"
    return tomlkit.array("[\n" + "".join(f"   {line}\n" for line in lines) + "]")


def _table(row: Measured, old: Table | None) -> Table:
    table = tomlkit.table() if old is None else old
    defaults = Measured((), (), "")
    for key in (
        "tests",
        "writer",
        "device",
        "outcome",
        "signature",
        "fingerprint",
        "rule",
        "raises",
        "targets",
    ):
        value = getattr(row, key)
        if value == getattr(defaults, key):
            table.pop(key, None)
        elif isinstance(value, (str, int)):
            if table.get(key) != value:
                table[key] = value
        elif table.get(key) != list(value):
            table[key] = _array(key, value)
    return table


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _STRING_OR_COMMENT.findall(text) if comment)


def with_commit(text: str, commit: CaseCommit) -> str:
    """The record's text with a `[[commits]]` table at its end."""
    table = tomlkit.dumps({key: value for key, value in asdict(commit).items() if value})
    return text.rstrip("\n") + f"\n\n[[commits]]\n{table}"


def with_measurements(text: str, measurements: Iterable[CellResult], environments: Sequence[str]) -> str:
    """The record's text with these in place of its `[[measured]]` rows and its `environments`."""
    document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    old = {}
    for table in document.pop("measured", []):
        known = {key: value for key, value in table.unwrap().items() if key in Measured.__annotations__}
        if isinstance(table, Table) and known.keys() >= {"tests", "targets", "outcome"} and known["tests"]:
            old[_identity(Measured(**known))] = table
    document["record_format"] = FORMAT
    document.pop("environments", None)
    if environments:
        document["environments"] = _array("environments", environments)
    parts = [tomlkit.dumps(document)]
    parts += [
        f"[[measured]]\n{_table(row, old.pop(_identity(row), None)).as_string()}"
        for row in as_rows(measurements)
    ]
    # A comment on a row that is gone moves up to the prose, where it stays.
    orphans = _comments(text) - _comments("\n".join(parts))
    parts.insert(1, "\n".join(orphans.elements()))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"
