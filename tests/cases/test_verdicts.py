"""Each row of the verdict table, through a real pytest run."""

import pluggy
import pytest

ADD = """
import tiny

def test_add():
    assert tiny.add(1, 2) == 3
"""
RAISES = "ValueError: cannot add in <path> at <address>"
WRONG = "assert tiny.add(1, 2) == 3"


def measured(outcome, version, signature=None, device="cpu"):
    line = f"signature = {signature!r}\n" if signature else ""
    return (
        f'[[measured]]\ntests = ["test_add"]\ndevice = "{device}"\noutcome = "{outcome}"\n{line}'
        f'targets = ["tiny=={version}"]\n'
    )


def run(project, record, *versions):
    project.case("add", ADD, record)
    return project.pytest("-rxs", *(f"--target=tiny=={version}" for version in versions))


def test_recorded_results_are_green(project):
    record = measured("pass", "1.0") + measured("error", "2.0", RAISES) + measured("wrong", "3.0", WRONG)
    done = run(project, record, "1.0", "2.0", "3.0")
    assert done.returncode == 0
    assert "1 passed, 2 xfailed" in done.stdout
    assert "Title of add" in done.stdout
    assert [(r["outcome"], r["signature"], r["expected"], r["inferred"]) for r in done.rows] == [
        ("pass", None, True, False),
        ("error", RAISES, True, False),
        ("wrong", WRONG, True, False),
    ]
    assert (
        done.rows[0].items() >= {"schema": 1, "test": "test_add.py::test_add", "target": "tiny==1.0"}.items()
    )
    assert done.rows[0].items() >= {"writer": None, "device": "cpu"}.items()
    assert ["add", "pass", "error", "1", "wrong", "1"] in [line.split() for line in done.stdout.splitlines()]


def test_another_failure_shows_both_signatures(project):
    done = run(project, measured("error", "3.0", RAISES), "3.0")
    assert done.returncode == 1
    assert f"recorded: error: {RAISES}" in done.stdout
    assert f"this run: wrong: {WRONG}" in done.stdout


def test_a_fix_fails_with_a_command_that_updates_the_record(project):
    done = run(project, measured("error", "4.0", RAISES), "4.0")
    assert done.returncode == 1
    assert "Fixed in tiny==4.0" in done.stdout
    command = done.rows[0]["message"].rpartition("Update the record: mlcompat ")[2]
    assert project.cli(*command.split()).returncode == 0
    assert project.pytest("--target=tiny==4.0").returncode == 0


@pytest.mark.parametrize(
    "record", ["", measured("pass", "1.0") + measured("pass", "2.0")], ids=["nothing", "pass"]
)
def test_a_regression_names_the_bisect_command(project, record):
    done = run(project, record, "2.0")
    assert done.returncode == 1
    start = "1.0" if record else "OLDER"
    assert f"mlcompat bisect add::test_add --package=tiny --from={start} --to=2.0" in done.stdout


def test_no_wheel_is_a_skip_and_a_run_of_skips_is_not_green(project, index):
    index.publish("elsewhere", "1.0", tag="cp311-cp311-win_amd64")
    project.case("far", "import elsewhere\ndef test_it():\n    assert elsewhere.VERSION", package="elsewhere")
    done = project.pytest("-rs", "--target=elsewhere==1.0")
    assert "1 skipped" in done.stdout
    assert "has no wheel" in done.stdout
    assert done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED


