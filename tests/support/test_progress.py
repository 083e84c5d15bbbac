"""Bars on a terminal, and a few plain lines in a log."""

import os
import pty

import pytest

from mlcompat.support.progress import Display, download_bar


@pytest.fixture
def terminal(monkeypatch):
    """Its descriptor, and a function that returns what was written since the last call."""
    monkeypatch.setenv("TERM", "xterm")
    reader, writer = pty.openpty()

    def written():
        os.write(writer, b"END")
        data = b""
        while not data.endswith(b"END"):
            data += os.read(reader, 4096)
        return data.decode().removesuffix("END")

    yield writer, written
    os.close(reader)
    os.close(writer)


def test_each_download_has_one_bar_that_is_redrawn_in_place(terminal):
    descriptor, written = terminal
    display, sizes = Display(descriptor), iter([0, 50 * 10**6])
    with download_bar(display, "small", 10, lambda: 0):
        with download_bar(display, "torch", 100 * 10**6, lambda: next(sizes)) as tick:
            written()
            tick(1)
            frame = written()
            assert frame.count("[##########----------] torch: 50 MB unpacked") == frame.count("small") == 1
            # No line is added, and the cursor goes back to where pytest's dots are.
            assert "\n" not in frame
            assert frame.endswith("\x1b8")
        assert "torch" not in written()
    assert written() == "\x1b[J"


def test_a_message_goes_above_the_bars_on_a_line_of_its_own(terminal):
    descriptor, written = terminal
    display = Display(descriptor, prefix="[mlcompat] ", end_line=lambda: os.write(descriptor, b"\n"))
    with download_bar(display, "torch", 0, lambda: 0):
        written()
        display("from https://me:word@x.org")
        erased, message, bars = written().split("\r\n")
    assert (erased, message) == ("\x1b[J", "[mlcompat] from https://***@x.org")
    assert "torch" in bars


def test_a_log_gets_a_few_plain_lines(tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        download_bar(Display(log.fileno()), "torch", 1, lambda: 10**9) as tick,
    ):
        for second in range(1, 200):
            tick(second)
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines == [f"torch: 1.0 GB unpacked after {second} s" for second in (30, 60, 120)]
