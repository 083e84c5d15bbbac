"""`--accept FILE`: differences that a team has looked at, and lives with."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from mlcompat.questions.check.findings import Finding, Item
from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.files import read_toml

_KEYS = ("finding", "names", "reason", "up_to", "models")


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
    document = read_toml(path)
    tables = document.get("accept", [])
    if (
        set(document) - {"accept"}
        or not isinstance(tables, list)
        or not all(isinstance(t, dict) for t in tables)
    ):
        raise UsageError(f"{path} may hold only [[accept]] tables. Start each entry with that line.")
    return [_rule(table, f"{path}: entry {number}") for number, table in enumerate(tables, 1)]


def _rule(table: dict[str, Any], place: str) -> AcceptedFinding:
    for key in table:
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or f" The keys are {', '.join(_KEYS)}."
            raise UsageError(f"{place} has the unknown key {key!r}.{hint}")
    for key, meaning in (("finding", "the finding's title"), ("reason", "why it does no harm")):
        if not (isinstance(table.get(key), str) and table[key].strip()):
            raise UsageError(f"{place} needs `{key}`: {meaning}, as a string.")
    lists = {"names": table.get("names"), "models": table.get("models", ["*"])}
    for key, value in lists.items():
        if not (value and isinstance(value, list) and all(isinstance(name, str) for name in value)):
            raise UsageError(f"{place} needs `{key}` as a list of strings, in which * stands for anything.")
    up_to = table.get("up_to")
    if up_to is not None and not (type(up_to) in (int, float) and 0 <= up_to < math.inf):
        raise UsageError(f"{place}: `up_to` must be a number that is 0 or more, not {up_to!r}.")
    # A title that was copied from a web page may have no-break spaces.
    title = " ".join(table["finding"].split())
    return AcceptedFinding(title, tuple(lists["names"]), table["reason"], up_to, tuple(lists["models"]))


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
