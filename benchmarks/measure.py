"""Run a command, and measure it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MLCOMPAT = [sys.executable, "-m", "mlcompat"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    #: Of all its processes. On a busy machine it varies less than `seconds`.
    cpu_seconds: float
    #: Of the largest process.
    peak_mb: float
    #: By the whole machine, so keep it otherwise quiet.
    received_mb: float


def _received() -> int:
    rows = [line.replace(":", " ").split() for line in Path("/proc/net/dev").read_text().splitlines()[2:]]
    return sum(int(row[1]) for row in rows if row[0] != "lo")


def measure(command: list[str], folder: Path = ROOT, **variables: str) -> Cost:
    """A command that fails ends the benchmark, since its time would mean nothing."""
    # As most people run Python: with bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | variables
    with tempfile.TemporaryFile() as log:
        received, started = _received(), time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        cost = Cost(seconds, cpu_seconds, usage.ru_maxrss / 1e3, (_received() - received) / 1e6)
        process.returncode = status
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    return cost


def install_commit(commit: str, folder: Path) -> list[str]:
    """The command for mlcompat as of that commit, in an environment with the same packages as this one.

    pytest's version and its plugins cost time too, so they must not differ.
    """
    source, python = folder / "source", str(folder / "environment" / "bin" / "python")
    source.mkdir(parents=True)
    measure(["git", "archive", f"--output={folder}/source.tar", commit])
    measure(["tar", "-xf", "../source.tar"], source)
    pins = [f"{d.name}=={d.version}" for d in metadata.distributions() if d.name != "mlcompat"]
    uv = [sys.executable, "-m", "uv"]
    measure([*uv, "venv", f"--python={sys.executable}", "environment"], folder)
    measure([*uv, "pip", "install", f"--python={python}", "--editable=source", *pins], folder)
    return [python, "-m", "mlcompat"]


def compare(what: str, ours: float, baseline: float, unit: str) -> None:
    print(f"{what}: {ours:,.1f} {unit} against {baseline:,.1f} {unit}: {ours / baseline:.3f}x", flush=True)
