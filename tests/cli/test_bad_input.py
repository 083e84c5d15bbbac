"""Damaged, huge and deeply nested input gets one message, and never a traceback."""

import io
import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy
import pytest
from model_files import pretrained, torch_zip, write

from mlcompat.adapters.formats import text_files, zip_files
from mlcompat.cli import main
from mlcompat.model.results import MAX_LINE, Result, read_results
from mlcompat.questions.check import samples
from mlcompat.questions.check.run import Check, run_check
from mlcompat.questions.explain import logs
from mlcompat.support.errors import UsageError
from mlcompat.support.files import MAX_DEPTH, parse_json, parse_toml, read_cached
from mlcompat.support.settings import Settings

CUBLAS = "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`\n"
RESULT = json.dumps(Result("test_a", "tiny==1.0", None, "cpu", "pass", None, True, 1.0).to_json())
TOO_DEEP = "is nested over 100 levels deep"


def nested(depth):
    return "[" * depth + "]" * depth


def findings(path):
    return [(finding.type, finding.title) for finding in run_check(Check(str(path)), Settings()).findings]


@pytest.fixture
def refusal(project, capsys):
    """The one line with which a command refuses."""

    def refusal(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (2, "", 1)
        return printed.err

    return refusal


def test_a_damaged_zip64_locator_is_damage(tmp_path):
    path = torch_zip(tmp_path / "m.pt", {"data.pkl": pickle.dumps({})})
    whole = path.read_bytes()
    locator = struct.pack("<4sIQI", b"PK\x06\x07", 0, 0, 2)
    write(path, whole[:-22] + locator + whole[-22:])
    assert findings(path) == [("damage", "m.pt is truncated or damaged")]


def test_an_export_cut_anywhere_is_not_taken_for_the_archive_inside_it(tmp_path):
    inner = torch_zip(tmp_path / "inner", {"data.pkl": pickle.dumps({})}).read_bytes()
    path = torch_zip(tmp_path / "m.pt2", {"weights.pt": inner, "archive_format": "pt2"})
    whole = path.read_bytes()
    assert findings(path) == [("note", "loading it needs --trust")]
    for length in range(4, len(whole)):
        assert findings(write(path, whole[:length])) == [("damage", "m.pt2 is truncated or damaged")], length


def test_a_member_that_is_not_where_the_directory_says_is_damage(tmp_path):
    path = torch_zip(tmp_path / "m.pt", {"data.pkl": pickle.dumps({}), "data/0": bytes(8)})
    before, _, after = path.read_bytes().rpartition(b"PK\x03\x04")
    assert findings(write(path, before + bytes(4) + after)) == [("damage", "m.pt is truncated or damaged")]


def test_archives_that_torch_wrote_are_whole(tmp_path):
    checked = 0
    for golden in (Path(__file__).parents[2] / "golden/files").glob("torch-*/*.zip"):
        with zipfile.ZipFile(golden) as archive:
            for content in map(archive.read, archive.namelist()):
                if content.startswith(b"PK\x03\x04"):
                    assert zip_files.member_names(write(tmp_path / "m.pt", content))
                    checked += 1
    assert checked > 10


def with_one_byte_changed(whole):
    for position in range(len(whole)):
        for byte in (0, 12, 14, 255):
            yield whole[:position] + bytes([byte]) + whole[position + 1 :]


def test_inputs_with_any_byte_changed_are_refused_or_read_right(tmp_path):
    path = tmp_path / "in.npz"
    numpy.savez_compressed(path, x=numpy.arange(3))
    for content in with_one_byte_changed(path.read_bytes()):
        try:
            arrays = samples.read_inputs(write(path, content))
        except UsageError as error:
            assert "is not an .npz file" in str(error) or "over the limit" in str(error)
        else:
            assert arrays["x"].tolist() == [0, 1, 2]


def test_a_checkpoint_with_any_byte_changed_keeps_its_kind_or_is_refused(tmp_path):
    path = torch_zip(tmp_path / "m.pt", {"data.pkl": pickle.dumps({})})
    for content in with_one_byte_changed(path.read_bytes()):
        try:
            assert run_check(Check(str(write(path, content))), Settings()).kind == "torch-checkpoint"
        except UsageError as error:
            assert "is not a model file" in str(error)


def test_inputs_from_a_pipe_are_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "in.npz")
    with pytest.raises(UsageError, match="not a regular file"):
        samples.read_inputs(tmp_path / "in.npz")


