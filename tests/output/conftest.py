"""What the tests of the report share."""

from pathlib import Path

import pytest
from report_rows import write

from mlcompat.cli import main


@pytest.fixture
def report(tmp_path, capsys, monkeypatch):
    """Runs the command. A list among its arguments becomes a results file."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = [write(Path(f"{n}.jsonl"), a) if isinstance(a, list) else a for n, a in enumerate(arguments)]
        return main(["report", *map(str, words)]), *capsys.readouterr()

    return run
