"""Read requirements as pip does: after `--with`, and in requirements files."""

from __future__ import annotations

import getopt
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs.listings import file_at
from mlcompat.envs.local_wheels import wheel_release
from mlcompat.envs.markers import holds, only_on, pythons_where
from mlcompat.envs.projects.trees import WorkingTree
from mlcompat.envs.request import parse_requirement
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.errors import UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.urls import local_path

_LONG_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "--pypi-url": "--index-url",
    "-f": "--find-links",
}
#: As getopt takes them. Those from `no-binary` on say how pip should fetch or build, not what.
_SHORT_OPTIONS = "r:c:e:i:f:C:"
_LONG_OPTIONS = [
    *("requirement=", "constraint=", "editable=", "hash="),
    *("index-url=", "pypi-url=", "extra-index-url=", "find-links=", "no-index"),
    *("no-binary=", "only-binary=", "prefer-binary", "require-hashes", "no-require-hashes", "trusted-host="),
    *("pre", "all-releases=", "only-final=", "use-feature=", "config-settings=", "global-option="),
]
_LOCATIONS = ("--index-url", "--extra-index-url", "--find-links")
_ARCHIVES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
_URL = re.compile(r"[\w+.-]+://|file:")
_COMMENT = re.compile(r"(^|\s)#.*")
_CONDA_BUILD = re.compile(r"/(croot|conda-bld|feedstock_root|build_artifacts|tmp/build)[/-]|_\d{13}/work\b")


@dataclass(frozen=True)
class Source:
    """Code that has to be built: a folder, an archive or a repository."""

    place: str
    extras: frozenset[str] = frozenset()
    #: The Pythons on which it is wanted.
    pythons: tuple[str, ...] = PREFERRED


