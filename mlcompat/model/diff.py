"""A unified diff, as it was read.

The digest in a patched target's label is made from the `repr` of its files and hunks. Labels are stored, so
those two classes and their fields must keep their names.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hunk:
    #: Where it begins in the old file and in the new one, from 1.
    old_start: int
    new_start: int
    #: Each begins with a space, `-` or `+`, and has its line end, if it has one.
    lines: tuple[str, ...]

    def side(self, sign: str) -> list[str]:
        """The old lines for `-`, and the new ones for `+`."""
        return [line[1:] for line in self.lines if line[0] in (" ", sign)]

    def reversed(self) -> Hunk:
        signs = {"+": "-", "-": "+", " ": " "}
        return Hunk(self.new_start, self.old_start, tuple(signs[line[0]] + line[1:] for line in self.lines))


@dataclass
class FileDiff:
    #: Paths in the repository. `old` is empty for a new file, and `new` for a deleted one.
    old: str = ""
    new: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    is_binary: bool = False
    #: The old file stays.
    is_copy: bool = False

    @property
    def path(self) -> str:
        return self.new or self.old


@dataclass(frozen=True)
class Diff:
    #: Its path, as a target's text gives it.
    label: str
    #: Of what it changes, however the file was saved.
    digest: str
    files: Sequence[FileDiff] = field(compare=False, repr=False)
