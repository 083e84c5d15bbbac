"""`check --bisect`: the release at which a finding first appears."""

from __future__ import annotations

import re

from mlcompat.engine.steps import releases_between
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.engine import bisect
from mlcompat.questions.bisect.findings import Findings
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober
from mlcompat.questions.bisect.subject import Subject
from mlcompat.questions.check.findings import Finding
from mlcompat.questions.check.judging import Candidate, Judge
from mlcompat.questions.check.workspace import Step
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError


def moving_package(old: Target, new: Target) -> str:
    if not (old.is_published and new.is_published):
        raise UsageError("--bisect walks published releases. Write both targets like torch==2.6.0.")
    moved = {release.package for release in set(old.releases) ^ set(new.releases)}
    if len(moved) != 1 or len(old.releases) != len(new.releases):
        raise UsageError(
            f"--bisect needs targets that differ in the release of one package, unlike {old} and {new}."
        )
    return moved.pop()


class _HasFinding(Subject):
    """Only the step that gave the finding runs, and a release's other differences do not count."""

    def __init__(self, judge: Judge, step: Step, sought: Finding) -> None:
        self.judge, self.step, self.sought, self.name = judge, step, sought, sought.title
        self.workspace = judge.baseline.workspace

    def equip(self, target: Target) -> Target:
        return self.workspace.equipment.equip(target, light=self.step.loader.light)

    def run(self, target: Target, runner: Runner) -> Outcome:
        judgement = self.judge.judge(self.step, Candidate(self.workspace, target))
        outcome, findings = judgement.outcome, judgement.findings
        if outcome.kind != Kind.PASS:
            return outcome
        for finding in findings:
            if (finding.type, finding.title) == (self.sought.type, self.sought.title):
                return Outcome(Kind.WRONG, finding.title, "\n".join(finding.details))
        if any(finding.type == "blocked" for finding in findings):
            return Outcome(Kind.UNAVAILABLE, detail="nothing could be compared")
        return Outcome(Kind.PASS)


def find_boundary(judge: Judge, new: Target, step: Step, sought: Finding) -> Findings:
    old, runner = judge.baseline.target, judge.baseline.workspace.runner
    package = moving_package(old, new)
    joined = tuple(release for release in old.releases if release.package != package)
    ends = str(old.version_of(package)), str(new.version_of(package))
    line = releases_between(runner.environments.index, package, *ends, joined=joined)
    runner.release_workers()
    prober = Prober(runner, _HasFinding(judge, step, sought), package)
    # With a pattern, errors count as one where their type is, since releases reword their messages.
    return bisect(prober, Goal(line, match=re.compile("")))
