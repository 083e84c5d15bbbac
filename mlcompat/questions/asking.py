"""What all questions do alike with their arguments and their errors."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

from packaging.utils import canonicalize_name

from mlcompat.runner.devices import has_gpu, require_gpu
from mlcompat.support.choice import Choice
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.settings import Settings, load_settings

#: A path, or any text.
Text = str | os.PathLike[str]
#: One of them, or several.
Texts = Text | Iterable[Text]

DEVICES = ("cpu", "cuda")

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def question(function: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """Marks a question. Its errors are then mlcompat's own, and hold no secret."""

    @functools.wraps(function)
    def ask(*arguments: _Arguments.args, **flags: _Arguments.kwargs) -> _Answer:
        try:
            return function(*arguments, **flags)
        except MlcompatError as error:
            error.args = (without_secrets(str(error)),)
            raise
        except BrokenPipeError:
            raise
        except OSError as error:
            reason = without_secrets(str(error))
            raise MlcompatError(f"{reason}. Check the path, its permissions and the free space.") from error

    return ask


def settings_for(flags: Mapping[str, Any]) -> Settings:
    """The settings in effect, given a question's arguments."""
    given = {**flags, "find_links": several(flags.get("find_links")) or None}
    given["index_url"] = flags.get("index_url") and text_of(flags["index_url"])
    settings = load_settings(SimpleNamespace(**given))
    return replace(settings, choice=_choice(flags), no_lock=bool(flags.get("no_lock")))


def _choice(flags: Mapping[str, Any]) -> Choice:
    def names(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(canonicalize_name, several(flags.get(key)))))

    return Choice(
        extras=names("extras"),
        groups=names("groups"),
        no_extras=names("no_extras"),
        no_groups=names("no_groups"),
        all_extras=bool(flags.get("all_extras")),
        all_groups=bool(flags.get("all_groups")),
        no_default_groups=bool(flags.get("no_default_groups")),
    )


def text_of(value: Text) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise UsageError(f"{value!r} is neither a text nor a path. Write it in quotes.")
    return os.fspath(value)


def path_of(value: Text | None) -> Path | None:
    return None if value is None else Path(text_of(value))


def several(values: Texts | None) -> list[str]:
    """One text alone is not taken for its letters."""
    if values is None:
        return []
    if isinstance(values, (str, os.PathLike)) or not isinstance(values, Iterable):
        return [text_of(values)]
    return list(map(text_of, values))


def whole_number(flag: str, value: int) -> int:
    if not isinstance(value, int) or not 0 < value < 10**6:
        raise UsageError(f"{flag} takes a whole number from 1 to 999999, not {value!r}.")
    return value


def require_one_of(flag: str, value: str | None, choices: Sequence[str]) -> None:
    """None stands for a flag that was not given."""
    if value is not None and value not in choices:
        raise UsageError(f"{flag} takes {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}.")


def wants_cuda(device: str) -> bool:
    """Raises where it does, and the machine has no GPU."""
    require_one_of("--device", device, DEVICES)
    if device == "cuda":
        require_gpu()
    return device == "cuda"


def on_device(settings: Settings, device: str) -> Settings:
    """For running the user's own code. With "auto" it sees the GPUs that it sees without mlcompat."""
    require_one_of("--device", device, ("auto", *DEVICES))
    if device == "cuda":
        require_gpu()
    if device == "auto" and has_gpu():
        settings = replace(settings, has_gpu=True, full_install=True)
    return replace(settings, device=device)


def silent(message: str) -> None:
    """For a caller who wants no progress."""
