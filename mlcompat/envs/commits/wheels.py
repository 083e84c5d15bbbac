"""Build the wheel of a pure-Python package's commit, and keep it in the cache."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from mlcompat.envs import python_search, pythons
from mlcompat.envs.cache import Folder
from mlcompat.envs.git import GitError, Repository, git
from mlcompat.envs.manifest import content_hash
from mlcompat.envs.store import EnvironmentStore
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.targets import Origin
from mlcompat.support.errors import BuildError, UsageError
from mlcompat.support.files import digest, read_cached, write_atomically
from mlcompat.support.run_folder import temporary_folder
from mlcompat.support.urls import local_path

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMPILERS = re.compile(
    rb"^[^#\n]*(?:build-backend.*(?:maturin|mesonpy|scikit_build)|ext[_-]modules|rust_extensions|has_ext_modules)",
    re.M,
)
_FACTS = "facts.json"
_METADATA = (".dist-info/METADATA", ".dist-info/RECORD")


@dataclass(frozen=True)
class BuiltCommit:
    hash: str
    day: str
    wheel: Path

    def metadata(self) -> metadata.PackageMetadata:
        with zipfile.ZipFile(self.wheel) as archive:
            folder = next(
                path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info")
            )
            return metadata.PathDistribution(folder).metadata


def hold_the_same(one: Path, other: Path) -> bool:
    """Whether two wheels differ in nothing but their metadata, such as what they require."""

    def contents(wheel: Path) -> dict[str, bytes]:
        with zipfile.ZipFile(wheel) as archive:
            names = (name for name in archive.namelist() if not name.endswith(_METADATA))
            return {name: archive.read(name) for name in names}

    return one.name == other.name and contents(one) == contents(other)


def builds_compiled_code(repository: Repository, commit: str, folder: str) -> bool:
    """As far as its project files show. To find out by building it could take hours."""
    tree = repository.tree(commit)
    blobs = [tree[path] for name in PROJECT_FILES if (path := os.path.join(folder, name)) in tree]
    return any(map(_COMPILERS.search, repository.contents(blobs)))


def project_folder(files: Collection[str], module: str) -> str | None:
    """The folder with the project files that build `module`. Empty for the top, and None if there is none."""
    projects = {os.path.dirname(path) for path in files if os.path.basename(path) in PROJECT_FILES}
    starts = [path for path in files if f"/{path}".endswith((f"/{module}/__init__.py", f"/{module}.py"))]
    start = min(starts, key=lambda path: path.count("/"), default="")
    around = [folder for folder in projects if start.startswith(os.path.join(folder, ""))]
    if around:
        return max(around, key=len)
    return min(projects, key=len, default=None)


def build_commit(origin: Origin, revision: str, environments: EnvironmentStore) -> BuiltCommit:
    """A branch or a tag is looked up each time. A whole hash that was built before needs no network."""
    # The wheel is read long after this returns.
    environments.cache.hold()
    local = local_path(origin.url)
    commit = (
        Repository.at(local).get(revision).hash if local else _remote_hash(origin, revision, environments)
    )
    if built := _cached(origin, commit, environments):
        return built
    with temporary_folder() as name:
        checkout = Path(name, "checkout")
        _check_out(origin, commit or revision, checkout, environments)
        head = Repository(checkout).get("HEAD")
        entry = _entry(origin, head.hash, environments)
        with environments.cache.lock(entry.name).wait():
            if built := _cached(origin, head.hash, environments):
                return built
            wheel = _build(origin, checkout, environments)
            shutil.rmtree(entry, ignore_errors=True)
            entry.mkdir(parents=True)
            shutil.copy(wheel, entry)
            write_atomically(entry / _FACTS, json.dumps([wheel.name, content_hash(wheel), head.day]))
        return BuiltCommit(head.hash, head.day, entry / wheel.name)


def _entry(origin: Origin, commit: str, environments: EnvironmentStore) -> Path:
    return environments.cache.path(Folder.COMMITS) / f"wheel-{digest(commit, origin.subdirectory)}"


def _cached(origin: Origin, commit: str, environments: EnvironmentStore) -> BuiltCommit | None:
    entry = _entry(origin, commit, environments)
    try:
        name, content, day = read_cached(entry / _FACTS)
        if content_hash(entry / name) == content:
            # `env prune` goes by this time.
            with contextlib.suppress(OSError):
                os.utime(entry)
            return BuiltCommit(commit, day, entry / name)
    except (OSError, TypeError, ValueError):
        pass
    return None


def _remote_hash(origin: Origin, revision: str, environments: EnvironmentStore) -> str:
    """Empty where only a clone can tell, as for a short hash."""
    if _FULL_HASH.fullmatch(revision):
        return revision
    names = [f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}", revision]
    listing = _fetch(origin, Path("/"), environments, "ls-remote", "--", origin.private_url, *names)
    hashes = {name: commit for commit, _, name in (line.partition("\t") for line in listing.splitlines())}
    return next((hashes[name] for name in names if name in hashes), "")


def _fetch(origin: Origin, folder: Path, environments: EnvironmentStore, *arguments: str | Path) -> str:
    if environments.index.sources.offline:
        raise BuildError(
            f"{origin.url} cannot be asked with --offline. Give a whole hash that was used before."
        )
    try:
        return git(folder, *arguments).decode(errors="replace")
    except GitError as error:
        raise BuildError(f"git cannot fetch from {origin.url}. Check it, and your login.\n{error}") from error


def _check_out(origin: Origin, revision: str, checkout: Path, environments: EnvironmentStore) -> None:
    """With the history and the tags, which some packages take their version from."""
    if local := local_path(origin.url):
        git(checkout.parent, "clone", "--shared", "--no-checkout", "--", Repository.at(local).path, checkout)
    else:
        environments.say(f"cloning {origin.url}")
        clone = ("clone", "--filter=blob:none", "--no-checkout", "--origin=origin")
        _fetch(origin, checkout.parent, environments, *clone, "--", origin.private_url, checkout)
        if _FULL_HASH.fullmatch(revision):
            # A pull request's commits are on no branch.
            _fetch(origin, checkout, environments, "fetch", "origin", revision)
    found = Repository(checkout).find(revision)
    if not found:
        raise UsageError(f"{origin.url} has no revision {revision!r}. Give a branch, a tag or a hash.")
    git(checkout, "checkout", "--quiet", "--detach", found.hash)


def _build(origin: Origin, checkout: Path, environments: EnvironmentStore) -> Path:
    repository = Repository(checkout)
    head, project = repository.get("HEAD"), checkout / origin.subdirectory
    label = origin.spec(head.short)
    if not any((project / name).is_file() for name in PROJECT_FILES):
        raise UsageError(
            f"{label} has no pyproject.toml or setup.py there. "
            "Name the package's folder after the revision, as in #subdirectory=python."
        )
    compiled = UsageError(
        f"{label} has compiled code, and only a pure-Python package is built. Patch a release instead, as in "
        "NAME==VERSION,fix.diff, or build a wheel and give that as the target."
    )
    if builds_compiled_code(repository, head.hash, origin.subdirectory):
        raise compiled
    order = pythons.ranked(list(PREFERRED), head.day)
    python = next(filter(None, map(python_search.installed, order)))
    wheels = checkout.with_name("wheels")
    command = ["build", "--wheel", "--no-sources", f"--python={python}", f"--out-dir={wheels}", str(project)]
    environments.say(f"building {label}")
    try:
        # uv's cache is thrown away, since it would store an index's token.
        environments.processes.uv(
            *command, sources=environments.index.sources, cache=checkout.with_name("uv")
        )
    except BuildError as error:
        raise BuildError(f"{label} could not be built:\n{error}") from error
    wheel = next(wheels.glob("*.whl"))
    if not wheel.name.endswith("-none-any.whl"):
        raise compiled
    return wheel
