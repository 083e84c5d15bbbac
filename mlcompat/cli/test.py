"""`mlcompat test`: the project's own pytest suite on each target."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mlcompat.model.outcome import Kind
from mlcompat.support.errors import UsageError
from mlcompat.support.flags import (
    add_install_flags,
    add_project_flags,
    add_with_flag,
    install_flags,
    positive,
)
from mlcompat.support.progress import say

if TYPE_CHECKING:
    from mlcompat.model.results import Result
    from mlcompat.model.targets import Target
    from mlcompat.runner.runner import Runner
    from mlcompat.runner.suites import SuiteResults

#: As pytest's.
_NO_TESTS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [PYTEST ARGUMENTS] --target T... [options] [-- PYTEST ARGUMENTS]"
    add = parser.add_argument
    add("--target", metavar="T", action="append", help="such as torch==2.6.0; give one for each release")
    add_with_flag(add)
    add_project_flags(add)
    add("--results", metavar="FILE", type=Path, help="write the results as JSON Lines")
    add("--junit-xml", "--junitxml", metavar="FILE", type=Path, help="write them as JUnit XML")
    add("--shard", metavar="K/N", default="1/1", help="run the K-th of N parts, split by target")
    add("-n", "--numprocesses", metavar="N", type=_processes, default=1, help="run N processes at once")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--timeout", metavar="SECONDS", type=float, help="for each test (default: 120)")
    add_install_flags(add)
    parser.epilog = (
        "All other arguments, and all after --, go to pytest. Exit status: 0 nothing failed; "
        "1 a test failed; "
        "2 wrong use; 3 a target or a test could not be judged; 5 no test ran."
    )


def _processes(text: str) -> int:
    if text in ("auto", "logical"):
        return os.cpu_count() or 1
    return 1 if text == "0" else positive(text)


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases.shards import parse_shard
    from mlcompat.output.junit import junit_xml
    from mlcompat.output.places import JUNIT_XML, RESULTS, Backup, check_outputs, named_output
    from mlcompat.output.results_file import ResultsFile
    from mlcompat.runner.devices import require_gpu
    from mlcompat.runner.runner import Runner
    from mlcompat.support.settings import load_settings

    settings = load_settings(options, Path(options.project) if options.project else None)
    if not (options.target or settings.targets):
        raise UsageError(
            "Name the releases, as in --target torch==2.6.0, or as `targets` in [tool.mlcompat]."
        )
    shard = parse_shard(options.shard)
    if options.device == "cuda":
        require_gpu()
    results = named_output("--results", options.results, RESULTS)
    junit = named_output("--junit-xml", options.junit_xml, JUNIT_XML)
    # The tests may read any file that pytest's arguments name.
    words = [part for word in options.command for part in (word, word.partition("=")[2])]
    outputs = check_outputs([results, junit], filter(os.path.isfile, words))
    rows: list[Result] = []
    with contextlib.ExitStack() as stack:
        backup = stack.enter_context(contextlib.closing(Backup.of(outputs)))

        def keep(result: Result) -> None:
            rows.append(result)
            if file:
                file.add(result)

        try:
            for output in outputs:
                output.clear()
            file = stack.enter_context(contextlib.closing(ResultsFile(results))) if results else None
            runs = _test(options, shard, stack.enter_context(Runner(settings)), keep)
        except UsageError:
            if not rows:
                backup.restore()
            raise
        status = _exit_status(runs)
        if runs and all(run.refused or run.only_listed for run in runs):
            backup.restore()
            return status
        if file:
            file.end(status)
    if junit:
        junit.write([junit_xml(rows)])
    return status


def _test(
    options: argparse.Namespace, shard: tuple[int, int], runner: Runner, keep: Callable[[Result], None]
) -> list[SuiteResults]:
    """One run for each of the shard's targets."""
    from mlcompat.cases import shards
    from mlcompat.envs.projects import layout
    from mlcompat.envs.projects.additions import read_additions
    from mlcompat.model.outcome import Outcome
    from mlcompat.questions.test.comparison import TargetComparison
    from mlcompat.questions.test.rows import Commands, main_package, result_of
    from mlcompat.questions.test.run import Runs
    from mlcompat.support.files import digest
    from mlcompat.support.secrets import without_secrets

    number, count = shard
    cuda = options.device == "cuda"
    specs = options.target or runner.settings.targets
    everything = list(
        dict.fromkeys(runner.environments.target(spec).needing((), cuda=cuda) for spec in specs)
    )
    shard_of = shards.assign_evenly(map(str, everything), count)
    mine = [target for target in everything if shard_of[str(target)] == number]
    if not mine:
        say(f"Shard {number}/{count} has no target, since there are only {len(everything)}.")
        return []
    root = layout.chosen_root(options.project, no_project=options.no_project)
    project = None if options.no_project else root
    targets = [
        read_additions(
            options.extras, runner.environments, project=project, under_test=t.decided_packages
        ).to(t)
        for t in mine
    ]
    arguments = layout.from_root(options.command, root)
    flags = [f"--with={word}" for word in options.extras]
    flags += [f"--project={options.project}"] if options.project else []
    flags += ["--no-project"] if options.no_project else []
    flags += [f"--timeout={options.timeout:g}"] if options.timeout else []
    commands = Commands(root, arguments, [*flags, *install_flags(runner.settings, cuda=cuda)])
    # Only a target's own pytest knows how many tests it has, so the plan names the shards that must report.
    plan = {"shard": f"{number}/{count}", "planned": 0, "total": 0, "busy": sorted(set(shard_of.values()))}
    plan["plan"] = digest(sorted(shard_of), options.command, options.device)
    package = main_package(everything)

    def tested(target: Target, test: str, outcome: Outcome, results: SuiteResults) -> None:
        keep(result_of(test, outcome, target, package, runner, commands.rerun(target, test, results), plan))

    colour = ["--color=yes"] if sys.stdout.isatty() else []
    runs = Runs(runner, root, [*colour, *arguments], tested).run(targets, options.numprocesses)
    if not all(results.only_listed for results in runs.values()):
        print(f"\n{' mlcompat ':=^80}\n{without_secrets(TargetComparison(runs, commands).text())}")
    return list(runs.values())


def _exit_status(runs: list[SuiteResults]) -> int:
    outcomes = [outcome for results in runs for outcome in results.outcomes.values()]
    if runs and all(results.refused for results in runs):
        return UsageError.exit_status
    if any(outcome.failed and not outcome.excused for outcome in outcomes):
        return 1
    if all(results.is_empty for results in runs):
        return _NO_TESTS
    return 3 if any(outcome.kind == Kind.UNAVAILABLE for outcome in outcomes) else 0
