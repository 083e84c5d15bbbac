"""`mlcompat env list | build | run | prune`."""

from __future__ import annotations

import argparse
import subprocess
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from mlcompat.support.errors import UsageError
from mlcompat.support.flags import add_install_flags, add_with_flag
from mlcompat.support.progress import size_text
from mlcompat.support.wording import counted

if TYPE_CHECKING:
    from mlcompat.envs.cache import Cache
    from mlcompat.envs.manager import Environments
    from mlcompat.model.targets import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    jobs = parser.add_subparsers(metavar="JOB", required=True)
    jobs.add_parser("list", help="show the cached environments").set_defaults(job=_list)
    build = jobs.add_parser("build", help="build environments, and print each one's Python")
    build.add_argument("targets", metavar="TARGET", nargs="+")
    build.set_defaults(job=_build)
    run = jobs.add_parser("run", help="run a command in one", usage="%(prog)s TARGET [options] -- COMMAND")
    run.add_argument("target", metavar="TARGET")
    run.set_defaults(job=_run)
    for job in (build, run):
        add_with_flag(job.add_argument)
        job.add_argument("--project", metavar="DIR", help="add this project and what its tests need")
        job.add_argument("--python", metavar="RANGE", type=_python_range, default="", help="such as '>=3.10'")
        job.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
        add_install_flags(job.add_argument)
    prune = jobs.add_parser("prune", help="remove leftovers, and evict down to the cap")
    size = prune.add_mutually_exclusive_group()
    size.add_argument("--all", action="store_true", help="remove everything that is not in use")
    size.add_argument("--to", metavar="SIZE", help="evict down to this size, such as 10GB")
    prune.set_defaults(job=_prune)


def main(options: argparse.Namespace) -> int:
    from mlcompat.envs.manager import Environments
    from mlcompat.support.settings import load_settings

    environments = Environments(load_settings(options))
    try:
        return int(options.job(environments, options))
    finally:
        environments.layers.clear()


def _python_range(text: str) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return str(SpecifierSet(f"=={text}.*" if text[:1].isdigit() else text))
    except InvalidSpecifier as error:
        raise argparse.ArgumentTypeError(
            f"it takes 3.11 or a range such as '>=3.10', not {text!r}"
        ) from error


def _target(environments: Environments, spec: str, options: argparse.Namespace) -> Target:
    from mlcompat.envs.projects.additions import read_additions
    from mlcompat.envs.projects.layout import named_root

    environments.cache.hold()
    target = environments.target(spec).needing((), cuda=options.device == "cuda")
    project = named_root(options.project) if options.project else None
    added = read_additions(options.extras, environments, project=project, under_test=target.decided_packages)
    target = added.to(target)
    return replace(target, python=options.python or target.python)


def _list(environments: Environments, options: argparse.Namespace) -> int:
    from mlcompat.support.tables import aligned

    cache, rows = environments.cache, []
    for entry in reversed(cache.entries()):
        if entry.built:
            size = size_text(entry.own_size + sum(map(cache.wheel_size, entry.wheels)))
            used = f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}"
            if cache.in_use(entry):
                used = "in use"
            kind = "lean" if entry.built["lean"] else "full"
            rows.append([entry.built["target"], entry.built["python"], kind, size, used])
    if rows:
        print(aligned([["target", "python", "install", "size", "last used"], *rows]))
    total = f"{size_text(cache.size())} of {size_text(cache.cap)}"
    print(f"{counted(len(rows), 'environment')} in {cache.root}: {total}, counting shared wheels once")
    if others := cache.other_sizes():
        sizes = ", ".join(f"{folder.label} {size_text(size)}" for folder, size in others.items())
        print(f"Outside the cap: {sizes}")
    _name_foreign(cache)
    return 0


def _build(environments: Environments, options: argparse.Namespace) -> int:
    targets = [_target(environments, spec, options) for spec in options.targets]
    environments.announce(targets)
    for target in targets:
        with environments.open(target) as environment:
            print(environment.python, flush=True)
    return 0


def _run(environments: Environments, options: argparse.Namespace) -> int:
    if not options.command:
        raise UsageError(f"Give a command, as in `mlcompat env run {options.target} -- python -V`.")
    target = _target(environments, options.target, options)
    with environments.open(target) as environment:
        try:
            status = subprocess.call(options.command, env=environment.variables(), pass_fds=environment.held)
        except OSError as error:
            raise UsageError(f"{options.command[0]} cannot be run in {target}: {error.strerror}.") from error
    return status if status >= 0 else 128 - status


def _prune(environments: Environments, options: argparse.Namespace) -> int:
    from mlcompat.support.settings import parse_size

    try:
        limit = parse_size(options.to) if options.to else None
    except ValueError as error:
        raise UsageError(f"--to must be {error}, not {options.to!r}.") from error
    if options.all:
        limit = -1
    cache = environments.cache
    before = _whole_size(cache)
    removed = cache.evict(down_to=limit)
    is_idle = cache.forget(older_than=0 if options.all else 30 * 86400)
    kept = len(cache.entries())
    # Another command may be building meanwhile.
    freed = size_text(max(before - _whole_size(cache), 0))
    print(f"Removed {counted(len(removed), 'environment')} and freed {freed}; {kept} left.")
    if not is_idle:
        print("Another command is using the cache, so all but environments was kept. Prune again after it.")
    _name_foreign(cache)
    return 0


def _whole_size(cache: Cache) -> int:
    return cache.size() + sum(cache.other_sizes().values())


def _name_foreign(cache: Cache) -> None:
    if names := [str(path.relative_to(cache.root)) for path in cache.foreign()]:
        more = f", and {len(names) - 5} more" if len(names) > 5 else ""
        print(f"Not mlcompat's, so never counted or removed: {', '.join(map(repr, names[:5]))}{more}")
