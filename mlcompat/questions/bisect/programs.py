"""Subjects that are programs: a script, or any command."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.envs.environment import BOOT
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.scripts import inline_metadata
from mlcompat.model.outcome import Kind
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.needs import Needs, Setup
from mlcompat.questions.bisect.program_ends import exit_outcome
from mlcompat.runner.imports import ImportWatch
from mlcompat.runner.replies import Ended, abnormal_end, killed, stand_in_reason
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest

#: A shell's statuses for a program that it could not start, and for one that was killed.
_NOT_STARTED, _KILLED = (126, 127), 128 + signal.SIGKILL


def _project_for(scripts: Sequence[Path], needs: Needs) -> Path | None:
    """The project is installed only for code that imports it."""
    if needs.project or needs.no_project:
        return needs.project
    for script in scripts:
        root = layout.find_root(script.parent)
        if root and layout.imports_project([script], root, needs.package):
            return root
    return None


class Command(Followed):
    """Speaks as for `git bisect run`: 0 is good, 125 is skip, anything else is bad."""

    #: A specifier that limits the choice of Python.
    python = ""

    def __init__(self, arguments: Sequence[str], needs: Needs, runner: Runner, script: Path | None = None):
        self.arguments, self.name = list(arguments), " ".join(arguments)
        if not script and "pytest" in arguments[:3]:
            needs = replace(needs, words=[*needs.words, "pytest"])
        named = [Path(word).resolve() for word in arguments if word.endswith(".py") and Path(word).is_file()]
        project = _project_for([script] if script else named, needs)
        self.place = Setup(runner, needs, project, script, arguments)
        self.workplace = self.place.copy
        self.stamp = self.place.stamp and digest(self.place.stamp, script)

    def equip(self, target: Target) -> Target:
        return replace(self.place.additions.to(target), python=self.python or target.python)

    def _command(self, report: Path) -> list[str]:
        return [self.place.copy.word(word) for word in self.arguments]

    def _as_typed(self) -> list[str]:
        return self.arguments

    def rerun(self, target: Target, flags: Sequence[str]) -> list[str]:
        python = [f"--python={self.python}"] if self.python else []
        return [
            "mlcompat",
            "env",
            "run",
            str(target),
            *self.place.flags(),
            *python,
            *flags,
            "--",
            *self._as_typed(),
        ]

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        place = self.place
        with runner.environments.open(target) as environment, runner.scratch() as private:
            watch = ImportWatch(target, environment, place.folder, private / "imports")
            report = private / "report"
            variables = {**watch.variables, "MLCOMPAT_UNCAUGHT": str(report)}
            ended = runner.command(target, self._command(report), folder=place.folder, variables=variables)
            ended = replace(ended, around=replace(ended.around, work=(*ended.around.work, str(place.root))))
            if reason := self._not_judged(ended):
                outcome = ended.outcome(Kind.UNAVAILABLE, detail=reason)
            else:
                outcome = abnormal_end(ended, "the script") or exit_outcome(ended, report)
            return Run({WHOLE_RUN: outcome}, shadows=watch.shadows(), strangers=watch.strangers())

    def _not_judged(self, ended: Ended) -> str:
        for message in ended.messages:
            return f"{self.name}: {message['message']}"
        if ended.status in _NOT_STARTED:
            return (
                f"a program could not be started: {ended.stderr.strip()[-200:]}. Add its package with --with."
            )
        if ended.status == _KILLED:
            return killed(signal.SIGKILL)
        return stand_in_reason(ended.output) if ended.status else ""


class Script(Command):
    def __init__(self, path: Path, arguments: Sequence[str], needs: Needs, runner: Runner) -> None:
        declared, self.python = inline_metadata(path)
        self.script = path.parent.resolve() / path.name
        super().__init__(arguments, replace(needs, words=[*needs.words, *declared]), runner, self.script)
        self.name = str(path)

    def _command(self, report: Path) -> list[str]:
        script = self.place.copy.of(self.script)
        # A script in another folder may also open the files beside it by their names alone.
        for path in script.parent.iterdir():
            with contextlib.suppress(FileExistsError):
                (self.place.folder / path.name).symlink_to(path)
        start = ["python", str(BOOT), "script", str(report), str(self.place.root), str(script)]
        return [*start, *super()._command(report)]

    def _as_typed(self) -> list[str]:
        return ["python", self.name, *self.arguments]
