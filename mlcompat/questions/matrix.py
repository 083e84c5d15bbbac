"""`matrix`: a profile as CI jobs. Each job is a shard, so a report can tell when one is missing."""

from __future__ import annotations

import contextlib
import io
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mlcompat import __version__
from mlcompat.cases import shards
from mlcompat.cases.cells import Cell
from mlcompat.cases.profiles import load_profile
from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.envs.committed import committed_lock
from mlcompat.envs.manager import Environments
from mlcompat.envs.python_axis import on_each_python, targets_for
from mlcompat.envs.ranges import MAX_TARGETS, range_in
from mlcompat.envs.request import request_for
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.recipes import known_packages
from mlcompat.model.targets import Target
from mlcompat.questions.asking import (
    DEVICES,
    Text,
    Texts,
    question,
    require_one_of,
    settings_for,
    several,
    silent,
    whole_number,
)
from mlcompat.questions.run import run_pytest
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.files import digest
from mlcompat.support.flags import PROFILES
from mlcompat.support.progress import Say
from mlcompat.support.settings import Settings
from mlcompat.support.tables import aligned


@dataclass(frozen=True)
class Matrix(Answer):
    """The jobs of a CI run."""

    verdict = Verdict.DONE

    jobs: Sequence[dict[str, Any]]
    #: A job's command, less its shard.
    command: Sequence[str]

    def sections(self) -> Iterable[Section]:
        rows = [[job["shard"], str(job["tests"] or "?"), job["target"]] for job in self.jobs]
        advice = f"Run one with: {shlex.join(self.command)} --shard=K/{len(self.jobs)}"
        return [Section("", [*aligned([["shard", "tests", "targets"], *rows]).splitlines(), advice])]

    def _json(self) -> object:
        return {"include": self.jobs}


@question
def matrix(
    targets: Texts = (),
    *,
    profile: str | None = None,
    pythons: Texts = (),
    test: bool = False,
    latest: bool = False,
    device: str | None = None,
    shards: int | None = None,
    index_url: Text | None = None,
    find_links: Texts = (),
    offline: bool = False,
    torch_backend: str | None = None,
    full_install: bool = False,
    progress: Say = silent,
) -> Matrix:
    """Split a profile, or some targets, into jobs for `mlcompat run` or `mlcompat test`."""
    settings, named, most = (
        settings_for(locals()),
        several(targets),
        shards and whole_number("--shards", shards),
    )
    require_one_of("--profile", profile, PROFILES)
    require_one_of("--device", device, DEVICES)
    chosen = _targets(named, profile, several(pythons), latest, Environments(settings, progress))
    selection = _selection(chosen, profile, device)
    if test or _has_no_cases(chosen, settings):
        return Matrix(_test_jobs(chosen, selection, most), ["mlcompat", "test", *selection])
    if chosen and not (named or profile):
        selection = _selection([*chosen, *_own_cases_targets(chosen, settings)], profile, device)
    return Matrix(_jobs(_collect(selection), selection, most), ["mlcompat", "run", *selection])


def _targets(
    named: Sequence[str],
    profile: str | None,
    pythons: Sequence[str],
    latest: bool,
    environments: Environments,
) -> list[Target]:
    """None for a profile. Ranges and `latest` are settled here, so that all jobs agree on it."""
    if named and profile:
        raise UsageError("--target and --profile both choose the releases. Give one of them.")
    specs = named or (() if profile else environments.settings.targets)
    targets = (
        targets_for(specs, pythons, environments)
        if not latest or any(map(range_in, specs))
        else list(map(parse_target, specs))
    )
    if latest or pythons:
        targets = targets or list(load_profile(profile or "default").targets)
    if latest:
        targets = environments.targets(
            f"{name}==latest" for target in targets for name in target.chosen_packages
        )
    return on_each_python(targets, pythons, environments)


def _selection(targets: list[Target], profile: str | None, device: str | None) -> list[str]:
    """A job's arguments, less the shard."""
    chosen = [f"--target={target}" for target in targets] or [f"--profile={profile or 'default'}"]
    return [*chosen, f"--device={device}"] if device else chosen


def _has_no_cases(targets: list[Target], settings: Settings) -> bool:
    has_built_in = any(target.version_of(package) for target in targets for package in known_packages())
    return bool(targets) and not has_built_in and not settings.cases.is_dir()


def _own_cases_targets(targets: list[Target], settings: Settings) -> list[Target]:
    """For own cases of other packages than those of `targets` in the settings.

    A job's --target drops them.
    """
    if not settings.cases.is_dir():
        return []
    cells = _collect([str(settings.cases), "--builtin"])
    others = [cell.target for cell in cells if not any(target.version_of(cell.package) for target in targets)]
    return list({str(target): target for target in others}.values())


def _test_jobs(targets: list[Target], selection: list[str], most: int | None) -> list[dict[str, Any]]:
    if not targets:
        raise UsageError(
            "Name the releases, as in --target torch==2.6.0, or as `targets` in [tool.mlcompat]."
        )
    count = min(len(targets), most or MAX_TARGETS, MAX_TARGETS)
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
    cells: list[Cell] = []
    problems: list[str] = []

    class Listener:
        def pytest_collectreport(self, report: Any) -> None:
            problems.extend([str(report.longrepr)] if report.failed else [])

        def pytest_collection_finish(self, session: Any) -> None:
            cells.extend(item.cell for item in session.items if hasattr(item, "cell"))

    quiet = ["--collect-only", "-qq", "--assert=plain", "-p", "no:cacheprovider", "--mlcompat-unprepared"]
    with contextlib.redirect_stdout(io.StringIO()):
        status = run_pytest([*quiet, *selection], Listener())
    if problems:
        raise UsageError(problems[0])
    if status or not cells:
        raise MlcompatError(f"No test was collected. See why with `mlcompat run {shlex.join(selection)}`.")
    return cells


def _jobs(cells: list[Cell], selection: list[str], most: int | None) -> list[dict[str, Any]]:
    costs = shards.costs(cells)
    count = min(len(costs), most or MAX_TARGETS, MAX_TARGETS)
    shard_of, jobs = shards.assign(costs, count), []
    for number in range(1, count + 1):
        own = [cell for cell in cells if shard_of[str(cell.target)] == number]
        targets = list(dict.fromkeys(str(cell.target) for cell in own))
        jobs.append(_job(targets, number, count, selection) | {"tests": len(own), "cache": _cache_key(own)})
    return jobs


def _cache_key(cells: list[Cell]) -> str:
    """Changes when the job needs other environments."""
    needed = {target for cell in cells for target in cell.targets}
    names = set()
    for target in needed:
        lock = committed_lock(request_for(target)) if target.managed else None
        names.add(digest(lock.digest if lock else [str(target), target.extras], target.cuda))
    # Two jobs may need the same environments, and a service refuses a second cache under one key.
    return digest(__version__, sorted(names), sorted({str(cell.target) for cell in cells}))
