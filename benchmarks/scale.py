"""Ten times the cases, and ten times the results. The cases are trivial, so mlcompat's own cost shows."""

import json
import tempfile
from pathlib import Path

from measure import MLCOMPAT, Cost, compare, measure

CASE = "import pluggy\n" + "".join(f"\ndef test_{n}():\n    assert pluggy.PluginManager\n" for n in range(4))
RECORD = 'record_format = 2\ntitle = "Trivial"\npackage = "pluggy"\nsource = "benchmark"\n'


def run_cases(folder: Path, count: int) -> Cost:
    cases = folder / str(count) / "mlcompat_cases"
    cases.mkdir(parents=True)
    for number in range(count):
        (cases / f"test_{number}.py").write_text(CASE)
        (cases / f"test_{number}.toml").write_text(RECORD)
    return measure(
        [*MLCOMPAT, "run", "-q", cases.name, "--target=current", f"--results={folder}/run.jsonl"],
        cases.parent,
    )


def report(folder: Path, count: int) -> Cost:
    row = json.loads((folder / "run.jsonl").read_text().partition("\n")[0])
    row["run"] |= {"planned": count, "total": count, "ended": 0}
    with (folder / "many.jsonl").open("w") as file:
        for n in range(count):
            case, release = f"case{n // 120}", f"pluggy==1.{n % 30}"
            changes = {
                "test": f"test_{case}.py::test_{n // 30}",
                "case": case,
                "target": release,
                "release": release,
            }
            print(json.dumps(row | changes), file=file)
    return measure([*MLCOMPAT, "report", "many.jsonl", "--html=r.html", "--markdown=r.md"], folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for what, job, count in (("cases", run_cases, 80), ("results", report, 10_000)):
            few, many = job(Path(name), count), job(Path(name), 10 * count)
            compare(f"{10 * count} {what}, against {count}", many.seconds, few.seconds, "s")
            print(f"  peak memory {many.peak_mb:.0f} MB")
