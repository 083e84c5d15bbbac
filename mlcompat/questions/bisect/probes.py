"""Run a subject on one target, with repeats, and keep a journal so that an interrupted search can resume."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mlcompat.model.outcome import MEASURABLE, Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.subject import Subject
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.support.errors import MlcompatError
from mlcompat.support.files import digest, read_cached, write_atomically

_KEPT_OUTPUT = 20_000


class Flaky(Exception):
    def __init__(self, target: Target, outcomes: list[Outcome]) -> None:
        self.target, self.outcomes = target, outcomes


class Journal:
    """The outcomes of a search that has not ended. No later search uses those of one that has.

    Nobody can know all that the user's code reads, so even these are only hints: see `Prober.recall`.
    """

    def __init__(self, folder: Path, key: str | None) -> None:
        self._path = folder / f"{key}.json" if key else None
        stored = read_cached(self._path) if self._path else None
        self._entries: dict[str, Any] = stored if isinstance(stored, dict) else {}

    def get(self, key: str) -> Outcome | None:
        try:
            return Outcome(**self._entries[key])
        except (KeyError, TypeError):
            return None

    def put(self, key: str, outcome: Outcome) -> None:
        if self._path:
            self._entries[key] = asdict(replace(outcome, output=outcome.output[-_KEPT_OUTPUT:], v1=None))
            write_atomically(self._path, json.dumps(self._entries))

    def clear(self) -> None:
        self._entries = {}
        if self._path:
            self._path.unlink(missing_ok=True)


@dataclass
class Prober:
    runner: Runner
    subject: Subject
    package: str
    repeat: int = 1
    #: What a run prints is part of its result.
    compare_output: bool = False

    def __post_init__(self) -> None:
        settings, stamp = self.runner.settings, self.subject.stamp
        key = stamp and digest(stamp, self.repeat, self.compare_output, settings.timeout)
        self.journal = Journal(settings.cache / "verdicts", key)

    def is_cheap(self, target: Target) -> bool:
        environments = self.runner.environments
        if environments.known_plan(target) is None:
            return False
        return environments.is_ready(target) or self.recall(target) is not None

    def recall(self, target: Target) -> Outcome | None:
        """From an interrupted search. It may guide this one, but an answer must not rest on it."""
        try:
            return self.journal.get(self._key(target))
        except MlcompatError:
            return None

    def run(self, target: Target, *, at_least: int = 1) -> Outcome:
        """Raises Flaky where the repeats disagree."""
        try:
            if obstacle := prove_gpu(self.runner, target, self.package).obstacle:
                return obstacle
            outcome = self._repeated(target, max(self.repeat, at_least))
            if outcome.kind != Kind.PASS and self.runner.finds_damage([target]):
                outcome = self._repeated(target, max(self.repeat, at_least))
            if outcome.kind in MEASURABLE:
                self.journal.put(self._key(target), outcome)
        except MlcompatError as error:
            return unavailable(error)
        finally:
            self.runner.release_workers()
        return outcome

    def _key(self, target: Target) -> str:
        return digest(str(target), self.runner.facts(target), target.cuda, self.runner.settings.full_install)

    def _repeated(self, target: Target, times: int) -> Outcome:
        version, outcomes = str(target.version_of(self.package)), list[Outcome]()
        for _ in range(times):
            outcome = self.subject.run(target, self.runner)
            if outcome.kind == Kind.UNAVAILABLE:
                return outcome
            printed = _without(version, outcome.value) if self.compare_output else None
            outcomes.append(replace(outcome, signature=_without(version, outcome.signature), value=printed))
            if (outcomes[-1].identity, printed) != (outcomes[0].identity, outcomes[0].value):
                raise Flaky(target, outcomes)
        return outcomes[0]


def _without(version: str, text: str | None) -> str | None:
    """Otherwise a message that names the release would differ on each.

    A short version could be any number.
    """
    if text is None or version.count(".") < 2:
        return text
    return re.sub(rf"(?<![\d.]){re.escape(version)}(\+\w+)?(?!\.?\d)", "<version>", text)
