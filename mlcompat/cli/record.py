"""`mlcompat record`: measure cases, and write what was measured into their records."""

from __future__ import annotations

import argparse
from pathlib import Path

from mlcompat.cli.showing import flags_of
from mlcompat.support.flags import PROFILES, add_install_flags, positive
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cases",
        metavar="CASE",
        nargs="*",
        help="a name, FOLDER/NAME or a path; CASE::TEST for some tests only",
    )
    add("--all", action="store_true", help="every case in the project's own folder")
    add(
        "--target",
        dest="targets",
        metavar="T",
        action="append",
        default=[],
        help="measure exactly this, with no search",
    )
    add("--profile", choices=PROFILES, help="measure exactly this profile, with no search")
    add("--from", dest="start", metavar="V", help="find the boundaries from this release")
    add("--to", dest="end", metavar="V", help="up to this one (default: latest)")
    add("--every", action="store_true", help="run every release in the range, not only those that narrow it")
    add("--pre", action="store_true", help="include pre-releases")
    add(
        "--results",
        metavar="FILE",
        action="append",
        type=Path,
        help="take the measurements from a results file",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add(
        "--repeat", metavar="N", type=positive, default=1, help="run each test N times, and keep every result"
    )
    add("--add", action="store_true", help="keep earlier results beside the new ones (undefined behaviour)")
    add("--reset", action="store_true", help="forget the earlier measurements")
    add("--dry-run", action="store_true", help="show the diff and write nothing")
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.record.question import record

    answer = record(**flags_of(options), progress=say, show_diff=lambda diff: print(diff, end=""))
    for problem in answer.problems:
        say(f"not recorded: {problem}")
    say(answer.headline)
    return answer.exit_status