JSON_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "vocab.json",
    "model.safetensors.index.json",
]


def folder_with(name, content):
    folder = pretrained(Path("model"), weights=())
    # Without a vocabulary here, the other files are read for one.
    write(folder / "tokenizer.json", {})
    return write(folder / name, content)


@pytest.mark.parametrize("name", [*JSON_FILES, "vocab.txt"])
def test_a_huge_file_of_a_model(refusal, name):
    os.truncate(folder_with(name, b"{"), text_files.MAX_BYTES + 1)
    assert f"{name} is over the limit of 128 MiB" in refusal("check", "model")


@pytest.mark.parametrize("name", JSON_FILES)
@pytest.mark.parametrize("depth", [900, 100_000])
def test_a_deep_file_of_a_model(refusal, name, depth):
    folder_with(name, f'{{"auto_map": {nested(depth)}}}'.encode())
    assert f"{name} {TOO_DEEP}" in refusal("check", "model")


def test_a_huge_or_deep_paddle_program(refusal):
    path = write(Path("m.json"), f'{{"base_code": {nested(5000)}}}'.encode())
    assert f"m.json {TOO_DEEP}" in refusal("check", path)
    os.truncate(path, text_files.MAX_BYTES + 1)
    assert "m.json is over the limit of 128 MiB" in refusal("check", path)


def test_numbers_that_are_no_sizes_are_passed_over(tmp_path):
    pretrained(tmp_path, weights=(), vocab_size=float("inf"))
    write(tmp_path / "tokenizer_config.json", {"added_tokens_decoder": {"9" * 5000: {"content": "x"}}})
    assert findings(tmp_path) == []


def test_the_limit_of_depth_is_exact():
    assert json.dumps(parse_json(nested(MAX_DEPTH), "f")) == nested(MAX_DEPTH)
    with pytest.raises(UsageError, match=TOO_DEEP):
        parse_json(nested(MAX_DEPTH + 1), "f")
    assert list(parse_toml("a." * (MAX_DEPTH - 1) + "a = 1", Path("f"))) == ["a"]
    with pytest.raises(UsageError, match=TOO_DEEP):
        parse_toml("a." * MAX_DEPTH + "a = 1", Path("f"))


DEEP_TOML = {
    "lists": f"targets = {nested(5000)}",
    "lists that the parser manages": f"targets = {nested(150)}",
    "inline tables": "targets = " + "{a = " * 5000 + "1" + "}" * 5000,
    "a dotted key": "targets" + ".a" * 5000 + " = 1",
    "a quoted key": "targets = {a" + ' . "a"' * 5000 + " = 1}",
    "a header": "[a" + ".a" * 5000 + "]",
}


@pytest.mark.parametrize("form", DEEP_TOML)
def test_deep_settings(project, refusal, form):
    project.write("pyproject.toml", f"[tool.mlcompat]\n{DEEP_TOML[form]}\n")
    assert f"pyproject.toml {TOO_DEEP}" in refusal("cases")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tool = "mlcompat"', "`tool` is not a table"),
        ("[tool.mlcompat]\ntimeout = " + "9" * 5000, "a number with too many digits"),
        ("[tool.mlcompat]\ncache-size = " + "9" * 400, "cache-size must be a size"),
    ],
    ids=["tool", "timeout", "cache-size"],
)
def test_odd_settings(project, refusal, text, message):
    project.write("pyproject.toml", text)
    assert message in refusal("cases")


def test_a_deep_record(project, refusal):
    project.case("deep", "def test_it():\n    assert 1", DEEP_TOML["lists"])
    assert f"test_deep.toml {TOO_DEEP}" in refusal("cases")


def test_a_deep_script_block(project):
    project.write("s.py", f"# /// script\n# {DEEP_TOML['lists']}\n# ///\nassert 1\n")
    done = project.cli("bisect", "s.py", "--package=tiny", "--from=1.0", "--to=2.0")
    assert done.returncode == 2
    assert f"s.py {TOO_DEEP}" in done.stderr


def test_deep_settings_of_uv(project, monkeypatch):
    monkeypatch.setenv("UV_CONFIG_FILE", str(project.write("uv.toml", DEEP_TOML["lists"])))
    done = project.cli("cases", "--target=torch==latest")
    assert done.returncode == 2
    assert f"uv.toml {TOO_DEEP}" in done.stderr


