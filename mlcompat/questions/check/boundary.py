"""`check --bisect`: the release at which a finding first appears."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.engine.sameness import Sameness
from mlcompat.engine.steps import releases_between
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.answer import BisectAnswer
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import Prober
from mlcompat.questions.bisect.search import search_releases
from mlcompat.questions.check.findings import Finding
from mlcompat.questions.check.judging import Candidate, Judge
from mlcompat.questions.check.workspace import LoadStep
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


class _HasFinding(Followed):
    """Only the step that gave the finding runs, and a release's other differences do not count."""

    def __init__(self, judge: Judge, step: LoadStep, sought: Finding) -> None:
        self.judge, self.step, self.sought, self.name = judge, step, sought, sought.title
        self.workspace = judge.baseline.workspace

    def equip(self, target: Target) -> Target:
        return self.workspace.equipment.equip(target, light=self.step.loader.light)

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        return Run.of(self._outcome_on(target))

    def _outcome_on(self, target: Target) -> Outcome:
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


def find_boundary(judge: Judge, new: Target, step: LoadStep, sought: Finding) -> BisectAnswer:
    old, runner = judge.baseline.target, judge.baseline.workspace.runner
    package = moving_package(old, new)
    joined = tuple(release for release in old.releases if release.package != package)
    ends = str(old.version_of(package)), str(new.version_of(package))
    line = releases_between(runner.environments.index, package, *ends, joined=joined)
    runner.release_workers()
    # Releases reword their messages.
    goal = Goal(line, sameness=Sameness.by_family())
    return search_releases(Prober(Trials(runner), _HasFinding(judge, step, sought), package), goal)
