"""Markdown that several commands write."""

import re


def fenced(text: str, language: str = "text") -> str:
    """A code block whose fence is longer than any run of backticks in the text, so that it stays text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
