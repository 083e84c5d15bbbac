"""The goldens on disk. Nothing is handed out before its bytes match the manifest."""

from __future__ import annotations

import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy

from mlcompat.adapters.base import Format
from mlcompat.adapters.models import specs, wordpiece
from mlcompat.support import paths
from mlcompat.support.errors import UsageError
from mlcompat.support.files import parse_json, read_text
from mlcompat.support.validation import TEXT, Schema, list_of, table_of

FORMAT = 1
MANIFEST, EXPECTED = "manifest.json", "expected.zip"
_FIX = "Restore it from version control, or run `python -m mlcompat.golden.regenerate`."

_TABLE = {"type": "object", "description": "an object"}
_ENTRY = {
    "writer": TEXT,
    "format": TEXT,
    "environment": _TABLE,
    "models": list_of(TEXT, "a list"),
    "not_written": _TABLE,
    # These two are absent where no model was written.
    "path": TEXT,
    "sha256": TEXT,
}
_KEYS = {
    "format": {"enum": [FORMAT], "description": f"{FORMAT} (a later one needs a newer mlcompat)"},
    "expected": TEXT,
    "files": list_of(
        table_of(_ENTRY, "a list of objects", required=["writer", "format", "models"]), "a list"
    ),
}
_SCHEMA = Schema(table_of(_KEYS, "an object", required=list(_KEYS)))


def weights(model: str) -> dict[str, Any]:
    """The fixed weights. The tokenizer has none."""
    return {} if model == "wordpiece" else specs.weights(model)


def inputs(model: str, batch: int) -> dict[str, Any]:
    """The fixed inputs of this batch size."""
    if model == "wordpiece":
        return {"text": list(wordpiece.TEXTS[:batch])}
    return specs.SPECS[model].inputs(batch)


def stored_models(format: Format) -> list[str]:
    """The models that are read across releases. They are few, because each is read by every release.

    An exchange format has them all, since they are all that a runtime is tested with.
    """
    if format.exchange or len(format.models) <= 2:
        return list(format.models)
    wanted = ["conv"] if format.checkpoint or format.fresh else ["embedding", "roberta"]
    return [model for model in wanted if model in format.models] or [format.models[0]]


class Goldens:
    """The stored files and outputs of one folder."""

    def __init__(self, folder: Path = paths.GOLDEN) -> None:
        self.folder = folder
        path = folder / MANIFEST
        try:
            manifest = parse_json(read_text(path), path)
            _SCHEMA.check(manifest)
        except ValueError as error:
            raise UsageError(f"{path} cannot be read: {str(error).rstrip('.')}. {_FIX}") from error
        self._expected: str = manifest["expected"]
        #: The manifest's entries, by writer and format.
        self.files: dict[tuple[str, str], dict[str, Any]] = {
            (entry["writer"], entry["format"]): entry for entry in manifest["files"]
        }

    def _open(self, name: str, sha256: str) -> zipfile.ZipFile:
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise UsageError(f"The golden file {name} cannot be read: {error.strerror}. {_FIX}") from error
        if hashlib.sha256(data).hexdigest() != sha256:
            raise UsageError(f"The golden file {name} does not match its sha256 in the manifest. {_FIX}")
        # From the bytes that were checked, so the file cannot change in between.
        return zipfile.ZipFile(io.BytesIO(data))

    def expected(self, model: str, batch: int) -> list[Any]:
        """The reference's outputs."""
        with self._open(EXPECTED, self._expected) as archive:
            names = sorted(name for name in archive.namelist() if name.startswith(f"{model}/{batch}/"))
            return [numpy.load(io.BytesIO(archive.read(name)), allow_pickle=False) for name in names]

    def writers(self, package: str | None, format: str, model: str) -> list[str]:
        """The releases of `package`, or with None of any package, whose file of this model is stored."""
        return [
            writer
            for (writer, name), entry in self.files.items()
            if name == format and model in entry["models"] and package in (None, writer.partition("==")[0])
        ]

    def unpack(self, writer: str, format: str, model: str, into: Path) -> None:
        """Makes the folder `into / model`."""
        if model not in self.files.get((writer, format), {}).get("models", ()):
            raise UsageError(f"The goldens have no {format} file of {model} from {writer}. {_FIX}")
        entry = self.files[writer, format]
        with self._open(entry["path"], entry["sha256"]) as archive:
            archive.extractall(into, [name for name in archive.namelist() if name.startswith(f"{model}/")])
