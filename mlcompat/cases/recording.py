"""Turn results into changes to records."""

from __future__ import annotations

import difflib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlcompat.cases import environments_file
from mlcompat.cases.catalogue import Case
from mlcompat.cases.environments_file import Facts
from mlcompat.cases.record import CellResult, Record, rule_of
from mlcompat.cases.record_reader import parse_record
from mlcompat.cases.record_writer import with_commit, with_measurements
from mlcompat.envs.filelocks import FileLock
from mlcompat.model.labels import release_order, releases_behind, same_code, split_python, versions_in
from mlcompat.model.outcome import MEASURABLE
from mlcompat.model.results import CaseCommit, Result
from mlcompat.support.errors import UsageError
from mlcompat.support.files import digest, encoding_of, read_bytes, read_text, write_atomically
from mlcompat.support.settings import Settings


@dataclass
class Recorder:
    """Writes to records, and remembers what it changed."""

    settings: Settings
    #: Forget the earlier measurements.
    reset: bool = False
    #: Keep earlier results of the same cells beside the new ones, for undefined behaviour.
    add: bool = False
    dry_run: bool = False
    #: Each file's text before and after.
    _texts: dict[Path, tuple[str, str]] = field(default_factory=dict)
    #: Failures for want of a package or a file. They count once some release gets further.
    _doubted: dict[Case, list[Result]] = field(default_factory=lambda: defaultdict(list))
    _got_further: set[str] = field(default_factory=set)

    def keep(self, case: Case, results: Iterable[Result]) -> None:
        """Write the results into the case's record. What was `unavailable` is left out."""
        usable = [result for result in results if result.outcome in MEASURABLE]
        self._got_further |= {result.test for result in usable if not result.lacks}
        self._got_further |= {f"{case.id}::{test}" for test in case.record.rows_by_test}
        usable += self._doubted.pop(case, [])
        certain = [result for result in usable if result.test in self._got_further]
        self._doubted[case] = [result for result in usable if result.test not in self._got_further]
        if certain:
            # Under a lock, and read again: a sweep is long, and the prose may have been edited meanwhile.
            with self._lock(case):
                self._merge(case, certain)

    def keep_all(self, found: Mapping[Case, Sequence[Result]]) -> None:
        """As `keep` for each case, but nothing is written unless all is accepted."""
        rehearsal = Recorder(self.settings, self.reset, self.add, dry_run=True)
        for recorder in (rehearsal, self):
            for case, results in found.items():
                recorder.keep(case, results)

    def keep_commit(self, case: Case, commit: CaseCommit) -> None:
        """Add it to the case's record, unless that has it."""
        path = case.record.path
        with self._lock(case):
            text = self._read(path)
            known = parse_record(path, text, None).commits
            if not any(old.change == commit.change and commit.hash.startswith(old.hash) for old in known):
                added = with_commit(text, commit)
                parse_record(path, added, None)
                self._write(path, text, added)

    def _lock(self, case: Case) -> FileLock:
        return FileLock(self.settings.cache / "in-use" / f"record-{digest(case.home)}").wait()

    def doubts(self) -> list[str]:
        """What was held back."""
        return sorted(
            {
                f"{result.test} lacks a {result.lacks} on every release that was tried, so none is to blame: "
                f"{result.signature}. Supply it, or also measure a release that gets further."
                for results in self._doubted.values()
                for result in results
            }
        )

    def _merge(self, case: Case, results: list[Result]) -> None:
        path, shared = case.record.path, case.home / environments_file.NAME
        text, shared_text = self._read(path), self._read(shared)
        record = parse_record(path, text, None, reset=self.reset and path not in self._texts)
        new = set(map(_measurement, results))
        replaced = set() if self.add else {measurement.cell for measurement in new}
        earlier = record.measurements()
        earlier += [m for row in record.unreleased for m in row.results() if not _is_among(m, replaced)]
        kept = [m for m in earlier if m.cell not in replaced and case.has_test(m.test)]
        environments = _environments(
            record, environments_file.parse_environments(shared, shared_text), results
        )
        merged = with_measurements(text, {*kept, *new}, list(environments))
        parse_record(path, merged, None)
        known = {key: facts for key, facts in environments.items() if facts}
        # First, so that no record names an environment that is not stored.
        self._write(shared, shared_text, environments_file.with_environments(shared, shared_text, known))
        self._write(path, text, merged)

    def _read(self, path: Path) -> str:
        if self.dry_run and path in self._texts:
            return self._texts[path][1]
        return read_text(path) if path.exists() else ""

    def _write(self, path: Path, before: str, after: str) -> None:
        if after != before and not self.dry_run:
            write_atomically(path, _like(read_bytes(path) if path.exists() else b"", after))
        self._texts[path] = (self._texts.get(path, (before,))[0], after)

    def changed(self) -> list[Path]:
        """The records among the files."""
        changed = [path for path, (before, after) in self._texts.items() if before != after]
        return [path for path in changed if path.name != environments_file.NAME]

    def diff(self) -> str:
        lines: list[str] = []
        for path, texts in self._texts.items():
            before, after = (text.splitlines(keepends=True) for text in texts)
            lines += difflib.unified_diff(before, after, os.path.relpath(path), os.path.relpath(path), n=2)
        return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def _is_among(result: CellResult, cells: Iterable[tuple[str, str, str | None, str]]) -> bool:
    """Whatever a diff's file was called."""
    return any(
        (test, device) == (result.test, result.device)
        and same_code(target, result.target)
        and same_code(writer or "", result.writer or "")
        for test, target, writer, device in cells
    )


def _environments(record: Record, stored: dict[str, Facts], results: list[Result]) -> dict[str, Facts]:
    """The record's environments by key, the latest for each target. A key that is not stored has no facts."""
    stored = {**stored, **record.environment_facts}
    unknown = [key for key in record.environments if key not in stored]
    by_label = {stored[key]["target"]: stored[key] for key in record.environments if key in stored}
    for result in results:
        facts = {name: str(value) for name, value in result.environment.items() if value}
        parts = [split_python(result.release or result.target)[0], facts.pop("with", "")]
        if result.device == "cuda":
            parts.append("cuda")
        label = " + ".join(filter(None, parts))
        if facts:
            by_label[label] = {"target": label, **facts}
    labels = sorted(by_label, key=lambda label: (release_order(label.partition(" + ")[0]), label))
    found = {environments_file.key_of(by_label[label]): by_label[label] for label in labels}
    return found | {key: {} for key in unknown if key not in found}


def _measurement(result: Result) -> CellResult:
    test, release = result.test.partition("::")[2], split_python(result.release or result.target)[0]
    if not all(versions_in(releases_behind(label)) for label in (release, result.writer or release)):
        raise UsageError(f"A result for {test} names no exact release. Give the file as --results wrote it.")
    return CellResult(
        test,
        release,
        result.writer,
        result.device,
        result.outcome,
        result.signature,
        tuple(result.raised),
        result.fingerprint,
        rule_of(result.outcome, result.signature_rule),
    )


def _like(original: bytes, text: str) -> bytes:
    """With the line ends and the encoding that the file had."""
    encoding = encoding_of(original)
    if "\r\n" in original.decode(encoding):
        text = text.replace("\n", "\r\n")
    return text.encode(encoding)
