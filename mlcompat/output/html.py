"""A summary of answers as one web page, which loads nothing else and has no script."""

from __future__ import annotations

from pathlib import Path

import jinja2

from mlcompat.engine.answer import Summary
from mlcompat.output.text import as_text, shown


def as_html(summary: Summary) -> str:
    source = Path(__file__).with_name("summary.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return str(template.render(summary=summary, rows=summary.listed(), shown=shown, as_text=as_text))
