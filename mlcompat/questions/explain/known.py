"""The errors that the records hold."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mlcompat.cases.catalogue import Case
from mlcompat.cases.record import Cause, Measured, Reported
from mlcompat.model.labels import is_unreleased
from mlcompat.questions.explain.clues import squeezed
from mlcompat.questions.explain.messages import Message, letters, parse_message, reason_in, with_any_name


@dataclass(frozen=True)
class Known:
    """One message that one test of a case gives."""

    case: Case
    package: str
    cause: Cause
    signature: str
    test: str
    #: None for a measured error.
    report: Reported | None = None

    @property
    def parameter(self) -> str:
        """The words of the message that show the test's parameter, as in `model IR version: 11`, squeezed."""
        value = re.escape(self.test.partition("[")[2].removesuffix("]"))
        if self.case.record.suite:
            # A suite's parameters are not in its messages, but their first number may matter as much.
            value = r"\d+"
        found = value and re.search(rf"(?:\w+\W+){{1,3}}{value}\W", reason_in(self.signature))
        return squeezed(found[0]) if found else ""


def _known_errors(case: Case) -> Iterator[Known]:
    record = case.record
    for row in record.measured:
        for signature in errors_of(row):
            for test in row.tests:
                # A suite's test has the package as its first parameter.
                package = record.package or re.split(r"[\]-]", test.partition("[")[2])[0]
                yield Known(case, package, record.cause_of(test, signature), signature, test)
    for report in record.reported:
        cause = record.cause_of(report.tests[0], report.signature)
        told = replace(
            cause,
            cause=report.cause or cause.cause,
            workaround=report.workaround or cause.workaround,
            source=report.source,
        )
        yield Known(case, record.package, told, report.signature, report.tests[0], report)


def errors_of(row: Measured) -> list[str]:
    """What the row's tests raised, whether they expected it or not."""
    if row.outcome == "error" and row.signature:
        return [*row.raises, row.signature]
    return list(row.raises)


def unreleased_with(entry: Known) -> tuple[str, ...]:
    """The labels of the patched releases and the commits that gave this message."""
    rows = [row for row in entry.case.record.unreleased if entry.signature in errors_of(row)]
    return tuple(dict.fromkeys(label for row in rows for label in row.targets if is_unreleased(label)))


def _messages_of(entry: Known) -> Iterator[Message]:
    record = entry.case.record
    forms = [parse_message(entry.signature), with_any_name(entry.signature, record.example_names)]
    for message in filter(None, forms):
        if not message.is_common and not record.traceback_decides:
            yield message
        # A suite provokes many ordinary errors, such as that of a truncated file.
        elif not record.suite:
            yield replace(message, frames=tuple(map(letters, record.traceback_shows)))


def known_messages(cases: Sequence[Case]) -> dict[Message, list[Known]]:
    """Each message that can be recognised, with all that give it."""
    known: dict[Message, list[Known]] = defaultdict(list)
    for entry in dict.fromkeys(entry for case in cases for entry in _known_errors(case)):
        for message in _messages_of(entry):
            known[message].append(entry)
    return known
