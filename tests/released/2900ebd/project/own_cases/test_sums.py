import checks
import pytest
import tiny


@pytest.fixture
def written(tmp_path):
    (tmp_path / "sum.txt").write_text(str(tiny.add(1, 2)))
    return tmp_path


def test_in_a_helper():
    checks.sums_are_right()


@pytest.mark.parametrize("size", [0.5, 2.0])
def test_floats(size):
    assert tiny.add(size, size) == 2 * size


def test_names(tmp_path, monkeypatch):
    monkeypatch.setattr(tiny, "NODE", "/encoder/Conv", raising=False)
    if tiny.VERSION == (3, 0):
        raise RuntimeError(f"Node '{tiny.NODE}' of {tmp_path / 'model.onnx'} has the id 1234567890")


def test_contract():
    with pytest.raises(TypeError):
        tiny.add(1)


def test_skips_on_some_machines(monkeypatch):
    import os

    if os.environ.get("OTHER_MACHINE"):
        pytest.skip("not on this machine")
    assert tiny.VERSION


def test_read(written):
    assert (written / "sum.txt").read_text() == "3"
