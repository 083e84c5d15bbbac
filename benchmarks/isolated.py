"""One isolated test on a warm torch 2.6.0, against a fresh interpreter and against a bare fork."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cold import RECORD, TEST
from measure import compare

from mlcompat.cases.catalogue import load_case
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.execute import execute
from mlcompat.cases.verdict import judge
from mlcompat.runner.runner import Runner
from mlcompat.support.settings import load_settings

ONCE = "import pathlib, test_it; test_it.test_round_trip(pathlib.Path('.'))"
FORKS = """\
import gc, os, pathlib, sys, test_it
gc.freeze()
for _ in sys.stdin:
    if os.fork() == 0:
        test_it.test_round_trip(pathlib.Path("."))
        os._exit(0)
    print(os.wait()[1])
"""


def milliseconds(action: Callable[[], bool]) -> float:
    started = time.perf_counter()
    if not action():
        raise SystemExit("The test did not pass.")
    return (time.perf_counter() - started) * 1000


def main(folder: Path, runner: Runner) -> None:
    (folder / "test_it.py").write_text(TEST)
    (folder / "test_it.toml").write_text(RECORD)
    target = runner.environments.target("torch==2.6.0")
    (cell,) = cells_of(load_case(folder / "test_it.py", runner.settings), Selection([target]))
    with runner.environments.open(target) as environment:
        python, variables, pipe = environment.python, environment.variables(), subprocess.PIPE
        with subprocess.Popen(
            [python, "-c", FORKS], cwd=folder, env=variables, stdin=pipe, stdout=pipe, bufsize=0
        ) as forker:

            def fork() -> bool:
                assert forker.stdin and forker.stdout
                forker.stdin.write(b"\n")
                return bool(forker.stdout.readline() == b"0\n")

            def ours() -> bool:
                return judge(cell, execute(cell, runner), runner).outcome == "pass"

            # In turns, so that both meet the same noise.
            pairs = [(milliseconds(ours), milliseconds(fork)) for _ in range(201)][1:]
        fresh = [
            milliseconds(lambda: not subprocess.call([python, "-c", ONCE], cwd=folder, env=variables))
            for _ in range(5)
        ]
    mine, bare = map(statistics.median, zip(*pairs, strict=True))
    compare("a fresh interpreter, against mlcompat", statistics.median(fresh), mine, "ms")
    compare("mlcompat, against a bare fork", mine, bare, "ms")
    print(f"load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, Runner(load_settings()) as shared:
        main(Path(name), shared)
