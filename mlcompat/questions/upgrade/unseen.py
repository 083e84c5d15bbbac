"""The parts of a lock's change that the runs on this machine do not show."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from mlcompat.model.recipes import known_packages, package_name
from mlcompat.model.targets import Locked
from mlcompat.questions.upgrade.answer import UpgradeAnswer


def note_unseen_changes(
    answer: UpgradeAnswer,
    old: Locked,
    new: Locked,
    installed: Mapping[str, str],
    moved: Collection[str],
    left_out: Collection[str],
) -> None:
    """`installed` are the new lock's versions here, of which the runs had other ones for `moved`."""
    changed = [change.package for change in answer.changed]
    if left_out:
        answer.doubts.append(f"These change, but cannot be installed here: {', '.join(left_out)}.")
    folders, elsewhere = _new_pins_not_installed(old, new, installed, changed)
    answer.not_for_this_machine = [f"{name} {version}" for name, version in elsewhere if name not in left_out]
    answer.not_installed = [name for name in changed if name not in moved]
    unseen = {name for name, _ in elsewhere if name not in (*left_out, *moved)}
    if moved:
        unseen = {name for name in unseen if package_name(name) in known_packages()}
    else:
        unseen.update(answer.not_installed)
    if unseen:
        names = ", ".join(sorted(unseen))
        answer.doubts.append(f"The new pins of {names} were not installed, so that change was not tested.")
    if folders and answer.failed_before:
        answer.doubts.append(
            f"The lock moves {', '.join(folders)}, but both runs took that code from the working tree. "
            "It may be why some tests fail in both."
        )


def _new_pins_not_installed(
    old: Locked, new: Locked, installed: Mapping[str, str], changed: Collection[str]
) -> tuple[list[str], list[tuple[str, str]]]:
    """The folders whose version moves, and the pins for other platforms, Pythons and extras."""
    sources = {entry.name for entry in new.file.entries if entry.source}
    passed_over = {*new.file.own, *(release.package for release in new.replacements)}
    folders, elsewhere = [], []
    for name, version in sorted(new.file.stated - old.file.stated):
        label = installed.get(name, "").partition(" ")[0]
        if name in sources and name in installed:
            if name not in changed:
                folders.append(name)
        elif package_name(name) not in passed_over and version not in (label, label.partition("+")[0]):
            elsewhere.append((name, version))
    return folders, elsewhere
