"""Local wheels. Neither uv nor mlcompat reads a large one again and again."""

from __future__ import annotations

import threading
import zipfile
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from mlcompat.envs.manifest import sha256
from mlcompat.envs.sealed import read_sealed, write_sealed
from mlcompat.envs.stamps import file_stamp
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Release
from mlcompat.support.errors import BuildError, UsageError
from mlcompat.support.files import digest


class FileHashes:
    """The hashes of local files, each kept until its file changes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def of(self, path: Path) -> str:
        """As a lock writes it."""
        with self._lock:
            kept = self._folder / digest(path.resolve(), file_stamp(path))
            value = read_sealed(kept)
            if not value:
                value = f"sha256:{sha256(path).hex()}"
                write_sealed(kept, value)
            return str(value)


def metadata_only(wheel: Path, folder: Path) -> Path:
    """A copy in `folder` with only what resolving reads. uv would unpack all of the real one."""
    copy = folder / wheel.name
    folder.mkdir(exist_ok=True)
    try:
        with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(copy, "w") as part:
            for name in whole.namelist():
                top, _, rest = name.partition("/")
                if top.endswith(".dist-info") and rest in ("METADATA", "WHEEL"):
                    part.writestr(name, whole.read(name))
                elif top.endswith(".dist-info") and rest == "RECORD":
                    part.writestr(name, "".join(f"{top}/{file},,\n" for file in ("METADATA", "WHEEL", rest)))
    except zipfile.BadZipFile as error:
        raise BuildError(f"{wheel} is damaged ({error}). Fetch or build it again.") from error
    return copy


def wheel_release(path: Path) -> Release:
    """The release that a local wheel is."""
    if not path.is_file():
        raise UsageError(f"There is no wheel at {path}. Check the path.")
    try:
        name, version, _, _ = parse_wheel_filename(path.name)
    except (InvalidWheelFilename, InvalidVersion) as error:
        raise UsageError(f"{path.name} is not named like a wheel. Give it back its original name.") from error
    return Release(package_name(name), str(version), path)
