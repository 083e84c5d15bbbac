"""`bisect`: choose what is probed, and search releases, commits or both."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mlcompat.cases.catalogue import Case
from mlcompat.cases.recording import Recorder
from mlcompat.engine.sameness import Sameness
from mlcompat.engine.steps import releases_between
from mlcompat.engine.trials import Trials
from mlcompat.envs.git import Repository
from mlcompat.envs.projects.layout import named_root
from mlcompat.envs.projects.scripts import is_test_file
from mlcompat.envs.target_specs import on_python, parse_python
from mlcompat.model.results import CaseCommit
from mlcompat.model.targets import Target
from mlcompat.questions.asking import (
    Text,
    Texts,
    on_device,
    question,
    settings_for,
    several,
    silent,
    text_of,
    whole_number,
)
from mlcompat.questions.bisect import arguments
from mlcompat.questions.bisect.answer import BisectAnswer
from mlcompat.questions.bisect.bases import Clone
from mlcompat.questions.bisect.case_subject import CaseSubject
from mlcompat.questions.bisect.commits import CommitBisect
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.needs import Needs
from mlcompat.questions.bisect.probes import Prober
from mlcompat.questions.bisect.programs import Command, Script
from mlcompat.questions.bisect.search import check_ends, search_releases
from mlcompat.questions.bisect.suite_subject import SuiteSubject
from mlcompat.questions.bisect.whole import SubjectFor, judge_whole
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import Say
from mlcompat.support.settings import Settings


@question
def bisect(
    subject: Text | None = None,
    *,
    package: str | None = None,
    start: str | None = None,
    end: str | None = None,
    good: str | None = None,
    bad: str | None = None,
    command: Texts = (),
    repo: Text | None = None,
    paths: Texts = (),
    record: bool = False,
    all: bool = False,
    match: str | None = None,
    requirements: Texts = (),
    project: Text | None = None,
    no_project: bool = False,
    extras: Texts = (),
    groups: Texts = (),
    no_extras: Texts = (),
    no_groups: Texts = (),
    all_extras: bool = False,
    all_groups: bool = False,
    no_default_groups: bool = False,
    no_lock: bool = False,
    skips_fail: bool = False,
    repeat: int = 1,
    compare_output: bool = False,
    pre: bool = False,
    python: str | None = None,
    fresh: bool = False,
    timeout: float | None = None,
    writer: str | None = None,
    device: str = "auto",
    index_url: Text | None = None,
    find_links: Texts = (),
    offline: bool = False,
    torch_backend: str | None = None,
    full_install: bool = False,
    progress: Say = silent,
) -> BisectAnswer:
    """Name the release, and with `repo` the commit, at which a script, some tests or a case change.

    `start` and `end` are `--from` and `--to`. `command` is what follows `--`: the subject's arguments, or
    with no subject the command to run.
    """
    settings = settings_for(locals())
    (one, other), pattern = arguments.read_ends(start, end, good, bad), arguments.read_pattern(match)
    name, words = text_of(subject or ""), several(command)
    case = arguments.read_case(name, package, words, settings)
    # A case runs on the CPU unless the GPU is asked for, as its record does.
    if not (case and device == "auto"):
        settings = on_device(settings, device)
    if case and (compare_output or words):
        raise UsageError("A case takes no arguments and no --compare-output. Leave them out.")
    package = arguments.read_package(package, case)
    clone = arguments.read_repository(None if repo is None else text_of(repo), several(paths), record, case)
    if python and clone:
        raise UsageError("A search among commits takes the Python of its releases. Leave --python out.")
    root = named_root(text_of(project)) if project else None
    job = _Bisect(
        needs=Needs(package, several(requirements), root, no_project, clone.path if clone else None),
        start=one,
        end=other,
        start_is_good=bool(good),
        subject=name,
        case=case,
        arguments=words,
        paths=arguments.read_paths(several(paths), clone.path) if clone else (),
        every=all,
        match=pattern,
        pre=pre,
        python=parse_python(text_of(python)) if python else "",
        writer=writer,
        cuda=device == "cuda",
        skips_fail=skips_fail,
        repeat=whole_number("--repeat", repeat),
        compare_output=compare_output,
        fresh=fresh,
    )
    with Runner(settings, progress) as runner:
        answer = job.answer(clone, Trials(runner))
    if case and record:
        diff = _record_commits(answer, case, settings)
        progress(diff or "No new commit broke or fixed the case, so its record is as it was.")
    return answer


def _record_commits(findings: BisectAnswer, case: Case, settings: Settings) -> str:
    """Write the commits that broke or fixed the case into its record. Returns the record's diff."""
    recorder = Recorder(settings)
    for boundary in findings.boundaries:
        culprit = boundary.culprit
        if culprit and boundary.change != "changed":
            found = culprit.revision
            commit = CaseCommit(
                boundary.change, found.hash, found.subject, found.day, culprit.source, culprit.ran
            )
            recorder.keep_commit(case, commit)
    return recorder.diff().rstrip()


