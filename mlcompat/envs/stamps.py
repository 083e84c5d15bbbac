"""Tell whether local wheels, folders of wheels and `file:` indexes have changed, without reading them."""

from __future__ import annotations

import os
from pathlib import Path

from mlcompat.support.files import digest


def file_stamp(path: str | Path) -> str:
    """Empty for a file that is gone."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    # A reproducible build keeps the size and the time of writing, but nothing can keep the other time.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def links_stamp(place: Path) -> str:
    """Of a folder of wheels, or of a page that links to them."""
    if not place.is_dir():
        return file_stamp(place)
    names = sorted(name for name in os.listdir(place) if name.endswith((".whl", ".gz", ".zip", ".html")))
    return digest([(name, file_stamp(place / name)) for name in names])


def index_stamp(folder: Path) -> str:
    """Of each package's page in an index."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []
    return digest([(name, file_stamp(f"{folder}/{name}/index.html")) for name in names])
