"""How `mlcompat explain` uses versions, to rank causes and to name a release that works."""

import pytest
from explain_logs import IN_TRANSFORMERS, log_of

pytest_plugins = ["explaining"]

LIST_KEYS = IN_TRANSFORMERS + "'list' object has no attribute 'keys'\n"


@pytest.mark.parametrize(
    "stated",
    [
        "transformers=={}",
        "transformers          {}",
        "- `transformers` version: {}",
        "Uninstalling transformers-4.20.0\nSuccessfully installed tqdm-4.1.0 transformers-{}",
    ],
)
def test_versions_in_the_log_rank_the_causes(explain, stated):
    for version, name in (("4.57.6", "extra_special_tokens_list"), ("5.3.0", "tied_keys_list")):
        first, second = explain(f"{stated.format(version)}\n{LIST_KEYS}")
        assert (first.name, first.installed) == (name, f"transformers=={version}")
        assert (first.fits, second.fits) == (True, False)


@pytest.mark.parametrize("text", ["transformers>=4.57.6", "sentence-transformers==5.3.0", "transformers 5.3"])
def test_a_bound_or_another_package_is_not_what_is_installed(explain, text):
    assert [match.installed for match in explain(f"{text}\n{LIST_KEYS}")] == ["", ""]


def test_versions_at_the_start_of_a_long_log_count(explain):
    log = "paddlepaddle-gpu 3.0.0\n" + "step 1\n" * 50_000 + log_of("fluid_removed")
    assert explain(log)[0].nearest == "paddle==2.5.2"


def test_given_versions_overrule_the_log(explain):
    assert explain(f"transformers==4.57.6\n{LIST_KEYS}", transformers="5.3.0")[0].name == "tied_keys_list"


@pytest.mark.parametrize(
    ("needed", "nearest"), [(10, "onnxruntime==1.18.0"), (11, "onnxruntime==1.23.0"), (99, "")]
)
def test_the_nearest_release_is_one_that_reads_this_very_model(explain, needed, nearest):
    text = f"Unsupported model IR version: {needed}, max supported IR version: 9"
    assert explain(text, onnxruntime="1.17.3")[0].nearest == nearest


def test_a_suite_names_no_release_for_a_number_that_it_did_not_meet(explain):
    matches = explain("Unsupported model IR version: 11, max supported IR version: 9", onnxruntime="1.16.3")
    assert {match.name: match.nearest for match in matches} == {
        "ir_version": "onnxruntime==1.23.0",
        "across_releases": "",
    }


def test_a_pair_names_its_combinations(explain):
    (match,) = explain(log_of("numpy2_import"), onnxruntime="1.18.0")
    assert match.affected == "1.18.0 with numpy 2.0.0"
    assert "1.18.0 with numpy 1.26.4" in match.works
    assert (match.installed, match.fits) == ("onnxruntime==1.18.0,numpy==2.0.0", True)
    assert match.nearest == "onnxruntime==1.19.0,numpy==2.0.0"
