"""The one place where the text of a target is read."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

from packaging.version import InvalidVersion, Version

from mlcompat.envs.commits import diffs
from mlcompat.envs.commits.patching import refuse_compiled
from mlcompat.envs.interpreters import interpreter_at
from mlcompat.envs.local_wheels import wheel_release
from mlcompat.envs.lockfiles.places import Place, place_in_git
from mlcompat.envs.lockfiles.reading import read_lock
from mlcompat.envs.ranges import PYTHON_PART, range_in
from mlcompat.model.labels import PACKAGE_NAME, split_release
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Commit, Locked, Origin, Patched, Release, Releases, Target
from mlcompat.support.choice import USUAL, Choice
from mlcompat.support.errors import UsageError
from mlcompat.support.urls import checked_url, local_path, without_login

_FORMS = (
    "Write torch==2.6.0, torch==latest, several joined by commas, current, "
    "git+URL@REV, torch==2.6.0,fix.diff, or a path to a lock file, a Python or a wheel."
)
_LOCK_ENDINGS = (".txt", ".in", ".lock", ".toml", ".json", ".yml", ".yaml")
#: The revision follows the last `@` of the path. One before the host ends a login.
_COMMIT = re.compile(
    r"git\+(?P<url>(?:(?:file|https?|ssh|git)://[^/]*/|[./~])[^#]*)@(?P<revision>[^#@\s-][^#@\s]*)(?:#(?P<options>.*))?"
)


def parse_package(name: str) -> str:
    if not re.fullmatch(PACKAGE_NAME, name, re.ASCII):
        raise UsageError(f"{name!r} is not a package's name. Give the name alone, such as torch.")
    return package_name(name)


def parse_target(spec: str, base: Path | None = None, choice: Choice = USUAL) -> Target:
    """Read a spec. The index is not asked and nothing is built, so `latest` and a commit stay unsettled.

    `choice` says which of a lock's extras and groups are installed.
    """
    named = [found[1] for part in spec.split(",") if (found := PYTHON_PART.fullmatch(part))]
    rest = ",".join(part for part in spec.split(",") if not PYTHON_PART.fullmatch(part)).strip()
    if named and (named[1:] or not rest):
        raise UsageError(
            f"{spec!r} is not a target. One Python may follow one, as in torch==2.6.0,python==3.12."
        )
    target = _parse(rest, base, choice)
    return on_python(target, named[0]) if named else target


def parse_python(text: str) -> str:
    if text.strip() not in PREFERRED:
        known = sorted(PREFERRED, key=Version)
        raise UsageError(
            f"{text!r} is not a Python that targets run on. Give one from {known[0]} to {known[-1]}."
        )
    return text.strip()


def on_python(target: Target, text: str) -> Target:
    """The target on a Python that the user names."""
    python = parse_python(text)
    if not target.managed or target.named_python not in ("", python):
        raise UsageError(f"{target} has its own Python, so it cannot run on {python}. Name only one of them.")
    return replace(target, named_python=python)


def _parse(spec: str, base: Path | None, choice: Choice) -> Target:
    if spec == "current":
        return _interpreter(Path(sys.executable), spec)
    path = _absolute(spec, base)
    if spec.endswith(".whl") and os.path.isfile(path):
        return Releases((wheel_release(path),))
    parts = spec.split(",")
    if any(part.strip().startswith("git+") for part in parts):
        return _commit(spec, base)
    if spec.endswith(diffs.ENDINGS):
        return _patched(parts, spec, base)
    # A folder's name may hold a comma too.
    for count in range(len(parts), 0, -1):
        head = ",".join(parts[:count]).strip()
        if _names_a_lock(head, base):
            return _locked(head, _releases(parts[count:], spec, base), base, choice)
    if "://" in spec:
        # As a path it would lose a slash, and its password would no longer be masked.
        raise UsageError(f"{spec!r} is a URL, and not a target. Download the file. {_FORMS}")
    is_path = os.sep in spec or os.path.isfile(path) or os.path.isfile(path / "bin/python")
    if is_path and "==" not in spec and not spec.endswith(".whl"):
        python = path / "bin" / "python" if path.is_dir() else path
        return _interpreter(python, str(python))
    return Releases(_releases(parts, spec, base))


def _absolute(text: str, base: Path | None) -> Path:
    # Not resolved: a virtual environment's python is a link that must not be followed.
    return Path(os.path.abspath((base or Path()) / os.path.expanduser(text)))


def _names_a_lock(text: str, base: Path | None) -> bool:
    if text.endswith(diffs.ENDINGS):
        return False
    path = _absolute(text, base)
    has_ending = text.lower().endswith(_LOCK_ENDINGS)
    if os.path.isfile(path):
        return has_ending or not (text.endswith(".whl") or os.access(path, os.X_OK))
    return has_ending and "==" not in text and "://" not in text and not path.is_dir()


def _locked(text: str, replacements: tuple[Release, ...], base: Path | None, choice: Choice) -> Target:
    path = _absolute(text, base)
    revision, colon, name = text.rpartition(":")
    if colon and revision and not os.path.isfile(path):
        place = place_in_git(revision, name, base or Path.cwd())
        return Locked.of(read_lock(place, choice), text, replacements)
    return Locked.of(read_lock(Place(path), choice), _label(text, base), replacements)


def _label(text: str, base: Path | None) -> str:
    """What names the same file from the working folder."""
    if base and not os.path.isabs(text):
        return os.path.relpath(_absolute(text, base))
    return text


def _is_release(text: str) -> bool:
    return text.endswith(".whl") or (split_release(text) is not None and not text.endswith(diffs.ENDINGS))


def _patched(parts: list[str], spec: str, base: Path | None) -> Target:
    count = next(n for n, part in enumerate(parts) if not _is_release(part.strip()))
    first = parts[count].strip()
    if len(parts) > count + 1 and not first.endswith(diffs.ENDINGS) and _names_a_lock(first, base):
        raise UsageError(
            f"{spec!r} patches a lock file, and a diff goes only with exact releases. Write "
            "NAME==VERSION,fix.diff, and add a requirements file's other pins with --with -r FILE."
        )
    if count == 0:
        raise UsageError(f"{spec!r} does not say which release to patch. Write NAME==VERSION,fix.diff.")
    # A folder's name may hold a comma too.
    names = [name.strip() for name in re.split(r"(?<=\.diff),|(?<=\.patch),", ",".join(parts[count:]))]
    if any("://" in name for name in names):
        raise UsageError(f"{spec!r} names a diff by its address. Download it, and give the file.")
    read = tuple(diffs.read_diff(_absolute(name, base), _label(name, base)) for name in names)
    for diff in read:
        refuse_compiled(diff)
    return Patched(_releases(parts[:count], spec, base), diffs=read)


def _commit(spec: str, base: Path | None) -> Target:
    parts = [part.strip() for part in spec.split(",")]
    joined = [part for part in parts if _is_release(part) and not part.startswith("git+")]
    text = ",".join(part for part in parts if part not in joined)
    if not text.startswith("git+") or text.endswith(diffs.ENDINGS) or ",git+" in text:
        raise UsageError(f"{spec!r} is not a target. Only exact releases can join a commit.")
    found = _COMMIT.fullmatch(text)
    if not found:
        raise UsageError(
            f"{spec!r} is not a commit. Write git+https://HOST/PATH@REV or git+file:///PATH@REV, "
            "where REV is a branch, a tag or a hash."
        )
    subdirectory = parse_qs(found["options"] or "").get("subdirectory", [""])[0].strip("/")
    if ".." in subdirectory.split("/"):
        raise UsageError(f"The subdirectory in {spec!r} is outside the repository. Correct it.")
    releases = _releases(joined, spec, base)
    origin = _origin(checked_url(found["url"]), subdirectory, base)
    return Commit(releases, origin=origin, revision=found["revision"], joined=releases)


def _origin(url: str, subdirectory: str, base: Path | None) -> Origin:
    if local := local_path(url):
        return Origin(_absolute(str(local), base).as_uri(), subdirectory)
    # Over SSH the login is only a user's name, and is needed.
    shown = url if re.match(r"ssh://[^:/]*@", url) else without_login(url)
    return Origin(shown, subdirectory, url)


def _releases(parts: list[str], spec: str, base: Path | None) -> tuple[Release, ...]:
    releases = tuple(_release(part.strip(), spec, base) for part in parts)
    if len({release.package for release in releases}) < len(releases):
        raise UsageError(f"{spec!r} names one package twice. Give each release a target of its own.")
    return releases


def _release(text: str, spec: str, base: Path | None) -> Release:
    if text.endswith(".whl"):
        return wheel_release(_absolute(text, base))
    if text.endswith(diffs.ENDINGS):
        raise UsageError(f"In {spec!r} a diff stands before a release. Write NAME==VERSION,fix.diff.")
    if found := range_in(spec):
        raise UsageError(f"{found!r} is a range, and one target is needed here. Name an exact release.")
    parts = split_release(text)
    if not parts:
        raise UsageError(f"{spec!r} is not a target. {_FORMS}")
    package, version = parts
    try:
        return Release(package, version if version == "latest" else str(Version(version)))
    except InvalidVersion as error:
        raise UsageError(f"{version!r} in {spec!r} is not an exact version. {_FORMS}") from error


def _interpreter(python: Path, label: str) -> Target:
    target = interpreter_at(python, label)
    if target is None:
        raise UsageError(f"{python} is not a working Python 3.8 or newer. {_FORMS}")
    return target
