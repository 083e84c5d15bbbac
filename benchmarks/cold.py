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


def floor() -> float:
    """The seconds for what no tool can leave out: uv fetches the wheel, and Python imports it warm."""
    with tempfile.TemporaryDirectory() as place:
        folder, caches = Path(place), {"MLCOMPAT_CACHE": f"{place}/ours", "UV_CACHE_DIR": f"{place}/uv"}
        install = [sys.executable, "-m", "uv", "pip", "install", "--target=site", "--no-deps", "torch==2.6.0"]
        fetching = measure(install, folder, **caches).seconds
        timed = "import time; t = time.time(); import torch; open('seconds', 'w').write(str(time.time() - t))"
        for _ in range(2):
            measure([*MLCOMPAT, "env", "run", "torch==2.6.0", "--", "python", "-c", timed], folder, **caches)
        return fetching + float((folder / "seconds").read_text())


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
    compare("the floor", floor(), baseline[0], "s")
