"""Ask uv which versions satisfy some requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from mlcompat.envs.index import Index
from mlcompat.envs.local_wheels import FileHashes, metadata_only
from mlcompat.envs.locks import LARGE_WHEEL, Pin
from mlcompat.envs.sources import FIRST_INDEX, Sources
from mlcompat.envs.stamps import file_stamp
from mlcompat.envs.uv import Processes
from mlcompat.model.recipes import package_name
from mlcompat.support.errors import BuildError
from mlcompat.support.files import parse_toml
from mlcompat.support.urls import local_path


class Unsolvable(BuildError):
    """No versions satisfy the requirements together."""

    @property
    def packages(self) -> set[str]:
        """The words of uv's reason, among which are the packages in conflict."""
        return set(re.findall(r"[a-z0-9-]+", str(self)))


@dataclass(frozen=True)
class Solution:
    pins: tuple[Pin, ...]
    #: The day on which each package's version first appeared, where the index says.
    days: dict[str, str]
    #: Only what existed on this day was used. Empty where there was no such limit.
    day: str
    #: The stamp of each local file in it, by path.
    files: dict[str, str]
    #: The packages that come from the network with no upload time.
    undated: tuple[str, ...]


def last_day(day: str) -> str:
    """The day after counts too: projects that release together do so hours apart."""
    return str(date.fromisoformat(day) + timedelta(days=1))


