"""One call, in a process of its own: do what was asked, and report what happened."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import resource
import signal
import sys
import tempfile
import types
from pathlib import Path
from typing import Any, NoReturn

from mlcompat.worker import failures, own_code, wire

_replies = _stderr = _pid = -1


def begin(replies: int) -> None:
    """Make this process the one that answers on `replies`."""
    global _replies, _stderr, _pid
    # A copy, because pytest points descriptor 2 elsewhere while it captures.
    _replies, _stderr, _pid = replies, os.dup(2), os.getpid()
    os.set_inheritable(replies, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    tempfile.tempdir = None
    faulthandler.register(signal.SIGUSR1, _stderr)


def send(message: dict[str, Any]) -> None:
    # A copy that the call forked must not answer in its place.
    if os.getpid() != _pid:
        return
    data = memoryview(wire.frame(wire.dumps(message)))
    while data:
        data = data[os.write(_replies, data) :]


def step(name: str, **more: Any) -> None:
    """Say what runs next, so that a crash or a hang can be put down to it."""
    if _replies >= 0:
        send({"step": name, **more})
        # Again each time, because importing Paddle replaces the handlers.
        faulthandler.disable()
        faulthandler.enable(_stderr)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def finish(reply: dict[str, Any]) -> NoReturn:
    """Answer and exit at once: a framework's teardown is not part of the call."""
    flush()
    try:
        send(reply)
    except TypeError as error:
        send({"kind": "unavailable", "message": str(error)})
    os._exit(0)


def detach(log: int) -> None:
    """Stop answering, and print to `log` from now on."""
    flush()
    send(wire.DETACHED)
    os.close(_replies)
    for descriptor in (1, 2, _stderr):
        os.dup2(log, descriptor)


def run(payload: bytes) -> None:
    """Call the function that the request names. This returns only where that asks to exit normally."""
    call = wire.loads(payload)
    if "session" in call:
        importlib.import_module(f"mlcompat.worker.{call['session']}_session").run(call)
        return
    try:
        reply = {"kind": "pass", "value": _function(call)}
    except BaseException as error:
        reply = failures.describe(error, call["module"])
    # Only now, since what the error kept alive may crash as it is freed.
    finish(reply)


def load_module(module: str) -> types.ModuleType:
    """`module` is a dotted name or a file."""
    step("import")
    if not module.endswith(".py"):
        return importlib.import_module(module)
    loaded = sys.modules[Path(module).stem] = types.ModuleType(Path(module).stem)
    loaded.__file__ = module
    exec(own_code.compile_own(Path(module).read_bytes(), module), loaded.__dict__)
    return loaded


def _function(call: dict[str, Any]) -> Any:
    function: Any = load_module(call["module"])
    for name in call["function"].split("."):
        function = getattr(function, name)
    step(call["function"])
    return function(*call["args"], **call["kwargs"])
