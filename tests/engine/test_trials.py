"""The one way to run a subject. The target is this Python, so nothing is built."""

from dataclasses import replace

import pytest

from mlcompat.engine.sameness import Sameness
from mlcompat.engine.subject import Subject, Suite
from mlcompat.engine.trials import Flaky, Trials
from mlcompat.engine.workplace import Workplace
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.runner.runner import Runner
from mlcompat.runner.suites import SuiteCall
from mlcompat.support.errors import BuildError
from mlcompat.support.settings import Settings

PASS, FAIL = Outcome(Kind.PASS), Outcome(Kind.ERROR, "ValueError: no")


class Scripted(Subject):
    """Gives these runs or errors in turn, and notes which tests it was asked for."""

    def __init__(self, *results):
        self.results, self.asked = list(results), []

    def run(self, target, runner, only):
        self.asked.append(only)
        result = self.results.pop(0)
        if isinstance(result, Exception):
            raise result
        return Run.of(result) if isinstance(result, Outcome) else result


@pytest.fixture(scope="module")
def target():
    return parse_target("current")


@pytest.fixture
def trials(tmp_path):
    with Runner(Settings(cache=tmp_path / "cache"), lambda line: None) as runner:
        yield Trials(runner)


def steady(trials, subject, target, times):
    return trials.steady(subject, target, times, Run.outcome_of, Sameness())


def test_an_error_of_mlcompats_own_is_no_failure(trials, target):
    outcome = trials.run(Scripted(BuildError("no index")), target).outcome_of()
    assert (outcome.kind, outcome.detail) == (Kind.UNAVAILABLE, "no index")
    with pytest.raises(BuildError):
        trials.run_or_raise(Scripted(BuildError("no index")), target)


@pytest.mark.parametrize(
    "facts", [{"shadows": ["tiny/__init__.py"]}, {"strangers": "It used another Python"}]
)
def test_a_run_that_did_not_use_the_target_judges_nothing(trials, target, facts):
    run = trials.run(Scripted(Run({"test_a": PASS}, **facts)), target)
    assert run.outcome_of("test_a").kind == Kind.UNAVAILABLE


def test_a_failure_knows_which_versions_it_may_name(trials, target):
    assert trials.run(Scripted(FAIL), target).outcome_of().versions["pytest"] == pytest.__version__


def test_earlier_runs_count_where_they_hold_the_test(trials, target):
    subject = Scripted(*[PASS] * 4)
    trials.runs(subject, target)
    trials.runs(subject, target, 2, holding=["a"], only=["a", "b"])
    assert len(trials.runs(subject, target, 2, holding=["b"])) == 2
    trials.runs(subject, target, 2)
    assert (subject.asked, trials.count) == ([None, ["a", "b"], None], 3)


def test_runs_that_disagree_stop_at_once(trials, target):
    subject = Scripted(FAIL, FAIL, PASS, PASS)
    with pytest.raises(Flaky) as flaky:
        steady(trials, subject, target, 4)
    assert (list(flaky.value.outcomes), len(subject.results)) == ([FAIL, FAIL, PASS], 1)


def test_a_run_that_could_not_be_judged_is_no_repeat(trials, target):
    assert steady(trials, Scripted(FAIL, Outcome(Kind.UNAVAILABLE)), target, 2).kind == Kind.UNAVAILABLE
    assert steady(trials, Scripted(FAIL, replace(FAIL)), target, 2) == FAIL


def test_each_run_in_a_workplace_starts_from_the_same_files(trials, target, tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (root / "data.txt").write_text("kept")
    test = "import os\ndef test_it():\n    assert open('data.txt').read() == 'kept'\n"
    (root / "test_it.py").write_text(test + "    open('data.txt', 'w').close()\n    os.mkdir('out')\n")
    workplace = Workplace([root], trials.runner)
    suite = Suite(SuiteCall(workplace.of(root), workplace.of(root), []), workplace)
    assert [run.outcome_of("test_it.py::test_it").kind for run in trials.runs(suite, target, 2)] == [
        "pass"
    ] * 2
    assert sorted(path.name for path in root.iterdir()) == ["data.txt", "test_it.py"]


def test_a_library_that_the_machine_lacks_is_no_failure(trials, target, tmp_path):
    (tmp_path / "test_it.py").write_text("import ctypes\ndef test_it():\n    ctypes.CDLL('libabsent.so.1')")
    outcome = trials.run(Suite(SuiteCall(tmp_path, tmp_path, ["test_it.py"])), target).outcome_of(
        "test_it.py::test_it"
    )
    assert (outcome.kind, "Install the system package" in outcome.detail) == (Kind.UNAVAILABLE, True)


def test_a_test_that_was_not_collected_has_the_outcome_of_what_holds_it():
    run = Run({"tests/a b/test_a.py": FAIL})
    assert run.outcome_of("tests/a b/test_a.py::Class::test_it[x/y::z]") == FAIL
    assert run.outcome_of("tests/a b/test_ab.py::test_it").kind == Kind.UNSUPPORTED
