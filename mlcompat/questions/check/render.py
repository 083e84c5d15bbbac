"""A check's report as text."""

from __future__ import annotations

import textwrap

from mlcompat.adapters.formats.base import HubCommit, some
from mlcompat.adapters.formats.recognition import DESCRIPTIONS
from mlcompat.questions.check.findings import Finding, Report

_VERDICTS = {
    "same": "all that was compared is the same on {new} as on {old}",
    "differs": "it loads on {new}, but is not what it is on {old}",
    "fails": "what works on {old} fails on {new}",
    "unknown": "the check could not tell whether {new} matches {old}",
}
_VERDICTS_OF_FORMS = {
    "same": "{new} gives the same outputs as {old}",
    "differs": "{new} gives other outputs than {old}",
    "fails": "what works with {old} fails with {new}",
    "unknown": _VERDICTS["unknown"],
}
_WIDTH = 100


def one_line(text: str) -> str:
    """Names and texts come from the model's files, and must not steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _wrapped(text: str, first: int, others: int) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=" " * first,
        subsequent_indent=" " * others,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _finding(finding: Finding) -> list[str]:
    if finding.folded:
        return [f"{finding.type}: {finding.title}; --json lists them"]
    lines = [f"{finding.type}: {finding.title}", *(f"  {line}" for line in finding.details)]
    for known in finding.explanations:
        lines.append(f"  Known failure {known['name']}: {known['title']}")
        for key in ("cause", "workaround"):
            if known[key]:
                lines += _wrapped(f"{key.capitalize()}: {' '.join(known[key].split())}", 4, 6)
    return lines


def _both(values: list[str]) -> str:
    """Once where the sides agree, or where only one has it."""
    return " -> ".join(dict.fromkeys(filter(None, values)))


def _versions(name: str, versions: list[str]) -> str:
    old, new = versions
    if old and not new:
        return f"{name} {old} (--from only)"
    if new and not old:
        return f"{name} {new} (--to only)"
    return f"{name} {_both(versions)}".strip()


def _basis(report: Report) -> list[str]:
    basis = report.basis
    if not basis.loaders:
        return []
    loaders = [
        f"{name} ({_both(classes)})" if any(classes) else name for name, classes in basis.loaders.items()
    ]
    libraries = [_versions(name, versions) for name, versions in basis.libraries.items()]
    lines = [f"Used, on the {'GPU' if basis.device == 'cuda' else 'CPU'}:"]
    for heading, words in (("files", some(basis.files, 12)), ("loaders", loaders), ("libraries", libraries)):
        if words:
            lines += _wrapped(f"{heading}: {', '.join(words)}", 2, 4)
    if basis.inputs:
        inputs = [f"{label}: {shapes}" for label, shapes in basis.inputs.items()]
        lines += ["  inputs:", *(f"    {line}" for line in some(inputs, 4))]
    elif "weights" in report.same and report.verdict == "same":
        lines.append("  Nothing was run. To compare outputs too, give --loader MODULE:FUNCTION.")
    return lines


def commit_sentence(hub: HubCommit) -> str:
    name = hub.repository if hub.revision == hub.commit else f"{hub.repository}@{hub.revision}"
    if hub.cached_because:
        return f"From the cache, because {hub.cached_because}: {name}, commit {hub.commit}."
    return f"From the Hub: {name}, commit {hub.commit}."


def verdict_sentence(report: Report) -> str:
    """The last line of a report."""
    if not report.targets:
        if report.verdict == "fails":
            return "fails: the files are at fault, whatever the release."
        if report.has("blocked"):
            return "unknown: the files could not be read."
        return "The files show no fault. Nothing was loaded: give --from and --to to compare two releases."
    old, new = report.targets
    wording = _VERDICTS[report.verdict]
    if report.forms:
        old, new = f"{report.forms[0]} on {old}", f"{report.forms[1]} on {new}"
        wording = _VERDICTS_OF_FORMS[report.verdict]
    sentence = f"{report.verdict}: {wording.format(old=old, new=new)}"
    if report.verdict == "same" and report.has("accepted"):
        sentence += ", apart from what is accepted"
    sentence += "."
    if report.has("defect"):
        sentence += " The files have a defect on both."
    return one_line(sentence)


def as_text(report: Report) -> str:
    """The whole report, for a terminal."""
    blocks = [[f"{report.path} is {DESCRIPTIONS[report.kind]}." if report.kind else report.path]]
    blocks[0] += map(commit_sentence, report.hub)
    blocks += map(_finding, report.ranked())
    if report.same:
        counts = ", ".join(f"{part} ({count:,})" for part, count in report.same.items())
        blocks.append(_wrapped(f"The same: {counts}.", 0, 2))
    blocks += [_basis(report), report.bisect_text.splitlines(), [verdict_sentence(report)]]
    return "\n\n".join("\n".join(map(one_line, lines)) for lines in blocks if lines)
