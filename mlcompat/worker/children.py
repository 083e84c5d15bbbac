"""Watch one child: bound its time and output, and leave none of its processes behind."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
import select
import signal
import sys
import time
from typing import Any, Callable

from mlcompat.worker import wire

KEPT_BYTES = 32 * 1024
_PIPE_BYTES = 64 * 1024
_DETACHED = wire.frame(wire.dumps(wire.DETACHED))
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class HostGone(Exception):
    pass


def adopt_orphans() -> None:
    """Make daemonised grandchildren ours, so that they can be found and ended."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def restore_signals() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)


def living() -> set[int]:
    """The ids of this process's children."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return set()
    found = set()
    for name in filter(str.isdigit, os.listdir("/proc") if _LIBC else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(name))
    return found


def end_all(spared: set[int]) -> None:
    while strays := living() - spared:
        for pid in strays:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


class _Capture:
    """The two ends of a stream, and a hash of all of it."""

    def __init__(self) -> None:
        self.head, self.tail, self.size, self.hash = b"", b"", 0, hashlib.sha256()

    def extend(self, data: bytes) -> None:
        self.size += len(data)
        self.hash.update(data)
        room = KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-KEPT_BYTES:]

    def text(self) -> str:
        lost = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{lost} bytes left out]\n".encode() if lost else b""
        return (self.head + gap + self.tail).decode(errors="replace")


class Child:
    """Forks. In the child, `pid` is 0 and `replies` is the descriptor to answer on."""

    def __init__(self, folder: str, host: int) -> None:
        pipes = [os.pipe() for _ in range(3)]
        self._host, self._ends = host, [read for read, _ in pipes]
        self.replies = pipes[2][1]
        self._relay: Callable[[Any], None] | None = None
        self._answers, self._deadline, self._timeout = bytearray(), 0.0, 0.0
        sys.stdout.flush()
        sys.stderr.flush()
        self.pid = os.fork()
        if self.pid:
            for _, write in pipes:
                os.close(write)
            return
        try:
            os.setsid()
            if _LIBC:
                _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
            os.dup2(pipes[0][1], 1)
            os.dup2(pipes[1][1], 2)
            for descriptor in (*self._ends, pipes[0][1], pipes[1][1]):
                os.close(descriptor)
            os.chdir(folder)
        except OSError:
            os._exit(127)

    def watch(
        self, timeout: float, spared: set[int], relay: Callable[[Any], None] | None = None
    ) -> dict[str, Any]:
        """`relay` is given the output and the replies as they come, and each reply starts the time anew."""
        stdout, stderr = _Capture(), _Capture()
        sinks: dict[int, Any] = dict(zip(self._ends, (stdout, stderr, self._answers)))
        self._relay, self._timeout, self._deadline = relay, timeout, time.monotonic() + timeout
        status = None
        try:
            status = self._wait(sinks)
            if status is None and not self._stays():
                # A call prints its stack on this signal, which shows where it hung.
                os.kill(self.pid, signal.SIGUSR1)
                time.sleep(0.1)
        finally:
            stays = status is None and self._stays()
            if not stays:
                self._end(spared, reaped=status is not None)
        deadline = time.monotonic() + 1
        while sinks and time.monotonic() < deadline and self._read(sinks, 0):
            pass
        for descriptor in self._ends:
            os.close(descriptor)
        if status is not None:
            status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        streams = {"stdout": stdout.text(), "stderr": stderr.text(), "stdout_hash": stdout.hash.hexdigest()}
        return {"status": status, "stays": stays, "replies": bytes(self._answers), **streams}

    def wait_for_end(self, spared: set[int]) -> int:
        """For a child that stayed."""
        status = os.waitpid(self.pid, 0)[1]
        self._end(spared, reaped=True)
        return status

    def _stays(self) -> bool:
        return self._answers.endswith(_DETACHED)

    def _end(self, spared: set[int], *, reaped: bool) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        if not reaped:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        end_all(spared)

    def _wait(self, sinks: dict[int, Any]) -> int | None:
        pause = 0.0002
        while time.monotonic() < self._deadline and not self._stays():
            # The pipes cannot tell when it ends: a grandchild may hold them, or it may close them early.
            self._read(sinks, 0.05 if sinks else pause)
            pause = pause if sinks else min(pause * 1.3, 0.05)
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                return status
        return None

    def _read(self, sinks: dict[int, Any], wait: float) -> bool:
        ready = select.select([self._host, *sinks], [], [], wait)[0]
        if self._host in ready:
            raise HostGone
        for descriptor in ready:
            data = os.read(descriptor, _PIPE_BYTES)
            is_reply = sinks[descriptor] is self._answers
            if not data:
                del sinks[descriptor]
            elif self._relay and is_reply:
                self._relay({"replied": data})
                self._deadline = time.monotonic() + self._timeout
            else:
                sinks[descriptor].extend(data)
                if self._relay:
                    self._relay({"printed": data})
        return bool(ready)
