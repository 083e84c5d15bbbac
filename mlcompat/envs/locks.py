"""A lock: the exact, hashed packages of one environment. It holds no URL, so it works behind any mirror."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import dataclass
from functools import cached_property

from mlcompat.support.files import digest

FORMAT = "mlcompat lock 1"
PLATFORM = f"{sys.platform}-{platform.machine()}"
#: From this many bytes, a wheel is worth handling on its own.
LARGE_WHEEL = 10 * 10**6
_CUDA = re.compile(r"nvidia-(?!cuda-runtime|ml-py)|cuda-|(pytorch-)?triton$")
_LINE = re.compile(r"(\S+?)==(\S+)((?: --hash=\S+)*)  # (\d+) bytes")


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: tuple[str, ...] = ()
    #: Of the download; 0 where the index does not say.
    size: int = 0

    def __str__(self) -> str:
        return f"{self.name}=={self.version}"

    @property
    def hash_options(self) -> str:
        return "".join(f" --hash={value}" for value in self.hashes)

    @property
    def cuda_only(self) -> bool:
        return bool(_CUDA.match(self.name))


@dataclass(frozen=True)
class Lock:
    #: What was asked for, so that a lock that a recipe has outdated is not used.
    request: str
    python: str
    platform: str
    #: Dependencies are as of the end of this day. Empty where the index gives no dates.
    day: str
    pins: tuple[Pin, ...]
    #: The packages whose version is younger than the day. They are not part of the lock's text.
    later: tuple[str, ...] = ()
    #: Pins of a user's lock that another package's bounds rule out. They are not part of the text either.
    forced: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.python, self.platform, [(p.name, p.version, p.hashes) for p in self.pins])

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    def __str__(self) -> str:
        head = [FORMAT, *(f"{key}: {getattr(self, key)}" for key in ("request", "python", "platform", "day"))]
        lines = [f"{pin}{pin.hash_options}  # {pin.size} bytes" for pin in self.pins]
        return "\n".join([*(f"# {line}".rstrip() for line in head), *lines, ""])


def parse_lock(text: str) -> Lock | None:
    lines = text.splitlines()
    found = [_LINE.fullmatch(line) for line in lines[5:]]
    if not found or lines[0] != f"# {FORMAT}" or not all(found):
        return None
    request, python, built_for, day = (line.partition(":")[2].strip() for line in lines[1:5])
    pins = (Pin(m[1], m[2], tuple(m[3].replace("--hash=", "").split()), int(m[4])) for m in found if m)
    return Lock(request, python, built_for, day, tuple(pins))
