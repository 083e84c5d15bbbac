"""`environments.toml`: the facts of each environment in which a folder's cases were measured, stored once."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import tomlkit

from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest, parse_toml
from mlcompat.support.validation import TEXT, Invalid, Schema

NAME = "environments.toml"
_FORMAT = 1
_HEAD = f"""\
# Written by `mlcompat record`. Records name these environments by their keys.
environments_format = {_FORMAT}

"""

#: `target` says what was asked for. The others are its Python, its platform, its day and its lock's hash.
Facts = Mapping[str, str]

_FACTS = {"type": "object", "required": ["target"], "properties": {"target": TEXT}, "description": "a table"}
_SCHEMA = Schema(
    {
        "required": ["environments_format"],
        "properties": {"environments_format": {"enum": [_FORMAT], "description": str(_FORMAT)}},
        "additionalProperties": _FACTS,
    }
)


def key_of(facts: Facts) -> str:
    return digest(dict(facts))[:8]


def parse_environments(path: Path, text: str) -> dict[str, Facts]:
    table = parse_toml(text, path) or {"environments_format": _FORMAT}
    try:
        _SCHEMA.check(table)
    except Invalid as error:
        advice = "Restore it, or upgrade mlcompat."
        raise UsageError(f"{path} is not as `mlcompat record` writes it: {error} {advice}") from error
    del table["environments_format"]
    return table


def with_environments(path: Path, text: str, environments: Mapping[str, Facts]) -> str:
    """The text with a line for each new environment at its end."""
    known = parse_environments(path, text)
    lines = []
    for key, facts in environments.items():
        if key not in known:
            pairs = ", ".join(f"{name} = {tomlkit.string(str(v)).as_string()}" for name, v in facts.items())
            lines.append(f'"{key}" = {{ {pairs} }}\n')
    if not lines:
        return text
    start = text.removesuffix("\n") + "\n" if text.strip() else _HEAD
    return start + "".join(lines)
