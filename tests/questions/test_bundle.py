"""A bundle runs the suites in another machine's Python, with no network."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

# Writing one fetches its packages from your own index.
pytestmark = pytest.mark.real

CASE = """
import time, pytest, solo

@pytest.mark.parametrize("n", [1, 2, 3])
def test_it(n):
    with open(__file__ + ".runs", "a") as runs:
        runs.write(str(n))
    time.sleep(float(solo.os.environ.get("PAUSE", 0)))
    assert solo
"""
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("The bundle used the network.")
sys.addaudithook(refuse)
"""


def test_it_runs_offline_stops_resumes_and_its_results_can_be_recorded(tmp_path):
    home, python = tmp_path / "home", tmp_path / "machine/bin/python"
    (home / "mlcompat_cases").mkdir(parents=True)
    (home / "mlcompat_cases/test_solo.py").write_text(CASE)
    record = home / "mlcompat_cases/test_solo.toml"
    record.write_text('record_format = 2\ntitle = "Solo"\npackage = "solo"\nsource = "a test"\n')
    bundle = tmp_path / "to carry 包"
    subprocess.run([sys.executable, "-m", "mlcompat", "bundle", bundle], cwd=home, check=True)
    assert sum(path.stat().st_size for path in bundle.rglob("*") if path.is_file()) < 20e6

    # The machine has NumPy, as every framework brings it, and nothing else.
    venv.create(tmp_path / "machine", symlinks=True)
    (site,) = tmp_path.glob("machine/lib/python*/site-packages")
    for part in Path(sysconfig.get_path("purelib")).glob("numpy*"):
        (site / part.name).symlink_to(part)
    (site / "solo.py").write_text("import os")
    (site / "solo-1.0.dist-info").mkdir()
    (site / "solo-1.0.dist-info/METADATA").write_text("Name: solo\nVersion: 1.0\n")
    (site / "no_network.py").write_text(NO_NETWORK)
    (site / "no_network.pth").write_text("import no_network")
    installed = set(site.iterdir())

    def run(*arguments, **variables):
        return subprocess.run(
            [python, bundle / "run.py", "--device=cpu", *arguments], env=os.environ | variables
        ).returncode

    assert run("--minutes=0.05", PAUSE="3") == 3
    assert (bundle / "mlcompat_cases/test_solo.py.runs").read_text() == "1"
    assert [run("-n2"), run()] == [0, 0]
    assert sorted((bundle / "mlcompat_cases/test_solo.py.runs").read_text()) == ["1", "2", "3"]
    assert {path.name for path in set(site.iterdir()) - installed} <= {"__pycache__"}
    results = bundle / "results.jsonl"
    assert [json.loads(line)["outcome"] for line in results.read_text().splitlines()] == ["pass"] * 3
    subprocess.run([sys.executable, "-m", "mlcompat", "record", "--results", results], cwd=home, check=True)
    assert 'targets = ["solo==1.0"]' in record.read_text()
