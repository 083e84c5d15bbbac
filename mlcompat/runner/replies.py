"""From what a worker saw to an outcome. Cases, suites and scripts all come through here."""

from __future__ import annotations

import io
import re
import signal
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from mlcompat.envs import standins
from mlcompat.envs.build import NO_LIBRARY
from mlcompat.model.failed_checks import failed_check
from mlcompat.model.outcome import Kind, Outcome, RawFailure
from mlcompat.model.signature import Surroundings, error_signature, mask, shorten
from mlcompat.support.secrets import without_secrets
from mlcompat.worker import wire

#: As faulthandler words them.
_FATAL = {"Segmentation fault": "SIGSEGV", "Aborted": "SIGABRT", "Bus error": "SIGBUS"}
#: How Python warns of an error that ends nothing, such as one in `__del__`. The traceback comes with it.
_SURVIVED = re.compile(
    r"^(?:Exception (?:ignored|in thread)|Error (?:in atexit|processing line)|--- Logging error).*"
    r"(?:\nTraceback .*(?:\n[ \t].*)*\n.*)?",
    re.M,
)
#: No framework ends itself with these.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGXCPU)


@dataclass(frozen=True)
class Wording:
    """How to tell the user about a fault of their own code."""

    subject: str
    #: Where a package is added.
    place: str


FOR_CASES = Wording("the case", "to `with` in its record")


@dataclass(frozen=True)
class Ended:
    """How a child ended."""

    #: Negative for a signal; None for a time-out.
    status: int | None
    stdout: str
    stderr: str
    #: Of all of stdout, which above is cut to its two ends.
    stdout_hash: str
    replies: bytes
    seconds: float
    around: Surroundings

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        stream = io.BytesIO(self.replies)
        return [wire.loads(data) for data in iter(lambda: wire.read_frame(stream), None)]

    def outcome(self, kind: Kind, signature: str | None = None, detail: str = "", **more: Any) -> Outcome:
        signature = signature and without_secrets(signature)
        return self.completing(Outcome(kind, signature, without_secrets(detail), **more))

    def completing(self, outcome: Outcome) -> Outcome:
        return replace(outcome, output=without_secrets(self.output), seconds=self.seconds)


def stand_in_reason(output: str, status: int | None = 0) -> str:
    """For what failed. The stand-in may have ended a subprocess, and its words may have been captured."""
    if standins.MARK not in output and status != standins.EXIT_STATUS:
        return ""
    symbol = output.rpartition(standins.MARK)[2].partition("\n")[0] if standins.MARK in output else "CUDA"
    return f"{symbol} was called, which a lean environment has only as a stand-in. Use --full-install."


def killed(number: int) -> str:
    cause = (
        "The machine was probably out of memory: free some" if number == signal.SIGKILL else "Find out why"
    )
    return f"It was ended from outside, by {signal.Signals(number).name}. {cause}, and run it again."


def abnormal_end(ended: Ended, step: str) -> Outcome | None:
    """The outcome, if a time-out or a signal ended it."""
    if ended.status is None:
        return ended.outcome(
            Kind.TIMEOUT, f"timed out in {step}", "It did not end in time. The `timeout` setting gives more."
        )
    if -ended.status in FROM_OUTSIDE:
        return ended.outcome(Kind.UNAVAILABLE, detail=killed(-ended.status))
    if ended.status < 0:
        return ended.outcome(Kind.CRASH, f"{_first_signal(-ended.status, ended.stderr)} in {step}")
    return None


def death(ended: Ended, step: str) -> Outcome:
    """The outcome of a step that never replied."""
    if reason := stand_in_reason(ended.output, ended.status):
        return ended.outcome(Kind.UNAVAILABLE, detail=reason)
    if not step:
        return ended.outcome(Kind.UNAVAILABLE, detail=f"The call did not start. {ended.stderr[-500:]}")
    return abnormal_end(ended, step) or ended.outcome(Kind.CRASH, f"exit status {ended.status} in {step}")


def _first_signal(last: int, stderr: str) -> str:
    # Paddle's own crash handler now and then crashes in turn, with another signal.
    name = signal.Signals(last).name if last in set(map(int, signal.Signals)) else "a signal"
    first = re.search(f"Fatal Python error: ({'|'.join(_FATAL)})", stderr)
    return _FATAL[first[1]] if first and name in _FATAL.values() else name


def final_reply(ended: Ended) -> dict[str, Any] | None:
    return next((message for message in ended.messages if "kind" in message), None)


