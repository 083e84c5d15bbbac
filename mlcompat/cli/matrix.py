"""`mlcompat matrix`: a profile as CI jobs. Each job is a shard, so a report can tell when one is missing."""

from __future__ import annotations

import argparse
import json

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.flags import PROFILES, add_install_flags, add_python_flag, positive
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", choices=PROFILES, help="a list of releases (default: default)")
    add(
        "--target",
        dest="targets",
        metavar="T",
        action="append",
        help="these releases instead; may be repeated",
    )
    add_python_flag(add)
    add("--test", action="store_true", help="jobs for `mlcompat test`, which runs your project's own tests")
    add("--latest", action="store_true", help="the newest release of each of its packages; asks the index")
    add("--device", choices=("cpu", "cuda"), help="only this device's tests")
    add("--shards", metavar="N", type=positive, help="at most N jobs (default: one for each target)")
    add("--json", action="store_true", help="print a GitHub Actions matrix")
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.matrix import matrix

    answer = matrix(**flags_of(options), progress=say)
    if not options.json:
        return show(answer, options)
    # On one line, as an output of a GitHub job must be.
    print(json.dumps(answer.to_json()))
    return answer.exit_status
