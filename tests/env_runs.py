"""Fixtures that open environments as separate runs of mlcompat would, over one cache."""

import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
from company_index import CompanyIndex

from mlcompat.envs.manager import Environments
from mlcompat.support.settings import load_settings


class Runs:
    def __init__(self, cache):
        self.cache, self.said = cache, []

    def start(self, **settings):
        self.said.clear()
        return Environments(replace(load_settings(), **settings), self.said.append)

    def value(self, spec, expression, *, extras=(), cuda=False, **settings):
        """What `module.attribute` prints in a new run."""
        environments = self.start(**settings)
        with environments.open(environments.target(spec).needing(extras, cuda=cuda)) as environment:
            code = f"import {expression.partition('.')[0]}; print({expression})"
            printed = subprocess.check_output([environment.python, "-c", code], text=True)
        environments.layers.clear()
        return printed.strip()

    def has_said(self, words):
        return any(words in line for line in self.said)


@pytest.fixture
def runs(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "own cache"))
    return Runs(tmp_path / "own cache")


@pytest.fixture
def main(project, monkeypatch):
    """An empty index, which is the default one."""
    with closing(CompanyIndex()) as server:
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        yield server


@pytest.fixture
def extra():
    """A second index, which no setting names yet."""
    with closing(CompanyIndex()) as server:
        yield server
