"""`mlcompat report`: merging, completeness, the baseline and Markdown."""

import json
import os
import random
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_rows import COMMITS, MARKUP, OTHER_TARGETS, on_python, result, sharded, write

from mlcompat.model.results import KINDS, result_from_json
from mlcompat.output.markdown import escaped
from mlcompat.output.places import RESULTS, Output
from mlcompat.output.report import markdown, terminal
from mlcompat.output.report.marks import MARKS
from mlcompat.output.report.rows import row_of
from mlcompat.output.results_file import ResultsFile, plan_contents
from mlcompat.support.tables import aligned

ONE, TWO = sharded([result("test_a"), result("test_b")], [result("test_a", "paddle==3.0.0", "wrong")])
GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def tables(text):
    """Each table's cells as a reader sees them, by its heading."""
    found = re.findall(r"<h3>(.*?)</h3>\s*<table>(.*?)</table>", GFM.render(text), re.S)
    return {
        unescape(title): [
            [unescape(re.sub("<.*?>", "", cell)) for cell in re.findall("<t[hd]>(.*?)</t[hd]>", line)]
            for line in body.split("<tr>")[1:]
        ]
        for title, body in found
    }


def test_shards_in_any_order_give_the_bytes_of_the_whole_run(report):
    rows = [result(f"test_{n}", f"torch==2.{n % 3}.0", "error", expected=n % 2 == 0) for n in range(12)]
    whole = report(*sharded(rows), "--html=whole.html", "--markdown=-")
    random.Random(0).shuffle(rows)
    parts = sharded([{**row, "seconds": 9} for row in rows[:5]], rows[5:])
    assert report(*reversed(parts), "--html=parts.html", "--markdown=-") == whole
    assert Path("parts.html").read_bytes() == Path("whole.html").read_bytes()


@pytest.mark.parametrize(
    ("files", "status", "words"),
    [
        ([ONE, TWO], 0, "Everything is as expected: 1 known failure, none new"),
        ([ONE], 3, "1 of 3 planned results are missing. Nothing came from shard 2/2."),
        ([ONE, ONE], 3, "Nothing came from shard 2/2."),
        ([ONE, []], 3, "Nothing came from shard 2/2."),
        ([ONE[:1], TWO], 3, "Shard 1/2 stopped after 1 of 2."),
        ([ONE[:1], ONE, TWO], 0, "Everything is as expected"),
        ([ONE, TWO, []], 3, "2.jsonl holds no results"),
        ([[]], 3, "0.jsonl holds no results"),
        (sharded([result()], []), 0, "Everything is as expected"),
        ([ONE, [{**TWO[0], "run": {**TWO[0]["run"], "plan": "other"}}]], 3, "from shard 1/2."),
        ([[result(outcome="unavailable"), result("test_b", outcome="unsupported")]], 3, "No test ran"),
        ([[result(), result("test_b", outcome="unavailable", expected=False)]], 3, "1 unexpected result"),
        ([[result(expected=False)]], 1, "1 unexpected result"),
        ([[{**TWO[0], "expected": False}]], 1, "1 unexpected result, and the run is incomplete"),
        ([[result()]], 0, "a missing shard would go unnoticed"),
    ],
)
def test_only_a_whole_run_is_green(report, files, status, words):
    code, out, err = report(*files, "--html=r.html", "--markdown=-")
    html = Path("r.html").read_text()
    assert code == status
    assert words in out and words in err and words in html
    assert ("✅" in out) == ('<header class="green">' in html) == (status == 0)


@pytest.mark.parametrize("rows", [ONE + TWO, [result(), result("test_b"), result("test_c")]])
def test_a_file_that_is_cut_off_is_read_up_to_there(report, rows):
    path = write(Path("cut.jsonl"), rows)
    path.write_bytes(path.read_bytes()[:-20])
    status, out, err = report(path)
    assert status == 3
    assert "cut.jsonl is cut off in line 3" in err
    assert tables(out) == {"torch: cases": [["case", "2.6.0"], ["save", "✓ pass 2"]]}


def test_a_second_try_does_not_hide_a_failure(report):
    files = [result(outcome="crash", expected=False)], [result()]
    status, out, err = report(*files)
    assert (status, out, err) == report(*reversed(files))
    assert status == 1
    assert "The files disagree on 1 of the results" in err