@dataclass(frozen=True)
class Solver:
    index: Index
    processes: Processes
    hashes: FileHashes
    python: Path
    #: For the files that uv reads and writes, and for its cache.
    folder: Path
    cache: Path
    #: `name==version` for packages that must have that version, if they are needed.
    held: Sequence[str] = ()
    #: Names that must not come from an index, whatever asks for them.
    excluded: Sequence[str] = ()
    #: Packages that are taken whatever their day, because their index does not tell it.
    undated: Sequence[str] = ()
    #: Requirements that take the place of whatever any package says about the same name.
    overrides: Sequence[str] = ()
    #: Take the oldest release that fits for what is asked for directly.
    lowest: bool = False
    #: Further requirements of the user's. A pre-release that one of them names may be taken.
    named: Sequence[str] = ()
    #: The only other packages that may be pre-releases. None for any where no final release fits.
    prereleases: Collection[str] | None = None
    #: By package, the versions that uv would take from an index that has no right to it.
    _hidden: dict[str, list[str]] = field(default_factory=dict)
    #: The large local wheels, by the path of the small copy that uv reads in place of each.
    _originals: dict[Path, Path] = field(default_factory=dict)

    def solve(self, wanted: Sequence[str], day: str = "") -> Solution:
        """With `day`, only what existed then is used. An exact pin may be newer."""
        solver, solution = self, self._solve_at_homes(wanted, day)
        # uv takes a pre-release before it goes back on an earlier choice.
        while unnamed := self._unnamed_prereleases(solution, wanted):
            solver = replace(solver, held=[*solver.held, *map(self._without_prereleases, unnamed)])
            try:
                solution = solver._solve_at_homes(wanted, day)
            except Unsolvable:
                if self.prereleases is not None:
                    raise
                break
        return solution

    def _unnamed_prereleases(self, solution: Solution, wanted: Sequence[str]) -> list[Pin]:
        early = [pin for pin in solution.pins if Version(pin.version).is_prerelease]
        asked = map(Requirement, [*wanted, *self.held, *self.overrides, *self.named]) if early else ()
        named = {canonicalize_name(r.name) for r in asked if r.url or r.specifier.prereleases}
        return [pin for pin in early if pin.name not in {*named, *(self.prereleases or ())}]

    def _without_prereleases(self, pin: Pin) -> str:
        versions = {
            pin.version,
            *(release.version for release in self.index.releases(package_name(pin.name))),
        }
        return pin.name + ",".join(f"!={v}" for v in sorted(versions) if Version(v).is_prerelease)

    def _solve_at_homes(self, wanted: Sequence[str], day: str) -> Solution:
        """uv knows a home only for what is asked for directly. So others are asked for, once they are met."""
        direct = {canonicalize_name(Requirement(text).name) for text in wanted if self.index.sources.homes}
        indirect = sorted({home.name for home in self.index.sources.homes} - direct - set(self.excluded))
        try:
            solution = self._solve_unhidden(wanted, day, indirect)
        except Unsolvable as error:
            for name in sorted(error.packages & direct):
                self.index.require_at_home(name)
            if met := [name for name in indirect if name in error.packages]:
                return self._solve_at_homes([*wanted, *met], day)
            raise
        met = [pin.name for pin in solution.pins if pin.name in indirect]
        return self._solve_at_homes([*wanted, *met], day) if met else solution

    def _solve_unhidden(self, wanted: Sequence[str], day: str, unbuilt: Sequence[str]) -> Solution:
        while True:
            solution = self._solve_once(wanted, day, unbuilt)
            if not self.index.sources.mixes_rules:
                return solution
            new = [pin for pin in solution.pins if pin.name not in self._hidden]
            self._hidden.update({pin.name: self.index.hidden_versions(pin.name) for pin in new})
            if not any(pin.version in self._hidden[pin.name] for pin in new):
                return solution

    def _solve_once(self, wanted: Sequence[str], day: str, unbuilt: Sequence[str]) -> Solution:
        """The source of the packages `unbuilt` is never run, since it may be a stranger's."""
        pylock = self.folder / "pylock.toml"
        # uv would prefer the pins of an earlier answer.
        pylock.unlink(missing_ok=True)
        command = [*self._command(wanted, day), f"--output-file={pylock}"]
        sources = self.index.sources
        try:
            self._run([*command, "--only-binary=:all:"], sources)
        except Unsolvable as error:
            if "wheel" not in str(error):
                raise
            # Some old dependencies were only ever published as source. To read one runs its code,
            # so uv must not look at a stranger's package that an extra index hides.
            command += [f"--only-binary={name}" for name in unbuilt]
            self._run(command, replace(sources, strategy=FIRST_INDEX) if sources.mixes_rules else sources)
        return self._read(pylock, day)

    def _command(self, wanted: Sequence[str], day: str) -> list[str]:
        limits = [f"{name}!={version}" for name, versions in self._hidden.items() for version in versions]
        command = [
            "pip",
            "compile",
            self._wanted_file([*map(self._lightened, wanted)]),
            f"--python={self.python}",
        ]
        command.append(f"--constraints={self._file('held.in', [*self.held, *limits])}")
        if self.overrides:
            command.append(f"--overrides={self._file('forced.in', [*map(self._lightened, self.overrides)])}")
        if self.lowest:
            command.append("--resolution=lowest-direct")
        if self.excluded:
            command.append(f"--excludes={self._file('excluded.in', self.excluded)}")
        if day:
            command.append(f"--exclude-newer={last_day(last_day(day))}T00:00:00Z")
            exact = [r.name for r in map(Requirement, [*wanted, *self.held]) if "==" in str(r.specifier)]
            command += [f"--exclude-newer-package={name}=false" for name in [*exact, *self.undated]]
        return command

    def _wanted_file(self, wanted: list[str]) -> str:
        names = {canonicalize_name(r.name) for r in map(Requirement, wanted) if not r.url}
        if not any(home.name in names for home in self.index.sources.homes):
            return self._file("wanted.in", wanted)
        import tomlkit

        settings = self.index.sources.uv_homes(names)
        project = {"name": "mlcompat-target", "version": "0", "dependencies": wanted}
        return self._file("pyproject.toml", [tomlkit.dumps({"project": project, "tool": {"uv": settings}})])

    def _lightened(self, text: str) -> str:
        """The requirement, with a small copy in place of a large local wheel."""
        requirement = Requirement(text)
        wheel = local_path(requirement.url) if requirement.url else None
        if not wheel or not wheel.is_file() or wheel.stat().st_size < LARGE_WHEEL:
            return text
        copy = metadata_only(wheel, self.folder / "wheels")
        self._originals[copy] = wheel
        requirement.url = copy.as_uri()
        return str(requirement)

    def _read(self, pylock: Path, day: str) -> Solution:
        entries = parse_toml(pylock.read_text("utf-8"), pylock).get("packages", [])
        days = {entry["name"]: _first_day(entry) for entry in entries}
        stamps: dict[str, str] = {}
        undated = []
        for entry in entries:
            paths = [self._path_of(file) for file in _files(entry)]
            stamps |= {str(path): file_stamp(path) for path in paths if path}
            if not days[entry["name"]] and not all(paths):
                undated.append(entry["name"])
        return Solution(tuple(map(self._pin, entries)), days, day, stamps, tuple(undated))

    def _pin(self, entry: dict[str, Any]) -> Pin:
        files = _files(entry)
        if not files:
            raise BuildError(
                f"{entry['name']} comes from a folder or a repository. Build a wheel of it first."
            )
        hashes, sizes = set(), [file.get("size", 0) for file in files]
        for file in files:
            if path := self._path_of(file):
                hashes.add(self.hashes.of(path))
                sizes.append(path.stat().st_size)
            elif "sha256" in file.get("hashes", {}):
                hashes.add(f"sha256:{file['hashes']['sha256']}")
        return Pin(entry["name"], entry["version"], tuple(sorted(hashes)), max(sizes))

    def _path_of(self, file: dict[str, Any]) -> Path | None:
        """None for a file on the network."""
        path = (
            Path(os.path.normpath(self.folder / file["path"])) if "path" in file else local_path(file["url"])
        )
        return path and self._originals.get(path, path)

    def can_solve(self, wanted: Sequence[str], day: str = "") -> bool:
        try:
            self.solve(wanted, day)
        except Unsolvable:
            return False
        return True

    def _file(self, name: str, lines: Sequence[str]) -> str:
        (self.folder / name).write_text("\n".join(lines), "utf-8")
        return str(self.folder / name)

    def _run(self, command: list[str], sources: Sources) -> None:
        try:
            self.processes.uv(*command, sources=sources, cache=self.cache)
        except BuildError as error:
            if "No solution" in str(error):
                raise Unsolvable(str(error)) from error
            raise


def _files(entry: dict[str, Any]) -> list[dict[str, Any]]:
    return entry.get("wheels") or [entry[key] for key in ("archive", "sdist") if key in entry]


def _first_day(entry: dict[str, Any]) -> str:
    return min((str(file["upload-time"])[:10] for file in _files(entry) if "upload-time" in file), default="")
