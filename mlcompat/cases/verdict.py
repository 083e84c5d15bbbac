"""Hold an outcome against the record. docs/catalogue.md has the table that this implements."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import dataclass

from mlcompat.cases.cells import Cell
from mlcompat.cases.expectation import PASS, Expectation, claims, expect, expect_like_cpu, reports_on
from mlcompat.cases.record import COLLECTION, Cause
from mlcompat.engine.sameness import result_fields
from mlcompat.model.labels import is_unreleased, versions_in, with_python
from mlcompat.model.outcome import MEASURABLE, Kind, Outcome
from mlcompat.model.results import Result
from mlcompat.model.targets import Target, tools_of
from mlcompat.runner.gpu_proof import prove_gpu
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError

_COMMIT_KEYS = ("change", "hash", "subject", "day", "source")


@dataclass(frozen=True)
class _Verdict:
    #: passed, known, failed, skipped or error.
    word: str
    message: str


def judge(cell: Cell, outcome: Outcome, runner: Runner) -> Result:
    """The outcome with its verdict, as a line of a results file."""
    record = cell.case.record
    expectation = expect(record, cell.name, cell.package, cell.release, cell.writer_release, cell.device)
    if cell.target.cuda and not expectation.rows:
        expectation = expect_like_cpu(record, cell.cpu_twins, cell.package, cell.release, cell.writer_release)
    verdict = _verdict(cell, outcome, expectation)
    cause = _cause(cell, outcome)
    reports = reports_on(record, cell.name, cell.device) if verdict.word != "known" else []
    environment = {}
    if outcome.kind in MEASURABLE:
        with contextlib.suppress(MlcompatError):
            environment = {**runner.facts(cell.target), "with": " + ".join(tools_of(cell.target))}
            environment |= prove_gpu(runner, cell.target, cell.package).facts
    return Result(
        **result_fields(outcome),
        test=cell.id,
        target=str(cell.target),
        writer=cell.writer_release,
        device=cell.device,
        expected=verdict.word in ("passed", "known", "skipped"),
        verdict=verdict.word,
        message=verdict.message[:4000],
        case=cell.case.name,
        package=cell.package,
        release=with_python(cell.release, cell.target.named_python),
        params={name: str(value) for name, value in cell.params.items()},
        title=cause.title,
        workaround=cause.workaround,
        inferred=expectation.inferred,
        reported="; ".join(f"{r.signature} ({r.releases or 'any release'}, {r.source})" for r in reports),
        environment=environment,
        command=shlex.join(run_command(cell)),
        kind=record.kind,
        commits=[{key: getattr(commit, key) for key in _COMMIT_KEYS} for commit in record.commits],
    ).without_secrets()


def _cause(cell: Cell, outcome: Outcome) -> Cause:
    record = cell.case.record
    causes = [record.cause_of(name, outcome.signature) for name in (cell.name, *cell.cpu_twins)]
    return next((cause for cause in causes if cause in record.causes), causes[0])


def _verdict(cell: Cell, outcome: Outcome, expectation: Expectation) -> _Verdict:
    record = cell.case.record
    label = f" (inferred from {' and '.join(expectation.basis)})" if expectation.inferred else ""
    if outcome.kind == Kind.UNAVAILABLE:
        return _Verdict("skipped" if outcome.absent else "error", outcome.detail)
    if outcome.kind == Kind.UNSUPPORTED:
        if not expectation.must_run or (outcome.skipped and record.accepts_skips):
            return _Verdict("skipped", str(outcome))
        return _Verdict("failed", _no_longer_runs(cell, outcome, label))
    if outcome.failed and (expectation.accepts(outcome) or (outcome.excused and not expectation.rows)):
        return _Verdict("known", _cause(cell, outcome).title + label)
    if expectation.accepts(outcome):
        return _Verdict("passed", label.strip(" ()"))
    return _Verdict("failed", _surprise(cell, outcome, expectation, label))


def _no_longer_runs(cell: Cell, outcome: Outcome, label: str) -> str:
    advice = f"If that is right: {_record_command(cell)}"
    if outcome.skipped:
        advice += "\nIf the skip depends on the machine, list the test under `machine` in the record."
    return (
        f"It no longer runs on {cell.release}, where the record says that it does{label}: {outcome}\n{advice}"
    )


def _surprise(cell: Cell, outcome: Outcome, expectation: Expectation, label: str) -> str:
    failures = sorted(expectation.accepted - {PASS})
    recorded = "".join(f"\n  recorded: {kind}: {text}" for kind, text in failures)
    update, now = _record_command(cell), f"\n  this run: {outcome}"
    if not outcome.failed:
        return f"Fixed in {cell.release}: it passes{label}.{recorded}\nUpdate the record: {update}"
    if recorded and not expectation.from_cpu:
        return f"Another failure than the recorded one{label}.{recorded}{now}\nIf it is right: {update}"
    said = f"the record says that it passes{label}" if expectation.basis else "nothing is recorded for it"
    if is_unreleased(cell.release) or is_unreleased(cell.writer_release or ""):
        # Neither a report about releases nor a search among them can speak for this code.
        return f"Regression in {cell.release}: {said}.{now}\nRecord it: {update}"
    version = versions_in(cell.release)[cell.package]
    for report in reports_on(cell.case.record, cell.name, cell.device):
        if claims(report, version):
            claim = f"\n  reported: {report.signature}"
            return f"It fails where {report.source} reported a failure.{claim}{now}\nRecord it: {update}"
    subject = cell.case.address if cell.name == COLLECTION else f"{cell.case.address}::{cell.name}"
    bisect = ["mlcompat", "bisect", subject, f"--package={cell.package}"]
    bisect += [f"--from={expectation.last_pass or 'OLDER'}", f"--to={version.public}"]
    bisect += [f"--writer={cell.writer_release}"] if cell.writer else []
    bisect += _device_flag(cell)
    advice = f"Find the release: {shlex.join(bisect)}\nRecord it: {update}"
    return f"Regression in {cell.release}: {said}.{now}\n{advice}"


def _device_flag(cell: Cell) -> list[str]:
    return ["--device=cuda"] if cell.target.cuda else []


def run_command(cell: Cell) -> list[str]:
    """What runs this cell again, and no other."""
    test = cell.case.id if cell.name == COLLECTION else cell.id
    command = ["mlcompat", "run", *cell.case.location, f"--test={test}", f"--target={cell.target}"]
    command += [f"--writer={cell.writer}"] if cell.writer else []
    return [*command, *_device_flag(cell)]


def _record_command(cell: Cell) -> str:
    live = [cell.writer] if isinstance(cell.writer, Target) and not cell.test else []
    targets = dict.fromkeys(f"--target={target}" for target in [*live, cell.target])
    return shlex.join(["mlcompat", "record", cell.case.address, *targets, *_device_flag(cell)])
