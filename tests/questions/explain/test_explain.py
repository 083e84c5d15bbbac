"""`mlcompat explain`, on tracebacks that real releases printed (tests/logs, named CASE--what)."""

import json
import textwrap
import traceback

import pytest
from explain_logs import IN_TRANSFORMERS, LOGS, log_of

from mlcompat.questions.explain.known import known_messages
from mlcompat.questions.explain.messages import Passage

pytest_plugins = ["explaining"]

CUBLAS = "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`\n"


def names(matches):
    return [match.name for match in matches]


def each_line(text, change):
    return "\n".join(change(line) for line in text.splitlines())


def wrapped(text):
    return each_line(text, lambda line: "\n".join(line[n : n + 37] for n in range(0, len(line), 37)))


FORMS = {
    "plain": lambda text: text,
    "colour": lambda text: text.replace("Error", "\x1b[1;31mError\x1b[0m").replace(
        " of ", " \x1b[32mof\x1b[m "
    ),
    "wrapped": wrapped,
    "word-wrapped": lambda text: each_line(text, lambda line: textwrap.fill(line, 50)),
    "timestamps": lambda text: each_line(wrapped(text), "2025-03-04T10:11:12.1234567Z {}".format),
    "logger": lambda text: each_line(text, "[rank0]: 2025-03-04 10:11:12,123 - ERROR - {}".format),
    "crlf": lambda text: wrapped(text).replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "gbk": lambda text: f"开始训练模型\n{text.replace('/project/', '/模型/')}".encode("gbk", "replace"),
    "windows paths": lambda text: text.replace("/project/", "C:\\Users\\me\\").replace("/venv/", "D:\\env\\"),
    "long log": lambda text: "step 1: error rate 0.5\n" * 20_000 + text + "done\n" * 20_000,
}


@pytest.mark.parametrize("form", FORMS)
def test_real_errors_are_found_in_any_form(explain, form):
    found = {log.name: [match.name for match in explain(FORMS[form](log.read_text()))] for log in LOGS}
    assert len(found) > 10
    assert {name: cases for name, cases in found.items() if name.partition("--")[0] not in cases[:2]} == {}


def test_other_numbers(explain):
    text = (LOGS[0].parent / "pickle_vs_binary_params--paddle-2.6.2.txt").read_text()
    assert (
        explain(text.translate(str.maketrans("123456789", "987654321")))[0].name == "pickle_vs_binary_params"
    )


def test_two_errors_with_the_same_long_start_are_told_apart(explain):
    for name, other in (("pickled_module", "pickle_protocol_4"), ("pickle_protocol_4", "pickled_module")):
        found = [match.name for match in explain(log_of(name))]
        assert found[0] == name
        assert other not in found


WEIGHTS_ONLY = "Weights only load failed. Other advice. WeightsUnpickler error: Unsupported operand {}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (WEIGHTS_ONLY.format(118), ["lfs_pointer"]),
        (WEIGHTS_ONLY.format(60), ["web_page_as_checkpoint"]),
        (WEIGHTS_ONLY.format(149), ["plain_pickle_as_checkpoint", "pickle_protocol_4"]),
        (WEIGHTS_ONLY.format(176), ["safetensors_as_checkpoint"]),
        (WEIGHTS_ONLY.format(11), []),
        ("invalid load key, 'v'.", ["lfs_pointer"]),
        ("""UnpicklingError('invalid load key, \\'<\\'.')""", ["web_page_as_checkpoint"]),
        ("UnpicklingError: invalid load key, '\\x00'.", []),
    ],
)
def test_a_number_that_identifies_the_cause_counts(explain, text, expected):
    assert names(explain(text)) == expected


