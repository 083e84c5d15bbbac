"""Save a proposal as a constraints file. No file of the user's is ever replaced."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from mlcompat.output.places import CONSTRAINTS, CONSTRAINTS_HEADER, Output
from mlcompat.support.secrets import without_secrets

_LOCK_ENDINGS = (".lock", ".toml")


def checked_output(path: Path, specs: Sequence[str], extras: Sequence[str]) -> Output:
    """Raises where the file must not be written. `specs` are the targets, and `extras` those of `--with`."""
    output = Output("--write", path, CONSTRAINTS)
    if path.name.endswith(_LOCK_ENDINGS):
        raise output.refusal("that is a lock file's name", "Give a new name, such as constraints.txt.")
    locks = [spec.split(",")[0].rpartition(":")[2] for spec in specs]
    output.check([*locks, *(extra[2:].strip() for extra in extras if extra.startswith("-r"))])
    return output


def write_constraints(output: Output, versions: Mapping[str, str]) -> None:
    lines = [CONSTRAINTS_HEADER]
    for name, version in versions.items():
        try:
            lines.append(f"{name}=={Version(version)}")
        except InvalidVersion:
            lines.append(f"# {name} is built from {without_secrets(version)}")
    output.write(f"{line}\n".encode() for line in lines)
