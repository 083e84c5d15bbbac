"""Check many models in one run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlcompat.adapters.formats import recognition
from mlcompat.engine.answer import Listed, Section, Summary, Verdict
from mlcompat.model.targets import Target, tools_of
from mlcompat.questions.check import hub
from mlcompat.questions.check.answer import CheckAnswer, commit_sentence
from mlcompat.questions.check.comparing import complete, refusals
from mlcompat.questions.check.equipment import packages_of
from mlcompat.questions.check.findings import Finding
from mlcompat.questions.check.options import Check
from mlcompat.questions.check.preparing import Prepared, Provided, prepare, read_provided
from mlcompat.questions.check.run import runner_on_demand
from mlcompat.support import progress
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.settings import Settings
from mlcompat.support.wording import one_line

#: The gravest first.
_ORDER = (Verdict.FAILS, Verdict.DIFFERS, Verdict.UNKNOWN, Verdict.SAME, Verdict.NO_FAULT)


@dataclass(frozen=True)
class Fleet(Summary):
    """The answers for several models."""

    title = "mlcompat check"
    columns = ("Verdict", "Model", "Kind", "Gravest finding")

    #: In the order of their paths.
    models: Sequence[CheckAnswer]

    @property
    def verdict(self) -> Verdict:
        """The gravest of its models' verdicts."""
        return min((model.verdict for model in self.models), key=_ORDER.index)

    @property
    def exit_status(self) -> int:
        return int(self.listed()[0].verdict.exit_status)

    @property
    def headline(self) -> str:
        counts = Counter(entry.verdict for entry in self.listed())
        targets = self.models[0].targets
        scope = f"from {targets[0]} to {targets[1]}" if targets else "by their files alone"
        found = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        return f"{len(self.models)} model{'s' * (len(self.models) > 1)} checked {scope}: {found}."

    def listed(self) -> list[Listed]:
        entries = []
        for model in self.models:
            grave = (finding.title for finding in model.ranked() if finding.type not in ("noise", "note"))
            entries.append(Listed(model.standing, model.path, model.kind, next(grave, ""), model))
        return sorted(entries, key=lambda entry: _ORDER.index(entry.verdict))

    def sections(self) -> Iterable[Section]:
        commits = [
            commit_sentence(commit) for model in self.models if not model.exit_status for commit in model.hub
        ]
        return [Section("", list(dict.fromkeys(commits))), *super().sections()]

    def _json(self) -> dict[str, Any]:
        return {"schema": 1, "verdict": self.verdict, "models": [model.to_json() for model in self.models]}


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
                models.append(Prepared(own, _not_checked(CheckAnswer(path, "", _labels(targets)), error)))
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


def _not_checked(report: CheckAnswer, error: MlcompatError) -> CheckAnswer:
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
