"""What a check is asked to do."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcompat.questions.asking import DEVICES, require_one_of
from mlcompat.support.errors import UsageError


@dataclass(frozen=True)
class Check:
    """docs/reference.md describes the flag of each field."""

    #: Or a model's name on the Hugging Face Hub.
    path: str
    #: The baseline and the other target, or none.
    targets: Sequence[str] = ()
    inputs: Path | None = None
    text: Path | None = None
    extras: Sequence[str] = ()
    trust: bool = False
    bisect: bool = False
    loader: str = ""
    against: str = ""
    base: str = ""
    images: Sequence[Path] = ()
    audio: Sequence[Path] = ()
    accept: Path | None = None
    atol: float | None = None
    rtol: float | None = None
    device: str = "cpu"

    def validate(self, *, has_targets: bool) -> None:
        """Raises where the options do not fit together."""
        if not self.path:
            raise UsageError("The path is empty. Give a model's file, folder or name.")
        require_one_of("--device", self.device, DEVICES)
        if self.loader and not re.fullmatch(r"(\w+(\.\w+)*|.+\.py):\w+(\.\w+)*", self.loader):
            raise UsageError(f"--loader takes MODULE:FUNCTION, such as app.models:load, not {self.loader!r}.")
        for flag, value in (("--atol", self.atol), ("--rtol", self.rtol)):
            if value is not None and not 0 <= value < math.inf:
                raise UsageError(f"{flag} takes a number that is 0 or more, such as 0.001, not {value}.")
        if self.bisect and self.against:
            raise UsageError("--bisect follows one model across releases. Leave out --bisect or --against.")
        given = self._flags_that_compare()
        if given and not has_targets:
            raise UsageError(f"Options such as {given[0]} need releases to compare. Give --from and --to.")

    def _flags_that_compare(self) -> list[str]:
        flags = {
            "--inputs": self.inputs,
            "--text": self.text,
            "--with": self.extras,
            "--bisect": self.bisect,
            "--loader": self.loader,
            "--against": self.against,
            "--image": self.images,
            "--audio": self.audio,
            "--accept": self.accept,
            "--atol": self.atol is not None,
            "--rtol": self.rtol is not None,
            "--device": self.device != "cpu",
        }
        return [flag for flag, value in flags.items() if value]
