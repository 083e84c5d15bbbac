"""`mlcompat explain`."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlcompat.support.errors import UsageError
from mlcompat.support.progress import say

if TYPE_CHECKING:
    from mlcompat.cases.catalogue import Case
    from mlcompat.model.results import CaseCommit
    from mlcompat.model.targets import Target
    from mlcompat.questions.explain.matching import Match
    from mlcompat.support.settings import Settings

_NOTHING = "No known failure matches. If an upgrade caused it, `mlcompat bisect` finds the release."
_STANDING = {
    True: "which should give this error",
    False: "which should not give this error, so this cause is unlikely",
    None: "for which the measurements do not tell",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", default="-", help="a traceback or a log (default: stdin)")
    add("--target", metavar="T", help="what was installed, where the log does not say")
    add("--json", action="store_true", help="print JSON")


def _commit(commit: CaseCommit) -> str:
    day = commit.day and f"({commit.day})"
    return " ".join(filter(None, [commit.hash[:12], commit.subject, day, commit.source]))


def _facts(match: Match) -> list[tuple[str, str]]:
    from mlcompat.questions.explain.messages import reason_in

    affected = f"{match.package} {match.affected}"
    if match.reported:
        affected += " (reported, not measured)"
    facts = [
        ("Error", textwrap.shorten(reason_in(match.signature), 200)),
        ("Cause", match.cause),
        ("Affects", affected),
        ("Seen on", ", ".join(match.unreleased)),
        ("Works on", match.works and f"{match.package} {match.works}"),
        ("You have", match.installed and f"{match.installed}, {_STANDING[match.fits]}"),
        ("Try", match.nearest and f"{match.nearest} is the nearest that was measured to work"),
        *((f"{commit.change.capitalize()} in", _commit(commit)) for commit in match.commits),
        ("Workaround", match.workaround or "None is known."),
        ("Source", match.source),
    ]
    return [(label, text) for label, text in facts if text]


def _describe(match: Match) -> str:
    heading = f"{match.name}: {match.title}"
    if match.partial:
        heading += "\n  A partial match: the log holds only a part of this error."
    width = min(shutil.get_terminal_size().columns, 110)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=" " * 14, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join([heading, *(wrapper.fill(f"  {label:<12}{text}") for label, text in _facts(match))])


def _text(matches: list[Match]) -> str:
    sections = list(map(_describe, matches))
    if len(matches) > 1:
        sections.insert(0, f"{len(matches)} known causes fit, the likeliest first.")
    if matches:
        sections.append("Other faults can give the same message, so check that a cause fits what you did.")
    if any(match.works and not match.installed for match in matches):
        sections.append(
            "Add `--target current`, or the releases that you have, for the nearest one that works."
        )
    return "\n\n".join(sections) or _NOTHING


def _target(spec: str, settings: Settings) -> Target:
    from mlcompat.envs.manager import Environments
    from mlcompat.envs.target_specs import parse_target
    from mlcompat.model.targets import Commit

    target = parse_target(spec)
    if isinstance(target, Commit) or any(release.version == "latest" for release in target.releases):
        return Environments(settings).resolve(target)
    return target


def _released_versions(target: Target) -> dict[str, str]:
    """A patched release or a commit need not behave as its version does."""
    return {r.package: r.version for r in target.releases if r.package not in target.changed_packages}


def _on_changed_code(match: Match, target: Target) -> Match:
    """Only a measurement of that very code tells whether it gives the error."""
    from mlcompat.model.labels import same_code

    if match.package not in target.changed_packages:
        return match
    label = target.portable(match.package)
    is_measured = any(same_code(label, other) for other in match.unreleased)
    return replace(match, installed=label, fits=True if is_measured else None, nearest="")


def _explain(file: str, cases: list[Case], versions: dict[str, str]) -> list[Match]:
    from mlcompat.questions.explain.logs import check_size
    from mlcompat.questions.explain.matching import explain_stream

    if file == "-":
        if sys.stdin.isatty():
            say("Paste the traceback, then press Ctrl-D.")
        return explain_stream(sys.stdin.buffer, cases, versions)
    try:
        check_size(Path(file).stat().st_size)
        with open(file, "rb") as stream:
            return explain_stream(stream, cases, versions)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the path.") from error


def main(options: argparse.Namespace) -> int:
    from mlcompat.cases.catalogue import all_cases
    from mlcompat.support.settings import load_settings

    settings = load_settings()
    target = None if options.target is None else _target(options.target, settings)
    versions = _released_versions(target) if target else {}
    matches = _explain(options.file, all_cases(settings, warn=say), versions)
    if target:
        matches = [_on_changed_code(match, target) for match in matches]
    if options.json:
        print(json.dumps([asdict(match) for match in matches], indent=2))
        if not matches:
            say(_NOTHING)
    else:
        print(_text(matches))
    return 0 if matches else 1
