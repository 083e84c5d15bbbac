"""A base is the environment over which a search lays each commit's files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mlcompat.envs.commits.wheels import builds_compiled_code, project_folder
from mlcompat.envs.git import Repository, Revision
from mlcompat.envs.index import Published
from mlcompat.envs.manager import Environments
from mlcompat.model import recipes
from mlcompat.model.targets import Commit, Origin, Release, Releases, Target
from mlcompat.support.errors import UsageError

_TAG = re.compile(r"(?:(?P<prefix>.*?)[-_/@=]+)?[vV]?(?P<version>\d+(?:\.\d+)*(?:[-.]?[a-z]+\.?\d*)*)")
_USUAL_PREFIXES = ("release", "releases", "rel", "version", "v", "python", "py")
#: To count the commits up to a tag takes time, so only the tags nearest in time are compared.
_TAGS_COMPARED = 16


@dataclass(frozen=True)
class Base:
    target: Target
    is_pure: bool
    #: The commit that it was made from, where that is known.
    commit: str = ""

    def __str__(self) -> str:
        if isinstance(self.target, Commit):
            return f"a build of commit {self.commit[:10]}"
        return f"the wheel of {self.target}"


@dataclass(frozen=True)
class Clone:
    """A package's repository, and how it relates to the releases."""

    repository: Repository
    package: str
    environments: Environments
    cuda: bool = False

    def tags(self) -> dict[Version, tuple[str, int]]:
        """By version, its tag and that tag's time. The tags of a monorepo's other packages are left out."""
        own = [self.package, *recipes.distributions(self.package), *_USUAL_PREFIXES]
        found = {}
        # So that v1.0 wins over release-1.0, and acme-1.0 over both.
        tags = sorted(self.repository.tags().items(), key=lambda tag: (self.package in tag[0], -len(tag[0])))
        for name, time in tags:
            parts = _TAG.fullmatch(name)
            if parts and canonicalize_name(parts["prefix"] or self.package) in own:
                try:
                    found[Version(parts["version"])] = (name, time)
                except InvalidVersion:
                    continue
        return found

    def release_named(self, text: str) -> Published | None:
        """The release that an end names. `v1.0` is a tag where the clone has it, and `1.0` is a version."""
        if text != "latest":
            try:
                Version(text)
            except InvalidVersion:
                return None
        revision = self.repository.find(text)
        if revision and (text.lower().startswith("v") or revision.hash.startswith(text)):
            return None
        return self.environments.index.find(self.package, text)

    def commit_named(self, text: str) -> Revision:
        """The commit that an end names, or that its release is tagged at."""
        if release := self.release_named(text):
            return self.commit_of(release.version)
        if re.fullmatch(r"\d+(\.\d+)+", text) and not self.repository.find(text):
            if Version(text) not in self.tags():
                # It raises, and names the nearest releases.
                self.environments.index.get(self.package, text)
            return self.commit_of(text)
        return self.repository.get(text)

    def commit_of(self, version: str) -> Revision:
        """The commit that a release's tag names."""
        tag = self.tags().get(Version(Version(version).public))
        if not tag:
            raise UsageError(
                f"{self.repository.path} has no tag for {self.package} {version}, such as v{version}. "
                "Run `git fetch --tags` there, or give commits as the ends."
            )
        return self.repository.get(f"refs/tags/{tag[0]}")

    def origin(self, commit: str) -> Origin | None:
        """What builds this commit. None where it has no project files."""
        folder = project_folder(self.repository.tree(commit), recipes.preload(self.package)[0])
        return None if folder is None else Origin(self.repository.path.as_uri(), folder)

    def release_base(self, release: Published, commit: str) -> Base:
        wheels = [file.name for file in release.files if file.name.endswith(".whl")]
        is_pure = all(name.endswith("-none-any.whl") for name in wheels)
        return Base(Releases((Release(self.package, release.version),), cuda=self.cuda), is_pure, commit)

    def built_base(self, commit: str, origin: Origin) -> Base:
        target = self.environments.resolve(Commit((), cuda=self.cuda, origin=origin, revision=commit))
        built = target.releases[0].package
        if built != self.package:
            raise UsageError(f"{self.repository.path} builds {built}, not {self.package}. Correct --package.")
        return Base(target, True, commit)

    def bases_near(self, older: Revision, newer: Revision) -> Iterator[Base]:
        """One for each end, the likelier first."""
        tagged = self._tagged_releases()
        origin = self.origin(newer.hash)
        if tagged:
            yield from in_order(*(self._nearest_tagged(end, tagged) for end in (older, newer)))
        elif origin and not builds_compiled_code(self.repository, newer.hash, origin.subdirectory):
            # With no tag to show it, a package of this name on the index may be a stranger's.
            yield self.built_base(newer.hash, origin)
            if origin := self.origin(older.hash):
                yield self.built_base(older.hash, origin)
        else:
            yield from in_order(self._nearest_by_day(older), self._nearest_by_day(newer))

    def _releases(self) -> list[Published]:
        return [release for release in self.environments.index.releases(self.package) if release.runs_here]

    def _tagged_releases(self) -> list[tuple[Published, str, int]]:
        tags = self.tags()
        releases = self._releases() if tags else []
        versions = [(release, Version(Version(release.version).public)) for release in releases]
        return [(release, *tags[version]) for release, version in versions if version in tags]

    def _nearest_tagged(self, end: Revision, tagged: list[tuple[Published, str, int]]) -> Base:
        repository = self.repository
        close = sorted(tagged, key=lambda entry: abs(entry[2] - end.time))[:_TAGS_COMPARED]
        commits = {release: repository.get(f"refs/tags/{tag}") for release, tag, _ in close}

        def distance(release: Published) -> int:
            tag = commits[release]
            return repository.count_between(tag, end) + repository.count_between(end, tag)

        nearest = min(commits, key=distance)
        base = self.release_base(nearest, commits[nearest].hash)
        if base.is_pure and base.commit != end.hash and nearest.day and end.day > nearest.day:
            return replace(base, target=replace(base.target, day=end.day))
        return base

    def _nearest_by_day(self, end: Revision) -> Base:
        releases = self._releases()
        if not releases:
            raise UsageError(
                f"{self.repository.path} is no pure-Python project, and the index has no wheel of "
                f"{self.package} to lay its Python over. Check --package, or bring one with --find-links."
            )
        day = date.fromisoformat(end.day)
        nearest = min(releases, key=lambda release: abs(date.fromisoformat(release.day or end.day) - day))
        return self.release_base(nearest, "")


def in_order(older: Base, newer: Base) -> list[Base]:
    """Pure Python mostly runs on later dependencies. With compiled code, the old build comes first."""
    order = [newer, older] if older.is_pure and newer.is_pure else [older, newer]
    return list(dict.fromkeys(order))