@pytest.mark.parametrize(
    ("missing", "unexpected", "expected"),
    [
        ("fc.bias", "module.fc.bias", ["module_prefix"]),
        ("module.fc.bias", "fc.bias", ["module_prefix"]),
        ("module.fc.bias", "module._orig_mod.fc.bias", ["compiled_state_dict"]),
        ("module.fc.bias", 'epoch", "state_dict', ["nested_state_dict"]),
        ("fc.bias", 'epoch", "net", "opt', ["nested_state_dict"]),
        ("module.fc.bias", "module.head.bias", ["other_architecture"]),
        ("fc.bias", "module.head.bias", ["other_architecture"]),
        ("fc.bias", "modules.0.bias", ["other_architecture"]),
        ("embeddings.position_ids", "bert.embeddings.position_ids", ["position_ids_in_state_dict"]),
    ],
)
def test_the_keys_of_a_state_dict_decide_however_many_there_are(explain, missing, unexpected, expected):
    keys = ", ".join([f'"{missing}"'] * 500)
    text = f'Missing key(s) in state_dict: {keys}.\n\tUnexpected key(s) in state_dict: "{unexpected}".'
    assert names(explain(f"RuntimeError: Error(s) in loading state_dict for Net:\n\t{text}")) == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Input(Ids) of LookupTableV2Op should not be null", "ifelse_with_dict"),
        ("Asking to pad but the tokenizer does not have a padding token.", "no_padding_token"),
        ("RuntimeError: Attempting to deserialize object on a CUDA device", "cublas_init"),
        ("_pickle.UnpicklingError: Weights only load failed.", "pickled_module"),
        ("RuntimeError: Error(s) in loading state_dict for ResNet:", "size_mismatch"),
    ],
)
def test_the_start_of_a_message_is_a_partial_match(explain, text, name):
    matches = explain(text)
    assert name in names(matches)
    assert all(match.partial for match in matches)


@pytest.mark.parametrize("side", ["Missing", "Unexpected"])
def test_one_more_layer_in_a_wrapped_model_is_no_matter_of_prefixes(explain, side):
    start = "RuntimeError: Error(s) in loading state_dict for DataParallel:"
    found = explain(f'{start}\n\t{side} key(s) in state_dict: "module.aux.weight".')
    assert names(found) == ["other_architecture"]


SIZES = "The size of tensor a ({}) must match the size of tensor b ({}) at non-singleton dimension {}"


@pytest.mark.parametrize(
    ("one", "other", "dimension", "expected"),
    [
        (4, 3, 0, ["normalize_channels"]),
        (611, 512, 1, ["input_too_long"]),
        (624, 620, 3, ["skip_connection_size"]),
        (32, 16, 0, []),
        (10, 1000, 1, []),
        (3, 2, 1, []),
        (64, 128, 3, []),
    ],
)
def test_two_sizes_that_differ_have_a_cause_only_in_some_pairs(explain, one, other, dimension, expected):
    assert names(explain("RuntimeError: " + SIZES.format(one, other, dimension))) == expected


def frame(file, code):
    return f'Traceback (most recent call last):\n  File "/venv/{file}", line 7, in run\n    {code}\n'


IN_LOAD = frame("torch/serialization.py", "result = unpickler.load()")
IN_LOADER = frame("torch/utils/data/dataloader.py", "self = reduction.pickle.load(from_parent)")
IN_EMBEDDINGS = frame("transformers/models/bert/modeling_bert.py", "found = self.{}_embeddings(ids)")
OUT_OF_RANGE = "IndexError: index out of range in self"
NO_MODULE = "ModuleNotFoundError: No module named '{}'"
IN_LOSS = frame("train.py", "loss = mse_loss(scores, labels)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (IN_LOAD + "EOFError: Ran out of input", ["cut_off_checkpoint"]),
        (IN_LOADER + "EOFError: Ran out of input", []),
        (IN_LOAD + NO_MODULE.format("ultralytics.yolo"), ["pickled_class_missing"]),
        (IN_LOAD + NO_MODULE.format("numpy._core"), ["numpy2_checkpoint"]),
        (IN_LOADER + NO_MODULE.format("models"), []),
        (IN_LOAD + "OSError: busy\n" + IN_LOADER + NO_MODULE.format("cv2"), []),
        (NO_MODULE.format("ultralytics.yolo"), []),
        (IN_LOAD + "UnpicklingError: invalid load key, 'x'.", ["safetensors_as_checkpoint"]),
        (IN_LOADER + "UnpicklingError: invalid load key, 'x'.", []),
        (frame("functional.py", "return tensor.sub_(mean)") + SIZES.format(4, 3, 0), ["normalize_channels"]),
        (IN_LOSS + SIZES.format(4, 3, 0), []),
        (
            frame("bert.py", "embeddings += position_embeddings") + SIZES.format(600, 512, 1),
            ["input_too_long"],
        ),
        (IN_LOSS + SIZES.format(600, 512, 1), []),
        (frame("unet.py", "return self.forward(x)") + SIZES.format(30, 32, 3), ["skip_connection_size"]),
        (IN_LOSS + SIZES.format(30, 32, 3), []),
        (IN_LOSS + "RuntimeError: mat1 and mat2 shapes cannot be multiplied (3x4 and 3x4)", []),
        (IN_EMBEDDINGS.format("word") + OUT_OF_RANGE, ["added_tokens", "embedding_ids"]),
        (IN_EMBEDDINGS.format("position") + OUT_OF_RANGE, ["input_too_long", "embedding_ids"]),
        (
            frame("transformers/auto.py", 'CONFIG_MAPPING[config_dict["model_type"]]') + "KeyError: 'llama'",
            ["unknown_model_type"],
        ),
        (frame("transformers/trainer.py", "batch[name]") + "KeyError: 'mistral'", []),
        (
            frame("train.py", "config = LoraConfig(rank=8)")
            + "TypeError: LoraConfig.__init__() got an unexpected keyword argument 'rank'",
            [],
        ),
    ],
)
def test_the_traceback_decides_a_message_that_any_program_could_give(explain, text, expected):
    assert names(explain(text)) == expected