@dataclass
class Wanted:
    """What some lines ask for."""

    #: Packages from an index, and wheels as `name @ URL`.
    packages: list[Requirement] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    #: Bounds for packages that something else asks for.
    constraints: list[Requirement] = field(default_factory=list)
    #: (pip's option, URL)
    locations: list[tuple[str, str]] = field(default_factory=list)
    #: By the text of a requirement in `packages` or `constraints`.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    tree: WorkingTree = field(default_factory=WorkingTree)
    #: Where pip would run. It takes the paths of packages from there, not from their file's folder.
    working_folder: Path = field(default_factory=Path.cwd)
    #: All the files that were read, those of constraints too.
    included: set[Path] = field(default_factory=set)
    _files: set[Path] = field(default_factory=set)

    def add(self, text: str, base: Path) -> None:
        """A requirement, a path, a URL, or one option with its value. Paths are relative to `base`."""
        if option := re.fullmatch(r"(--[\w-]+|-\w)[=\s]*(.*)", text.strip(), re.S):
            value = option[2][1:-1] if re.fullmatch(r"""(["']).+\1""", option[2]) else option[2]
            self._add_options(_options([option[1], value] if value else [option[1]]), [base])
        else:
            self._add_text(text.strip(), [base])

    def add_requirement(self, requirement: Requirement, base: Path) -> None:
        if requirement.url:
            self._add_place(requirement.url, frozenset(requirement.extras), requirement.marker, [base])
        else:
            self.packages.append(requirement)

    def add_file(self, path: Path) -> None:
        if path.resolve() in self._files:
            return
        self._files.add(path.resolve())
        self.included.add(path)
        for number, line in _lines(self.tree.read(path)):
            try:
                self._add_line(line, path.parent)
            except UsageError as error:
                raise UsageError(f"{self.tree.name_of(path)}:{number}: {error}") from error

    def _add_line(self, line: str, folder: Path) -> None:
        text, *rest = re.split(r"(?:^|\s+)(?=-[a-zA-Z-])", line, maxsplit=1)
        try:
            options = _options(shlex.split("".join(rest)))
        except ValueError as error:
            raise UsageError("A quote in its options is not closed. Close it.") from error
        bases = [self.working_folder, folder]
        if not text:
            self._add_options(options, bases)
            return
        # After a requirement, pip overlooks all options that are about the whole file.
        earlier = len(self.packages)
        self._add_text(text, bases)
        if hashes := [value for name, value in options if name == "--hash"]:
            self.hashes |= {str(requirement): hashes for requirement in self.packages[earlier:]}

    def _add_options(self, options: Sequence[tuple[str, str]], bases: Sequence[Path]) -> None:
        """The last of `bases` is where the option was written."""
        for name, value in options:
            if name == "--requirement":
                self.add_file(_included(value, bases[-1]))
            elif name == "--constraint":
                limits = Wanted(tree=self.tree, working_folder=self.working_folder, _files=set(self._files))
                limits.add_file(_included(value, bases[-1]))
                self.constraints += [*limits.packages, *limits.constraints]
                self.locations += limits.locations
                self.hashes |= limits.hashes
                self.included |= limits.included
            elif name == "--editable":
                self._add_text(value, bases, is_editable=True)
            elif name in _LOCATIONS:
                self.locations.append((name, self._location(value, bases)))
            elif name == "--no-index":
                self.locations.append((name, ""))

    def _location(self, text: str, bases: Sequence[Path]) -> str:
        if "://" in text:
            return text
        paths = [self.tree.on_disk(_path(text, base)) for base in reversed(bases)]
        return next(filter(os.path.exists, paths), paths[0]).as_uri()

    def _add_text(self, text: str, bases: Sequence[Path], *, is_editable: bool = False) -> None:
        named = re.match(r"([\w.-]+\s*(?:\[.*?\])?)\s*@\s*(?=[\w+]+:)", text)
        # A URL may hold a semicolon, so there a space has to follow the one that starts a marker.
        separator = r"; |\s;|;(?=\(*\s*(?:python_|sys_|platform_|os_name|implementation_))"
        head, *rest = re.split(separator if named or _URL.match(text) else ";", text, maxsplit=1)
        place, extras = _split_extras(head.strip())
        is_path = place.startswith((".", "/", "~")) or place.endswith((".whl", *_ARCHIVES))
        is_path = is_path or ("/" in place and any(os.path.exists(_path(place, base)) for base in bases))
        if named:
            # People type the spaces of a `file:` URL as they are.
            place = head[named.end() :].strip().replace(" ", "%20")
            extras = frozenset(parse_requirement(f"{named[1]} @ {place}").extras)
        elif not (is_path or is_editable or _URL.match(text)):
            self.packages.append(parse_requirement(text))
            return
        try:
            marker = Marker(rest[0].strip()) if "".join(rest).strip() else None
        except InvalidMarker as error:
            shown = without_secrets(rest[0].strip())
            raise UsageError(f"{shown!r} is not a marker. Write it like sys_platform == 'linux'.") from error
        self._add_place(place, extras, marker, bases)

    def _add_place(
        self, place: str, extras: frozenset[str], marker: Marker | None, bases: Sequence[Path]
    ) -> None:
        """A URL or a path."""
        pythons = pythons_where(marker)
        if not pythons:
            return
        if re.match(r"git\+[\w.-]+@", place):
            raise UsageError("pip does not take git's short form for SSH. Write git+ssh://git@HOST/PATH.")
        is_url = _URL.match(place) is not None
        fragment = parse_qs(urlsplit(place).fragment) if is_url else {}
        if not is_url or place.startswith("file:"):
            path = self._found(str(local_path(place)) if is_url else place, bases)
            if path.is_dir():
                place = str(path.joinpath(*fragment.get("subdirectory", ())).resolve())
            else:
                place = path.as_uri() if path.suffix == ".whl" else str(path.resolve())
        name = file_at(place).name
        if name.endswith(".whl"):
            requirement = only_on(parse_requirement(f"{name.partition('-')[0]} @ {place}"), pythons)
            requirement.extras = set(extras)
            self.packages.append(requirement)
        else:
            self.sources.append(Source(place, extras, pythons))

    def _found(self, text: str, bases: Sequence[Path]) -> Path:
        """From the first of `bases` where pip would accept it, or else from the last."""
        paths = [self.tree.code_at(_path(text, base)) for base in bases]
        path = next(filter(_is_package, paths), next(filter(os.path.exists, paths[::-1]), paths[-1]))
        if not os.path.exists(path) and _CONDA_BUILD.search(str(path)):
            raise UsageError(
                "conda installed this package, so `pip freeze` wrote the folder where it was built in place "
                "of its version. In that environment, write the file again with `pip list --format=freeze`."
            )
        if path.suffix == ".whl":
            wheel_release(path)
        elif not os.path.exists(path):
            raise UsageError(f"There is nothing at {without_secrets(str(path))}. Check the path.")
        elif path.is_file() and not path.name.endswith(_ARCHIVES):
            raise UsageError(f"{path} is no folder or wheel. For a requirements file, write -r {path.name}.")
        return path


