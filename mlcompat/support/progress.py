"""Progress and warnings, on stderr so that stdout holds results alone."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator

from mlcompat.support.secrets import without_secrets

Say = Callable[[str], None]

_SECONDS_BETWEEN_LINES = 30
_BAR_WIDTH = 20
_ERASE_BELOW, _SAVE_CURSOR, _RESTORE_CURSOR = "\x1b[J", "\x1b7", "\x1b8"
#: Down one row in the same column. At the bottom it scrolls.
_DOWN = "\x1bD"


class Display:
    """A `Say` that also draws bars where it writes to a terminal.

    The bars stand below the cursor, so others, such as pytest with its dots, can go on writing to their line.
    rich's bars would erase that line.
    `end_line` is called before each message, to end such a line.
    """

    def __init__(
        self,
        descriptor: int,
        *,
        prefix: str = "",
        bars: bool = True,
        end_line: Callable[[], None] | None = None,
    ) -> None:
        self._descriptor, self._prefix, self._bars, self._end_line = descriptor, prefix, bars, end_line
        self._rows: dict[object, str] = {}
        self._lock = threading.RLock()

    def __call__(self, message: str) -> None:
        with self._lock:
            self.hide()
            if self._end_line:
                self._end_line()
            self._write(f"{self._prefix}{without_secrets(message)}\n")
            self._draw()

    @property
    def has_bars(self) -> bool:
        return self._bars and os.isatty(self._descriptor) and os.environ.get("TERM") != "dumb"

    def show(self, key: object, row: str) -> None:
        """Add a row, or change the one that was added with this key."""
        with self._lock:
            self._rows[key] = row
            self._draw()

    def remove(self, key: object) -> None:
        with self._lock:
            self.hide()
            self._rows.pop(key, None)
            self._draw()

    def hide(self) -> None:
        """Erase the bars until they next change. Call it before writing whole lines by other means."""
        with self._lock:
            if self._rows:
                self._write(_ERASE_BELOW)

    def _draw(self) -> None:
        if not self._rows:
            return
        # A row that wrapped would scroll the saved place away.
        width = (os.get_terminal_size(self._descriptor).columns or 80) - 1
        rows = "".join(f"{_DOWN}\r{row[:width]}" for row in self._rows.values())
        make_room = f"{_DOWN * len(self._rows)}\x1b[{len(self._rows)}A"
        self._write(f"{_ERASE_BELOW}{make_room}{_SAVE_CURSOR}{rows}{_RESTORE_CURSOR}")

    def _write(self, text: str) -> None:
        os.write(self._descriptor, text.encode(sys.getfilesystemencoding(), "backslashreplace"))


class _OnStderr(Display):
    def _write(self, text: str) -> None:
        # Through sys.stderr, which a program that calls mlcompat may have redirected.
        sys.stderr.write(text)
        sys.stderr.flush()


say: Say = _OnStderr(2)


@contextlib.contextmanager
def download_bar(
    say: Say, name: str, expected: int, unpacked: Callable[[], int]
) -> Iterator[Callable[[int], None]]:
    """Show a download. Call what it yields each second, with the count of seconds.

    `unpacked` measures its bytes on disk, and `expected` estimates them or is 0. Without a terminal, only a
    slow download gets a few lines.
    """
    display = say if isinstance(say, Display) and say.has_bars else None

    def tick(second: int) -> None:
        if display:
            display.show(tick, _bar(name, unpacked(), expected))
        elif _is_time_for_a_line(second):
            say(f"{name}: {size_text(unpacked())} unpacked after {second} s")

    try:
        tick(0)
        yield tick
    finally:
        if display:
            display.remove(tick)


def _is_time_for_a_line(second: int) -> bool:
    """After half a minute, and each time the wait has doubled."""
    return second in (_SECONDS_BETWEEN_LINES * 2**step for step in range(8))


def _bar(name: str, size: int, expected: int) -> str:
    filled = min(_BAR_WIDTH * size // expected, _BAR_WIDTH - 1) if expected else 0
    return f"[{'#' * filled:-<{_BAR_WIDTH}}] {name}: {size_text(size)} unpacked"


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