@dataclass(frozen=True, kw_only=True)
class _Bisect:
    """What is asked for. Fields with no comment are the flags of the same names."""

    needs: Needs
    #: The ends, as they were typed. With no `end`, it is the latest release, or HEAD after a commit.
    start: str
    end: str | None
    start_is_good: bool
    #: A path or a case's name, perhaps with `::TEST`. Empty for a command.
    subject: str
    #: The case that `subject` names, if it names one.
    case: Case | None
    arguments: list[str]
    #: From the top of the repository.
    paths: Sequence[str]
    every: bool
    match: re.Pattern[str] | None
    pre: bool
    python: str
    writer: str | None
    cuda: bool
    skips_fail: bool
    repeat: int
    compare_output: bool
    fresh: bool

    def answer(self, clone: Repository | None, trials: Trials) -> BisectAnswer:
        def search(subject_for: SubjectFor) -> BisectAnswer:
            if clone:
                return self._among_commits(clone, subject_for, trials)
            return self._among_releases(subject_for, trials)[0]

        make = partial(self._subject_for, trials.runner)
        return judge_whole(search, make, trials, Sameness(self.match), every=self.every)

    def _among_releases(self, subject_for: SubjectFor, trials: Trials) -> tuple[BisectAnswer, Followed]:
        package, index = self.needs.package, trials.runner.environments.index
        line = releases_between(
            index, package, self.start, self.end or "latest", pre=self.pre, cuda=self.cuda
        )
        if self.python:
            line = [replace(step, target=on_python(step.target, self.python)) for step in line]
        check_ends(package, line)
        subject = subject_for([line[0].target, line[-1].target])
        good = index.get(package, self.start).version if self.start_is_good else None
        prober = self._prober_for(trials, subject)
        if self.fresh:
            prober.journal.clear()
        return search_releases(prober, Goal(line, self.every, Sameness(self.match), good)), subject

    def _among_commits(self, repository: Repository, subject_for: SubjectFor, trials: Trials) -> BisectAnswer:
        """Given versions, it finds the two releases first, and then the commit."""
        clone = Clone(repository, self.needs.package, trials.runner.environments, self.cuda)
        prober_for = partial(self._prober_for, trials)
        search = CommitBisect(clone, subject_for, prober_for, self.paths, self.match, self.fresh)
        if clone.release_named(self.start) and clone.release_named(self.end or "latest"):
            releases, subject = self._among_releases(subject_for, trials)
            return replace(search, subject_for=lambda ends: subject).below(
                releases, has_good_end=self.start_is_good
            )
        start, end = clone.commit_named(self.start), clone.commit_named(self.end or "HEAD")
        return search.between(start, end, every=self.every, good=start.hash if self.start_is_good else None)

    def _subject_for(self, runner: Runner, ends: list[Target]) -> Followed:
        needs, words = self.needs, self.arguments
        name, _, test = self.subject.partition("::")
        if self.case:
            return CaseSubject(self.case, test, self.writer, ends, needs.words, runner)
        if not name:
            # pytest's exit status would call a test good that was skipped.
            for_pytest = arguments.pytest_arguments(words)
            if for_pytest is None or self.compare_output:
                return Command(words, needs, runner)
            return SuiteSubject("", for_pytest, needs, runner, skips_fail=self.skips_fail)
        if test or os.path.isdir(name) or is_test_file(Path(name)):
            return SuiteSubject(self.subject, words, needs, runner, skips_fail=self.skips_fail)
        return Script(Path(name), words, needs, runner)

    def _prober_for(self, trials: Trials, subject: Followed) -> Prober:
        return Prober(trials, subject, self.needs.package, self.repeat, self.compare_output, self.match)
