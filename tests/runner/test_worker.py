"""What a call does to its process costs that call alone."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mlcompat.envs import python_search
from mlcompat.envs.target_specs import parse_target
from mlcompat.worker import wire

FAULTS = """
import ctypes, faulthandler, os, signal, subprocess, sys, time
import tiny

def segfault():
    print("before the fall")
    ctypes.string_at(0)

def with_a_handler_that_crashes(first, handler):
    print("before the fall")
    faulthandler.disable()
    signal.signal(first, handler)
    faulthandler.enable(2)
    os.kill(os.getpid(), first)
    time.sleep(600)

def segfault_then_abort():
    with_a_handler_that_crashes(signal.SIGSEGV, lambda *_: os.abort())

def abort_then_segfault():
    with_a_handler_that_crashes(signal.SIGABRT, lambda *_: ctypes.string_at(0))

def abort():
    print("before the fall")
    os.abort()

def leave():
    print("before the fall")
    os._exit(0)

def hang():
    print("before the fall")
    time.sleep(600)

def flood():
    print("first")
    for _ in range(3000):
        os.write(1, b"\\xff" * 65536)
    print("last")

def daemons():
    sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
    return [subprocess.Popen(sleep, start_new_session=own).pid for own in (False, True)]

def spoil():
    seen, tiny.spoilt = hasattr(tiny, "spoilt"), True
    return seen

def kill_worker():
    os.kill(os.getppid(), 9)
    time.sleep(600)

def facts():
    return os.getppid(),
