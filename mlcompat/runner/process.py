"""The host's end of one warm worker."""

from __future__ import annotations

import contextlib
import io
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from mlcompat.envs.environment import BOOT, Environment
from mlcompat.envs.filelocks import FileLock
from mlcompat.worker import wire

_IMPORT_SECONDS = 600
_GRACE_SECONDS = 30


class WorkerLost(Exception):
    """The worker itself died or stopped answering."""


class _Waking(io.RawIOBase):
    """Reads a socket. Python handles a signal that came to another thread only when the main one wakes."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._poll = channel, select.poll()
        self._poll.register(channel, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        deadline = time.monotonic() + (self._channel.gettimeout() or 0)
        while not self._poll.poll(500):
            if time.monotonic() > deadline:
                raise TimeoutError
        return self._channel.recv_into(buffer)


class Worker:
    def __init__(self, environment: Environment, slot: FileLock | None, folder: Path) -> None:
        self.environment, self._slot = environment, slot
        self.warmed: set[str] = set()
        self._lent = ""
        #: The ids of the children that have taken over the channel. Each is a fork of the one before.
        self.sessions: list[int] = []
        self._child: int | None = None
        self._log = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  Lives as long as the worker.
        self._socket, theirs = socket.socketpair()
        self._replies = io.BufferedReader(_Waking(self._socket))
        with theirs:
            self._process = subprocess.Popen(
                [environment.python, BOOT, "serve", str(theirs.fileno())],
                cwd=folder,
                env=environment.variables(),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                # Out of reach of the terminal's Ctrl-C, which would look like a test's crash.
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def has_threads(self) -> bool:
        """A fork of it may then hang on a lock that one of them held, through no fault of the release."""
        return len(list(Path(f"/proc/{self._process.pid}/task").glob("*"))) > 1

    def warm(self, modules: Iterable[str], lent: str = "") -> None:
        """`lent` is a folder with pytest in it."""
        new = [name for name in dict.fromkeys(modules) if name not in self.warmed]
        if new or (lent and lent != self._lent):
            self.return_to(None)
            self._exchange({"warm": new, "lent": lent}, _IMPORT_SECONDS)
            self.warmed.update(new)
            self._lent = lent or self._lent

    def run(
        self,
        request: dict[str, Any],
        *,
        session: Hashable | None = None,
        listen: Callable[[dict[str, bytes]], None] | None = None,
    ) -> dict[str, Any]:
        """The child is a fork of `session`, or else of the worker. With `may_stay` it may become a session.

        `listen` is given the child's output and replies as they come.
        """
        self.return_to(session)
        request = {**request, "stream": listen is not None}
        self._child = child = self._exchange(request, _IMPORT_SECONDS)["pid"]
        while "status" not in (reply := self._exchange(None, request["timeout"] + _GRACE_SECONDS)):
            if listen:
                listen(reply)
        if reply.pop("stays"):
            self.sessions.append(child)
        self._child = None
        return reply

    def interrupt(self) -> None:
        """For another thread: the call in progress raises WorkerLost."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def return_to(self, session: Hashable | None) -> None:
        while self.sessions and self.sessions[-1] != session:
            self._exchange({"leave": True}, _GRACE_SECONDS)
            self.sessions.pop()

    def _exchange(self, request: dict[str, Any] | None, timeout: float) -> dict[str, Any]:
        data = None
        with contextlib.suppress(OSError):
            self._socket.settimeout(timeout)
            if request is not None:
                self._socket.sendall(wire.frame(wire.dumps(request)))
            data = wire.read_frame(self._replies)
        if data is None:
            self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 4000))
            raise WorkerLost(self._log.read().decode(errors="replace"))
        return dict(wire.loads(data))

    def close(self) -> None:
        # On end of input the worker ends its children, daemons included. One that is importing is killed.
        self._replies.close()
        self._socket.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        finally:
            for group in filter(None, (self._child, *self.sessions, self._process.pid)):
                with contextlib.suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
            self._process.wait()
            self._log.close()
            if self._slot:
                self._slot.close()
            self.environment.close()