def test_tables_are_in_release_order_and_keep_devices_and_interpreters_apart(report):
    rows = [
        result(target="torch==2.10.0", outcome="wrong", expected=False),
        result(target="torch==2.9.1", inferred=True),
        result(target="torch==2.9.1", outcome="unavailable", device="cuda", reported="it fails"),
        result(target="current", release="torch==2.9.1", outcome="crash"),
        result(target="torch==2.10.0", case="load", outcome="unsupported"),
    ]
    assert tables(report(rows)[1])["torch: cases"] == [
        ["case", "2.9.1", "current (2.9.1)", "2.10.0"],
        ["load (CPU)", "", "", "∅ n/a"],
        ["save (CPU)", "✓ pass, ~", "↯ crash", "≠ wrong!"],
        ["save (CUDA)", "○ not run, ? reported", "", ""],
    ]


def in_terminal(rows, room=300):
    """The cells of the tables that close a pytest run."""
    text = terminal.render([row_of(result_from_json(row)) for row in rows], room)
    return [re.split(" {2,}", line) for line in text.partition("\n\nA failure")[0].splitlines()]


@pytest.mark.parametrize("target", OTHER_TARGETS)
@pytest.mark.parametrize("release", ["oneflow==0.9.0", ""])
def test_a_patch_a_commit_or_a_lock_has_its_own_column_under_its_own_name(report, target, release):
    rows = [
        result(target="oneflow==0.9.0"),
        result(target=target, release=release, package="oneflow", outcome="error", expected=False),
    ]
    name = f"{target} (0.9.0)" if release else target
    out = report(rows)[1]
    assert dict(zip(*tables(out)["oneflow: cases"], strict=True)) == {
        "case": "save",
        "0.9.0": "✓ pass",
        name: "✕ error!",
    }
    assert dict(zip(*in_terminal(rows), strict=True)) == {
        "oneflow": "save",
        "0.9.0": "pass",
        name: "!error 1",
    }
    assert f"{escaped(name)}: 1 test" in out


def test_a_patch_stands_after_its_release(report):
    targets = ["oneflow==0.10.0", "oneflow==0.9.0,fix.diff", "oneflow==0.9.0", "oneflow==0.8.0"]
    header = tables(report([result(target=target) for target in targets])[1])["oneflow: cases"][0]
    assert header == ["case", "0.8.0", "0.9.0", "oneflow==0.9.0,fix.diff", "0.10.0"]


def test_each_release_has_a_column_for_each_python(report):
    rows = [on_python(python, f"torch==2.{n}.0") for python in ("3.10", "3.9") for n in (10, 9)]
    rows += [on_python(python, "uv.lock", release="torch==2.9.0") for python in ("3.10", "3.9")]
    rows += [on_python("3.12", "uv.lock", "error", package="torch", expected=False)]
    heads = [
        "uv.lock (Python 3.12)",
        "2.9.0 (Python 3.9)",
        "2.9.0 (Python 3.10)",
        "uv.lock (2.9.0, Python 3.9)",
        "uv.lock (2.9.0, Python 3.10)",
        "2.10.0 (Python 3.9)",
        "2.10.0 (Python 3.10)",
    ]
    out = report(rows)[1]
    assert tables(out)["torch: cases"][0][1:] == in_terminal(rows)[0][1:] == heads
    assert "save on torch uv.lock (Python 3.12): 1 test" in out
    assert list(tables(report([on_python("3.12", "uv.lock")])[1])) == ["x: cases"]


def changes_in(out):
    return re.findall(r"^- \*\*([a-z ]+)\*\* save on torch (.*?): ", out, re.M)


def test_a_break_is_only_found_on_the_same_python(report):
    old = [on_python("3.9", "torch==1"), on_python("3.10", "torch==1", "error")]
    new = [on_python(python, "torch==2", "error") for python in ("3.9", "3.10")]
    assert changes_in(report(new, "--baseline", old)[1]) == [("broke", "1 (Python 3.9) → 2 (Python 3.9)")]
    assert changes_in(report(new[1:], "--baseline", old[:1])[1]) == [
        ("new", "2 (Python 3.10)"),
        ("gone", "1 (Python 3.9)"),
    ]


