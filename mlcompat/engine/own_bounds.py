"""The bounds that a project declares for its dependencies, as far as they apply to a proposal."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcompat.engine.blame import satisfies
from mlcompat.engine.causes import Versions


class OwnBounds:
    """For a change from the versions `old` to `new`."""

    def __init__(self, declared: Iterable[Requirement], old: Versions, new: Versions) -> None:
        #: Exact pins that the change moves. To replace them is its very purpose.
        self.replaced: list[Requirement] = []
        self._bounds: list[Requirement] = []
        for bound in declared:
            if satisfies(new, bound):
                self._bounds.append(bound)
            # A bound that both sides break is overridden on purpose.
            elif satisfies(old, bound) and canonicalize_name(bound.name) in new:
                (self.replaced if _is_pin(bound) else self._bounds).append(bound)

    def broken_by(self, versions: Versions) -> dict[str, Requirement]:
        """By package."""
        return {canonicalize_name(b.name): b for b in self._bounds if not satisfies(versions, b)}

    def allow(self, name: str, label: str | None) -> bool:
        """None stands for the package's absence."""
        return name not in self.broken_by({name: label} if label else {})


def _is_pin(bound: Requirement) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in bound.specifier)
