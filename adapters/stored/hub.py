"""The Hugging Face client.

Each function gives `{"value": ...}`, or `{"error": its class, "status": the HTTP status or None}`.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Sequence


def resolve(name: str, revision: str) -> dict[str, Any]:
    """The commit that a revision is now, and all its files. One request gives both, so they agree."""
    import huggingface_hub

    # The client's own limit for a question about a file. It sets none for this one.
    timeout = float(os.environ.get("HF_HUB_ETAG_TIMEOUT", "10"))

    def ask() -> tuple[str, list[str]]:
        info = huggingface_hub.model_info(name, revision=revision, timeout=timeout)
        return info.sha, [file.rfilename for file in info.siblings]

    return _answer(ask)


def download(name: str, commit: str, files: Sequence[str], cache: str) -> dict[str, Any]:
    """Not by `snapshot_download`, which passes over a failure wherever a part of the commit is cached."""
    import huggingface_hub

    def one(file: str) -> str:
        return str(huggingface_hub.hf_hub_download(name, file, revision=commit, cache_dir=cache))

    with ThreadPoolExecutor(8) as pool:
        return _answer(lambda: list(pool.map(one, files)))


def _answer(ask: Callable[[], object]) -> dict[str, Any]:
    try:
        return {"value": ask()}
    except Exception as error:
        # Such as a full disk, which is not the Hub's doing.
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise
        # The client wraps what went wrong in an error about its cache. The classes vary with its release.
        cause = (error.__cause__ if isinstance(error, FileNotFoundError) else None) or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        return {"error": type(cause).__name__, "status": status}
