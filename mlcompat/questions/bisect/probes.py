"""One outcome for each target of a search, with a journal so that an interrupted search can resume."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from mlcompat.engine.journal import Journal
from mlcompat.engine.sameness import Sameness, same
from mlcompat.engine.trials import Trials
from mlcompat.model.outcome import MEASURABLE, Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.model.signature import COLOUR, mask
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.following import Followed
from mlcompat.runner.runner import unavailable
from mlcompat.support.errors import MlcompatError
from mlcompat.support.files import digest


@dataclass
class Prober:
    trials: Trials
    subject: Followed
    package: str
    repeat: int = 1
    #: What a run prints is part of its result.
    compare_output: bool = False
    #: From `--match`.
    match: re.Pattern[str] | None = None

    def __post_init__(self) -> None:
        self.runner, self.subject.gpu_package = self.trials.runner, self.package
        settings, stamp = self.runner.settings, self.subject.stamp
        # A search among commits has a journal of its own, since the one among releases clears its own.
        key = stamp and digest(stamp, self.repeat, self.compare_output, settings.timeout, type(self).__name__)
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
        outcome = self._measure(target, max(self.repeat, at_least))
        if outcome.kind in MEASURABLE:
            self.journal.put(self._key(target), outcome)
        return outcome

    def steady(self, target: Target, times: int, sameness: Sameness) -> Outcome:
        """The outcome of that many runs, counting earlier ones. Raises Flaky where they are not the same."""
        subject = self.subject

        def read(run: Run) -> Outcome:
            outcome = subject.outcome_in(run)
            return outcome if self.compare_output else replace(outcome, value=None)

        return self.trials.steady(subject, target, times, read, sameness, holding=subject.only)

    def _measure(self, target: Target, times: int) -> Outcome:
        # Where one run is asked for, the further ones of a confirmed boundary may word its failure otherwise.
        is_exact = self.match or times > 1
        return self.steady(target, times, Sameness(self.match) if is_exact else Sameness.by_family())

    def _key(self, target: Target) -> str:
        return digest(str(target), self.runner.facts(target), target.cuda, self.runner.settings.full_install)


class CommitProber(Prober):
    """A commit that cannot be imported says nothing about the failure that is sought."""

    def __init__(self, prober: Prober, module: str, is_sought: Callable[[Outcome], bool]) -> None:
        """A failure that `is_sought` counts in any case, since the bug may be in the import."""
        super().__init__(
            prober.trials, prober.subject, prober.package, prober.repeat, prober.compare_output, prober.match
        )
        self._module, self._is_sought = module, is_sought
        #: Errors and failed checks that were seen after a good import, and so need no second look.
        self._past_import: list[Outcome] = []

    def _measure(self, target: Target, times: int) -> Outcome:
        outcome = super()._measure(target, times)
        if not outcome.failed or self._is_sought(outcome) or any(same(outcome, o) for o in self._past_import):
            return outcome
        try:
            with self.runner.scratch() as folder:
                ended = self.runner.command(target, ["python", "-c", f"import {self._module}"], folder=folder)
        except MlcompatError as error:
            return unavailable(error)
        finally:
            self.runner.release_workers()
        if ended.status != 0:
            lines = COLOUR.sub("", ended.stderr).strip().splitlines() or ["it crashed or hung"]
            detail = f"{self._module} cannot be imported: {mask(lines[-1], ended.around)[:300]}"
            return replace(ended.outcome(Kind.UNAVAILABLE, detail=detail), seconds=outcome.seconds)
        if outcome.kind in (Kind.ERROR, Kind.WRONG) and not outcome.is_vague:
            self._past_import.append(outcome)
        return outcome
