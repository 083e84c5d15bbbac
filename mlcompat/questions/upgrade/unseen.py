"""The parts of a lock's change that the runs on this machine do not show."""

from __future__ import annotations

from mlcompat.engine.blame import changed_between
from mlcompat.model.recipes import known_packages, package_name
from mlcompat.questions.upgrade.answer import Answer
from mlcompat.questions.upgrade.environments import Between


def note_unseen_changes(between: Between, answer: Answer) -> None:
    """Call it when the tests' results are in the answer."""
    left_out = _left_out(between)
    if left_out:
        answer.doubts.append(f"These change, but cannot be installed here: {', '.join(left_out)}.")
    folders, elsewhere = _new_pins_not_installed(between)
    answer.not_for_this_machine = [f"{name} {version}" for name, version in elsewhere if name not in left_out]
    answer.not_installed = [name for name in between.changed if name not in between.installed_changes]
    unseen = {name for name, _ in elsewhere if name not in (*left_out, *between.installed_changes)}
    if between.installed_changes:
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


def _left_out(between: Between) -> list[str]:
    """The packages of seldom needed extras that change, and that this machine cannot install."""
    labels = [
        {entry.name: entry.label for entry in end.file.entries_on(between.python_of(end))}
        for end in (between.old, between.new)
    ]
    installed = between.all_versions(between.new)
    return [name for name in changed_between(*labels) if name in labels[1] and name not in installed]


def _new_pins_not_installed(between: Between) -> tuple[list[str], list[tuple[str, str]]]:
    """The folders whose version moves, and the pins for other platforms, Pythons and extras."""
    old, new = between.old, between.new
    installed = between.all_versions(new)
    sources = {entry.name for entry in new.file.entries if entry.source}
    passed_over = {*new.file.own, *(release.package for release in new.replacements)}
    folders, elsewhere = [], []
    for name, version in sorted(new.file.stated - old.file.stated):
        label = installed.get(name, "").partition(" ")[0]
        if name in sources and name in installed:
            if name not in between.changed:
                folders.append(name)
        elif package_name(name) not in passed_over and version not in (label, label.partition("+")[0]):
            elsewhere.append((name, version))
    return folders, elsewhere
