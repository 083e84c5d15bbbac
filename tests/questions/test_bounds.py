"""`mlcompat bounds` on tiny packages."""

import json

import pytest
from own_projects import package
from packaging.specifiers import SpecifierSet

from mlcompat import api
from mlcompat.questions.bounds.declarations import in_order, narrowed
from mlcompat.questions.bounds.writing import write_bounds
from mlcompat.support.files import read_toml

VERSIONS = ("1.0", "1.1", "1.1.1", "2.0", "2.1", "3.0")
USES = "import bd_a, bd_b\n"


@pytest.fixture(scope="module", autouse=True)
def _packages(index):
    index.publish("bd-a", "0.9", tag="cp27-cp27m-win32")
    for version in VERSIONS:
        index.publish("bd-a", version, "if VERSION >= (1, 1, 1):\n    def added(): pass")
        index.publish("bd-b", version)
    index.publish("bd-strict", "1.0", requires=["bd-b>=2"])
    index.publish("bd-capping", "1.0", requires=["bd-a<3"])
    index.publish("bd-tool", "1.0", day="2023-01-01")
    index.publish("bd-tool", "2.0", day="2024-06-15")
    index.publish("bd-late-tool", "1.0", day="2023-01-01")
    index.publish("bd-late-tool", "2.0", day="2025-01-01")


def declare(project, *requirements, test="def test_it(): pass", more=""):
    head = f'[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.11.*"\n{more}'
    project.write("pyproject.toml", f"{head}dependencies = {json.dumps(requirements)}\n")
    project.write("test_it.py", USES + test)


def measured(answer):
    return {bound.package: (bound.lowest, bound.highest, bound.proposed) for bound in answer.packages}


def test_true_bounds_take_three_runs_and_a_cap_could_be_lifted(project):
    declare(project, "bd-a>=0.9", "bd-b>=1.1,<2")
    done = project.cli("bounds", "--json", "--write")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"], answer["runs"]) == (0, "true", 3)
    a, b = answer["packages"]
    assert (a["lowest"], a["highest"], a["no_wheel"], a["failures"]) == ("1.0", "3.0", ["0.9"], [])
    assert (b["declared"], b["highest"], b["proposed"]) == (">=1.1,<2", "3.0", ">=1.1,<2")
    assert b["cap_could_be_lifted"] and "as it was" in done.stderr


def test_two_false_floors_are_found_and_written(project):
    package(project, more="requires-python = '==3.11.*'\n", code="")
    path = project.root / "pyproject.toml"
    lines = "dependencies = [\n    'bd-a >=1.0',  # bd-a >=1.0 is old\n    \"bd-b\",\n]\n"
    before = (path.read_text() + lines).replace("\n", "\r\n").encode()
    path.write_bytes(before)
    project.write("test_a.py", "from bd_a import added\ndef test_a(): added()")
    project.write("test_b.py", "import bd_b\ndef test_b(): assert bd_b.VERSION >= (2, 1)")
    done = project.cli("bounds", "--write")
    assert done.returncode == 1 and done.stdout.endswith("false: the tests need bd-a>=1.1.1, bd-b>=2.1.\n")
    assert "bd-a 1.1: test_a.py: error: ImportError: cannot import name 'added'" in done.stdout
    assert "bd-b 2.0: test_b.py::test_b: wrong" in done.stdout
    assert path.read_bytes() == before.replace(b"'bd-a >=1.0'", b"'bd-a >=1.1.1'").replace(
        b'"bd-b"', b'"bd-b>=2.1"'
    )


@pytest.mark.slow
def test_a_range_that_fails_at_both_ends_and_a_cap_that_is_too_low(project):
    tests = "def test_a(): assert (1, 1) < bd_a.VERSION < (3,)\ndef test_b(): assert bd_b.VERSION < (3,)"
    declare(project, "bd-a>=1", "bd-b>=1,<2", test=tests)
    answer = api.bounds()
    assert measured(answer) == {"bd-a": ("1.1.1", "2.1", ">=1.1.1,<3.0"), "bd-b": ("1.0", "2.1", ">=1,<2")}
    assert [bound.verdict for bound in answer.packages] == ["false", "true"]
    assert [failure.release for failure in answer.packages[1].failures] == ["3.0"]


