"""Run a user's script as `python SCRIPT` would, and leave a description of the exception that ends it."""

from __future__ import annotations

import json
import os
import sys
import types
from typing import Any

from mlcompat.worker import failures, own_code


def run(report: str, root: str, script: str, *arguments: str) -> None:
    """`root` is the folder of the script's project."""
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(script))
    folders = [root, os.path.dirname(script)]
    own_code.watch_asserts(folders)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = script
    try:
        with open(script, "rb") as source:
            code = own_code.compile_own(source.read(), script)
        exec(code, module.__dict__)
    except SystemExit as leaving:
        # A script that exits while it handles an error, exits because of that error.
        if leaving.code and leaving.__context__:
            _write(report, failures.describe(leaving.__context__, script, folders))
        elif isinstance(leaving.code, str):
            _write(report, {"exit": leaving.code})
        raise
    except BaseException as error:
        reply = failures.describe(error, script, folders)
        _write(report, reply)
        print(reply["traceback"], file=sys.stderr)
        sys.exit(1)


def _write(report: str, reply: dict[str, Any]) -> None:
    with open(report, "w") as file:
        json.dump(reply, file)
