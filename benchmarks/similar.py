"""An environment that differs from a cached one in 3 of about 150 packages, against uv's warm install."""

import os
import re
import sys
import tempfile
from pathlib import Path

from measure import MLCOMPAT, compare, measure

UV = [sys.executable, "-m", "uv"]
WANTED = """
    jupyter pandas scipy scikit-learn matplotlib transformers datasets onnx fastapi rich click pytest
"""
IMPORTS = "import pandas, sklearn.linear_model, pytest"
#: Each round takes three other releases, which neither tool has seen.
ROUNDS = [
    {"tqdm": "4.66.5", "filelock": "3.16.1", "pytz": "2024.1"},
    {"tqdm": "4.66.4", "filelock": "3.15.4", "pytz": "2023.4"},
    {"tqdm": "4.66.3", "filelock": "3.14.0", "pytz": "2023.3"},
    {"tqdm": "4.66.6", "filelock": "3.13.4", "pytz": "2022.7"},
    {"tqdm": "4.67.0", "filelock": "3.12.4", "pytz": "2022.6"},
]


def with_mlcompat(folder: Path, *names: str) -> tuple[float, float]:
    """The seconds that it takes to install these locks, and then for the first imports in each."""
    locks, cache = [f"{name}.txt" for name in names], f"{folder}/ours"
    installing = measure([*MLCOMPAT, "env", "build", *locks], folder, MLCOMPAT_CACHE=cache).seconds
    newest = sorted(Path(cache).glob("envs/*/lock.txt"), key=os.path.getmtime)[-len(names) :]
    return installing, sum(measure([f"{lock.parent}/bin/python", "-c", IMPORTS]).seconds for lock in newest)


def with_uv(folder: Path, *names: str) -> tuple[float, float]:
    installing = importing = 0.0
    for name in names:
        create = [*UV, "venv", f"--python={sys.executable}", name]
        install = [*UV, "pip", "install", f"--python={name}", "-r", f"{name}.txt"]
        for command in (create, install):
            installing += measure(command, folder, UV_CACHE_DIR=f"{folder}/theirs").seconds
        importing += measure([f"{folder}/{name}/bin/python", "-c", IMPORTS]).seconds
    return installing, importing


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "wanted.in").write_text("\n".join(WANTED.split()))
        options = ["--exclude-newer=2025-06-01", "--no-header", "--no-annotate", "--no-cache"]
        measure([*UV, "pip", "compile", "wanted.in", "--output-file=first.txt", *options], folder)
        pins = (folder / "first.txt").read_text()
        print(f"{len(pins.splitlines())} packages")
        with_mlcompat(folder, "first")
        with_uv(folder, "first")
        names = [f"round{number}" for number in range(len(ROUNDS))]
        for name, changes in zip(names, ROUNDS, strict=True):
            for package, version in changes.items():
                pins = re.sub(rf"(?m)^{package}==.*", f"{package}=={version}", pins)
            (folder / f"{name}.txt").write_text(pins)
        # In one command, as in a search.
        ours, theirs = with_mlcompat(folder, *names), with_uv(folder, *names)
        compare("install, each", ours[0] / len(names), theirs[0] / len(names), "s")
        compare("with the first imports", sum(ours) / len(names), sum(theirs) / len(names), "s")
