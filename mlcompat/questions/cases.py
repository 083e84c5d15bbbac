"""`cases`: the catalogue, from the records alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlcompat.cases import known, unreleased
from mlcompat.cases.catalogue import Case, all_cases
from mlcompat.cases.history import by_kind, spans
from mlcompat.cases.known import Entry, measured_name
from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.envs.manager import Environments
from mlcompat.envs.ranges import range_in
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.targets import Commit, Locked, Target
from mlcompat.questions.asking import (
    Text,
    Texts,
    question,
    settings_for,
    several,
    silent,
    text_of,
)
from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.progress import Say
from mlcompat.support.settings import Settings


@dataclass(frozen=True)
class CasesAnswer(Answer):
    """Known failures."""

    verdict = Verdict.DONE

    #: As `--json` gives them.
    entries: Sequence[Entry]
    text: str

    def sections(self) -> Iterable[Section]:
        return [Section("", self.text.split("\n"))]

    def _json(self) -> object:
        return self.entries


@question
def cases(targets: Texts = (), *, since: Text | None = None, progress: Say = silent) -> CasesAnswer:
    """List the known failures: all, those of some targets, or what a move from `since` brings in or fixes."""
    specs, settings = several(targets), settings_for({})
    if since and not specs:
        raise UsageError("--since says where a move starts. Say where it ends with --target.")
    catalogue = all_cases(settings)
    if not specs:
        ordered = sorted(catalogue, key=lambda case: by_kind(case.record))
        entries = [known.describe(case, case.record.package) for case in ordered if not case.record.suite]
        return CasesAnswer(entries, "\n".join(map(_summary, entries)))
    if any(map(range_in, specs)):
        specs = list(map(str, Environments(settings, progress).targets(specs)))
    named = {spec: _target(spec, catalogue, settings, progress) for spec in specs}
    if since:
        old = _target(text_of(since), catalogue, settings, progress)
        found = {spec: unreleased.changes(catalogue, old, new) for spec, new in named.items()}
    else:
        found = {spec: unreleased.broken_on(catalogue, new) for spec, new in named.items()}
    entries = [entry | {"target": spec} for spec, some in found.items() for entry in some]
    return CasesAnswer(entries, _targets_text(found, text_of(since or "")))


def _target(spec: str, cases: list[Case], settings: Settings, say: Say) -> Target:
    target = parse_target(spec)
    is_unpinned = isinstance(target, Locked) and not all(e.version or e.source for e in target.file.entries)
    is_latest = any(release.version == "latest" for release in target.releases)
    if is_unpinned or is_latest or isinstance(target, Commit):
        target = Environments(settings, say).resolve(target)
    packages = {case.record.package for case in cases}
    is_known = any(measured_name(release.package) in packages for release in target.releases)
    if not (isinstance(target, Locked) or is_known or any(map(target.version_of, packages))):
        hint = "".join(suggestion(package, packages) for package in target.chosen_packages[:1])
        raise UsageError(
            f"No case is for a package in {target}.{hint or ' `mlcompat cases` lists them all.'}"
        )
    if target.changed_packages:
        say(f"{target} is in no release, so it may have other failures. `mlcompat run` measures it.")
    return target


def _history(entry: Entry) -> str:
    # In a case of two packages, a range of one would blame releases that work beside another partner.
    states = [(state, spec) for spec, state in entry["combinations"].items()] or spans(entry["measured"])
    failing = [f"{state} {text}" for state, text in states if state not in ("pass", "unsupported")]
    failing += ["reported"] if entry["reported"] else []
    return "; ".join(failing) or ("passes on all measured" if entry["measured"] else "not measured")


def _summary(entry: Entry) -> str:
    labels = [entry["kind"]] if entry["kind"] else []
    if entry["silent"]:
        labels.append("silent")
    history = _history(entry)
    if labels:
        history = f"{', '.join(labels)}: {history}"
    return f"{entry['package']}/{entry['name']}: {entry['title']}\n    {history}"


def _targets_text(found: dict[str, list[Entry]], since: str | None) -> str:
    sections = []
    for spec, entries in found.items():
        if since:
            heading, text = f"From {since} to {spec}:", known.changes_text(entries)
        elif entries:
            heading, text = f"Broken in {spec}:", known.table_of(entries)
        else:
            heading, text = "", f"Nothing is known to be broken in {spec}."
        sections.append(f"{heading}\n{text}" if heading and len(found) > 1 else text)
    return "\n\n".join(sections)
