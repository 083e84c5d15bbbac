"""One run of `mlcompat bisect`: choose what is probed, and search releases, commits or both."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.cases.catalogue import Case
from mlcompat.cases.recording import Recorder
from mlcompat.engine.steps import releases_between
from mlcompat.envs.git import Repository
from mlcompat.envs.projects.scripts import is_test_file
from mlcompat.model.results import CaseCommit
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.bases import Clone
from mlcompat.questions.bisect.case_subject import case_subject
from mlcompat.questions.bisect.commits import CommitBisect
from mlcompat.questions.bisect.engine import bisect, check_ends
from mlcompat.questions.bisect.findings import Findings
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober
from mlcompat.questions.bisect.programs import Command, Script
from mlcompat.questions.bisect.subject import Subject
from mlcompat.questions.bisect.suite_subject import SuiteSubject
from mlcompat.questions.bisect.workplace import Needs
from mlcompat.runner.runner import Runner
from mlcompat.support.progress import say
from mlcompat.support.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asks for. Fields with no comment are the flags of the same names."""

    package: str
    #: The ends, as they were typed. With no `end`, it is the latest release, or HEAD after a commit.
    start: str
    end: str | None
    start_is_good: bool
    #: A path or a case's name, perhaps with `::TEST`. Empty for a command.
    subject: str
    #: The case that `subject` names, if it names one.
    case: Case | None
    #: What follows `--`: the subject's arguments, or the command.
    arguments: list[str]
    #: None for a search among releases alone.
    repository: Repository | None
    #: From the top of the repository.
    paths: Sequence[str]
    #: `--all`.
    every: bool
    #: `--with`.
    extras: list[str]
    match: re.Pattern[str] | None
    pre: bool
    project: Path | None
    no_project: bool
    writer: str | None
    cuda: bool
    skips_fail: bool
    repeat: int
    compare_output: bool
    fresh: bool


def run_bisect(request: Request, runner: Runner) -> Findings:
    """Given versions and a repository, it finds the two releases first, and then the commit."""
    job = _Job(request, runner)
    if request.repository:
        return job.among_commits(request.repository)
    findings, _ = job.among_releases()
    return findings


def record_commits(findings: Findings, case: Case, settings: Settings) -> str:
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


@dataclass(frozen=True)
class _Job:
    request: Request
    runner: Runner

    def among_releases(self) -> tuple[Findings, Subject]:
        request, index = self.request, self.runner.environments.index
        line = releases_between(
            index, request.package, request.start, request.end or "latest", pre=request.pre, cuda=request.cuda
        )
        check_ends(request.package, line)
        subject = self._subject_for([line[0].target, line[-1].target])
        good = index.get(request.package, request.start).version if request.start_is_good else None
        return bisect(self._prober_for(subject), Goal(line, request.every, request.match, good)), subject

    def among_commits(self, repository: Repository) -> Findings:
        request = self.request
        clone = Clone(repository, request.package, self.runner.environments, request.cuda)
        if clone.release_named(request.start) and clone.release_named(request.end or "latest"):
            releases, subject = self.among_releases()
            search = CommitBisect(clone, lambda ends: subject, self._prober_for, request.paths, request.match)
            return search.below(releases, has_good_end=request.start_is_good)
        start, end = clone.commit_named(request.start), clone.commit_named(request.end or "HEAD")
        good = start.hash if request.start_is_good else None
        search = CommitBisect(clone, self._subject_for, self._prober_for, request.paths, request.match)
        return search.between(start, end, every=request.every, good=good)

    def _subject_for(self, ends: list[Target]) -> Subject:
        request, runner = self.request, self.runner
        clone = request.repository.path if request.repository else None
        needs = Needs(request.package, request.extras, request.project, request.no_project, clone)
        name, _, test = request.subject.partition("::")
        subject: Subject
        if request.case:
            subject = case_subject(
                request.case, test, request.writer, ends, request.extras, runner, every=request.every
            )
        elif not name:
            return Command(request.arguments, needs, runner)
        elif test or os.path.isdir(name) or is_test_file(Path(name)):
            subject = SuiteSubject(
                request.subject, request.arguments, needs, runner, skips_fail=request.skips_fail
            )
            subject.focus([subject.equip(end) for end in ends], runner, every=request.every)
        else:
            return Script(Path(name), request.arguments, needs, runner)
        say(f"following {subject.name}")
        return subject

    def _prober_for(self, subject: Subject) -> Prober:
        request = self.request
        prober = Prober(self.runner, subject, request.package, request.repeat, request.compare_output)
        if request.fresh:
            prober.journal.clear()
        return prober
