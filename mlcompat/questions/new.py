"""`new`: start a case."""

from __future__ import annotations

import os
import re
import shlex
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mlcompat.cases.catalogue import load_case
from mlcompat.cases.scaffold import blank_case, case_from_script, record_text
from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.envs.projects.scripts import files_beside, inline_metadata, is_test_file
from mlcompat.envs.request import parse_requirement
from mlcompat.envs.target_specs import parse_package
from mlcompat.model.recipes import known_packages, package_name
from mlcompat.output.places import Backup
from mlcompat.questions.asking import (
    Text,
    Texts,
    question,
    settings_for,
    several,
    silent,
    text_of,
)
from mlcompat.support.errors import UsageError
from mlcompat.support.paths import SUITES
from mlcompat.support.progress import Say
from mlcompat.support.secrets import without_secrets


@dataclass(frozen=True)
class NewCase(Answer):
    """The files of a case that was started."""

    verdict = Verdict.DONE

    path: Path
    record: Path
    #: What to do next.
    advice: str

    def sections(self) -> Iterable[Section]:
        return [Section("", [f"Wrote {os.path.relpath(self.path)} and {self.record.name}.", self.advice])]

    def _json(self) -> object:
        return {"path": str(self.path), "record": str(self.record)}


@question
def new(
    name: str,
    *,
    package: str,
    script: Text | None = None,
    source: str | None = None,
    requirements: Texts = (),
    progress: Say = silent,
) -> NewCase:
    """Write a case and its record, blank or from a script. No file is ever replaced."""
    given, name = name, text_of(name).removeprefix("test_")
    package, settings = parse_package(package), settings_for({})
    if not re.fullmatch(r"\w{1,80}", name) or not f"test_{name}".isidentifier():
        raise UsageError(f"{given!r} cannot name a case. Use up to 80 letters, digits and underscores.")
    path = settings.cases / package / f"test_{name}.py"
    record = path.with_suffix(".toml")
    for taken in (path, record, SUITES / "regressions" / package / path.name):
        if os.path.lexists(taken):
            raise UsageError(f"{taken} exists already. Choose another name.")
    text, declared = _from_script(name, Path(script), progress) if script else (blank_case(name, package), [])
    extras = [
        str(r)
        for r in map(parse_requirement, [*several(requirements), *declared])
        if package_name(r.name) != package
    ]
    for stored in (*extras, source or "", text):
        if without_secrets(stored) != stored:
            raise UsageError(
                "A URL holds a password or a token, which the case would keep. Move it to ~/.netrc."
            )
    backup = Backup([record, path])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, content in ((record, record_text(name, package, source, extras)), (path, text)):
            with file.open("x", encoding="utf-8", errors="replace") as stream:
                stream.write(content)
        load_case(path, settings)
    except FileExistsError:
        # Another command made it in the meantime, so it is not ours to remove.
        raise
    except BaseException as error:
        backup.restore()
        if isinstance(error, UsageError):
            reason = str(error).partition(": ")[2]
            raise UsageError(f"{script} does not make a case: {reason}") from error
        raise
    command = shlex.join(["mlcompat", "record", f"{package}/{name}"])
    if package not in known_packages():
        command += " --from OLDEST"
    todo = "Read the case" if script else "Fill in the test"
    return NewCase(path, record, f"{todo}, describe it in the record, then run: {command}")


def _from_script(name: str, script: Path, say: Say) -> tuple[str, list[str]]:
    if is_test_file(script):
        with tokenize.open(script) as file:
            text = file.read()
    else:
        text = case_from_script(name, script)
    if beside := files_beside(script):
        names = ", ".join(beside)
        say(
            f"warning: the script names {names}. A case runs in an empty folder; "
            "keep what it reads beside it, and find that through __file__."
        )
    # The case is written as UTF-8, and its requirements go into the record.
    text = re.sub(r"\A((?:#!.*\n)?)#.*coding[:=].*\n", r"\1", text)
    text = re.sub(r"\A#!.*\n|^# /// script\n(?:#.*\n)*?# ///\n", "", text, flags=re.M)
    return text.lstrip("\n"), inline_metadata(script)[0]
