"""`bounds`: read what the project declares, measure it, and write what is true."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from mlcompat.engine.answer import Verdict
from mlcompat.engine.evidence import tally
from mlcompat.engine.subject import Subject, whole_suite
from mlcompat.engine.trials import Trials
from mlcompat.envs import poetry
from mlcompat.envs.markers import pythons_within
from mlcompat.envs.own_lock import with_own_lock
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import Additions, read_additions
from mlcompat.envs.projects.own_imports import own_imports
from mlcompat.envs.pyproject import settings_of, tool_table
from mlcompat.envs.target_specs import parse_package, parse_python
from mlcompat.model.outcome import Kind
from mlcompat.model.recipes import package_name
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.questions.asking import Text, Texts, on_device, question, settings_for, several, silent, text_of
from mlcompat.questions.bounds.answer import Bound, BoundsAnswer
from mlcompat.questions.bounds.declarations import Declared, declared_in
from mlcompat.questions.bounds.ground import Bench
from mlcompat.questions.bounds.measuring import Measuring
from mlcompat.questions.bounds.writing import write_bounds
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError, UsageError, suggestion
from mlcompat.support.progress import Say
from mlcompat.support.wording import some_of


@question
def bounds(
    packages: Texts = (),
    *,
    tests: Texts = (),
    all: bool = False,
    write: bool = False,
    python: str | None = None,
    allow_failing: bool = False,
    allow_skips: bool = False,
    requirements: Texts = (),
    project: Text | None = None,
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
) -> BoundsAnswer:
    """Tell whether the project's tests pass on the oldest and the newest releases that it declares.

    `packages` are the dependencies to measure, by default all. `tests` are pytest's arguments.
    """
    settings = on_device(settings_for(locals()), device)
    names, named_python = (
        list(map(parse_package, several(packages))),
        python and parse_python(text_of(python)),
    )
    root = layout.chosen_root(text_of(project or ""), no_project=False)
    stated, answer = settings_of(root), BoundsAnswer()
    with Runner(settings, progress) as runner:
        environments = runner.environments
        suite = whole_suite(root, layout.from_root(several(tests), root), runner)
        added = read_additions(several(requirements), environments, project=suite.call.root)
        pythons = _pythons(root, added, named_python)
        asked = [
            name for name in added.taken.extras if settings.choice.takes("extra", name, by_default=False)
        ]
        declared = _chosen(declared_in(suite.call.root, asked, environments), names, added, pythons, answer)
        if write and any(not line.keys for line in declared):
            raise UsageError(
                "--write edits pyproject.toml, and the dependencies are declared elsewhere. Leave it out."
            )
        answer.packages = list(map(Bound, declared))
        measured = {line.package for line in declared}
        added = with_own_lock(_without_bounds(added, measured), root, measured, environments)
        passed: dict[str, str] = {}

        def ran(subject: Subject, target: Target, only: Sequence[str] | None, run: Run) -> None:
            releases = some_of([f"{release.package} {release.version}" for release in target.releases], 8)
            progress(f"[{trials.count}] {releases}: {tally(run, only)}")
            tests = [name for name, outcome in run.outcomes.items() if outcome.kind == Kind.PASS]
            passed.update(dict.fromkeys([*tests, *run.holders], releases))

        trials = Trials(runner, ran)
        bench = Bench(trials, suite, added, device == "cuda", own_imports(root), passed)
        try:
            index = environments.index_for(bench.target({}, pythons[0]))
            Measuring(bench, index, pythons, answer).measure(
                every=all, allows_failing=allow_failing, allows_skips=allow_skips
            )
        except UsageError:
            raise
        except MlcompatError as error:
            answer.doubts.append(str(error))
        answer.runs = trials.count
        for bound in answer.packages:
            bound.shares_a_doubt = bool(answer.doubts)
    if write:
        _write(root / "pyproject.toml", stated, answer, progress)
    return answer


def _pythons(root: Path, added: Additions, named: str | None) -> list[str]:
    poetrys = poetry.pythons_allowed(tool_table(root, "poetry").get("dependencies", {}).get("python", "*"))
    allowed = [python for python in pythons_within(SpecifierSet(added.local.python)) if python in poetrys]
    if not allowed or (named and named not in allowed):
        raise UsageError(
            f"The project does not allow Python {named or '3.8 or newer'}. Check its requires-python."
        )
    return [named] if named else allowed


def _chosen(
    declared: Sequence[Declared],
    names: Sequence[str],
    added: Additions,
    pythons: Sequence[str],
    answer: BoundsAnswer,
) -> list[Declared]:
    """Those that were asked about and can be measured. The others are named in the answer."""
    offered = list(dict.fromkeys(line.package for line in declared))
    for name in (name for name in names if name not in offered):
        hint = suggestion(name, offered) or " If an extra does, name it with --extra."
        raise UsageError(f"The project does not declare {name}.{hint}")
    urls = [requirement.name for requirement in map(Requirement, added.local.requires) if requirement.url]
    elsewhere = set(map(package_name, [*added.local.names, *urls, "mlcompat"]))
    fixed = {package_name(r.name) for r in map(Requirement, added.extras) if r.specifier or r.url}
    chosen = []
    for line in (line for line in declared if not names or line.package in names):
        if line.package in elsewhere:
            answer.not_measured.append(f"{line.package} comes from no index")
        elif line.package in fixed:
            answer.not_measured.append(f"{line.package} is decided by --with")
        elif set(line.pythons).isdisjoint(pythons):
            answer.not_measured.append(f"{line.package}{line.text} is for other Pythons")
        else:
            chosen.append(line)
    if not chosen:
        reason = some_of(answer.not_measured) or "the project declares no dependency"
        raise UsageError(
            f"There is no bound to measure: {reason}. Check the folder, or name an extra with --extra."
        )
    return chosen


def _without_bounds(added: Additions, packages: Collection[str]) -> Additions:
    """The search decides these packages, also where a group of the tests has a bound of its own."""
    requirements = list(map(Requirement, added.local.requires))
    for requirement in requirements:
        if package_name(requirement.name) in packages:
            requirement.specifier = SpecifierSet()
    requires = tuple(sorted(set(map(str, requirements))))
    return replace(added, local=replace(added.local, requires=requires, is_searched=True))


def _write(path: Path, stated: dict[str, Any], answer: BoundsAnswer, say: Say) -> None:
    changes = {
        bound.declared.keys: bound.proposed for bound in answer.packages if bound.verdict == Verdict.FALSE
    }
    if changes:
        write_bounds(path, stated, changes)
    say(f"The proposed bounds are in {path}." if changes else f"No bound is false, so {path} is as it was.")
