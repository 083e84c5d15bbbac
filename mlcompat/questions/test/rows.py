"""A project's test on a target as a result, and the commands that look into it."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from mlcompat.engine.sameness import result_fields
from mlcompat.model.labels import with_python
from mlcompat.model.outcome import MEASURABLE, Outcome
from mlcompat.model.recipes import known_packages
from mlcompat.model.results import Result
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError

#: They choose among many tests, and a command here names one.
_NOT_REPEATED = ("--lf", "--last-failed", "--ff", "--failed-first", "--sw", "--stepwise", "--color=yes")


def is_test(name: str) -> bool:
    """Not one of the names in brackets that stand for a whole run."""
    return not name.startswith("(")


def main_package(targets: Sequence[Target]) -> str:
    """The package by which a report orders the targets: one whose release differs, if there is one."""
    named = [package for target in targets for package in target.chosen_packages]
    installed = [package for package in known_packages() if any(t.version_of(package) for t in targets)]
    candidates = [*named, *installed, "python"]
    return next((p for p in candidates if len({t.version_of(p) for t in targets}) > 1), candidates[0])


@dataclass(frozen=True)
class Commands:
    """Commands for one test, as the user would type them in the working folder."""

    root: Path
    #: pytest's.
    arguments: Sequence[str]
    #: mlcompat's, which give the same project and the same environments.
    flags: Sequence[str]

    def rerun(self, target: Target, test: str, results: Run) -> str:
        tests = [self._address(test, results), *self._options(results)] if is_test(test) else self.arguments
        return shlex.join(["mlcompat", "test", f"--target={target}", *self.flags, "--", *tests])

    def bisect(self, test: str, one: Target, other: Target, results: Run, *, skips: bool) -> list[str]:
        """One command for each package whose release differs, or none where that cannot be searched."""
        packages = [*one.chosen_packages, *other.chosen_packages] or known_packages()
        versions = {package: (one.version_of(package), other.version_of(package)) for package in packages}
        subjects = (
            [self._address(test, results)] if is_test(test) else results.paths or [os.path.relpath(self.root)]
        )
        options = self._options(results)
        commands = []
        for package, (start, end) in versions.items():
            if not (start and end) or Version(start).public == Version(end).public:
                continue
            command = ["mlcompat", "bisect", subjects[0], f"--package={package}"]
            command += [f"--from={Version(start).public}", f"--to={Version(end).public}"]
            # The other packages stay at the first side's release.
            held = [release for release in one.releases if release.package in one.chosen_packages]
            command += [f"--with={r.wheel or r}" for r in held if r.package != package]
            command += ["--skips-fail"] if skips else []
            command += [f"--python={one.named_python}"] if one.named_python else []
            # Its probes always run in a copy.
            command += [flag for flag in self.flags if flag != "--in-place"]
            commands.append(shlex.join([*command, *(["--", *options] if options else [])]))
        return commands

    def _address(self, test: str, results: Run) -> str:
        file, separator, inner = test.partition("::")
        return os.path.relpath((results.root or self.root) / file) + separator + inner

    def _options(self, results: Run) -> list[str]:
        return [word for word in self.arguments if word not in (*results.paths, *_NOT_REPEATED)]


def result_of(
    test: str,
    outcome: Outcome,
    target: Target,
    package: str,
    runner: Runner,
    command: str,
    plan: dict[str, Any],
) -> Result:
    if outcome.failed:
        verdict = "known" if outcome.excused else "failed"
    else:
        verdict = {"pass": "passed", "unsupported": "skipped"}.get(outcome.kind, "error")
    environment = {}
    if outcome.kind in MEASURABLE:
        with contextlib.suppress(MlcompatError):
            environment = runner.facts(target) | prove_gpu(runner, target).facts
    return Result(
        **result_fields(outcome),
        test=test,
        target=str(target),
        writer=None,
        device="cuda" if target.cuda or runner.settings.has_gpu else "cpu",
        expected=verdict not in ("failed", "error"),
        verdict=verdict,
        message=outcome.detail[-4000:],
        case=test.partition("::")[0],
        package=package,
        release=with_python(label, target.named_python)
        if (label := target.portable(package))
        else str(target),
        environment=environment,
        command=command,
        run=plan,
    ).without_secrets()
