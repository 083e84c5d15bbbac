"""Work out all that a project and `--with` add to a target."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.markers import InvalidMarker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier
from packaging.utils import canonicalize_name

from mlcompat.envs.markers import only_on, pythons_where
from mlcompat.envs.projects import declared, layout, own_packages
from mlcompat.envs.projects.requirements import Source, Wanted, constrained
from mlcompat.envs.pyproject import settings_of
from mlcompat.envs.store import EnvironmentStore
from mlcompat.model.package_index import Home
from mlcompat.model.pythons import PREFERRED
from mlcompat.model.recipes import is_cuda_build, package_name
from mlcompat.model.targets import LocalCode, Target
from mlcompat.support.choice import USUAL, Choice
from mlcompat.support.errors import UsageError

#: It is on no index, so a package of that name there is a stranger's.
_MLCOMPAT = "mlcompat"
_MALFORMED = (InvalidMarker, InvalidRequirement, InvalidSpecifier, AttributeError, KeyError, TypeError)


@dataclass(frozen=True)
class Additions:
    #: Requirements whose bounds hold, and tools' names.
    extras: tuple[str, ...] = ()
    local: LocalCode = field(default_factory=LocalCode)
    #: There is a GPU, and the project asks for a framework's CUDA build by name.
    cuda: bool = False
    #: The project's requirements files that were read.
    files: frozenset[Path] = frozenset()
    #: The project's extras and groups that were taken.
    taken: Choice = USUAL

    def to(self, target: Target) -> Target:
        return replace(target.needing(self.extras, cuda=self.cuda), local=self.local)


def read_additions(
    words: Sequence[str],
    environments: EnvironmentStore,
    *,
    base: Path | None = None,
    project: Path | None = None,
    under_test: Collection[str] = (),
) -> Additions:
    """`words` are what followed `--with`, with paths from `base`.

    The packages `under_test` come from the target, also where the project is a checkout of one.
    """
    base = base or Path.cwd()
    asked = Wanted()
    for word in words:
        asked.add(word, base)
    if not (project or asked.packages or asked.sources):
        return Additions()
    gatherer = _Gatherer(environments, project or layout.find_root(base) or base, under_test)
    try:
        return gatherer.gather(asked, project)
    except _MALFORMED as error:
        raise UsageError(
            f"The dependencies that {gatherer.reading} declares cannot be read: {error}. Correct them there."
        ) from error


class _Gatherer:
    def __init__(self, environments: EnvironmentStore, root: Path, under_test: Collection[str]) -> None:
        self._environments, self._root, self._under_test = environments, root, set(under_test)
        self.reading: Path | str = root
        #: Where a name comes from, if not from an index.
        self._elsewhere: dict[str, list[Source | Requirement]] = {}
        self._wanted = Wanted(working_folder=root)
        self._seen: set[Source] = set()
        #: The Pythons on which each place is installed.
        self._installs: dict[str, set[str]] = {}
        self._folders: list[Path] = []
        self._names: set[str] = set()
        self._homes: list[Home] = []
        self._pythons: set[str] = set()
        self._choice = self._taken = environments.settings.choice

    def gather(self, asked: Wanted, project: Path | None) -> Additions:
        self._elsewhere = own_packages.found_around(self._root).places
        self._wanted.sources += asked.sources
        if project:
            self._add_project(project)
        firm = list(asked.packages)
        loose: list[Requirement] = []
        while True:
            while self._wanted.sources:
                self._add_source(self._wanted.sources.pop(0))
            loose += map(self._without_unwanted_extras, self._wanted.packages)
            self._wanted.packages.clear()
            firm, loose = self._from_an_index(firm), self._from_an_index(loose)
            if not self._wanted.sources:
                break
        # One name may be the user's own on some Pythons, and come from an index on the others.
        self._names -= {canonicalize_name(requirement.name) for requirement in (*firm, *loose)}
        local = LocalCode(
            homes=tuple(dict.fromkeys(self._homes)),
            unused=self._unused() if project else (),
            sources=tuple(
                (place, tuple(sorted(set(PREFERRED) - on))) for place, on in self._installs.items()
            ),
            folders=tuple(dict.fromkeys(self._folders)),
            names=tuple(sorted(self._names)),
            requires=_texts(loose, [*asked.constraints, *self._wanted.constraints]),
            python=",".join(sorted(self._pythons - {""})),
            locations=tuple(dict.fromkeys([*asked.locations, *self._wanted.locations])),
        )
        cuda = self._environments.settings.has_gpu and any(is_cuda_build(r.name) for r in loose)
        files = frozenset(map(Path.resolve, self._wanted.included))
        return Additions(_texts(firm, asked.constraints), local, cuda, files, self._taken)

    def _without_unwanted_extras(self, requirement: Requirement) -> Requirement:
        """One of the project's extras may include others, as in `dev = ["acme[test,docs]"]`."""
        places = self._elsewhere.get(canonicalize_name(requirement.name), [])
        if any(isinstance(own, Source) and own.place == str(self._root) for own in places):
            requirement.extras = {e for e in requirement.extras if self._choice.allows("extra", e)}
        return requirement

    def _unused(self) -> tuple[tuple[str, str], ...]:
        """The user's own packages that nothing here asks for, though a dependency may."""
        return tuple(
            (name, place.place)
            for name, (place, *_) in sorted(self._elsewhere.items())
            if isinstance(place, Source)
            and place.pythons == PREFERRED
            and name not in self._names
            and package_name(name) not in self._under_test
        )

    def _from_an_index(self, requirements: list[Requirement]) -> list[Requirement]:
        """Those that are not the user's own. The user's own are queued as sources."""
        remaining = []
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            is_decided = requirement.url or package_name(name) in self._under_test
            places = [] if is_decided else self._elsewhere.get(name, [])
            if not places:
                remaining += [] if name == _MLCOMPAT else [requirement]
                continue
            pythons = pythons_where(requirement.marker)
            for own in places:
                offered = own.pythons if isinstance(own, Source) else pythons_where(own.marker)
                served = tuple(python for python in pythons if python in offered)
                pythons = tuple(python for python in pythons if python not in served)
                if served and isinstance(own, Source):
                    if name not in self._names:
                        self._environments.warn(f"{name} is taken from {own.place}, not from an index")
                    self._names.add(name)
                    self._wanted.sources.append(Source(own.place, frozenset(requirement.extras), served))
                elif served and isinstance(own, Requirement):
                    remaining.append(only_on(own, served))
                    remaining[-1].extras = requirement.extras
            remaining += [only_on(requirement, pythons)] if pythons else []
        return remaining

    def _add_project(self, root: Path) -> None:
        if layout.is_installable(root):
            metadata = self._environments.layers.metadata(str(root))
            offered = metadata.metadata.get_all("Provides-Extra") or []
            declares = bool(metadata.requires)
        else:
            requirements, offered = declared.unbuilt_requirements(root)
            declares = bool(requirements)
        self._taken = declared.add_test_needs(self._wanted, root, offered, self._choice)
        self._wanted.sources.append(Source(str(root), frozenset(self._taken.extras)))
        if not declares and (root / "requirements.txt").is_file():
            self._wanted.add_file(root / "requirements.txt")

    def _add_source(self, source: Source) -> None:
        if source in self._seen:
            return
        self._seen.add(source)
        self.reading, folder = source.place, Path(source.place)
        if folder.is_dir():
            elsewhere = own_packages.declared_by(folder, self._choice)
            self._elsewhere |= elsewhere.places
            self._wanted.locations += elsewhere.locations
            self._homes += elsewhere.homes
        if folder.is_dir() and not layout.is_installable(folder):
            requirements = self._add_plain_folder(folder)
        else:
            requirements = self._add_package(source)
        for requirement in declared.with_extras(requirements, source.extras, source.pythons):
            self._wanted.add_requirement(requirement, folder)

    def _add_plain_folder(self, folder: Path) -> list[str]:
        is_package = (folder / "__init__.py").is_file() and folder != self._root
        self._folders += [folder.parent] if is_package else layout.import_folders(folder)
        if is_package:
            self._claim(folder.name, Source(str(folder)))
        for name in own_packages.names_of(folder):
            self._claim(name, Source(str(folder)))
        self._pythons.add(settings_of(folder).get("project", {}).get("requires-python", ""))
        return declared.unbuilt_requirements(folder)[0]

    def _add_package(self, source: Source) -> list[str]:
        place = source.place
        distribution = self._environments.layers.metadata(place)
        if package_name(distribution.name) in self._under_test:
            self._environments.warn(f"{place} is {distribution.name} itself; the target's release is tested")
        else:
            on = self._installs[place] = {*self._installs.get(place, ()), *source.pythons}
            self._claim(distribution.name, Source(place, pythons=tuple(p for p in PREFERRED if p in on)))
            if source.pythons == PREFERRED:
                self._pythons.update(distribution.metadata.get_all("Requires-Python") or ())
        return distribution.requires or []

    def _claim(self, name: str, source: Source) -> None:
        if package_name(name) not in self._under_test:
            name = canonicalize_name(name)
            self._names.add(name)
            self._elsewhere[name] = [source, *self._elsewhere.get(name, [])]


def _texts(requirements: Sequence[Requirement], constraints: Sequence[Requirement]) -> tuple[str, ...]:
    return tuple(sorted({str(each) for r in requirements for each in constrained(r, constraints)}))
