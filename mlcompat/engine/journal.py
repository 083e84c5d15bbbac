"""The outcomes of a search that has not ended, so that it can resume."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mlcompat.model.outcome import Outcome
from mlcompat.support.files import read_cached, write_atomically

_KEPT_OUTPUT = 20_000


class Journal:
    """Nobody can know all that the user's code reads, so its outcomes are only hints."""

    def __init__(self, folder: Path, key: str | None) -> None:
        """With no `key` it keeps nothing."""
        self._path = folder / f"{key}.json" if key else None
        stored = read_cached(self._path) if self._path else None
        self._entries: dict[str, Any] = stored if isinstance(stored, dict) else {}

    def get(self, key: str) -> Outcome | None:
        try:
            return Outcome(**self._entries[key])
        except (KeyError, TypeError, ValueError):
            return None

    def put(self, key: str, outcome: Outcome) -> None:
        if self._path:
            self._entries[key] = asdict(replace(outcome, output=outcome.output[-_KEPT_OUTPUT:], raw=None))
            write_atomically(self._path, json.dumps(self._entries))

    def clear(self) -> None:
        self._entries = {}
        if self._path:
            self._path.unlink(missing_ok=True)
