"""An environment that differs from a cached one in 3 of about 150 packages, against uv's warm install."""

import re
import statistics
import sys
import tempfile
from pathlib import Path

from measure import MLCOMPAT, compare, measure

UV = [sys.executable, "-m", "uv"]
WANTED = """
    jupyter pandas scipy scikit-learn matplotlib transformers datasets onnx fastapi rich click pytest
"""
#: Each round takes three other releases, which neither tool has seen.
ROUNDS = [
    {"tqdm": "4.66.5", "filelock": "3.16.1", "pytz": "2024.1"},
    {"tqdm": "4.66.4", "filelock": "3.15.4", "pytz": "2023.4"},
    {"tqdm": "4.66.3", "filelock": "3.14.0", "pytz": "2023.3"},
    {"tqdm": "4.66.6", "filelock": "3.13.4", "pytz": "2022.7"},
    {"tqdm": "4.67.0", "filelock": "3.12.4", "pytz": "2022.6"},
]


def install(folder: Path, name: str) -> tuple[float, float]:
    """The seconds that mlcompat and uv take for that lock."""
    caches = {"MLCOMPAT_CACHE": f"{folder}/ours", "UV_CACHE_DIR": f"{folder}/theirs"}
    ours = measure([*MLCOMPAT, "env", "build", f"{name}.txt"], folder, **caches).seconds
    theirs = measure([*UV, "venv", f"--python={sys.executable}", name], folder, **caches).seconds
    theirs += measure(
        [*UV, "pip", "install", f"--python={name}", "-r", f"{name}.txt"], folder, **caches
    ).seconds
    return ours, theirs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "wanted.in").write_text("\n".join(WANTED.split()))
        options = ["--exclude-newer=2025-06-01", "--no-header", "--no-annotate", "--no-cache"]
        measure([*UV, "pip", "compile", "wanted.in", "--output-file=first.txt", *options], folder)
        pins = (folder / "first.txt").read_text()
        install(folder, "first")
        times = []
        for number, changes in enumerate(ROUNDS):
            for package, version in changes.items():
                pins = re.sub(rf"(?m)^{package}==.*", f"{package}=={version}", pins)
            (folder / f"round{number}.txt").write_text(pins)
            times.append(install(folder, f"round{number}"))
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        compare(f"3 of {len(pins.splitlines())} packages, median of {len(times)}", ours, theirs, "s")
