"""The runs that `upgrade` takes for one culprit among 100 changed packages, with and without a lead."""

import json
import subprocess
import tempfile
import zipfile
from pathlib import Path

from measure import MLCOMPAT, compare

NAMES = [f"part{number:02}" for number in range(100)]
CULPRIT = "part37"
#: Four more runs on each side of the boundary.
CONFIRMING = 8
IMPORTS = f"import importlib\n\nPARTS = [importlib.import_module(name) for name in {NAMES}]\n"
NAMED = "def test_it():\n    for part in PARTS:\n        part.work()\n"
SILENT = "def test_it():\n    total = sum(part.VALUE for part in PARTS)\n    assert total == 100\n"


def write_wheel(folder: Path, name: str, version: int) -> None:
    value = int((name, version) != (CULPRIT, 2))
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": f"{name}.py,,\n",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"VALUE = {value}\n\ndef work():\n    return 1 / VALUE\n")
        for file, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


def count_runs(folder: Path, test: str) -> int:
    project = Path(tempfile.mkdtemp(dir=folder))
    (project / "pytest.ini").write_text("[pytest]\n")
    (project / "test_it.py").write_text(IMPORTS + test)
    for version in (1, 2):
        (project / f"{version}.txt").write_text("".join(f"{name}=={version}\n" for name in NAMES))
    command = [*MLCOMPAT, "upgrade", "--from=1.txt", "--to=2.txt", f"--find-links={folder}/wheels", "--json"]
    answer = json.loads(subprocess.run(command, cwd=project, stdout=subprocess.PIPE).stdout)
    assert [culprit["releases"] for culprit in answer["culprits"]] == [{CULPRIT: "2"}], answer
    return int(answer["runs"]) - CONFIRMING


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "wheels").mkdir()
        for name in NAMES:
            for version in (1, 2):
                write_wheel(folder / "wheels", name, version)
        named, silent = count_runs(folder, NAMED), count_runs(folder, SILENT)
        compare("named in the traceback, against not named", named, silent, "runs")
