"""Write the goldens again. Writing one is not a pass, so it exits with 1 whenever it changed a file."""

from __future__ import annotations

import argparse
import hashlib
import io
import json
import sys
import zipfile
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy

from mlcompat.adapters import registry
from mlcompat.adapters.base import NETWORKS, Format
from mlcompat.adapters.compare import assert_close
from mlcompat.adapters.models.specs import BATCHES
from mlcompat.adapters.remote import Remote
from mlcompat.cases.suite import Harness
from mlcompat.golden import reference, store
from mlcompat.golden.writing import write_model
from mlcompat.model.outcome import Stopped
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.support import paths
from mlcompat.support.errors import BuildError, MlcompatError, UsageError
from mlcompat.support.files import write_atomically
from mlcompat.support.flags import add_install_flags
from mlcompat.support.progress import say
from mlcompat.support.settings import load_settings
from mlcompat.worker.failures import Unsupported, Wrong

#: The oldest, the newest, and those on each side of a known change of format.
WRITERS = {
    "torch": ("1.13.1", "2.5.1", "2.6.0", "2.9.1", "2.16.0"),
    "paddle": ("2.3.0", "2.4.2", "2.6.2", "3.0.0", "3.3.1"),
    "oneflow": ("0.8.0", "0.9.0"),
    "transformers": ("4.33.3", "4.34.0", "4.57.6", "5.27.1"),
    # Last, since its files are made from torch's.
    "onnxruntime": ("1.15.1", "1.23.2", "1.32.0"),
}


def reference_outputs(model: str, batch: int) -> list[Any]:
    given = store.inputs(model, batch)
    if model == "wordpiece":
        return [reference.token_ids(text) for text in given["text"]]
    return [reference.forward(model, store.weights(model), given)]


