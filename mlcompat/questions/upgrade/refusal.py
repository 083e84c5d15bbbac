"""Whether pip and uv refuse the new lock, where they accepted the old one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from mlcompat.envs.installed import needs_in
from mlcompat.envs.manager import Environments
from mlcompat.model.targets import Locked, Target
from mlcompat.support.errors import MlcompatError


def broken_bounds(old: Locked, new: Locked, environments: Environments) -> str:
    """For a lock that mlcompat installs by force. Empty where it breaks no bound that matters."""
    before, after = (set(environments.plan(end).lock.forced) - end.file.overridden for end in (old, new))
    # The old one then needed --no-deps too.
    if before or not after:
        return ""
    bounds = []
    with contextlib.suppress(MlcompatError):
        bounds = list(_bounds_on(after, new, environments))
    conflict = "; ".join(bounds) or f"Its pins of {', '.join(sorted(after))} break other packages' bounds"
    return f"{conflict}. Lock it again, or if that is intended, list it in uv's `override-dependencies`."


def _bounds_on(names: set[str], lock: Locked, environments: Environments) -> Iterator[str]:
    versions = environments.versions(lock)
    with environments.open(lock) as environment:
        needs = needs_in(environment, [entry.requirement for entry in lock.file.entries if entry.requirement])
    for package, listed in sorted(needs.items()):
        for need in listed if package in versions else ():
            name = canonicalize_name(need.name)
            if name in names and not need.specifier.contains(versions[name], prereleases=True):
                yield (
                    f"{package} {versions[package]} requires {name}{need.specifier}, "
                    f"and the lock has {name} {versions[name]}"
                )


def is_a_conflict(old: Locked, new: Target, environments: Environments) -> bool:
    """For a lock that cannot be resolved. Where each new line can be by itself, the index lacks nothing."""
    if not isinstance(new, Locked) or new.replacements or environments.settings.offline:
        return False
    try:
        for entry in new.file.entries:
            if entry.pythons and entry not in old.file.entries and not entry.source:
                environments.plan(Locked.of(replace(new.file, entries=(entry,)), entry.name))
    except MlcompatError:
        return False
    return not set(environments.plan(old).lock.forced) - old.file.overridden
