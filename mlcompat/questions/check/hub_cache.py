"""A repository's folder in the Hugging Face cache. Reading it needs no client, and so no network."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from mlcompat.envs.sealed import read_sealed, write_sealed
from mlcompat.support.files import digest

COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class Listing:
    """The files of a commit."""

    commit: str
    names: tuple[str, ...]
    #: False where these are only the files that some other program left in the cache.
    is_whole: bool = True


def cache_root() -> Path:
    """Where the client keeps its files."""
    variable = os.environ.get
    home = variable("HF_HOME") or os.path.join(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    root = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(root))).absolute()


class CachedRepository:
    """A snapshot does not tell what it lacks, so the Hub's listings are kept beside it.

    There they are copied and deleted with the model, and outlast mlcompat's own cache.
    """

    def __init__(self, name: str) -> None:
        self._folder = cache_root() / f"models--{name.replace('/', '--')}"

    def snapshot(self, commit: str) -> Path:
        return self._folder / "snapshots" / commit

    def remember(self, revision: str, listing: Listing) -> None:
        # A cache that is shared may be read-only.
        with contextlib.suppress(OSError):
            for name in {revision, listing.commit}:
                write_sealed(self._kept(name) / listing.commit, [time.time(), listing.commit, listing.names])

    def listings(self, revision: str) -> list[Listing]:
        """The commits that a revision has been, the last one first."""
        if remembered := self._remembered(revision):
            return remembered
        commit = revision
        with contextlib.suppress(OSError, ValueError):
            commit = (self._folder / "refs" / revision).read_text().strip()
        if not COMMIT.fullmatch(commit):
            return []
        snapshot = self.snapshot(commit)
        names = sorted(
            str(path.relative_to(snapshot)) for path in snapshot.rglob("*") if os.path.isfile(path)
        )
        return self._remembered(commit) or ([Listing(commit, tuple(names), is_whole=False)] if names else [])

    def _kept(self, revision: str) -> Path:
        return self._folder / "mlcompat" / digest(revision)

    def _remembered(self, revision: str) -> list[Listing]:
        entries = filter(None, map(read_sealed, self._kept(revision).glob("[0-9a-f]*")))
        return [Listing(commit, tuple(names)) for _, commit, names in sorted(entries, reverse=True)]
