"""`record`: measure cases, and write what was measured into their records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from mlcompat.cases import environments_file
from mlcompat.cases.catalogue import Case, case_paths, find_cases, load_case
from mlcompat.cases.cells import Selection
from mlcompat.cases.profiles import load_profile
from mlcompat.cases.record import matches
from mlcompat.cases.recording import Recorder
from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.engine.steps import Step, releases_between
from mlcompat.engine.trials import Trials
from mlcompat.model.labels import versions_in
from mlcompat.model.outcome import MEASURABLE
from mlcompat.model.results import read_results
from mlcompat.questions.asking import (
    Text,
    Texts,
    question,
    require_one_of,
    settings_for,
    several,
    silent,
    wants_cuda,
    whole_number,
)
from mlcompat.questions.record.sweep import Sweep
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError
from mlcompat.support.files import read_text
from mlcompat.support.flags import PROFILES
from mlcompat.support.paths import SUITES
from mlcompat.support.progress import Say
from mlcompat.support.settings import Settings
from mlcompat.support.wording import counted


@dataclass(frozen=True)
class RecordAnswer(Answer):
    """What was measured, and how the records changed."""

    #: How many results were taken, and how many records they change.
    measured: int
    changed: int
    diff: str
    #: What was not recorded, each with its reason.
    problems: Sequence[str]
    dry_run: bool

    @property
    def verdict(self) -> Verdict:
        """`done`, or `unknown` where something or all could not be recorded."""
        return Verdict.DONE if self.measured and not self.problems else Verdict.UNKNOWN

    @property
    def headline(self) -> str:
        if not self.measured:
            return "Nothing could be measured, so nothing was recorded."
        verb = "would change" if self.dry_run else "changed"
        return f"{counted(self.measured, 'result')}; {counted(self.changed, 'record')} {verb}."

    def sections(self) -> Iterable[Section]:
        problems = [f"not recorded: {problem}" for problem in self.problems]
        return [Section("", self.diff.splitlines()), Section("", problems)]

    def _json(self) -> object:
        return {"verdict": self.verdict, **vars(self)}


@question
def record(
    cases: Texts = (),
    *,
    all: bool = False,
    targets: Texts = (),
    profile: str | None = None,
    start: str | None = None,
    end: str | None = None,
    every: bool = False,
    pre: bool = False,
    results: Texts = (),
    device: str = "cpu",
    repeat: int = 1,
    add: bool = False,
    reset: bool = False,
    dry_run: bool = False,
    index_url: Text | None = None,
    find_links: Texts = (),
    offline: bool = False,
    torch_backend: str | None = None,
    full_install: bool = False,
    progress: Say = silent,
    show_diff: Say = silent,
) -> RecordAnswer:
    """Measure cases on real releases, or take their `results` from files, and write their records.

    `start` and `end` are `--from` and `--to`. `show_diff` is given the records' diff, also after an error.
    """
    settings, names, specs, files = settings_for(locals()), several(cases), several(targets), several(results)
    if sum(map(bool, [specs, profile, files, start or end or every])) > 1:
        raise UsageError(
            "--target, --profile, --results and --from each choose what is measured. Give one of them."
        )
    require_one_of("--profile", profile, PROFILES)
    if not (names or all or files):
        raise UsageError("Name a case, or give --all or --results.")
    chosen, tests = _cases(names, settings, reset=reset, dry_run=dry_run)
    recorder = Recorder(settings, reset=reset, add=add, dry_run=dry_run)

    def measure(runner: Runner) -> tuple[list[str], int]:
        sweep = Sweep(Trials(runner), recorder.keep, device, whole_number("--repeat", repeat), tests)
        if profile:
            releases = load_profile(profile)
            sweep.visit(chosen, Selection(releases.targets, device, releases))
        elif specs:
            sweep.visit(chosen, Selection(runner.environments.targets(specs), device))
        else:
            by_package = defaultdict(list)
            for case in chosen:
                by_package[case.record.package].append(case)
            # Any package's range may be refused, so all are read before the first record is written.
            ranges = [_range(runner, some, start, end, pre=pre, every=every) for some in by_package.values()]
            for some, (line, first) in zip(by_package.values(), ranges, strict=True):
                sweep.narrow(some, line, first, trust=not reset)
        return list(sweep.problems), sweep.measured

    try:
        if files:
            problems, measured = _take(chosen, tests, recorder, list(map(Path, files)), progress)
        else:
            wants_cuda(device)
            with Runner(settings, progress) as runner:
                problems, measured = measure(runner)
    finally:
        show_diff(recorder.diff())
    return RecordAnswer(
        measured, len(recorder.changed()), recorder.diff(), [*problems, *recorder.doubts()], dry_run
    )


def _cases(
    names: Sequence[str], settings: Settings, *, reset: bool, dry_run: bool
) -> tuple[list[Case], list[str]]:
    words = [word.partition("::") for word in names]
    if len({test for _, _, test in words}) > 1:
        raise UsageError("CASE::TEST applies to all the cases of a command. Record this one by itself.")
    cases = [case for name, _, _ in words for case in find_cases(name, settings, reset=reset)]
    if not words:
        home = SUITES if settings.cases.is_relative_to(SUITES) else settings.cases
        own = [path for path in case_paths(settings) if path.is_relative_to(home)]
        cases = [load_case(path, settings, reset=reset) for path in own]
    for case in cases:
        if "site-packages" in case.path.parts and not dry_run:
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
    cases: list[Case], tests: list[str], recorder: Recorder, results: Sequence[Path], say: Say
) -> tuple[list[str], int]:
    by_id, found, problems = {case.id: case for case in cases}, defaultdict(list), set()
    for result in (result for path in results for result in read_results(path, say)):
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


def _range(
    runner: Runner, cases: list[Case], start: str | None, end: str | None, *, pre: bool, every: bool
) -> tuple[list[Step], list[int]]:
    """The releases to search for cases of one package, and the positions among them to measure first."""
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
    if not known and not start:
        raise UsageError(
            f"Nothing says which releases of {package} matter. Give --from V, or --target {package}==V."
        )
    index = runner.environments.index
    start_version, end_version = start or str(min(known)), end or "latest"
    line = releases_between(index, package, start_version, end_version, pre=pre)
    # The profile's releases are measured too, so that a run of it rests on no inference.
    always = (line[0].label, line[-1].label, *profiled)
    first = [position for position, step in enumerate(line) if every or step.label in always]
    return line, first
