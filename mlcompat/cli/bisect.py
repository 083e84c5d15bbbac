"""`mlcompat bisect`."""

from __future__ import annotations

import argparse
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mlcompat.support.errors import UsageError
from mlcompat.support.flags import add_install_flags, add_project_flags, add_with_flag, positive
from mlcompat.support.progress import say

if TYPE_CHECKING:
    from mlcompat.cases.catalogue import Case
    from mlcompat.envs.git import Repository
    from mlcompat.support.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s (SCRIPT | TESTS | CASE | -- COMMAND) --package P --from V --to V [options] [-- ARGUMENTS]"
    )
    add = parser.add_argument
    add(
        "subject",
        nargs="?",
        metavar="SCRIPT|TESTS|CASE",
        help="a script, a file or folder of tests, or a case; ::TEST picks one test",
    )
    add("--package", metavar="P", help="the package whose releases are searched (default: the case's)")
    add(
        "--from",
        dest="start",
        metavar="V",
        help="one end: a version, or with --repo also a commit, a tag or a branch",
    )
    add("--to", dest="end", metavar="V", help="the other end (default: latest, or HEAD after a commit)")
    add("--good", metavar="V", help="an end that passes; with --bad, in place of --from and --to")
    add("--bad", metavar="V", help="an end that fails")
    add("--repo", metavar="DIR", help="a clone of the package: go on to the commit. It is only read")
    add(
        "--path",
        dest="paths",
        metavar="PATH",
        action="append",
        default=[],
        help="with --repo: take only this file or folder from each commit; may be repeated",
    )
    add("--record", action="store_true", help="with --repo: write the commit into the case's record")
    add("--all", action="store_true", help="probe every release or commit, and give every boundary")
    add("--match", metavar="REGEX", help="only a failure whose message or output this finds is the bug")
    add_with_flag(add)
    add_project_flags(add)
    add("--skips-fail", action="store_true", help="for tests: find where one begins or ceases to be skipped")
    add("--repeat", metavar="N", type=positive, default=1, help="run each probe N times, to expose flakiness")
    add("--compare-output", action="store_true", help="judge by what it prints on stdout")
    add("--pre", action="store_true", help="include pre-releases")
    add("--fresh", action="store_true", help="do not resume an interrupted search")
    add("--timeout", metavar="SECONDS", type=float, help="for each run (default: 120)")
    add("--writer", metavar="T", help="for a case about files that cross releases: the writer")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--markdown", action="store_true", help="print Markdown, for an upstream report")
    add_install_flags(add)


def _ends(options: argparse.Namespace) -> tuple[str, str | None]:
    for end in filter(None, (options.start, options.end, options.good, options.bad)):
        if end.startswith("git+") or ("==" in end and end.endswith((".diff", ".patch"))):
            raise UsageError(
                f"{end!r} is a target, and an end of a bisect is a version. For a commit, give its clone "
                "with --repo and its hash as the end. To try a diff, use `mlcompat test`."
            )
    if options.good and options.bad and not (options.start or options.end):
        return options.good, options.bad
    if options.start and not (options.good or options.bad):
        return options.start, options.end
    raise UsageError("Give the two ends, as --from V --to V or as --good V --bad V.")


def _pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(text) if text else None
    except re.error as error:
        raise UsageError(
            f"--match {text!r} is not a regular expression: {error}. Escape brackets with \\."
        ) from error


def _case(options: argparse.Namespace, settings: Settings) -> Case | None:
    """The case that the subject names. None where it is a file, a folder or a command."""
    from mlcompat.cases.catalogue import find_cases, is_case
    from mlcompat.model.recipes import package_name
    from mlcompat.support.source_files import parse_python

    if not options.subject:
        if not options.command:
            raise UsageError("Give a script, some tests, a case, or a command after `--`.")
        return None
    path = Path(options.subject.partition("::")[0])
    if os.path.isfile(path) and not is_case(path, settings):
        if "::" in options.subject and path.suffix != ".py":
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
    fitting = [case for case in cases if case.record.package == package_name(options.package or "")] or cases
    if len(fitting) > 1:
        raise UsageError(
            f"{path} names several cases. Choose one: {', '.join(case.address for case in fitting)}."
        )
    if options.compare_output or options.command:
        raise UsageError("A case takes no arguments and no --compare-output. Leave them out.")
    return fitting[0]


def _package(options: argparse.Namespace, case: Case | None) -> str:
    from mlcompat.envs.target_specs import parse_package

    named = options.package or (case and case.record.package)
    if not named:
        raise UsageError("Say whose releases to search, as in --package torch.")
    package = parse_package(named)
    if case and case.record.package not in ("", package):
        raise UsageError(f"{case.address} is a case for {case.record.package}. Use that as --package.")
    return package


def _repository(options: argparse.Namespace, case: Case | None) -> Repository | None:
    from mlcompat.envs.git import Repository

    if options.repo is None:
        if options.paths or options.record:
            raise UsageError(
                "--path and --record are for a search among commits. Give the clone with --repo."
            )
        return None
    if options.record and not case:
        raise UsageError("--record writes to a case's record. Name a case, or leave it out.")
    if options.record and case and "site-packages" in case.path.parts:
        raise UsageError(f"{case.address} is built in. Use --record in a checkout of mlcompat.")
    folder = Path(options.repo).expanduser()
    if not options.repo or not folder.is_dir():
        raise UsageError(f"--repo takes the folder of a clone, and {options.repo!r} is none. Clone it first.")
    return Repository.at(folder)


def _paths(texts: list[str], top: Path) -> list[str]:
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


def main(options: argparse.Namespace) -> int:
    from mlcompat.envs.projects.layout import named_root
    from mlcompat.questions.bisect import render
    from mlcompat.questions.bisect.run import Request, record_commits, run_bisect
    from mlcompat.runner.devices import require_gpu
    from mlcompat.runner.runner import Runner
    from mlcompat.support.settings import load_settings

    settings = load_settings(options)
    (one, other), match = _ends(options), _pattern(options.match)
    case = _case(options, settings)
    package, repository = _package(options, case), _repository(options, case)
    if options.device == "cuda":
        require_gpu()
    request = Request(
        package=package,
        start=one,
        end=other,
        start_is_good=bool(options.good),
        case=case,
        subject=options.subject or "",
        arguments=options.command,
        repository=repository,
        paths=_paths(options.paths, repository.path) if repository else (),
        every=options.all,
        match=match,
        pre=options.pre,
        extras=options.extras,
        project=named_root(options.project) if options.project else None,
        no_project=options.no_project,
        writer=options.writer,
        cuda=options.device == "cuda",
        skips_fail=options.skips_fail,
        repeat=options.repeat,
        compare_output=options.compare_output,
        fresh=options.fresh,
    )
    with Runner(settings) as runner:
        findings = run_bisect(request, runner)
    if options.json:
        print(json.dumps(render.as_json(findings), indent=2))
        if not findings.boundaries:
            say(findings.note)
    else:
        print(render.as_markdown(findings) if options.markdown else render.as_text(findings))
    if case and options.record:
        say(
            record_commits(findings, case, settings)
            or "No new commit broke or fixed the case, so its record is as it was."
        )
    return findings.exit_status
