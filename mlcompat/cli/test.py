"""`mlcompat test`: the project's own pytest suite on each target."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.flags import (
    add_device_flag,
    add_install_flags,
    add_project_flags,
    add_python_flag,
    add_with_flag,
    positive,
)
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [PYTEST ARGUMENTS] --target T... [options] [-- PYTEST ARGUMENTS]"
    add = parser.add_argument
    add(
        "--target",
        dest="targets",
        metavar="T",
        action="append",
        help="such as torch==2.6.0, or a range such as 'onnx>=1.16'; may be repeated",
    )
    add_python_flag(add)
    add_with_flag(add)
    add_project_flags(add)
    add("--allow-skips", action="store_true", help="accept that a test runs only on older targets")
    add("--in-place", action="store_true", help="run in your own folder, and not in a copy for each target")
    add("--results", metavar="FILE", type=Path, help="write the results as JSON Lines")
    add("--junit-xml", "--junitxml", metavar="FILE", type=Path, help="write them as JUnit XML")
    add("--shard", metavar="K/N", default="1/1", help="run the K-th of N parts, split by target")
    add("-n", "--numprocesses", metavar="N", type=_processes, default=1, help="run N processes at once")
    add_device_flag(add)
    add("--timeout", metavar="SECONDS", type=float, help="for each test (default: 120)")
    add_install_flags(add)
    parser.epilog = (
        "All other arguments, and all after --, go to pytest. Exit status: 0 nothing failed; "
        "1 a test failed; "
        "2 wrong use; 3 a target or a test could not be judged; 5 no test ran."
    )


def _processes(text: str) -> int:
    if text in ("auto", "logical"):
        return os.cpu_count() or 1
    return 1 if text == "0" else positive(text)


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.test.question import test

    def write(text: str) -> None:
        print(text, end="", flush=True)

    if sys.stdout.isatty():
        options.tests.insert(0, "--color=yes")
    answer = test(**flags_of(options), progress=say, output=write)
    if not answer.only_listed:
        print(f"\n{' mlcompat ':=^80}")
    return show(answer, options)
