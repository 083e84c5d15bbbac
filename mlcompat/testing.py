"""Guard your own models in your own tests."""

from __future__ import annotations

import os
from collections.abc import Sequence

from mlcompat.engine.answer import Verdict
from mlcompat.output.text import as_text
from mlcompat.questions.check.preparing import NeedsTrust
from mlcompat.questions.check.question import check
from mlcompat.support.errors import MlcompatError
from mlcompat.support.progress import say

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
    flags = {name: value for name, value in locals().items() if value != "" or name in ("path", "old", "new")}
    __tracebackhide__ = True
    try:
        answer = check(flags.pop("path"), **flags, progress=say)
    except NeedsTrust as error:
        problem = error.worded("trust=True")
    except MlcompatError as error:
        problem = str(error)
    else:
        if answer.verdict == Verdict.SAME:
            return
        problem = as_text(answer)
    # Outside the handlers, so that pytest shows the message and none of mlcompat's frames.
    raise AssertionError(problem)
