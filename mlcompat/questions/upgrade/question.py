"""`upgrade`: the catalogue, both sides' tests and models, and then the search."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from mlcompat.cases import known, unreleased
from mlcompat.cases.catalogue import all_cases
from mlcompat.engine.answer import Verdict
from mlcompat.engine.blame import changed_between
from mlcompat.engine.causes import Versions
from mlcompat.engine.subject import Suite
from mlcompat.engine.workplace import Workplace
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import Additions, read_additions
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import Commit, Locked, Patched, Target
from mlcompat.questions.asking import (
    Text,
    Texts,
    on_device,
    question,
    settings_for,
    several,
    silent,
    text_of,
)
from mlcompat.questions.check.run import Check
from mlcompat.questions.upgrade import constraints
from mlcompat.questions.upgrade.answer import Change, UpgradeAnswer
from mlcompat.questions.upgrade.between import Between
from mlcompat.questions.upgrade.between_code import BetweenCode
from mlcompat.questions.upgrade.between_locks import BetweenLocks
from mlcompat.questions.upgrade.blame import Blamer
from mlcompat.questions.upgrade.comparison import BeforeAndAfter
from mlcompat.questions.upgrade.ends import LATEST, as_lock, latest_of, on_one_python
from mlcompat.questions.upgrade.models import ModelCheck
from mlcompat.questions.upgrade.probes import Probes
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.progress import Say

#: One failure must not keep the other tests from running.
_ALL_TESTS = ("--maxfail=0", "--continue-on-collection-errors")
_NOTHING_PASSED = (
    "No test passed and no model was compared, so nothing shows that the change is safe. "
    "Give tests after --, or a model with --model."
)


@question
def upgrade(
    old: Text,
    new: Text,
    *,
    tests: Texts = (),
    no_tests: bool = False,
    models: Texts = (),
    trust: bool = False,
    write: Text | None = None,
    requirements: Texts = (),
    project: Text | None = None,
    no_project: bool = False,
    device: str = "auto",
    timeout: float | None = None,
    index_url: Text | None = None,
    find_links: Texts = (),
    offline: bool = False,
    torch_backend: str | None = None,
    full_install: bool = False,
    progress: Say = silent,
    show_known: Say | None = None,
) -> UpgradeAnswer:
    """Tell whether the change from the lock `old` to the lock `new` is safe, and if not, what broke it.

    `tests` are pytest's arguments. `show_known` is given the catalogue's part of the answer as soon as the
    versions are known, which for a lock is before any download. By default that goes to `progress`.
    """
    settings, answer = settings_for(locals()), UpgradeAnswer(text_of(old), text_of(new))
    words, arguments = several(requirements), several(tests)
    if no_tests and arguments:
        raise UsageError("--no-tests contradicts the arguments after --. Give one of them.")
    saved = write and constraints.checked_output(Path(text_of(write)), [answer.old, answer.new], words)
    settings, cuda = on_device(settings, device), device == "cuda"
    root = layout.chosen_root(text_of(project or ""), no_project=no_project)
    with Runner(settings, progress) as runner:
        suite = None if no_tests else _suite(root, layout.from_root(arguments, root), runner)

        def additions_for(decided: Collection[str]) -> Additions:
            installed = suite.call.root if suite and not no_project else None
            return read_additions(words, runner.environments, project=installed, under_test=decided)

        try:
            between = _between(answer, runner, additions_for, show_known or progress, cuda=cuda)
        except UsageError:
            raise
        except MlcompatError as error:
            answer.doubts.append(str(error))
        else:
            paths = dict.fromkeys(several(models))
            checks = [ModelCheck(Check(path, trust=trust), between.old) for path in paths]
            _Judging(between, suite, checks, runner, answer).judge(has_arguments=bool(arguments))
    if saved and answer.proposed_lock:
        constraints.write_constraints(saved, answer.proposed_lock)
        progress(f"The proposal is in {saved.path}.")
    elif saved:
        progress(f"There is no proposal, so {saved.path} was not written.")
    return answer


def _suite(root: Path, arguments: Sequence[str], runner: Runner) -> Suite:
    workplace = Workplace([root], runner, words=arguments)
    folder = workplace.of(root)
    return Suite(SuiteCall(folder, folder, [*map(workplace.word, arguments), *_ALL_TESTS]), workplace)


def _between(
    answer: UpgradeAnswer,
    runner: Runner,
    additions_for: Callable[[Collection[str]], Additions],
    show: Say,
    *,
    cuda: bool,
) -> Between:
    """Read the two ends. The catalogue's part goes into the answer, and is shown, as early as it can be."""
    environments, cases = runner.environments, all_cases(runner.settings)
    old, new = parse_target(answer.old), None if answer.new == LATEST else parse_target(answer.new)

    def resolved(target: Target) -> Target:
        return environments.resolve(target.needing((), cuda=cuda))

    def note_known(entries: list[known.Entry]) -> None:
        answer.known = entries
        show(known.changes_text(entries))

    if any(isinstance(end, Commit | Patched) for end in (old, new)):
        if new is None or not (old.managed and new.managed):
            raise UsageError(
                "upgrade compares a patched release or a commit with releases, a lock file or another of its "
                "kind. For the newest release, write NAME==latest."
            )
        old, new = resolved(old), resolved(new)
        note_known(unreleased.changes(cases, old, new))
        additions = additions_for([*old.decided_packages, *new.decided_packages])
        return BetweenCode(additions.to(old), additions.to(new), environments)
    is_exact = new is not None and _is_exact(old) and _is_exact(new)
    if new and is_exact:
        note_known(unreleased.changes(cases, old, new))
    start = as_lock(resolved(old), environments)
    end = as_lock(resolved(new or latest_of(start, environments)), environments)
    start, end = on_one_python(start, end, environments)
    if not is_exact:
        note_known(known.changes(cases, start.releases, end.releases))
    return BetweenLocks(start, end, environments, additions_for)


