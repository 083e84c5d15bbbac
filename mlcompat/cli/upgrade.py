"""`mlcompat upgrade --from T --to T [-- PYTEST ARGUMENTS]`."""

from __future__ import annotations

import argparse
from pathlib import Path

from mlcompat.cli.showing import add_format_flags, flags_of, show
from mlcompat.support.flags import (
    StoreOnce,
    add_device_flag,
    add_install_flags,
    add_project_flags,
    add_with_flag,
)
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --from LOCK --to LOCK [options] [-- PYTEST ARGUMENTS]"
    parser.register("action", None, StoreOnce)
    add = parser.add_argument
    add("--from", dest="old", metavar="LOCK", required=True, help="before the change, such as main:uv.lock")
    add("--to", dest="new", metavar="LOCK", required=True, help="after it, such as uv.lock; or latest")
    add(
        "--model",
        dest="models",
        metavar="PATH",
        action="append",
        default=[],
        help="also check this stored model; repeatable",
    )
    add("--trust", action="store_true", help="load any pickle and the models' own code; there is no sandbox")
    add("--no-tests", action="store_true", help="run none of the project's tests")
    add("--allow-failing", action="store_true", help="accept tests that fail alike before and after")
    add("--allow-skips", action="store_true", help="accept that a test which passed does not run any more")
    add("--write", metavar="FILE", type=Path, help="save the proposal as a constraints file")
    add_format_flags(parser, "a comment for a pull request")
    add_with_flag(add)
    add_project_flags(add)
    add_device_flag(add)
    add("--timeout", metavar="SECONDS", type=float, help="for each test (default: 120)")
    add_install_flags(add)
    parser.epilog = "Exit status: 0 safe; 1 breaks; 2 wrong use; 3 unknown."


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.upgrade.question import upgrade

    def show_known(text: str) -> None:
        if options.json or options.as_markdown:
            say(text)
        else:
            print(text, end="\n\n", flush=True)

    return show(upgrade(**flags_of(options), progress=say, show_known=show_known), options)
