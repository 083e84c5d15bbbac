"""One whole check, for the command line, for pytest and for other commands alike."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from mlcompat.model.targets import Target
from mlcompat.questions.check.answer import CheckAnswer
from mlcompat.questions.check.comparing import complete
from mlcompat.questions.check.options import Check
from mlcompat.questions.check.preparing import GetRunner, prepare, read_provided
from mlcompat.runner.runner import Runner
from mlcompat.support import progress
from mlcompat.support.settings import Settings

__all__ = ["Check", "compare_on", "run_check", "runner_on_demand"]


@contextlib.contextmanager
def runner_on_demand(settings: Settings, say: progress.Say) -> Iterator[GetRunner]:
    """A function that gives one runner, which is made on its first call."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda: stack.enter_context(Runner(settings, say)))


def run_check(check: Check, settings: Settings, say: progress.Say = progress.say) -> CheckAnswer:
    """Compare a model on `check.targets`, or with none look at its files. Wrong use raises UsageError."""
    provided = read_provided(check, has_targets=bool(check.targets))
    with runner_on_demand(settings, say) as runner:
        targets = [runner().environments.target(spec) for spec in check.targets]
        prepared = prepare(check, targets, runner)
        return complete(prepared, provided, runner()) if targets else prepared.report


def compare_on(check: Check, old: Target, new: Target, runner: Runner) -> CheckAnswer:
    """The same on ready targets and a shared runner. `check.targets` is ignored."""
    provided = read_provided(check, has_targets=True)
    return complete(prepare(check, [old, new], lambda: runner), provided, runner)
