"""Lay results out as tables, for the page, Markdown and the terminal alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

from packaging.version import Version

from mlcompat.model.labels import split_python
from mlcompat.output.report.rows import Row, commits_of, grouped, named_versions, python_order

__all__ = [
    "Grid",
    "GridLine",
    "Heading",
    "by_case",
    "by_writer",
    "column",
    "grouped",
    "history",
    "places",
    "release_grids",
    "releases_of",
]

_Layout = Literal["cases", "conformance", "writers"]
_CORNERS = {"cases": "case", "conformance": "suite", "writers": "writer \\ reader"}
_SHORT_HASH = 10


@dataclass(frozen=True)
class Heading:
    """What stands above a column, or before a line."""

    name: str
    detail: str = ""
    #: "CPU" or "CUDA". Empty where the package has results of the CPU only.
    device: str = ""
    #: The kind of a case, and its commits in short.
    kind: str = ""
    commits: str = ""
    #: Tells it from the table's others, and stays the same from run to run.
    key: tuple[str, ...] = ()
    #: A column's release without its Python, and the Python that its target names.
    release: str = ""
    python: str = ""

    @property
    def label(self) -> str:
        """Its name and device."""
        return _with_remark(self.name, self.device)

    @property
    def stacked(self) -> str:
        """For a narrow place: its Python has a line of its own."""
        first = _with_remark(self.label, self.detail)
        return f"{first}\nPython {self.python}" if self.python else first

    def __str__(self) -> str:
        remarks = [self.detail, self.python and f"Python {self.python}"]
        return _with_remark(self.label, ", ".join(filter(None, remarks)))


@dataclass(frozen=True)
class GridLine:
    """One line of a table."""

    heading: Heading
    #: By the column's index, in order. A column where nothing ran has no entry.
    cells: dict[int, list[Row]]


@dataclass(frozen=True)
class Grid:
    """One table. Its columns are targets, and its `layout` says what its lines are."""

    package: str
    title: str
    layout: _Layout
    columns: list[Heading]
    lines: list[GridLine]

    @property
    def corner(self) -> str:
        return _CORNERS[self.layout]


def _with_remark(name: str, remark: str) -> str:
    return f"{name} ({remark})" if remark else name


@lru_cache(4096)
def _by_version(target: str, package: str) -> tuple[Version, str]:
    """What names no version of the package, such as a commit, comes first."""
    return named_versions(target).get(package, Version("0")), target


def column(row: Row) -> tuple[tuple[Version, str], bool, str, tuple[tuple[int, ...], str]]:
    """Each target has a column of its own. A patch, a lock or an interpreter follows its release's.

    Targets that differ only in their Python stand side by side.
    """
    (target, python), (release, _) = split_python(row.target), split_python(row.release)
    return _by_version(release, row.package), target != release, target, python_order(python)


def releases_of(grids: Iterable[Grid]) -> dict[str, list[str]]:
    """For each package, the releases that its columns have, in their order."""
    found: dict[str, set[str]] = {}
    for grid in grids:
        found.setdefault(grid.package, set()).update(heading.release for heading in grid.columns)
    return {package: sorted(own, key=partial(_by_version, package=package)) for package, own in found.items()}


def _without_package(target: str, package: str) -> str:
    """Releases are shortened to their version. Any other target stays as it was written."""
    if all("==" in part for part in target.split(",")):
        return target.removeprefix(f"{package}==")
    return target


def _target_heading(row: Row) -> Heading:
    (target, python), (release, _) = split_python(row.target), split_python(row.release)
    short = _without_package(release, row.package)
    name, detail = (short, "") if target == release else (target, short)
    return Heading(name, detail, release=release, python=python, key=(row.target, row.release))


def _device_labels(rows: Iterable[Row]) -> dict[str, str]:
    """Beside a CUDA line, a line with no label could be taken for both devices."""
    devices = {row.device for row in rows}
    if devices == {"cpu"}:
        return {"cpu": ""}
    return {device: device.upper() for device in devices}


def places(rows: Iterable[Row]) -> list[str]:
    """Where they ran, within their package."""
    groups = grouped(rows, lambda row: (column(row), row.device))
    samples = [group[0] for group in groups.values()]
    labels = _device_labels(samples)
    return [_with_remark(str(_target_heading(row)), labels[row.device]) for row in samples]


def history(rows: Iterable[Row]) -> str:
    """Such as "broke in b1f595f8b1, fixed in 85e3202a0c"."""
    return ", ".join(f"{commit.change} in {commit.hash[:_SHORT_HASH]}" for commit in commits_of(rows))


def _grid(package: str, title: str, layout: _Layout, lines: Sequence[tuple[Heading, list[Row]]]) -> Grid:
    cells_of_lines = [grouped(rows, column) for _, rows in lines]
    samples = {key: rows[0] for cells in cells_of_lines for key, rows in cells.items()}
    index = {key: number for number, key in enumerate(sorted(samples))}
    grid = Grid(package, title, layout, [_target_heading(samples[key]) for key in index], [])
    for (heading, _), cells in zip(lines, cells_of_lines, strict=True):
        grid.lines.append(GridLine(heading, {index[key]: rows for key, rows in cells.items()}))
    return grid


def _cases_grid(package: str, rows: list[Row], labels: dict[str, str]) -> Grid:
    # A device has lines of its own, not columns: few tests need one, and those columns would be empty.
    cases = grouped(rows, lambda row: (row.case, row.file, row.device))
    lines = []
    for key, own in sorted(cases.items(), key=lambda item: min(row.kind_rank for row in item[1])):
        # A failure carries the title of its cause; the others carry the case's own.
        _, title = min((bool(row.signature), row.title) for row in own)
        kind = max(row.kind for row in own)
        lines.append((Heading(own[0].case, title, labels[own[0].device], kind, history(own), key), own))
    return _grid(package, "cases", "cases", lines)


def _conformance_grid(package: str, rows: list[Row], labels: dict[str, str]) -> Grid:
    lines = []
    for key, own in grouped(rows, lambda row: (row.file, row.function, row.format, row.device)).items():
        first = own[0]
        detail = first.function.removeprefix("test_").replace("_", " ")
        if first.format:
            detail += f" · {first.format}"
        lines.append((Heading(first.case, detail, labels[first.device], key=key), own))
    return _grid(package, "conformance", "conformance", lines)


def _by_package(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: row.package)


def by_case(rows: Sequence[Row]) -> Iterator[Grid]:
    """A table for each package, with a line for each case and for each whole suite."""
    for package, own in _by_package(rows).items():
        yield _cases_grid(package, own, _device_labels(own))


def release_grids(rows: Sequence[Row]) -> Iterator[Grid]:
    """As `by_case`, but the conformance suites have their own table, by function and format."""
    for package, own in _by_package(rows).items():
        labels = _device_labels(own)
        parts = grouped(own, lambda row: row.test.startswith("conformance/"))
        if False in parts:
            yield _cases_grid(package, parts[False], labels)
        if True in parts:
            yield _conformance_grid(package, parts[True], labels)


def _writer_order(row: Row) -> tuple[tuple[Version, str], tuple[tuple[int, ...], str]]:
    writer, python = split_python(row.writer)
    return _by_version(writer, row.package), python_order(python)


def by_writer(rows: Sequence[Row]) -> Iterator[Grid]:
    """A table for each format, with a line for each writer. A case that names no format has its own."""
    for package, own in _by_package(row for row in rows if row.writer).items():
        labels = _device_labels(own)
        tables = grouped(own, lambda row: (not row.format, row.format or row.case, row.device))
        for (_, name, device), table in tables.items():
            lines = []
            for written in grouped(table, _writer_order).values():
                writer, python = split_python(written[0].writer)
                heading = Heading(_without_package(writer, package), python=python, key=(written[0].writer,))
                lines.append((heading, written))
            yield _grid(package, _with_remark(name, labels[device]), "writers", lines)
