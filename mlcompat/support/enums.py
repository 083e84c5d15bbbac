"""An enum whose members are the words that files and JSON hold."""

from enum import Enum


class StrEnum(str, Enum):
    """As `enum.StrEnum`, which Python 3.10 lacks."""

    def __str__(self) -> str:
        return str(self.value)