def _zipped(members: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same members give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            archive.writestr(zipfile.ZipInfo(name), members[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _expected() -> bytes:
    members = {}
    for model in (*NETWORKS, "wordpiece"):
        for batch in BATCHES:
            for index, array in enumerate(reference_outputs(model, batch)):
                buffer = io.BytesIO()
                numpy.save(buffer, array)
                members[f"{model}/{batch}/{index}.npy"] = buffer.getvalue()
    return _zipped(members)


def _check_outputs(writer: Remote, model: str, path: str) -> None:
    """A file that is wrong where it was written would be held against each package that runs it."""
    for batch in BATCHES:
        outputs = writer.infer(path, store.inputs(model, batch), model)
        assert_close(outputs, reference_outputs(model, batch), f"at batch size {batch}, output", "float32")


def _write(
    runner: Runner, writer: Target, format: Format, goldens: store.Goldens
) -> tuple[dict[str, Any], bytes]:
    package, target = writer.releases[0].package, writer.needing(format.tools)
    models, not_written = [], {}
    with runner.scratch() as folder:
        remote = Remote(Harness(runner, package, target, None, "cpu", folder), format.name)
        for model in store.stored_models(format):
            (folder / model).mkdir()
            try:
                write_model(remote, model, f"{model}/{format.file}", goldens)
                if format.exchange:
                    _check_outputs(remote, model, f"{model}/{format.file}")
                models.append(model)
            except Wrong as wrong:
                not_written[model] = f"wrong: {wrong.signature}"
            except Unsupported as reason:
                not_written[model] = f"unsupported: {reason}"
            except Stopped as stopped:
                if stopped.outcome.kind in ("unavailable", "timeout"):
                    raise BuildError(f"{writer} could not be asked for {format.name}: {stopped}") from stopped
                not_written[model] = str(stopped.outcome)
        files = [path for model in models for path in (folder / model).rglob("*") if path.is_file()]
        if format.exchange:
            # An exporter may leave its working files beside the model and its external data.
            files = [path for path in files if path.relative_to(folder).parts[1].startswith(format.file)]
        data = _zipped({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})
    entry = {"writer": str(writer), "format": format.name, "environment": runner.facts(target)}
    entry |= {"models": models, "not_written": not_written}
    if models:
        path = f"files/{str(writer).replace('==', '-')}/{format.name}.zip"
        entry |= {"path": path, "sha256": hashlib.sha256(data).hexdigest()}
    return entry, data


def _formats(writer: Target, names: Sequence[str]) -> list[Format]:
    if not writer.is_published or len(writer.releases) != 1:
        raise UsageError(f"{writer} cannot be a writer. Name one published release, such as torch==2.6.0.")
    adapter = registry.adapter_for(writer.releases[0].package)
    if adapter is None:
        raise UsageError(f"No adapter is installed for {writer}. See docs/adapters.md.")
    formats = [
        format for format in adapter.FORMATS if format.models and not format.reads and not format.read_only
    ]
    if names:
        formats = [format for format in formats if format.name in names]
    return sorted(formats, key=lambda format: list(format.tools))


def _listed(folder: Path, entries: Mapping[tuple[str, str], Mapping[str, Any]]) -> set[Path]:
    """The archives in the folder that these entries name."""
    named = {folder / entry["path"] for entry in entries.values() if "path" in entry}
    return named.intersection(folder.glob("files/*/*.zip"))


def regenerate(
    runner: Runner, writers: Sequence[Target], folder: Path, names: Sequence[str] = ()
) -> list[str]:
    """Other writers' files stay, and with `names` other formats' too. Returns the files that changed."""
    formats = {writer: _formats(writer, names) for writer in writers}
    found = {format.name for own in formats.values() for format in own}
    if unknown := [name for name in names if name not in found]:
        raise UsageError(f"No chosen writer writes the format {unknown[0]}. docs/catalogue.md lists them.")
    entries = store.Goldens(folder).files if (folder / store.MANIFEST).exists() else {}
    expected, changed = _expected(), list[str]()
    earlier = _listed(folder, entries)

    def keep(files: dict[str, bytes]) -> None:
        manifest = {
            "format": store.FORMAT,
            "expected": hashlib.sha256(expected).hexdigest(),
            "files": [entries[key] for key in sorted(entries)],
        }
        for name, data in {**files, store.MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != data:
                write_atomically(folder / name, data)
                changed.append(name)

    keep({store.EXPECTED: expected})
    for writer in filter(formats.get, writers):
        written = [_write(runner, writer, format, store.Goldens(folder)) for format in formats[writer]]
        runner.release_workers()
        if not names:
            entries = {key: entry for key, entry in entries.items() if key[0] != str(writer)}
        entries.update({(entry["writer"], entry["format"]): entry for entry, _ in written})
        keep({entry["path"]: data for entry, data in written if "path" in entry})
        runner.say(f"{writer}: wrote {sum(len(entry['models']) for entry, _ in written)} models")
        for entry, _ in written:
            for model, reason in entry["not_written"].items():
                runner.say(f"  no {entry['format']} of {model}: {reason}")
    # Only what the manifest listed: the folder may hold other people's archives too.
    for stale in earlier - _listed(folder, entries):
        stale.unlink()
    return sorted(set(changed))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m mlcompat.golden.regenerate", description=__doc__)
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--writer", metavar="T", action="append", help="only this release (default: all)")
    chosen.add_argument("--expected-only", action="store_true", help="only the reference outputs")
    parser.add_argument("--format", metavar="F", action="append", default=[], help="only this format")
    parser.add_argument("--folder", type=Path, default=paths.GOLDEN, help="where the goldens are")
    add_install_flags(parser.add_argument)
    options = parser.parse_args(arguments)
    specs = options.writer or [f"{name}=={v}" for name, versions in WRITERS.items() for v in versions]
    try:
        with Runner(load_settings(options)) as runner:
            writers = [] if options.expected_only else [runner.environments.target(spec) for spec in specs]
            changed = regenerate(runner, writers, options.folder, options.format)
    except (MlcompatError, OSError) as error:
        say(f"mlcompat: {error}")
        return getattr(error, "exit_status", 3)
    say(f"{len(changed)} files changed. Writing a golden is not a pass: review them, and run pytest.")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
