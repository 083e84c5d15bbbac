"""Read what a bisect is asked: its ends, its subject, its package and its clone."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mlcompat.cases.catalogue import Case, find_cases, is_case
from mlcompat.envs.git import Repository
from mlcompat.envs.target_specs import parse_package
from mlcompat.model.recipes import package_name
from mlcompat.questions.asking import text_of
from mlcompat.support.errors import UsageError
from mlcompat.support.settings import Settings
from mlcompat.support.source_files import parse_python


def read_ends(
    start: str | None, end: str | None, good: str | None, bad: str | None
) -> tuple[str, str | None]:
    for text in map(text_of, filter(None, (start, end, good, bad))):
        if text.startswith("git+") or ("==" in text and text.endswith((".diff", ".patch"))):
            raise UsageError(
                f"{text!r} is a target, and an end of a bisect is a version. For a commit, give its clone "
                "with --repo and its hash as the end. To try a diff, use `mlcompat test`."
            )
    if good and bad and not (start or end):
        return good, bad
    if start and not (good or bad):
        return start, end
    raise UsageError("Give the two ends, as --from V --to V or as --good V --bad V.")


def read_pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(text) if text else None
    except re.error as error:
        raise UsageError(
            f"--match {text!r} is not a regular expression: {error}. Escape brackets with \\."
        ) from error


def read_case(subject: str, package: str | None, command: Sequence[str], settings: Settings) -> Case | None:
    """The case that the subject names. None where it is a file, a folder or a command."""
    if not subject:
        if not command:
            raise UsageError("Give a script, some tests, a case, or a command after `--`.")
        return None
    path = Path(subject.partition("::")[0])
    if os.path.isfile(path) and not is_case(path, settings):
        if "::" in subject and path.suffix != ".py":
            return None
        if path.suffix not in (".py", "") or (not path.suffix and os.access(path, os.X_OK)):
            raise UsageError(f"{path} is not a Python script. Put the command that runs it after `--`.")
        parse_python(path)
        return None
    try:
        cases = find_cases(str(path), settings)
    except UsageError as error:
        if os.path.isdir(path):
            return None
        if path.suffix == ".py" and not os.path.exists(path):
            raise UsageError(f"There is no file {path}, and no such case. Check the path.") from error
        raise
    fitting = [case for case in cases if case.record.package == package_name(package or "")] or cases
    if len(fitting) > 1:
        raise UsageError(
            f"{path} names several cases. Choose one: {', '.join(case.address for case in fitting)}."
        )
    return fitting[0]


def pytest_arguments(command: Sequence[str]) -> list[str] | None:
    """What follows `pytest` or `python -m pytest`. None for any other command."""
    for start in (["pytest"], ["python", "-m", "pytest"], ["python3", "-m", "pytest"]):
        if list(command[: len(start)]) == start:
            return list(command[len(start) :])
    return None


def read_package(given: str | None, case: Case | None) -> str:
    named = given or (case and case.record.package)
    if not named:
        raise UsageError("Say whose releases to search, as in --package torch.")
    package = parse_package(named)
    if case and case.record.package not in ("", package):
        raise UsageError(f"{case.address} is a case for {case.record.package}. Use that as --package.")
    return package


def read_repository(
    repo: str | None, paths: Sequence[str], record: bool, case: Case | None
) -> Repository | None:
    if repo is None:
        if paths or record:
            raise UsageError(
                "--path and --record are for a search among commits. Give the clone with --repo."
            )
        return None
    if record and not case:
        raise UsageError("--record writes to a case's record. Name a case, or leave it out.")
    if record and case and "site-packages" in case.path.parts:
        raise UsageError(f"{case.address} is built in. Use --record in a checkout of mlcompat.")
    folder = Path(repo).expanduser()
    if not repo or not folder.is_dir():
        raise UsageError(f"--repo takes the folder of a clone, and {repo!r} is none. Clone it first.")
    return Repository.at(folder)


def read_paths(texts: list[str], top: Path) -> list[str]:
    """From the top of the clone. Empty where they take in all of it."""
    paths = []
    for text in texts:
        from_here = Path(text).resolve()
        if from_here.is_relative_to(top) and from_here.exists() and not (top / text).exists():
            text = str(from_here)
        path = os.path.relpath(top / text, top)
        if path.split("/")[0] == "..":
            raise UsageError(f"--path {text} is outside {top}. Write it from the top of the clone.")
        paths.append(path)
    return [] if "." in paths else paths