def test_a_deep_cache_entry_is_a_missing_one(tmp_path):
    assert read_cached(write(tmp_path / "entry", nested(100_000).encode())) is None


@pytest.mark.parametrize("command", [["report"], ["record", "--results"]])
@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        ("", "x", "r.jsonl:1: this line is over the limit of 1 MiB"),
        ("", "\0", "r.jsonl:1: this line is over the limit of 1 MiB"),
        ("", " ", "r.jsonl:1: this line is over the limit of 1 MiB"),
        (RESULT, " ", "r.jsonl:1: this line is over the limit of 1 MiB"),
        ("", "\n", "the blank lines up to here are over the limit of 1 MiB"),
    ],
    ids=["letters", "NULs", "blanks", "blanks after a result", "line ends"],
)
def test_endless_results(refusal, command, start, filler, message):
    path = write(Path("r.jsonl"), (start + filler * 5 * MAX_LINE).encode())
    assert message in refusal(*command, path)


def test_a_deep_last_result_is_not_taken_for_a_cut(refusal):
    path = write(Path("r.jsonl"), f'{{"run": {nested(100_000)}}}'.encode())
    assert f"r.jsonl:1 {TOO_DEEP}" in refusal("report", path)


def test_results_within_the_limits_are_read(tmp_path):
    blank = " " * (MAX_LINE - 1)
    lines = [blank, RESULT.ljust(MAX_LINE), blank, RESULT, "\0" * 4096]
    warnings = []
    results = list(read_results(write(tmp_path / "r.jsonl", "\n".join(lines).encode()), warnings.append))
    assert ([result.test for result in results], warnings) == (["test_a", "test_a"], [])


@pytest.mark.parametrize("filler", [b"x", b"\0", b" ", "x".encode("utf-16-le")])
def test_a_log_with_an_endless_line_is_refused_before_its_end(filler):
    stream = io.BytesIO(filler * 5 * logs.MAX_LINE)
    with pytest.raises(UsageError, match="a line over the limit of 8 MiB"):
        list(logs.blocks(stream))
    assert stream.read(1)


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_long_lines_within_the_limit_are_read(end):
    log = (b" " * logs.MAX_LINE + end) * 2 + b"last"
    assert list(logs.blocks(io.BytesIO(log)))[-1].endswith("last")


def test_an_error_is_found_after_a_long_run_of_blanks(project):
    done = project.cli("explain", stdin=" " * 110_000 + "x\n" + CUBLAS)
    assert (done.returncode, "cublas_init" in done.stdout) == (0, True)


SOUND = "def test_it():\n    assert 1"
BROKEN_CASES = {
    "syntax error": lambda project: project.case("mine", "def test_it(:"),
    "no test": lambda project: project.case("mine", ""),
    "no record": lambda project: project.case("mine", SOUND).unlink(),
    "broken record": lambda project: project.case("mine", SOUND, "cause = "),
    "deep record": lambda project: project.case("mine", SOUND, DEEP_TOML["lists"]),
    "deep source": lambda project: project.case("mine", "x = " + "-" * 100_000 + "1"),
    "scaffold": lambda project: project.cli("new", "mine", "--package=tiny"),
}


@pytest.mark.parametrize("fault", BROKEN_CASES)
def test_explain_names_a_broken_case_and_goes_on(project, fault):
    BROKEN_CASES[fault](project)
    report = f'[[reported]]\ntests = ["test_it"]\nsource = "a test"\nsignature = "{CUBLAS.strip()}"\n'
    project.case("sound", SOUND, report)
    done = project.cli("explain", "--json", stdin=CUBLAS)
    assert done.returncode == 0
    assert {match["name"] for match in json.loads(done.stdout)} >= {"cublas_init", "sound"}
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("warning: the case mine ")
    assert "test_mine." in warning


def test_explain_reads_a_suite_whose_tests_name_no_package(project):
    signature = f'signature = "{CUBLAS.strip()}"\n'
    row = f'[[measured]]\ntests = ["test_it"]\ntargets = ["tiny==1.0"]\noutcome = "error"\n{signature}'
    project.case("suite", SOUND, f"suite = true\n{row}", package="")
    done = project.cli("explain", "--json", stdin=CUBLAS)
    assert "suite" in [match["name"] for match in json.loads(done.stdout)]
