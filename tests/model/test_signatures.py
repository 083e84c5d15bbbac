"""Two failures have two signatures, and one failure has one."""

import math

import numpy as np
import pytest

from mlcompat.model import signature_v1
from mlcompat.model.failed_checks import failed_check
from mlcompat.model.signature import Surroundings, error_signature
from mlcompat.worker.mismatch import worst_class


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cannot open /tmp/a/b.pt.", "cannot open /home/x/c.pt."),
        ("no file '/my files/模型.pt'", r"no file 'C:\Users\x\m.pt'"),
        ("object at 0x7f0012345678", "object at 0x55aa00112233"),
        ("bad (at ../op.cc:35)", "bad (at /paddle/op.cc:41)"),
        ('failed at "../aten/Op.cpp":35', 'failed at "/pytorch/aten/Op.cpp":41'),
        ("[enforce fail at inline_container.cc:424]", "[enforce fail at inline_container.cc:626]"),
        ("\x1b[1mbold\x1b[0m", "bold"),
        ('In user code:\n\n    File "a.py", line 3, in f\n\tg()\n\n    TypeError: no', "TypeError: no"),
        ("module tmpa1b2_c3d is odd", "module tmp9zzzzzzz is odd"),
        ("job 123e4567-e89b-12d3-a456-426614174000", "job 00000000-0000-4000-8000-00000000000a"),
        ("but 3197437056 found", "but 3214214272 found"),
        ("worker (pid 4711) died at 2025-01-02 03:04:05", "worker (pid 12) died at 2026-11-12T13:14:15.5"),
    ],
)
def test_what_varies_between_runs_is_masked(one, other):
    assert error_signature("E", one) == error_signature("E", other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("shape [1, 3]", "shape [2, 3]"),
        ("read/write", "read/seek"),
        ("Node '/encoder/Conv' is odd", "Node '/decoder/Gemm' is odd"),
        ("node /layer.0/MatMul is odd", "node /layer.1/MatMul is odd"),
        ("no key '/model/head.weight'", "no key '/model/head.bias'"),
        ("no file /work dir/config.json", "no file /work dir/model.bin"),
        ("operand 118", "operand 60"),
        ("variable tmp_0_grad_", "variable tmp_1_grad_"),
    ],
)
def test_what_tells_failures_apart_is_kept(one, other):
    around = Surroundings(work=("/work dir",))
    assert error_signature("E", one, around) != error_signature("E", other, around)


def test_the_old_rule_stays_as_it_was():
    message = "Node '/encoder/Conv' in /x y/m.onnx at 0x7f0012345678, line 3, is 3197437056 (at ../op.cc:35)"
    expected = "E: Node '<path>' in <path> at <address>, line <n>, is 3197437056"
    assert signature_v1.error_signature("E", message, ["/x y"]) == expected


@pytest.mark.parametrize(
    ("actual", "expected", "name"),
    [
        (np.array([1.0, 2.001]), np.array([1.0, 2.0]), "slight"),
        (np.array([1.0, 3.0]), np.array([1.0, 2.0]), "gross"),
        (np.array([1.0, np.nan]), np.array([1.0, 2.0]), "not finite"),
        (np.full(2, np.nan), np.full(2, np.nan), "not finite"),
        (np.zeros((2, 1)), np.zeros((1, 2)), "shape"),
        (np.zeros(2, "float16"), np.zeros(2), "dtype"),
        (np.array([0.0, 1e-6]), 0, "slight"),
        ([[1.0], [math.inf]], [[1.0], [2.0]], "not finite"),
        ({"a": [0.5], "b": "text"}, {"a": [0.501], "b": "other"}, "slight"),
        (1.0, pytest.approx(2.0), "gross"),
        ([1, 2], [1, 3], ""),
        ("a", "b", ""),
    ],
)
def test_the_class_of_a_mismatch(actual, expected, name):
    assert worst_class([(actual, expected)]) == name


def test_a_known_slight_error_excuses_no_other(project, index):
    for version, value in (("1", "1.001"), ("2", "1.002"), ("3", "float('nan')"), ("4", "9.0")):
        index.publish("drift", version, f"def one(): return {value}")
    code = """
        import math, pytest, drift

        def test_approx():
            assert [drift.one()] == pytest.approx([1.0])

        def test_close():
            assert math.isclose(drift.one(), 1.0)

        def test_error():
            assert abs(drift.one() - 1.0) < 1e-9
    """
    project.case("drift", code, package="drift")
    project.cli("record", "drift", "--target=drift==1")
    rows = project.pytest(*(f"--target=drift=={n}" for n in "234")).rows
    assert [(row["verdict"], row["signature"].rpartition(" [")[2]) for row in rows] == [
        *[("known", "slight]")] * 3,
        *[("failed", "not finite]")] * 3,
        *[("failed", "gross]")] * 3,
    ]


def test_checks_in_helpers_and_repeated_checks_are_told_apart(project):
    project.write("mlcompat_cases/checks.py", "def both(a, b):\n    assert a\n    assert b")
    code = """
        import os, tempfile, pytest, checks, tiny

        @pytest.mark.parametrize("first", [0, 1])
        def test_helper(first):
            checks.both(first, 0)

        @pytest.mark.parametrize("value", [0, 1])
        def test_twice(value):
            assert value == 1
            value += 1
            assert value == 1

        def test_random():
            raise KeyError(os.path.basename(tempfile.mkdtemp(prefix="export_")))
    """
    project.case("apart", code)
    assert [row["signature"] for row in project.pytest("--target=tiny==1.0").rows] == [
        "checks.both(first, 0) > assert a",
        "checks.both(first, 0) > assert b",
        "assert value == 1",
        "assert value == 1 (number 2)",
        "KeyError: 'export_<random>'",
    ]


CHECKS = "def test_it():\n    a, b = f(), g()\n    assert a == 1\n    assert b == 1\n"


def fingerprint(tmp_path, code, line):
    (tmp_path / "case.py").write_text(code)
    return failed_check([(str(tmp_path / "case.py"), line)]).fingerprint


def test_a_fingerprint_outlasts_a_renaming_and_nothing_else(tmp_path):
    original = fingerprint(tmp_path, CHECKS, 3)
    assert (
        fingerprint(tmp_path, "# Why.\n" + CHECKS.replace(" a,", " saved,").replace(" a ", " saved "), 4)
        == original
    )
    assert fingerprint(tmp_path, CHECKS, 4) != original
    assert fingerprint(tmp_path, CHECKS.replace("a, b", "b, a"), 3) != original
    assert fingerprint(tmp_path, CHECKS.replace("f()", "h()"), 3) != original


def test_a_renamed_variable_needs_no_new_measurement(project):
    code = "import tiny\ndef test_add():\n    total = tiny.add(1, 2)\n    assert total == 3\n"
    record = project.case("add", code)
    project.cli("record", "add", "--target=tiny==3.0")
    record.with_suffix(".py").write_text(code.replace("total", "result"))
    assert project.pytest("--target=tiny==3.0").rows[0]["verdict"] == "known"
