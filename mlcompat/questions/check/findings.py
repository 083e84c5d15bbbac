"""What a check found, what that rests on, and the verdict that follows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from mlcompat.adapters.formats.base import HubCommit, some

#: The gravest first.
Type = Literal["failure", "difference", "damage", "blocked", "defect", "accepted", "noise", "note"]


class Item(NamedTuple):
    """One tensor, text, setting or file of a finding."""

    name: str
    #: What to show for it. It may have several lines.
    text: str
    #: The largest difference, where numbers differ.
    size: float | None = None


@dataclass(frozen=True)
class Finding:
    """docs/check.md says what each type means."""

    type: Type
    #: What it is about: "files", "weights", "token ids", "outputs" and so on.
    part: str
    #: Holds no values, so that it names the same finding in every release.
    title: str
    details: tuple[str, ...] = ()
    #: Known failures that match it: name, title, cause and workaround.
    explanations: tuple[dict[str, str], ...] = field(default=(), hash=False)
    #: All that it is about. `details` shows only the first few.
    items: tuple[Item, ...] = field(default=(), hash=False)
    #: For outputs that differ, the first layer that does.
    layer: str | None = None
    #: Its details are too many and too dull for the text report.
    folded: bool = False

    @classmethod
    def listing(cls, type: Type, part: str, title: str, items: Sequence[Item], *advice: str) -> Finding:
        """A finding whose details are its first items, and then the advice."""
        lines = [line for text in some([item.text for item in items]) for line in text.split("\n")]
        return cls(type, part, title, (*lines, *advice), items=tuple(items))

    def as_json(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "part": self.part,
            "title": self.title,
            "details": self.details,
            "explanations": self.explanations,
            "items": [{"name": item.name, "size": _json_number(item.size)} for item in self.items],
            "layer": self.layer,
        }


def _json_number(size: float | None) -> float | str | None:
    return "inf" if size == math.inf else size


@dataclass
class Basis:
    """What a verdict rests on. Where there are two values, the baseline's comes first."""

    files: list[str] = field(default_factory=list)
    #: By loader, the class that it gave.
    loaders: dict[str, list[str]] = field(default_factory=dict)
    #: By the label of each run, the dtypes and shapes that the model was given.
    inputs: dict[str, str] = field(default_factory=dict)
    #: By library that was used, its version.
    libraries: dict[str, list[str]] = field(default_factory=dict)
    device: str = "cpu"

    def add(self, side: int, loader: str, facts: dict[str, Any]) -> None:
        """Note a step that passed, on the baseline (side 0) or the other target (side 1)."""
        self.loaders.setdefault(loader, ["", ""])[side] = facts["class_name"]
        for label, shapes in facts.get("fed", {}).items():
            self.inputs.setdefault(label, shapes)
        for library, version in facts["libraries"].items():
            self.libraries.setdefault(library, ["", ""])[side] = version


@dataclass
class Report:
    """The result of one model's check."""

    path: str
    #: "" where the path could not be read as a model.
    kind: str
    #: None where only the files were looked at.
    targets: tuple[str, str] | None = None
    findings: list[Finding] = field(default_factory=list)
    #: How many items of each part were compared and are the same.
    same: dict[str, int] = field(default_factory=dict)
    #: The result of `--bisect`, as `bisect --json` gives it and as text.
    bisect: dict[str, Any] | None = None
    bisect_text: str = ""
    basis: Basis = field(default_factory=Basis)
    #: With `--against`, the form that ran on the baseline and the one that was held to it.
    forms: tuple[str, str] | None = None
    #: For each model that came from the Hugging Face Hub, an adapter's base included.
    hub: list[HubCommit] = field(default_factory=list)

    def has(self, *types: Type) -> bool:
        return any(finding.type in types for finding in self.findings)

    @property
    def verdict(self) -> str:
        if self.targets is None:
            return "fails" if self.has("damage", "defect") else "unknown"
        if self.has("failure"):
            return "fails"
        if self.has("difference"):
            return "differs"
        if self.has("damage", "blocked"):
            return "unknown"
        return "same" if any(self.same.values()) or self.has("accepted") else "unknown"

    @property
    def exit_status(self) -> int:
        if self.verdict == "unknown":
            # Sound files are all that a check with no targets asks for.
            return 3 if self.targets or self.has("blocked") else 0
        return 0 if self.verdict == "same" else 1

    def ranked(self) -> list[Finding]:
        """The findings, the gravest first."""
        return sorted(self.findings, key=lambda finding: get_args(Type).index(finding.type))

    def as_json(self) -> dict[str, Any]:
        before, after = self.targets or (None, None)
        return {
            "schema": 1,
            "path": self.path,
            "kind": self.kind,
            "from": before,
            "to": after,
            "verdict": self.verdict,
            "same": self.same,
            "findings": [finding.as_json() for finding in self.ranked()],
            "bisect": self.bisect,
            "used": asdict(self.basis),
            "forms": self.forms,
            "hub": [asdict(commit) for commit in self.hub],
        }
