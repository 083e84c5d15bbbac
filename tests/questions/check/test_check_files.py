"""What `check` tells from the files alone."""

import json
import os
import pickle
import random
import sys
import zlib

import numpy
import pytest
from model_files import (
    LFS,
    adapter,
    legacy_torch,
    onnx,
    paddle_program,
    paddle_tensor,
    pretrained,
    proto,
    safetensors,
    torch_zip,
    write,
)

from mlcompat.adapters.formats import paddle_programs
from mlcompat.adapters.formats.recognition import find_models, identify
from mlcompat.cli import main
from mlcompat.envs.target_specs import parse_target
from mlcompat.questions.check import coverage, hub
from mlcompat.questions.check.equipment import Equipment
from mlcompat.questions.check.run import Check, run_check
from mlcompat.support.errors import UsageError
from mlcompat.support.settings import Settings

PICKLED = pickle.dumps({"w": numpy.ones((2, 3))}, 4)
TENSOR = paddle_tensor(2, 3)
FILES = {
    "torch-checkpoint": legacy_torch(),
    "paddle-params": PICKLED,
    "safetensors": safetensors(w=[1, 2]),
    "onnx": onnx(),
}


def look(path):
    return run_check(Check(str(path)), Settings())


def titles(path):
    return [finding.title for finding in look(path).findings]


@pytest.mark.parametrize("kind", FILES)
def test_a_file_goes_by_its_content(tmp_path, kind):
    report = look(write(tmp_path / "我的 模型.onnx", FILES[kind]))
    assert (report.kind, report.findings, report.verdict, report.exit_status) == (kind, [], "unknown", 0)
    assert look(tmp_path).kind == kind


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["data.pkl"], "torch-checkpoint"),
        (["data.pkl", "constants.pkl"], "torchscript"),
        (["serialized_exported_program.json"], "torch-export"),
        (["archive_format", "data/data.pkl"], "torch-export"),
    ],
)
def test_torch_archives(tmp_path, names, kind):
    path = torch_zip(tmp_path / "m.pt", dict.fromkeys(names, pickle.dumps({})))
    assert look(path).kind == kind
    assert titles(path) == ([] if kind == "torch-checkpoint" else ["loading it needs --trust"])
    assert titles(write(path, path.read_bytes()[:-10])) == ["m.pt is truncated or damaged"]


@pytest.mark.parametrize("name", ["", "net.v1", "net.v1.pdmodel", "net.v1.pdiparams"])
def test_a_paddle_export_goes_by_any_of_its_names(tmp_path, name):
    write(tmp_path / "net.v1.pdmodel", paddle_program("w"))
    write(tmp_path / "net.v1.pdiparams", TENSOR)
    model = identify(tmp_path / name)
    assert (model.kind, model.entry, titles(tmp_path / name)) == ("paddle-inference", "net.v1", [])
    inputs = paddle_programs.read_program(tmp_path / model.files[0]).inputs
    assert inputs == [{"name": "x", "dtype": "float32", "shape": [-1, 3]}]


def test_a_folder_with_only_a_tokenizer(tmp_path):
    assert identify(pretrained(tmp_path) / "config.json").kind == "huggingface"
    (tmp_path / "config.json").unlink()
    assert identify(tmp_path).kind == "tokenizer"


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({"m.pt": b""}, "m.pt", "is empty"),
        ({"m.pt": random.Random(0).randbytes(4096)}, "m.pt", "is not a model file"),
        ({"m.safetensors": b"<!DOCTYPE html>"}, "m.safetensors", "begins with b'<!DOCTYP'"),
        ({"m.pkl": pickle.dumps([1])}, "m.pkl", "is a pickle, but not"),
        ({"notes.txt": b"hi", "config.json": {"lr": 1}}, "", "holds no model"),
        ({"run-1/m.pt": legacy_torch()}, "", "here are run-1"),
        ({"a.pt": legacy_torch(), "b.onnx": onnx()}, "", "several models: a.pt, b.onnx"),
        ({"m.onnx": onnx("../w.data")}, "m.onnx", "outside its folder"),
        ({}, "m.pt", "There is no"),
    ],
)
def test_what_is_no_model_gets_one_message(tmp_path, capsys, files, path, message):
    for name, content in files.items():
        write(tmp_path / name, content)
    assert main(["check", str(tmp_path / path), "--json"]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "m.pt")
    with pytest.raises(UsageError, match="not a regular file"):
        look(tmp_path / "m.pt")


@pytest.mark.parametrize("content", [PICKLED, TENSOR, FILES["safetensors"], onnx(), legacy_torch()[:-16]])
def test_a_file_cut_anywhere_is_never_called_sound(tmp_path, content):
    for length in range(len(content)):
        try:
            assert look(write(tmp_path / "m.pdparams", content[:length])).verdict == "fails"
        except UsageError as error:
            assert length < 22, error


