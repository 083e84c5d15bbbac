"""`mlcompat test`: warm against plain pytest, and cold on three releases against tox with tox-uv.

`own_tests.py [warm | cold]`; both by default.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from cold import run
from measure import MLCOMPAT, compare, measure

from mlcompat.envs.manager import Environments
from mlcompat.envs.projects.additions import read_additions
from mlcompat.support.settings import load_settings

RELEASES = ("2.5.1", "2.6.0", "2.9.1")
PROJECT = """\
[build-system]
requires = ["setuptools"]
[project]
name = "trainer"
version = "1"
dependencies = ["torch", "numpy"]
optional-dependencies.test = ["pytest"]
[tool.setuptools]
py-modules = ["trainer"]
"""
CODE = """\
import torch

def train(steps):
    model, x = torch.nn.Linear(64, 64), torch.randn(32, 64)
    for _ in range(steps):
        model.zero_grad()
        model(x).square().mean().backward()
        model.weight.data -= model.weight.grad
    return model
"""
TESTS = """\
import pytest, torch, trainer

@pytest.mark.parametrize("n", range({count}))
def test_round_trip(n, tmp_path):
    model = trainer.train(1000)
    torch.save(model.state_dict(), tmp_path / "x.pt")
    assert torch.equal(torch.load(tmp_path / "x.pt", weights_only=True)["weight"], model.weight)
"""
TOX = "[testenv]\npass_env = *\nextras = test\ncommands = pytest -q\n" + "".join(
    f"[testenv:release{number}]\ndeps = torch=={release}\n" for number, release in enumerate(RELEASES)
)


def files(count: int) -> dict[str, str]:
    return {"pyproject.toml": PROJECT, "trainer.py": CODE, "test_it.py": TESTS.format(count=count)}


def warm(folder: Path) -> None:
    for name, text in files(100).items():
        (folder / name).write_text(text)
    environments = Environments(load_settings())
    target = read_additions([], environments, project=folder).to(environments.target("torch==2.6.0"))
    with environments.open(target) as environment:
        # With the variables that its stand-in libraries need, and none that limit its threads.
        paths = {name: environment.variables()[name] for name in ("PATH", "LD_LIBRARY_PATH")}
        plain = [str(environment.python), "-m", "pytest", "-q"]
        ours = [*MLCOMPAT, "test", "-q", "--target=torch==2.6.0"]
        pairs = [(measure(ours, folder).seconds, measure(plain, folder, **paths).seconds) for _ in range(3)]
    mine, theirs = map(statistics.median, zip(*pairs, strict=True))
    compare("warm, against plain pytest", mine, theirs, "s")


def cold() -> None:
    names = ",".join(f"release{number}" for number in range(len(RELEASES)))
    baseline = run([sys.executable, "-m", "tox", "-e", names], {**files(1), "tox.ini": TOX})
    ours = run([*MLCOMPAT, "test", "-q", *(f"--target=torch=={release}" for release in RELEASES)], files(1))
    for what, unit, mine, theirs in zip(
        ("time", "download", "disk"), ("s", "MB", "MB"), ours, baseline, strict=True
    ):
        compare(f"cold {what}, against tox-uv", mine, theirs, unit)


if __name__ == "__main__":
    if "cold" not in sys.argv:
        with tempfile.TemporaryDirectory() as name:
            warm(Path(name))
    if "warm" not in sys.argv:
        cold()
