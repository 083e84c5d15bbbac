"""Guard your own models in your own tests."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from mlcompat.questions.check.preparing import NeedsTrust
from mlcompat.questions.check.render import as_text
from mlcompat.questions.check.run import Check, run_check
from mlcompat.support.errors import MlcompatError
from mlcompat.support.settings import load_settings

__all__ = ["assert_survives"]


_Path = str | os.PathLike[str]


def assert_survives(
    path: _Path,
    *,
    old: str,
    new: str,
    inputs: _Path | None = None,
    text: _Path | None = None,
    requirements: Sequence[str] = (),
    trust: bool = False,
    loader: str = "",
    against: _Path = "",
    base: _Path = "",
    image: _Path | Sequence[_Path] = (),
    audio: _Path | Sequence[_Path] = (),
    accept: _Path | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    device: str = "cpu",
) -> None:
    """Fail, with the report, unless `mlcompat check PATH --from OLD --to NEW` says `same`.

    `requirements` stands for `--with`. Each other option is the flag of its name.
    """
    __tracebackhide__ = True
    check = Check(
        os.fspath(path),
        (old, new),
        inputs=_optional(inputs),
        text=_optional(text),
        extras=[requirements] if isinstance(requirements, str) else requirements,
        trust=trust,
        loader=loader,
        against=os.fspath(against),
        base=os.fspath(base),
        images=_several(image),
        audio=_several(audio),
        accept=_optional(accept),
        atol=atol,
        rtol=rtol,
        device=device,
    )
    try:
        report = run_check(check, load_settings())
    except NeedsTrust as error:
        problem = error.worded("trust=True")
    except MlcompatError as error:
        problem = str(error)
    else:
        if report.verdict == "same":
            return
        problem = as_text(report)
    # Outside the handlers, so that pytest shows the message and none of mlcompat's frames.
    raise AssertionError(problem)


def _optional(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _several(paths: _Path | Sequence[_Path]) -> list[Path]:
    if isinstance(paths, (str, os.PathLike)):
        return [Path(paths)]
    return [Path(path) for path in paths]
