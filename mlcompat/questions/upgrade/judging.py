"""Run both ends of an upgrade, and write into the answer what was seen and what was not."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mlcompat.engine.answer import Verdict
from mlcompat.engine.blame import PYTHON, changed_between
from mlcompat.engine.causes import Versions
from mlcompat.engine.evidence import untested_packages, untested_sentence
from mlcompat.engine.own_imports import ImportStatements
from mlcompat.engine.subject import Suite
from mlcompat.envs.installed import modules_in
from mlcompat.envs.projects.own_imports import Role, own_imports
from mlcompat.model.recipes import known_packages, package_name
from mlcompat.model.run import Run
from mlcompat.questions.upgrade.answer import Change, UpgradeAnswer
from mlcompat.questions.upgrade.between import Between
from mlcompat.questions.upgrade.blame import Blamer
from mlcompat.questions.upgrade.comparison import BeforeAndAfter
from mlcompat.questions.upgrade.models import ModelCheck
from mlcompat.questions.upgrade.probes import Probes
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError

_NOTHING_PASSED = (
    "No test passed and no model was compared, so nothing shows that the change is safe. "
    "Give tests after --, or a model with --model."
)
_NOTHING_DIFFERS = (
    "Both sides install the same packages, so no change was tested. "
    "Compare two locks that pin the releases which you use before and after."
)


class Judging:
    def __init__(
        self,
        between: Between,
        suite: Suite | None,
        models: Sequence[ModelCheck],
        root: Path | None,
        runner: Runner,
        answer: UpgradeAnswer,
    ) -> None:
        """`root` holds the project's own code."""
        self._between, self._suite, self._models = between, suite, models
        self._runner, self._answer, self._probes = runner, answer, Probes(between, runner)
        self._old, self._new = between.versions(between.old), between.versions(between.new)
        self._moved = changed_between(self._old, self._new)
        self._imports = own_imports(root) if root and self._moved else []
        self._statements = ImportStatements(self._imports, with_standard_library=PYTHON in self._moved)

    def judge(self, *, has_arguments: bool) -> None:
        answer, between = self._answer, self._between
        old, new = between.all_versions(between.old), between.all_versions(between.new)
        answer.changed = [Change(name, old.get(name), new.get(name)) for name in changed_between(old, new)]
        if self._suite or self._models or self._statements.code:
            self._runner.environments.announce([between.old, between.new])
            self._runner.prefetch(between.old, between.new, at_once=True)
        comparison = self._compare(self._new)
        comparison.write_into(answer)
        answer.models = [model.answers[between.new] for model in self._models if between.new in model.answers]
        between.note_unseen(answer)
        answer.refused = between.why_refused()
        if answer.refused:
            between.why_no_proposal = "Installers would refuse it as they do the new lock."
        if comparison.failures:
            Blamer(self._probes, answer, self._compare).run(comparison.failures)
        elif not answer.doubts:
            self._note_what_was_not_tested(has_arguments)
        if answer.verdict == Verdict.SAFE and not between.why_no_proposal:
            Blamer(self._probes, answer, self._compare).propose_the_new_lock()
        answer.runs = self._probes.trials.count - self._statements.count

    def _compare(self, versions: Versions) -> BeforeAndAfter:
        comparison, sides = BeforeAndAfter(self._answer.allows_failing), (self._old, versions)
        # First, so that a wrong path is refused before the tests take their time.
        for model in self._models:
            run = self._probes.runs(model, versions)[0]
            if model.refusal and not model.answers:
                raise model.refusal
            comparison.add_model(model, run)
        if self._suite:
            before, after = (self._probes.runs(self._suite, side)[0] for side in sides)
            # What pytest refuses on both sides is wrong use, and no effect of the change.
            if before.refused and after.refused:
                raise UsageError(f"pytest does not run these tests. {after.outcome_of().detail}")
            comparison.add(self._suite, before, after)
        if self._statements.code:
            before, after = (self._probes.runs(self._statements, side)[0] for side in sides)
            comparison.add_imports(self._statements, before, after)
        return comparison

    def _note_what_was_not_tested(self, has_arguments: bool) -> None:
        answer = self._answer
        if not (answer.passed or answer.fixed):
            answer.doubts.append(_NOTHING_PASSED)
            return
        if not self._moved:
            answer.doubts.append(_NOTHING_DIFFERS)
            return
        before, after = self._loaded_on_both_sides()
        self._note_what_only_the_tests_bring(after)
        if self._suite and has_arguments and not after.tests:
            answer.doubts.append("pytest's arguments select no test. Check them.")
        installed = {name: package_name(name) for name in self._moved if name in self._new and name != PYTHON}
        changed = list(installed.values())
        answer.not_imported = [name for name, package in installed.items() if package not in after.imported]
        untested = untested_packages(answer.named, changed, self._imports, before, after)
        frameworks = [package for package in changed if package in known_packages()]
        if after.imported.isdisjoint(frameworks):
            untested = dict.fromkeys(frameworks, "it is a framework that changes") | untested
        answer.doubts += [untested_sentence(*pair) for pair in untested.items()]

    def _note_what_only_the_tests_bring(self, run: Run) -> None:
        plain = [use for use in self._imports if use.role == Role.CODE and not use.is_guarded]
        for name in sorted(self._between.dropped):
            modules = run.modules.get(package_name(name), ())
            if use := next((use for use in plain if use.is_from(modules)), None):
                self._answer.doubts.append(
                    f"{self._answer.new} no longer has {name}, which {use.file}:{use.line} imports. The runs "
                    "had it only because a package outside that lock needs it. Put it back into the lock."
                )

    def _loaded_on_both_sides(self) -> tuple[Run, Run]:
        """The tests' runs, with the packages that ran a model among what the new side loaded."""
        if self._suite:
            before, after = (self._probes.runs(self._suite, side)[0] for side in (self._old, self._new))
        else:
            with self._runner.environments.open(self._between.new) as environment:
                before, after = Run(), Run(modules=modules_in(environment))
        for model in self._answer.models:
            after.imported |= {package for package, own in after.modules.items() if model.modules & set(own)}
        return before, after
