"""From parsed flags to a question's arguments, and from its answer to the terminal."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlcompat.engine.answer import Answer


def flags_of(options: argparse.Namespace) -> dict[str, Any]:
    """Each flag is stored under the name of its keyword. One that was not given keeps the default."""
    own = ("main", "json", "as_markdown")
    return {name: value for name, value in vars(options).items() if name not in own and value is not None}


def add_format_flags(parser: argparse.ArgumentParser, markdown: str = "") -> None:
    """`markdown` says what that format is for, where the command has it."""
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print the answer as JSON")
    if markdown:
        formats.add_argument(
            "--markdown", dest="as_markdown", action="store_true", help=f"print it as {markdown}"
        )


def show(answer: Answer, options: argparse.Namespace) -> int:
    """Print the answer in the format that was asked for, and give its exit status."""
    from mlcompat.output.markdown import as_markdown
    from mlcompat.output.text import as_text

    if getattr(options, "json", False):
        print(json.dumps(answer.to_json(), indent=2))
    elif text := as_markdown(answer) if getattr(options, "as_markdown", False) else as_text(answer):
        print(text)
    return answer.exit_status