def test_a_library_that_the_traceback_does_not_pass_through_is_not_blamed(explain):
    log = log_of("pickled_module")
    assert names(explain(log)) == ["pickled_module"]
    assert (
        names(explain(log.replace("/project/", "/venv/pytorch_lightning/")))[0] == "hyperparameters_refused"
    )


def test_a_title_puts_the_cause_that_needs_no_further_detail_first(explain):
    assert explain("Weights only load failed")[0].name == "pickled_module"


@pytest.mark.parametrize(
    "text",
    [
        "RuntimeError: [enforce fail at inline_container.cc:222] . no such record: data/1",
        "DecodeError: Error parsing message with type 'google.protobuf.Struct': Wire format was corrupt",
    ],
)
def test_another_error_that_starts_alike_matches_nothing(explain, text):
    assert explain(text) == []


def test_a_whole_message_is_not_partial(explain):
    assert not any(explain(log.read_text())[0].partial for log in LOGS)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Unsupported model IR version: 9, max supported IR version: 8", "ir_version"),
        ("No module named 'paddle.fluid'", "fluid_removed"),
        ("RuntimeError: Numpy is not available", "numpy2_bridge"),
        ("AttributeError: _ARRAY_API not found", "numpy2_import"),
        (
            "Can't load tokenizer for 'my-bert'. If you were trying to load it from "
            "'https://huggingface.co/models', make sure you don't have a local directory with the same name. "
            "Otherwise, make sure 'my-bert' is the correct path to a directory containing all relevant files "
            "for a CLIPTokenizer tokenizer.",
            "missing_vocabulary",
        ),
        (
            "You are trying to save a non contiguous tensor: `w` which is not allowed.",
            "save_file_refuses_state_dict",
        ),
        ("Invalid rank for input: images Got: 3 Expected: 4", "input_does_not_fit"),
        ("Input type (float) and bias type (c10::Half) should be the same", "input_dtype"),
        (
            "GLM4Tokenizer._pad() got an unexpected keyword argument 'padding_side'",
            "custom_tokenizer_padding_side",
        ),
        ("'MyModel' object has no attribute 'all_tied_weights_keys'", "post_init_required"),
        (IN_TRANSFORMERS + "'PhiForCausalLM' object has no attribute 'generate'", "generate_not_inherited"),
        (
            IN_TRANSFORMERS + "'GLMTokenizer' object has no attribute 'tokenizer'",
            "custom_tokenizer_init_order",
        ),
        (
            "`rope_scaling` must be a dictionary with two fields, `type` and `factor`, got {'factor': 32.0}",
            "llama3_rope_scaling",
        ),
        ("Could not find an implementation for Cos(7) node with name '/a/Cos'", "no_kernel_for_dtype"),
        ("Could not find an implementation for ConvInteger(10) node with name 'a'", "quantized_convolution"),
        (
            "Tokenizer class YiTokenizer does not exist or is not currently imported.",
            "unknown_tokenizer_class",
        ),
        ("RuntimeError: operator torchvision::nms does not exist", "built_for_another_torch"),
        (
            "LoraConfig.__init__() got an unexpected keyword argument 'loftq_config'",
            "config_from_newer_release",
        ),
    ],
)
def test_a_bare_message_with_the_users_own_names(explain, text, name):
    assert explain(text)[0].name == name


def test_every_recorded_error_finds_its_own_case(cases):
    missed = set()
    for message, entries in known_messages(cases).items():
        frames = entries[0].case.record.traceback_shows[:1]
        passage = Passage("\n".join([*frames, entries[0].signature]))
        sighting = message.find(passage)
        if not sighting or not sighting.is_whole:
            missed.add(entries[0].signature)
    assert missed == set()