@pytest.mark.parametrize(
    ("params", "title"),
    [
        (PICKLED, "is a pickle, where Paddle's binary format is needed"),
        ((TENSOR * 2)[:-1], "is truncated or damaged"),
        (TENSOR, "is truncated or damaged"),
        (b"", "is truncated or damaged"),
        (LFS, "is a Git LFS pointer, not the file itself"),
        (None, "is missing"),
    ],
)
def test_faulty_paddle_params(tmp_path, params, title):
    write(tmp_path / "m.pdmodel", paddle_program("a", "b"))
    if params is not None:
        write(tmp_path / "m.pdiparams", params)
    assert titles(tmp_path) == [f"m.pdiparams {title}"]


def test_one_pickled_parameter_among_binary_ones(tmp_path):
    for name, content in {"__model__": paddle_program("a", "b"), "a": TENSOR, "b": PICKLED}.items():
        write(tmp_path / name, content)
    assert titles(tmp_path) == ["b is a pickle, where Paddle's binary format is needed"]


def test_a_cut_oneflow_tensor(tmp_path):
    write(tmp_path / "pickled_data", pickle.dumps({}))
    write(tmp_path / "tensor_0/meta", b"shape {\n  dim: 2\n  dim: 3\n}\ndata_type: kFloat\n")
    assert titles(write(tmp_path / "tensor_0/out", bytes(24)).parents[1]) == []
    assert titles(write(tmp_path / "tensor_0/out", bytes(23)).parents[1]) == [
        "tensor_0/out is truncated or damaged"
    ]


def test_onnx_weights_in_another_file(tmp_path):
    path = write(tmp_path / "m.onnx", onnx("w.data"))
    assert titles(path) == ["w.data is missing"]
    write(tmp_path / "w.data", bytes(8))
    assert (titles(path), identify(path).files) == ([], ("m.onnx", "w.data"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("added_tokens.json", {"443": 3}),
        ("tokenizer_config.json", {"added_tokens_decoder": {"3": {"content": "443"}}}),
        ("tokenizer.json", {"added_tokens": [{"id": 3, "content": "443"}]}),
        ("tokenizer.json", {"model": {"vocab": [["a", 0], ["b", 0], ["c", 0], ["443", 0]]}}),
    ],
)
def test_token_ids_beyond_the_embedding(tmp_path, name, content):
    # The weights decide, not the config.
    assert titles(pretrained(tmp_path, vocab_size=4)) == []
    write(tmp_path / name, content)
    (finding,) = look(tmp_path).findings
    assert "'443' has id 3" in finding.details and "3 rows" in finding.details[0]


