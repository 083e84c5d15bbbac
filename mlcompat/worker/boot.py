"""The script that a target's Python starts: `boot.py serve | once | script | smoke ARGUMENT...`."""

from __future__ import annotations

import importlib.util
import os
import sys


def _mount(name: str, folder: str) -> None:
    # By path, because the host's site-packages must stay off the target's sys.path.
    spec = importlib.util.spec_from_loader(name, None, is_package=True)
    assert spec is not None
    spec.submodule_search_locations = [folder]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    start = os.path.join(folder, "__init__.py")
    if os.path.exists(start):
        with open(start, "rb") as file:
            exec(compile(file.read(), start, "exec"), module.__dict__)


def main(job: str, *arguments: str) -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    package = os.path.dirname(here)
    _mount("mlcompat", package)
    for part in ("adapters", "golden", "suites"):
        if not os.path.isdir(os.path.join(package, part)):
            _mount(f"mlcompat.{part}", os.path.join(os.path.dirname(package), part))

    from mlcompat.worker import calls, failures, server, smoke, wire

    failures.note_random_names()
    if os.environ.get("MLCOMPAT_LENT"):
        sys.path.append(os.environ["MLCOMPAT_LENT"])

    if job == "serve":
        server.serve(int(arguments[0]))
    elif job == "script":
        importlib.import_module("mlcompat.worker.script").run(*arguments)
    elif job == "once":
        with open(arguments[1], "rb") as request:
            payload = wire.read_frame(request) or b""
        calls.begin(int(arguments[0]))
        calls.run(payload)
    else:
        smoke.check(arguments)
        sys.stdout.flush()
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