def test_cuda_without_a_gpu(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.case("add", ADD + "\ndef test_gpu():\n    assert tiny.VERSION", 'cuda = ["test_gpu"]')
    done = project.pytest("-rs", "--target=tiny==1.0")
    assert (done.returncode, [row["outcome"] for row in done.rows]) == (0, ["pass", "unavailable"])
    assert "needs a CUDA GPU" in done.stdout
    refused = project.pytest("--target=tiny==1.0", "--device=cuda")
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--device cuda needs a CUDA GPU" in refused.stderr


def test_a_broken_environment_is_an_error_whatever_the_record_says(project, index):
    index.publish("stranded", "1.0", requires=["nowhere"])
    record = measured("error", "1.0", RAISES).replace("tiny", "stranded")
    project.case("add", ADD.replace("tiny", "stranded"), record, package="stranded")
    done = project.pytest("--target=stranded==1.0")
    assert "1 error" in done.stdout
    assert (done.rows[0]["outcome"], done.rows[0]["expected"], done.returncode) == ("unavailable", False, 1)


def test_an_unmeasured_release_inherits_and_says_so(project):
    done = run(project, measured("error", "1.0", RAISES), "2.0", "4.0")
    assert [(row["verdict"], row["inferred"]) for row in done.rows] == [("known", True), ("failed", True)]
    assert "inferred from tiny==1.0" in done.stdout


def test_between_neighbours_that_disagree_only_their_results_are_accepted(project):
    done = run(project, measured("pass", "0.5") + measured("error", "5.0", RAISES), "1.0", "2.0", "3.0")
    assert [row["verdict"] for row in done.rows] == ["passed", "known", "failed"]


def test_nothing_is_inherited_across_devices(project):
    assert run(project, measured("error", "2.0", RAISES, "cuda"), "2.0").rows[0]["verdict"] == "failed"


def test_a_reported_failure_is_not_an_excuse(project):
    record = '[[reported]]\ntests = ["test_add"]\nsignature = "ValueError: x"\nsource = "report 7"\n'
    record += 'releases = ">=2"'
    done = run(project, record, "1.0", "2.0")
    assert [row["verdict"] for row in done.rows] == ["passed", "failed"]
    assert "not reproduced on tiny==1.0" in done.stdout
    assert "report 7" in done.rows[1]["message"]
    assert "mlcompat record add --target=tiny==2.0" in done.rows[1]["message"]


def test_a_missing_feature_is_shown_and_is_no_bug(project):
    project.case("add", ADD)
    project.case("new", "import tiny\ndef test_it():\n    assert tiny.later()", 'needs = ["tiny.later"]')
    done = project.pytest("--target=tiny==1.0")
    assert (done.returncode, done.rows[1]["outcome"]) == (0, "unsupported")
    assert "no tiny.later" in done.rows[1]["message"]


def test_a_write_step_runs_once_in_the_writer(project):
    code = """
        import os, pytest, tiny

        @pytest.fixture
        def written(tmp_path):
            with open(os.path.join(os.path.dirname(__file__), "writes.log"), "a") as log:
                log.write("x")
            (tmp_path / "file").write_text(tiny.__version__)
            return tmp_path

        def test_read(written):
            assert (written / "file").read_text() == "1.0"
            (written / "file").write_text("spoilt")
    """
    project.case("cross", code, 'writers = ["tiny==1.0"]')
    done = project.pytest("--target=tiny==3.0", "--target=tiny==4.0")
    assert [(row["writer"], row["outcome"]) for row in done.rows] == [("tiny==1.0", "pass")] * 2
    assert (project.root / "mlcompat_cases/writes.log").read_text() == "x"


def test_a_run_in_your_own_interpreter_builds_no_writer(project, monkeypatch, tmp_path):
    monkeypatch.setenv("MLCOMPAT_CACHE", str(tmp_path / "cache"))
    code = """
        import pluggy, pytest

        @pytest.fixture
        def written(tmp_path):
            (tmp_path / "file").write_text(pluggy.__name__)
            return tmp_path

        def test_read(written):
            assert (written / "file").read_text() == "pluggy"
    """
    # Joined to tiny for its date, which picks a Python that the host's pluggy runs on.
    project.case("cross", code, f'writers = ["pluggy=={pluggy.__version__},tiny==1.0"]', package="pluggy")
    (row,) = project.pytest("--target=current").rows
    assert (row["verdict"], list(tmp_path.glob("cache/envs/*"))) == ("skipped", [])
    assert project.cli(*row["message"].partition("Run: mlcompat ")[2].split()).returncode == 0
    assert "1 passed" in project.pytest("--target=current").stdout


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("tiny==9.9.9", "tiny has no release 9.9.9. The nearest are: 2.0, 3.0, 4.0."),
        ("troch==2.6.0", "no package 'troch'. Did you mean torch?"),
        ("oneflow==0.7.0", "oneflow==0.7.0 is a placeholder"),
        ("tiny>=x", "is not a range"),
        ("tiny==9.*", "tiny has no final release in the range ==9.*"),
        ("tiny=1", "is not a target"),
        ("./no/python", "is not a working Python"),
        ("no-1.0-py3-none-any.whl", "There is no wheel"),
    ],
)
def test_a_wrong_target_gets_one_message(project, target, message):
    project.case("add", ADD)
    done = project.pytest(f"--target={target}")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stderr
    assert len(done.output.strip().splitlines()) == 1


def test_a_target_that_no_case_is_for_fails_the_run(project):
    project.case("add", ADD)
    done = project.pytest("--target=tiny==1.0", "--target=pluggy==latest")
    assert done.returncode != 0
    assert "No collected case is for a package in pluggy" in done.stdout


def test_results_never_overwrite_another_kind_of_file(project):
    record = project.case("add", ADD)
    done = project.pytest("--target=tiny==1.0", f"--results={record}")
    assert "would overwrite" in done.stderr
    assert record.read_text().startswith("record_format")
