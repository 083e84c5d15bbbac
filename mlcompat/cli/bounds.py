"""`mlcompat bounds [--package P]... [-- PYTEST ARGUMENTS]`."""

from __future__ import annotations

import argparse

from mlcompat.cli.showing import add_format_flags, flags_of, show
from mlcompat.support.flags import (
    StoreOnce,
    add_dependency_flags,
    add_device_flag,
    add_install_flags,
    add_with_flag,
)
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- PYTEST ARGUMENTS]"
    parser.register("action", None, StoreOnce)
    add = parser.add_argument
    add(
        "--package",
        dest="packages",
        metavar="P",
        action="append",
        help="measure only this dependency; may be repeated",
    )
    add("--all", action="store_true", help="also try the newest patch of each minor release between the ends")
    add("--write", action="store_true", help="put the proposed bounds into pyproject.toml")
    add("--python", metavar="X.Y", help="measure on this Python alone")
    add("--allow-failing", action="store_true", help="accept tests that fail on every release")
    add("--allow-skips", action="store_true", help="accept that tests run at only one end")
    add_format_flags(parser, "a comment for a pull request")
    add_with_flag(add)
    add("--project", metavar="DIR", help="the project's root (default: the one that you are in)")
    add_dependency_flags(add)
    add_device_flag(add)
    add("--timeout", metavar="SECONDS", type=float, help="for each test (default: 120)")
    add_install_flags(add)
    parser.epilog = "Exit status: 0 true; 1 a declared bound is false; 2 wrong use; 3 unknown."


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.bounds.question import bounds

    return show(bounds(**flags_of(options), progress=say), options)
