"""The whole command, on a toy runtime whose releases have planted faults."""

import json
import pickle

import numpy
import pytest
from model_files import LFS, legacy_torch, onnx, write
from toy_runtime import toy_index

from mlcompat.cli import main
from mlcompat.testing import assert_survives


@pytest.fixture(scope="module")
def index():
    index = toy_index()
    yield index
    index.close()


@pytest.fixture
def model(project):
    return write(project.root / "模型 a" / "m.onnx", onnx())


def check(project, path, old, new, *more):
    done = project.cli(
        "check", path, f"--from=onnxruntime=={old}", f"--to=onnxruntime=={new}", "--json", *more
    )
    report = json.loads(done.stdout)
    return done.returncode, report["verdict"], report


def test_same_and_the_files_are_untouched(project, model):
    assert check(project, model, "1.0", "2.0")[:2] == (0, "same")
    assert (model.read_bytes(), list(model.parent.iterdir())) == (onnx(), [model])


@pytest.mark.parametrize(("old", "new", "change"), [("1.0", "4.0", "broke"), ("4.0", "1.0", "fixed")])
def test_other_numbers_differ_and_are_bisected(project, model, old, new, change):
    status, verdict, report = check(project, model, old, new, "--bisect")
    assert (status, verdict, report["findings"][0]["title"]) == (1, "differs", "outputs differ")
    (boundary,) = report["bisect"]["boundaries"]
    assert (boundary["before"], boundary["after"], boundary["change"]) == ("2.0", "3.0", change)


def test_given_inputs_are_the_ones_that_run(project, model):
    numpy.savez("in.npz", x=numpy.full((1, 64), 9, "float32"))
    assert check(project, model, "2.0", "3.0", "--inputs=in.npz")[:2] == (0, "same")


def test_a_crash_fails_but_on_the_baseline_it_is_unknown(project, model):
    status, verdict, report = check(project, model, "4.0", "5.0")
    assert (status, verdict) == (1, "fails")
    assert report["findings"][0]["details"] == ["crash: SIGABRT in onnxruntime.InferenceSession"]
    assert check(project, model, "5.0", "4.0")[:2] == (3, "unknown")


def test_noise_is_not_taken_for_a_difference(project, model):
    status, verdict, report = check(project, model.rename(model.with_name("noisy.onnx")), "1.0", "2.0")
    assert (status, verdict) == (3, "unknown")
    assert [finding["type"] for finding in report["findings"]] == ["blocked", "noise"]


@pytest.mark.parametrize(
    ("name", "new", "verdict", "title"),
    [
        ("coin", "2.0", "unknown", "no outputs could be compared"),
        ("rare", "2.0", "unknown", "outputs differ, but not in every run"),
        ("seeded", "1.0", "same", "some outputs vary between runs of the baseline"),
        ("flaky", "3.0", "unknown", "running it fails in some runs of the baseline, onnxruntime==1.0"),
    ],
)
def test_a_release_is_not_blamed_for_chance(project, model, name, new, verdict, title):
    report = check(project, model.rename(model.with_stem(name)), "1.0", new)[2]
    assert (report["verdict"], report["findings"][0]["title"]) == (verdict, title)


def test_a_broken_case_of_the_users_does_not_stop_a_check(project, model):
    project.case("halfway", "def test_it(:")
    done = project.cli("check", model, "--from=onnxruntime==4.0", "--to=onnxruntime==5.0", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "fails")
    assert done.stderr.count("the case halfway was left out") == 1


def test_damaged_files_are_not_loaded(project, model):
    status, verdict, report = check(project, write(model, LFS), "1.0", "2.0")
    assert (status, verdict, report["findings"][0]["type"]) == (3, "unknown", "damage")


def test_a_target_that_cannot_be_built_is_unknown(project, model):
    assert check(project, model, "1.0", "2.0", "--with=numpy>9")[:2] == (3, "unknown")


BOTH = ["--from=onnxruntime==1.0", "--to=onnxruntime==2.0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (BOTH[:1], "Give both --from and --to"),
        ([*BOTH, "--to=onnxruntime==3.0"], "--to takes one value"),
        ([*BOTH, "--from=onnxruntime==3.0"], "--from takes one value"),
        ([*BOTH, "--inputs=other.npz", "--inputs=in.npz"], "--inputs takes one value"),
        ([*BOTH, "--text=other.txt", "--text=texts.txt"], "--text takes one value"),
        ([*BOTH, "--timeout=1", "--timeout=2"], "--timeout takes one value"),
        ([*BOTH, "--index-url=.", "--index-url=.."], "--index-url takes one value"),
        (["--bisect"], "need releases to compare"),
        ([BOTH[0], "--to=numpy==1.0"], "has no onnxruntime to load it"),
        ([BOTH[0], "--to=onnxruntime==1.0", "--bisect"], "differ in the release of one package"),
        ([*BOTH, "--text=texts.txt"], "Leave out --text"),
        ([*BOTH, "--inputs=in.npz"], "has y, but the model takes x"),
    ],
)
def test_wrong_use(project, model, arguments, message):
    project.write("texts.txt", "a text")
    numpy.savez("in.npz", y=numpy.ones(1))
    done = project.cli("check", model, *arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_pickle_is_refused_before_anything_is_installed(project):
    path = write(project.root / "m.pt", legacy_torch(value=pickle.loads))
    done = project.cli("check", path, "--from=torch==2.5.1", "--to=torch==2.6.0")
    assert done.returncode == 2 and "refers to pickle.loads" in done.stderr and "add --trust" in done.stderr


def test_the_pytest_helper(model):
    assert_survives(model, old="onnxruntime==1.0", new="onnxruntime==2.0")
    with pytest.raises(AssertionError, match="output 0: 128 of 128 elements, by up to 1"):
        assert_survives(model, old="onnxruntime==2.0", new="onnxruntime==3.0")
    with pytest.raises(AssertionError, match="unknown: "):
        assert_survives(model, old="onnxruntime==5.0", new="onnxruntime==4.0")
    assert_survives(model, old="onnxruntime==2.0", new="onnxruntime==3.0", atol=1.5)
    pickled = write(model.with_name("my--trust.pt"), legacy_torch(value=pickle.loads))
    with pytest.raises(AssertionError, match=r"(?s)my--trust\.pt could run code.* add trust=True"):
        assert_survives(pickled, old="torch==2.5.1", new="torch==2.6.0")
    with pytest.raises(AssertionError, match="There is no"):
        assert_survives("typo.onnx", old="onnxruntime==1.0", new="onnxruntime==2.0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--atol=nan"], "--atol takes a number that is 0 or more"),
        (["--rtol=-1"], "--rtol takes a number that is 0 or more"),
        (["--loader=load"], "takes MODULE:FUNCTION"),
        (["--loader="], "--loader is empty"),
        (["--loader=absent.py:load"], "there is no file absent.py"),
        (["--against=m.onnx", "--bisect"], "Leave out --bisect or --against"),
        (["--against=m.onnx", "--recursive"], "--against is for one model"),
        (["--image=absent.png"], "There is no file absent.png"),
        (["--audio=notes.txt"], "is not a WAV file"),
        (["--accept=notes.txt"], "not valid TOML"),
        (["--html=."], "is a folder"),
        (["--text=notes.txt", "--markdown=notes.txt"], "would be overwritten"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_installed(project, model, capsys, arguments, message):
    project.write("notes.txt", "some notes")
    assert main(["check", str(model), "--from=absent==1.0", "--to=absent==2.0", *arguments]) == 2
    assert message in capsys.readouterr().err
