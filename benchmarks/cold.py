"""From empty caches to the first result on torch 2.6.0, against tox with tox-uv."""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import MLCOMPAT, compare, measure

TEST = """\
import torch

def test_round_trip(tmp_path):
    torch.save(torch.ones(2), tmp_path / "x.pt")
    assert torch.load(tmp_path / "x.pt").tolist() == [1, 1]
"""
RECORD = 'record_format = 2\ntitle = "Round trip"\npackage = "torch"\nsource = "benchmark"\n'
TOX = """\
[testenv]
skip_install = true
pass_env = *
deps =
    torch==2.6.0
    numpy
    pytest
commands = pytest -q
"""


def disk_mb(folder: Path) -> float:
    blocks = {(status := path.lstat()).st_ino: status.st_blocks for path in folder.rglob("*")}
    return sum(blocks.values()) * 512 / 1e6


def run(command: list[str], files: dict[str, str]) -> tuple[float, float, float]:
    folder = Path(tempfile.mkdtemp())
    try:
        for name, text in files.items():
            (folder / name).write_text(text)
        cost = measure(command, folder, MLCOMPAT_CACHE=f"{folder}/.cache", UV_CACHE_DIR=f"{folder}/.cache")
        return cost.seconds, cost.received_mb, disk_mb(folder)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    baseline = run([sys.executable, "-m", "tox", "-e", "py"], {"tox.ini": TOX, "test_it.py": TEST})
    ours = run(
        [*MLCOMPAT, "run", "test_it.py", "--target=torch==2.6.0"],
        {"test_it.py": TEST, "test_it.toml": RECORD},
    )
    for what, unit, mine, theirs in zip(
        ("time", "download", "disk"), ("s", "MB", "MB"), ours, baseline, strict=True
    ):
        compare(what, mine, theirs, unit)
