"""A result as a report holds it: small, safe to print, and with the optional keys filled in."""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, TypeVar

from packaging.version import Version

from mlcompat.engine.sameness import Stored
from mlcompat.model.labels import split_python, versions_in
from mlcompat.model.outcome import EXECUTED, FAILURES
from mlcompat.model.results import KINDS, CaseCommit, Result
from mlcompat.output.report.marks import INFERRED, RANK, REPORTED, Mark, mark_of
from mlcompat.support.wording import escape_controls

#: Test, target, writer and device.
Key = tuple[str, str, str, str]
_Group = TypeVar("_Group")
_KIND_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
_COMMIT_KEYS = [key.name for key in fields(CaseCommit)]


@dataclass(slots=True, eq=False)
class Row:
    """One result. Its fields mean what those of `Result` do."""

    test: str
    target: str
    writer: str
    device: str
    outcome: str
    mark: Mark
    signature: str
    package: str
    release: str
    case: str
    kind: str
    commits: tuple[CaseCommit, ...]
    format: str
    title: str
    workaround: str
    reported: str
    inferred: bool
    raised: str
    environment: str
    #: The Python of its environment, whether or not its target names it.
    used_python: str
    #: These two are kept in pieces, most of which other rows have too.
    message_lines: tuple[str, ...]
    command_words: tuple[str, ...]
    expected: bool
    stored: Stored

    @property
    def key(self) -> Key:
        return self.test, self.target, self.writer, self.device

    @property
    def python(self) -> str:
        """The Python that its target names. Empty where the run left that choice to mlcompat."""
        return split_python(self.target)[1]

    @property
    def file(self) -> str:
        return self.test.partition("::")[0]

    @property
    def name(self) -> str:
        """The test within its file, with its parameters."""
        return self.test.partition("::")[2]

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]

    @property
    def command(self) -> str:
        return " ".join(self.command_words)

    @property
    def claim_result(self) -> str:
        """What this run found of the failure that someone reported. Empty where nobody did."""
        if not self.reported:
            return ""
        if self.outcome == "pass":
            return "not reproduced"
        return "fails" if self.outcome in FAILURES else "not run"

    @property
    def kind_rank(self) -> int:
        """Regressions come first, and cases of no known kind last."""
        return _KIND_RANKS.get(self.kind, len(KINDS))


def row_of(result: Result) -> Row:
    """The result as a report holds it."""
    release = result.release or result.target
    environment = ", ".join([f"{key} {value}" for key, value in result.environment.items() if value])
    command = result.command or _command(result)
    rule_1 = [str(result.rule_1.get("outcome", "")), str(result.rule_1.get("signature") or "")]
    return Row(
        test=escape_controls(result.test),
        target=escape_controls(result.target),
        writer=escape_controls(result.writer or ""),
        device=escape_controls(result.device),
        outcome=escape_controls(result.outcome),
        mark=mark_of(result.outcome, expected=result.expected),
        signature=escape_controls(result.signature or ""),
        package=escape_controls(result.package or _package(result.test, split_python(release)[0])),
        release=escape_controls(release),
        case=escape_controls(result.case or _case_name(result.test)),
        kind=escape_controls(result.kind),
        commits=tuple(map(_commit, result.commits)),
        format=escape_controls(str(result.params.get("format", ""))),
        title=escape_controls(result.title),
        workaround=escape_controls(result.workaround),
        reported=escape_controls(result.reported),
        inferred=result.inferred and result.outcome in EXECUTED,
        raised=escape_controls("\n".join(map(str, result.raised))),
        environment=escape_controls(environment),
        used_python=escape_controls(str(result.environment.get("python", ""))),
        message_lines=_message_lines(result),
        command_words=tuple(map(escape_controls, command.split(" "))),
        expected=result.expected,
        stored=_stored(result.outcome, result.signature, result.fingerprint, result.signature_rule, *rule_1),
    )


@lru_cache(maxsize=4096)
def _stored(kind: str, signature: str | None, fingerprint: str, rule: int, old_kind: str, old: str) -> Stored:
    """Equal ones share their memory."""
    return Stored(kind, signature, fingerprint, rule, (old_kind, old) if old_kind else None)


def _message_lines(result: Result) -> tuple[str, ...]:
    # A known failure's message only repeats its title.
    if result.verdict == "known" or not result.message:
        return ()
    return tuple(map(escape_controls, result.message.split("\n")))


def _commit(entry: dict[str, str]) -> CaseCommit:
    return _shared_commit(*(entry.get(key, "") for key in _COMMIT_KEYS))


@lru_cache(4096)
def _shared_commit(*values: str) -> CaseCommit:
    return CaseCommit(*map(escape_controls, values))


def _case_name(test: str) -> str:
    file = test.partition("::")[0].rpartition("/")[2]
    return file.removeprefix("test_").removesuffix(".py")


def _package(test: str, target: str) -> str:
    """The target's package that the test's id names, else its first, else the test's folder."""
    packages = list(named_versions(target))
    words = re.split(r"[/\[\]-]", test)
    named = [package for package in packages if package in words]
    folders = test.partition("::")[0].split("/")[1:-1]
    candidates = [*named, *packages, *folders, "other"]
    return candidates[0]


def _command(result: Result) -> str:
    command = ["mlcompat", "run", f"--test={result.test}", f"--target={result.target}"]
    if result.writer:
        command.append(f"--writer={result.writer}")
    if result.device != "cpu":
        command.append(f"--device={result.device}")
    return shlex.join(command)


@lru_cache(4096)
def python_order(python: str) -> tuple[tuple[int, ...], str]:
    """A key for sorting, by which 3.9 comes before 3.10."""
    return tuple(map(int, re.findall("[0-9]{1,9}", python))), python


@lru_cache(4096)
def named_versions(target: str) -> dict[str, Version]:
    """The exact releases that a target names, also beside a patch or a lock file."""
    versions: dict[str, Version] = {}
    for part in target.split(","):
        versions |= versions_in(part)
    return versions


def grouped(rows: Iterable[Row], key: Callable[[Row], _Group]) -> dict[_Group, list[Row]]:
    """The rows of each key, in the order of the keys."""
    groups: dict[Any, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return {name: groups[name] for name in sorted(groups)}


def tally(rows: Iterable[Row]) -> list[tuple[Mark, int]]:
    """How many rows have each mark, worst first."""
    counts = Counter[Mark]()
    for row in rows:
        counts[row.mark] += 1
        if row.reported:
            counts[REPORTED] += 1
        if row.inferred:
            counts[INFERRED] += 1
    return sorted(counts.items(), key=lambda item: RANK[item[0]])


def commits_of(rows: Iterable[Row]) -> list[CaseCommit]:
    """The commits that these rows name, each once."""
    return list(dict.fromkeys(commit for row in rows for commit in row.commits))
