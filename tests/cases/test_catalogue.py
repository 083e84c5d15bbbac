"""The built-in cases, records and locks hold together."""

import ast
from collections import defaultdict

import pytest
from hypothesis import given, settings, strategies
from packaging.version import Version

from mlcompat.cases.catalogue import all_cases
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.expectation import expect
from mlcompat.cases.history import broken_in, broken_with, by_combination, by_kind, by_release, is_silent
from mlcompat.cases.pairs import neighbours
from mlcompat.cases.profiles import load_profile
from mlcompat.envs.committed import committed_lock
from mlcompat.envs.locks import PLATFORM
from mlcompat.model.labels import versions_in
from mlcompat.model.results import KINDS
from mlcompat.relock import profile_requests
from mlcompat.support.paths import ADAPTERS, DATA, PACKAGE, SUITES
from mlcompat.support.settings import Settings


@pytest.fixture(scope="module")
def everything():
    return all_cases(Settings(cases=SUITES))


@pytest.fixture(scope="module")
def records(everything):
    return {case.address: case.record for case in everything if case.source}


def test_every_case_has_a_kind(records):
    assert [name for name, record in records.items() if record.kind not in KINDS] == []


def test_a_regression_once_worked(records):
    for name, record in records.items():
        if record.kind == "regression":
            passed, failed = defaultdict(list), defaultdict(list)
            for row in record.measurements():
                side = failed if row.signature else passed
                if row.outcome != "unsupported":
                    side[row.test].append(versions_in(row.target)[record.package])
            assert any(min(passed[test]) < max(failed[test]) for test in failed if passed[test]), name


def test_a_contract_case_records_what_wrong_use_raises(records):
    for name, record in records.items():
        if record.kind == "contract":
            assert any(row.raises for row in record.measured), name
            assert all(row.outcome != "error" for row in record.measured), name


@pytest.mark.parametrize(
    "name",
    [
        "torch/scheduler_resume_order",
        "torch/onnx_side_file",
        "paddle/predictor_input_order",
        "paddle/failed_save_truncates",
        "safetensors/file_mode",
        "oneflow/stale_tensor_files",
        "oneflow/views_lose_storage",
    ],
)
def test_a_failed_check_is_not_always_a_silent_wrong_result(records, name):
    assert "wrong" in by_release(records[name], records[name].package).values()
    assert not is_silent(records[name])


def test_silent_regressions_come_first(records):
    names = [
        "torch/lfs_pointer",
        "torch/conjugate_view",
        "torch/onnx_attention",
        "safetensors/transposed_array",
    ]
    assert sorted(names, key=lambda name: by_kind(records[name])) == names[::-1]


@pytest.mark.parametrize(
    ("versions", "certainty"),
    [
        ({"onnxruntime": "1.18.0", "numpy": "2.0.0"}, "measured"),
        ({"onnxruntime": "1.16.3+cpu", "NumPy": "2.2.1", "mine": "not a version"}, "inferred"),
        ({"onnxruntime": "1.18.1", "numpy": "2.0.0"}, "possible"),
        ({"onnxruntime": "1.18.0", "numpy": "1.26.4"}, None),
        ({"onnxruntime": "1.16.3", "numpy": "1.24.0"}, None),
        ({"onnxruntime": "1.22.0", "numpy": "2.2.1"}, None),
        ({"onnxruntime": "1.18.0"}, None),
        ({"numpy": "2.0.0"}, None),
    ],
)
def test_a_pair_is_judged_by_both_versions(records, versions, certainty):
    found = broken_with(records["onnxruntime/numpy2_import"], versions)
    assert next((broken.certainty for broken in found), None) == certainty


def test_a_partner_that_a_recipe_joins_counts(records):
    record = records["transformers/pickle_needs_newer_torch"]
    assert by_combination(record)["transformers==4.57.6,torch==2.6.0"] == "pass"
    assert broken_in(record, "transformers", "transformers==4.57.6") == []
    assert broken_in(record, "torch", "torch==2.5.1") == []
    (broken,) = broken_in(record, "transformers", "torch==2.5.1,transformers==4.52.1")
    assert broken.certainty == "measured"


def test_a_set_of_versions_is_judged_like_its_releases(everything):
    for record in (case.record for case in everything):
        expected = broken_in(record, "paddle", "paddle==3.3.0")
        assert broken_with(record, {"paddlepaddle-gpu": "3.3.0"}) == expected


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(strategies.sets(strategies.integers(1, 9), min_size=1), strategies.integers(0, 10))
def test_along_one_package_the_neighbours_are_the_releases_on_each_side(measured, wanted):
    points = {str(number): {"a": Version(str(number))} for number in measured}
    below, above = [n for n in measured if n <= wanted], [n for n in measured if n >= wanted]
    expected = {max(below, default=None), min(above, default=None)} - {None}
    assert set(map(int, neighbours(points, {"a": Version(str(wanted))}))) == expected


def test_every_case_has_a_cause_and_shows_its_failure(everything):
    for case in (case for case in everything if case.source):
        record = case.record
        assert record.cause, case.id
        assert record.reported or any(row.signature or row.raises for row in record.measured), case.id


def test_every_failure_of_a_suite_has_a_cause_of_its_own(everything):
    for record in (case.record for case in everything if case.record.suite):
        failures = {(m.test, m.signature) for m in record.measurements() if m.signature}
        assert [failure for failure in failures if record.cause_of(*failure) not in record.causes] == []


@pytest.mark.parametrize("name", ["quick", "default", "full"])
def test_a_profile_rests_on_measurements_alone(everything, name):
    profile, guessed = load_profile(name), []
    for case in everything:
        for cell in cells_of(case, Selection(profile.targets, "cpu", profile)):
            found = expect(case.record, cell.name, cell.package, cell.release, cell.writer_release, "cpu")
            guessed += [(cell.id, cell.release)] if found.inferred or not found.basis else []
    assert guessed == []


def test_the_full_profile_runs_every_test_and_shows_every_failure(everything):
    profile = load_profile("full")
    for case in (case for case in everything if case.source):
        cells = cells_of(case, Selection(profile.targets, None, profile))
        assert {cell.name for cell in cells} == {test.name for test in case.listed}, case.address
        failing = {(row.target, row.writer) for row in case.record.measurements() if row.signature}
        assert not failing or failing & {(cell.release, cell.writer_release) for cell in cells}, case.address


def test_a_further_target_of_a_profile_runs_only_its_own_case(everything):
    profile, found = load_profile("full"), defaultdict(set)
    listed = set(map(str, profile.targets))
    for case in everything:
        for cell in cells_of(case, Selection(profile.targets, "cpu", profile)):
            if str(cell.target) not in listed:
                found[case.address].add(str(cell.target))
    assert found == {address: set(map(str, targets)) for address, targets in profile.further.items()}


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the locks are for x86-64 Linux")
def test_every_environment_of_the_profiles_has_a_committed_hashed_lock():
    locks = {request.file_name: committed_lock(request) for request in profile_requests()}
    assert [name for name, lock in locks.items() if not lock] == [], "run python -m mlcompat.relock"
    assert {path.name for path in (DATA / "locks").iterdir()} == set(locks)
    assert all(
        lock.day and "://" not in str(lock) and all(pin.hashes for pin in lock.pins)
        for lock in locks.values()
    )


def test_code_for_targets_is_python_38():
    paths = [*(PACKAGE / "worker").glob("*.py"), *ADAPTERS.rglob("*.py"), *SUITES.glob("regressions/*/*.py")]
    assert all(ast.parse(path.read_bytes(), path, feature_version=(3, 8)) for path in paths)
