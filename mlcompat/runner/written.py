"""Files that one release writes for others to read."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.support import paths
from mlcompat.support.errors import MlcompatError
from mlcompat.support.files import digest
from mlcompat.support.stamps import tree_stamp, variables_stamp


@cache
def _bundled_code() -> str:
    folders = (paths.ADAPTERS, paths.SUITES, paths.GOLDEN, paths.PACKAGE / "worker")
    return digest([path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))])


def written(
    runner: Runner,
    writer: Target,
    key: object,
    write: Callable[[Path], Outcome],
    *,
    reader: Target,
    bundled: bool,
) -> tuple[Outcome, Path]:
    """The folder that `write` fills, made once for each `key`. Copy it before changing it.

    What mlcompat's `bundled` code writes in an environment of its own is kept for later runs. Other code may
    depend on anything, so its files last for this run only.
    """
    if not reader.managed and not runner.environments.is_ready(writer):
        # A run in the user's own interpreter installs nothing.
        build = shlex.join(["mlcompat", "env", "build", str(writer), *(f"--with={e}" for e in writer.extras)])
        return Outcome(Kind.UNAVAILABLE, detail=f"Its writer is not built. Run: {build}", absent=True), Path()
    try:
        identity = [str(writer), runner.facts(writer), writer.cuda, key]
    except MlcompatError as error:
        return unavailable(error), Path()
    if bundled and writer.managed:
        entry = runner.settings.cache / "written" / digest(identity, _bundled_code(), variables_stamp())
    else:
        entry = runner.folder / "written" / digest(identity)
    if _is_whole(entry):
        os.utime(entry)
        return Outcome(Kind.PASS), entry / "files"
    with runner.scratch() as scratch:
        outcome = write(scratch)
        if outcome.kind == Kind.PASS:
            _store(scratch, entry)
    return outcome, entry / "files"


def writer_failed(outcome: Outcome, writer: Target) -> Outcome:
    """The reader has not been asked anything, so a writer's failure is not its outcome."""
    if not outcome.failed:
        return outcome
    return replace(
        outcome, kind=Kind.UNAVAILABLE, signature=None, detail=f"The writer {writer} failed: {outcome}"
    )


def _is_whole(entry: Path) -> bool:
    stamp = entry / "stamp"
    return stamp.is_file() and stamp.read_bytes() == str(tree_stamp([entry / "files"])).encode()


def _store(files: Path, entry: Path) -> None:
    staged = entry.with_name(uuid.uuid4().hex)
    shutil.copytree(files, staged / "files")
    (staged / "stamp").write_text(str(tree_stamp([staged / "files"])))
    if entry.exists() and not _is_whole(entry):
        shutil.rmtree(entry, ignore_errors=True)
    # Another process may have been quicker.
    with contextlib.suppress(OSError):
        staged.rename(entry)
    shutil.rmtree(staged, ignore_errors=True)
