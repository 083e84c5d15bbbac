"""What an upgrade is judged by besides the project's tests: its stored models."""

from __future__ import annotations

from collections.abc import Sequence

from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.model.targets import Target
from mlcompat.questions.check.answer import CheckAnswer
from mlcompat.questions.check.run import Check, compare_on
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import UsageError


class ModelCheck(Subject):
    """Its one outcome is named after its path, and passes where `check` says `same`."""

    #: The check proves the GPU, and looks for damage, in the environments that the model needs.
    gpu_package = None

    def __init__(self, check: Check, baseline: Target) -> None:
        self.check, self._baseline = check, baseline
        #: The answer of each target's last check.
        self.answers: dict[Target, CheckAnswer] = {}
        #: Why the last check was refused, if it was.
        self.refusal: UsageError | None = None

    def is_surprising(self, run: Run) -> bool:
        return False

    def run(self, target: Target, runner: Runner, only: Sequence[str] | None) -> Run:
        path, self.refusal = self.check.path, None
        try:
            answer = self.answers[target] = compare_on(self.check, self._baseline, target, runner)
        except UsageError as error:
            self.refusal = error
            return Run({path: Outcome(Kind.UNAVAILABLE, detail="these packages cannot open it")})
        return Run({path: answer.outcome}, [path])
