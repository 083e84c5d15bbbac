"""Whether lean environments give the outcomes of full ones. `lean.py [TARGET...]`."""

import sys
import tempfile
from pathlib import Path

from measure import PYTEST, measure

from mlcompat.model.results import read_results

TARGETS = ("torch==2.6.0", "torch==2.16.0", "oneflow==0.9.0")


def outcomes(target: str, *flags: str) -> dict[object, object]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.jsonl")
        measure([*PYTEST, f"--target={target}", "--device=cpu", f"--results={path}", *flags])
        return {(r.test, r.writer): (r.outcome, r.signature) for r in read_results(path, print)}


def main(targets: list[str]) -> int:
    different = 0
    for target in targets or TARGETS:
        lean, full = outcomes(target), outcomes(target, "--full-install")
        tests = [test for test in {*lean, *full} if lean.get(test) != full.get(test)]
        print(f"{target}: {len(lean)} tests, {len(tests)} differ", *tests, sep="\n  ", flush=True)
        different += len(tests)
    return int(bool(different))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
