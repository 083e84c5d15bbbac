"""Seeded histories of edits, runs, bisects, kills and damage, held against a model of what must come out."""

import json
import os
import random
import signal
import time

import pytest
from tiny_index import make_wheel

VERSIONS = (1, 2, 3, 4)
#: Each place holds the first release that fails. The test is the same for a case, a suite and a script.
PLACES = ("helper", "data", "variable", "outside", "dependency")
CHECK = """
import os, pathlib, time, core, helper, stack

def check():
    gate = pathlib.Path(os.environ["OUTSIDE"], "gate")
    if gate.exists() and stack.VERSION[0] in (2, 3):
        gate.unlink()
        time.sleep(600)
    data = pathlib.Path(__file__).with_name("data.txt").read_text()
    outside = pathlib.Path(os.environ["OUTSIDE"], "limit.txt").read_text()
    limit = min(helper.LIMIT, int(data), int(os.environ["LIMIT"]), int(outside), core.LIMIT)
    assert stack.VERSION[0] < limit
"""
SUBJECTS = (["limit"], ["mlcompat_cases/repro.py"], ["mlcompat_cases/own_test.py"])


class World:
    def __init__(self, project, monkeypatch, folder, seed):
        self.project, self.monkeypatch, self.folder = project, monkeypatch, folder
        self.random, self.limits = random.Random(seed), {}
        for name in ("wheels", "outside"):
            (folder / name).mkdir()
        monkeypatch.setenv("MLCOMPAT_CACHE", str(folder / "cache"))
        monkeypatch.setenv("PIP_FIND_LINKS", str(folder / "wheels"))
        monkeypatch.setenv("OUTSIDE", str(folder / "outside"))
        for version in VERSIONS:
            self.put_wheel("stack", str(version), "", requires=["core"])
        test = "import checks\ndef test_limit():\n    checks.check()"
        project.case("limit", test, package="stack")
        project.write("mlcompat_cases/own_test.py", test)
        project.write("mlcompat_cases/repro.py", "import checks\nchecks.check()")
        project.write("mlcompat_cases/checks.py", CHECK)
        for place in PLACES:
            self.plant(place, 9)

    def put_wheel(self, *arguments, **options):
        name, data = make_wheel(*arguments, **options)
        (self.folder / "wheels" / name).write_bytes(data)

    def plant(self, place, limit):
        self.limits[place] = limit
        if place == "helper":
            self.project.write("mlcompat_cases/helper.py", f"LIMIT = {limit}")
        elif place == "data":
            self.project.write("mlcompat_cases/data.txt", str(limit))
        elif place == "variable":
            self.monkeypatch.setenv("LIMIT", str(limit))
        elif place == "outside":
            (self.folder / "outside/limit.txt").write_text(str(limit))
        else:
            self.put_wheel("core", "1", f"LIMIT = {limit}")

    def edit(self):
        """Move the failure to another release, by way of one place."""
        for place in [place for place, limit in self.limits.items() if limit < 9]:
            self.plant(place, 9)
        self.plant(self.random.choice(PLACES), self.random.choice([2, 3, 4, 4, 9]))

    def damage(self):
        patterns = ["envs/*/lib/*/site-packages/stack/*.py", "envs/*/*.json", "locks/**/*.*", "verdicts/*"]
        files = sorted((self.folder / "cache").glob(self.random.choice(patterns)))
        for path in self.random.sample(files, min(2, len(files))):
            if self.random.random() < 0.5:
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[:7])

    def run(self):
        version = self.random.choice(VERSIONS)
        command = self.random.choice(
            [["run", "mlcompat_cases/test_limit.py"], ["test", "mlcompat_cases/own_test.py"]]
        )
        results = self.folder / "results.jsonl"
        done = self.project.cli(*command, f"--target=stack=={version}", f"--results={results}")
        expected = int(version >= min(self.limits.values()))
        assert (done.returncode, self.project.cli("report", results).returncode) == (expected, expected), (
            done.output
        )

    def bisect(self, subject=None):
        done = self.project.cli(*self.search(subject or self.random.choice(SUBJECTS)))
        limit = min(self.limits.values())
        answer = json.loads(done.stdout)
        assert [b["after"] for b in answer["boundaries"]] == [str(limit)] * (limit < 9), done.output
        assert done.returncode == (0 if limit < 9 else 1)
        return answer

    def search(self, subject):
        return ["bisect", *subject, "--package=stack", "--from=1", "--to=4", "--json"]

    def interrupt(self, subject, how):
        """End a search in the middle of a probe between the ends."""
        gate = self.folder / "outside/gate"
        gate.touch()
        process = self.project.start(*self.search(subject), start_new_session=True)
        while gate.exists() and process.poll() is None:
            time.sleep(0.02)
        if process.poll() is None:
            os.killpg(process.pid, how)
        process.wait()
        gate.unlink(missing_ok=True)

    def kill(self):
        subject = self.random.choice(SUBJECTS)
        self.interrupt(subject, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        self.random.choice([self.edit, self.damage])()
        self.bisect(subject)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_warm_answer_is_the_true_one_and_so_is_a_cold_one(project, monkeypatch, tmp_path, seed):
    world = World(project, monkeypatch, tmp_path, seed)
    for _ in range(5):
        world.random.choice([world.edit, world.edit, world.damage])()
        world.random.choice([world.run, world.run, world.bisect, world.kill])()
    warm = world.bisect(SUBJECTS[0])
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cold"))
    assert world.bisect(SUBJECTS[0])["boundaries"] == warm["boundaries"]


@pytest.mark.slow
def test_an_interrupted_search_resumes_but_its_answer_rests_on_new_runs(project, monkeypatch, tmp_path):
    world = World(project, monkeypatch, tmp_path, 0)
    world.plant("outside", 3)
    world.interrupt(SUBJECTS[1], signal.SIGKILL)
    assert [probe["version"] for probe in world.bisect(SUBJECTS[1])["probes"] if probe["cached"]] == [
        "1",
        "4",
    ]
    assert not any(probe["cached"] for probe in world.bisect(SUBJECTS[1])["probes"])
    world.interrupt(SUBJECTS[1], signal.SIGKILL)
    world.plant("outside", 9)
    assert world.bisect(SUBJECTS[1])["boundaries"] == []
