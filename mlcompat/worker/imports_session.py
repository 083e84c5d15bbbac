"""Run import statements one by one, and report each as a suite's session reports a test."""

from __future__ import annotations

from typing import Any

from mlcompat.worker import calls, failures


def run(call: dict[str, Any]) -> None:
    """Each argument is a statement, and may end in a comment."""
    names = call["arguments"] if call["only"] is None else call["only"]
    calls.send({"collected": names})
    for name in names:
        calls.step("import", testing=name)
        try:
            exec(name.partition("#")[0], {"__name__": "imports"})
            reply: dict[str, Any] = {"kind": "pass", "value": None}
        except BaseException as error:
            reply = failures.describe(error, "")
        calls.send({"test": name, "reply": reply})
    calls.finish({"ended": 0, "start_failure": None, "only_lists": False})
