"""Have uv install exact pins into a virtual environment."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.envs.local_wheels import FileHashes
from mlcompat.envs.locks import LARGE_WHEEL, Pin
from mlcompat.envs.sources import Sources
from mlcompat.envs.uv import Processes
from mlcompat.model.recipes import package_name
from mlcompat.support.secrets import without_secrets
from mlcompat.support.urls import local_path


@dataclass(frozen=True)
class Installer:
    processes: Processes
    sources: Sources
    hashes: FileHashes
    python: Path
    #: The wheels that come from a place of their own, by package.
    urls: dict[str, str]
    #: Locks that uv inherits.
    held: Sequence[int]
    #: Called each second while uv installs.
    tick: Callable[[int], None] | None = None

    def create(self, root: Path, cache: Path) -> None:
        """`cache` gets only what uv finds out about the Python."""
        # Relocatable, so that its scripts work in any environment, and after the cache has moved.
        command = ["venv", "--allow-existing", "--relocatable", f"--python={self.python}", str(root)]
        self.processes.uv(*command, cache=cache, hold=self.held)

    def install(self, pins: Sequence[Pin], root: Path, cache: Path) -> None:
        by_home = defaultdict(list)
        for pin in pins:
            by_home[tuple(self.sources.indexes_of(pin.name))].append(pin)
        for together in by_home.values():
            self._install(together, root, cache, self.sources.for_package(together[0].name))

    def _install(self, pins: Sequence[Pin], root: Path, cache: Path, sources: Sources) -> None:
        command = ["pip", "install", f"--python={root}/bin/python", "--no-deps", "--link-mode=hardlink"]
        lines = [self._line(pin) for pin in pins]
        if all(" --hash=" in line for line in lines):
            command.append("--require-hashes")
        # Outside the cache, because a URL may hold a password.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".txt") as file:
            file.write("\n".join(lines))
            file.flush()
            command.append(f"--requirements={file.name}")
            self.processes.uv(*command, sources=sources, cache=cache, hold=self.held, tick=self.tick)
        mask_origins(*root.glob("lib/python*/site-packages"))

    def _line(self, pin: Pin) -> str:
        url = self.urls.get(package_name(pin.name))
        if not url:
            # `===`, or a local build such as 2.6.0+cpu could be taken in its place.
            return f"{pin.name}==={pin.version}{pin.hash_options}"
        wheel = local_path(url)
        if wheel and pin.size >= LARGE_WHEEL and self.hashes.of(wheel) in pin.hashes:
            # Its hash is checked, and uv unpacks on all cores only where it has none to check.
            return f"{pin.name} @ {url}"
        return f"{pin.name} @ {url}{pin.hash_options}"


def mask_origins(site: Path) -> None:
    """uv notes where each package came from. It leaves out a password, but not a token in the query."""
    for note in site.glob("*.dist-info/direct_url.json"):
        note.write_text(without_secrets(note.read_text("utf-8")), "utf-8")
