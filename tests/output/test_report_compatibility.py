"""docs/compatibility.md says what the records say."""

import runpy
from pathlib import Path

import pytest

from mlcompat.cases.catalogue import load_case
from mlcompat.support.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
RECORD = """\
record_format = 2
title = "a | b"
package = "torch"
source = "https://example.org/1"
cause = "c"
workaround = "w"
reported = [{ tests = ["test_a"], signature = "E", source = "https://example.org/2", releases = ">=3" }]
measured = [
    { tests = ["test_a"], outcome = "pass", targets = ["torch==2.1", "torch==2.2", "torch==2.11"] },
    { tests = ["test_a"], outcome = "wrong", signature = "s", targets = ["torch==2.9", "torch==2.10"] },
    { tests = ["test_b"], outcome = "pass", targets = ["torch==2.9"] },
]
"""


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(DOCS / "regenerate.py"))


def test_the_page_is_up_to_date(generator):
    current = (DOCS / "compatibility.md").read_text("utf-8") == generator["compatibility"]()
    assert current, "The records changed. Run `python docs/regenerate.py`."


def test_ranges_follow_the_measurements(generator, tmp_path):
    (tmp_path / "test_x.toml").write_text(RECORD)
    (tmp_path / "test_x.py").write_text("def test_a():\n    assert 1\n\n\ndef test_b():\n    assert 1\n")
    case = load_case(tmp_path / "test_x.py", Settings(cases=tmp_path))
    line = generator["case_line"](case, generator["recorded"](case))
    assert line[1:] == ["a \\| b", "≠ wrong: 2.9 to 2.10<br>? reported: &gt;=3", "2.1 to 2.2<br>2.11"]
