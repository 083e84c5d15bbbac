"""What a program prints beside its failure is no part of the signature."""

import json

import pytest

from mlcompat.model.signature import NOWHERE, error_signature
from mlcompat.runner.replies import reply_outcome

#: Each release makes another noise, as it starts and as it ends.
NOISY = """
import atexit, logging, sys, warnings

class Leak:
    def __del__(self):
        raise OSError("left open")

def noise():
    if VERSION == (3,):
        sys.stderr.write("\\rLoading:  50%|#####     | 1/2 [00:00<00:00, 9.1it/s]")
    elif VERSION == (4,):
        warnings.warn_explicit("it is slow", UserWarning, __file__, 2)
    elif VERSION == (5,):
        Leak()
        print("ERROR no_card was found")
    elif VERSION == (6,):
        try:
            import accelerator
        except ImportError:
            logging.exception("falling back")

noise()
atexit.register(noise)
"""


@pytest.fixture(scope="module", autouse=True)
def _published(index):
    for version in "123456":
        index.publish("noisy", version, NOISY)


def probes(project, code, *subject):
    project.write("repro.py", f"import sys, noisy\nV = noisy.VERSION[0]\n{code}")
    done = project.cli("bisect", "--json", "--package=noisy", "--from=1", "--all", *subject)
    found = sorted(json.loads(done.stdout)["probes"], key=lambda probe: probe["version"])
    return [probe["signature"] or probe["outcome"] for probe in found]


SCRIPT, COMMAND, SHELL = ["repro.py"], ["--", "python", "repro.py"], ["--", "sh", "-c", "python repro.py"]


@pytest.mark.parametrize(
    ("code", "subject", "signature"),
    [
        ("sys.exit(V > 1)", SCRIPT, "exit status 1"),
        ("sys.exit(V > 1)", COMMAND, "exit status 1"),
        ("sys.exit(V > 1 and f'off by {V}')", SCRIPT, "exit status 1: off by N"),
        ("if V > 1: raise KeyError('k')", SHELL, "KeyError: 'k'"),
        ("assert V == 1, V", COMMAND, "assert V == 1, V"),
        ("try:\n    {1: 1}[min(V, 2)]\nexcept KeyError:\n    sys.exit(1)", SCRIPT, "KeyError: 2"),
    ],
)
@pytest.mark.slow
def test_one_failure_has_one_signature(project, code, subject, signature):
    assert probes(project, code, *subject) == ["pass", *[signature] * 5]


def test_a_child_that_failed_without_harm_is_not_the_failure(project):
    code = "import subprocess\nsubprocess.run([sys.executable, '-c', '1 / 0'])\nsys.exit(V > 1)"
    assert set(probes(project, code, *COMMAND)) == {"pass", "exit status 1"}


@pytest.mark.parametrize("runner", ["python -m unittest repro", "python -m pytest repro.py"])
def test_a_test_runner_that_ran_nothing_is_not_good(project, runner):
    code = "import unittest\nclass T(unittest.TestCase):\n    @unittest.skipIf(V == 2, 'no')\n"
    code += "    def test_it(self):\n        assert V < 2"
    found = probes(project, code, "--with=pytest", "--", "sh", "-c", runner)
    assert (found[:2], len(set(found[2:]))) == (["pass", "unsupported"], 1)


def test_the_error_of_a_subprocess_is_not_one_that_it_survived():
    survived = (
        'Exception ignored in: <f>\nTraceback (most recent call last):\n  File "x"\nOSError: left open\n'
    )
    reply = {"kind": "error", "type": "CalledProcessError", "message": "status 1", "traceback": ""}
    outcome = reply_outcome({**reply, "printed": f"KeyError: 'k'\n{survived}"}, NOWHERE, None)
    assert outcome.signature == "CalledProcessError: status 1 < KeyError: 'k'"


def test_a_message_that_quotes_progress_bars():
    bars = "\rShards:   0%|  | 0/2 [00:00<?, ?it/s]\rShards:  50%|# | 1/2 [00:03<00:03,  3.1s/it]"
    bars += "\r7it [00:01, 5.2it/s]"
    assert error_signature("OSError", f"it said: {bars}\nbad file") == "OSError: it said: bad file"
