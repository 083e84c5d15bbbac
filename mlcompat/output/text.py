"""An answer for a terminal."""

from __future__ import annotations

from mlcompat.engine.answer import Answer, Section, Style, Summary
from mlcompat.support.secrets import without_secrets
from mlcompat.support.wording import one_line

_MOST_LINES, _LONGEST_LINE = 10, 300


def as_text(answer: Answer) -> str:
    """The details come first and the headline last, where a terminal shows it."""
    blocks = []
    if isinstance(answer, Summary):
        blocks += [f"{as_text(e.answer)}\n\n{'-' * 40}" for e in answer.listed() if e.verdict.exit_status]
    sections = [section for section in answer.sections() if not section.is_for_pages]
    blocks += map(_block, sorted(sections, key=lambda section: not section.is_detail))
    return "\n\n".join(filter(None, [*blocks, shown(answer.headline)]))


def shown(text: str) -> str:
    """Text from the user's files must neither steer a terminal nor give a secret away."""
    return one_line(without_secrets(text))


def lines_of(section: Section) -> list[str]:
    """Its lines, as many and as long as its style allows."""
    lines = [without_secrets(line) for line in section.lines]
    if section.style != Style.VERBATIM:
        lines = [" ".join(line.split()) for line in lines]
    if section.style == Style.LIST:
        lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in lines]
        if len(lines) > _MOST_LINES + 1:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    return [*map(one_line, lines), *filter(None, [shown(section.afterword)])]


def _block(section: Section) -> str:
    lines = lines_of(section)
    if section.commands:
        lines += ["Run each side again:", *(f"  {shown(command)}" for command in section.commands)]
    return "\n  ".join([shown(section.title), *lines]) if section.title else "\n".join(lines)