def test_a_run_that_named_no_python_is_compared_on_the_one_that_it_had(report):
    plain = [result(environment={"python": "3.10"})]
    named = [on_python(python, outcome="error") for python in ("3.9", "3.10")]
    assert changes_in(report(named, "--baseline", plain)[1]) == [
        ("broke", "2.6.0 → 2.6.0 (Python 3.10)"),
        ("new", "2.6.0 (Python 3.9)"),
    ]
    assert ("fixed", "2.6.0 (Python 3.10) → 2.6.0") in changes_in(report(plain, "--baseline", named)[1])
    newer = [result(target="torch==2.7.0", outcome="error", environment={"python": "3.12"})]
    assert changes_in(report(newer, "--baseline", plain)[1]) == [("broke", "2.6.0 → 2.7.0")]


@pytest.mark.parametrize(("python", "status"), [("3.9", 0), ("3.10", 1), ("3.12", 0)])
def test_an_old_failure_excuses_none_on_a_python_where_the_test_passed(report, python, status):
    old = [on_python("3.9", outcome="error", expected=False), on_python("3.10")]
    added = on_python(python, "torch==2.7.0", "error", expected=False)
    assert report([*old, added], "--baseline", old, "--fail-on=broke")[0] == status


@pytest.mark.parametrize(("python", "status"), [("3.9", 3), ("3.10", 0)])
def test_a_skip_is_only_held_against_an_older_release_on_the_same_python(report, python, status):
    rows = [on_python("3.9", "torch==1"), on_python(python, "torch==2", "unsupported")]
    rows.append(on_python(python, "torch==2", test="test_b"))
    run = {"shard": "1/1", "planned": 0, "total": 0, "plan": "p"}
    run["pairs"] = [[rows[0]["target"], rows[1]["target"]]]
    assert report([row | {"run": run} for row in rows])[0] == status


def test_a_password_in_a_target_is_not_stored(tmp_path):
    target = "git+https://me:hunter2hunter2@example.org/a.git@v1"
    run = {"contents": plan_contents([(target, "save")])}
    file = ResultsFile(Output("--results", tmp_path / "r.jsonl", RESULTS))
    file.add(result_from_json(result(target=target, release=target, writer=target, run=run)))
    file.close()
    stored = (tmp_path / "r.jsonl").read_text()
    assert "hunter2" not in stored and stored.count("git+https://***@example.org/a.git@v1") == 4


def test_the_terminal_has_the_reports_lines_and_columns(report):
    rows = [
        result(target="torch==2.10.0", outcome="wrong"),
        result("test_b", "torch==2.10.0"),
        result(target="torch==2.9.1", inferred=True),
        result(target="torch==2.9.1", outcome="unavailable", device="cuda", reported="it fails"),
        result(target="torch==2.10.0", case="zip", kind="regression", expected=False),
        result(target="torch==2.9.1", case="zip", kind="regression", outcome="unsupported", expected=False),
    ]
    assert in_terminal(rows) == [
        ["torch", "2.9.1", "2.10.0"],
        ["zip (CPU)", "!removed 1", "!fixed 1"],
        ["save (CPU)", "pass~", "wrong 1"],
        ["save (CUDA)", "not run, reported", "-"],
    ]
    header, *lines = tables(report(rows)[1])["torch: cases"]
    assert header[1:] == in_terminal(rows)[0][1:]
    assert [line[0] for line in lines] == ["zip (CPU) · regression", "save (CPU)", "save (CUDA)"]


def test_a_narrow_terminal_gets_the_table_in_parts():
    rows = [result(target=f"torch==2.{n}") for n in range(3)]
    assert in_terminal(rows, 20) == [
        ["torch", "2.0", "2.1"],
        ["save", "pass", "pass"],
        [""],
        ["torch", "2.2"],
        ["save", "pass"],
    ]


def test_columns_line_up_whatever_the_script():
    names = ["模型", "cafe\u0301", "🤗hf", "abcd"]
    assert aligned([[name, "x"] for name in names]).splitlines() == [f"{name}  x" for name in names]


def test_lists_put_failures_first_and_among_them_regressions(report):
    def run(outcome, **keys):
        kinds = {"a": "", "b": "contract", "c": "bug", "d": "regression"}
        return [result(case=case, kind=kind, outcome=outcome, **keys) for case, kind in kinds.items()]

    fixed = result(case="_", kind="regression", expected=False)
    out = report([fixed, *run("error", expected=False)], "--baseline", [fixed, *run("pass")])[1]
    order = ["d (regression)", "c (bug)", "b (contract)", "a"]
    assert re.findall(r"^- \*\*.*?\*\* (.*?) on ", out, re.M) == [*order, "\\_ (regression)", *order]


