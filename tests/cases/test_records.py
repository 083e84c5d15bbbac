"""Reading records and cases: what is refused, and with which line."""

import codecs

import pytest

from mlcompat.cases.catalogue import load_case
from mlcompat.support.errors import UsageError
from mlcompat.support.settings import load_settings

CODE = "def test_add():\n    assert 1 + 2 == 3\n"
ROW = '[[measured]]\ntests = ["test_add"]\noutcome = "pass"\ntargets = ["tiny==1.0"]\n'
REPORT = '[[reported]]\ntests = ["test_add"]\nsignature = "E"\nsource = "s"\n'


def load(record):
    return load_case(record.with_suffix(".py"), load_settings())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('workarund = "x"', ":5: unknown key 'workarund'. Did you mean workaround?"),
        (ROW + ROW.replace("outcome", "outcom"), ":11: unknown key 'outcom'"),
        (ROW + ROW.replace("test_add", "test_old"), ":10: the case has no function test_old"),
        (ROW.replace("==1.0", ">=1"), ":8: targets must be exact releases"),
        (ROW.replace("pass", "error"), ":7: a failure has a signature"),
        (REPORT + 'releases = "2.0 to 3.0"', ":9: releases must be a range"),
        (REPORT + 'releases = ">=3,<2"', ":9: releases must be a range"),
        (REPORT.replace('["test_add"]', "[]"), ":6: tests must be a list of one test or more"),
        (REPORT.replace('source = "s"', ""), ":5: the key 'source' is missing"),
        (ROW + REPORT + ROW.replace("pass", "fine"), ":15: outcome must be one of"),
        ("timeout = nan", ":5: timeout must be a positive number"),
        ('traceback_shows = ["a.b"]', ":5: traceback_shows must be code or a path"),
        ('[with]\ntest_add = []\n"test_old[a.b]" = []', ":7: the case has no function test_old"),
        ('fresh = ["test_gone"]', ":5: the case has no function test_gone"),
        ('with = "numpy"', ":5: with must be a list"),
        ('cause = "open', ":5: not valid TOML"),
        ('writers = ["tiny==1.0"]', ":1: `writers` and the case's `written` fixture go together"),
    ],
)
def test_a_broken_record(project, text, message):
    record = project.case("add", CODE, text)
    with pytest.raises(UsageError) as refusal:
        load(record)
    assert str(refusal.value).startswith(f"{record}{message}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "Upgrade mlcompat"),
        ("format = 2", 'format = "2"', ":1: record_format must be a whole number"),
        ('"tiny"', '"ｔｉｎｙ"', ":3: package must be a package's name"),
    ],
)
def test_a_wrong_head(project, old, new, message):
    record = project.case("add", CODE)
    record.write_text(record.read_text().replace(old, new), "utf-8")
    with pytest.raises(UsageError, match=message):
        load(record)


def test_a_broken_record_stops_pytest_with_one_message(project):
    project.case("add", CODE, "titel = 1")
    done = project.pytest("--target=tiny==1.0")
    assert done.returncode != 0
    assert "test_add.toml:5: unknown key 'titel'" in done.stdout
    assert "Traceback" not in done.output
    assert "1 error" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(project, encoding):
    record = project.case("add", CODE, 'cause = "原因"\n' + ROW)
    record.write_bytes(record.read_text().replace("\n", "\r\n").encode(encoding))
    record.with_suffix(".py").write_bytes(codecs.BOM_UTF8 + CODE.replace("\n", "\r\n").encode())
    assert load(record).record.cause == "原因"
    assert project.pytest("--target=tiny==1.0").returncode == 0


@pytest.mark.parametrize(
    "code",
    [
        "def test_a(capsys): assert capsys",
        "@pytest.mark.xfail\ndef test_a(): assert 0",
        "@pytest.mark.parametrize('a', range(3))\ndef test_a(a): assert a",
        "@pytest.mark.parametrize('a', [])\ndef test_a(a): assert a",
        "@pytest.mark.parametrize('a', [1, 1])\ndef test_a(a): assert a",
        f"{CODE}class TestA:\n    def test_a(self): assert 1",
        f"{CODE}import unittest\nclass Sums(unittest.TestCase): pass",
        f"{CODE}from shared import test_other",
        f"{CODE}from shared import *",
        f"{CODE}test_other = test_add",
        f"{CODE}async def test_a(): assert 1",
        f"{CODE}if CODE:\n    def test_a(): assert 1",
        f"{CODE}{CODE}",
        f"{CODE}pytestmark = []",
        f"{CODE}@pytest.fixture(autouse=True, params=[1, 2])\ndef size(): pass",
        "x = 1",
    ],
)
def test_where_the_source_leaves_doubt_pytest_is_asked(project, code):
    assert load(project.case("add", f"import pytest\n{code}")).listed is None


@pytest.mark.parametrize(
    ("name", "text", "listed"),
    [
        ("conftest.py", 'pytest_plugins = ["mlcompat.plugin"]', True),
        ("conftest.py", 'pytest_plugins = ["mlcompat.plugin", "other"]', False),
        ("mlcompat_cases/conftest.py", "def pytest_generate_tests(metafunc): pass", False),
        ("pytest.ini", "[pytest]\npython_functions = test_* check_*", False),
    ],
)
def test_a_project_can_raise_that_doubt_too(project, name, text, listed):
    project.write(name, text)
    assert bool(load(project.case("add", CODE)).listed) == listed


def test_a_syntax_error_names_its_line(project):
    with pytest.raises(UsageError, match=r"test_add\.py:2: syntax error"):
        load(project.case("add", "import pytest\ndef test_a(:"))


def test_ids_are_pytests(project):
    code = """
        import pytest
        SIZES = [1, None]

        @pytest.mark.parametrize("size", SIZES)
        @pytest.mark.parametrize(("text", "shape"), [("字", [1]), ("b", 2.5)])
        def test_a(size, text, shape):
            assert text
    """
    record = project.case("ids", code)
    plain = project.cli("--collect-only", "-q", module="pytest").stdout.splitlines()
    assert sorted(test.name for test in load(record).listed) == sorted(
        p.partition("::")[2] for p in plain[:4]
    )
