"""Without --trust, nothing but tensors and plain containers may reach an unpickler."""

import argparse
import collections
import contextlib
import io
import pickle
import struct
import tarfile
import tracemalloc
import warnings
import zipfile

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_files import legacy_torch, pretrained, torch_zip, write

from mlcompat.adapters.formats import pickles
from mlcompat.adapters.formats.recognition import identify
from mlcompat.adapters.formats.torch_files import TorchCheckpoint
from mlcompat.adapters.formats.trust import code_in

NAMESPACE = pickle.dumps(argparse.Namespace(), 2)
PLAIN = pickle.dumps({}, 2)


def text(word):
    return b"\x8c" + bytes([len(word)]) + word.encode()


def refusal(path):
    return " ".join(code_in(TorchCheckpoint.single(path)))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_and_plain_containers_pass(tmp_path, protocol):
    value = collections.OrderedDict(
        w=numpy.ones((40, 900)), s=numpy.float32(1), rest=[{1}, (b"x", 2j), "字" * 999]
    )
    assert refusal(write(tmp_path / "m", pickle.dumps(value, protocol))) == ""


@pytest.mark.parametrize("protocol", range(6))
def test_a_class_is_named_in_every_protocol(tmp_path, protocol):
    # The strings come first, so that the reference to the class takes them from the memo.
    value = [argparse.__name__, argparse.Namespace.__qualname__, {"deep": [argparse.Namespace(a=1)]}]
    assert "argparse.Namespace" in refusal(write(tmp_path / "m", pickle.dumps(value, protocol)))


DECOY = text("collections") + text("OrderedDict")
REAL = text("argparse") + text("Namespace")


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(REAL + DECOY + b"00\x93", id="decoy popped"),
        pytest.param(REAL + b"(" + DECOY + b"1\x93", id="decoy behind a mark"),
        pytest.param(REAL + b"(0\x93", id="mark popped"),
        pytest.param(REAL + b"q\x010q\x000" + DECOY + b"00h\x00h\x01\x93", id="memo"),
        pytest.param(
            DECOY + b"\x94" + text("Namespace") + b"q\x00" + text("argparse") + b"h\x00\x93",
            id="memo overwritten",
        ),
        pytest.param(
            b"Nq\x07" + text("argparse") + b"\x94g1\n" + text("Namespace") + b"\x93", id="memo with a gap"
        ),
        pytest.param(b"(iargparse\nNamespace\n", id="INST"),
        pytest.param(b"cargparse\nNamespace\n0N", id="result dropped"),
    ],
)
def test_the_scan_sees_what_the_unpickler_imports(tmp_path, body):
    data = b"\x80\x04" + body + b"."
    assert imported(data) == {"argparse:Namespace"}
    assert refusal(write(tmp_path / "m", data)) == "m refers to argparse.Namespace"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"\x82\x01.", "outside the file"),
        (b"\x97.", "outside the file"),
        (b"c_codecs\nencode\n)R" + text("x") + b"\x93.", "computes the name"),
        (b"Vargparse\nVNamespace\n\x93.", "computes the name"),
        (b"ccollections\nOrderedDict\n}b.", "alters a class"),
        (b"\x95" + struct.pack("<Q", 3) + text("long") + b".", "frames"),
        (b"Np0x1\n.", "memo index"),
        (b"h\x05.", "nothing to work on"),
        (b"\xfe.", "no pickle opcode"),
        (b"N", "ends in the middle"),
        (b"\x8e" + struct.pack("<Q", 2**62), "ends in the middle"),
        (b"N.\xff", "no pickle opcode"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, body, reason):
    assert reason in refusal(write(tmp_path / "m", b"\x80\x04" + body))


@pytest.mark.parametrize(
    "name",
    [
        "torch.storage _load_from_bytes",
        "torch load",
        "_pickle loads",
        "numpy load",
        "builtins eval",
        "builtins getattr",
        "collections OrderedDict.fromkeys",
        "torch Size.__class__",
        "torch.nn parameter.Parameter",
    ],
)
def test_nested_loads_and_attributes_of_allowed_names_are_refused(tmp_path, name):
    data = b"\x80\x04" + b"".join(map(text, name.split())) + b"\x93."
    assert name.replace(" ", ".") in refusal(write(tmp_path / "m", data))


