"""What one pytest run works with: its settings, its targets and its runner."""

from __future__ import annotations

import math
import os
import uuid
from argparse import Namespace
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from mlcompat.cases import shards
from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection
from mlcompat.cases.profiles import load_profile
from mlcompat.cases.repeats import Repeater
from mlcompat.cases.verdict import judge
from mlcompat.engine.trials import Trials
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.labels import release_order
from mlcompat.model.outcome import FAILURES, Kind, Outcome
from mlcompat.model.results import Result
from mlcompat.model.targets import Target
from mlcompat.runner.devices import has_gpu, require_gpu
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import Display
from mlcompat.support.settings import load_settings

_PREFIX = "mlcompat_"


class Context:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        given = {key: value for key, value in vars(config.option).items() if key.startswith(_PREFIX)}
        self.options = Namespace(**{key.removeprefix(_PREFIX): value for key, value in given.items()})
        self.settings = load_settings(self.options, config.invocation_params.dir)
        worker_input = getattr(config, "workerinput", {})
        self.is_xdist_worker = hasattr(config, "workerinput")
        #: Of several xdist workers, one speaks for all.
        self.speaks = worker_input.get("workerid", "gw0") == "gw0"
        shared = worker_input.get("mlcompat", {})
        self.id = shared.get("id") or uuid.uuid4().hex
        self.shard = shards.parse_shard(self.options.shard or "1/1")
        #: Goes into each result, so that a report can tell what is missing.
        self.plan: dict[str, Any] = {}
        #: The target that runs after each one.
        self.following: dict[Target, Target] = {}
        # A copy, because pytest captures the real one while tests run.
        self._terminal = os.dup(2)
        config.add_cleanup(lambda: os.close(self._terminal))
        self._has_dots = self.is_xdist_worker
        bars = not self.is_xdist_worker
        self.say = Display(self._terminal, prefix="[mlcompat] ", bars=bars, end_line=self._end_line)
        self.writer = parse_target(self.options.writer) if self.options.writer else None
        self._settled: list[str] | None = shared.get("targets")
        if self.options.target and self.options.profile:
            raise UsageError("--target and --profile both choose the releases. Give one of them.")
        remote = any("popen" not in spec for spec in getattr(config.option, "tx", None) or ())
        if self.options.device == "cuda" and not remote and not config.option.collectonly:
            require_gpu()

    def select(self) -> None:
        """A step of its own, since it asks the index. A run that dies there must leave no earlier results."""
        self.selection = self._select(self._settled)

    def _select(self, settled: list[str] | None) -> Selection:
        options = self.options
        specs = options.target or (() if options.profile else self.settings.targets)
        if not specs:
            profile = load_profile(options.profile or "default")
            return Selection(profile.targets, options.device, profile)
        targets = list(map(parse_target, settled)) if settled else self.runner.environments.targets(specs)
        peers = [self.writer, *targets] if self.writer else []
        return Selection(targets, options.device, peers=peers, by_name=bool(options.test))

    def _end_line(self) -> None:
        """pytest's dots may have left their line open."""
        if self._has_dots:
            os.write(self._terminal, b"\n")
        # A worker cannot see the dots of the others.
        self._has_dots = self.is_xdist_worker

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_dots |= report.when == "call"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.say.hide()

    @cached_property
    def runner(self) -> Runner:
        runner = Runner(self.settings, self.say, self.id)
        self.config.add_cleanup(runner.close)
        return runner

    def selection_for(self, case: Case) -> Selection:
        """Without `--target`, the user's own case also runs on releases that its record measured."""
        package, profile = case.record.package, self.selection.profile
        if self.options.target or case.is_built_in or not case.source:
            return self.selection
        targets = [target for target in self.selection.targets if target.version_of(package)]
        if targets and not profile:
            return self.selection
        rows = case.record.measured
        measured = sorted({target for row in rows for target in row.targets}, key=release_order)
        failing = [t for t in measured if any(t in row.targets for row in rows if row.outcome in FAILURES)]
        if profile and profile.name == "full":
            specs = measured
        else:
            specs = failing[-1:] if targets else [*failing[-1:], *measured[-1:]]
        targets = list(dict.fromkeys([*targets, *map(parse_target, specs)]))
        return replace(
            self.selection, targets=targets or [self.runner.environments.target(f"{package}==latest")]
        )

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.runner)

    @cached_property
    def _repeater(self) -> Repeater:
        return Repeater(self.trials)

    def run(self, cell: Cell) -> tuple[Outcome, Result]:
        if outcome := self._why_not_on_gpu(cell):
            result = judge(cell, outcome, self.runner)
        else:
            following = self.following.pop(cell.target, None)
            if following and not self.is_xdist_worker and (self.options.device or not cell.target.cuda):
                self.runner.prefetch(cell.target, following)
            outcome, result = self._repeater.run(cell)
        plan = dict(self.plan)
        # It is long, and xdist would carry it with every result.
        self.plan.pop("contents", None)
        return outcome, replace(result, run=plan)

    def _why_not_on_gpu(self, cell: Cell) -> Outcome | None:
        """Where nobody asked for the GPU, a build that cannot use it is no error."""
        target = cell.target
        if not target.cuda or self.options.device:
            return None
        if target.managed and not self.settings.full_install and has_gpu():
            return Outcome(
                Kind.UNAVAILABLE, detail="It needs the CUDA packages. Pass --device cuda.", absent=True
            )
        obstacle = self.trials.gpu_obstacle(target, cell.package)
        return obstacle and replace(obstacle, absent=True)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # All workers must agree on what `latest` is.
        targets = [] if self.selection.profile else [str(target) for target in self.selection.targets]
        node.workerinput["mlcompat"] = {"id": self.id, "targets": targets}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from mlcompat.plugin.scheduling import scheduler

        own_targets = math.ceil(len(self.selection.targets) / self.shard[1])
        return scheduler(config, log, own_targets) if config.option.dist == "load" else None