def constrained(requirement: Requirement, constraints: Sequence[Requirement]) -> list[Requirement]:
    """The requirement within its constraints: once for each set of Pythons on which the same ones hold."""
    own = [c for c in constraints if canonicalize_name(c.name) == canonicalize_name(requirement.name)]
    groups = defaultdict(list)
    for python in pythons_where(requirement.marker) if own and not requirement.url else ():
        groups[tuple(constraint for constraint in own if holds(constraint.marker, python))].append(python)
    found = []
    for holding, pythons in groups.items():
        combined = only_on(requirement, pythons)
        for constraint in holding:
            combined.specifier &= constraint.specifier
        if wheel := next((constraint for constraint in holding if constraint.url), None):
            combined.url, combined.specifier = wheel.url, wheel.specifier
        found.append(combined)
    return found or [requirement]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number: joined to those that continue it, with no comment, variables filled in."""
    pending: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        is_comment = line.lstrip().startswith("#")
        pending.append("" if is_comment else line.rstrip("\\"))
        if is_comment or not line.endswith("\\"):
            joined = _COMMENT.sub("", "".join(pending)).strip()
            if joined:
                filled = re.sub(
                    r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1]) or name[0], joined
                )
                yield number - len(pending) + 1, filled
            pending = []


def _options(words: list[str]) -> list[tuple[str, str]]:
    try:
        options, stray = getopt.gnu_getopt(words, _SHORT_OPTIONS, _LONG_OPTIONS)
    except getopt.GetoptError as error:
        name = f"--{error.opt}" if f"--{error.opt}" in error.msg else f"-{error.opt}"
        if "requires argument" in error.msg:
            raise UsageError(f"{name} needs a value. Give it one.") from error
        raise UsageError(f"{name} is not an option of a requirements file. Remove it.") from error
    if len(options) == 1 and options[0][1] and words[-len(stray) :] == stray:
        # People type the spaces of a path as they are.
        options = [(options[0][0], " ".join([options[0][1], *stray]))]
    return [(_LONG_NAMES.get(name, name), value) for name, value in options]


def _included(text: str, base: Path) -> Path:
    path = local_path(text)
    if path is None:
        raise UsageError(f"{without_secrets(text)} could change unseen. Download it, and include the file.")
    return _path(str(path), base)


def _is_package(path: Path) -> bool:
    return any(os.path.isfile(place) for place in (path, path / "pyproject.toml", path / "setup.py"))


def _path(text: str, base: Path) -> Path:
    return Path(os.path.abspath(base / os.path.expanduser(text)))


def _split_extras(text: str) -> tuple[str, frozenset[str]]:
    found = re.fullmatch(r"(.+)\[([\w\s,.-]*)\]", text)
    if not found:
        return text, frozenset()
    return found[1], frozenset(found[2].replace(",", " ").split())
