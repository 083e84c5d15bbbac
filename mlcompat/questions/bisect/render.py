"""A bisect's findings as text, JSON and Markdown."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

from mlcompat.envs.git import Revision
from mlcompat.model.outcome import Kind
from mlcompat.questions.bisect.findings import Boundary, CulpritCommit, Findings, Probe
from mlcompat.support.markdown import fenced
from mlcompat.support.tables import aligned

_VERBS = {"broke": "Broke", "fixed": "Fixed", "changed": "Changed"}
_DIFF_LINES = 30
#: Of files and of candidates. The JSON has them all.
_LISTED = 40


def _dated(probe: Probe) -> str:
    labels = [probe.day] if probe.day else []
    if probe.yanked:
        labels.append("yanked")
    return f"{probe.name} ({', '.join(labels)})" if labels else probe.name


def _result(probe: Probe) -> str:
    text = " ".join(str(probe.outcome).split())
    return f"a different failure: {text}" if probe.different else text


def _headline(package: str, boundary: Boundary) -> str:
    verb, before, after = _VERBS[boundary.change], _dated(boundary.before), _dated(boundary.after)
    if boundary.culprit:
        return f"{verb} in {package} commit {after}"
    if boundary.blame.cause == "dependency" and not boundary.untested:
        return f"{verb} between {package} {before} and {after}, through a dependency"
    if boundary.untested or boundary.after.revision:
        return f"{verb} somewhere after {package} {before}, up to {after}"
    return f"{verb} in {package} {after}, after {before}"


def _blame(package: str, boundary: Boundary) -> list[str]:
    blame = boundary.blame
    if not blame.changed and boundary.unconfirmed:
        return [f"Cause: the files of {package} that were laid. Nothing else of these commits was run."]
    if not blame.changed:
        return [f"Cause: {package}. Nothing else differs."]
    moves = {
        name: f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in blame.changed.items()
    }
    if blame.cause == "dependency":
        cause = f"{' or '.join(moves[name] for name in blame.suspects)}, not {package}."
    elif blame.are_tied:
        forced = ", ".join(moves[name] for name in blame.suspects)
        cause = f"{package} {boundary.after.name}, with what its requirements move along: {forced}."
    elif blame.suspects:
        cause = f"{package}, or what could not be swapped by itself: {', '.join(blame.suspects)}."
    else:
        cause = f"{package}. The two sides differ on the same dependencies too."
    return [f"Also changed: {', '.join(moves.values())}", f"Cause: {cause}"]


def _indented(lines: Sequence[str]) -> list[str]:
    shown = [f"  {line}" for line in lines[:_LISTED]]
    if len(lines) > _LISTED:
        shown.append(f"  and {len(lines) - _LISTED} more, which --json lists")
    return shown


def _commit_line(revision: Revision) -> str:
    return f"{revision.short} {revision.day} {revision.subject}"


def _culprit(culprit: CulpritCommit) -> list[str]:
    revision = culprit.revision
    lines = [f"Commit: {revision.hash}", f"Subject: {revision.subject}", f"Date: {revision.day}"]
    if revision.pull_request:
        lines.append(f"Pull request: #{revision.pull_request}")
    if culprit.source:
        lines.append(f"Address: {culprit.source}")
    return [*lines, "Files changed:", *_indented(culprit.files)]


def _details(package: str, boundary: Boundary) -> list[str]:
    old, new = boundary.before, boundary.after
    lines = _culprit(boundary.culprit) if boundary.culprit else []
    lines += [f"{probe.name}: {_result(probe)}" for probe in (old, *boundary.untested, new)]
    if boundary.untested and new.revision:
        lines += ["Some were not judged, so any of these may be the one:"]
        lines += _indented([_commit_line(revision) for revision in _candidates(boundary)])
    elif boundary.untested:
        names = ", ".join(probe.name for probe in boundary.untested)
        lines.append(f"Not judged, so any of them may be the one: {names}")
    if old.outcome.value is not None and new.outcome.value is not None:
        before, after = (probe.outcome.value.splitlines() for probe in (old, new))
        diff = difflib.unified_diff(before, after, old.name, new.name, n=1, lineterm="")
        lines += [line[:300] for line in diff][:_DIFF_LINES]
    lines += _blame(package, boundary)
    if boundary.unconfirmed:
        lines.append(f"Not confirmed: {boundary.unconfirmed}")
    if boundary.culprit and boundary.culprit.not_run:
        lines.append("The commit also changes these, which were not run and may undo the difference:")
        lines += _indented(boundary.culprit.not_run)
    return lines


def _candidates(boundary: Boundary) -> list[Revision]:
    if not boundary.untested:
        return []
    return [probe.revision for probe in (*boundary.untested, boundary.after) if probe.revision]


def _remarks(findings: Findings) -> list[str]:
    """The note, and the commits that may be the one."""
    remarks = [findings.note]
    if findings.commits and findings.commits.candidates:
        lines = _indented([_commit_line(revision) for revision in findings.commits.candidates])
        remarks.append("\n".join(["Candidates, none of which was seen to flip:", *lines]))
    return [remark for remark in remarks if remark]


def _table(findings: Findings) -> str:
    probes = sorted(findings.probes, key=lambda probe: probe.position)
    return aligned([[_dated(probe), _result(probe)[:200]] for probe in probes])


def _releases_of(findings: Findings) -> Findings | None:
    return findings.commits.releases if findings.commits else None


def _set_aside(findings: Findings) -> Sequence[Findings]:
    return findings.commits.set_aside if findings.commits else ()


def _set_aside_text(other: Findings) -> str:
    ran = other.commits.ran if other.commits else ""
    lines = "\n".join(filter(None, [ran, _table(other), other.note])).splitlines()
    return "\n  ".join(["Tried, and set aside:", *lines])


def _text_parts(findings: Findings) -> list[str]:
    parts = [*map(_set_aside_text, _set_aside(findings)), _table(findings)]
    for boundary in findings.boundaries:
        lines = [_headline(findings.package, boundary), *_details(findings.package, boundary)]
        if boundary.commands:
            lines += ["Run each side again:", *_indented(boundary.commands)]
        parts.append("\n  ".join(lines))
    if findings.commits:
        parts.append(findings.commits.ran)
    return [*parts, *_remarks(findings)]


def as_text(findings: Findings) -> str:
    """For a terminal."""
    parts, probes = _text_parts(findings), list(findings.probes)
    probes += [probe for other in _set_aside(findings) for probe in other.probes]
    if releases := _releases_of(findings):
        parts = [*_text_parts(releases), *parts]
        probes += releases.probes
    count = f"{len(probes)} probes"
    if cached := sum(probe.cached for probe in probes):
        count += f" ({cached} from an interrupted search)"
    parts.append(f"{count} in {findings.seconds:.0f} s")
    return "\n\n".join(dict.fromkeys(filter(None, parts)))


def _public_commands(boundary: Boundary, findings: Findings) -> str:
    """With the repository's public address, since the reader does not have this clone."""
    local, public = findings.commits.addresses if findings.commits else ("", "")
    text = "\n".join(boundary.commands)
    return text.replace(f"git+{local}@", f"git+{public}@") if public else text


