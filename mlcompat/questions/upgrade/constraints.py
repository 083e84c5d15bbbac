"""Save a proposal as a constraints file. No file of the user's is ever replaced."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from mlcompat.envs.projects.requirements import Wanted
from mlcompat.model.lock_file import LockFile
from mlcompat.output.places import CONSTRAINTS, CONSTRAINTS_HEADER, Output
from mlcompat.support.errors import UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.urls import without_login

_LOCK_ENDINGS = (".lock", ".toml")


def checked_output(path: Path, specs: Sequence[str], extras: Sequence[str]) -> Output:
    """Raises where the file must not be written. `specs` are the targets, and `extras` those of `--with`."""
    output = Output("--write", path, CONSTRAINTS)
    if path.name.endswith(_LOCK_ENDINGS):
        raise output.refusal("that is a lock file's name", "Give a new name, such as constraints.txt.")
    named = [spec.split(",")[0].rpartition(":")[2] for spec in specs]
    named += [extra[2:].strip() for extra in extras if extra.startswith(("-r", "-c"))]
    read = Wanted()
    for name in named:
        # Whatever is wrong with a file is said when it is read as a target.
        with contextlib.suppress(UsageError):
            read.add_file(Path(name).absolute())
    output.check([*named, *read.included])
    return output


def write_constraints(output: Output, proposal: LockFile) -> None:
    """With each package's own place, since one of that name on the default index may be a stranger's."""
    places = [*proposal.locations, *(("--extra-index-url", url) for _, url in proposal.own_indexes)]
    lines = [CONSTRAINTS_HEADER, *(f"{option} {without_login(url)}".strip() for option, url in places)]
    for entry in proposal.entries:
        if url := entry.source or Requirement(entry.requirement).url:
            lines.append(f"{entry.name} @ {without_login(url if '://' in url else Path(url).as_uri())}")
        else:
            # pip pools its indexes, so only a hash ties a package to one.
            hashes = entry.hashes if proposal.own_indexes else ()
            lines.append(
                " ".join([f"{entry.name}=={entry.version}", *(f"--hash={value}" for value in hashes)])
            )
    output.write(f"{without_secrets(line)}\n".encode() for line in lines)
