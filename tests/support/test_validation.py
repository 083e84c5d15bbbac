"""Wrong data is refused in plain words, with its line."""

from argparse import Namespace

import pytest

from mlcompat.support.errors import UsageError
from mlcompat.support.settings import load_settings
from mlcompat.support.validation import TEXT, Invalid, Schema, line_in_toml, list_of

ROWS = """\
title = '''
targets = 1
'''

[[measured]]
targets = ["a"]

[[measured]]  # targets
outcome = "pass"
targets = [
    "a",
    1,
]
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.mlcompat]\ntimeout = nan", "2: timeout must be a positive number, not nan."),
        ("[tool.mlcompat]\ntimeout = inf", "2: timeout must be a positive number"),
        ("[tool.mlcompat]\ntimeout = true", "2: timeout must be a positive number"),
        ("[tool.mlcompat]\nmax-workers = 2.5", "2: max-workers must be a positive number"),
        ("[tool.mlcompat]\noffline = 1", "2: offline must be true or false, not 1."),
        ('[tool.mlcompat]\ntargets = "a==1"', "2: targets must be a list, not 'a==1'."),
        ('[tool.mlcompat]\ntargets = [\n"a==1",\n2,\n]', "4: targets must be a list of targets, not 2."),
        ('[tool.mlcompat]\ntorch-backend = "cpu\\n"', "2: torch-backend must be cpu, auto or"),
        ('[tool.mlcompat]\nfind-links = ["absent"]', "2: find-links must be a URL or a folder that exists"),
        ('[tool.mlcompat]\ncache-size = "1GB"\n"cache" = 1', "3: cache must be a path, not 1."),
        ('[tool.mlcompat]\n"a.b" = 1', "2: there is no setting 'a.b'. The choices are: cache, "),
        ("[tool.mlcompat]\n\n[tool.mlcompat.more]\na = 1", "3: there is no setting 'more'."),
        ("[tool.a]\ntimeout = 0\n[project]\n[tool.mlcompat]\ntimeout = 0", "5: timeout must be"),
        ("[tool]\nmlcompat.offline = true\nmlcompat.timeout = 0", "3: timeout must be"),
        ("[tool]\n\nmlcompat = { timeout = 0 }", "3: timeout must be"),
    ],
)
def test_a_wrong_setting_names_its_line(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text, "utf-8-sig", newline="\r\n")
    with pytest.raises(UsageError) as refusal:
        load_settings(start=tmp_path)
    assert f"pyproject.toml:{message}" in str(refusal.value)


def test_a_wrong_variable_or_flag_is_named(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=r"^--timeout: timeout must be a positive number"):
        load_settings(Namespace(timeout=0.0), tmp_path)
    monkeypatch.setenv("MLCOMPAT_CACHE_SIZE", "lots")
    with pytest.raises(UsageError, match=r"^MLCOMPAT_CACHE_SIZE: cache-size must be a size"):
        load_settings(start=tmp_path)


def test_a_value_in_a_list_of_tables_is_found():
    row = {"properties": {"targets": list_of(TEXT, "a list")}}
    with pytest.raises(Invalid, match="targets must be text in quotes, not 1") as refusal:
        Schema({"properties": {"measured": list_of(row, "tables")}}).check(
            {"measured": [{"targets": ["a"]}, {"targets": ["a", 1]}]}
        )
    assert line_in_toml(ROWS, refusal.value.path) == 12
    assert [line_in_toml(ROWS, path) for path in ([], ["measured"], ["measured", "1"])] == [1, 5, 8]


def test_a_long_value_is_cut_short_and_shows_no_part_of_a_password():
    with pytest.raises(Invalid) as refusal:
        Schema(TEXT).check([f"https://me:{'secret' * 50}@example.org/{'x' * 1000}"])
    assert "secret" not in str(refusal.value) and len(str(refusal.value)) < 300
