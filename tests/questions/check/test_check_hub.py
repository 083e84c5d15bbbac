"""Names on the Hub, with the real client and real releases against a Hub on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from model_files import adapter, onnx, pretrained, proto
from tiny_hub import TinyHub

from mlcompat.output.text import as_text
from mlcompat.questions.check.preparing import prepare
from mlcompat.questions.check.run import Check, compare_on, run_check
from mlcompat.questions.upgrade.models import ModelCheck
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.settings import load_settings

pytestmark = pytest.mark.real

NAME, RUNTIME = "owner/name", "onnxruntime==1.23.2"


def runnable(operator=b"Relu"):
    """An ONNX model of one operator, from a float32 [2] to another."""
    kind = proto(2, proto(1, proto(1, 1) + proto(2, proto(1, proto(1, 2)))))
    graph = proto(1, proto(1, b"x") + proto(2, b"y") + proto(4, operator)) + proto(2, b"graph")
    graph += proto(11, proto(1, b"x") + kind) + proto(12, proto(1, b"y") + kind)
    return proto(1, 8) + proto(2, b"test") + proto(7, graph) + proto(8, proto(2, 13))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with closing(TinyHub()) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
        yield hub


@pytest.fixture
def files(tmp_path):
    """With forms that a check does not download, as most repositories have."""
    others = {"tf_model.h5": b"other", "onnx/model.onnx": runnable(), "onnx/small.onnx": runnable(b"Neg")}
    return contents(pretrained(tmp_path / "source")) | others


def check(name=NAME, *targets, **settings):
    return run_check(Check(name, targets), replace(load_settings(), **settings), lambda line: None)


def commits(report):
    return [entry["commit"] for entry in report.to_json()["hub"]]


def snapshot(commit):
    return Path("home/hub/models--owner--name/snapshots", commit)


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "mlcompat", *arguments], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("switch", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "--offline"])
def test_what_was_checked_is_checked_offline_with_no_client(hub, files, tmp_path, monkeypatch, switch):
    commit, names = hub.commit(NAME, files), [NAME, f"{NAME}/onnx/small.onnx"]
    online = [check(name).to_json() for name in names]
    assert sorted(os.listdir(snapshot(commit))) == [
        "config.json",
        "model.safetensors",
        "onnx",
        "tokenizer.json",
    ]
    hub.requests.clear()
    # As on another machine, to which the Hugging Face cache alone was copied.
    monkeypatch.setenv("HF_HUB_CACHE", str(Path("home/hub").rename("copy")))
    if switch != "--offline":
        monkeypatch.setenv(switch, "1")
    for name, before in zip([*names, f"{NAME}@{commit}"], [*online, online[0]], strict=True):
        report = check(name, offline=switch == "--offline", cache=tmp_path / "empty")
        assert (report.exit_status, report.kind, commits(report)) == (0, before["kind"], [commit])
        assert report.findings == []
        assert "From the cache, because offline mode is on" in as_text(report)
    assert hub.requests == list(tmp_path.glob("empty/envs/*")) == []


@pytest.mark.parametrize("outage", ["refused", "silent", 200, 408, 429, 500, 503])
def test_what_was_checked_is_checked_while_the_hub_is_down(hub, files, monkeypatch, outage):
    commit = hub.commit(NAME, files)
    before = check(NAME, RUNTIME, RUNTIME)
    if outage == "refused":
        hub.close()
    elif outage == "silent":
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        hub.intercept = lambda path: hub.closed.wait(60) and None
    else:
        hub.intercept = lambda path: outage
    done = command("check", NAME, f"--from={RUNTIME}", f"--to={RUNTIME}", "--json")
    after = json.loads(done.stdout)
    assert (done.returncode, before.verdict, after["verdict"]) == (0, "same", "same")
    assert after["findings"] == json.loads(json.dumps(before.to_json()["findings"])) != []
    [used] = after["hub"]
    assert used["commit"] == commit and used["cached_because"].startswith("the Hub did not answer")
    assert "warning: the cached copy of owner/name is used" in done.stderr


@pytest.mark.parametrize("release", ["0.17.3", "0.36.2"])
def test_the_clients_of_older_targets_tell_an_outage_from_a_no(hub, files, release):
    commit, targets = hub.commit(NAME, files), [f"{RUNTIME},huggingface-hub=={release}"] * 2
    with pytest.raises(UsageError, match="has no revision v2"):
        check(f"{NAME}@v2", *targets)
    reports = [check(NAME, *targets)]
    for status in (200, 503):
        hub.intercept = lambda path, status=status: status
        reports.append(check(NAME, *targets))
    hub.close()
    reports.append(check(NAME, *targets))
    assert [(report.verdict, commits(report)) for report in reports] == [("same", [commit])] * 4
    assert [bool(report.hub[0].cached_because) for report in reports] == [False, True, True, True]


def test_a_loader_does_not_wait_for_a_hub_that_is_down(hub, files):
    hub.commit(NAME, files)
    Path("own.py").write_text(
        "import os\n"
        "def load(path):\n"
        f"    with open({os.path.abspath('seen')!r}, 'w') as file:\n"
        "        file.write(os.environ.get('HF_HUB_OFFLINE', '0'))\n"
        "    return lambda x: x\n"
    )
    for status, expected in ((None, "0"), (503, "1")):
        hub.intercept = lambda path, status=status: status
        run_check(Check(NAME, [RUNTIME] * 2, loader="own.py:load"), load_settings())
        assert Path("seen").read_text() == expected


def test_the_package_index_may_be_down_with_it(hub, files, tmp_path, monkeypatch):
    commit = hub.commit(NAME, files)
    check()
    hub.close()
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    report = check(index_url=f"{hub.url}/simple", cache=tmp_path / "empty")
    assert (report.exit_status, commits(report)) == (0, [commit])
    assert report.hub[0].cached_because.startswith("the Hub's client could not be installed")


def test_an_outage_with_nothing_cached_is_one_error(hub):
    hub.intercept = lambda path: 503
    done = command("check", NAME)
    assert (done.returncode, done.stdout) == (3, "")
    assert "because the Hub did not answer (HTTP 503)" in done.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [("repository", "HTTP 401"), ("revision", "has no revision v1"), (403, "HTTP 403"), (404, "HTTP 404")],
)
def test_a_no_is_an_error_whatever_is_cached(hub, files, change, words):
    hub.commit(NAME, files, "v1")
    check(f"{NAME}@v1")
    if change == "repository":
        del hub.repositories[NAME]
    elif change == "revision":
        del hub.repositories[NAME]["v1"]
    else:
        hub.intercept = lambda path: change
    with pytest.raises(UsageError, match=words):
        check(f"{NAME}@v1")


def test_a_file_that_is_refused_is_no_outage(hub, files):
    hub.commit(NAME, files)
    check()
    hub.commit(NAME, files | {"README.md": b"Now gated."})
    hub.intercept = lambda path: 403 if "/resolve/" in path else None
    with pytest.raises(UsageError, match="HTTP 403"):
        check()


def test_a_revision_chooses_the_commit(hub, files):
    old = hub.commit(NAME, files | {"model.safetensors": files["model.safetensors"][:-4]}, "v1.0")
    proposed = hub.commit(NAME, files | {"README.md": b"Proposed."}, "refs/pr/1")
    new = hub.commit(NAME, files)
    expected = {"": (new, 0), "@v1.0": (old, 1), f"@{old}": (old, 1), "@refs/pr/1": (proposed, 0)}
    expected["/onnx/small.onnx@v1.0"] = (old, 0)
    for offline in (False, True):
        for ending, (commit, status) in expected.items():
            report = check(NAME + ending, offline=offline)
            assert (commits(report), report.exit_status) == ([commit], status)
            assert f"commit {commit}." in as_text(report).splitlines()[1]
    with pytest.raises(MlcompatError, match="its revision v2 is not in"):
        check(f"{NAME}@v2", offline=True)
    with pytest.raises(UsageError, match="The revision comes last"):
        check(f"{NAME}@v1.0/onnx/small.onnx")


def test_a_push_during_the_download_is_not_mixed_in(hub, files):
    commit = hub.commit(NAME, files)

    def push(path):
        if path.startswith(f"/api/models/{NAME}"):
            hub.commit(NAME, dict.fromkeys(files, b"pushed"))

    hub.intercept = push
    report = check()
    assert (report.exit_status, commits(report)) == (0, [commit])
    assert contents(snapshot(commit)).items() <= files.items()
    assert os.listdir(snapshot(commit).parent) == [commit]


def test_one_command_keeps_its_commit_for_every_target_and_form(hub, files):
    commit = hub.commit(NAME, files)
    with Runner(load_settings()) as runner:
        target = runner.environments.target(RUNTIME)
        evidence = ModelCheck(Check(NAME), target)
        for _ in range(2):
            assert evidence.run(target, runner, None).outcomes[NAME].kind == "pass"
            assert commits(evidence.answers[target]) == [commit]
            pushed = hub.commit(NAME, dict.fromkeys(files, runnable(b"Exp")))
        forms = compare_on(Check(NAME, against=f"{NAME}/onnx/small.onnx@main"), target, target, runner)
    assert (forms.verdict, commits(forms)) == ("differs", [commit])
    assert commits(check(NAME, RUNTIME, RUNTIME)) == [pushed]


def test_an_adapters_base_is_of_the_revision_that_it_names(hub, files, tmp_path):
    trained_on = hub.commit(NAME, files, "v1")
    hub.commit(NAME, files | {"README.md": b"Later."})
    settings = json.dumps({"peft_type": "LORA", "base_model_name_or_path": NAME, "revision": "v1"})
    own = hub.commit(
        "owner/lora", contents(adapter(tmp_path / "a")) | {"adapter_config.json": settings.encode()}
    )
    with Runner(load_settings()) as runner:
        target = runner.environments.target("peft==latest")
        report = prepare(Check("owner/lora"), [target, target], lambda: runner).report
    assert commits(report) == [own, trained_on]


@pytest.mark.parametrize(
    ("name", "lost"),
    [(NAME, "tokenizer.json"), (NAME, "model.safetensors"), (f"{NAME}/big.onnx", "big.data")],
)
def test_a_copy_that_lost_a_file_is_refused_until_it_is_fetched_again(hub, files, name, lost):
    commit = hub.commit(NAME, files | {"big.onnx": onnx("big.data"), "big.data": bytes(8)})
    check(name)
    (snapshot(commit) / lost).resolve().unlink()
    with pytest.raises(MlcompatError, match=f"Only a part of {NAME} at commit {commit}") as raised:
        check(name, offline=True)
    assert raised.value.exit_status == 3
    assert check(name).exit_status == check(name, offline=True).exit_status == 0


def test_a_download_that_breaks_off_leaves_the_last_whole_commit(hub, files):
    whole = hub.commit(NAME, files)
    check()
    partial = hub.commit(NAME, files | {"README.md": b"Later."})
    # The client tries some other statuses again, for half a minute.
    hub.intercept = lambda path: 507 if path.endswith(".safetensors") else None
    assert commits(check()) == commits(check(offline=True)) == [whole]
    assert (snapshot(partial) / "config.json").exists()


def test_a_copy_that_another_program_made_is_never_the_same(hub, files):
    commit = hub.commit(NAME, files)
    check(NAME, RUNTIME, RUNTIME)
    repository = snapshot(commit).parents[1]
    shutil.rmtree(repository / "mlcompat")
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(commit)
    report = check(NAME, RUNTIME, RUNTIME, offline=True)
    assert (report.verdict, report.exit_status, commits(report)) == ("unknown", 3, [commit])
    assert report.same and report.ranked()[0].title == "the cached copy may lack some of the model's files"
    with pytest.raises(MlcompatError, match="Only a part of"):
        check(f"{NAME}/onnx/small.onnx", offline=True)
