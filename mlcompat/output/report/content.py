"""What a report says, whether as a page or as Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from mlcompat.engine.answer import Answer, Section, Verdict
from mlcompat.model.outcome import EXECUTED
from mlcompat.output.report import grids
from mlcompat.output.report.breaks import newly_broken, no_longer_judged
from mlcompat.output.report.changes import CHANGE_KINDS, ResultChange, changes
from mlcompat.output.report.completeness import Shortfall
from mlcompat.output.report.entries import ListLine, unexpected_entries
from mlcompat.output.report.grids import Grid
from mlcompat.output.report.marks import BROKEN, KIND_MEANINGS, Mark
from mlcompat.output.report.merge import Merged
from mlcompat.output.report.rows import Row, grouped, python_order, tally
from mlcompat.support.wording import counted


@dataclass(frozen=True)
class Overview(Answer):
    """A run's verdict, lists and tables."""

    rows: list[Row]
    gaps: list[str]
    shortfalls: list[Shortfall]
    notes: list[str]
    counts: list[tuple[Mark, int]]
    #: green, red, or unknown where nothing failed but the results do not show that all is well.
    verdict: Verdict
    sentence: str
    unexpected: list[ListLine]
    #: None without a baseline.
    changes: list[ListLine] | None
    by_release: list[Grid]
    by_writer: list[Grid]

    @property
    def headline(self) -> str:
        return self.sentence

    def sections(self) -> Iterable[Section]:
        return [Section("", [f"warning: {warning}" for warning in (*self.missing, *self.notes)])]

    def _json(self) -> object:
        return {
            "verdict": self.verdict,
            "headline": self.headline,
            "missing": self.missing,
            "notes": self.notes,
        }

    @property
    def packages(self) -> list[str]:
        return sorted({row.package for row in self.rows})

    @property
    def releases(self) -> dict[str, list[str]]:
        """For each package, oldest first and without their Pythons."""
        return grids.releases_of(self.by_release)

    @property
    def pythons(self) -> list[str]:
        """Those that its targets name."""
        named = {column.python for grid in self.by_release for column in grid.columns}
        return sorted(named - {""}, key=python_order)

    @property
    def kinds(self) -> list[str]:
        """The kinds that its cases have, regressions first."""
        return [kind for _, kind in grouped(self.rows, lambda row: (row.kind_rank, row.kind)) if kind]

    @property
    def kind_meanings(self) -> dict[str, str]:
        """What each of those kinds means."""
        return {kind: KIND_MEANINGS[kind] for kind in self.kinds if kind in KIND_MEANINGS}

    @property
    def missing(self) -> list[str]:
        """Sentences on why results are missing, and which."""
        return [*self.gaps, *(shortfall.sentence() for shortfall in self.shortfalls)]

    @property
    def scope(self) -> str:
        targets = len({row.target for row in self.rows})
        return f"{counted(len(self.rows), 'result')} on {counted(targets, 'target')}"

    @property
    def change_summary(self) -> str:
        counts = Counter[str]()
        for entry in self.changes or ():
            if entry.change:
                counts[entry.change.kind] += len(entry.rows)
        parts = [f"{counts[kind]:,} {kind}" for kind in CHANGE_KINDS if counts[kind]]
        return ", ".join(parts) or "Nothing changed"


def compose(run: Merged, baseline: Merged | None = None, *, only_broke: bool = False) -> Overview:
    """With `only_broke`, the verdict rests on what is new since the baseline."""
    state, headline = _verdict(run, [row for row in run.rows if row.mark.unexpected])
    notes = list(run.notes)
    changed_entries = None
    if baseline:
        changed = changes(baseline.rows, run.rows)
        changed_entries = [ListLine(change.rows, change) for change in changed]
        notes += [f"In the baseline: {gap}" for gap in baseline.gaps]
        if only_broke:
            state, headline = _verdict_since(run, baseline, changed)
    return Overview(
        rows=run.rows,
        gaps=run.gaps,
        shortfalls=run.shortfalls,
        notes=notes,
        counts=tally(run.rows),
        verdict=state,
        sentence=headline,
        unexpected=unexpected_entries(run.rows),
        changes=changed_entries,
        by_release=list(grids.release_grids(run.rows)),
        by_writer=list(grids.by_writer(run.rows)),
    )


def _verdict(run: Merged, surprises: list[Row]) -> tuple[Verdict, str]:
    """The state and the headline."""
    if surprises:
        headline = counted(len(surprises), "unexpected result")
        if run.gaps:
            headline += ", and the run is incomplete"
        if all(row.mark is BROKEN for row in surprises):
            return Verdict.UNKNOWN, headline
        return Verdict.RED, headline
    if run.gaps:
        return Verdict.UNKNOWN, "The run is incomplete"
    if not any(row.outcome in EXECUTED for row in run.rows):
        return Verdict.UNKNOWN, "No test ran"
    if known := sum(row.mark.known for row in run.rows):
        return Verdict.GREEN, f"Everything is as expected: {counted(known, 'known failure')}, none new"
    return Verdict.GREEN, "Everything is as expected"


def _verdict_since(run: Merged, baseline: Merged, changed: list[ResultChange]) -> tuple[Verdict, str]:
    if broken := newly_broken(changed, baseline.rows):
        return Verdict.RED, f"{counted(len(broken), 'test')} newly broke"
    if stopped := no_longer_judged(changed):
        return Verdict.UNKNOWN, f"{counted(len(stopped), 'test')} passed before and did not run now"
    state, headline = _verdict(run, [row for row in run.rows if row.mark is BROKEN])
    if state != Verdict.GREEN:
        return state, headline
    remaining = []
    if known := sum(row.mark.known for row in run.rows):
        remaining.append(counted(known, "known failure"))
    if unexpected := sum(row.mark.unexpected for row in run.rows):
        remaining.append(counted(unexpected, "unexpected result"))
    if remaining:
        return Verdict.GREEN, f"Nothing newly broke; the run still has {' and '.join(remaining)}"
    return Verdict.GREEN, "Nothing newly broke"
