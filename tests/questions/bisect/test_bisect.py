"""`mlcompat bisect`, end to end on tiny wheels."""

import json
import shlex

import pytest

#: 1.0 lacks the API, 1.3 to 1.5 are wrong, 1.6 raises, and the rest are right.
SAGA = """
if VERSION >= (1, 1):
    def total(values):
        if VERSION[:2] == (1, 6):
            raise OverflowError("too much")
        return sum(values) + ((1, 3) <= VERSION[:2] <= (1, 5))
"""
SCRIPT = "import saga\nassert saga.total([1, 2]) == 3\n"


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    for version in ["1.0", "1.1", "1.2", "1.3.0rc1", "1.3", "1.4", "1.5", "1.6", "1.10"]:
        index.publish("saga", version, SAGA, yanked=version == "1.3")


def bisect(project, *arguments, script=SCRIPT, package="saga"):
    project.write("repro.py", script)
    subject = ["repro.py"] if script else []
    done = project.cli("bisect", "--json", f"--package={package}", *subject, *arguments)
    if done.returncode != 2:
        done.json = json.loads(done.stdout)
        done.found = [(b["before"], b["after"], b["change"], b["untested"]) for b in done.json["boundaries"]]
    return done


def test_a_break_in_a_yanked_release(project):
    done = bisect(project, "--from=1.1", "--to=1.5")
    assert (done.returncode, done.found) == (0, [("1.2", "1.3", "broke", [])])
    assert len(done.json["probes"]) <= 5
    guilty = next(probe for probe in done.json["probes"] if probe["version"] == "1.3")
    assert guilty.items() >= {"outcome": "wrong", "signature": SCRIPT.splitlines()[1], "yanked": True}.items()
    sides = [project.cli(*shlex.split(command)[1:]) for command in done.json["boundaries"][0]["commands"]]
    assert [side.returncode for side in sides] == [0, 1]


def test_pre_releases_need_the_flag(project):
    assert bisect(project, "--from=1.1", "--to=1.5", "--pre").found == [("1.2", "1.3.0rc1", "broke", [])]


def test_a_different_failure_is_not_blamed(project):
    done = bisect(project, "--good=1.10", "--bad=1.4")
    assert done.found == [("1.5", "1.10", "fixed", ["1.6"])]
    assert [probe["version"] for probe in done.json["probes"] if probe["different"]] == ["1.6"]
    text = project.cli("bisect", "repro.py", "--package=saga", "--from=1.4").stdout
    assert "Fixed somewhere after saga 1.5 (2024-06-29), up to 1.10" in text
    assert "1.6: a different failure: error: OverflowError: too much" in text


@pytest.mark.parametrize(
    ("middle", "found"),
    [
        ("the global nn.Linear is refused, so allow Linear", ("1", "2", "broke", [])),
        ("the global nn.Counter is refused, so allow Counter", ("1", "3", "broke", ["2"])),
        ("the global nn.Linear is not refused, so allow nn.Linear", ("1", "3", "broke", ["2"])),
        ("the global nn.Linear is refused", ("1", "3", "broke", ["2"])),
    ],
)
@pytest.mark.slow
def test_only_a_repeated_name_may_be_worded_otherwise(project, index, middle, found):
    name = f"wordy{len(middle)}"
    last = "the global nn.Linear is refused, so allow nn.Linear"
    for version, message in (("1", None), ("2", middle), ("3", last)):
        index.publish(name, version, f"MESSAGE = {message!r}")
    script = f"from {name} import MESSAGE\nif MESSAGE:\n    raise OSError(MESSAGE)"
    assert bisect(project, "--from=1", script=script, package=name).found == [found]


def test_ends_that_fail_differently(project):
    assert bisect(project, "--from=1.0", "--to=1.4").found == [
        ("1.0", "1.1", "fixed", []),
        ("1.2", "1.3", "broke", []),
    ]


def test_good_at_both_ends_suggests_all_which_finds_every_boundary(project):
    done = bisect(project, "--from=1.1")
    assert (done.returncode, done.found, len(done.json["probes"])) == (1, [], 2)
    assert "--all" in done.stderr
    found = bisect(project, "--from=1.1", "--all").found
    assert [b[:3] for b in found] == [
        ("1.2", "1.3", "broke"),
        ("1.5", "1.6", "changed"),
        ("1.6", "1.10", "fixed"),
    ]


