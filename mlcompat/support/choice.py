"""Which of a project's extras and dependency groups are installed."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

ListKind = Literal["extra", "group"]

#: The extras and groups that tests are likely to need.
_FOR_TESTS = ("main", "default", "dev", "test", "tests", "testing")
_FOR_DOCS = re.compile(
    r"(^|-)(docs?|documentation|sphinx|mkdocs|readthedocs|rtd|notebooks?|jupyter(lab)?)(-|$)"
)


@dataclass(frozen=True)
class Choice:
    """uv's flags of the same names. The names of extras and groups are normalised."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    no_extras: tuple[str, ...] = ()
    no_groups: tuple[str, ...] = ()
    all_extras: bool = False
    all_groups: bool = False
    #: Take no extra or group that is not asked for.
    no_default_groups: bool = False

    def takes(self, kind: ListKind, name: str, *, by_default: bool = True) -> bool:
        """`by_default` is whether it would be installed with no flag, unless it is for docs or notebooks."""
        is_default = by_default and not self.no_default_groups
        return self.allows(kind, name) and (is_default or self._asks_for(kind, name))

    def allows(self, kind: ListKind, name: str) -> bool:
        """For one that another extra or group includes."""
        if name in (self.no_extras if kind == "extra" else self.no_groups):
            return False
        is_for_docs = _FOR_DOCS.search(name) and "test" not in name
        return not is_for_docs or self._asks_for(kind, name)

    def reaches_tests(self, kind: ListKind, name: str) -> bool:
        """Whether the indexes that it names apply to the project's tests."""
        return name in self.needed or self.takes(kind, name, by_default=False)

    def _asks_for(self, kind: ListKind, name: str) -> bool:
        if kind == "extra":
            return self.all_extras or name in self.extras
        return self.all_groups or name in self.groups

    @property
    def needed(self) -> tuple[str, ...]:
        """Those that are not left out for want of a wheel."""
        return (*self.extras, *self.groups, *_FOR_TESTS)

    def preference(self, name: str) -> tuple[bool, bool, bool]:
        """Of extras or groups that rule each other out, the one that sorts first by this is installed."""
        return name not in (*self.extras, *self.groups), name not in _FOR_TESTS, "cpu" not in name

    def flags(self) -> list[str]:
        """What gives another command the same choice."""
        lists = {
            "extra": self.extras,
            "group": self.groups,
            "no-extra": self.no_extras,
            "no-group": self.no_groups,
        }
        switches = {
            "--all-extras": self.all_extras,
            "--all-groups": self.all_groups,
            "--no-default-groups": self.no_default_groups,
        }
        named = [f"--{flag}={name}" for flag, names in lists.items() for name in names]
        return [*named, *(flag for flag, is_on in switches.items() if is_on)]


#: With no flag.
USUAL = Choice()
