"""`explain`: match a traceback or a log to the known failures."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO

from mlcompat.cases.catalogue import Case, all_cases
from mlcompat.envs.manager import Environments
from mlcompat.envs.target_specs import parse_target
from mlcompat.model.labels import same_code
from mlcompat.model.targets import Commit, Target
from mlcompat.questions.asking import (
    Text,
    question,
    settings_for,
    silent,
    text_of,
)
from mlcompat.questions.explain.answer import ExplainAnswer
from mlcompat.questions.explain.logs import check_size
from mlcompat.questions.explain.matching import Match, explain_stream
from mlcompat.support.errors import UsageError
from mlcompat.support.progress import Say
from mlcompat.support.settings import Settings


@question
def explain(
    log: Text | IO[bytes] | None = None,
    *,
    text: str | None = None,
    target: Text | None = None,
    progress: Say = silent,
) -> ExplainAnswer:
    """Name the known causes of an error. Give the path of a `log` or its open file, or the `text` itself.

    `target` is what was installed, where the log does not say.
    """
    if (log is None) == (text is None):
        raise UsageError("Give either the path of a log, or its text as text=.")
    settings = settings_for({})
    installed = None if target is None else _target(text_of(target), settings, progress)
    source = io.BytesIO(text.encode(errors="replace")) if text is not None else log or ""
    matches = _matches(
        source, all_cases(settings, warn=progress), _released_versions(installed) if installed else {}
    )
    return ExplainAnswer([_on_changed_code(match, installed) if installed else match for match in matches])


def _matches(log: Text | IO[bytes], cases: Sequence[Case], versions: Mapping[str, str]) -> list[Match]:
    if not isinstance(log, (str, os.PathLike)):
        return explain_stream(log, cases, versions)
    try:
        check_size(os.stat(log).st_size)
        with open(log, "rb") as stream:
            return explain_stream(stream, cases, versions)
    except OSError as error:
        raise UsageError(f"Cannot read {os.fspath(log)[:200]}: {error.strerror}. Check the path.") from error


def _target(spec: str, settings: Settings, say: Say) -> Target:
    target = parse_target(spec)
    if isinstance(target, Commit) or any(release.version == "latest" for release in target.releases):
        return Environments(settings, say).resolve(target)
    return target


def _released_versions(target: Target) -> dict[str, str]:
    """A patched release or a commit need not behave as its version does."""
    return {r.package: r.version for r in target.releases if r.package not in target.changed_packages}


def _on_changed_code(match: Match, target: Target) -> Match:
    """Only a measurement of that very code tells whether it gives the error."""
    if match.package not in target.changed_packages:
        return match
    label = target.portable(match.package)
    is_measured = any(same_code(label, other) for other in match.unreleased)
    return replace(match, installed=label, fits=True if is_measured else None, nearest="")
