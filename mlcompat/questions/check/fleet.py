"""Check many models in one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlcompat.adapters.formats import recognition
from mlcompat.model.targets import Target, tools_of
from mlcompat.questions.check import hub
from mlcompat.questions.check.comparing import complete, refusals
from mlcompat.questions.check.equipment import packages_of
from mlcompat.questions.check.findings import Finding, Report
from mlcompat.questions.check.options import Check
from mlcompat.questions.check.preparing import Prepared, Provided, prepare, read_provided
from mlcompat.questions.check.render import one_line
from mlcompat.questions.check.run import runner_on_demand
from mlcompat.support import progress
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.settings import Settings

#: The gravest first.
VERDICTS = ("fails", "differs", "unknown", "same")


@dataclass(frozen=True)
class Fleet:
    """The reports of one or more models, in the order of their paths."""

    reports: Sequence[Report]

    @property
    def verdict(self) -> str:
        return min((report.verdict for report in self.reports), key=VERDICTS.index)

    @property
    def exit_status(self) -> int:
        statuses = {report.exit_status for report in self.reports}
        return 1 if 1 in statuses else max(statuses)

    def as_json(self) -> dict[str, Any]:
        return {"schema": 1, "verdict": self.verdict, "models": [report.as_json() for report in self.reports]}


def run_fleet(
    check: Check,
    paths: Sequence[str],
    settings: Settings,
    *,
    recursive: bool,
    say: progress.Say = progress.say,
) -> Fleet:
    """`check` for each path, or each model under it. One that cannot be checked does not stop the rest."""
    for flag, given in (("--against", check.against), ("--bisect", check.bisect)):
        if given:
            raise UsageError(f"{flag} is for one model. Give one path, without --recursive.")
    provided = read_provided(check, has_targets=bool(check.targets))
    with runner_on_demand(settings, say) as runner:
        targets = [runner().environments.target(spec) for spec in check.targets]
        models = []
        for path in _model_paths(paths, targets, recursive):
            own = replace(check, path=path, base=check.base if _is_adapter(path) else "")
            try:
                models.append(prepare(own, targets, runner))
            except MlcompatError as error:
                models.append(Prepared(own, _not_checked(Report(path, "", _labels(targets)), error)))
        waiting = [model for model in models if model.sides]
        _refuse_unused(check, models, provided)
        # Models that share their environments come in a row, so that each worker starts once.
        for number, model in enumerate(sorted(waiting, key=_environments), 1):
            say(f"[{number}/{len(waiting)}] {one_line(model.check.path)}")
            try:
                complete(model, _usable(model, provided), runner())
            except MlcompatError as error:
                _not_checked(model.report, error)
    return Fleet([model.report for model in models])


def _labels(targets: Sequence[Target]) -> tuple[str, str] | None:
    return (str(targets[0]), str(targets[1])) if targets else None


def _model_paths(paths: Sequence[str], targets: Sequence[Target], recursive: bool) -> list[str]:
    found = []
    for text in paths:
        path = Path(text).expanduser()
        if not text or not (recognition.exists(path) or hub.is_name(text, targets)):
            raise UsageError(f"There is no {text or repr(text)}. Check the path.")
        if not (recursive and path.is_dir()):
            found.append(text)
            continue
        inner = recognition.find_models(path, packages_of(targets[0]) if targets else ())
        if not inner:
            raise UsageError(f"There is no model in or under {text}. Check the path.")
        found += map(str, inner)
    return list(dict.fromkeys(found))


def _is_adapter(path: str) -> bool:
    return Path(path).expanduser().joinpath("adapter_config.json").exists()


def _not_checked(report: Report, error: MlcompatError) -> Report:
    reason = tuple(without_secrets(str(error)).splitlines())
    report.findings.append(Finding("blocked", "files", "it could not be checked", reason))
    return report


def _refuse_unused(check: Check, models: Sequence[Prepared], provided: Provided) -> None:
    """Each model gets the samples that it can take, and some model must take each."""
    if check.base and not any(model.check.base for model in models):
        raise UsageError("None of these models is a folder with a PEFT adapter. Leave out --base.")
    each = [refusals(model, provided) for model in models if model.sides]
    for name, reason in each[0].items() if each else ():
        if all(name in refused for refused in each):
            raise UsageError(reason)


def _usable(model: Prepared, provided: Provided) -> Provided:
    emptied = {name: type(getattr(provided.samples, name))() for name in refusals(model, provided)}
    return replace(provided, samples=replace(provided.samples, **emptied))


def _environments(model: Prepared) -> list[list[str]]:
    """What decides which workers a model needs."""
    assert model.sides
    old, new = model.sides
    return [
        tools_of(old.target),
        tools_of(new.target),
        old.equipment.model.modules(packages_of(old.target))[:1],
    ]