"""


@pytest.fixture
def call(project, runner):
    path = project.write("faults.py", FAULTS)
    return lambda function, **options: runner.call(parse_target("tiny==1.0"), path, function, **options)


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("function", "kind", "signature"),
    [
        ("segfault", "crash", "SIGSEGV in segfault"),
        ("segfault_then_abort", "crash", "SIGSEGV in segfault_then_abort"),
        ("abort_then_segfault", "crash", "SIGABRT in abort_then_segfault"),
        ("abort", "crash", "SIGABRT in abort"),
        ("leave", "crash", "exit status 0 in leave"),
        ("hang", "timeout", "timed out in hang"),
    ],
)
def test_a_fault_is_that_calls_outcome(call, function, kind, signature, fresh):
    worker = call("facts").value[0]
    outcome = call(function, fresh=fresh, timeout=4 if function == "hang" else None)
    assert outcome.result == (kind, signature)
    assert "before the fall" in outcome.output
    assert call("facts").value[0] == worker


def test_a_crash_as_an_errors_objects_are_freed_is_that_tests_crash(project, runner):
    code = """
        import os

        class Writer:
            def __del__(self):
                os.abort()

        def test_save():
            writer = Writer()
            raise OSError("the write failed")
    """
    path = project.case("freed", code).with_suffix(".py")
    assert runner.call(parse_target("tiny==1.0"), path, "test_save").signature == "SIGABRT in test_save"
    assert project.pytest("--target=tiny==1.0").rows[0]["signature"] == "SIGABRT in test_save"


def test_a_flood_is_cut_to_its_two_ends(call):
    outcome = call("flood")
    assert outcome.kind == "pass"
    assert outcome.output.startswith("first")
    assert outcome.output.endswith("last\n")
    assert len(outcome.output) < 70_000


def test_grandchildren_are_ended(call):
    outcome = call("daemons")
    assert len(outcome.value) == 2
    assert all(map(gone, outcome.value))


def test_a_changed_global_does_not_reach_the_next_call(call):
    assert [call("spoil").value, call("spoil").value] == [False, False]


def test_a_dead_worker_is_replaced_and_blames_no_framework(call):
    assert call("kill_worker").kind == "unavailable"
    assert call("facts").kind == "pass"


def test_a_crash_on_import_is_the_calls_crash(project, runner, index):
    index.publish("fragile", "1.0", "import ctypes; ctypes.string_at(0)")
    path = project.write("use.py", "import fragile\ndef run(): pass")
    assert runner.call(parse_target("fragile==1.0"), path, "run").result == ("crash", "SIGSEGV in import")


def test_a_hang_that_only_a_fork_has_is_not_the_releases(project, runner, index):
    code = (
        "import threading\n"
        "lock = threading.Lock()\n"
        "lock.acquire()\n"
        "wanted = threading.Event()\n"
        "threading.Thread(target=lambda: (wanted.wait(), lock.release()), daemon=True).start()\n"
        "def use():\n"
        "    wanted.set()\n"
        "    return lock.acquire()\n"
    )
    index.publish("threaded", "1.0", code)
    assert runner.call(parse_target("threaded==1.0"), "threaded", "use", timeout=3).value is True
    project.case("uses", "import threaded\ndef test_it():\n    assert threaded.use()", package="threaded")
    project.write("pyproject.toml", "[tool.mlcompat]\ntimeout = 4")
    assert "1 passed" in project.cli("run", "mlcompat_cases", "--target=threaded==1.0").stdout


def test_the_worker_runs_on_python_38(project, runner, index):
    if not python_search.installed("3.8"):
        pytest.skip("Python 3.8 is not installed")
    index.publish("antique", "1.0", python="<3.9")
    path = project.write("use.py", "import sys\ndef run(x):\n    assert sys.version_info[:2] != (3, 8), x")
    outcome = runner.call(parse_target("antique==1.0"), path, "run", [{"键": (1.5, b"x")}])
    assert outcome.result == ("wrong", "assert sys.version_info[:2] != (3, 8)")
    assert "{'键': (1.5, b'x')}" in outcome.detail


def test_whose_failure_it_is(project, index):
    index.publish(
        "strict", "1.0", "def check():\n    assert False, 'inside'\ndef refuse():\n    raise KeyError('no')"
    )
    code = """
        import pytest, strict

        def test_framework_asserts():
            strict.check()

        def test_own_check():
            assert (
                strict.VERSION == (9,)
            ), "with a message"

        def test_did_not_raise():
            with pytest.raises(KeyError):
                pass

        def test_other_message():
            with pytest.raises(KeyError, match="yes"):
                strict.refuse()

        def test_contract():
            with pytest.raises(KeyError, match="no"):
                strict.refuse()

        def test_typo():
            stirct.check()

        def test_missing_package():
            import absent_package

        def test_returns():
            return strict.VERSION == (9,)

        @pytest.mark.parametrize("a, b", [(1, "x"), (2, None)])
        def test_fixtures(a, b, tmp_path, monkeypatch):
            monkeypatch.setattr(strict, "VERSION", a)
            assert strict.VERSION == a and list(tmp_path.iterdir()) == []
    """
    project.case("whose", code, package="strict")
    rows = {row["test"].partition("::test_")[2]: row for row in project.pytest("--target=strict==1.0").rows}
    assert {name: (row["outcome"], row["signature"]) for name, row in rows.items()} == {
        "framework_asserts": ("error", "AssertionError: inside"),
        "own_check": ("wrong", "assert strict.VERSION == (9,)"),
        "did_not_raise": ("wrong", "did not raise"),
        "other_message": ("error", "KeyError: 'no'"),
        "contract": ("pass", None),
        "typo": ("unavailable", None),
        "missing_package": ("unavailable", None),
        "returns": ("unavailable", None),
        "fixtures[1-x]": ("pass", None),
        "fixtures[2-None]": ("pass", None),
    }
    assert rows["contract"]["raised"] == ["KeyError: 'no'"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("workers", [0, 2])
def test_an_interrupt_leaves_no_process(project, how, workers):
    code = """
        import os, subprocess, time

        def test_hang():
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            open(__file__ + ".started", "w").close()
            time.sleep(600)
    """
    project.case("hang", code)
    # A job that a shell started in the background inherits a SIGINT that is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = project.start(
        "run", "mlcompat_cases", "--target", "tiny==1.0", f"-n{workers}", start_new_session=True
    )
    signal.signal(signal.SIGINT, inherited)
    wait_for(Path("mlcompat_cases/test_hang.py.started").exists)
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    assert len(family) >= 3
    os.killpg(process.pid, how)
    assert process.wait(120) != 0
    wait_for(lambda: all(map(gone, family)))


def test_xdist_groups_by_target_and_keeps_the_bound_on_workers(project):
    code = """
        import os, time, pytest, tiny

        @pytest.mark.parametrize("n", [1, 2, 3])
        def test_alone(n):
            log = os.path.join(os.path.dirname(__file__), "workers.log")
            with open(log, "a") as file:
                print(tiny.__version__, os.getppid(), file=file)
            time.sleep(0.1)
            others = {int(line.split()[1]) for line in open(log)} - {os.getppid()}
            assert not any(os.path.exists(f"/proc/{pid}") for pid in others)
    """
    project.case("alone", code)
    project.write("pyproject.toml", "[tool.mlcompat]\nmax-workers = 1")
    done = project.pytest("-n2", *(f"--target=tiny=={n}.0" for n in (1, 2, 3, 4)))
    assert (done.returncode, len(done.rows)) == (0, 12), done.output
    assert len(set((project.root / "mlcompat_cases/workers.log").read_text().splitlines())) == 4


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
TREES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(LEAVES, inner),
    max_leaves=10,
)


@given(TREES)
def test_plain_values_cross_unchanged(tree):
    assert repr(wire.loads(wire.dumps(tree))) == repr(tree)


@given(
    arrays.arrays(
        st.sampled_from(["bool", "int8", "uint64", "float16", "complex64"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays_cross_bit_for_bit(array):
    crossed = wire.loads(wire.dumps(array.T))
    assert (crossed.dtype, crossed.shape, crossed.tobytes()) == (
        array.dtype,
        array.T.shape,
        array.T.tobytes(),
    )


def test_objects_do_not_cross():
    with pytest.raises(TypeError, match="cannot cross"):
        wire.dumps(np.array([object()]))