@pytest.mark.parametrize(
    ("config", "head", "faulty"),
    [
        ({"tie_word_embeddings": False}, [], True),
        ({"tie_word_embeddings": False}, ["lm_head.weight"], False),
        ({"tie_word_embeddings": False}, ["embed_out.weight"], False),
        ({"tie_word_embeddings": False, "architectures": ["LlamaModel"]}, [], False),
        ({"tie_word_embeddings": True}, [], False),
    ],
)
@pytest.mark.parametrize("pickled", [False, True])
def test_an_untied_model_needs_its_head(tmp_path, config, head, faulty, pickled):
    keys = ["model.embed_tokens.weight", *head]
    pretrained(tmp_path, () if pickled else keys, **config)
    if pickled:
        torch_zip(tmp_path / "pytorch_model.bin", {"data.pkl": pickle.dumps(dict.fromkeys(keys), 2)})
    assert titles(tmp_path) == ["the model is untied, but its weights have no lm_head"] * faulty


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("model.safetensors", LFS, "is a Git LFS pointer, not the file itself"),
        ("model.safetensors", b"", "is truncated or damaged"),
        ("config.json", b'{"model_type": ', "is truncated or damaged"),
    ],
)
def test_a_damaged_folder(tmp_path, capsys, name, content, title):
    write(pretrained(tmp_path) / name, content)
    assert main(["check", str(tmp_path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["kind"], report["verdict"]) == ("huggingface", "fails")
    assert [finding["title"] for finding in report["findings"]] == [f"{name} {title}"]


def test_names_from_files_cannot_steer_the_terminal(tmp_path, capsys):
    write(pretrained(tmp_path, ()) / "model.safetensors.index.json", {"weight_map": {"w": "\x1b[2J\nsame"}})
    assert main(["check", str(tmp_path)]) == 1
    assert r"\x1b[2J\nsame is missing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("owner/name", "transformers==5.0.0", True),
        ("gpt2", "transformers==5.0.0", True),
        ("owner/name", None, True),
        ("gpt2", None, False),
        ("owner/name", "torch==2.6.0", False),
        ("runs/typo", "transformers==5.0.0", False),
        ("./typo", "transformers==5.0.0", False),
        ("owner/model.pt", "transformers==5.0.0", False),
        ("owner/name", "onnxruntime==1.23.2", True),
        ("owner/name/onnx/small.onnx", "onnxruntime==1.23.2", True),
        ("owner/typo.onnx", "onnxruntime==1.23.2", False),
        ("runs/1/typo.onnx", "onnxruntime==1.23.2", False),
        ("timm/resnet18.a1_in1k", "torch==2.6.0", True),
        ("gpt2@v1.0", "transformers==5.0.0", True),
        ("owner/name/onnx/small.onnx@refs/pr/1", "onnxruntime==1.23.2", True),
        ("owner/name@", "transformers==5.0.0", False),
        ("owner/name@../other", "transformers==5.0.0", False),
        ("runs/typo@2", "transformers==5.0.0", False),
    ],
)
def test_a_mistyped_path_is_not_taken_for_a_name(tmp_path, monkeypatch, text, target, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert hub.is_name(text, [parse_target(target)] if target else []) == expected


@pytest.mark.parametrize(
    ("place", "needed"), [({}, 8), ({"offset": 4}, 12), ({"offset": 4, "length": 20}, 24)]
)
def test_a_cut_onnx_data_file(tmp_path, place, needed):
    path = write(tmp_path / "m.onnx", onnx("w.data", **place))
    write(tmp_path / "w.data", bytes(needed))
    assert titles(path) == []
    write(tmp_path / "w.data", bytes(needed - 1))
    assert titles(path) == ["w.data is truncated or damaged"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("adapter_config.json", b'{"r": 2}'),
        ("adapter_model.safetensors", safetensors(w=[1, 2])),
        ("vocab.json", b'{"a": 0}'),
        ("special_tokens_map.json", b'{"a": 0}'),
        ("preprocessor_config.json", b'{"size": 8}'),
        ("merges.txt", b"#version: 0.2\na b"),
        ("spiece.model", proto(1, proto(1, b"<unk>")) + proto(2, proto(1, b"corpus"))),
    ],
)
def test_a_cut_file_of_an_adapter_or_its_tokenizer(tmp_path, name, content):
    write(adapter(tmp_path) / "tokenizer_config.json", {})
    assert titles(write(tmp_path / name, content).parent) == []
    assert titles(write(tmp_path / name, content[:-2]).parent) == [f"{name} is truncated or damaged"]


def test_vocabularies_that_are_cut_between_two_tokens(tmp_path):
    write(pretrained(tmp_path) / "vocab.txt", b"a\nb\nc")
    assert titles(tmp_path) == []
    assert titles(write(tmp_path / "vocab.txt", b"a\nb\n").parent) == ["vocab.txt looks truncated"]
    words = ["Ġ" + "a" * length for length in range(300)]
    merges = "".join(f"{word} a\n" for word in words[:-1])
    write(tmp_path / "bpe/tokenizer_config.json", {})
    write(tmp_path / "bpe/vocab.json", {word: number for number, word in enumerate(words)})
    assert titles(write(tmp_path / "bpe/merges.txt", merges.encode()).parent) == []
    half = "".join(merges.splitlines(True)[:150])
    assert titles(write(tmp_path / "bpe/merges.txt", half.encode()).parent) == ["merges.txt looks truncated"]


def test_a_ctc_model_has_no_embedding_to_resize(tmp_path):
    pretrained(tmp_path, ["lm_head.weight"], model_type="wav2vec2", architectures=["Wav2Vec2ForCTC"])
    write(tmp_path / "added_tokens.json", {"<s>": 3, "</s>": 4})
    assert titles(tmp_path) == []


def test_a_checkpoint_saved_without_checksums_needs_no_trust(tmp_path):
    data = pickle.dumps({"step": 1}, 2)
    whole = torch_zip(tmp_path / "m.pt", {"data.pkl": data}).read_bytes()
    checksum = zlib.crc32(data).to_bytes(4, "little")
    assert whole.count(checksum) == 2
    assert titles(write(tmp_path / "m.pt", whole.replace(checksum, bytes(4)))) == []


SENTENCES = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]
KINDS = {
    "peft": {"adapter_config.json": {}, "adapter_model.safetensors": safetensors(w=[1])},
    "sentence-transformers": {"modules.json": SENTENCES, "1_Pooling/config.json": {}},
    "timm": {
        "config.json": {"architecture": "a", "pretrained_cfg": {}},
        "model.safetensors": safetensors(w=[1]),
    },
    "processor": {"preprocessor_config.json": {"size": 8}},
}