def test_an_entry_names_its_test_format_writer_and_commits(report):
    keys = {"writer": "torch==2.7.0", "params": {"format": "pt2"}, "kind": "regression", "commits": COMMITS}
    out = report([result("test_read[big]", outcome="error", expected=False, **keys)])[1]
    commits = "broke in a1a1a1a1a1, fixed in b2b2b2b2b2"
    assert f"test: test_read[big]; format: pt2; written by: torch==2.7.0; commits: {commits}" in GFM.render(
        out
    )
    assert tables(out)["torch: cases"][1][0] == f"save · regression · {commits}"


def test_a_green_verdict_since_the_baseline_says_what_still_fails(report):
    rows = [result(outcome="error"), result("test_b", outcome="crash", expected=False)]
    status, _, err = report(rows, "--baseline", rows, "--fail-on=broke")
    assert status == 0
    assert "Nothing newly broke; the run still has 1 known failure and 1 unexpected result" in err


def test_writer_by_reader_for_each_format(report):
    rows = [
        result(
            f"conformance/test_files.py::test_read[torch-{kind}]",
            f"torch=={reader}",
            "error" if kind == "pt2" and writer > reader else "pass",
            writer=f"torch=={writer}",
            params={"format": kind},
        )
        for kind in ("pt2", "onnx")
        for writer in (9, 10)
        for reader in (9, 10)
    ]
    found = tables(report(rows)[1])
    assert list(found) == ["torch: conformance", "torch: onnx", "torch: pt2"]
    assert found["torch: pt2"][1:] == [["9", "✓ pass", "✓ pass"], ["10", "✕ error", "✓ pass"]]


def test_the_required_keys_are_enough(report):
    joined = result("regressions/transformers/test_x.py::test_a", "torch==2,transformers==4", "error")
    out = report([{**joined, "expected": False}, result(target="current")])[1]
    assert list(tables(out)) == ["transformers: cases", "x: cases"]
    assert f"`mlcompat run --test={joined['test']} --target=torch==2,transformers==4`" in out


def test_markdown_explains_the_kinds_that_it_shows(report):
    out = report([result(case=kind, kind=kind) for kind in KINDS[1:]])[1]
    assert re.findall(r"^- (\S+): \w", out.partition("## Kinds")[2], re.M) == list(KINDS[1:])


def test_no_two_marks_differ_by_colour_alone():
    assert len({mark.label for mark in MARKS}) == len(MARKS)


def test_baseline_names_each_kind_of_change(report):
    steps = {
        "same": ("error", "error"),
        "broke": ("pass", "wrong"),
        "changed": ("error", "crash"),
        "no longer runs": ("pass", "unavailable"),
        "fixed": ("error", "pass"),
        "now runs": ("unsupported", "pass"),
        "new": (None, "pass"),
        "gone": ("pass", None),
    }
    old, new = ([result(case=k, outcome=v[n]) for k, v in steps.items() if v[n]] for n in (0, 1))
    out = report(new, "--baseline", old)[1]
    assert re.findall(r"^- \*\*(.*?)\*\* (.*?) on ", out, re.M) == [(kind, kind) for kind in list(steps)[1:]]
    assert "✕ error → ↯ crash\n  - was `error in test_a`\n  - `crash in test_a`" in out
    assert "Nothing changed." in report(new, "--baseline", new)[1]


def test_baseline_compares_a_release_with_the_one_it_replaced(report):
    out = report([result(outcome="error")], "--baseline", [result(target="torch==2.5.1")])[1]
    assert "**broke** save on torch 2.5.1 → 2.6.0" in out


def test_an_incomplete_baseline_is_noted_and_fails_nothing(report):
    status, out, _ = report(ONE, TWO, "--baseline", ONE)
    assert status == 0
    assert "In the baseline: 1 of 3 planned results are missing" in out


def test_markdown_shows_text_as_text(report):
    row = result(outcome="error", expected=False, signature=f"{MARKUP}\n# two\x1b[0m\ud800", package=MARKUP)
    out = report([{**row, "case": MARKUP, "target": MARKUP}])[1]
    html = GFM.render(out)
    assert tables(out) == {f"{MARKUP}: cases": [["case", MARKUP], [MARKUP, "✕ error!"]]}
    assert unescape(re.findall("<code>(.*?)</code>", html)[0]) == f"{MARKUP} # two\\x1b[0m\\ud800"
    assert not {"img", "a", "script", "em", "!--"} & set(re.findall(r"<([\w!-]+)", html))


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("a1_*`\\|[]()<>&#~!:; 模"))
def test_any_text_survives_a_markdown_table(words):
    table = "\n".join(markdown.table(["x", "y"], [[escaped(words), "z"]]))
    assert tables(f"### t\n{table}")["t"][1] == [" ".join(words.split()), "z"]


