"""One whole upgrade: the catalogue, both sides' tests and models, and then the search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.cases import known, unreleased
from mlcompat.cases.catalogue import all_cases
from mlcompat.envs.notes import departures
from mlcompat.envs.projects.additions import Additions, read_additions
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.recipes import known_packages, package_name
from mlcompat.model.targets import Commit, Locked, Patched, Target
from mlcompat.questions.check.run import Check
from mlcompat.questions.upgrade.answer import NOTHING_PASSED, NOTHING_SELECTED, Answer, Change
from mlcompat.questions.upgrade.blame import Blamer
from mlcompat.questions.upgrade.comparison import BeforeAndAfter
from mlcompat.questions.upgrade.ends import LATEST, as_lock, latest_of, on_one_python
from mlcompat.questions.upgrade.environments import Between, plain_versions
from mlcompat.questions.upgrade.evidence import ModelCheck, ProjectCopy, Tests, require_valid_arguments
from mlcompat.questions.upgrade.probes import Probes
from mlcompat.questions.upgrade.search import Versions
from mlcompat.questions.upgrade.unreleased import UnreleasedRun
from mlcompat.questions.upgrade.unseen import note_unseen_changes
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError, UsageError


@dataclass(frozen=True)
class Upgrade:
    old: str
    #: A target, or "latest".
    new: str
    #: The project's root.
    root: Path
    #: pytest's arguments. None where no tests are to run.
    tests: Sequence[str] | None = ()
    models: Sequence[Check] = ()
    #: What followed `--with`.
    extras: Sequence[str] = ()
    installs_project: bool = True
    cuda: bool = False


def run_upgrade(upgrade: Upgrade, runner: Runner, show_known: Callable[[list[known.Entry]], None]) -> Answer:
    """`show_known` is called as soon as the versions are known, which for a lock is before any download."""
    answer = Answer(upgrade.old, upgrade.new)
    old = parse_target(upgrade.old)
    new = None if upgrade.new == LATEST else parse_target(upgrade.new)
    cases = all_cases(runner.settings)
    is_unreleased = any(isinstance(end, Commit | Patched) for end in (old, new))
    is_exact = new is not None and not is_unreleased and all(map(_is_exact, (old, new)))
    if new and is_exact:
        answer.known = unreleased.changes(cases, old, new)
        show_known(answer.known)
    run: _Run | UnreleasedRun
    try:
        if is_unreleased:
            old, new = _unreleased_ends(old, new, upgrade, runner)
            answer.known = unreleased.changes(cases, old, new)
            show_known(answer.known)
            run = UnreleasedRun(upgrade, old, new, runner, answer)
        else:
            ends = _ends(old, new, upgrade, runner)
            if not is_exact:
                answer.known = known.changes(cases, ends[0].releases, ends[1].releases)
                show_known(answer.known)
            run = _Run(upgrade, *ends, runner, answer)
    except UsageError:
        raise
    except MlcompatError as error:
        answer.doubts.append(str(error))
        return answer
    run.judge()
    return answer


def _is_exact(target: Target) -> bool:
    if isinstance(target, Locked) and not all(entry.version or entry.source for entry in target.file.entries):
        return False
    return all(release.version != LATEST for release in target.releases)


def _ends(old: Target, new: Target | None, upgrade: Upgrade, runner: Runner) -> tuple[Locked, Locked]:
    environments = runner.environments

    def settled(target: Target) -> Locked:
        target = environments.resolve(target.needing((), cuda=upgrade.cuda))
        return as_lock(target, environments)

    start = settled(old)
    return on_one_python(start, settled(new or latest_of(start, environments)), environments)


def _unreleased_ends(
    old: Target, new: Target | None, upgrade: Upgrade, runner: Runner
) -> tuple[Target, Target]:
    if new is None or not (old.managed and new.managed):
        raise UsageError(
            "upgrade compares a patched release or a commit with releases, a lock file or another of its "
            "kind. For the newest release, write NAME==latest."
        )
    old, new = (runner.environments.resolve(end.needing((), cuda=upgrade.cuda)) for end in (old, new))
    return old, new


class _Run:
    def __init__(self, upgrade: Upgrade, old: Locked, new: Locked, runner: Runner, answer: Answer) -> None:
        self._upgrade, self._runner, self._answer = upgrade, runner, answer
        self._tests: Tests | None = None
        if upgrade.tests is not None:
            self._tests = Tests(runner, ProjectCopy(upgrade.root, runner), upgrade.tests)
        self._between = between = Between(old, new, runner.environments, self._additions)
        self._models = [ModelCheck(runner, check, between.old) for check in upgrade.models]
        self._probes = Probes(between, runner.say)
        self._old, self._new = between.versions(between.old), between.versions(between.new)

    def _additions(self, decided: list[str]) -> Additions:
        words, project = self._upgrade.extras, None
        if self._tests and self._upgrade.installs_project:
            project = self._tests.project.root
        return read_additions(words, self._runner.environments, project=project, under_test=decided)

    def judge(self) -> None:
        answer, between = self._answer, self._between
        old, new = between.all_versions(between.old), between.all_versions(between.new)
        answer.changed = [Change(name, old.get(name), new.get(name)) for name in between.changed]
        for end in (between.old, between.new):
            answer.warnings += departures(end, self._runner.environments.plan(end).lock)
        if self._tests or self._models:
            self._runner.environments.announce([between.old, between.new])
            self._runner.prefetch(between.old, between.new, at_once=True)
        comparison = self._compare(self._new)
        comparison.write_into(answer)
        answer.models = [model.reports[between.new] for model in self._models if between.new in model.reports]
        self._note_what_was_not_tested(comparison)
        if comparison.failures:
            Blamer(self._probes, answer, self._compare).run(comparison.failures)
        elif answer.verdict == "safe":
            answer.proposal = plain_versions(new)
        answer.runs = self._probes.count

    def _compare(self, versions: Versions) -> BeforeAndAfter:
        comparison = BeforeAndAfter(sides=(self._old, versions))
        # First, so that a wrong path is refused before the tests take their time.
        for model in self._models:
            comparison.add_model(model, self._probes.whole(model, versions))
        if self._tests:
            before = self._probes.whole(self._tests, self._old)
            after = self._probes.whole(self._tests, versions)
            require_valid_arguments(before, after)
            comparison.add(self._tests, before, after)
        return comparison

    def _note_what_was_not_tested(self, comparison: BeforeAndAfter) -> None:
        answer = self._answer
        note_unseen_changes(self._between, answer)
        if answer.doubts or comparison.failures:
            return
        if not (comparison.passed or comparison.fixed):
            answer.doubts.append(NOTHING_PASSED)
            return
        if not self._tests:
            return
        results = self._probes.whole(self._tests, self._new)
        if self._tests.arguments and not results.tests:
            answer.doubts.append(NOTHING_SELECTED)
        pinned = self._runner.environments.plan(self._between.new).lock.versions
        changed = [name for name in self._between.installed_changes if name in pinned]
        answer.not_imported = [name for name in changed if package_name(name) not in results.imported]
        frameworks = [name for name in changed if package_name(name) in known_packages()]
        if frameworks and set(frameworks) <= set(answer.not_imported) and not self._models:
            answer.doubts.append(f"No test imports {' or '.join(frameworks)}, so that change was not tested.")
