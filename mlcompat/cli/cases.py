"""`mlcompat cases`: the catalogue, from the records alone."""

from __future__ import annotations

import argparse

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        dest="targets",
        metavar="T",
        action="append",
        default=[],
        help="only what is known to be broken in this release; repeatable",
    )
    parser.add_argument("--since", metavar="T", help="only what a move from there brings in or fixes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.cases import cases

    return show(cases(**flags_of(options), progress=say), options)
