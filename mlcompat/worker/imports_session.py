"""Run import statements one by one, and report each as a suite's session reports a test."""

from __future__ import annotations

import json
import os
import platform
import sys
from typing import Any

from mlcompat.worker import calls, failures


def run(call: dict[str, Any]) -> None:
    """The one argument is JSON, with the code for each name."""
    code = json.loads(call["arguments"][0])
    names = list(code) if call["only"] is None else call["only"]
    calls.send({"collected": names})
    for name in names:
        calls.step("import", testing=name)
        try:
            exec(code[name], {"__name__": "imports", "os": os, "platform": platform, "sys": sys})
            reply: dict[str, Any] = {"kind": "pass", "value": None}
        except BaseException as error:
            reply = failures.describe(error, "")
        calls.send({"test": name, "reply": reply})
    calls.finish({"ended": 0, "start_failure": None, "only_lists": False})
