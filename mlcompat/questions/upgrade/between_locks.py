"""An upgrade from one lock to another: their mixtures, the releases between them, and the proposal."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mlcompat.engine.blame import PYTHON, PackageSet, changed_between, mixed, ties_between
from mlcompat.engine.causes import Versions
from mlcompat.engine.steps import releases_between
from mlcompat.envs.installed import needs_in
from mlcompat.envs.locks import Pin
from mlcompat.envs.manager import Environments
from mlcompat.envs.notes import departures
from mlcompat.envs.own_lock import entry_of
from mlcompat.envs.projects.additions import Additions
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.recipes import package_name
from mlcompat.model.targets import Locked, Release, Target
from mlcompat.questions.upgrade.answer import UpgradeAnswer
from mlcompat.questions.upgrade.between import Between
from mlcompat.questions.upgrade.refusal import broken_bounds
from mlcompat.questions.upgrade.unseen import note_unseen_changes
from mlcompat.support.errors import MlcompatError

_ANOTHER_BUILD = " (another build)"


class BetweenLocks(Between):
    old: Locked
    new: Locked

    def __init__(
        self,
        old: Locked,
        new: Locked,
        environments: Environments,
        additions_for: Callable[[Collection[str]], Additions],
    ) -> None:
        """`additions_for` is given the packages that the project must not decide."""
        self._environments = environments
        self._decided = sorted({*old.decided_packages, *new.decided_packages})
        self._additions = additions_for(self._decided)
        self._entries: dict[tuple[str, str], LockEntry] = {}
        self._targets: dict[frozenset[tuple[str, str]], Locked] = {}
        self._sides: dict[Target, PackageSet] = {}
        self._files = old.file, new.file
        if new.file.stated:
            self.dropped = environments.versions(old).keys() - environments.versions(new).keys()
        self.old, self.new = self._equipped(old), self._equipped(new)
        #: Python then takes part in the mixtures as a package does.
        self._python_moves = self.python_of(self.old) != self.python_of(self.new)
        before, after = self._entries_of(self.old), self._entries_of(self.new)
        #: The new entries of packages that keep their version, but are other files.
        self._rebuilt = {n: e for n, e in after.items() if n in before and _is_another_build(before[n], e)}
        self._installed_changes = changed_between(self.versions(self.old), self.versions(self.new))
        watched = tuple(package_name(name) for name in self._installed_changes if name != PYTHON)
        self.old, self.new = replace(self.old, watched=watched), replace(self.new, watched=watched)
        self._targets = {frozenset(self.versions(end).items()): end for end in (self.old, self.new)}

    def _equipped(self, target: Locked) -> Locked:
        """What one lock has and the other lacks is part of the change, so nothing may add it."""
        own = set(target.decided_packages)
        equipped = self._additions.to(replace(target, absent=tuple(n for n in self._decided if n not in own)))
        assert isinstance(equipped, Locked)
        return equipped

    def _entries_of(self, target: Locked) -> dict[str, LockEntry]:
        lock = self._environments.plan(target).lock
        own = {entry.name: entry for entry in target.file.entries_on(lock.python)}
        entries = {name: entry for name, entry in own.items() if entry.source}
        return entries | {pin.name: _pinned(own.get(pin.name), pin) for pin in lock.pins}

    def all_versions(self, target: Target) -> dict[str, str]:
        assert isinstance(target, Locked)
        versions = {PYTHON: self.python_of(target)} if self._python_moves else {}
        for name, entry in sorted(self._entries_of(target).items()):
            versions[name] = entry.label
            rebuilt = self._rebuilt.get(name)
            if rebuilt and rebuilt.label == entry.label and not _is_another_build(rebuilt, entry):
                versions[name] += _ANOTHER_BUILD
            self._entries.setdefault((name, versions[name]), replace(entry, optional=False))
        return versions

    def versions(self, target: Target) -> dict[str, str]:
        plan = self._environments.plan(target)
        left_out = {pin.name for pin in plan.lock.pins if pin not in plan.pins}
        return {name: label for name, label in self.all_versions(target).items() if name not in left_out}

    def python_of(self, target: Locked) -> str:
        return self._environments.plan(target).lock.python

    def target(self, versions: Versions) -> Locked:
        key = frozenset(versions.items())
        if key not in self._targets:
            self._targets[key] = self._made_of(versions, self.describe(versions))
        return self._targets[key]

    def describe(self, versions: Versions) -> str:
        """In terms of the end that it is nearer to."""
        ends = [(changed_between(self.versions(end), versions), end) for end in (self.old, self.new)]
        names, end = min(ends, key=lambda pair: len(pair[0]))
        moves = [f"{name} {versions[name]}" if name in versions else f"no {name}" for name in names[:3]]
        more = f" and {len(names) - 3} more" if names[3:] else ""
        return f"{end} with {', '.join(moves)}{more}" if names else str(end)

    def _made_of(self, versions: Versions, label: str, replacements: Sequence[Release] = ()) -> Locked:
        locations = tuple(dict.fromkeys(place for file in self._files for place in file.locations))
        file = LockFile(
            entries=tuple(self._entries[pair] for pair in sorted(versions.items()) if pair[0] != PYTHON),
            pythons=(versions.get(PYTHON) or self.python_of(self.new),),
            locations=locations,
            own=self.new.file.own,
            is_mixture=True,
        )
        target = self._equipped(Locked.of(file, label, tuple(replacements)))
        return replace(target, watched=self.new.watched, cuda=self.new.cuda)

    def side(self, versions: Versions) -> PackageSet:
        target = self.target(versions)
        if target not in self._sides:
            asked = [entry.requirement for entry in target.file.entries if entry.requirement]
            with self._environments.open(target) as environment:
                self._sides[target] = PackageSet(
                    versions, needs_in(environment, [*asked, *target.local.requires])
                )
        return self._sides[target]

    def releases_between(self, name: str, good: str, bad: str) -> list[str] | None:
        if name == PYTHON:
            first, last = Version(good).minor, Version(bad).minor
            return [f"3.{minor}" for minor in range(first, last, 1 if first < last else -1)][1:]
        try:
            ends = Version(good), Version(bad)
            steps = releases_between(self._environments.index_for(self.new), package_name(name), good, bad)
        except (InvalidVersion, MlcompatError):
            return None
        if any(" @ " in self._entries[name, label].requirement for label in (good, bad)):
            # A package of that name on the index may be a stranger's.
            return None
        labels = [
            step.label for step in steps if Version(step.label).public not in {end.public for end in ends}
        ]
        return labels if ends[0] < ends[1] else labels[::-1]

    def is_yanked(self, name: str, label: str) -> bool:
        if not self._is_release(name, label):
            return False
        try:
            return self._environments.index_for(self.new).is_yanked(package_name(name), label)
        except (InvalidVersion, MlcompatError):
            return False

    def to_propose(self, name: str, last_good: str | None) -> str | None:
        """The last good release, or if that is yanked, the nearest on the way back to the user's own."""
        old = self.all_versions(self.old).get(name)
        if not (old and last_good) or old == last_good or not self.is_yanked(name, last_good):
            return last_good
        earlier = self.releases_between(name, old, last_good) or []
        return next((label for label in reversed(earlier) if not self.is_yanked(name, label)), old)

    def with_release(self, versions: Versions, name: str, version: str) -> Versions | None:
        label = self.describe({**versions, name: version})
        if name == PYTHON:
            return {**versions, name: version}
        try:
            return self.versions(self._made_of(versions, label, [Release(package_name(name), version)]))
        except MlcompatError as error:
            self._environments.say(f"  {label} cannot be installed: {' '.join(str(error).split())[:200]}")
            return None

    def holding(self, held: Mapping[str, str | None]) -> Locked:
        """The new lock with these packages held back, and as little else as possible."""
        if PYTHON in held:
            raise MlcompatError(f"A list of pins cannot hold Python back. Stay on Python {held[PYTHON]}.")
        old, new = self.all_versions(self.old), self.all_versions(self.new)
        releases = {n: v for n, v in held.items() if v and n in new and self._is_release(n, v)}
        others = held.keys() - releases.keys()
        if others:
            ties = ties_between(self.side(self.versions(self.old)), self.side(self.versions(self.new)))
            new = mixed(new, old, [name for name in ties if ties[name] & others])
        replacements = [Release(package_name(name), version) for name, version in sorted(releases.items())]
        solved = self.all_versions(self._made_of(new, str(self.new), replacements))
        # What a held release needs back, it takes as the user had it, if that fits.
        as_before = solved | {name: old[name] for name in solved if name in old and name not in new}
        with contextlib.suppress(MlcompatError):
            earlier = self._made_of(as_before, "the proposal")
            if self.all_versions(earlier) == as_before and not self._environments.plan(earlier).lock.forced:
                solved = as_before
        proposal = self._made_of(solved, "the proposal")
        return self._targets.setdefault(frozenset(self.versions(proposal).items()), proposal)

    def lock_of(self, versions: Versions) -> LockFile:
        return self._made_of(versions, "").file

    def rebuilt_among(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name in self._rebuilt]

    def note_unseen(self, answer: UpgradeAnswer) -> None:
        for end in (self.old, self.new):
            answer.warnings += departures(end, self._environments.plan(end).lock)
        python, wanted = self.python_of(self.new), self.new.file.wanted_pythons
        if wanted and python not in wanted and self.python_of(self.old) in self.old.file.wanted_pythons:
            answer.doubts.append(
                f"The project asks for Python {' or '.join(wanted)}, but {self.new} can be installed here "
                f"only on {python}. Correct the lock or the project."
            )
        installed = self.all_versions(self.new)
        labels = [
            {e.name: e.label for e in end.file.entries_on(self.python_of(end))}
            for end in (self.old, self.new)
        ]
        # The packages of seldom needed extras that change, and that this machine cannot install.
        left_out = [name for name in changed_between(*labels) if name in labels[1] and name not in installed]
        note_unseen_changes(answer, self.old, self.new, installed, self._installed_changes, left_out)

    def own_requirements(self) -> list[Requirement]:
        """A `requirements.txt` may be the new lock too. Its pins are then what a proposal is to replace."""
        is_the_lock = (
            self._environments.layers.copy_of(Path(self.new.label).resolve()) in self._additions.files
        )
        pins = {(entry.name, f"=={entry.version}") for entry in self.new.file.entries if is_the_lock}
        declared = super().own_requirements()
        return [each for each in declared if (canonicalize_name(each.name), str(each.specifier)) not in pins]

    def why_refused(self) -> str:
        return broken_bounds(self.old, self.new, self._environments)

    def _is_release(self, name: str, label: str) -> bool:
        """A label that no lock has comes from the index."""
        entry = self._entries.get((name, label), LockEntry(name, version=label))
        return bool(entry.version) and " @ " not in entry.requirement and name not in (*self._rebuilt, PYTHON)


def _is_another_build(one: LockEntry, other: LockEntry) -> bool:
    if one.label != other.label:
        return False
    if one.hashes and other.hashes:
        return set(one.hashes).isdisjoint(other.hashes)
    return (one.requirement, one.index or "") != (other.requirement, other.index or "")


def _pinned(own: LockEntry | None, pin: Pin) -> LockEntry:
    """The pin, with the extras or the URL that the user's entry gives it."""
    if not own or own.source or own.version not in ("", pin.version, Version(pin.version).public):
        return replace(entry_of(pin), index=own.index if own else None)
    requirement = Requirement(own.requirement)
    if not requirement.url:
        requirement.specifier = SpecifierSet(f"=={pin.version}")
    return LockEntry(pin.name, str(requirement), pin.version, pin.hashes, index=own.index)
