"""`mlcompat env list | build | run | prune`."""

from __future__ import annotations

import argparse

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.errors import Status
from mlcompat.support.flags import add_dependency_flags, add_install_flags, add_with_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    jobs = parser.add_subparsers(metavar="JOB", required=True)
    jobs.add_parser("list", help="show the cached environments").set_defaults(job="list")
    build = jobs.add_parser("build", help="build environments, and print each one's Python")
    build.add_argument("targets", metavar="TARGET", nargs="+")
    build.set_defaults(job="build")
    run = jobs.add_parser("run", help="run a command in one", usage="%(prog)s TARGET [options] -- COMMAND")
    run.add_argument("target", metavar="TARGET")
    run.set_defaults(job="run")
    for job in (build, run):
        add_with_flag(job.add_argument)
        job.add_argument("--project", metavar="DIR", help="add this project and what its tests need")
        add_dependency_flags(job.add_argument)
        job.add_argument("--python", metavar="RANGE", type=_python_range, default="", help="such as '>=3.10'")
        job.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
        add_install_flags(job.add_argument)
    prune = jobs.add_parser("prune", help="remove leftovers, and evict down to the cap")
    size = prune.add_mutually_exclusive_group()
    size.add_argument("--all", action="store_true", help="remove everything that is not in use")
    size.add_argument("--to", metavar="SIZE", help="evict down to this size, such as 10GB")
    prune.set_defaults(job="prune")


def _python_range(text: str) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return str(SpecifierSet(f"=={text}.*" if text[:1].isdigit() else text))
    except InvalidSpecifier as error:
        raise argparse.ArgumentTypeError(
            f"it takes 3.11 or a range such as '>=3.10', not {text!r}"
        ) from error


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions import env

    flags = flags_of(options)
    job, command = flags.pop("job"), flags.pop("command")
    if job == "list":
        return show(env.listing(), options)
    if job == "prune":
        return show(env.prune(**flags), options)
    if job == "run":
        return env.run(flags.pop("target"), command, flags)
    for environment in env.opened(flags.pop("targets"), flags):
        print(environment.python, flush=True)
    return Status.OK