def test_match_tells_failures_with_one_status_apart(project):
    script = "import saga, sys\nprint('alpha' if saga.VERSION == (1, 2) else 'beta')\n"
    script += "sys.exit(saga.VERSION > (1, 1))"
    done = bisect(project, "--from=1.1", "--to=1.4", script=script)
    assert (done.found, "--match" in done.json["note"]) == ([("1.1", "1.2", "broke", [])], True)
    assert bisect(project, "--from=1.1", "--to=1.4", "--match=beta", script=script).found == [
        ("1.1", "1.3", "broke", ["1.2"])
    ]


def test_skipped_and_uninstallable_releases_make_a_range(project, index):
    for version in "12345":
        options = {"2": {"requires": ["nowhere"]}, "3": {"tag": "cp311-cp311-win_amd64"}}.get(version, {})
        index.publish("holes", version, **options)
    script = "import holes, sys\nsys.exit({1: 0, 4: 125}.get(holes.VERSION[0], 1))"
    assert bisect(project, "--from=1", script=script, package="holes").found == [
        ("1", "5", "broke", ["2", "3", "4"])
    ]


@pytest.mark.parametrize(
    ("fault", "signature"),
    [("ctypes.string_at(0)", "SIGSEGV in the script"), ("time.sleep(600)", "timed out in the script")],
)
@pytest.mark.slow
def test_crashes_and_hangs_are_failures(project, fault, signature):
    script = f"import ctypes, time, saga\nif saga.VERSION > (1, 1): {fault}"
    done = bisect(project, "--from=1.1", "--to=1.2", "--timeout=5", script=script)
    assert done.json["boundaries"][0]["signature"] == signature


def test_a_flaky_script_names_no_release(project, tmp_path):
    script = f"""
        import pathlib, sys
        log = pathlib.Path({str(tmp_path / "runs")!r})
        log.write_text((log.read_text() if log.exists() else "") + "x")
        sys.exit(len(log.read_text()) % 2)
    """
    done = bisect(project, "--from=1.1", "--repeat=3", script=script)
    assert (done.returncode, done.found) == (3, [])
    assert "flaky" in done.stderr


def test_each_probe_starts_clean_sees_all_and_spoils_nothing(project):
    project.write("data.txt", "kept")
    project.write("../above.txt", "seen")
    project.write("deep/数 据/other.txt", "found by no guess")
    project.write("beside.py", "import saga\nright = saga.total([1, 2]) == 3")
    script = """
        import glob, os, beside
        assert [open(name).read() for name in glob.glob("d*/*/*")] == ["found by no guess"]
        assert open("../above.txt").read() == "seen"
        with open(os.path.join(os.path.dirname(__file__), "data.txt"), "r+") as file:
            assert file.read() == "kept"
            file.write("spoilt")
        os.mkdir("out")
        assert beside.right
    """
    done = bisect(project, "--from=1.1", "--to=1.4", script=script)
    assert done.json["boundaries"][0]["signature"] == "assert beside.right"
    assert sorted(path.name for path in project.root.iterdir()) == [
        "beside.py",
        "data.txt",
        "deep",
        "repro.py",
    ]
    assert (project.root / "data.txt").read_text() == "kept"


def test_a_script_in_another_folder_finds_files_in_both(project):
    project.write("here.txt", "1")
    project.write("sub/there.txt", "2")
    project.write(
        "sub/r.py",
        "import saga\nassert saga.total([int(open(n).read()) for n in ('here.txt', 'there.txt')]) == 3",
    )
    assert bisect(project, "sub/r.py", "--from=1.2", "--to=1.3", script="").found == [
        ("1.2", "1.3", "broke", [])
    ]


class TestDependencies:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _published(cls, index):
        for name in ("aaa", "guilty", "zzz"):
            index.publish(name, "1.0", day="2024-01-01")
            index.publish(name, "2.0", day="2024-06-01")
        for version, day, requires in (("1.0", "2024-02-01", "guilty"), ("2.0", "2024-07-01", "guilty")):
            index.publish("host", version, requires=["aaa", requires, "zzz"], day=day)
        index.publish("host", "3.0", requires=["aaa", "guilty>=2", "zzz"], day="2024-08-01")

    def boundary(self, project, check, *ends):
        script = f"import guilty, host\nassert {check}.VERSION < (2,)"
        return bisect(project, *ends, script=script, package="host").json["boundaries"][0]

    def test_the_dependency_is_named(self, project):
        boundary = self.boundary(project, "guilty", "--from=1.0", "--to=2.0")
        assert boundary["also_changed"] == {name: ["1.0", "2.0"] for name in ("aaa", "guilty", "zzz")}
        assert (boundary["cause"], boundary["dependencies"]) == ("dependency", ["guilty"])

    def test_the_package_is_named(self, project):
        boundary = self.boundary(project, "host", "--from=1.0", "--to=2.0")
        assert (boundary["cause"], boundary["dependencies"]) == ("package", [])

    def test_what_cannot_be_held_is_not_ruled_out(self, project, index):
        index.publish("bound", "1.0", requires=["aaa", "guilty<2"], day="2024-02-01")
        index.publish("bound", "2.0", requires=["aaa", "guilty>=2"], day="2024-07-01")
        done = bisect(
            project, "--from=1.0", script="import guilty\nassert guilty.VERSION < (2,)", package="bound"
        )
        assert (
            done.json["boundaries"][0].items()
            >= {"cause": "package or dependency", "dependencies": ["guilty"]}.items()
        )
        text = project.cli("bisect", "repro.py", "--package=bound", "--from=1.0").stdout
        assert "Cause: bound 2.0, with what its requirements move along: guilty 1.0 -> 2.0." in text


