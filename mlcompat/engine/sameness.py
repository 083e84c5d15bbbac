"""The one rule for "the same failure". It compares signatures, and does not read what they say."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from mlcompat.model import signature_v1
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.signature import RULE
from mlcompat.support.secrets import without_secrets

_VERSION = re.compile(r"(?<![\d.])(\d+(?:\.\d+)+(?:[.+]?\w+)*)")


def same(one: Outcome, other: Outcome) -> bool:
    """Whether two runs gave the same result. Each may name its own release of a package."""
    if isinstance(one.value, str) and isinstance(other.value, str):
        # What a program prints may well be a number such as 2.0.
        return _same_text(one.value, other.value, one.versions, other.versions, dots=2)
    texts = (_in_short(outcome.signature or "") for outcome in (one, other))
    return one.kind == other.kind and _same_text(
        next(texts), next(texts), one.versions, other.versions, dots=1
    )


def family(outcome: Outcome) -> tuple[Kind, str]:
    """Its kind and the type of its exception, which stay the same where releases reword a message."""
    # The name of the user's test may stand before its error.
    error = re.sub(r"^test\w*(?:\[.*?\])?: ", "", outcome.signature or "")
    found = re.search(r"(\w+)(?:: |$)", error)
    return outcome.kind, found[1] if found and outcome.kind == Kind.ERROR else ""


class Sameness:
    """Sorts the outcomes of one search into states, which are equal for those that count as the same."""

    def __init__(self, match: re.Pattern[str] | None = None) -> None:
        """With `match`, only a failure that it finds is judged, and then by its family alone."""
        self.match = match
        self._seen: list[Outcome] = []

    @classmethod
    def by_family(cls) -> Sameness:
        """For a failure whose words may vary."""
        return cls(re.compile(""))

    def state(self, outcome: Outcome) -> Hashable | None:
        """None where it is not judged."""
        if outcome.kind not in EXECUTED:
            return None
        if self.match and outcome.failed:
            return family(outcome) if self.finds(outcome) else None
        for number, earlier in enumerate(self._seen):
            if same(earlier, outcome):
                return number
        self._seen.append(outcome)
        return len(self._seen) - 1

    def finds(self, outcome: Outcome) -> bool:
        """Whether `match` is found in a failure's message or output."""
        text = "\n".join([str(outcome.signature), outcome.detail, outcome.output])
        return bool(self.match and self.match.search(text))

    def agree(self, one: Outcome, other: Outcome) -> bool:
        """Also for outcomes that are not judged."""
        return same(one, other) or (self.state(one) is not None and self.state(one) == self.state(other))


class Stored(NamedTuple):
    """An outcome as records and results keep it."""

    kind: str
    signature: str | None
    #: It stays the same where a test's variables are renamed.
    fingerprint: str = ""
    rule: int = RULE
    #: Its kind and signature under rule 1, where they differ.
    rule_1: tuple[str, str | None] | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> Stored:
        """What would be kept of it."""
        if not outcome.failed:
            return cls(str(outcome.kind), outcome.signature)
        rule_1 = None
        if raw := outcome.raw:
            text = raw.check or signature_v1.error_signature(raw.type, raw.message, raw.folders)
            rule_1 = raw.kind, without_secrets(text)
        stored = cls(str(outcome.kind), outcome.signature, outcome.fingerprint)
        return stored._replace(rule_1=rule_1) if rule_1 != stored[:2] else stored

    def is_same(self, other: Stored) -> bool:
        """Signatures of two rules are compared under the older one."""
        if self.rule != other.rule:
            return (self.rule_1 or self[:2]) == (other.rule_1 or other[:2])
        is_same_check = bool(self.fingerprint) and self.fingerprint == other.fingerprint
        return self.kind == other.kind and (is_same_check or self.signature == other.signature)


def result_fields(outcome: Outcome) -> dict[str, Any]:
    """The fields of a `Result` that its outcome gives."""
    stored = Stored.of(outcome)
    return {
        "outcome": stored.kind,
        "signature": stored.signature,
        "seconds": round(outcome.seconds, 3),
        "raised": list(outcome.raised),
        "signature_rule": stored.rule,
        "rule_1": dict(zip(("outcome", "signature"), stored.rule_1 or (), strict=False)),
        "fingerprint": stored.fingerprint,
        "lacks": outcome.lacks if outcome.failed else "",
    }


def _same_text(
    one: str, other: str, ones: Mapping[str, str], others: Mapping[str, str], *, dots: int
) -> bool:
    """Apart from where each has its own version of one package. Such a version has at least `dots` dots."""
    first, second = _VERSION.split(one), _VERSION.split(other)
    if first[::2] != second[::2]:
        return False

    def names(version: str, installed: Mapping[str, str]) -> set[str]:
        """Code that is in no release may call itself anything that looks like a version."""
        public = version.partition("+")[0]
        exact = {name for name, own in installed.items() if own.partition("+")[0] == public}
        unknown = {name for name, own in installed.items() if not own}
        return (exact if public.count(".") >= dots else set()) | (
            unknown if public.count(".") >= 2 else set()
        )

    pairs = zip(first[1::2], second[1::2], strict=True)
    return all(a == b or names(a, ones) & names(b, others) for a, b in pairs)


def _in_short(signature: str) -> str:
    """A dotted name that was given in full once is cut to its last part where it is repeated.

    Releases differ in whether their advice repeats it. Nothing is lost, so no two failures are joined.
    """
    seen: set[str] = set()

    def cut(name: re.Match[str]) -> str:
        if name[0] in seen:
            return name[0].rpartition(".")[2]
        seen.add(name[0])
        return name[0]

    return re.sub(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+", cut, signature)
