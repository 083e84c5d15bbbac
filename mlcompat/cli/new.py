"""`mlcompat new`."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from pathlib import Path

from mlcompat.support.errors import UsageError
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="letters, digits and underscores")
    add("--package", metavar="P", required=True, help="the package whose releases it tests")
    add("--script", metavar="FILE", type=Path, help="start from this script or pytest file")
    add("--source", metavar="URL", help="the report that it comes from")
    add("--with", dest="extras", metavar="REQ", action="append", default=[], help="what else it needs")


def _from_script(name: str, script: Path) -> tuple[str, list[str]]:
    import tokenize

    from mlcompat.cases.scaffold import case_from_script
    from mlcompat.envs.projects.scripts import files_beside, inline_metadata, is_test_file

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


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases.catalogue import load_case
    from mlcompat.cases.scaffold import blank_case, record_text
    from mlcompat.envs.request import parse_requirement
    from mlcompat.envs.target_specs import parse_package
    from mlcompat.model.recipes import known_packages, package_name
    from mlcompat.output.places import Backup
    from mlcompat.support.paths import SUITES
    from mlcompat.support.secrets import without_secrets
    from mlcompat.support.settings import load_settings

    name, package, settings = (
        options.name.removeprefix("test_"),
        parse_package(options.package),
        load_settings(),
    )
    if not re.fullmatch(r"\w{1,80}", name) or not f"test_{name}".isidentifier():
        raise UsageError(
            f"{options.name!r} cannot name a case. Use up to 80 letters, digits and underscores."
        )
    path = settings.cases / package / f"test_{name}.py"
    record = path.with_suffix(".toml")
    for taken in (path, record, SUITES / "regressions" / package / path.name):
        if os.path.lexists(taken):
            raise UsageError(f"{taken} exists already. Choose another name.")
    text, declared = _from_script(name, options.script) if options.script else (blank_case(name, package), [])
    extras = [
        str(r)
        for r in map(parse_requirement, [*options.extras, *declared])
        if package_name(r.name) != package
    ]
    for stored in (*extras, options.source or "", text):
        if without_secrets(stored) != stored:
            raise UsageError(
                "A URL holds a password or a token, which the case would keep. Move it to ~/.netrc."
            )
    backup = Backup([record, path])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, content in ((record, record_text(name, package, options.source, extras)), (path, text)):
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
            raise UsageError(f"{options.script} does not make a case: {reason}") from error
        raise
    command = shlex.join(["mlcompat", "record", f"{package}/{name}"])
    if package not in known_packages():
        command += " --from OLDEST"
    todo = "Read the case" if options.script else "Fill in the test"
    print(
        f"Wrote {os.path.relpath(path)} and {record.name}.\n"
        f"{todo}, describe it in the record, then run: {command}"
    )
    return 0
