"""A target with the recipes applied: all that decides its lock."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlcompat.envs.markers import holds
from mlcompat.model import recipes
from mlcompat.model.labels import versions_in
from mlcompat.model.lock_file import LockFile
from mlcompat.model.package_index import Home
from mlcompat.model.targets import ALWAYS_INSTALLED, Locked, Release, Target
from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest
from mlcompat.support.secrets import remember_secrets, without_secrets
from mlcompat.support.urls import checked_url


@dataclass(frozen=True)
class Request:
    releases: tuple[Release, ...]
    requires: tuple[str, ...]
    python: str
    held: tuple[str, ...]
    shims: tuple[str, ...]
    #: Take a distribution of its own for CUDA, as Paddle has.
    cuda_build: bool
    #: The project's requirements and Pythons, whose bounds give way to the releases.
    loose: tuple[str, ...] = ()
    loose_python: str = ""
    #: The names of the user's own packages, which never come from an index.
    own: tuple[str, ...] = ()
    locations: tuple[tuple[str, str], ...] = ()
    homes: tuple[Home, ...] = ()
    #: For CUDA: the makers' own index, and what the system must have.
    cuda_index: str = ""
    cuda_needs: tuple[str, ...] = ()
    day: str = ""
    #: A user's lock. `releases` are then its frameworks, and those that are `replaced` in it.
    lock_file: LockFile | None = field(default=None, hash=False)
    replaced: tuple[str, ...] = ()
    #: Requirements for which the lock's pins make room, as they do for the `replaced` releases.
    beside: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [*map(str, self.releases), *self.requires, *(f"hold {pin}" for pin in self.held)]
        parts += [f"python{self.python}"] if self.python else []
        parts += [f"project {text}" for text in self.loose]
        parts += [f"project python{self.loose_python}"] if self.loose_python else []
        parts += [f"own {name}" for name in self.own]
        parts += [f"tied {home.name}" for home in self.homes]
        parts += ["cuda"] if self.cuda_build else []
        parts += [f"day {self.day}"] if self.day else []
        parts += [f"lock {digest(self.lock_file, self.replaced)}"] if self.lock_file else []
        parts += [f"beside {text}" for text in self.beside]
        return without_secrets(" | ".join(parts))

    def wheel_urls(self, python: str) -> dict[str, str]:
        """The wheels that requirements name by their place, by package."""
        return urls_in([*self.loose, *self.requires, *self.beside], python)

    @cached_property
    def all_wheel_urls(self) -> list[str]:
        """On whichever Python."""
        requirements = map(Requirement, [*self.loose, *self.requires, *self.beside])
        return [checked_url(r.url) for r in requirements if r.url]

    @property
    def file_name(self) -> str:
        names = "+".join(f"{release.package}-{release.version}" for release in self.releases)
        return f"{re.sub(r'[^0-9A-Za-z.+-]', '_', names)[:120]}-{digest(str(self))[:8]}.txt"


def urls_in(requirements: Iterable[str], python: str) -> dict[str, str]:
    """The URLs that requirements name, by package."""
    parsed = [Requirement(text) for text in requirements if "@" in text]
    return {
        canonicalize_name(r.name): checked_url(r.url) for r in parsed if r.url and holds(r.marker, python)
    }


def parse_requirement(text: str) -> Requirement:
    remember_secrets(text)
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise UsageError(
            f"{without_secrets(text)!r} is not a requirement. Write it like numpy or 'numpy<2'."
        ) from error
    if requirement.url:
        requirement.url = checked_url(requirement.url)
    # On the index, `paddle` is somebody else's package.
    if requirement.name.lower() in recipes.known_packages():
        requirement.name = recipes.distributions(requirement.name.lower())[0]
    return requirement


@cache
def request_for(target: Target) -> Request:
    if isinstance(target, Locked):
        return _request_for_lock(target)
    plain = _request_for_releases(target, list(target.releases))
    # A search that holds each package has no use for the lock, and a lock cannot change its distribution.
    if target.held or plain.cuda_build or not target.local.lock:
        return plain
    stale = [text for text in plain.loose if _is_unmet(Requirement(text), target.local.lock)]
    return replace(_request_for_lock(_in_own_lock(target)), requires=(), beside=(*plain.requires, *stale))


def _is_unmet(requirement: Requirement, lock: LockFile) -> bool:
    """The project has changed since it was locked, and its tool would lock it again."""
    name = canonicalize_name(requirement.name)
    pinned = [entry.version for entry in lock.entries if entry.name == name and entry.version]
    return bool(pinned) and not any(requirement.specifier.contains(v, prereleases=True) for v in pinned)


def _in_own_lock(target: Target) -> Locked:
    """The project's lock, with the target's releases in place of its own."""
    assert target.local.lock
    return replace(
        Locked.of(target.local.lock, target.local.lock_name, target.releases),
        extras=target.extras,
        cuda=target.cuda,
        python=target.python,
        named_python=target.named_python,
        local=target.local,
    )


def _request_for_lock(target: Locked) -> Request:
    """The pins win over all else, and the recipes add only what mlcompat's own code needs."""
    replacements = {release.package: release for release in target.replacements}
    frameworks = {r.package: r for r in target.releases if r.package in recipes.known_packages()}
    request = _request_for_releases(target, list((frameworks | replacements).values()))
    decided = set(target.decided_packages)
    joined = [r.package for r in request.releases if r.package not in (*frameworks, *decided)]
    rules = [
        rule for r in request.releases for rule in recipes.rules_for(r.package, r.version, target.extras)
    ]
    # To add what a release forgot to declare would hide a failure that the user's own install has.
    undeclared = {text for rule in rules if not rule.tool for text in rule.requires} - set(target.extras)
    requires = []
    for requirement in map(Requirement, request.requires):
        is_undeclared = str(requirement) in undeclared and requirement.name not in ALWAYS_INSTALLED
        if recipes.package_name(requirement.name) not in decided and not is_undeclared:
            requires.append(str(requirement))
    file = target.file
    sources = {e.name for e in file.entries if e.source and recipes.package_name(e.name) not in replacements}
    loose = [text for text in _loose(target, decided) if Requirement(text).name not in target.absent]
    return replace(
        request,
        requires=tuple(requires),
        held=(*request.held, *(text for text in file.constraints if _package_of(text) not in replacements)),
        cuda_build=False,
        cuda_index="",
        loose=tuple(loose),
        own=tuple(sorted({*request.own, *file.own, *sources} - {*(decided - sources)})),
        locations=(*file.locations, *file.own_indexes, *request.locations),
        lock_file=file,
        replaced=(*replacements, *joined),
    )