def test_markdown_fits_a_job_summary_and_keeps_what_is_unexpected(report, monkeypatch):
    monkeypatch.setattr(markdown, "MAX_BYTES", 2000)
    out = report([*(result(case=n) for n in range(500)), result(case="z", outcome="crash", expected=False)])[
        1
    ]
    assert len(out.encode()) < 2200
    assert "crash in test_a" in out and "The rest is left out" in out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_folder_of_files_as_windows_saves_them(report, encoding):
    Path("结果 1/a").mkdir(parents=True)
    lines = "".join(json.dumps(row) + "\r\n" for row in ONE + TWO)
    Path("结果 1/a/r.jsonl").write_bytes(lines.encode(encoding))
    assert report("结果 1") == report(ONE, TWO)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.jsonl"], "Cannot read absent.jsonl"),
        (["folder"], "folder holds no .jsonl file"),
        ([__file__], "test_report.py:1: this is not a line of JSON"),
        ([[result(schema=2)]], "Upgrade mlcompat"),
        ([[result(), result(expected="yes")]], "1.jsonl:2: expected must be true or false, not 'yes'."),
        ([[{"schema": 1}]], "1.jsonl:1: the key 'test' is missing."),
        ([[result(device="tpu")]], "1.jsonl:1: device must be one of cpu, cuda"),
        ([[result(commits=[{"change": "broke"}])]], "1.jsonl:1: the key 'hash' is missing."),
        ([[result(commits=[{"change": "broke", "hash": 1}])]], "1.jsonl:1: hash must be text"),
        ([[result(run={"shard": "1/2"})]], "1.jsonl:1: run must be an object with shard, planned"),
        ([[result(run={**ONE[0]["run"], "shard": "3/2"})]], "1.jsonl:1: shard must be K/N"),
        ([[result(run={**ONE[0]["run"], "total": "3"})]], "1.jsonl:1: total must be a whole number"),
        ([ONE, "--baseline=absent.jsonl"], "Cannot read absent.jsonl"),
        ([ONE, "--markdown=other.jsonl"], "would overwrite the results"),
        ([ONE, "--markdown=kept.html"], "both name kept.html"),
        ([ONE, "--markdown=folder"], "folder is a folder"),
        ([ONE, "--html=kept.html/page.html"], "Cannot write kept.html/page.html"),
    ],
)
def test_wrong_use_gets_one_message_and_loses_nothing(report, arguments, words):
    Path("folder").mkdir()
    report(TWO, "--html=kept.html")
    kept = Path("kept.html").read_bytes()
    status, out, err = report("--html=kept.html", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err
    assert Path("kept.html").read_bytes() == kept


def test_a_pipe_is_written_to_and_not_replaced(report):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        report(ONE, TWO, "--markdown=pipe")
        assert b"Everything is as expected" in pipe.read()


def test_a_sparse_table_grows_with_its_results_not_its_area(report):
    def size(count):
        report([result(target=f"torch==1.{n}", case=n) for n in range(count)], "--html=r.html")
        return Path("r.html").stat().st_size

    assert size(2000) < 11 * size(200)


@pytest.mark.slow
def test_200_000_results_take_under_500_mb(tmp_path):
    def row(n):
        test = f"conformance/test_values.py::test_round_trip[torch-format{n % 50}-model{n // 20}]"
        facts = {"params": {"format": f"format{n % 50}"}, "environment": {"python": "3.11"}}
        return result(test, f"torch==2.{n % 20}.0", "pass" if n % 9 else "error", title="t" * 80, **facts)

    path = write(tmp_path / "r.jsonl", map(row, range(200_000)))
    # Not ru_maxrss, which a child inherits from this process.
    code = "from mlcompat.cli import main; main(); print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", code, "report", path, "--html=r.html", "--markdown=r.md"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "200,000 results on 20 targets" in done.stderr
    assert int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) * 1024 < 500e6


def test_the_docs_describe_every_mark():
    text = (Path(__file__).parents[2] / "docs/ci.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", text, re.M))
    names = [f"{mark.sign} {mark.word}" for mark in MARKS]
    assert [name for name in names if name not in first_cells] == []
