"""A user's project, with a cache and a package index of its own. Nothing here reaches the network."""

import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import warm_commands
from hypothesis import settings
from tiny_index import TinyIndex

from mlcompat.runner.runner import Runner
from mlcompat.support.settings import Settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

#: Stored files of earlier releases, among them cases.
collect_ignore = ["released"]

TINY = """
def add(a, b):
    if VERSION == (2, 0):
        raise ValueError(f"cannot add in {__file__} at {hex(id(a))}")
    return a + b + (VERSION == (3, 0))
"""


@pytest.fixture(scope="session")
def index():
    """Has pytest, and `tiny` 1.0 to 4.0, whose add() raises on 2.0 and is silently wrong on 3.0."""
    index = TinyIndex()
    index.mirror("pytest")
    for version in ("1.0", "2.0", "3.0", "4.0"):
        index.publish("tiny", version, TINY)
    yield index
    index.close()


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache 缓存")


@pytest.fixture(scope="session")
def _warm_commands():
    warm_commands.start()


@dataclass
class Project:
    root: Path
    #: Shared between tests. Set MLCOMPAT_CACHE in the environment for one of your own.
    cache: Path
    started: list = field(default_factory=list)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return path

    def case(self, name, code, record="", package="tiny"):
        """Write a case, and return its record's path. `record` follows the required keys."""
        self.write(f"mlcompat_cases/test_{name}.py", code)
        head = f'record_format = 2\ntitle = "Title of {name}"\npackage = "{package}"\nsource = "a test"\n'
        return self.write(f"mlcompat_cases/test_{name}.toml", head + textwrap.dedent(record))

    def start(self, *arguments, module="mlcompat", **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", module, *map(str, arguments)]
        self.started.append(subprocess.Popen(command, cwd=self.root, encoding="utf-8", **pipes, **options))
        return self.started[-1]

    def cli(self, *arguments, module="mlcompat", stdin=""):
        """A CompletedProcess, with `output` for both streams."""
        words = list(map(str, arguments))
        if warm_commands.is_like_a_new_process():
            status, stdout, stderr = warm_commands.run(module, words, self.root, stdin, timeout=600)
        else:
            process = self.start(*words, module=module)
            stdout, stderr = process.communicate(stdin, timeout=600)
            status = process.returncode
        done = subprocess.CompletedProcess(words, status, stdout, stderr)
        done.output = stdout + stderr
        assert "INTERNALERROR" not in done.output, done.output
        assert not re.search(r'mlcompat/cli/__init__.py", line', done.output), done.output
        return done

    def pytest(self, *arguments):
        """The project's own pytest, with the plugin. `rows` are its results."""
        self.write("conftest.py", 'pytest_plugins = ["mlcompat.plugin"]\n')
        results = self.root / "results.jsonl"
        results.unlink(missing_ok=True)
        done = self.cli(f"--results={results}", "-pno:hypothesispytest", *arguments, module="pytest")
        done.rows = (
            [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []
        )
        return done


@pytest.fixture
def project(tmp_path, monkeypatch, index, shared_cache, _warm_commands):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "MLCOMPAT_", "PYTEST_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    root = tmp_path / "my 项目"
    root.mkdir()
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url, "MLCOMPAT_CACHE": shared_cache}
    variables |= {"UV_NO_CONFIG": 1, "UV_PYTHON_DOWNLOADS": "never", "UV_HTTP_RETRIES": 0, "COLUMNS": 200}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.chdir(root)
    project = Project(root, shared_cache)
    yield project
    index.intercept = lambda path: None
    for process in project.started:
        if process.poll() is None:
            process.kill()
        process.wait()
        for pipe in (process.stdin, process.stdout, process.stderr):
            pipe.close()


@pytest.fixture
def runner(project):
    with Runner(Settings(cache=project.cache)) as runner:
        yield runner
