"""What a bundle's run.py does: the suites in stages, the most wanted first, into one results file."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.envs.environment import PYTEST_SETTINGS
from mlcompat.model.results import read_results
from mlcompat.output.places import RESULTS, Backup, Output
from mlcompat.output.report.content import compose
from mlcompat.output.report.merge import merge
from mlcompat.runner.devices import has_gpu, require_gpu
from mlcompat.support.errors import MlcompatError, Status, UsageError
from mlcompat.support.files import write_atomically
from mlcompat.support.progress import say

#: (device, pytest's -k). GPU time is short, and the first of these is what no other machine can tell.
_STAGES = (
    ("cuda", "cublas_init"),
    ("cuda", "not cublas_init and not conformance"),
    ("cuda", "conformance"),
    ("cpu", ""),
)
#: pytest's exit statuses.
_INTERRUPTED, _WRONG_USE, _CANNOT_TELL = 2, 4, 3


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python run.py", description="Run it again to go on where it stopped.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--minutes", type=float, help="start no test after this long")
    add(
        "--device",
        choices=("cpu", "cuda"),
        help="only this device (default: CUDA if there is a GPU, then the CPU)",
    )
    add("--target", metavar="PYTHON", default="current", help="test this Python instead")
    add("--results", metavar="FILE", help="default: results.jsonl in the bundle")
    add("-k", metavar="EXPRESSION", default="", help="only the tests that match, as in pytest")
    add("-n", metavar="N", default="0", help="run N tests at once")
    return parser.parse_args(arguments)


def main(folder: str, arguments: Sequence[str]) -> int:
    options = _options(arguments)
    output = Output("--results", Path(options.results or Path(folder, "results.jsonl")), RESULTS)
    try:
        output.check()
        if output.is_stream:
            raise UsageError(f"The results are read again, so they cannot go to {output.path}. Name a file.")
        results = output.path.resolve()
        if options.device == "cuda":
            require_gpu()
        elif not options.device and not has_gpu():
            say("No driver here reports a GPU, so only the CPU's tests run.")
            options.device = "cpu"
        with contextlib.closing(Backup([results])) as backup:
            _keep_what_was_judged(results)
            finished = _run_stages(Path(folder), results, options, backup)
        report = compose(merge([results]))
    except MlcompatError as error:
        say(f"mlcompat: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to go on.")
        return 130
    if finished:
        say(f"{report.headline} ({report.scope}).")
    else:
        say(f"Stopped with {report.scope}. Run it again to go on.")
    say(f"Take {results} back, and run: mlcompat record --results {results.name}")
    return report.exit_status if finished else report.exit_status or Status.UNKNOWN


def _keep_what_was_judged(results: Path) -> None:
    """What could not be judged is tried again. The plans in the other rows say what is still missing."""
    earlier = list(read_results(results, say)) if results.exists() else []
    lines = []
    for result in earlier:
        if result.verdict != "error":
            plan = {key: value for key, value in result.run.items() if key != "ended"}
            lines.append(json.dumps(replace(result, run=plan).to_json()) + "\n")
    write_atomically(results, "".join(lines))


def _run_stages(folder: Path, results: Path, options: argparse.Namespace, backup: Backup) -> bool:
    """False where it stopped early."""
    deadline = time.time() + options.minutes * 60 if options.minutes is not None else float("inf")
    target = options.target if options.target == "current" else os.path.abspath(options.target)
    variables = {name: value for name, value in os.environ.items() if name not in PYTEST_SETTINGS}
    variables |= {"MLCOMPAT_CACHE": str(folder / "cache"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    # Through sys.path and not PYTHONPATH, which the target would inherit.
    start = f"import sys; sys.path.insert(0, {str(folder / 'lib')!r}); "
    start += "from mlcompat.questions.run import run_pytest; sys.exit(run_pytest(sys.argv[1:]))"
    stages = [stage for stage in _STAGES if options.device in (None, stage[0])]
    for number, (device, keywords) in enumerate(stages):
        if time.time() >= deadline:
            return False
        chosen = " and ".join(f"({part})" for part in (keywords, options.k) if part)
        command = [sys.executable, "-c", start, "-q", "-p", "xdist.plugin", f"-n{options.n}", "-k", chosen]
        command += [f"--target={target}", f"--device={device}"]
        command += [f"--mlcompat-resume={results}", f"--mlcompat-until={deadline}"]
        status = subprocess.call(command, cwd=folder, env=variables)
        if status == _WRONG_USE and number == 0:
            backup.restore()
            raise UsageError("Nothing was run, for the reason above. Correct that, and run it again.")
        if status in (_INTERRUPTED, _WRONG_USE, _CANNOT_TELL) or status < 0:
            return False
    return True
