"""`mlcompat bisect`."""

from __future__ import annotations

import argparse

from mlcompat.cli.showing import add_format_flags, flags_of, show
from mlcompat.support.flags import (
    add_device_flag,
    add_install_flags,
    add_project_flags,
    add_with_flag,
    positive,
)
from mlcompat.support.progress import say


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
    add("--python", metavar="X.Y", help="run every release on this Python")
    add("--fresh", action="store_true", help="do not resume an interrupted search")
    add("--timeout", metavar="SECONDS", type=float, help="for each run (default: 120)")
    add("--writer", metavar="T", help="for a case about files that cross releases: the writer")
    add_device_flag(add)
    add_format_flags(parser, "Markdown, for an upstream report")
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.bisect.question import bisect

    answer = bisect(**flags_of(options), progress=say)
    if options.json and not answer.boundaries:
        say(answer.note)
    return show(answer, options)
