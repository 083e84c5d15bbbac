"""The detectors of the suites about values, damage and conversion. No framework is involved."""

import numpy
import pytest

from mlcompat.adapters import registry, trees
from mlcompat.adapters.base import Format
from mlcompat.adapters.compare import assert_identical, dtype_name, numbers
from mlcompat.adapters.models import specs
from mlcompat.cases.catalogue import load_case
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.profiles import load_profile
from mlcompat.model.outcome import Outcome, Stopped
from mlcompat.suites.conformance import damage, described, strategies
from mlcompat.suites.conformance.examples import DTYPES, EXAMPLES, VIEWS
from mlcompat.suites.conformance.in_target import conversion
from mlcompat.support.paths import SUITES
from mlcompat.support.settings import Settings
from mlcompat.worker import wire
from mlcompat.worker.failures import BrokenCase, Wrong

PASSED, RAISED = Outcome("pass"), Outcome("error", "OSError: File too large")
CHECKPOINT = Format("checkpoint", "model", checkpoint=True)
CRASHED = Outcome("crash", "SIGSEGV in load")


def drawn(features):
    found = []
    strategies.search(strategies.descriptions(features), found.extend)
    return found


def arrays(description):
    return [
        leaf for _, leaf in trees.leaves(described.expected(description)) if isinstance(leaf, trees.ARRAYS)
    ]


@pytest.fixture(scope="module")
def everything():
    return drawn(EXAMPLES)


def test_the_same_values_are_drawn_each_time(everything):
    assert wire.dumps(drawn(EXAMPLES)) == wire.dumps(everything)


def test_drawn_values_mix_the_features(everything):
    found = [array for description in everything for array in arrays(description)]
    assert len({dtype_name(array) for array in found}) > len(DTYPES) / 2
    assert any(array.shape == () for array in found)
    assert any(0 in array.shape for array in found)
    assert any(not numpy.isfinite(numbers(array)).all() for array in found)
    assert any(not numbers(array).flags.c_contiguous for array in found)
    assert any(not key.isascii() for _, tree in everything for key in tree)


def test_a_feature_whose_example_fails_is_never_drawn():
    for description in drawn(["float16", "float32"]):
        value = described.expected(description)
        assert all(key.isascii() for key in value)
        for array in value.values():
            assert array.dtype in ("float16", "float32") and array.ndim and array.size
            assert array.flags.c_contiguous and numpy.isfinite(array).all()
            assert not numpy.signbit(array[array == 0]).any()


def test_descriptions_cross_to_a_target_unchanged(everything):
    for description in [*EXAMPLES.values(), *everything]:
        crossed = wire.loads(wire.dumps(description))
        assert_identical(described.expected(crossed), described.expected(description))


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_is_built_on_its_base(name):
    description = wire.loads(wire.dumps(VIEWS[name]))
    assert all(numpy.shares_memory(array, description[0][0]) for array in arrays(description))


def test_search_narrows_a_failure_to_one_small_value():
    def check(descriptions):
        if any(array.ndim > 1 for description in descriptions for array in arrays(description)):
            raise Wrong("lost", str([array.shape for one in descriptions for array in arrays(one)]))

    with pytest.raises(Wrong, match=r"\[\(1, 1\)\]"):
        strategies.search(strategies.descriptions(["bool"]), check)


def test_search_keeps_a_failure_that_needs_the_whole_batch():
    def check(descriptions):
        if len(descriptions) > 1:
            raise Wrong("the second load fails")

    with pytest.raises(Wrong, match="second load"):
        strategies.search(strategies.descriptions(["bool"]), check)


def test_only_an_exception_counts_as_refusing_a_truncated_file():
    damage.require_refusal(RAISED)
    with pytest.raises(Wrong, match="truncated file loads"):
        damage.require_refusal(PASSED)
    with pytest.raises(Stopped, match="SIGSEGV"):
        damage.require_refusal(CRASHED)


def test_the_file_that_is_cut_holds_weights_even_if_another_is_larger(tmp_path):
    weights = damage.contents(CHECKPOINT, "earlier")
    (tmp_path / "program").write_bytes(bytes(100_000))
    (tmp_path / "params").write_bytes(b"header" + weights["large"].tobytes())
    assert damage.weights_file(tmp_path, weights) == tmp_path / "params"


def test_what_a_failed_save_may_leave():
    earlier, later = damage.contents(CHECKPOINT, "earlier"), damage.contents(CHECKPOINT, "later")
    intact, mixed = Outcome("pass", value=earlier), Outcome("pass", value={**earlier, "a": later["a"]})
    damage.require_survival(RAISED, intact, earlier)
    for save, load, signature in [
        (RAISED, mixed, "is not the earlier one"),
        (RAISED, RAISED, "destroys"),
        (RAISED, CRASHED, "destroys"),
        (PASSED, intact, "reports no failure"),
    ]:
        with pytest.raises(Wrong, match=signature):
            damage.require_survival(save, load, earlier)


def test_conversion_neither_drops_nor_invents_a_weight():
    weights = specs.weights("mt5")
    aliased = {**weights, "encoder.embed_tokens.weight": weights["shared.weight"]}
    assert_identical(conversion.converted("mt5", {}, aliased), weights)
    with pytest.raises(BrokenCase, match=r"would drop lm_head\.weight"):
        conversion.converted("mt5", {"tie_word_embeddings": True}, weights)
    del weights["lm_head.weight"]
    with pytest.raises(BrokenCase, match=r"lacks lm_head\.weight"):
        conversion.converted("mt5", {}, weights)


def test_greedy_generation_pads_ended_rows_and_stops_with_the_last():
    config = {"decoder_start_token_id": 0, "pad_token_id": 0, "eos_token_id": 1}
    best = numpy.array([[3, 1, 2, 2, 2], [2, 3, 2, 1, 3]])

    def logits(tokens):
        return numpy.eye(4)[best[:, : tokens.shape[1]]]

    assert conversion.greedy(logits, 2, config, 6).tolist() == [[0, 3, 1, 0, 0], [0, 2, 3, 2, 1]]
    assert conversion.greedy(logits, 2, config, 2).tolist() == [[0, 3], [0, 2]]


def cells(suite, profile_name, device=None):
    case, profile = (
        load_case(SUITES / "conformance" / f"test_{suite}.py", Settings()),
        load_profile(profile_name),
    )
    return cells_of(case, Selection(profile.targets, device, profile))


@pytest.mark.parametrize("suite", ["values", "paths", "damage", "resume", "conversion", "mt5"])
def test_on_cuda_each_test_saves_on_one_device_and_loads_on_the_other(suite):
    expected = [
        f"{cell.name[:-1]}-{route}]"
        for cell in cells(suite, "full")
        if "cuda" in registry.adapter_for(cell.package).DEVICES
        for route in ("cuda_to_cpu", "cpu_to_cuda")
    ]
    assert expected
    assert [cell.name for cell in cells(suite, "full", "cuda")] == expected


def test_real_weights_are_downloaded_in_the_full_profile_only():
    def translating(profile):
        return {cell.package for cell in cells("mt5", profile) if cell.function == "test_translation"}

    assert (translating("default"), translating("full")) == (set(), {"oneflow", "paddle"})


def test_a_release_with_no_wheel_is_skipped_before_the_original_is_built(project, index):
    index.publish("oneflow", "0.8.5", tag="py3-none-win32")
    done = project.pytest("--builtin", "--test=conformance/test_conversion.py", "--target=oneflow==0.8.5")
    (row,) = done.rows
    assert row["verdict"] == "skipped" and "oneflow==0.8.5 has no wheel" in row["message"]
    assert "transformers" not in done.output
