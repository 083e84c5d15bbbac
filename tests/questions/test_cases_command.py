"""`mlcompat cases --target`."""

import json

TORCH, PADDLE = "torch==2.6.0", "paddle==2.6.2"


def listed(project, *specs):
    return json.loads(project.cli("cases", "--json", *(f"--target={spec}" for spec in specs)).stdout)


def test_each_target_is_listed_once_and_in_order(project):
    torch, paddle = listed(project, TORCH), listed(project, PADDLE)
    assert {(entry["target"], entry["package"]) for entry in torch} == {(TORCH, "torch")}
    assert {(entry["target"], entry["package"]) for entry in paddle} == {(PADDLE, "paddle")}
    assert listed(project, TORCH, PADDLE, TORCH) == torch + paddle


def test_the_text_has_a_section_for_each_target(project):
    project.case("sound", "def test_it():\n    assert 1")
    alone = project.cli("cases", "--target", TORCH).stdout
    both = project.cli("cases", "--target", TORCH, "--target", "tiny==1.0").stdout
    assert both == f"Broken in {TORCH}:\n{alone}\nNothing is known to be broken in tiny==1.0.\n"


def test_a_mistyped_first_target_is_refused(project):
    done = project.cli("cases", "--target=torhc==2.6.0", "--target", PADDLE)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean torch?" in done.stderr


def test_a_lock_is_judged_by_both_packages_of_a_pair(project):
    for numpy in ("1.26.4", "2.0.0"):
        project.write(f"{numpy}.txt", f"onnxruntime==1.18.0\nnumpy=={numpy}")
    done = project.cli("cases", "--json", "--since=1.26.4.txt", "--target=2.0.0.txt")
    changes = [(entry["name"], entry["change"], entry["certainty"]) for entry in json.loads(done.stdout)]
    assert changes == [("numpy2_import", "introduced", "measured")]


def test_a_partner_that_a_lock_leaves_out_is_taken_to_be_new(project):
    def certainties(pins):
        entries = listed(project, project.write("pins.txt", pins))
        return [entry["certainty"] for entry in entries if entry["name"] == "numpy2_import"]

    assert certainties("onnxruntime==1.17.3") == ["possible"]
    assert certainties("onnxruntime==1.17.3\nnumpy==1.26.4") == []
    assert certainties("onnxruntime==1.23.2") == []


def test_another_distribution_of_the_same_code_has_its_failures_inferred(project):
    plain, gpu = listed(project, "onnxruntime==1.23.2"), listed(project, "onnxruntime-gpu==1.23.2")
    assert plain and {entry["name"] for entry in gpu} == {entry["name"] for entry in plain}
    assert "measured" not in {entry["certainty"] for entry in gpu}


def test_an_old_pair_does_not_condemn_a_new_one(project):
    assert "protobuf_descriptors" not in str(listed(project, "onnx==1.18.0,protobuf==5.29.5"))


def test_regressions_come_first_and_only_wrong_values_are_silent(project):
    entries = listed(project, "torch==2.9.1,safetensors==0.8.0")
    assert (entries[0]["kind"], entries[0]["silent"]) == ("regression", True)
    wrong = {entry["name"]: entry["silent"] for entry in entries if entry["outcome"] == "wrong"}
    assert not any(wrong[name] for name in ("file_mode", "scheduler_resume_order", "damage"))


def test_what_is_reported_of_wrong_use_is_no_failure_of_a_release(project):
    reported = '[[reported]]\ntests = true\nsignature = "ValueError: no"\nsource = "a thread"'
    for kind in ("contract", "bug"):
        project.case(kind, "def test_it():\n    assert 1", f'kind = "{kind}"\n{reported}')
    assert [entry["name"] for entry in listed(project, "tiny==1.0")] == ["bug"]
