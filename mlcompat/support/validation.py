"""Check data against a JSON Schema, and say in plain words what is wrong and where."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.files import parse_toml
from mlcompat.support.secrets import without_secrets

Definition = dict[str, Any]

TEXT: Definition = {"type": "string", "description": "text in quotes"}
FLAG: Definition = {"type": "boolean", "description": "true or false"}

#: In later drafts, 2.0 is an integer.
_DRAFT = "http://json-schema.org/draft-04/schema"
_LONGEST_QUOTE = 200


def one_of(*choices: str) -> Definition:
    """One of these words."""
    return {"enum": list(choices), "description": f"one of {', '.join(choices)}"}


def list_of(item: Definition, description: str) -> Definition:
    """A list. `description` says what the whole list must be."""
    return {"type": "array", "items": item, "description": description}


def table_of(properties: Definition, description: str, *, required: Sequence[str] = ()) -> Definition:
    """A table with these keys and no others."""
    keys = {"properties": properties, "required": list(required), "additionalProperties": False}
    return {"type": "object", "description": description, **keys}


class Invalid(ValueError):
    """Data that is wrong. Its text is a sentence for the user, and `path` leads to the place."""

    def __init__(self, message: str, path: Sequence[str] = ()) -> None:
        super().__init__(message)
        #: Keys, and the positions in lists as digits.
        self.path = tuple(path)


def wrong_value(path: Sequence[str], wanted: str, value: object) -> Invalid:
    """The error for a value that is not what it must be."""
    keys = [part for part in path if not part.isdigit()] or ["it"]
    # Masked first, because a secret that is cut in two would not be recognised later.
    quote = without_secrets(repr(value))
    if len(quote) > _LONGEST_QUOTE:
        quote = quote[:_LONGEST_QUOTE] + "..."
    return Invalid(f"{keys[-1]} must be {wanted}, not {quote}.", path)


class Schema:
    """A JSON Schema in which each part has a `description` that completes "... must be".

    `formats` holds a test for each `format` that it names. `unknown` starts the message for a wrong key.
    """

    def __init__(
        self,
        definition: Definition,
        *,
        formats: Mapping[str, Callable[[str], bool]] | None = None,
        unknown: str = "unknown key",
    ) -> None:
        self._definition = {"$schema": _DRAFT, **definition}
        self._formats = dict(formats or {})
        self._unknown = unknown

    @cached_property
    def _validate(self) -> Callable[[object], object]:
        # Only when there is something to check, so that `--help` does not pay for it.
        import fastjsonschema

        validate: Callable[[object], object]
        validate = fastjsonschema.compile(self._definition, formats=self._formats, use_default=False)
        return validate

    def check(self, data: object) -> None:
        """Raises Invalid for the first thing that is wrong."""
        validate = self._validate
        try:
            validate(data)
        except ValueError as error:
            raise self._explained(error) from error

    def _explained(self, error: Any) -> Invalid:
        path, definition = error.path[1:], error.definition
        if error.rule in ("required", "additionalProperties"):
            return self._wrong_keys(path, definition, error.value)
        return wrong_value(path, definition["description"], error.value)

    def _wrong_keys(self, path: list[str], definition: Definition, table: Mapping[str, object]) -> Invalid:
        known = definition.get("properties", {})
        unknown = [key for key in table if key not in known]
        # First, because a key is often missing only because it is misspelt.
        if unknown and definition.get("additionalProperties") is False:
            hint = suggestion(unknown[0], known) or f" The choices are: {', '.join(known)}."
            return Invalid(f"{self._unknown} {unknown[0]!r}.{hint}", [*path, unknown[0]])
        missing = next(key for key in definition["required"] if key not in table)
        return Invalid(f"the key {missing!r} is missing.", path)


@contextlib.contextmanager
def placed_in(path: Path, text: str) -> Iterator[None]:
    """Turns `Invalid` into an error that names this TOML file and the line."""
    try:
        yield
    except Invalid as error:
        raise UsageError(f"{path}:{line_in_toml(text, error.path)}: {error}") from error


def line_in_toml(text: str, path: Sequence[str]) -> int:
    """The line where the value that `path` leads to begins.

    The parser gives no positions, so this looks for the shortest start of the text that has the value.
    """
    lines = text.split("\n")

    def has_value(count: int) -> bool:
        value = _start_of(lines, count)
        try:
            for part in path:
                value = value[int(part) if isinstance(value, list) else part]
        except LookupError:
            return False
        return True

    return bisect.bisect_left(range(len(lines)), True, lo=1, key=has_value)


def _start_of(lines: Sequence[str], count: int) -> Any:
    """What the first lines hold. A list that they leave open is closed, and a text is read to its end."""
    for end in range(count, len(lines)):
        for closing in ("", "]"):
            with contextlib.suppress(UsageError):
                return parse_toml("\n".join([*lines[:end], closing]), Path())
    return parse_toml("\n".join(lines), Path())
