"""Subjects that are programs: a script, or any command."""

from __future__ import annotations

import contextlib
import json
import re
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.envs.environment import BOOT
from mlcompat.envs.projects import layout
from mlcompat.envs.projects.scripts import inline_metadata
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import WHOLE_RUN, Run
from mlcompat.model.signature import COLOUR, mask
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.needs import Needs, Setup
from mlcompat.runner.imports import ImportWatch
from mlcompat.runner.replies import Ended, Wording, abnormal_end, killed, reply_outcome, stand_in_reason
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest

SKIP_STATUS = 125
#: A shell's statuses for a program that it could not start, and for one that was killed.
_NOT_STARTED, _KILLED = (126, 127), 128 + signal.SIGKILL
_EXCEPTION = re.compile(r"((?:^[ \t].*\n)*)^([A-Za-z_][\w.]*)(?:: ?(.*(?:\n.*)*)|$)", re.M)
_WORDING = Wording("the script", "with --with")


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
            command = self._command(private / "report")
            ended = runner.command(target, command, folder=place.folder, variables=watch.variables)
            ended = replace(ended, around=replace(ended.around, work=(*ended.around.work, str(place.root))))
            if reason := self._not_judged(ended):
                outcome = ended.outcome(Kind.UNAVAILABLE, detail=reason)
            else:
                outcome = abnormal_end(ended, "the script") or self._outcome(ended, private / "report")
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

    def _outcome(self, ended: Ended, report: Path) -> Outcome:
        if ended.status == 0:
            printed = ended.stdout
            for folder in ended.around.folders:
                printed = printed.replace(folder, "<path>")
            if " bytes left out]" in printed:
                # The hash stands in for the middle of a long output.
                printed += ended.stdout_hash
            return ended.outcome(Kind.PASS, value=printed)
        if ended.status == SKIP_STATUS:
            return ended.outcome(
                Kind.UNSUPPORTED, detail=f"it asked to be skipped (exit status {SKIP_STATUS})"
            )
        if reply := _from_traceback(ended.stderr):
            return ended.completing(reply_outcome(reply, ended.around, _WORDING))
        failed = " ".join(re.findall(r"^(?:FAILED|ERROR) (\S+)", ended.stdout, re.M))
        last_line = "".join(ended.stderr.strip().splitlines()[-1:])
        said = failed or re.sub(r"\d+", "N", mask(last_line, ended.around))
        signature = f"exit status {ended.status}"
        # A warning that only some releases print must not make this another failure.
        if said and not re.search(r"warn|^[IW]N N:N", said, re.I):
            signature += f": {said[:200]}"
        return ended.outcome(Kind.WRONG, signature, ended.output[-2000:], is_vague=not said)


def _from_traceback(stderr: str) -> dict[str, object] | None:
    """A worker's description of a failure, as far as a command's printed traceback gives it."""
    _, start, text = COLOUR.sub("", stderr).rpartition("Traceback (most recent call last):\n")
    found = _EXCEPTION.search(text.rstrip()) if start else None
    if not found:
        return None
    frames, kind, message = found[1], found[2].rpartition(".")[2], found[3] or ""
    place, _, code = frames.rpartition('  File "')[2].partition("\n")
    own = "site-packages" not in place
    reply: dict[str, object] = {"kind": "error", "type": kind, "message": message, "traceback": text}
    if absent := re.fullmatch(r"No module named '(\w+)'", message):
        reply |= {"lacks": "package", "missing": absent[1], "fault": "missing package" if own else ""}
    elif kind == "FileNotFoundError":
        reply["lacks"] = "file"
    elif kind == "AssertionError" and (own or "/testing/" in place):
        check = re.search(r"^\s*(.*assert.*)", code if own else frames, re.M)
        reply |= {"kind": "wrong", "signature": check[1] if check else kind}
    return reply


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

    def _outcome(self, ended: Ended, report: Path) -> Outcome:
        if not report.exists():
            return super()._outcome(ended, report)
        return ended.completing(
            reply_outcome({**json.loads(report.read_bytes()), "output": ended.stderr}, ended.around, _WORDING)
        )