def _package_of(requirement: str) -> str:
    return recipes.package_name(Requirement(requirement).name)


def _request_for_releases(target: Target, releases: list[Release]) -> Request:
    rules = list[recipes.Rule]()
    for extra in map(parse_requirement, target.extras):
        # An exact framework among the extras needs its recipes as much as any.
        package, exact = recipes.package_name(extra.name), re.fullmatch(r"==([^*,=]+)", str(extra.specifier))
        if exact and package in recipes.known_packages() and not target.version_of(package):
            releases.append(Release(package, exact[1]))
    for release in releases:  # Grows, so that joined releases get their own rules.
        for rule in recipes.rules_for(release.package, release.version, target.extras):
            if rule.placeholder and not release.wheel:
                raise UsageError(f"{release} is a placeholder. {rule.reason}")
            rules.append(rule)
            for joined in (Release(p, str(v)) for spec in rule.joins for p, v in versions_in(spec).items()):
                if all(joined.package != other.package for other in releases):
                    releases.append(joined)
    tools, named = {rule.tool for rule in rules}, {release.package for release in releases}
    asked = [parse_requirement(extra) for extra in target.extras if extra not in tools]
    advised = [Requirement(text) for rule in rules for text in rule.requires]
    # What the user names wins over a recipe's advice.
    overruled = {recipes.package_name(r.name) for r in asked if r.specifier}
    wanted = [*asked, *(r for r in advised if recipes.package_name(r.name) not in overruled)]
    requires = {str(r) for r in wanted if recipes.package_name(r.name) not in named}
    requires |= {
        f"{r.name}[{','.join(sorted(r.extras))}]" for r in wanted if r.extras and str(r) not in requires
    }
    shims = {shim for rule in rules for shim in rule.shims}
    cuda_rules = rules if target.cuda else []
    if target.cuda:
        # It would tell the framework that there is no GPU.
        shims.discard("no_driver")
    pythons = {target.python, target.named_python and f"=={target.named_python}.*"}
    return Request(
        releases=tuple(sorted(releases, key=lambda release: release.package)),
        requires=tuple(sorted(requires)),
        python=",".join(sorted({*pythons, *(rule.python for rule in rules)} - {""})),
        held=target.held,
        shims=tuple(sorted(shims)),
        cuda_build=any(recipes.distributions(p, cuda=target.cuda) != recipes.distributions(p) for p in named),
        loose=_loose(target, named | overruled),
        loose_python=target.local.python,
        own=tuple(sorted({*target.local.names, *dict(target.local.unused)})),
        locations=target.local.locations,
        homes=target.local.homes,
        cuda_index=next((rule.cuda_index for rule in cuda_rules if rule.cuda_index), ""),
        cuda_needs=tuple(rule.cuda_needs for rule in cuda_rules if rule.cuda_needs),
        day=target.day,
    )


def _loose(target: Target, decided: set[str]) -> tuple[str, ...]:
    """The project's requirements, without bounds on packages whose version is decided already."""
    held = {canonicalize_name(Requirement(pin).name) for pin in target.held}
    texts = set()
    for requirement in map(Requirement, target.local.requires):
        package = recipes.package_name(requirement.name)
        if package in decided and not requirement.extras:
            continue
        if package in decided or package in held:
            requirement.specifier = SpecifierSet()
        texts.add(str(requirement))
    return tuple(sorted(texts))
