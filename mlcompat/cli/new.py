"""`mlcompat new`."""

from __future__ import annotations

import argparse
from pathlib import Path

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="letters, digits and underscores")
    add("--package", metavar="P", required=True, help="the package whose releases it tests")
    add("--script", metavar="FILE", type=Path, help="start from this script or pytest file")
    add("--source", metavar="URL", help="the report that it comes from")
    add("--with", dest="requirements", metavar="REQ", action="append", default=[], help="what else it needs")


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.new import new

    return show(new(**flags_of(options), progress=say), options)
