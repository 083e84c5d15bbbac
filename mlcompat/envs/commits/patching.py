"""Apply a repository's diff to an installed release, whose files lie in other folders."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mlcompat.envs.commits.diffs import Misfit, applied
from mlcompat.envs.commits.installed import Changes, Installed
from mlcompat.model.diff import Diff, FileDiff
from mlcompat.support.errors import UsageError

_TEST_OR_DOC = re.compile(
    r"(^|/)(tests?|unittests?|docs?|examples?|benchmarks?|\.[^/]+)/"
    r"|^testing/|(^|/)(test_[^/]*|conftest\.py)$|_test\.\w+$|\.(md|rst|ipynb)$"
)
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|hip|m|mm|metal|rs|go|f|f90|pyx|pxd|pxi|proto|td|cmake|so)(\.(in|src|tp))?$"
    r"|(^|/)(CMakeLists\.txt|Cargo\.toml|meson\.build)$"
    # The frameworks generate C++ from these.
    r"|(^|/)(native_functions|derivatives|functional_api|\w*ops|\w*backward)\.yaml$"
)
_NAMED_AT_MOST = 20


def is_test_or_doc(path: str) -> bool:
    return _TEST_OR_DOC.search(path) is not None


def needs_compiling(path: str) -> bool:
    return _COMPILED.search(path) is not None and not is_test_or_doc(path)


def listed(names: Iterable[str]) -> str:
    """Some names for a message, each once."""
    unique = list(dict.fromkeys(names))
    text = ", ".join(unique[:_NAMED_AT_MOST])
    if len(unique) > _NAMED_AT_MOST:
        text += f" and {len(unique) - _NAMED_AT_MOST} more"
    return text


def refuse_compiled(diff: Diff) -> None:
    """Raises where the diff has a part that only a compiler could give effect to."""
    if compiled := [file.path for file in diff.files if needs_compiling(file.path)]:
        raise UsageError(
            f"{diff.label} needs compiling, since it changes {listed(compiled)}. "
            "Only Python can be patched. Build a wheel with the change, and give that as the target."
        )


@dataclass
class Patching:
    """What some diffs do to a release."""

    changes: Changes = field(default_factory=dict)
    #: Files that are no part of the package, besides tests and docs.
    passed_over: list[str] = field(default_factory=list)
    #: Where the result may not be what the diff's author meant.
    warnings: list[str] = field(default_factory=list)


def patch(installed: Installed, diffs: Sequence[Diff], release: str) -> Patching:
    """Raises where a diff does not apply, or changes nothing. `release` is for those messages."""
    patching = Patching()
    for diff in diffs:
        before = dict(patching.changes)
        patcher = _Patcher(installed, patching, diff)
        problems = [f"{file.path}: {problem}" for file in diff.files if (problem := patcher.apply(file))]
        if problems:
            lines = "".join(f"\n  {problem}" for problem in dict.fromkeys(problems))
            raise UsageError(
                f"{diff.label} does not apply to {release}:{lines}\n"
                "Try the release that is nearest to the diff's base, or rebase the change on this one's tag."
            )
        if patching.changes == before:
            lines = "".join(f"\n  {warning}" for warning in patching.warnings)
            raise UsageError(
                f"{diff.label} changes no file of {release}, but only {listed(f.path for f in diff.files)}. "
                f"Check that it is a diff of this package.{lines}"
            )
    return patching


class _Patcher:
    def __init__(self, installed: Installed, patching: Patching, diff: Diff) -> None:
        self._installed, self._patching = installed, patching
        #: Where no path holds the package's name: the repository's folder, and the package that it is.
        self._renamed: tuple[str, str] | None = None
        if not any(self._place(file.path) for file in diff.files):
            self._renamed = self._guess_folder(diff)

    def apply(self, file: FileDiff) -> str:
        """Why it does not apply, if it does not."""
        old, new = self._place(file.old), self._place(file.new)
        if not (old or new):
            if not is_test_or_doc(file.path):
                self._patching.passed_over.append(file.path)
            return ""
        problem = self._change(file, old, new)
        if not is_test_or_doc(file.path):
            return problem
        # A wheel may hold its tests or not. They are tried, since a folder named `test` can be an API too.
        if problem and self._read(old or new) is not None:
            self._patching.warnings.append(f"{file.path} is in the release, but was not patched: {problem}")
        return ""

    def _change(self, file: FileDiff, old: str, new: str) -> str:
        if file.is_binary:
            return "it is a binary file"
        content = self._read(old) if file.old else b""
        if content is None:
            return "the release has no such file"
        if new and new != old and self._read(new) is not None:
            return "the release has this file already"
        doubts: list[str] = []
        try:
            result = applied(content, file.hunks, doubts.append)
        except Misfit as misfit:
            return str(misfit)
        except UnicodeError:
            return "it is a binary file"
        self._patching.warnings += [f"{file.path}: {doubt}. Check that this is the place" for doubt in doubts]
        if old and old != new and not file.is_copy:
            self._patching.changes[old] = None
        if new and (new != old or result != content):
            self._patching.changes[new] = result
        return ""

    def _read(self, path: str) -> bytes | None:
        if path in self._patching.changes:
            return self._patching.changes[path]
        return self._installed.read(path)

    def _place(self, path: str) -> str:
        """Where a file of the repository lies under site-packages. Empty where it is not in the package."""
        if self._renamed:
            folder, top = self._renamed
            return f"{top}/{path.removeprefix(folder)}" if path and path.startswith(folder) else ""
        places = [rest for folder, rest in _splits(path) if rest.partition("/")[0] in self._installed.tops]
        return max(places, key=self._likelihood, default="")

    def _likelihood(self, place: str) -> tuple[bool, bool]:
        """For a path that holds the package's name twice."""
        return place in self._installed.files, (self._installed.site / place).parent.is_dir()

    def _guess_folder(self, diff: Diff) -> tuple[str, str] | None:
        votes = Counter(
            (folder, top)
            for file in diff.files
            for folder, rest in _splits(file.old)
            for top in self._installed.tops
            if f"{top}/{rest}" in self._installed.files and not is_test_or_doc(rest)
        )
        return max(votes, key=votes.__getitem__, default=None)


def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to cut a path into a folder that could hold a package, and the rest."""
    starts = [0, *(slash.end() for slash in re.finditer("/", path))]
    return [(path[:start], path[start:]) for start in starts if not is_test_or_doc(path[:start])]