@pytest.mark.parametrize(
    ("kind", "needs"),
    [
        ("peft", ("peft", "torch")),
        ("sentence-transformers", ("sentence-transformers", "torch")),
        ("timm", ("pillow", "timm", "torch")),
        ("processor", ("pillow", "torch", "torchvision")),
    ],
)
def test_a_kind_is_read_whole_and_brings_its_libraries(tmp_path, kind, needs):
    for name, content in KINDS[kind].items():
        write(tmp_path / name, content)
    model = identify(tmp_path)
    assert (model.kind, set(model.files), model.unread, titles(tmp_path)) == (kind, set(KINDS[kind]), (), [])
    assert Equipment(model).equip(parse_target("transformers==5.0.0")).extras == needs


def test_what_is_only_usual_is_not_added_to_an_interpreter(tmp_path):
    model = identify(write(tmp_path / "preprocessor_config.json", {"size": 8}))
    assert Equipment(model).equip(parse_target(sys.executable)).extras == ("pillow", "torch")


def test_a_sentence_transformer_with_its_own_module_needs_trust(tmp_path):
    write(tmp_path / "modules.json", [{"type": "own.Pooling", "path": ""}])
    assert look(tmp_path).findings[0].details == ("modules.json names the model's own code: own.Pooling",)


def test_variants_and_shards_of_any_name_belong_to_the_model(tmp_path):
    write(
        pretrained(tmp_path) / "model.safetensors.index.fp16.json", {"weight_map": {"w": "half.safetensors"}}
    )
    assert titles(tmp_path) == ["half.safetensors is missing"]
    write(tmp_path / "half.safetensors", safetensors(w=[1]))
    model = identify(tmp_path)
    loaders = [loader for loader in model.loaders(["transformers"]) if loader.part == "weights"]
    assert ([loader.options["variant"] for loader in loaders], model.unread) == (["", "fp16"], ())


def test_each_file_is_read_or_known_not_to_matter_or_named(tmp_path):
    pretrained(tmp_path)
    for name in ("README.md", ".gitattributes", "training_args.bin", "checkpoint-5/optimizer.pt", "train.py"):
        write(tmp_path / name, b"x")
    assert coverage.unread_files(identify(tmp_path), own_loader=False) == []
    for name in ("tf_model.h5", "onnx/model.onnx", "head.pt", "vae/config.json", "vae/weights.bin"):
        write(tmp_path / name, b"x")
    blocked, note = coverage.unread_files(identify(tmp_path), own_loader=False)
    assert (blocked.type, [item.name for item in blocked.items]) == ("blocked", ["head.pt", "vae/"])
    assert (note.type, note.details) == ("note", ("onnx/, tf_model.h5",))


def test_weights_in_another_form_are_not_passed_over_where_there_are_no_others(tmp_path):
    write(pretrained(tmp_path, weights=()) / "onnx/model.onnx", onnx())
    assert identify(tmp_path, ["transformers"]).unread == ("onnx/model.onnx",)
    assert identify(tmp_path, ["onnxruntime"]).path == tmp_path / "onnx/model.onnx"


def test_each_model_under_a_folder_is_found_once(tmp_path):
    files = {"a/m.onnx": onnx("w.bin"), "a/w.bin": bytes(8), "a/m.pt": legacy_torch(), ".git/m.pt": b"x"}
    files |= {"p/m.pdmodel": paddle_program("w"), "p/m.pdiparams": TENSOR, "hf/onnx/model.onnx": onnx()}
    files |= {
        "hf/training_args.bin": b"x",
        "st/modules.json": SENTENCES,
        "st/1_Pooling/pytorch_model.bin": b"x",
    }
    for name, content in files.items():
        write(tmp_path / name, content)
    pretrained(tmp_path / "hf")
    found = [str(path.relative_to(tmp_path)) for path in find_models(tmp_path)]
    assert found == ["a/m.onnx", "a/m.pt", "hf", "hf/onnx/model.onnx", "p/m.pdmodel", "st"]


def test_a_search_follows_links_and_goes_by_content(tmp_path):
    files = {"away/m.onnx": onnx(), "all/ranker": onnx(), "all/v1/m.onnx.v2": onnx(), "all/k.h5": b"x"}
    for name, content in {**files, "all/labels.txt": b"cat", "all/empty": b""}.items():
        write(tmp_path / name, content)
    root = tmp_path / "all"
    for name, target in {"current": "../away", "latest": "v1", "v1/loop": "..", "lost": "nowhere"}.items():
        (root / name).symlink_to(target)
    found = [str(path.relative_to(root)) for path in find_models(root)]
    assert found == ["k.h5", "lost", "ranker", "v1/m.onnx.v2", "current/m.onnx"]
    with pytest.raises(UsageError, match="a link to nowhere, which is not there"):
        identify(root / "lost")


def test_a_linked_folder_within_a_model_is_named_as_unread(tmp_path):
    write(tmp_path / "away/head.pt", legacy_torch())
    (pretrained(tmp_path / "hf") / "heads").symlink_to("../away")
    assert identify(tmp_path / "hf").unread == ("heads/head.pt",)