def test_compare_output(project):
    script = "import os, saga\nprint(os.getcwd())\nprint('```', saga.total([1, 2]))"
    assert bisect(project, "--from=1.1", "--to=1.5", "--compare-output", script=script).found == [
        ("1.2", "1.3", "broke", [])
    ]
    flags = ["--package=saga", "--from=1.2", "--to=1.3", "--compare-output", "--markdown"]
    markdown = project.cli("bisect", "repro.py", *flags).stdout
    assert "````text" in markdown
    assert "-``` 3\n+``` 4" in markdown
    noisy = bisect(project, "--from=1.1", "--compare-output", script="import os\nprint(os.urandom(8))")
    assert (noisy.returncode, noisy.found) == (3, [])


@pytest.mark.parametrize(
    ("script", "flags"),
    [("# /// script\n# dependencies = ['tiny==1.0']\n# ///\n", []), ("", ["--with=tiny==1.0"])],
    ids=["block", "flag"],
)
def test_further_requirements(project, script, flags):
    assert (
        bisect(project, "--from=1.2", "--to=1.3", *flags, script=f"{script}import tiny\n{SCRIPT}").returncode
        == 0
    )


def test_a_command(project):
    project.write("check me.py", SCRIPT)
    done = bisect(project, "--from=1.1", "--", "python", "check me.py", script="")
    assert (done.returncode, done.found) == (1, [])
    assert bisect(project, "--from=1.4", "--", "python", "check me.py", script="").found == [
        ("1.5", "1.10", "fixed", ["1.6"])
    ]


def test_a_pytest_file(project):
    script = """
        import pytest, saga

        @pytest.fixture
        def values():
            return [1, 2]

        def test_total(values):
            assert saga.total(values) == 3
    """
    project.write("conftest.py", 'pytest_plugins = ["mlcompat.plugin"]')
    done = bisect(project, "--from=1.2", "--to=1.3", script=script)
    assert done.json["boundaries"][0]["signature"] == "test_total: assert saga.total(values) == 3"
    project.write("conftest.py", 'pytest_plugins = ["absent"]')
    done = bisect(project, "--from=1.2", "--to=1.3", script=script)
    assert (done.returncode, done.json["probes"][0]["outcome"]) == (3, "unavailable")


def test_a_case_whose_other_test_always_fails(project):
    code = "import saga\ndef test_always():\n    assert not saga\n"
    code += "def test_total():\n    assert saga.total([1, 2]) == 3"
    project.case("total", code, package="saga")
    assert bisect(project, "total", "--from=1.1", "--to=1.5", script="").found == [
        ("1.2", "1.3", "broke", [])
    ]


@pytest.mark.parametrize(
    ("script", "flags", "status", "message"),
    [
        ("x = 1\ndef (", ["--from=1.1"], 2, "repro.py:2: syntax error"),
        ("import yaml", ["--from=1.1"], 3, "Only if it is a published package, add it with --with"),
        ("import saga\nsgaa.total()", ["--from=1.1"], 3, "the script itself is broken"),
        (SCRIPT, ["--from=1.2", "--to=1.2.0"], 2, "Both ends are saga 1.2"),
        (SCRIPT, ["--from=1.7"], 2, "saga has no release 1.7"),
        (SCRIPT, ["--from=new"], 2, "'new' is not a version"),
        (SCRIPT, ["--good=1.3", "--bad=1.1"], 1, "1.3 was given as good, but it fails"),
        (SCRIPT, ["--from=1.1", "--match=("], 2, "is not a regular expression"),
        (SCRIPT, ["--to=1.1"], 2, "Give the two ends"),
    ],
)
def test_a_clear_message_and_no_boundary(project, script, flags, status, message):
    done = bisect(project, *flags, script=script)
    assert done.returncode == status
    assert message in done.stderr
    assert not getattr(done, "found", [])
