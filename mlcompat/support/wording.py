"""Small pieces of English for messages and reports."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

#: Control characters, halves of surrogate pairs, and marks that reorder the text around them.
_CONTROLS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """The text with control characters spelt out. Equal texts share their memory."""
    if not text.isprintable():
        text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    return sys.intern(text)


def one_line(text: str) -> str:
    """The text with all that is not printable spelt out, line ends too."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    """Such as "1 test" or "1,200 tests"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The names with commas between them. Those past `most` are only counted."""
    if len(names) <= most:
        return ", ".join(names)
    shown = names[: most - 1]
    return f"{', '.join(shown)} and {len(names) - len(shown):,} more"


def and_more(names: Sequence[str]) -> str:
    """The first name, and how many others there are."""
    return f"{names[0]} and {len(names) - 1:,} more" if names[1:] else names[0]


def last_words(text: str, most: int = 50) -> str:
    """The end of a tool's message, which is where it gives its reason, on one line."""
    words = text.split()
    return " ".join(["...", *words[-most:]] if words[most:] else words)
