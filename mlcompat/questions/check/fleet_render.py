"""The reports of many models as one text, Markdown or HTML file."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import jinja2

from mlcompat.questions.check import render
from mlcompat.questions.check.findings import Report
from mlcompat.questions.check.fleet import VERDICTS, Fleet
from mlcompat.support.markdown import fenced

#: For files that were only read, and show no fault.
_SOUND = "no fault"
_ORDER = (*VERDICTS, _SOUND)
#: With a backslash, Markdown shows any of these as it is. That also keeps addresses from becoming links.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$@#!:]|(?<=www)\.")


@dataclass(frozen=True)
class _Row:
    path: str
    kind: str
    verdict: str
    #: The gravest finding.
    cause: str
    text: str


def _row(report: Report) -> _Row:
    is_sound = not report.targets and report.exit_status == 0
    grave = [finding.title for finding in report.ranked() if finding.type not in ("noise", "note")]
    return _Row(
        render.one_line(report.path),
        report.kind,
        _SOUND if is_sound else report.verdict,
        render.one_line(grave[0]) if grave else "",
        render.as_text(report),
    )


def _rows(fleet: Fleet) -> list[_Row]:
    return sorted(map(_row, fleet.reports), key=lambda row: _ORDER.index(row.verdict))


def _summary(fleet: Fleet, rows: list[_Row]) -> str:
    counts = ", ".join(
        f"{count} {verdict}" for verdict, count in Counter(row.verdict for row in rows).items()
    )
    models = "1 model" if len(rows) == 1 else f"{len(rows)} models"
    targets = fleet.reports[0].targets
    scope = f"from {targets[0]} to {targets[1]}" if targets else "by their files alone"
    return render.one_line(f"{models} checked {scope}: {counts}.")


def as_text(fleet: Fleet) -> str:
    """The reports that need attention, then a line for each model."""
    rows = _rows(fleet)
    reports = [f"{row.text}\n\n{'-' * 40}" for row in rows if row.verdict not in ("same", _SOUND)]
    lines = [f"{row.verdict:8}  {row.path}" + (f": {row.cause}" if row.cause else "") for row in rows]
    return "\n\n".join([*reports, "\n".join(lines), _summary(fleet, rows)])


def _plain(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def as_markdown(fleet: Fleet) -> str:
    """A table, then each report."""
    rows = _rows(fleet)
    lines = ["# mlcompat check", "", _plain(_summary(fleet, rows)), ""]
    lines += ["| Verdict | Model | Kind | Gravest finding |", "| --- | --- | --- | --- |"]
    lines += [f"| {row.verdict} | {_plain(row.path)} | {row.kind} | {_plain(row.cause)} |" for row in rows]
    for row in rows:
        lines += ["", f"## {row.verdict}: {_plain(row.path)}", "", fenced(row.text)]
    return "\n".join(lines) + "\n"


def as_html(fleet: Fleet) -> str:
    """One page that loads nothing else, and has no script."""
    source = Path(__file__).with_name("fleet.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    rows = _rows(fleet)
    return str(template.render(summary=_summary(fleet, rows), rows=rows))
