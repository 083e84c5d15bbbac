"""Errors that are shown as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Status(IntEnum):
    """What a command exits with."""

    OK = 0
    #: A failure, a difference, no boundary or no match.
    NO = 1
    WRONG_USE = 2
    UNKNOWN = 3
    #: As pytest's.
    NO_TESTS = 5


class MlcompatError(Exception):
    """mlcompat could not tell. The message names the cause and the fix."""

    exit_status = Status.UNKNOWN


class UsageError(MlcompatError):
    """An argument, a setting or a file is wrong."""

    exit_status = Status.WRONG_USE


class BuildError(MlcompatError):
    """An environment could not be resolved, installed or started."""


class NotHere(MlcompatError):
    """This machine has no such device, or the release has no wheel for it."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    close = get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""
