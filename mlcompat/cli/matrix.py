"""`mlcompat matrix`: a profile as CI jobs. Each job is a shard, so a report can tell when one is missing."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import shlex
from typing import TYPE_CHECKING, Any

from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.flags import PROFILES, add_install_flags, positive

if TYPE_CHECKING:
    from mlcompat.cases.cells import Cell
    from mlcompat.model.targets import Target
    from mlcompat.support.settings import Settings

#: GitHub's limit for one matrix.
_MAX_JOBS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", choices=PROFILES, help="a list of releases (default: default)")
    add("--target", metavar="T", action="append", help="these releases instead; may be repeated")
    add("--test", action="store_true", help="jobs for `mlcompat test`, which runs your project's own tests")
    add("--latest", action="store_true", help="the newest release of each of its packages; asks the index")
    add("--device", choices=("cpu", "cuda"), help="only this device's tests")
    add("--shards", metavar="N", type=positive, help="at most N jobs (default: one for each target)")
    add("--json", action="store_true", help="print a GitHub Actions matrix")
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.support.settings import load_settings
    from mlcompat.support.tables import aligned

    settings = load_settings(options)
    targets = _targets(options, settings)
    selection = _selection(targets, options)
    command = "test" if options.test or _has_no_cases(targets, settings) else "run"
    if command == "test":
        jobs = _test_jobs(targets, selection, options.shards)
    else:
        if targets and not options.target:
            selection = _selection([*targets, *_own_cases_targets(targets, options, settings)], options)
        jobs = _jobs(_collect(selection), selection, options.shards)
    if options.json:
        print(json.dumps({"include": jobs}))
    else:
        lines = [[job["shard"], str(job["tests"] or "?"), job["target"]] for job in jobs]
        print(aligned([["shard", "tests", "targets"], *lines]))
        print(f"Run one with: {shlex.join(['mlcompat', command, *selection])} --shard=K/{len(jobs)}")
    return 0


def _targets(options: argparse.Namespace, settings: Settings) -> list[Target]:
    """None for a profile. `latest` is settled here, so that all jobs agree on it."""
    from mlcompat.cases.profiles import load_profile
    from mlcompat.envs.manager import Environments
    from mlcompat.envs.target_specs import parse_target

    if options.target and options.profile:
        raise UsageError("--target and --profile both choose the releases. Give one of them.")
    specs = options.target or (() if options.profile else settings.targets)
    if options.latest:
        targets = list(map(parse_target, specs)) or load_profile(options.profile or "default").targets
        specs = [f"{package}==latest" for target in targets for package in target.chosen_packages]
    environments = Environments(settings)
    return list(dict.fromkeys(map(environments.target, specs)))


def _selection(targets: list[Target], options: argparse.Namespace) -> list[str]:
    """A job's arguments, less the shard."""
    chosen = [f"--target={target}" for target in targets] or [f"--profile={options.profile or 'default'}"]
    return [*chosen, f"--device={options.device}"] if options.device else chosen


def _has_no_cases(targets: list[Target], settings: Settings) -> bool:
    from mlcompat.model.recipes import known_packages

    has_built_in = any(target.version_of(package) for target in targets for package in known_packages())
    return bool(targets) and not has_built_in and not settings.cases.is_dir()


def _own_cases_targets(
    targets: list[Target], options: argparse.Namespace, settings: Settings
) -> list[Target]:
    """For own cases of other packages than those of `targets` in the settings.

    A job's --target drops them.
    """
    if not settings.cases.is_dir() or options.profile:
        return []
    cells = _collect([str(settings.cases), "--builtin"])
    others = [cell.target for cell in cells if not any(target.version_of(cell.package) for target in targets)]
    return list({str(target): target for target in others}.values())


def _test_jobs(targets: list[Target], selection: list[str], most: int | None) -> list[dict[str, Any]]:
    from mlcompat import __version__
    from mlcompat.cases import shards
    from mlcompat.support.files import digest

    if not targets:
        raise UsageError(
            "Name the releases, as in --target torch==2.6.0, or as `targets` in [tool.mlcompat]."
        )
    count = min(len(targets), most or _MAX_JOBS, _MAX_JOBS)
    shard_of = shards.assign_evenly(map(str, targets), count)
    jobs = []
    for number in range(1, count + 1):
        own = [str(target) for target in targets if shard_of[str(target)] == number]
        jobs.append(_job(own, number, count, selection) | {"tests": None, "cache": digest(__version__, own)})
    return jobs


def _job(targets: list[str], number: int, count: int, selection: list[str]) -> dict[str, Any]:
    shard = f"{number}/{count}"
    return {"target": " ".join(targets), "shard": shard, "args": shlex.join([*selection, f"--shard={shard}"])}


def _collect(selection: list[str]) -> list[Cell]:
    """Ask pytest itself, so that the matrix and the run cannot disagree."""
    from mlcompat.cli import run
    from mlcompat.plugin.nodes import CellItem

    cells: list[Cell] = []
    problems: list[str] = []

    class Listener:
        def pytest_collectreport(self, report: Any) -> None:
            problems.extend([str(report.longrepr)] if report.failed else [])

        def pytest_collection_finish(self, session: Any) -> None:
            cells.extend(item.cell for item in session.items if isinstance(item, CellItem))

    quiet = ["--collect-only", "-qq", "--assert=plain", "-p", "no:cacheprovider", "--mlcompat-unprepared"]
    with contextlib.redirect_stdout(io.StringIO()):
        status = run.main([*quiet, *selection], Listener())
    if problems:
        raise UsageError(problems[0])
    if status or not cells:
        raise MlcompatError(f"No test was collected. See why with `mlcompat run {shlex.join(selection)}`.")
    return cells


def _jobs(cells: list[Cell], selection: list[str], most: int | None) -> list[dict[str, Any]]:
    from mlcompat.cases import shards

    costs = shards.costs(cells)
    count = min(len(costs), most or _MAX_JOBS, _MAX_JOBS)
    shard_of, jobs = shards.assign(costs, count), []
    for number in range(1, count + 1):
        own = [cell for cell in cells if shard_of[str(cell.target)] == number]
        targets = list(dict.fromkeys(str(cell.target) for cell in own))
        jobs.append(_job(targets, number, count, selection) | {"tests": len(own), "cache": _cache_key(own)})
    return jobs


def _cache_key(cells: list[Cell]) -> str:
    """Changes when the job needs other environments."""
    from mlcompat import __version__
    from mlcompat.envs.committed import committed_lock
    from mlcompat.envs.request import request_for
    from mlcompat.support.files import digest

    needed = {target for cell in cells for target in cell.targets}
    names = set()
    for target in needed:
        lock = committed_lock(request_for(target)) if target.managed else None
        names.add(digest(lock.digest if lock else [str(target), target.extras], target.cuda))
    # Two jobs may need the same environments, and a service refuses a second cache under one key.
    return digest(__version__, sorted(names), sorted({str(cell.target) for cell in cells}))
