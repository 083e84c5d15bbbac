"""The warm worker: imports once, then starts a child for each request.

A child that has started pytest, or collected a case, may take over the channel and start children of its own
in the same way. Its parent waits until the host tells it to leave.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import socket
import sys
from typing import Any, NoReturn

from mlcompat.worker import calls, children, smoke, wire
from mlcompat.worker.startup import mlcompat_guard

_BOOT = os.path.join(os.path.dirname(__file__), "boot.py")
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")

#: Set in a child that may take over the channel.
current: Server | None = None


def serve(descriptor: int) -> NoReturn:
    payload = Server(descriptor).answer()
    try:
        calls.run(payload)
    except OSError as error:
        calls.finish(_cannot_start(error))
    finally:
        os._exit(127)


class Server:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._channel = socket.socket(fileno=descriptor)
        self._requests = self._channel.makefile("rb")
        self._log = os.dup(2)
        self._spared: set[int] = set()

    def take_over(self) -> bytes:
        calls.detach(self._log)
        return self.answer()

    def answer(self) -> bytes:
        """Serve until the host says `leave`, or is gone. It returns only in a child, with that one's call."""
        children.adopt_orphans()
        self._settle()
        left = False
        with contextlib.suppress(OSError, children.HostGone):
            while not left and (data := wire.read_frame(self._requests)):
                request = wire.loads(data)
                if "leave" in request:
                    left = True
                elif "warm" in request:
                    _warm(request["warm"], request["lent"])
                    self._settle()
                    self._send({})
                else:
                    child = children.Child(request["folder"], self._channel.fileno())
                    if child.pid == 0:
                        return self._become(request, child.replies)
                    self._watch(child, request)
        children.end_all(set())
        os._exit(0 if left else 1)

    def _settle(self) -> None:
        self._spared = children.living()
        # Or each child's first collection would copy every page of the parent.
        gc.freeze()

    def _send(self, message: Any) -> None:
        self._channel.sendall(wire.frame(wire.dumps(message)))

    def _become(self, request: dict[str, Any], replies: int) -> bytes:
        """Turn the forked child into what was asked for."""
        global current
        current = self if request.get("may_stay") else None
        if current is None:
            self._requests.close()
            self._channel.close()
        try:
            for name, value in request["variables"].items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            is_in_copy, paths = os.environ.get("MLCOMPAT_COPY"), os.environ.get("PYTHONPATH", "")
            if is_in_copy and _STARTUP not in paths:
                os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, paths]))
            payload: bytes = request.get("call", b"")
            if "command" in request:
                children.restore_signals()
                os.execvp(request["command"][0], request["command"])
            if request["fresh"]:
                path = os.path.join(os.environ["TMPDIR"], "request")
                with open(path, "wb") as file:
                    file.write(wire.frame(payload))
                os.set_inheritable(replies, True)
                os.execv(sys.executable, [sys.executable, _BOOT, "once", str(replies), path])
            if is_in_copy:
                mlcompat_guard.install()
            calls.begin(replies)
            return payload
        except OSError as error:
            os.write(replies, wire.frame(wire.dumps(_cannot_start(error))))
        except Exception:
            # Such as a null byte in a variable. The child must not unwind into its parent's code.
            pass
        os._exit(127)

    def _watch(self, child: children.Child, request: dict[str, Any]) -> None:
        self._send({"pid": child.pid})
        relay = self._send if request.get("stream") else None
        reply = child.watch(request["timeout"], self._spared, relay)
        self._send(reply)
        if reply["stays"]:
            if child.wait_for_end(self._spared) != 0:
                raise children.HostGone
            self._send({})


def _warm(modules: list[str], lent: str) -> None:
    if lent and lent not in sys.path:
        # Last, so that the target's own packages come first. The variable is for fresh interpreters.
        sys.path.append(lent)
        os.environ["MLCOMPAT_LENT"] = lent
    for name in modules:
        # The call that needs the module imports it again, and reports the error as its own.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
            smoke.warm_up(name)


def _cannot_start(error: OSError) -> dict[str, str]:
    return {"kind": "unavailable", "message": f"cannot start it: {error}"}
