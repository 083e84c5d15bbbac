"""`mlcompat cases`: the catalogue, from the records alone."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

from mlcompat.support.errors import UsageError, suggestion
from mlcompat.support.progress import say

if TYPE_CHECKING:
    from mlcompat.cases.catalogue import Case
    from mlcompat.model.targets import Target
    from mlcompat.support.settings import Settings

Entry = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        dest="targets",
        metavar="T",
        action="append",
        default=[],
        help="only what is known to be broken in this release; repeatable",
    )
    parser.add_argument("--since", metavar="T", help="only what a move from there brings in or fixes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _target(spec: str, cases: list[Case], settings: Settings) -> Target:
    from mlcompat.cases.known import measured_name
    from mlcompat.envs.manager import Environments
    from mlcompat.envs.target_specs import parse_target
    from mlcompat.model.targets import Commit, Locked

    target = parse_target(spec)
    is_unpinned = isinstance(target, Locked) and not all(e.version or e.source for e in target.file.entries)
    is_latest = any(release.version == "latest" for release in target.releases)
    if is_unpinned or is_latest or isinstance(target, Commit):
        target = Environments(settings).resolve(target)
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
    from mlcompat.cases.history import spans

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
    from mlcompat.cases import known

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


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases import known, unreleased
    from mlcompat.cases.catalogue import all_cases
    from mlcompat.cases.history import by_kind
    from mlcompat.support.settings import load_settings

    if options.since and not options.targets:
        raise UsageError("--since says where a move starts. Say where it ends with --target.")
    settings = load_settings()
    cases = all_cases(settings)
    if options.targets:
        targets = {spec: _target(spec, cases, settings) for spec in options.targets}
        if options.since:
            old = _target(options.since, cases, settings)
            found = {spec: unreleased.changes(cases, old, new) for spec, new in targets.items()}
        else:
            found = {spec: unreleased.broken_on(cases, new) for spec, new in targets.items()}
        entries = [entry | {"target": spec} for spec, some in found.items() for entry in some]
        text = _targets_text(found, options.since)
    else:
        ordered = sorted(cases, key=lambda case: by_kind(case.record))
        entries = [known.describe(case, case.record.package) for case in ordered if not case.record.suite]
        text = "\n".join(map(_summary, entries))
    print(json.dumps(entries, indent=2) if options.json else text)
    return 0
