"""Fixtures that explain a text by the built-in cases."""

import io

import pytest

from mlcompat.cases.catalogue import all_cases
from mlcompat.questions.explain.matching import explain_stream
from mlcompat.support.paths import SUITES
from mlcompat.support.settings import Settings


@pytest.fixture(scope="module")
def cases():
    return all_cases(Settings(cases=SUITES))


@pytest.fixture(scope="module")
def explain(cases):
    def run(data, **versions):
        return explain_stream(io.BytesIO(data if isinstance(data, bytes) else data.encode()), cases, versions)

    return run
