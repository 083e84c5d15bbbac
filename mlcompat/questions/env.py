"""`env`: list, build, use and prune the cached environments."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.envs.cache import Cache
from mlcompat.envs.environment import Environment
from mlcompat.envs.manager import Environments
from mlcompat.envs.own_lock import with_own_lock
from mlcompat.envs.projects.additions import read_additions
from mlcompat.envs.projects.layout import named_root
from mlcompat.model.targets import Target
from mlcompat.questions.asking import settings_for
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import size_text
from mlcompat.support.run_folder import sweep
from mlcompat.support.settings import parse_size
from mlcompat.support.tables import aligned
from mlcompat.support.wording import counted

_DAYS_KEPT = 30


@dataclass(frozen=True)
class CacheReport(Answer):
    """What the cache holds, or what was removed from it."""

    verdict = Verdict.DONE

    cache: Cache
    lines: Sequence[str]

    def sections(self) -> Iterable[Section]:
        lines = list(self.lines)
        if names := [str(path.relative_to(self.cache.root)) for path in self.cache.foreign()]:
            more = f", and {len(names) - 5} more" if len(names) > 5 else ""
            lines.append(
                f"Not mlcompat's, so never counted or removed: {', '.join(map(repr, names[:5]))}{more}"
            )
        return [Section("", lines)]

    def _json(self) -> object:
        return self.lines


def listing() -> CacheReport:
    """The environments, the one that was used last first."""
    cache, rows = _cache(), []
    for entry in reversed(cache.entries()):
        if entry.built:
            size = size_text(entry.own_size + sum(map(cache.wheel_size, entry.wheels)))
            used = (
                "in use"
                if cache.in_use(entry)
                else f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}"
            )
            kind = "lean" if entry.built["lean"] else "full"
            rows.append([entry.built["target"], entry.built["python"], kind, size, used])
    lines = (
        aligned([["target", "python", "install", "size", "last used"], *rows]).splitlines() if rows else []
    )
    total = f"{size_text(cache.size())} of {size_text(cache.cap)}"
    lines.append(f"{counted(len(rows), 'environment')} in {cache.root}: {total}, counting shared wheels once")
    if others := cache.other_sizes():
        lines.append(
            f"Outside the cap: {', '.join(f'{f.label} {size_text(size)}' for f, size in others.items())}"
        )
    return CacheReport(cache, lines)


def prune(*, all: bool = False, to: str | None = None) -> CacheReport:
    """Remove leftovers, and evict down to the cap or to a size. With `all`, all that is not in use."""
    try:
        limit = parse_size(to) if to else None
    except ValueError as error:
        raise UsageError(f"--to must be {error}, not {to!r}.") from error
    cache = _cache()
    before = _whole_size(cache)
    removed = cache.evict(down_to=-1 if all else limit)
    is_idle = cache.forget(older_than=0 if all else _DAYS_KEPT * 86400)
    # Another command may be building meanwhile.
    freed = size_text(max(before - _whole_size(cache), 0))
    lines = [
        f"Removed {counted(len(removed), 'environment')} and freed {freed}; {len(cache.entries())} left."
    ]
    if swept := sweep():
        lines.append(f"Removed {counted(swept, 'temporary folder')} of commands that were killed.")
    if not is_idle:
        lines.append(
            "Another command is using the cache, so all but environments was kept. Prune again after it."
        )
    return CacheReport(cache, lines)


def opened(
    specs: Sequence[str], flags: Mapping[str, Any], *, only_one: bool = False
) -> Generator[Environment, None, None]:
    """Each target's environment, which stays open until the next is asked for."""
    environments = Environments(settings_for(flags))
    environments.cache.hold()
    try:
        named = [environments.target(specs[0])] if only_one else environments.targets(specs)
        targets = [_equipped(target, environments, flags) for target in named]
        environments.announce(targets if targets[1:] else ())
        for target in targets:
            with environments.open(target) as environment:
                yield environment
    finally:
        environments.layers.clear()


def run(spec: str, command: Sequence[str], flags: Mapping[str, Any]) -> int:
    """The command's own exit status."""
    if not command:
        raise UsageError(f"Give a command, as in `mlcompat env run {spec} -- python -V`.")
    with contextlib.closing(opened([spec], flags, only_one=True)) as environments:
        environment = next(environments)
        try:
            status = subprocess.call(command, env=environment.variables(), pass_fds=environment.held)
        except OSError as error:
            raise UsageError(f"{command[0]} cannot be run in {spec}: {error.strerror}.") from error
    return status if status >= 0 else 128 - status


def _equipped(target: Target, environments: Environments, flags: Mapping[str, Any]) -> Target:
    target = target.needing((), cuda=flags["device"] == "cuda")
    project = named_root(flags["project"]) if flags.get("project") else None
    added = read_additions(
        flags["requirements"], environments, project=project, under_test=target.decided_packages
    )
    if target.takes_own_lock:
        added = with_own_lock(added, project, target.named_packages, environments)
    return replace(added.to(target), python=flags["python"] or target.python)


def _cache() -> Cache:
    settings = settings_for({})
    return Cache(settings.cache, settings.cache_size)


def _whole_size(cache: Cache) -> int:
    return cache.size() + sum(cache.other_sizes().values())