@pytest.mark.parametrize("place", ["protocol", "system", "value", "keys"])
def test_each_pickle_of_a_legacy_checkpoint_is_read(tmp_path, place):
    assert refusal(write(tmp_path / "m", legacy_torch())) == ""
    assert "Namespace" in refusal(write(tmp_path / "m", legacy_torch(**{place: argparse.Namespace()})))


def test_a_pickle_after_the_first_is_read(tmp_path):
    assert "Namespace" in refusal(write(tmp_path / "m", PLAIN + NAMESPACE))


@pytest.mark.parametrize("twin", ["archive/data.pkl", "archive/DATA.PKL"])
def test_every_pickle_in_an_archive_is_read(tmp_path, twin):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        archive.writestr(twin, NAMESPACE)
        archive.writestr("archive/data.pkl", PLAIN)
    assert "Namespace" in refusal(tmp_path / "m")


def test_files_that_read_in_two_ways_are_refused(tmp_path):
    first, second = (torch_zip(tmp_path / "z", {"data.pkl": p}).read_bytes() for p in (NAMESPACE, PLAIN))
    assert refusal(tmp_path / "z") == ""
    assert "comes before its zip" in refusal(write(tmp_path / "m", first + second))
    assert "tar archive" in refusal(write(tmp_path / "m", tarfile.TarInfo("pickle").tobuf()))


def test_a_folder_is_vetted_by_what_transformers_would_load(tmp_path):
    write(pretrained(tmp_path) / "training_args.bin", NAMESPACE)
    torch_zip(tmp_path / "pytorch_model.bin", {"data.pkl": NAMESPACE})
    assert code_in(identify(tmp_path)) == []
    assert not any(name.endswith(".bin") for name in identify(tmp_path).files)
    (tmp_path / "model.safetensors").unlink()
    assert code_in(identify(tmp_path)) == ["pytorch_model.bin refers to argparse.Namespace"]
    write(tmp_path / "model.safetensors.index.json", {"weight_map": {"w": "training_args.bin"}})
    assert code_in(identify(tmp_path)) == ["training_args.bin refers to argparse.Namespace"]


def test_own_code_is_named(tmp_path):
    pretrained(tmp_path, auto_map={"AutoModel": "modeling_own.Own"})
    write(tmp_path / "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.Slow", None]}})
    assert [line.rpartition(" ")[2] for line in code_in(identify(tmp_path))] == [
        "modeling_own.Own",
        "own.Slow",
    ]


def test_the_scan_does_not_hold_the_data(tmp_path):
    path = write(tmp_path / "m", pickle.dumps(numpy.zeros(20_000_000, "uint8"), 4))
    tracemalloc.start()
    try:
        assert pickles.scan(path)[1] is None
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def imported(data):
    """What Python's own unpickler asks for. It gets a harmless class each time."""
    names = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}:{name}")
            return type("Harmless", (), {"__init__": lambda *_: None})

    with contextlib.suppress(Exception):
        Watching(io.BytesIO(data)).load()
    return names


PIECES = [*map(text, "abc"), b"cd\ne\n", b"q\x00", b"q\x01", b"h\x00", b"h\x01", b"g1\n", b"p0\n"]
PIECES += [bytes([code]) for code in b"\x93\x93\x94(0012N)]}tl\x85\x86Raesub"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_no_order_of_opcodes_hides_an_import(tmp_path_factory, pieces):
    data = b"\x80\x04" + text("x") + b"\x94" + text("y") + b"\x94" + text("z") + b"".join(pieces) + b"\x93."
    found, unclear = pickles.scan(write(tmp_path_factory.getbasetemp() / "drawn.pkl", data))
    assert unclear or imported(data) <= found