def test_several_causes_come_likeliest_first(explain):
    matches = explain(log_of("merges_as_pairs"))
    assert names(matches) == ["merges_as_pairs", "second_file_format", "space_in_merges"]
    assert all("Open the file to confirm it" in match.cause for match in matches)


def test_one_message_with_several_reported_causes(explain):
    matches = explain(CUBLAS)
    assert {match.name for match in matches} == {"cublas_init", "added_tokens"}
    assert len({match.cause for match in matches}) >= 4
    assert all(match.reported for match in matches)


def test_a_common_message_needs_its_package(explain):
    text = "File \"/venv/{}/save.py\", line 80\nIsADirectoryError: [Errno 21] Is a directory: '/code/model'\n"
    best = explain(text.format("oneflow"))[0]
    assert (best.name, best.package, best.reported) == ("save_to_directory", "oneflow", True)
    assert explain(text.format("pandas")) == []


@pytest.mark.parametrize(
    "code",
    [
        "{}['weight']",
        "[][3]",
        "1 / 0",
        "open('/no/such/file')",
        "open('/')",
        "import absent_package",
        "None.shape",
        "int('x')",
        "__import__('json').loads('')",
        "__import__('pickle').loads(b'')",
        "assert False",
        "raise NotImplementedError",
        "import models",
        "[].keys()",
        "__import__('numpy').ones(())[0]",
        "__import__('collections').OrderedDict().tolist()",
        "__import__('numpy').ones(3) + __import__('numpy').ones(4)",
    ],
)
def test_unrelated_tracebacks_match_nothing(explain, code):
    with pytest.raises(Exception) as caught:
        exec(code)
    assert explain("".join(traceback.format_exception(caught.value))) == []


@pytest.mark.parametrize(
    "last",
    [
        "KeyError: 'input_ids'",
        "ModuleNotFoundError: No module named 'paddle.fluid.core_avx'",
        "RuntimeError: CUDA error: out of memory",
        "FileNotFoundError: [Errno 2] No such file or directory: 'model.pt'",
        "RuntimeError: shape '[2, 7, 32, 128]' is invalid for input of size 14336",
        "AttributeError: 'NoneType' object has no attribute 'get'",
        "[ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Gather node. Name:'a' "
        "Status Message: Failed to allocate memory for requested buffer of size 7",
    ],
)
def test_ordinary_errors_inside_a_framework_match_nothing(explain, last):
    assert explain(f'  File "/venv/site-packages/torch/nn/modules/module.py", line 9, in f\n{last}\n') == []


@pytest.mark.parametrize(("owner", "attribute"), [("NoneType", "generate"), ("Trainer", "tokenizer")])
def test_another_kind_of_object_that_lacks_the_attribute_matches_nothing(explain, owner, attribute):
    assert explain(f"{IN_TRANSFORMERS}'{owner}' object has no attribute '{attribute}'") == []


def test_the_command(project):
    done = project.cli("explain", "--json", stdin=CUBLAS)
    assert done.returncode == 0
    assert json.loads(done.stdout)[0].keys() >= {"name", "title", "cause", "workaround"}
    nothing = project.cli("explain", project.write("日志 1.log", "KeyError: 'x'"))
    assert (nothing.returncode, nothing.stdout[:16]) == (1, "No known failure")
    assert project.cli("explain", "missing.log").returncode == 2


def test_the_command_names_the_nearest_release_and_the_commits(project):
    record = """
    [[commits]]
    change = "broke"
    hash = "0123456789abcdef"
    subject = "Drop the old layout"

    [[measured]]
    tests = ["test_it"]
    targets = ["tiny==1.0", "tiny==1.1"]
    outcome = "pass"

    [[measured]]
    tests = ["test_it"]
    targets = ["tiny==2.0"]
    outcome = "error"
    signature = "ValueError: This layout is no longer understood. Convert the file first."
    """
    project.case("layout", "def test_it():\n    assert 1", record)
    done = project.cli("explain", "--target=tiny==2.1", stdin="This layout is no longer understood")
    for text in (
        "A partial match",
        "tiny==1.1 is the nearest",
        "Broke in    0123456789ab Drop the old layout",
    ):
        assert text in done.stdout
    assert project.cli("explain", "--target=tiny", stdin=CUBLAS).returncode == 2
