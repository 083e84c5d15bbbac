"""`--accept FILE`: differences that a team has looked at, and lives with."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from mlcompat.questions.check.findings import Finding, Item
from mlcompat.support.errors import UsageError
from mlcompat.support.files import parse_toml, read_text
from mlcompat.support.validation import Schema, list_of, placed_in, table_of

_PATTERNS = "a list of one name or more, in which * stands for anything"
_NAMES = {**list_of({"type": "string", "description": _PATTERNS}, _PATTERNS), "minItems": 1}
_TABLES = "written as [[accept]] tables"
_ENTRY = {
    "finding": {"type": "string", "pattern": r"\S", "description": "the finding's title, in quotes"},
    "names": _NAMES,
    "reason": {"type": "string", "pattern": r"\S", "description": "why it does no harm, in quotes"},
    "up_to": {
        "type": "number",
        # A plain minimum would let nan through.
        "not": {"maximum": 0, "exclusiveMaximum": True},
        "maximum": sys.float_info.max,
        "description": "a number that is 0 or more",
    },
    "models": _NAMES,
}
_ENTRIES = list_of(table_of(_ENTRY, _TABLES, required=["finding", "names", "reason"]), _TABLES)
_SCHEMA = Schema(table_of({"accept": _ENTRIES}, "a table"))


@dataclass(frozen=True)
class AcceptedFinding:
    """One `[[accept]]` table."""

    finding: str
    names: tuple[str, ...]
    reason: str
    up_to: float | None = None
    models: tuple[str, ...] = ("*",)

    def names_item(self, finding: Finding, item: Item) -> bool:
        return finding.title == self.finding and _matches(item.name, self.names)

    def allows(self, item: Item) -> bool:
        """Numbers need a bound, and nothing else is within one."""
        if item.size is None or self.up_to is None:
            return item.size is None and self.up_to is None
        return item.size <= self.up_to


def _matches(name: str, patterns: Sequence[str]) -> bool:
    # Only * is special: names are full of brackets and question marks.
    return any(fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) for pattern in patterns)


def read_rules(path: Path) -> list[AcceptedFinding]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file. Give a TOML file of [[accept]] tables.")
    text = read_text(path)
    document = parse_toml(text, path)
    with placed_in(path, text):
        _SCHEMA.check(document)
    return [
        AcceptedFinding(
            # A title that was copied from a web page may have no-break spaces.
            " ".join(table["finding"].split()),
            tuple(table["names"]),
            table["reason"],
            table.get("up_to"),
            tuple(table.get("models", ["*"])),
        )
        for table in document.get("accept", [])
    ]


@dataclass
class Acceptance:
    """The rules for one model."""

    rules: Sequence[AcceptedFinding] = ()
    _used: set[AcceptedFinding] = field(default_factory=set)

    @classmethod
    def for_model(cls, rules: Sequence[AcceptedFinding], path: str) -> Acceptance:
        patterns = [[pattern.rstrip("/") for pattern in rule.models] for rule in rules]
        return cls(
            [rule for rule, own in zip(rules, patterns, strict=True) if _matches(path.rstrip("/"), own)]
        )

    def applied_to(self, finding: Finding) -> list[Finding]:
        """What remains of a finding, and what is accepted of it."""
        is_acceptable = finding.type in ("failure", "difference", "blocked") and all(
            i.name for i in finding.items
        )
        if not (is_acceptable and self.rules):
            return [finding]
        accepted: dict[AcceptedFinding, list[Item]] = defaultdict(list)
        remaining = []
        for item in finding.items:
            naming = [rule for rule in self.rules if rule.names_item(finding, item)]
            self._used.update(naming)
            if rule := next((rule for rule in naming if rule.allows(item)), None):
                accepted[rule].append(item)
            elif naming:
                remaining.append(item._replace(text=f"{item.text} ({_why_not(naming[0], item)})"))
            else:
                remaining.append(item)
        if remaining == list(finding.items):
            return [finding]
        found = [
            Finding.listing("accepted", finding.part, finding.title, items, f"Reason: {rule.reason}")
            for rule, items in accepted.items()
        ]
        if remaining:
            rest = Finding.listing(finding.type, finding.part, finding.title, remaining)
            found.append(replace(rest, explanations=finding.explanations))
        return found

    def unused(self) -> list[Finding]:
        """A note of the rules that named nothing."""
        lines = [f"{rule.finding}: {', '.join(rule.names)}" for rule in self.rules if rule not in self._used]
        if not lines:
            return []
        return [Finding("note", "accepted", "some entries of the accept file match nothing", tuple(lines))]


def _why_not(rule: AcceptedFinding, item: Item) -> str:
    if rule.up_to is None:
        return "its accept entry needs up_to"
    if item.size is None:
        return "this has no size, so it needs an accept entry without up_to"
    return f"accepted only up to {rule.up_to:g}"
