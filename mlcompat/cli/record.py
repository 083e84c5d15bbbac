"""`mlcompat record`: measure cases, and write what was measured into their records."""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from mlcompat.support.errors import UsageError
from mlcompat.support.flags import PROFILES, add_install_flags, positive
from mlcompat.support.progress import say

if TYPE_CHECKING:
    from mlcompat.cases.catalogue import Case
    from mlcompat.cases.recording import Recorder
    from mlcompat.engine.steps import Step
    from mlcompat.runner.runner import Runner
    from mlcompat.support.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cases",
        metavar="CASE",
        nargs="*",
        help="a name, FOLDER/NAME or a path; CASE::TEST for some tests only",
    )
    add("--all", action="store_true", help="every case in the project's own folder")
    add("--target", metavar="T", action="append", default=[], help="measure exactly this, with no search")
    add("--profile", choices=PROFILES, help="measure exactly this profile, with no search")
    add("--from", dest="start", metavar="V", help="find the boundaries from this release")
    add("--to", dest="end", metavar="V", help="up to this one (default: latest)")
    add("--every", action="store_true", help="run every release in the range, not only those that narrow it")
    add("--pre", action="store_true", help="include pre-releases")
    add(
        "--results",
        metavar="FILE",
        action="append",
        type=Path,
        help="take the measurements from a results file",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add(
        "--repeat", metavar="N", type=positive, default=1, help="run each test N times, and keep every result"
    )
    add("--add", action="store_true", help="keep earlier results beside the new ones (undefined behaviour)")
    add("--reset", action="store_true", help="forget the earlier measurements")
    add("--dry-run", action="store_true", help="show the diff and write nothing")
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases.recording import Recorder
    from mlcompat.support.settings import load_settings
    from mlcompat.support.wording import counted

    modes = [options.target, options.profile, options.results, options.start or options.end or options.every]
    if sum(map(bool, modes)) > 1:
        raise UsageError(
            "--target, --profile, --results and --from each choose what is measured. Give one of them."
        )
    settings = load_settings(options)
    cases, tests = _cases(options, settings)
    recorder = Recorder(settings, reset=options.reset, add=options.add, dry_run=options.dry_run)
    obtain = _take if options.results else _measure
    try:
        problems, measured = obtain(cases, tests, recorder, options, settings)
    finally:
        print(recorder.diff(), end="")
    problems += recorder.doubts()
    for problem in problems:
        say(f"not recorded: {problem}")
    if not measured:
        say("Nothing could be measured, so nothing was recorded.")
        return 3
    verb = "would change" if options.dry_run else "changed"
    say(f"{counted(measured, 'result')}; {counted(len(recorder.changed()), 'record')} {verb}.")
    return 3 if problems else 0


def _cases(options: argparse.Namespace, settings: Settings) -> tuple[list[Case], list[str]]:
    from mlcompat.cases import environments_file
    from mlcompat.cases.catalogue import case_paths, find_cases, load_case
    from mlcompat.support.files import read_text
    from mlcompat.support.paths import SUITES

    if not (options.cases or options.all or options.results):
        raise UsageError("Name a case, or give --all or --results.")
    words = [word.partition("::") for word in options.cases]
    if len({test for _, _, test in words}) > 1:
        raise UsageError("CASE::TEST applies to all the cases of a command. Record this one by itself.")
    cases = [case for name, _, _ in words for case in find_cases(name, settings, reset=options.reset)]
    if not words:
        home = SUITES if settings.cases.is_relative_to(SUITES) else settings.cases
        own = [path for path in case_paths(settings) if path.is_relative_to(home)]
        cases = [load_case(path, settings, reset=options.reset) for path in own]
    for case in cases:
        if "site-packages" in case.path.parts and not options.dry_run:
            raise UsageError(
                f"{case.address} is built in. Record it in a checkout of mlcompat, or use --dry-run."
            )
        for function, line in case.source.unfilled.items() if case.source else ():
            raise UsageError(f"{case.path}:{line}: {function} is not filled in yet. Write it first.")
    # The recorder would refuse a file of the user's with this name too, but only after the measuring.
    for shared in filter(Path.exists, {case.home / environments_file.NAME for case in cases}):
        environments_file.parse_environments(shared, read_text(shared))
    return list({case.path: case for case in cases}.values()), [test or "*" for _, _, test in words] or ["*"]


def _take(
    cases: list[Case], tests: list[str], recorder: Recorder, options: argparse.Namespace, settings: Settings
) -> tuple[list[str], int]:
    from mlcompat.cases.record import matches
    from mlcompat.model.outcome import MEASURABLE
    from mlcompat.model.results import read_results

    by_id, found, problems = {case.id: case for case in cases}, defaultdict(list), set()
    for result in (result for path in options.results for result in read_results(path, say)):
        file, _, name = result.test.partition("::")
        if result.run.get("problem"):
            problems.add(f"{result.test}: {result.message}")
        elif file in by_id and matches(name, tests):
            if not by_id[file].has_test(name):
                problems.add(f"{result.test} no longer exists")
            elif result.outcome in MEASURABLE:
                found[by_id[file]].append(result)
            elif not result.expected:
                problems.add(f"{result.target}: {result.message}")
    recorder.keep_all(found)
    return sorted(problems), sum(map(len, found.values()))


def _measure(
    cases: list[Case], tests: list[str], recorder: Recorder, options: argparse.Namespace, settings: Settings
) -> tuple[list[str], int]:
    from mlcompat.cases.cells import Selection
    from mlcompat.cases.profiles import load_profile
    from mlcompat.questions.sweep import Sweep
    from mlcompat.runner.devices import require_gpu
    from mlcompat.runner.runner import Runner

    if options.device == "cuda":
        require_gpu()
    with Runner(settings) as runner:
        sweep = Sweep(runner, recorder.keep, options.device, options.repeat, tests)
        if options.profile:
            profile = load_profile(options.profile)
            sweep.visit(cases, Selection(profile.targets, options.device, profile))
        elif options.target:
            sweep.visit(
                cases, Selection([runner.environments.target(t) for t in options.target], options.device)
            )
        else:
            by_package = defaultdict(list)
            for case in cases:
                by_package[case.record.package].append(case)
            # Any package's range may be refused, so all are read before the first record is written.
            searches = [(some, *_range(runner, some, options)) for some in by_package.values()]
            for some, line, start in searches:
                sweep.narrow(some, line, start, trust=not options.reset)
    return list(sweep.problems), sweep.measured


def _range(runner: Runner, cases: list[Case], options: argparse.Namespace) -> tuple[list[Step], list[int]]:
    """The releases to search for cases of one package, and the positions among them to measure first."""
    from packaging.version import Version

    from mlcompat.cases.profiles import load_profile
    from mlcompat.engine.steps import releases_between
    from mlcompat.model.labels import versions_in

    package = cases[0].record.package
    if not package:
        raise UsageError(
            f"{cases[0].address} is a conformance suite, which is not searched. Give --profile or --target."
        )
    profiled = [version for t in load_profile("full").targets if (version := t.version_of(package))]
    recorded = [
        versions_in(t).get(package) for case in cases for row in case.record.measured for t in row.targets
    ]
    known = [*map(Version, profiled), *filter(None, recorded)]
    if not known and not options.start:
        raise UsageError(
            f"Nothing says which releases of {package} matter. Give --from V, or --target {package}==V."
        )
    index = runner.environments.index
    start_version, end_version = options.start or str(min(known)), options.end or "latest"
    line = releases_between(index, package, start_version, end_version, pre=options.pre)
    # The profile's releases are measured too, so that a run of it rests on no inference.
    always = (line[0].label, line[-1].label, *profiled)
    start = [position for position, step in enumerate(line) if options.every or step.label in always]
    return line, start
