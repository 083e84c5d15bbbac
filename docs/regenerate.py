"""Write docs/compatibility.md from the records and, given results of a run, docs/report.png from its page.

python docs/regenerate.py [RESULTS...]
"""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from mlcompat.cases.catalogue import Case, all_cases
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.history import by_combination, by_kind, changes, is_silent
from mlcompat.cases.profiles import load_profile
from mlcompat.model.outcome import FAILURES
from mlcompat.model.results import KINDS, Result
from mlcompat.output.markdown import escaped
from mlcompat.output.report import grids, markdown, page
from mlcompat.output.report.content import compose
from mlcompat.output.report.marks import LACKING, NOT_RUN, PASSED, Mark, mark_of
from mlcompat.output.report.merge import merge, results_files
from mlcompat.output.report.rows import Row, row_of, tally
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.files import write_atomically
from mlcompat.support.paths import SUITES
from mlcompat.support.settings import Settings

DOCS = Path(__file__).resolve().parent
#: Chromium's own traffic is of no use here, and slow where there is no network.
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_INTRODUCTION = """\
# Compatibility

`python docs/regenerate.py` writes this page from the records, and a test fails when it is out of date.
It holds only what was measured. A range names its first and last measured release; not every release
between them was run. `mlcompat cases` and the linked records give signatures and workarounds.

| Mark | Meaning |
| --- | --- |
| ≠ wrong | a wrong result, with no error |
| ✕ error | the framework raised |
| ↯ crash, ◷ timeout | the process died, or did not end in time |
| ✓ pass | the test passes; in a contract case, that includes wrong use raising its known error |
| ∅ n/a | the release lacks the feature |
| ○ not run | no machine with that device has measured it |
| ? reported | a report claims a failure that nobody has measured |

A case fails on a release if any of its tests does. In a cell, a number counts results, and an empty cell
was not measured. A case of two packages lists its measured combinations.

## The cases by kind

"Changes" counts those whose result differs between measured releases or combinations. "Silent" counts
those that give wrong numbers, tokens or weights with no error.

"""
_MEANINGS = {
    "regression": "it worked, and a release broke it by accident",
    "breaking-change": "a release changed it on purpose, or writes what older ones cannot read",
    "bug": "it is wrong, and no earlier release is known to be right",
    "documented": "it surprises, but is as the framework means it to be",
    "contract": "a bad file or wrong use",
}


def recorded(case: Case) -> list[Row]:
    """A case's measurements. A suite's are those of the full profile's tests."""
    profile = load_profile("full")
    cells = [] if case.source else cells_of(case, Selection(profile.targets, None, profile))
    planned = {(cell.name, cell.release): cell for cell in cells}
    rows = []
    for m in case.record.measurements():
        cell = planned.get((m.test, m.target))
        if cell or case.source:
            result = Result(
                *(f"{case.id}::{m.test}", m.target, m.writer, m.device, m.outcome, m.signature),
                expected=True,
                seconds=0,
                package=cell.package if cell else case.record.package,
                params=dict(cell.params) if cell else {},
            )
            rows.append(row_of(result))
    return rows


def _ranges(rows: list[Row]) -> Iterator[tuple[list[Mark], str]]:
    """Neighbouring measured releases that went the same way."""
    failing = {row.test for row in rows if row.outcome in FAILURES}

    def marks(release: list[Row]) -> list[Mark]:
        failures = [mark for mark, _ in tally(row for row in release if row.outcome in FAILURES)]
        # The other tests' passes say nothing where one that shows the failure could not run.
        skipped = any(row.outcome == "unsupported" and row.test in failing for row in release)
        passed = any(row.outcome == "pass" for row in release)
        return failures or [PASSED if passed and not skipped else LACKING]

    for on_device in grids.grouped(rows, lambda row: row.device).values():
        for shared, run in groupby(grids.grouped(on_device, grids.column).values(), marks):
            names = grids.places(row for release in run for row in release)
            yield shared, escaped(" to ".join(dict.fromkeys([names[0], names[-1]])))


