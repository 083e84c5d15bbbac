"""`upgrade`: the catalogue, both sides' tests and models, and then the search."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from mlcompat.cases import known, unreleased
from mlcompat.cases.catalogue import Case, cases_about
from mlcompat.engine.subject import whole_suite
from mlcompat.envs.own_lock import with_own_lock
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import Additions, read_additions
from mlcompat.envs.python_axis import moved_to, shared_pythons
from mlcompat.envs.ranges import range_in
from mlcompat.envs.solver import Unsolvable
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import Commit, LocalCode, Locked, Patched, Target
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
from mlcompat.questions.upgrade.answer import UpgradeAnswer
from mlcompat.questions.upgrade.between import Between
from mlcompat.questions.upgrade.between_code import BetweenCode
from mlcompat.questions.upgrade.between_locks import BetweenLocks
from mlcompat.questions.upgrade.ends import (
    LATEST,
    as_lock,
    latest_of,
    on_the_old_python,
)
from mlcompat.questions.upgrade.judging import Judging
from mlcompat.questions.upgrade.models import ModelCheck
from mlcompat.questions.upgrade.refusal import is_a_conflict
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.progress import Say


class _Conflict(Exception):
    """The new lock's lines rule each other out."""


@question
def upgrade(
    old: Text,
    new: Text,
    *,
    tests: Texts = (),
    no_tests: bool = False,
    allow_failing: bool = False,
    allow_skips: bool = False,
    models: Texts = (),
    trust: bool = False,
    write: Text | None = None,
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
    settings = settings_for(locals())
    answer = UpgradeAnswer(text_of(old), text_of(new), allows_failing=allow_failing, allows_skips=allow_skips)
    words, arguments = several(requirements), several(tests)
    if no_tests and arguments:
        raise UsageError("--no-tests contradicts the arguments after --. Give one of them.")
    saved = write and constraints.checked_output(Path(text_of(write)), [answer.old, answer.new], words)
    settings, cuda = on_device(settings, device), device == "cuda"
    root = layout.chosen_root(text_of(project or ""), no_project=no_project)
    with Runner(settings, progress) as runner:
        suite = None if no_tests else whole_suite(root, layout.from_root(arguments, root), runner)

        installed = suite.call.root if suite and not no_project else None

        def additions_for(decided: Collection[str]) -> Additions:
            return read_additions(words, runner.environments, project=installed, under_test=decided)

        def beside_own_lock(target: Target) -> Target:
            if not (installed and target.takes_own_lock):
                return target
            packages = target.named_packages
            local = with_own_lock(additions_for(packages), root, packages, runner.environments).local
            return replace(target, local=LocalCode(lock=local.lock, lock_name=local.lock_name))

        try:
            between = _between(
                answer, runner, additions_for, beside_own_lock, show_known or progress, cuda=cuda
            )
        except UsageError:
            raise
        except _Conflict as error:
            answer.refused = str(error)
        except MlcompatError as error:
            answer.doubts.append(str(error))
        else:
            paths = dict.fromkeys(several(models))
            checks = [ModelCheck(Check(path, trust=trust), between.old) for path in paths]
            # With no tests to run, a folder that is no project has no code of the user's to read.
            has_code = suite or project or layout.find_root(root)
            judging = Judging(between, suite, checks, root if has_code else None, runner, answer)
            judging.judge(has_arguments=bool(arguments))
    if saved and answer.proposed_lock:
        constraints.write_constraints(saved, answer.proposed_lock)
        progress(f"The proposal is in {saved.path}.")
    elif saved:
        progress(f"There is no proposal, so {saved.path} was not written.")
    return answer


def _between(
    answer: UpgradeAnswer,
    runner: Runner,
    additions_for: Callable[[Collection[str]], Additions],
    beside_own_lock: Callable[[Target], Target],
    show: Say,
    *,
    cuda: bool,
) -> Between:
    """Read the two ends. The catalogue's part goes into the answer, and is shown, as early as it can be."""
    environments = runner.environments

    def read(spec: str) -> Target:
        return (
            environments.target(spec) if range_in(spec) else parse_target(spec, None, runner.settings.choice)
        )

    old, new = read(answer.old), None if answer.new == LATEST else read(answer.new)
    answer.named = sorted({name for end in (old, new) if end for name in end.named_packages})

    def resolved(target: Target) -> Target:
        return environments.resolve(target.needing((), cuda=cuda))

    def cases(*ends: Target) -> list[Case]:
        names = {release.package for end in ends for release in end.releases}
        return cases_about({*names, *map(known.measured_name, names)}, runner.settings)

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
        answer.named = sorted({*old.named_packages, *new.named_packages})
        note_known(unreleased.changes(cases(old, new), old, new))
        additions = additions_for([*old.decided_packages, *new.decided_packages])
        own = beside_own_lock(old).local
        additions = replace(additions, local=replace(additions.local, lock=own.lock, lock_name=own.lock_name))
        return BetweenCode(additions.to(old), additions.to(new), environments)
    is_exact = new is not None and _is_exact(old) and _is_exact(new)
    if new and is_exact:
        note_known(unreleased.changes(cases(old, new), old, new))
    old = beside_own_lock(resolved(old))
    start = as_lock(old, environments)
    try:
        new = beside_own_lock(resolved(new or latest_of(start, environments)))
        if new.managed:
            environments.plan(new)
    except Unsolvable as error:
        if new and is_a_conflict(start, new, environments):
            raise _Conflict(str(error)) from error
        raise
    pythons = shared_pythons([old, new], environments)
    old, new = (moved_to(end, pythons.get(end), environments) for end in (old, new))
    start = as_lock(old, environments)
    end = on_the_old_python(start, as_lock(new, environments), environments)
    if not is_exact:
        note_known(known.changes(cases(start, end), start.releases, end.releases))
    return BetweenLocks(start, end, environments, additions_for)


def _is_exact(target: Target) -> bool:
    if isinstance(target, Locked) and not all(entry.version or entry.source for entry in target.file.entries):
        return False
    return all(release.version != LATEST for release in target.releases)
