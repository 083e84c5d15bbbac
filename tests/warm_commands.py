"""Run `python -m MODULE` in a fork of a process that has done the imports, which are slow."""

import atexit
import gc
import multiprocessing
import os
import runpy
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path

import pytest

_CONTEXT = multiprocessing.get_context("forkserver")
_IMPORTS = [
    *(f"mlcompat.questions.{name}.question" for name in ("test", "upgrade", "bisect", "check", "record")),
    *("mlcompat.api", "mlcompat.cli", "pypi_simple", "pytest", "tomlkit", __name__),
]


def _start_up_variables():
    names = [name for name in os.environ if name.startswith(("PYTHON", "LC_", "LANG", "LD_"))]
    return {name: os.environ[name] for name in names if name != "PYTHONDONTWRITEBYTECODE"}


_STARTED_WITH = _start_up_variables()


def start():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        _CONTEXT.set_forkserver_preload(_IMPORTS)
        forkserver.ensure_running()


def is_like_a_new_process():
    """Python reads some variables only as it starts."""
    return _start_up_variables() == _STARTED_WITH


def run(module, arguments, folder, stdin, timeout):
    """(exit status, stdout, stderr)"""
    with tempfile.TemporaryDirectory(dir=multiprocessing.util.get_temp_dir()) as files:
        streams = [Path(files, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin, "utf-8")
        process = _CONTEXT.Process(
            target=_become, args=(module, arguments, folder, dict(os.environ), streams)
        )
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"It was still running after {timeout} s."
        finally:
            process.kill()
        return process.exitcode, *(path.read_text("utf-8") for path in streams[1:])


def _become(module, arguments, folder, variables, streams):
    gc.freeze()
    for number, path in enumerate(streams):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY)
        os.dup2(descriptor, number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    tests = str(Path(__file__).parent)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if not entry.startswith(tests))]
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        # A fork of multiprocessing's ends without them.
        atexit._run_exitfuncs()
