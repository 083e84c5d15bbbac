"""`mlcompat new` and `mlcompat record`, in a user's own folder."""

import codecs
import json

import pytest

ADD = "import tiny\ndef test_add():\n    assert tiny.add(1, 2) == 3\n"


def measured(project, name):
    return next(e for e in json.loads(project.cli("cases", "--json").stdout) if e["name"] == name)["measured"]


def test_from_a_script_to_a_green_run(project):
    project.write(
        "repro.py", "import tiny\n\n# The report's sum.\ntotal = tiny.add(1, 2)\nassert total == 3\n"
    )
    assert project.cli("new", "sum", "--package=tiny", "--script=repro.py", '--source=a "b"').returncode == 0
    assert "    # The report's sum." in (project.root / "mlcompat_cases/tiny/test_sum.py").read_text()
    done = project.cli("record", "sum", "--from=1.0", "--to=3.0")
    assert '+signature = "assert total == 3"' in done.stdout
    assert measured(project, "sum") == {"1.0": "pass", "2.0": "error", "3.0": "wrong"}
    assert "1 xfailed" in project.pytest().stdout
    assert "1 passed, 2 xfailed" in project.cli("run", "mlcompat_cases", "--profile", "full").stdout


@pytest.mark.parametrize(
    "script",
    [
        "import sys, tiny\nif tiny.add(1, 2) != 3:\n    sys.exit(1)\nsys.exit(0)",
        "import tiny\ndef main():\n    assert tiny.add(1, 2) == 3\nif __name__ == '__main__':\n    main()",
        "import pickle, tiny\nclass Box: pass\npickle.dumps(Box())\nassert tiny.add(1, 2) == 3",
        "import tiny\ndef total(): return tiny.add(a, 2)\na = 1\nassert total() == 3",
        'import tiny\ntext = """a\nb"""\nassert tiny.add(0, len(text)) == 3 == len(text)',
        "import tiny; assert tiny.add(1, 2) == 3",
        "import tiny\nassert tiny.add(1, 2) == 3\ndef done(): pass\ndone()",
        ADD,
        "import tiny\ndef main():\n    assert tiny.add(1, 2) == 3\nif '__main__' == __name__:\n    main()",
        "import argparse, tiny\nargparse.ArgumentParser().parse_args()\nassert tiny.add(1, 2) == 3",
        "import tiny\ndef test(a):\n    assert tiny.add(a, 2) == 3\ntest(1)",
        "import unittest, tiny\nclass Add(unittest.TestCase):\n    def test_add(self):\n"
        "        self.assertEqual(tiny.add(1, 2), 3)\nif __name__ == '__main__':\n    unittest.main()",
    ],
    ids=[
        "exit",
        "main",
        "pickle",
        "global",
        "string",
        "one line",
        "late definition",
        "pytest",
        "reversed guard",
        "argparse",
        "own test",
        "unittest",
    ],
)
@pytest.mark.slow
def test_a_script_keeps_its_meaning(project, script):
    (project.root / "repro.py").write_bytes(codecs.BOM_UTF8 + script.replace("\n", "\r\n").encode())
    assert project.cli("new", "sum", "--package=tiny", "--script=repro.py").returncode == 0
    rows = project.pytest("--target=tiny==1.0", "--target=tiny==3.0").rows
    assert [row["outcome"] for row in rows] == ["pass", "wrong"]


def test_a_scaffold_cannot_pass_be_recorded_or_be_overwritten(project):
    project.cli("new", "blank", "--package=tiny")
    assert "1 error" in project.pytest("--target=tiny==1.0").stdout
    assert "is not filled in" in project.cli("record", "blank", "--target=tiny==1.0").stderr
    path = project.write("mlcompat_cases/tiny/test_blank.py", ADD)
    again = project.cli("new", "blank", "--package=tiny")
    assert (again.returncode, path.read_text()) == (2, ADD)


@pytest.mark.parametrize(
    "arguments",
    [["../up", "--package=tiny"], ["a", "--package=../x"], ["a", "--package=tiny", "--script=no.py"]],
)
def test_a_refused_new_leaves_nothing(project, arguments):
    assert project.cli("new", *arguments).returncode == 2
    assert list(project.root.parent.rglob("test_*")) == []


def test_many_cases_share_each_visit_and_end_on_adjacent_releases(project, index):
    for minor in range(12):
        index.publish("long", f"1.{minor}")
    for name, limit in (("early", 3), ("late", 9)):
        project.case(
            name, f"import long\ndef test_it():\n    assert long.VERSION < (1, {limit})", package="long"
        )
    done = project.cli("record", "early", "late", "--from=1.0")
    visits = [line.partition(":")[0] for line in done.stderr.splitlines() if line.endswith(("pass", "wrong"))]
    assert len(visits) == len(set(visits)) < 12
    assert measured(project, "early").items() >= {"1.2": "pass", "1.3": "wrong"}.items()
    assert measured(project, "late").items() >= {"1.8": "pass", "1.9": "wrong"}.items()