def _combinations(case: Case) -> Iterator[tuple[list[Mark], str]]:
    """For a case of two packages, where a range of one would mislead."""
    for spec, outcome in by_combination(case.record).items():
        names = spec.removeprefix(f"{case.record.package}==").replace(",", " with ").replace("==", " ")
        yield [mark_of(outcome, expected=True)], escaped(names)


def case_line(case: Case, rows: list[Row]) -> list[str]:
    fails, passes = [], []
    for marks, releases in list(_combinations(case)) or _ranges(rows):
        if marks == [PASSED]:
            passes.append(releases)
        elif marks == [LACKING]:
            passes.append(f"{LACKING.label}: {releases}")
        else:
            fails.append(f"{', '.join(mark.label for mark in marks)}: {releases}")
    if case.record.cuda and all(row.device == "cpu" for row in rows):
        passes.append(f"{NOT_RUN.label}: its CUDA tests")
    for report in case.record.reported:
        device = f" ({report.device})" if report.device != "cpu" else ""
        fails.append(escaped(f"? reported: {report.releases or 'any release'}{device}"))
    link = f"[{escaped(case.name)}](../suites/{case.id.removesuffix('.py')}.toml)"
    link = f"{link} {case.record.kind}".strip()
    return [link, escaped(case.record.title), "<br>".join(dict.fromkeys(fails)), "<br>".join(passes)]


def _sections(package: str, cases: dict[Case, list[Row]], rows: list[Row]) -> Iterator[str]:
    yield from ["", f"## {package}"]
    if lines := [case_line(case, own) for case, own in cases.items() if case.record.package == package]:
        yield from ["", f"### {package}: cases", ""]
        yield from markdown.table(["case", "what it is about", "fails on", "passes on"], lines)
    suites = [grid for grid in grids.release_grids(rows) if grid.title == "conformance"]
    for tables, suffix in ((suites, ""), (list(grids.by_writer(rows)), ", across releases")):
        for grid in tables:
            yield from ["", f"### {package}: {escaped(grid.title)}{suffix}", ""]
            yield from markdown.grid_table(grid)


def _counts(cases: list[Case]) -> Iterator[str]:
    lines = []
    for kind in KINDS:
        records = [case.record for case in cases if case.record.kind == kind]
        counts = [len(records), sum(map(changes, records)), sum(map(is_silent, records))]
        lines.append([kind, _MEANINGS[kind], *map(str, counts)])
    yield from markdown.table(["kind", "meaning", "cases", "changes", "silent"], lines)


def compatibility() -> str:
    ordered = sorted(all_cases(Settings(cases=SUITES)), key=lambda case: by_kind(case.record))
    cases = {case: recorded(case) for case in ordered}
    by_package = grids.grouped((row for rows in cases.values() for row in rows), lambda row: row.package)
    packages = sorted({*by_package, *(case.record.package for case in cases if case.source)})
    lines = [line for name in packages for line in _sections(name, cases, by_package.get(name, []))]
    return _INTRODUCTION + "\n".join([*_counts(ordered), *lines]) + "\n"


def picture(results: list[Path]) -> bytes:
    from playwright.sync_api import sync_playwright

    html = b"".join(page.render(compose(merge(results_files(results))))).decode()
    if not (chromium := shutil.which("chromium")):
        raise UsageError("The picture needs `chromium` on PATH. Install it, or give no results.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        tab = browser.new_page(viewport={"width": 1280, "height": 900})
        tab.set_content(html)
        # It has the most releases that differ.
        if tab.locator("#framework option", has_text="paddle").count():
            tab.select_option("#framework", "paddle")
        return tab.screenshot()


if __name__ == "__main__":
    try:
        write_atomically(DOCS / "compatibility.md", compatibility())
        if sys.argv[1:]:
            write_atomically(DOCS / "report.png", picture([Path(name) for name in sys.argv[1:]]))
    except MlcompatError as error:
        sys.exit(str(error))
