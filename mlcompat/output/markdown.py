"""An answer as Markdown. All that comes from a user's files or a framework stays text."""

from __future__ import annotations

import re

from mlcompat.engine.answer import Answer, Section, Style, Summary, Verdict
from mlcompat.output.text import as_text, lines_of, shown
from mlcompat.support.errors import Status

#: GitHub refuses a comment of over 65,536 characters.
_LONGEST_COMMENT = 60_000
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
#: What would become markup, a link, a mention or an emoji.
_SPECIAL = re.compile(r"[&<>\\`*\[\]|~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def as_markdown(answer: Answer) -> str:
    """A comment for a pull request or an issue. For a summary, a whole page."""
    if isinstance(answer, Summary):
        return _page(answer)
    headline = shown(answer.headline)
    blocks = (
        [f"### {sign_of(answer.verdict)} {escaped(headline[0].upper() + headline[1:])}"] if headline else []
    )
    sections = [section for section in answer.sections() if not section.is_for_terminals]
    for section in sorted(sections, key=lambda section: section.is_detail):
        block = _block(section)
        if sum(map(len, blocks)) + len(block) > _LONGEST_COMMENT:
            blocks.append("The rest is too long for a comment. `--json` gives all of it.")
            break
        blocks.append(block)
    return "\n\n".join(filter(None, blocks))


def sign_of(verdict: Verdict) -> str:
    return {Status.OK: "✅", Status.NO: "❌"}.get(verdict.exit_status, "⚠️")


def escaped(words: str) -> str:
    """Markdown that shows the words as they are, on one line or in a table."""
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), " ".join(words.split()))


def fenced(text: str, language: str = "text") -> str:
    """A code block whose fence is longer than any run of backticks in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _block(section: Section) -> str:
    title, lines = escaped(shown(section.title)), lines_of(section)
    if section.style == Style.VERBATIM:
        parts = [title and f"### {title}", section.caption, fenced("\n".join(lines)) if lines else ""]
        if commands := section.public_commands or section.commands:
            parts += ["To run each side:", fenced("\n".join(map(shown, commands)), "sh")]
        return "\n\n".join(filter(None, parts))
    items = "\n".join(f"- {escaped(line)}" for line in lines)
    if section.is_detail:
        return f"<details><summary>{title.removesuffix(':')}</summary>\n\n{items}\n\n</details>"
    return f"**{title}**\n\n{items}".strip()


def _page(summary: Summary) -> str:
    entries = summary.listed()
    rows = [[escaped(shown(cell)) for cell in (e.verdict, e.name, e.kind, e.cause)] for e in entries]
    lines = [f"# {summary.title}", "", escaped(shown(summary.headline)), ""]
    lines += [f"| {' | '.join(row)} |" for row in (summary.columns, ["---"] * len(summary.columns), *rows)]
    for entry, (verdict, name, *_) in zip(entries, rows, strict=True):
        lines += ["", f"## {verdict}: {name}", "", fenced(as_text(entry.answer))]
    return "\n".join(lines) + "\n"
