"""What users stored with earlier releases. A folder of released/ has its commit's name."""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released"
FORMAT_1, FORMAT_2 = RELEASED / "f19752e", RELEASED / "2900ebd" / "project"


@pytest.fixture(params=[FORMAT_1, FORMAT_2], ids=["f19752e", "2900ebd"])
def stored(request):
    return request.param


@pytest.fixture
def project(project, stored):
    shutil.copytree(stored, project.root, dirs_exist_ok=True)
    return project


def verdicts(path):
    rows = map(json.loads, path.read_text().splitlines())
    return {(row["test"], row["target"], row["writer"]): row["verdict"] for row in rows}


def run(project):
    assert project.cli("run", "--results=now.jsonl").returncode == 0
    return verdicts(project.root / "now.jsonl")


def test_its_settings_case_and_record_give_the_same_verdicts_and_no_false_change(project, stored):
    assert run(project) == verdicts(stored / "results.jsonl")
    done = project.cli("report", "now.jsonl", "--baseline=results.jsonl", "--fail-on=broke")
    assert (done.returncode, "Nothing changed" in done.stdout) == (0, True)
    assert project.cli("report", "results.jsonl").returncode == 0


def test_a_skip_that_was_accepted_still_is(project, monkeypatch):
    monkeypatch.setenv("OTHER_MACHINE", "1")
    assert "skipped" in run(project).values()


@pytest.mark.parametrize("stored", [FORMAT_1])
def test_a_row_stays_under_the_old_rule_until_it_is_measured_again(project, stored):
    record = project.root / "own_cases/test_sums.toml"
    project.cli("record", "sums", "--target=tiny==2.0")
    text = record.read_text()
    assert text.startswith("record_format = 2") and 'signature = "AssertionError"\nrule = 1' in text.replace(
        'targets = ["tiny==3.0"]\n', ""
    )
    assert all(line in text for line in ("# Why this matters.", "# Beside the workaround.", "adds one. 原因"))
    assert run(project) == verdicts(stored / "results.jsonl")
    project.cli("record", "sums", *(f"--target=tiny=={n}.0" for n in (1, 3, 4)))
    assert "rule" not in record.read_text() and "'/encoder/Conv'" in record.read_text()
    assert run(project) == verdicts(stored / "results.jsonl")


@pytest.mark.parametrize("stored", [FORMAT_1])
def test_its_environments_are_kept_and_stored_once(project, stored):
    for suffix in (".py", ".toml"):
        shutil.copy(f"own_cases/test_sums{suffix}", f"own_cases/test_twin{suffix}")
    project.cli("record", "sums::test_contract", "twin::test_contract", "--target=tiny==1.0")
    shared = (project.root / "own_cases/environments.toml").read_text()
    assert [shared.count(f'target = "tiny=={n}.0"') for n in (1, 2, 3, 4)] == [1, 1, 1, 1]
    assert shared.split('lock = "')[2][:16] in (stored / "own_cases/test_sums.toml").read_text()


@pytest.mark.parametrize("stored", [FORMAT_2])
def test_measuring_again_finds_the_same_rows(project, stored):
    assert project.cli("record", "sums", *(f"--target=tiny=={n}.0" for n in (1, 2, 3, 4))).returncode == 0
    # Only the rows, since the environments are those of this machine.
    now, then = ((root / "own_cases/test_sums.toml").read_text("utf-8") for root in (project.root, stored))
    assert now.split("[[measured]]")[1:] == then.split("[[measured]]")[1:]


def test_its_results_can_be_recorded(project, stored):
    assert project.cli("record", "--results=results.jsonl", "--reset").returncode == 0
    assert run(project) == verdicts(stored / "results.jsonl")