def _is_exact(target: Target) -> bool:
    if isinstance(target, Locked) and not all(entry.version or entry.source for entry in target.file.entries):
        return False
    return all(release.version != LATEST for release in target.releases)


class _Judging:
    """Writes what it finds into the answer."""

    def __init__(
        self,
        between: Between,
        suite: Suite | None,
        models: Sequence[ModelCheck],
        runner: Runner,
        answer: UpgradeAnswer,
    ) -> None:
        self._between, self._suite, self._models = between, suite, models
        self._runner, self._answer, self._probes = runner, answer, Probes(between, runner)
        self._old, self._new = between.versions(between.old), between.versions(between.new)

    def judge(self, *, has_arguments: bool) -> None:
        answer, between = self._answer, self._between
        old, new = between.all_versions(between.old), between.all_versions(between.new)
        answer.changed = [Change(name, old.get(name), new.get(name)) for name in changed_between(old, new)]
        if self._suite or self._models:
            self._runner.environments.announce([between.old, between.new])
            self._runner.prefetch(between.old, between.new, at_once=True)
        comparison = self._compare(self._new)
        comparison.write_into(answer)
        answer.models = [model.answers[between.new] for model in self._models if between.new in model.answers]
        between.note_unseen(answer)
        if comparison.failures:
            Blamer(self._probes, answer, self._compare).run(comparison.failures)
        elif not answer.doubts:
            self._note_what_was_not_tested(has_arguments)
        if answer.verdict == Verdict.SAFE and not between.why_no_proposal:
            answer.proposed_lock = between.lock_of(new)
        answer.runs = self._probes.trials.count

    def _compare(self, versions: Versions) -> BeforeAndAfter:
        comparison = BeforeAndAfter()
        # First, so that a wrong path is refused before the tests take their time.
        for model in self._models:
            run = self._probes.runs(model, versions)[0]
            if model.refusal and not model.answers:
                raise model.refusal
            comparison.add_model(model, run)
        if self._suite:
            before, after = (self._probes.runs(self._suite, side)[0] for side in (self._old, versions))
            # What pytest refuses on both sides is wrong use, and no effect of the change.
            if before.refused and after.refused:
                raise UsageError(f"pytest does not run these tests. {after.outcome_of().detail}")
            comparison.add(self._suite, before, after)
        return comparison

    def _note_what_was_not_tested(self, has_arguments: bool) -> None:
        answer = self._answer
        if not (answer.passed or answer.fixed):
            answer.doubts.append(_NOTHING_PASSED)
        elif self._suite:
            run = self._probes.runs(self._suite, self._new)[0]
            if has_arguments and not run.tests:
                answer.doubts.append("pytest's arguments select no test. Check them.")
            answer.not_imported, needed = self._between.unimported(run.imported)
            if needed and not self._models:
                answer.doubts.append(f"No test imports {' or '.join(needed)}, so that change was not tested.")