@pytest.mark.parametrize(("encoding", "mark"), [("utf-8-sig", codecs.BOM_UTF8), ("utf-16", codecs.BOM_UTF16)])
def test_prose_comments_and_line_ends_are_kept(project, encoding, mark):
    prose = """
        # Why this matters.
        cause = '''two
        lines # not a comment'''  # Beside the cause.

        # Above a stale row.
        [[measured]]
        tests = ["test_add"]
        outcome = "error"  # On a stale row.
        signature = "Old"
        targets = ["tiny==1.0"]

        [[causes]]
        title = "After the rows"
        cause = "原因"
        # At the end.
    """
    record = project.case("add", ADD, prose)
    lines = [line for line in record.read_text().splitlines() if "#" in line and "stale row" not in line]
    record.write_bytes(record.read_text().replace("\n", "\r\n").encode(encoding))
    for _ in range(2):
        done = project.cli("record", "add", "--target=tiny==1.0", "--target=tiny==2.0")
    text = record.read_text(encoding)
    assert (done.returncode, done.stdout) == (0, "")
    assert all(
        text.count(line) == 1 for line in [*lines, "# Above a stale row.", "# On a stale row.", "原因"]
    )
    assert "Old" not in text
    assert record.read_bytes().startswith(mark)
    assert record.read_bytes().decode(encoding).count("\r\n") == text.count("\n")


@pytest.mark.parametrize("flags", [["--dry-run"], ["--reset", "--offline", "--index-url=."]])
def test_a_dry_or_failed_run_changes_nothing(project, flags):
    record = project.case("add", ADD)
    project.cli("record", "add", "--target=tiny==1.0")
    before = record.read_bytes()
    project.cli("record", "add", "--target=tiny==2.0", *flags)
    assert record.read_bytes() == before


def test_a_broken_environment_is_not_recorded(project):
    record = project.case("add", ADD, 'with = ["nowhere"]')
    before = record.read_text()
    done = project.cli("record", "add", "--target=tiny==2.0")
    assert (done.returncode, record.read_text()) == (3, before)
    assert "not recorded" in done.stderr


def test_results_from_ci_bring_in_another_device(project):
    record = project.case("add", ADD)
    row = project.pytest("--target=tiny==3.0").rows[0]
    broken = row | {
        "target": "tiny==4.0",
        "release": "tiny==4.0",
        "outcome": "unavailable",
        "signature": None,
    }
    project.write(
        "ci.jsonl", "\n".join([json.dumps(row | {"device": "cuda"}), json.dumps(broken), '{"schema": 1, "te'])
    )
    done = project.cli("record", "--results=ci.jsonl")
    assert "cut off" in done.stderr
    assert 'device = "cuda"' in record.read_text()
    assert measured(project, "add") == {"3.0": "wrong"}


def test_a_refused_row_leaves_every_record_as_it_was(project):
    records = [project.case(name, ADD) for name in ("first", "second")]
    before = [record.read_bytes() for record in records]
    first, second = project.pytest("--target=tiny==1.0").rows
    project.write("ci.jsonl", f"{json.dumps(first)}\n{json.dumps(second | {'release': 'tiny'})}\n")
    done = project.cli("record", "--results=ci.jsonl")
    assert (done.returncode, done.stdout, "names no exact release" in done.stderr) == (2, "", True)
    assert [record.read_bytes() for record in records] == before
    assert not (project.root / "mlcompat_cases/environments.toml").exists()


def test_reset_mends_a_record_whose_function_was_renamed(project):
    record = project.case("add", ADD)
    project.cli("record", "add", "--target=tiny==1.0")
    record.with_suffix(".py").write_text(ADD.replace("test_add", "test_sum"))
    assert "--reset" in project.cli("record", "add", "--target=tiny==1.0").stderr
    assert project.cli("record", "add", "--target=tiny==1.0", "--reset").returncode == 0
    assert "test_sum" in record.read_text()


def test_what_is_broken_in_a_release(project):
    project.case("loud", "import tiny\ndef test_it():\n    assert tiny.add(1, 2) and tiny.missing")
    project.case("quiet", ADD)
    project.case("sound", "import tiny\ndef test_it():\n    assert tiny.VERSION")
    project.cli("record", "--all", "--target=tiny==3.0")

    def listed(version):
        entries = json.loads(project.cli("cases", f"--target=tiny=={version}", "--json").stdout)
        return [(entry["name"], entry["silent"], entry["certainty"]) for entry in entries]

    assert listed("3.0") == [("quiet", True, "measured"), ("loud", False, "measured")]
    assert listed("3.5")[0] == ("quiet", True, "inferred")
    assert "Did you mean tiny?" in project.cli("cases", "--target=tinny==1").stderr