def as_markdown(findings: Findings) -> str:
    """All that comes from a script, a commit or a framework stands in code blocks, so that it stays text."""
    releases = _releases_of(findings)
    if releases and not releases.boundaries:
        return as_markdown(releases)
    parts = []
    for boundary in findings.boundaries:
        headline = _headline(findings.package, boundary).replace("_", r"\_")
        parts.append(f"### {headline}")
        if culprit := boundary.culprit:
            # Outside a code block, so that the site links them.
            number = culprit.revision.pull_request
            commit = f"Commit {culprit.source or culprit.revision.hash}"
            parts.append(f"{commit}, from pull request #{number}" if number else commit)
        parts.append(fenced("\n".join(_details(findings.package, boundary))))
        if boundary.commands:
            parts += ["To run each side:", fenced(_public_commands(boundary, findings), "sh")]
    parts += map(fenced, _remarks(findings))
    if not findings.commits:
        parts.append("Probed by mlcompat, each release with the dependencies of its day:")
        parts.append(fenced(f"{findings.subject}\n\n{_table(findings)}"))
    elif findings.probes:
        parts.append("Probed by mlcompat:")
        parts.append(fenced(f"{findings.commits.ran}\n\n{findings.subject}\n\n{_table(findings)}"))
    parts += [fenced(_set_aside_text(other)) for other in _set_aside(findings)]
    if releases:
        parts.append(as_markdown(releases))
    return "\n\n".join(parts)


def _probe_json(probe: Probe) -> dict[str, Any]:
    outcome = probe.outcome
    return {
        "version": probe.version,
        "outcome": outcome.kind,
        "signature": outcome.signature,
        "reason": None if outcome.failed or outcome.kind == Kind.PASS else outcome.detail,
        "different": probe.different,
        "released": probe.day,
        "yanked": probe.yanked,
        "cached": probe.cached,
    }


def _commit_json(revision: Revision) -> dict[str, Any]:
    return {
        "hash": revision.hash,
        "subject": revision.subject,
        "date": revision.day,
        "pull_request": revision.pull_request,
    }


def _boundary_json(boundary: Boundary) -> dict[str, Any]:
    found: dict[str, Any] = {
        "before": boundary.before.version,
        "after": boundary.after.version,
        "change": boundary.change,
        "untested": [probe.version for probe in boundary.untested],
        "signature": boundary.after.outcome.signature or boundary.before.outcome.signature,
        "also_changed": {name: list(versions) for name, versions in boundary.blame.changed.items()},
        "cause": boundary.blame.cause,
        "dependencies": list(boundary.blame.suspects),
        "commands": list(boundary.commands),
    }
    if boundary.after.revision:
        found |= {"commit": None, "candidates": list(map(_commit_json, _candidates(boundary)))}
        found["confirmed"] = not boundary.unconfirmed
        found["why_unconfirmed"] = boundary.unconfirmed or None
    if culprit := boundary.culprit:
        more = {"files": list(culprit.files), "source": culprit.source or None}
        found["not_run"] = list(culprit.not_run)
        found["commit"] = _commit_json(culprit.revision) | more
    return found


def as_json(findings: Findings) -> dict[str, Any]:
    """docs/bisect.md and docs/commits.md list the keys."""
    found = {
        "package": findings.package,
        "boundaries": [_boundary_json(boundary) for boundary in findings.boundaries],
        "probes": [_probe_json(probe) for probe in findings.probes],
        "note": findings.note,
        "seconds": round(findings.seconds, 1),
    }
    if notes := findings.commits:
        found["ran"] = notes.ran
        found["candidates"] = list(map(_commit_json, notes.candidates))
        found["set_aside"] = list(map(as_json, notes.set_aside))
        found["releases"] = as_json(notes.releases) if notes.releases else None
    return found
