"""`mlcompat upgrade --from T --to T [-- PYTEST ARGUMENTS]`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from mlcompat.support.errors import UsageError
from mlcompat.support.flags import StoreOnce, add_install_flags, add_project_flags, add_with_flag
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --from LOCK --to LOCK [options] [-- PYTEST ARGUMENTS]"
    parser.register("action", None, StoreOnce)
    add = parser.add_argument
    add("--from", dest="old", metavar="LOCK", required=True, help="before the change, such as main:uv.lock")
    add("--to", dest="new", metavar="LOCK", required=True, help="after it, such as uv.lock; or latest")
    add(
        "--model",
        metavar="PATH",
        action="append",
        default=[],
        help="also check this stored model; repeatable",
    )
    add("--trust", action="store_true", help="load any pickle and the models' own code; there is no sandbox")
    add("--no-tests", action="store_true", help="run none of the project's tests")
    add("--write", metavar="FILE", type=Path, help="save the proposal as a constraints file")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the answer as JSON")
    output.add_argument("--markdown", action="store_true", help="print it as a comment for a pull request")
    add_with_flag(add)
    add_project_flags(add)
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--timeout", metavar="SECONDS", type=float, help="for each test (default: 120)")
    add_install_flags(add)
    parser.epilog = "Exit status: 0 safe; 1 breaks; 2 wrong use; 3 unknown."


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases.known import changes_text
    from mlcompat.envs.projects import layout
    from mlcompat.questions.check.run import Check
    from mlcompat.questions.upgrade import constraints, render
    from mlcompat.questions.upgrade.run import Upgrade, run_upgrade
    from mlcompat.runner.devices import require_gpu
    from mlcompat.runner.runner import Runner
    from mlcompat.support.secrets import without_secrets
    from mlcompat.support.settings import load_settings

    if options.no_tests and options.command:
        raise UsageError("--no-tests contradicts the arguments after --. Give one of them.")
    saved = options.write and constraints.checked_output(
        options.write, [options.old, options.new], options.extras
    )
    if options.device == "cuda":
        require_gpu()
    root = layout.chosen_root(options.project, no_project=options.no_project)
    upgrade = Upgrade(
        old=options.old,
        new=options.new,
        root=root,
        tests=None if options.no_tests else layout.from_root(options.command, root),
        models=[Check(path, trust=options.trust) for path in dict.fromkeys(options.model)],
        extras=options.extras,
        installs_project=not options.no_project,
        cuda=options.device == "cuda",
    )

    def show_known(entries: list[dict[str, Any]]) -> None:
        if options.json or options.markdown:
            say(changes_text(entries))
        else:
            print(changes_text(entries), end="\n\n", flush=True)

    with Runner(load_settings(options, Path(options.project) if options.project else None)) as runner:
        answer = run_upgrade(upgrade, runner, show_known)
    if options.json:
        print(without_secrets(json.dumps(answer.as_json(), indent=2)))
    else:
        print(render.as_markdown(answer) if options.markdown else render.as_text(answer))
    if saved and answer.proposal:
        constraints.write_constraints(saved, answer.proposal)
        say(f"The proposal is in {options.write}.")
    elif saved:
        say(f"There is no proposal, so {options.write} was not written.")
    return answer.exit_status
