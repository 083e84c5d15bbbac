"""Damaged bytecode is repaired and never blamed on a release. What Python wrote itself is left alone."""

import importlib.util
import json
import marshal
import os
import py_compile
import random
import subprocess
import sys
from pathlib import Path

import pytest

from mlcompat.envs import bytecode
from mlcompat.envs.bytecode import repair_bytecode
from mlcompat.envs.lending import fetch_pytest
from mlcompat.envs.target_specs import parse_target

pytest_plugins = ["env_runs"]

PYTHON = Path(sys.executable)
SOURCE = "WORD = 'right'\nODD = 1e999 - 1e999\ndef has(x):\n    return x in {'a', 'b', 3}\n"
DAMAGE = {
    "cut off": lambda data: data[: len(data) // 2],
    "only its header": lambda data: data[:16],
    "zeroed": lambda data: data[:16] + bytes(len(data) - 16),
    "noise": lambda data: data[:16] + random.Random(0).randbytes(len(data) - 16),
    "an endless tuple": lambda data: data[:16] + b"(\xff\xff\xff\x7f",
    "no code": lambda data: data[:16] + marshal.dumps(5),
    "another constant": lambda data: data.replace(b"right", b"wrong"),
}


def spoil(path, damage="another constant"):
    """In place, and with its time kept."""
    status = path.stat()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def import_it(folder, *options):
    code = "import words; print(words.WORD)"
    return subprocess.check_output([PYTHON, "-E", *options, "-c", code], cwd=folder, text=True).strip()


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "words.py").write_text(SOURCE)
    import_it(tmp_path)
    return next(tmp_path.glob("__pycache__/*.pyc"))


