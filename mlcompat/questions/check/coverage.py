"""What a check did not look at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mlcompat.adapters.formats.base import StoredModel, is_relevant, some
from mlcompat.model.targets import Locked, Target
from mlcompat.questions.check.equipment import is_whole_set
from mlcompat.questions.check.findings import Finding, Item


def files_of(model: StoredModel, *, own_loader: bool = False) -> list[str]:
    """Those that its loaders read."""
    unread = set() if own_loader else set(model.unread)
    names = [
        name for name in model.files if name == model.entry or (is_relevant(name) and name not in unread)
    ]
    if model.base:
        names += [f"(base) {name}" for name in files_of(model.base)]
    return names


def unread_files(model: StoredModel, *, own_loader: bool) -> list[Finding]:
    """The user's own loader gets every file, so what it leaves alone does not matter."""
    findings = []
    unread = _by_top_folder(model.unread)
    if model.base:
        unread += [f"(base) {name}" for name in _by_top_folder(model.base.unread)]
    if unread and not own_loader:
        advice = (
            f"No usual loader of {model.description} reads them. Give the code that does with --loader,",
            "check them by their own paths, or list them in an --accept file if they do not matter.",
        )
        items = [Item(name, name) for name in unread]
        findings.append(Finding.listing("blocked", "files", "some files were not compared", items, *advice))
    if model.other_forms:
        names = ", ".join(some(_by_top_folder(model.other_forms), 10))
        findings.append(
            Finding("note", "files", "some files are for other loaders, and were left alone", (names,))
        )
    return findings


def _by_top_folder(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys("".join(name.partition("/")[:2]) for name in names))


def differing_packages(old: Target, new: Target) -> list[str]:
    """Those that the user is asking about. A lock file or an interpreter is asked about as a whole."""
    moved = {release.package for release in set(old.releases) ^ set(new.releases)}
    if is_whole_set(old) or is_whole_set(new):
        moved &= {*_replaced(old), *_replaced(new)}
    # A diff or a commit changes the code, and may keep the version.
    if old != new:
        moved.update(old.changed_packages, new.changed_packages)
    # What only the baseline has cannot be seen in use on the other target.
    return sorted(package for package in moved if new.version_of(package))


def _replaced(target: Target) -> list[str]:
    """The releases named beside a lock. `upgrade` watches a whole change, and singles out none of it."""
    if isinstance(target, Locked) and not target.watched:
        return [release.package for release in target.replacements]
    return []


def unused_libraries(packages: Sequence[str]) -> Finding:
    details = (
        f"Nothing that ran called {' or '.join(packages)}, so this says nothing about that change.",
        "Give the model's whole folder, or the code that loads it with --loader MODULE:FUNCTION.",
    )
    return Finding(
        "blocked", "targets", "the library that differs between the targets was never used", details
    )