def test_a_file_that_does_not_import_on_the_newest_release_gives_a_cap(project):
    declare(project, "bd-a>=2", "bd-b>=3", test="assert bd_a.VERSION < (3,)\ndef test_it(): pass")
    assert measured(api.bounds())["bd-a"] == ("2.0", "2.1", ">=2,<3.0")


def test_all_finds_the_patches_that_fail_between_the_ends(project):
    declare(project, "bd-a>=1", "bd-b>=3", test="def test_it(): assert bd_a.VERSION != (1, 1, 1)")
    assert api.bounds("bd-a").verdict == "true"
    (bound,) = api.bounds("bd-a", all=True).packages
    assert (bound.verdict, bound.excluded, bound.proposed) == ("false", ["1.1.1"], ">=1,!=1.1.1")


def test_what_was_not_tested_is_unknown(project):
    declare(project, "bd-a>=3", "bd-b>=1", "bd-strict", test="def test_it(): pass\ndef test_no(): assert 0")
    answer = api.bounds()
    assert (answer.verdict, answer.failing_everywhere) == ("unknown", ["test_it.py::test_no"])
    answer = api.bounds(allow_failing=True)
    assert [bound.verdict for bound in answer.packages] == ["true", "true", "unknown"]
    assert (answer.exit_status, answer.packages[1].ruled_out) == (3, ["1.0", "1.1", "1.1.1"])


def test_no_bound_is_blamed_for_another_package_that_broke_between_two_dates(project):
    test = "import bd_tool\ndef test_it(): assert bd_tool.VERSION < (2,)"
    declare(project, "bd-a>=2.1", "bd-b>=2.1", test=test)
    answer = api.bounds(requirements="bd-tool")
    assert (answer.verdict, answer.flaky, measured(answer)["bd-a"]) == (
        "unknown",
        [],
        ("2.1", "3.0", ">=2.1"),
    )
    assert "packages that were not measured" in answer.doubts[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "verdict"),
    [("(1, 0) < bd_a.VERSION < (2, 0)", "false"), ("bd_a.VERSION >= (3,)", "unknown")],
)
def test_allow_failing_excuses_no_test_that_passes_somewhere(project, check, verdict):
    declare(project, "bd-a>=1,<2.1", "bd-b>=3", test=f"def test_it(): pass\ndef test_some(): assert {check}")
    answer = api.bounds(allow_failing=True)
    assert (answer.verdict, answer.failing_everywhere) == (verdict, [])


@pytest.mark.slow
def test_a_skip_beside_todays_packages_cures_nothing(project):
    test = """import pytest, bd_late_tool\ndef test_it(): pass\ndef test_new():
    if bd_a.VERSION < (3,): assert bd_late_tool.VERSION > (1, 0); pytest.skip()"""
    declare(project, "bd-a>=2.1", "bd-b>=3", test=test)
    assert measured(api.bounds(requirements="bd-late-tool"))["bd-a"][2] == ">=3.0"


@pytest.mark.slow
def test_a_test_that_needs_the_one_before_it(project):
    test = "seen = []\ndef test_1(): seen.append(1)\ndef test_2(): seen[0]; assert bd_a.VERSION >= (2, 1)"
    declare(project, "bd-a>=2", "bd-b>=3", test=test)
    assert measured(api.bounds())["bd-a"][2] == ">=2.1"


def test_an_extra_is_followed_to_others_and_hides_no_release(project):
    declare(project, "bd-a>=2.1", "bd-b>=3", test="import bd_capping\ndef test_it(): pass")
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('[project.optional-dependencies]\nall = ["app[x]"]\nx = ["bd-capping"]\n')
    a, _, capping = api.bounds(extras="all").packages
    assert (a.verdict, a.ruled_out, capping.verdict) == ("unknown", [], "true")


