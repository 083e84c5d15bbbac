"""A target that is the pins of a user's lock file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from mlcompat.envs.recipes import known_packages, package_name
from mlcompat.targets.base import LocalCode, Release
from mlcompat.targets.lock_file import LockEntry, LockFile
from mlcompat.targets.releases import Releases, settled

if TYPE_CHECKING:
    from mlcompat.envs.environment import Environment
    from mlcompat.envs.manager import Environments


@dataclass(frozen=True)
class Locked(Releases):
    """Its `releases` are all that it pins."""

    label: str = field(kw_only=True)
    file: LockFile = field(kw_only=True, hash=False)
    #: These take the place of the file's own, and as little else moves as possible.
    replacements: tuple[Release, ...] = ()
    #: Packages that are not added, though the project or a recipe asks for them.
    absent: tuple[str, ...] = ()
    #: The packages under test, where those are not the frameworks.
    watched: tuple[str, ...] = ()

    @classmethod
    def of(cls, file: LockFile, label: str, replacements: tuple[Release, ...] = ()) -> Locked:
        entries = file.entries_on(file.pythons[0])
        releases = {
            package_name(e.name): Release(package_name(e.name), e.version) for e in entries if e.version
        }
        releases |= {release.package: release for release in replacements}
        return cls(tuple(releases.values()), label=label, file=file, replacements=replacements)

    def __str__(self) -> str:
        return ",".join([self.label, *(str(release.wheel or release) for release in self.replacements)])

    def portable(self, package: str) -> str:
        return ",".join(str(release) for release in self.releases if release.package == package)

    @property
    def is_published(self) -> bool:
        return False

    @property
    def chosen_packages(self) -> list[str]:
        frameworks = [package for package in known_packages() if self.version_of(package)]
        replaced = [release.package for release in self.replacements]
        return list(self.watched or dict.fromkeys([*replaced, *frameworks]))

    @property
    def decided_packages(self) -> list[str]:
        named = [package_name(entry.name) for entry in self.file.entries if entry.name]
        return [*named, *(release.package for release in self.replacements), *self.absent]

    def resolve(self, environments: Environments) -> Locked:
        """Its `releases` become what is really installed, on the Python that is really used."""
        file = _with_sources_read(environments.with_named_wheels(self.file), environments)
        index = environments.index_for(replace(self, file=file, replacements=()))
        replacements = tuple(settled(release, index) for release in self.replacements)
        target = replace(self, file=file, replacements=replacements)
        target = replace(target, releases=Locked.of(file, self.label, replacements).releases)
        versions = environments.plan(target).lock.versions
        return replace(target, releases=tuple(Release(package_name(n), v) for n, v in versions.items()))

    def open(self, environments: Environments) -> Environment:
        environment = environments.build(self)
        replaced = {release.package for release in self.replacements}
        entries = self.file.entries_on(environment.version)
        sources = tuple((e.source, ()) for e in entries if e.source and package_name(e.name) not in replaced)
        try:
            return environments.layers.over(environment, LocalCode(sources=sources))
        except BaseException:
            environment.close()
            raise


def _with_sources_read(file: LockFile, environments: Environments) -> LockFile:
    """A requirements file gives neither the name nor the needs of a source. Only building it tells."""
    from mlcompat.lockfiles.entries import entry_for
    from mlcompat.projects.declared import with_extras

    entries = [entry for entry in file.entries if entry.name]
    needs: list[LockEntry] = []
    for entry in file.entries:
        if not entry.name and entry.pythons:
            distribution = environments.layers.metadata(entry.source)
            entries.append(replace(entry, name=package_name(distribution.name)))
            needs += map(
                entry_for, map(str, with_extras(distribution.requires or (), entry.extras, entry.pythons))
            )
    named = {*file.own, *(entry.name for entry in entries)}
    entries += [need for need in needs if need.pythons and need.name not in named]
    return replace(file, entries=tuple(entries))
