"""Ten times the cases, and ten times the results. The cases are trivial, so mlcompat's own cost shows."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from measure import MLCOMPAT, Cost, compare, install_commit, measure

CASE = "import pluggy\n" + "".join(f"\ndef test_{n}():\n    assert pluggy.PluginManager\n" for n in range(4))
RECORD = 'record_format = {}\ntitle = "Trivial"\npackage = "pluggy"\nsource = "benchmark"\n'


def run_cases(folder: Path, count: int, mlcompat: list[str] = MLCOMPAT, *, conftest: bool = False) -> Cost:
    cases = Path(tempfile.mkdtemp(dir=folder)) / "mlcompat_cases"
    cases.mkdir()
    # Every commit reads the first format.
    record_format = 2 if mlcompat == MLCOMPAT else 1
    for number in range(count):
        (cases / f"test_{number}.py").write_text(CASE)
        (cases / f"test_{number}.toml").write_text(RECORD.format(record_format))
    if conftest:
        (cases / "conftest.py").touch()
    results = folder / "run.jsonl"
    results.unlink(missing_ok=True)
    cost = measure(
        [*mlcompat, "run", "-q", cases.name, "--target=current", f"--results={results}"], cases.parent
    )
    if len(results.read_text().splitlines()) != count * CASE.count("def test_"):
        raise SystemExit("Not every test ran.")
    return cost


def report(folder: Path, count: int) -> Cost:
    row = json.loads((folder / "run.jsonl").read_text().partition("\n")[0])
    del row["run"]["contents"]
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


def against_commit(folder: Path, count: int, commit: str, *, conftest: bool) -> None:
    commands = MLCOMPAT, install_commit(commit, folder / "commit")
    for command in commands:
        # So that neither pays for writing its bytecode.
        run_cases(folder, 1, command)
    ours, theirs = (run_cases(folder, count, command, conftest=conftest) for command in commands)
    compare(f"{count} cases, against {commit}", ours.seconds, theirs.seconds, "s")
    compare("  CPU time", ours.cpu_seconds, theirs.cpu_seconds, "s")


def against_a_tenth(folder: Path, count: int, *, conftest: bool) -> None:
    few, many = (run_cases(folder, n, conftest=conftest) for n in (count // 10, count))
    compare(f"{count} cases, against {count // 10}", many.seconds, few.seconds, "s")
    print(f"  peak memory {many.peak_mb:.0f} MB")
    few, many = report(folder, 10_000), report(folder, 100_000)
    compare("100000 results, against 10000", many.seconds, few.seconds, "s")
    print(f"  peak memory {many.peak_mb:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="compare the cases' time with that commit's")
    parser.add_argument("--cases", type=int, default=800, help="how many (default: 800)")
    parser.add_argument("--conftest", action="store_true", help="put a conftest.py beside the cases")
    options = parser.parse_args()
    if options.cases < 10:
        parser.error("--cases takes 10 or more")
    with tempfile.TemporaryDirectory() as name:
        if options.against:
            against_commit(Path(name), options.cases, options.against, conftest=options.conftest)
        else:
            against_a_tenth(Path(name), options.cases, conftest=options.conftest)
    print(f"load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