@pytest.mark.parametrize("was_seen", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_and_removed(tmp_path, compiled, damage, was_seen):
    if was_seen:
        assert repair_bytecode(tmp_path, PYTHON) is None
    spoil(compiled, damage)
    assert compiled.name in repair_bytecode(tmp_path, PYTHON)
    assert import_it(tmp_path) == "right"
    assert repair_bytecode(tmp_path, PYTHON, thorough=True) is None


def test_what_python_writes_or_would_pass_over_is_no_damage(tmp_path, compiled):
    source = tmp_path / "words.py"
    by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
    other = compiled.read_bytes()[:16] + marshal.dumps(compile("WORD = 1", "words.py", "exec"))
    steps = [
        lambda: import_it(tmp_path, "-OO"),
        lambda: (compiled.unlink(), import_it(tmp_path, "-Xno_debug_ranges")),
        lambda: py_compile.compile(source, compiled, "moved/words.py", invalidation_mode=by_hash),
        lambda: compiled.with_name(f"{compiled.stem}-pytest-9.0.pyc").write_bytes(other),
        lambda: compiled.with_name(f"gone.{sys.implementation.cache_tag}.pyc").write_bytes(other),
        lambda: compiled.with_name(f"{compiled.name}.1234").write_bytes(b"half written"),
        lambda: compiled.write_bytes(b""),
        lambda: compiled.write_bytes(importlib.util.MAGIC_NUMBER + bytes(12) + b"stale"),
        compiled.unlink,
    ]
    for number, step in enumerate(steps):
        step()
        assert repair_bytecode(tmp_path, PYTHON, thorough=True) is None, number


def test_bytecode_of_another_tool_is_not_used_once_it_has_changed(tmp_path, compiled):
    import_it(tmp_path, "-O")
    repair_bytecode(tmp_path, PYTHON)
    spoil(next(tmp_path.glob("__pycache__/*.opt-1.pyc")))
    repair_bytecode(tmp_path, PYTHON)
    assert import_it(tmp_path, "-O") == "right"


def test_bytecode_that_was_examined_needs_no_python(tmp_path, compiled):
    repair_bytecode(tmp_path, PYTHON, thorough=True)
    os.link(compiled, tmp_path / "link")
    assert repair_bytecode(tmp_path, tmp_path / "no python", thorough=True) is None


def test_what_a_quick_check_has_no_time_for_is_compared_before_any_blame(tmp_path, compiled, monkeypatch):
    monkeypatch.setattr(bytecode, "_QUICK_SECONDS", 0)
    spoil(compiled)
    assert repair_bytecode(tmp_path, PYTHON) is None
    assert repair_bytecode(tmp_path, PYTHON, thorough=True)


def spoil_all(cache, pattern, damage="another constant"):
    paths = list(cache.glob(pattern))
    assert paths
    for path in paths:
        spoil(path, damage)


def test_a_shared_wheel_is_repaired_with_no_download(runs, main):
    files = {"big/data": random.Random(0).randbytes(11 * 10**6), "big/__pycache__/brought.pyc": "x"}
    main.publish("big", "1.0", SOURCE, files=files)
    runs.value("big==1.0", "big.WORD")
    spoil_all(runs.cache, "envs/*/lib/*/site-packages/big/__pycache__/__init__*.pyc")
    assert runs.value("big==1.0", "big.WORD", offline=True) == "right"
    assert runs.has_said("its bytecode is damaged")
    assert not list(runs.cache.glob("envs/**/brought.pyc"))
    assert (runs.value("big==1.0", "big.WORD"), runs.said) == ("right", [])


def test_a_repair_by_another_process_does_not_hide_the_damage(runs, main):
    main.publish("words", "1.0", SOURCE)
    runs.value("words==1.0", "words.WORD")
    environments, target = runs.start(), parse_target("words==1.0")
    with environments.open(target):
        assert environments.is_intact(target)
        spoil_all(runs.cache, "envs/*/lib/*/site-packages/words/__pycache__/*.pyc")
        runs.start().open(target).close()
        assert not environments.is_intact(target)
    with environments.open(target):
        assert environments.is_intact(target)


def test_the_injected_pytest_is_repaired(runs):
    environments, target = runs.start(), parse_target("tiny==1.0")
    with environments.open(target) as environment:
        arguments = environment, runs.cache / "pytest", environments.index.sources, environments.processes
        command, folder = [environment.python, "-E", "-c", "import iniconfig"], fetch_pytest(*arguments)
        for repairs in (lambda: fetch_pytest(*arguments), lambda: not environments.is_intact(target)):
            subprocess.run(command, cwd=folder, check=True)
            spoil_all(folder, "iniconfig/__pycache__/*.pyc", "cut off")
            assert repairs()
        subprocess.run(command, cwd=folder, check=True)


def test_a_patched_release_is_repaired(runs, main, project):
    main.publish("words", "1.0", files={"words/__init__.py": "WORD = 'old'\n"})
    hunk = "@@ -1 +1 @@\n-WORD = 'old'\n+WORD = 'right'\n"
    project.write("fix.diff", f"--- a/words/__init__.py\n+++ b/words/__init__.py\n{hunk}")
    command = ["env", "run", "words==1.0,fix.diff", "--", "python", "-c", "import words; print(words.WORD)"]
    pattern = "commits/overlay-*/lib/*/site-packages/words/__pycache__/*.pyc"
    project.cli(*command)
    spoil_all(runs.cache, pattern)
    assert project.cli(*command).stdout == "right\n"
    environments = runs.start()
    target = environments.target("words==1.0,fix.diff")
    with environments.open(target):
        assert environments.is_intact(target)
        spoil_all(runs.cache, pattern)
        assert not environments.is_intact(target)


def test_no_command_blames_it(runs, project, index):
    for version in "12":
        index.publish("words", version, SOURCE)
    project.case("word", "import words\ndef test_word():\n    assert words.WORD == 'right'", package="words")
    project.write("repro.py", "import words\nassert words.WORD == 'right'")
    commands = {
        ("run", "mlcompat_cases", "--target=words==2"): 0,
        ("test", "mlcompat_cases", "--target=words==2"): 0,
        ("bisect", "repro.py", "--package=words", "--from=1", "--json"): 1,
    }
    for command, status in commands.items():
        project.cli(*command)
        for info in runs.cache.glob("envs/*/lib/*/site-packages/words-2.dist-info"):
            spoil_all(info.parent, "words/__pycache__/*.pyc")
        done = project.cli(*command)
        assert (done.returncode, "its bytecode is damaged" in done.stderr) == (status, True), done.output
    assert {probe["outcome"] for probe in json.loads(done.stdout)["probes"]} == {"pass"}
