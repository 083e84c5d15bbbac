"""`mlcompat report`: merge results files into a page and a Markdown summary."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from mlcompat.cli.showing import flags_of
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, metavar="FILE", type=Path)
    add("results", metavar="RESULTS", nargs="+", help="files written by --results, or folders of them")
    add("--html", help="write one self-contained page")
    add("--markdown", help="write a job summary (with neither flag, it is printed)")
    add("--baseline", action="append", help="show what changed since these results; may be repeated")
    parser.add_argument(
        "--fail-on", choices=("broke",), help="exit with 1 only for what broke since --baseline"
    )
    parser.epilog = (
        "The report is written whatever it says. Exit status: 0 all is as expected; 1 something is "
        "unexpected; 2 wrong use; 3 results are missing, an environment failed, or no test ran."
    )


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.report import report

    if not (options.html or options.markdown):
        options.markdown = "-"
    answer = report(**flags_of(options))
    for warning in (*answer.missing, *answer.notes):
        say(f"warning: {warning}")
    say(f"{answer.headline} ({answer.scope}).")
    return answer.exit_status
