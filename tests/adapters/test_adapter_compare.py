"""The comparison that every conformance verdict rests on."""

import numpy
import pytest

from mlcompat.adapters.compare import TOLERANCE, assert_close, assert_identical, compare_arrays, mismatches
from mlcompat.worker.failures import Wrong
from mlcompat.worker.wire import RawArray


def bfloat16(*bits):
    return RawArray("bfloat16", (len(bits),), numpy.array(bits, "uint16").tobytes())


def test_a_mismatch_gives_the_tensor_the_count_and_the_largest_error():
    with pytest.raises(Wrong) as caught:
        assert_identical({"a": [numpy.array([1.0, 2.5, 5.0])]}, {"a": [numpy.array([1.0, 2.0, 3.0])]})
    assert caught.value.signature == "a[0] has the wrong bits"
    assert "2 of 3 elements differ, the largest error is 2" in str(caught.value)


@pytest.mark.parametrize(
    ("actual", "expected", "kind"),
    [
        (numpy.zeros(2, "float32"), numpy.zeros(3), "dtype"),
        (numpy.zeros(1), numpy.zeros(()), "shape"),
        (numpy.zeros((0, 2)), numpy.zeros((2, 0)), "shape"),
        (numpy.zeros(1, "uint16"), bfloat16(0), "dtype"),
        (numpy.array([2**62]), numpy.array([2**62 + 1]), "values"),
        (numpy.array([numpy.nan]), numpy.array([1.0]), "values"),
        (numpy.array([numpy.inf]), numpy.array([-numpy.inf]), "values"),
        (numpy.array([1j]), numpy.array([-1j]), "values"),
        (bfloat16(0x3F80), bfloat16(0x4000), "values"),
        ([1], (1,), "type"),
        (1, 1.0, "type"),
        ("a", "b", "values"),
        ({}, {"a": 1}, "missing"),
        ([1, 2], [1], "unexpected"),
    ],
)
def test_differences_that_no_tolerance_covers(actual, expected, kind):
    assert [found.kind for found in mismatches(actual, expected, exact=False)] == [kind]
    assert mismatches(expected, expected, exact=True) == []


def test_bits_tell_zeros_and_nans_apart():
    for pair in ([0, 0x80000000], [0x7FC00000, 0x7FC00001]):
        first, second = (numpy.array(bits, "uint32").view("float32") for bits in pair)
        assert compare_arrays("x", first, second, exact=True).differing == 1
        assert compare_arrays("x", first, second, exact=False) is None


@pytest.mark.parametrize("dtype", sorted(set(TOLERANCE) - {"bfloat16"}))
def test_the_tolerance_is_the_stated_one(dtype):
    expected = numpy.array([0.0, 100.0])
    allowed = TOLERANCE[dtype] * (1 + expected)
    assert_close((expected + allowed * 0.8).astype(dtype), expected, dtype=dtype)
    with pytest.raises(Wrong, match="2 of 2"):
        assert_close((expected + allowed * 1.2).astype(dtype), expected, dtype=dtype)


def test_strides_do_not_matter():
    array = numpy.arange(6.0).reshape(2, 3)
    assert mismatches(numpy.asfortranarray(array), array, exact=True) == []