def test_a_floor_on_which_the_project_does_not_import_is_not_true(project):
    declare(project, "bd-a>=1.1", "bd-b>=3")
    project.write("mine.py", "from bd_a import added")
    skips = "import pytest\ndef test_mine(): pytest.importorskip('mine', exc_type=ImportError)"
    project.write("test_mine.py", skips)
    answer = api.bounds()
    assert (answer.verdict, answer.skipped_on_floors) == ("unknown", ["test_mine.py::test_mine"])
    assert [bound.verdict for bound in answer.packages] == ["unknown", "unknown"]


@pytest.mark.parametrize(("code", "verdict"), [("", "unknown"), ("import pluggy", "true")])
def test_what_only_pytest_imports_was_not_tested(project, code, verdict):
    declare(project, "bd-a>=3", "bd-b>=3", "pluggy", test=f"{code}\ndef test_it(): pass")
    assert [bound.verdict for bound in api.bounds().packages] == ["true", "true", verdict]


def test_a_flaky_test_makes_no_bound_false(project, tmp_path):
    log = f"pathlib.Path({str(tmp_path / 'log')!r})"
    flaky = f"import pathlib\ndef test_dice():\n    was = {log}.exists(); {log}.touch(); assert was\n"
    declare(project, "bd-a>=2.1", "bd-b>=3", test=f"{flaky}def test_it(): pass")
    answer = api.bounds()
    assert (answer.verdict, answer.flaky) == ("unknown", ["test_it.py::test_dice"])
    assert measured(answer)["bd-a"] == ("2.1", "3.0", ">=2.1")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--package=bd-aa"], "Did you mean bd-a?"),
        (["--python=3.10"], "does not allow Python 3.10"),
        (["--extra=none"], "has no extra 'none'"),
    ],
)
def test_wrong_use(project, flags, words):
    declare(project, "bd-a>=3")
    done = project.cli("bounds", *flags)
    assert (done.returncode, words in done.stderr) == (2, True), done.output


def test_write_is_refused_before_any_run_where_another_file_declares(project):
    project.write("requirements.txt", "bd-a>=1")
    done = project.cli("bounds", "--write")
    assert (done.returncode, "[1]" in done.stderr) == (2, False)


@pytest.mark.parametrize(
    ("declared", "floor", "cap", "expected"),
    [
        ("~=1.4", "1.6", None, ">=1.6,<2"),
        ("~=1.4.2", None, "1.4.9", ">=1.4.2,<1.4.9"),
        ("==1.*", "1.2", None, ">=1.2,<2"),
        (">1,!=1.5,<=3", "1.2", "2.0", ">=1.2,!=1.5,<2.0"),
    ],
)
def test_a_bound_is_narrowed(declared, floor, cap, expected):
    assert in_order(narrowed(SpecifierSet(declared), floor, cap, ())) == expected


def test_only_the_bounds_change_in_the_file(tmp_path):
    path = tmp_path / "pyproject.toml"
    text = (
        '\ufeff# a[x] (>=1, <3) 说明\n[dependency-groups]\ndev = ["a[x] (>=1, <3)"]\n[project]\n'
        'dependencies = ["a[x] (>=1, <3) ; os_name == \\"posix\\""]\n'
        '[tool.poetry.dependencies]\nc = "^1.0"\nb = { version = "^1.0", extras = ["y"] }\n'
    )
    path.write_text(text, "utf-8")
    poetry = ("tool", "poetry", "dependencies", "b", "version")
    write_bounds(path, read_toml(path), {("project", "dependencies", 0): ">=2,<3", poetry: ">=1.5,<2"})
    changed = text.replace("(>=1, <3) ;", "(>=2, <3) ;").replace('version = "^1.0"', 'version = ">=1.5,<2"')
    assert path.read_text("utf-8") == changed
