"""The flags of everything that installs, for the command line and for pytest alike."""

from __future__ import annotations

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlcompat.support.errors import UsageError

if TYPE_CHECKING:
    from mlcompat.support.settings import Settings


PROFILES = ("quick", "default", "full")


class StoreOnce(Action):
    """argparse keeps the last of two values, and the first would look checked."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) not in (self.default, values):
            raise UsageError(f"{option_string} takes one value, and was given two. Run the command for each.")
        setattr(namespace, self.dest, values)


def add_install_flags(add: Callable[..., object], prefix: str = "") -> None:
    def flag(name: str, **options: str) -> None:
        add(f"--{name}", dest=prefix + name.replace("-", "_"), **options)

    flag("index-url", metavar="URL", help="package index (default: your pip or uv settings)")
    flag("find-links", metavar="URL|DIR", action="append", help="also look for wheels here")
    flag("offline", action="store_true", help="use only the cache and local wheels")
    flag("torch-backend", metavar="NAME", help="take PyTorch's own build, as uv does: cpu, cu126, auto, ...")
    flag("full-install", action="store_true", help="install the CUDA packages instead of stand-ins")


def install_flags(settings: Settings, *, cuda: bool) -> list[str]:
    """What gives another command the same environments."""
    flags = [f"--index-url={settings.index_url}"] if settings.index_url else []
    flags += [f"--find-links={link}" for link in settings.find_links]
    flags += [f"--torch-backend={settings.torch_backend}"] if settings.torch_backend else []
    switches = {
        "--offline": settings.offline,
        "--full-install": settings.full_install,
        "--device=cuda": cuda and settings.device != "auto",
        "--device=cpu": settings.device == "cpu",
        "--no-lock": settings.no_lock,
    }
    return [*flags, *(flag for flag, on in switches.items() if on), *settings.choice.flags()]


def add_device_flag(add: Callable[..., object]) -> None:
    """For a command that runs the user's own code."""
    add(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help="cpu hides the GPU, and cuda requires one (default: as without mlcompat)",
    )


def add_python_flag(add: Callable[..., object]) -> None:
    add(
        "--python",
        dest="pythons",
        metavar="X.Y",
        action="append",
        help="run each target on this Python; may be repeated",
    )


def add_with_flag(add: Callable[..., object]) -> None:
    add(
        "--with",
        dest="requirements",
        metavar="REQ",
        action="append",
        default=[],
        help="also install this: a requirement, a folder, a wheel, NAME @ URL, or -r FILE",
    )


def add_project_flags(add: Callable[..., object]) -> None:
    add("--project", metavar="DIR", help="the project's root (default: the one that you are in)")
    add("--no-project", action="store_true", help="install neither the project nor its dependencies")
    add_dependency_flags(add)


def add_dependency_flags(add: Callable[..., object]) -> None:
    """Which of the project's dependencies are installed, in uv's words."""
    for kind, noun in (("extra", "extra"), ("group", "dependency group")):
        named = {"metavar": "NAME", "action": "append"}
        add(f"--{kind}", dest=f"{kind}s", help=f"also install this {noun}; may be repeated", **named)
        add(f"--no-{kind}", dest=f"no_{kind}s", help=f"leave this {noun} out", **named)
        add(f"--all-{kind}s", action="store_true", help=f"install every {noun}")
    add("--no-default-groups", action="store_true", help="install only the extras and groups that you name")
    add("--no-lock", action="store_true", help="do not keep the other packages as in the project's lock")


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 10**6):
        raise ArgumentTypeError(f"it takes a whole number from 1 to 999999, not {text!r}")
    return int(text)
