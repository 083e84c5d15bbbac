"""A project's own import statements as a subject. They can break where no test looks."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from mlcompat.engine.subject import Subject
from mlcompat.envs.projects.own_imports import Import, Role
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall, run_suite
from mlcompat.support.wording import one_line


class ImportStatements(Subject):
    """Each outcome is named by a statement, with its first place as a comment."""

    gpu_package = None

    def __init__(self, imports: Sequence[Import], *, with_standard_library: bool) -> None:
        """A package that did not change is not left out, because it may import one that did."""
        passed_over = frozenset() if with_standard_library else sys.stdlib_module_names
        first: dict[str, Import] = {}
        # The project's main code first, as the place to show.
        for use in sorted(imports, key=lambda use: use.role != Role.CODE):
            # pytest runs the tests' own.
            if not (use.is_guarded or use.role == Role.TESTS or use.is_from(passed_over)):
                first.setdefault(use.guard or use.statement, use)
        #: By name.
        self.code = {
            f"{use.statement}  # {one_line(use.file)}:{use.line}": code for code, use in first.items()
        }
        #: How often it has run.
        self.count = 0

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        """All of them, since one import may enable another."""
        self.count += 1
        with runner.scratch() as folder:
            call = SuiteCall(folder, folder, [json.dumps(self.code)], session="imports")
            return run_suite(runner, target, call)
