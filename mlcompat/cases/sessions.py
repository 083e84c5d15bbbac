"""How a case meets pytest in a target: with which settings and project, and which tests it has there."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.cases.catalogue import Case
from mlcompat.cases.cells import Cell, Selection, cells_for
from mlcompat.cases.expectation import expect
from mlcompat.cases.listing import Test
from mlcompat.cases.record import COLLECTION
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.additions import Additions, read_additions
from mlcompat.model import recipes
from mlcompat.model.targets import ALWAYS_INSTALLED, Target, tools_of
from mlcompat.runner.case_sessions import CaseCall, CaseReply, list_tests, run_test
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError


def ask_target(
    runner: Runner,
    case: Case,
    target: Target,
    test: str | None = None,
    *,
    fresh: bool = False,
    reads_from: Path | None = None,
    writes_to: Path | None = None,
) -> CaseReply:
    """Run one test of the case, or with no `test` only collect it. Raises if there is no environment."""

    def ask(call: CaseCall) -> CaseReply:
        if test is None:
            return list_tests(runner, target, call)
        return run_test(runner, target, call, test, fresh=fresh, reads_from=reads_from, writes_to=writes_to)

    call = _call(case, writing=writes_to is not None)
    answer = ask(call)
    cannot_run_there = answer.reply.get("lacks") == "package" or answer.reply.get("type") == "SyntaxError"
    if case.is_self_contained and answer.reply.get("in_conftest") and cannot_run_there:
        # The project's conftest.py is for the project's own Python, and this case asks nothing of it.
        reason = f"{answer.reply['type']}: {answer.reply['message']}"
        runner.environments.warn(
            f"{case.address} runs without the project's conftest.py on {target}: {reason}"
        )
        home = runner.settings.cases
        limit = f"--confcutdir={home}" if case.path.is_relative_to(home) else "--noconftest"
        return ask(replace(call, arguments=(*call.arguments, limit)))
    return answer


def _call(case: Case, *, writing: bool) -> CaseCall:
    record = case.record
    arguments = [f"--rootdir={case.root}", f"--confcutdir={case.root}"]
    if case.is_built_in:
        arguments += ["-c", os.devnull, "--noconftest"]
    imported = case.source.imports & ALWAYS_INSTALLED if case.source else ()
    return CaseCall(
        file=case.path,
        arguments=tuple(arguments),
        folders=(case.root,),
        needs=() if writing else tuple(record.needs),
        preload=(*recipes.preload(record.package), *sorted(imported)),
        timeout=record.timeout,
        plugins=not case.is_built_in,
    )


def additions_for(case: Case, extras: Sequence[str], runner: Runner, words: Sequence[str] = ()) -> Additions:
    """`extras` are from the record, and `words` from `--with`.

    The project is added where the case imports it.
    """
    project = None
    if case.source and not case.is_built_in:
        files = [case.path, *layout.conftests_of(case.path, case.root)]
        if layout.imports_project(files, case.root, case.record.package):
            project = case.root
            _warn_of_shadows(case, runner)
    if case.is_built_in:
        added = read_additions(words, runner.environments)
        return replace(added, extras=(*extras, *added.extras))
    under_test = [case.record.package]
    return read_additions([*extras, *words], runner.environments, project=project, under_test=under_test)


def _warn_of_shadows(case: Case, runner: Runner) -> None:
    """The project's code goes in front of the target's."""
    package = case.record.package
    for folder in layout.import_folders(case.root):
        local = folder / recipes.preload(package)[0]
        if (local / "__init__.py").is_file():
            runner.environments.warn(f"{local} may shadow {package}, so that {case.address} tests no release")


def prepared(
    cells: Sequence[Cell], selection: Selection, runner: Runner, *, listed_in: Target | None = None
) -> list[Cell]:
    """The cells with their project, and with the tests that only a target can list. This may build.

    `listed_in` is asked for those, where the cells will run with more than their case needs.
    """
    # Finding the project reads files, and a case's tests nearly always want the same.
    additions = functools.cache(lambda case, tools: additions_for(case, tools, runner))

    def equipped(cell: Cell) -> Cell:
        added = additions(cell.case, tuple(tools_of(cell.target)))

        def equip(target: Target) -> Target:
            return added.to(replace(target, extras=tuple(ALWAYS_INSTALLED.intersection(target.extras))))

        writer = equip(cell.writer) if isinstance(cell.writer, Target) else cell.writer
        return replace(cell, target=equip(cell.target), writer=writer)

    found = []
    for cell in cells:
        if cell.case.is_built_in or not cell.case.source:
            found.append(cell)
        elif cell.name == COLLECTION:
            found += map(equipped, _expanded(cell, listed_in or equipped(cell).target, selection, runner))
        else:
            found.append(equipped(cell))
    return found


def _expanded(cell: Cell, equipped: Target, selection: Selection, runner: Runner) -> list[Cell]:
    """Where the case cannot be collected, its one cell stays, and running that gives the reason."""
    case = cell.case
    try:
        listing = ask_target(runner, case, equipped).tests
    except MlcompatError:
        listing = None
    finally:
        runner.release_workers()
    if not listing:
        return [cell]
    tests = [Test(t["name"], t["line"], t["params"], t["reads"], tuple(t["marks"])) for t in listing]
    names = {test.name for test in tests} | {COLLECTION}
    # A test that was made from something that this release no longer has must not just vanish.
    for name in sorted(set(case.record.rows_by_test) - names):
        if expect(case.record, name, cell.package, cell.release, None, cell.device).must_run:
            tests.append(Test(name))
    return cells_for(case, tests, cell.target, selection)
