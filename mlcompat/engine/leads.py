"""The packages that a failure points to. A search tries them first, and blames none for that alone."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from mlcompat.model.outcome import Outcome

_FRAME = re.compile(r"site-packages/([\w/]+)")
_DOTTED = re.compile(r"[A-Za-z_][\w.]*")


def leads_in(outcome: Outcome, modules: Mapping[str, Sequence[str]]) -> list[str]:
    """The likeliest comes last. `modules` are those of each package.

    A package that the message names comes before the frames, since the frames are often only its callers.
    """
    owners = {module: package for package, own in modules.items() for module in own}
    lines = outcome.detail.splitlines()
    code = [line for line in lines if line.startswith("    ")]
    words = _DOTTED.findall("\n".join(code[:3]))
    words += [path.replace("/", ".") for path in _FRAME.findall(outcome.detail)]
    words += _DOTTED.findall(outcome.signature or "")
    found = []
    for parts in (word.split(".") for word in words):
        names = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        found += [owners[name] for name in names if name in owners][:1]
    return list(dict.fromkeys(reversed(found)))[::-1]
