"""A wheel whose URL does not end in its name. uv takes no such URL, so the cache holds it under its name."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement

from mlcompat.envs.listings import File
from mlcompat.envs.manifest import sha256
from mlcompat.envs.sources import Sources
from mlcompat.model.lock_file import LockEntry
from mlcompat.model.package_index import PackageIndex
from mlcompat.support.errors import BuildError
from mlcompat.support.files import digest, write_atomically
from mlcompat.support.secrets import without_secrets
from mlcompat.support.urls import local_path, without_login

_CHUNK = 2**20


def named_wheel(entry: LockEntry, folder: Path, sources: Sources) -> LockEntry:
    """The entry, with a copy in `folder` in place of such a wheel. Its hash is checked as any wheel's is."""
    if not entry.file_name:
        return entry
    url = Requirement(entry.requirement).url or ""
    copy = folder / digest(without_login(url), entry.hashes) / entry.file_name
    is_needed = any(File(entry.file_name).runs_on(python) for python in entry.pythons)
    if is_needed and not (copy.is_file() and f"sha256:{sha256(copy).hex()}" in entry.hashes):
        try:
            _fetch(url, copy, sources)
        except OSError as error:
            raise BuildError(
                f"{entry.file_name} cannot be read from {without_secrets(url)} ({type(error).__name__}). "
                "Check that it is there, and your login."
            ) from error
    return replace(entry, requirement=f"{entry.name} @ {copy.as_uri()}", file_name="")


def _fetch(url: str, copy: Path, sources: Sources) -> None:
    if path := local_path(url):
        with path.open("rb") as file:
            write_atomically(copy, iter(partial(file.read, _CHUNK), b""))
    elif sources.offline:
        raise BuildError(f"{copy.name} is not in the cache; run once without --offline.")
    else:
        with sources.connection.get(url, PackageIndex(url), "*/*", stream=True) as response:
            response.raise_for_status()
            write_atomically(copy, response.iter_content(_CHUNK))
