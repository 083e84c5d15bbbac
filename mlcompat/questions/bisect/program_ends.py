"""The outcome of a script or a command that has exited.

What it printed never goes into a signature, since nothing tells a last word from a warning or a progress bar.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from mlcompat.envs.build import NO_LIBRARY
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.signature import COLOUR, mask
from mlcompat.runner.replies import Ended, Wording, reply_outcome

SKIP_STATUS = 125
_WORDING = Wording("the script", "with --with")
_LACKS_LIBRARY = re.compile(rf"^(?:ImportError|OSError): .*{NO_LIBRARY}.*\s*\Z", re.M)
#: The last lines of pytest and of unittest, where neither ran a test.
_NO_TEST_RAN = re.compile(
    r"^=* ?(?:no tests ran|\d+ (?:skipped|deselected)(?:, \d+ (?:skipped|deselected|warnings?))*)"
    r" in [\d.]+s\b"
    r"|^Ran 0 tests in |^Ran (\d+) tests? in .*\s+OK \(skipped=\1\)",
    re.M,
)
_PYTEST_SUMMARY = re.compile(r"= short test summary info =.*?^=* ?\d+ \w+[^\n]* in [\d.]+s\b", re.S | re.M)
_SOME_TEST_RAN = re.compile(r"\b\d+ (?:passed|failed|errors?)\b.* in [\d.]+s\b|^OK$|^FAILED \(", re.M)


def exit_outcome(ended: Ended, report: Path) -> Outcome:
    """`report` describes the exception or the `sys.exit` that ended it, if Python left one."""
    if ended.status == SKIP_STATUS:
        return ended.outcome(Kind.UNSUPPORTED, detail=f"it asked to be skipped (exit status {SKIP_STATUS})")
    told = json.loads(report.read_bytes() or "{}") if ended.status and report.exists() else {}
    if "type" in told:
        reply = {**(told if "kind" in told else _described(told)), "output": ended.stderr}
        return ended.completing(reply_outcome(reply, ended.around, _WORDING))
    output = COLOUR.sub("", ended.output)
    if ended.status in (0, 5) and _NO_TEST_RAN.search(output) and not _SOME_TEST_RAN.search(output):
        return ended.outcome(Kind.UNSUPPORTED, detail="its tests were all skipped or not collected")
    if ended.status == 0:
        return ended.outcome(Kind.PASS, value=_printed(ended))
    if lack := _LACKS_LIBRARY.search(ended.stderr):
        detail = f"{lack[0].strip()}. Install the system package that has that library."
        return ended.outcome(Kind.UNAVAILABLE, detail=detail)
    summary = "".join(_PYTEST_SUMMARY.findall(output))
    said = " ".join(re.findall(r"^(?:FAILED|ERROR) (\S+)", summary, re.M))
    # The message of `sys.exit` often holds the values that were wrong.
    said = said or re.sub(r"\d+", "N", mask(told.get("exit", ""), ended.around))
    signature = f"exit status {ended.status}" + (f": {said[:200]}" if said else "")
    return ended.outcome(Kind.WRONG, signature, ended.output[-2000:], is_vague=not said)


def _printed(ended: Ended) -> str:
    printed = ended.stdout
    for folder in ended.around.folders:
        printed = printed.replace(folder, "<path>")
    # The hash stands in for the middle of a long output.
    return printed + ended.stdout_hash if " bytes left out]" in printed else printed


def _described(error: dict[str, Any]) -> dict[str, Any]:
    """As a worker would describe it, as far as the note of a command's Python allows."""
    files, lines = zip(*error["frames"], strict=True) if error["frames"] else ([""], [""])
    own = "site-packages" not in files[-1]
    reply = {**error, "kind": "error"}
    if absent := re.fullmatch(r"No module named '(\w+)'", error["message"]):
        reply |= {"lacks": "package", "missing": absent[1], "fault": "missing package" if own else ""}
    elif error["type"] == "FileNotFoundError":
        reply["lacks"] = "file"
    elif error["type"] == "AssertionError" and (own or "/testing/" in files[-1]):
        checks = (line for line in (lines[-1:] if own else lines) if "assert" in line)
        reply |= {"kind": "wrong", "signature": next(checks, error["type"])}
    return reply