def call_outcome(ended: Ended) -> Outcome:
    messages = ended.messages
    reply = next((message for message in messages if "kind" in message), None)
    if reply is None:
        return death(ended, next((m["step"] for m in reversed(messages) if "step" in m), ""))
    return ended.completing(reply_outcome({**reply, "output": ended.output}, ended.around, FOR_CASES))


def reply_outcome(reply: dict[str, Any], around: Surroundings, wording: Wording | None) -> Outcome:
    """The one way from a worker's description to an outcome and a signature.

    A fault of the user's own code is `unavailable`. With no `wording` it is a failure, as it is for pytest.
    """
    around = replace(around, work=(*around.work, *reply.get("folders", ())))
    kind, output = reply["kind"], reply.get("output", "")
    if kind == "pass":
        raised = (without_secrets(_error(error, around)) for error in reply.get("raised", ()))
        return Outcome(Kind.PASS, value=reply["value"], raised=tuple(dict.fromkeys(raised)))
    if reason := stand_in_reason(output) or _own_fault(reply, wording):
        return Outcome(Kind.UNAVAILABLE, detail=without_secrets(reason))
    if kind in ("unsupported", "unavailable"):
        detail = (
            f"{reply['message']}: {output.strip()[-500:]}" if "with_output" in reply else reply["message"]
        )
        return Outcome(kind, detail=without_secrets(detail), skipped="skipped" in reply)
    failures = [_signature(failure, around) for failure in (reply, *reply.get("also", ()))]
    signature = shorten("; also ".join(dict.fromkeys(text for text, _ in failures)))
    fingerprint = (
        "; ".join(dict.fromkeys(mark for _, mark in failures)) if all(m for _, m in failures) else ""
    )
    if NO_LIBRARY in signature and not reply.get("excused"):
        detail = f"{signature}. Install the system package that has that library."
        return Outcome(Kind.UNAVAILABLE, detail=without_secrets(detail))
    return Outcome(
        kind,
        without_secrets(signature),
        without_secrets(reply["traceback"]),
        fingerprint=fingerprint,
        raw=_raw(reply, around),
        excused=reply.get("excused", False),
        lacks=reply.get("lacks", ""),
        missing=reply.get("missing", ""),
    )


def _own_fault(reply: dict[str, Any], wording: Wording | None) -> str:
    fault, error = reply.get("fault"), f"{reply.get('type')}: {reply.get('message')}"
    if fault == "full disk":
        return f"the disk is full; free some space: {error}"
    if not fault or not wording:
        return ""
    if fault == "missing package":
        return f"{wording.subject} imports {missing_package(reply['missing'], wording.place)}"
    return f"{wording.subject} itself is broken: {error}"


def missing_package(name: str, place: str) -> str:
    # A package of that name on the index may be a stranger's, so the user's own comes first.
    return (
        f"{name}, which is not installed. If it is your own code, make it part of the project, or give its "
        f"folder with --with ./FOLDER. Only if it is a published package, add it {place}"
    )


def _error(error: dict[str, Any], around: Surroundings) -> str:
    return error_signature(error["type"], error["message"], around, error.get("random", ()))


def _signature(reply: dict[str, Any], around: Surroundings) -> tuple[str, str]:
    variety = f" [{reply['variety']}]" if reply.get("variety") else ""
    if reply.get("subtest"):
        variety += f" ({mask(reply['subtest'], around)})"
    if "signature" in reply:
        return reply["signature"] + variety, ""
    if check := failed_check(reply.get("places", ())):
        return check.signature + variety, check.fingerprint + variety
    return _error(reply, around) + _of_subprocess(reply, around) + variety, ""


def _of_subprocess(reply: dict[str, Any], around: Surroundings) -> str:
    """A failed subprocess gives only its status. Its own last error tells which failure it was."""
    if "printed" not in reply:
        return ""
    printed = _SURVIVED.sub("", reply["printed"] or reply.get("output", ""))
    errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", printed, re.M)
    errors = [error for error in errors if "CalledProcessError" not in error]
    return f" < {mask(errors[-1], around)[:300]}" if errors else ""


def _raw(reply: dict[str, Any], around: Surroundings) -> RawFailure:
    old, text = reply.get("v1", {"kind": reply["kind"]}), reply.get("signature", "")
    if not text and old["kind"] == Kind.WRONG and (check := failed_check(old.get("places", ()))):
        text = check.text
    return RawFailure(old["kind"], text, reply.get("type", ""), reply.get("message", ""), around.folders)
