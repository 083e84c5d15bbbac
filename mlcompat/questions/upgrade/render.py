"""An upgrade's answer in words, for a terminal and for a pull request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlcompat.adapters.formats.base import HubCommit
from mlcompat.cases import known
from mlcompat.output.report.markdown import text as escaped
from mlcompat.questions.check.render import commit_sentence, one_line
from mlcompat.questions.upgrade.answer import Answer, Change, Culprit
from mlcompat.questions.upgrade.search import Move, Part
from mlcompat.support.secrets import without_secrets
from mlcompat.support.wording import counted

_MOST_LINES, _LONGEST_LINE = 10, 300
#: GitHub refuses a comment of over 65,536 characters.
_LONGEST_COMMENT = 60_000
_SIGNS = {"safe": "✅", "breaks": "❌", "unknown": "⚠️"}


@dataclass(frozen=True)
class _Section:
    title: str
    lines: Sequence[str]
    #: In a comment it is folded.
    is_detail: bool = False
    #: Every line is shown, however many there are.
    is_whole: bool = False
    afterword: str = ""


def as_text(answer: Answer) -> str:
    """The answer comes last, where a terminal shows it. The catalogue's part has been printed already."""
    blocks = []
    for section in sorted(_sections(answer), key=lambda section: not section.is_detail):
        blocks.append("\n".join([one_line(section.title), *(f"  {line}" for line in _shown(section))]))
    return "\n\n".join([*blocks, one_line(f"{answer.verdict}: {_headline(answer)}")])


def as_markdown(answer: Answer) -> str:
    blocks = [f"### {_SIGNS[answer.verdict]} {answer.verdict.capitalize()}: {escaped(_headline(answer))}"]
    sections = [*_sections(answer), *_known_sections(answer)]
    # A terminal has shown them already.
    if answer.warnings:
        sections.append(_Section("Warnings:", answer.warnings))
    for section in sorted(sections, key=lambda section: section.is_detail):
        lines = "\n".join(f"- {escaped(line)}" for line in _shown(section))
        block = f"**{escaped(section.title)}**\n\n{lines}".strip()
        if section.is_detail:
            block = f"<details><summary>{section.title.removesuffix(':')}</summary>\n\n{lines}\n\n</details>"
        if sum(map(len, blocks)) + len(block) > _LONGEST_COMMENT:
            blocks.append("The rest is too long for a comment. `--json` gives all of it.")
            break
        blocks.append(block)
    return "\n\n".join(blocks)


def _shown(section: _Section) -> list[str]:
    lines = [" ".join(without_secrets(line).split()) for line in section.lines]
    if not section.is_whole:
        lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in lines]
    if not section.is_whole and len(lines) > _MOST_LINES + 1:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    if section.afterword:
        lines.append(without_secrets(section.afterword))
    return list(map(one_line, lines))


def _headline(answer: Answer) -> str:
    change = f"{answer.old} to {answer.new}"
    if answer.verdict == "safe":
        passing = len(answer.passed) + len(answer.fixed)
        moved = counted(len(answer.changed), "package")
        sentences = [f"{change} moves {moved}. {passing} passed, and nothing broke."]
        if answer.failed_before:
            sentences.append(f"Failing on both sides: {len(answer.failed_before)}.")
        if answer.never_run:
            sentences.append(f"Skipped or expected to fail: {len(answer.never_run)}.")
        return " ".join(sentences)
    if answer.verdict == "unknown":
        return f"{change} cannot be called safe, for the reasons given."
    broken = {*answer.unexplained, *(name for culprit in answer.culprits for name in culprit.failures)}
    names = "; ".join(" with ".join(map(_part_name, culprit.cause.parts)) for culprit in answer.culprits)
    failures = f"{change} brings {counted(len(broken), 'new failure')}"
    return f"{failures}, caused by {names}." if names else f"{failures}."


def _sections(answer: Answer) -> Iterator[_Section]:
    for culprit in answer.culprits:
        yield from _culprit_sections(culprit, "")
    for culprit in answer.also_held:
        yield from _culprit_sections(culprit, "Once the culprits are held back, ")
    unexplained = [f"{name}: {outcome}. {reason}" for name, (outcome, reason) in answer.unexplained.items()]
    otherwise = [f"{name}: {outcome}" for name, outcome in answer.failing_otherwise.items()]
    commits = [commit_sentence(HubCommit(**commit)) for model in answer.models for commit in model["hub"]]
    lists = [
        _Section("New failures for which no package could be named:", unexplained),
        _Section("Flaky, so no package is blamed (runs on the same versions disagree):", answer.flaky),
        _Section("Passed before, and not run now:", [f"{n}: {why}" for n, why in answer.skipped.items()]),
        _Section("Failed before, but in another way than now, which may hide a new failure:", otherwise),
        _Section("Not judged:", answer.doubts, is_whole=True),
        _Section(
            "Proposal, which was run and passes: the new lock, but with",
            [_held(change) for change in answer.held],
            is_whole=True,
        ),
        _Section("No proposal:", [answer.why_no_proposal] if answer.why_no_proposal else [], is_whole=True),
        _Section(
            "New pins for other platforms, Pythons or extras, which were not tested:",
            _joined(answer.not_for_this_machine),
            is_whole=True,
        ),
        _Section("Changed packages:", list(map(_change, answer.changed)), is_detail=True, is_whole=True),
        _Section("Models:", commits, is_detail=True, is_whole=True),
        _Section("Fixed by the change:", answer.fixed, is_detail=True),
        _Section("Failed before the change too:", answer.failed_before, is_detail=True),
        _Section("Skipped or expected to fail, and no pass before:", answer.never_run, is_detail=True),
        _Section(
            "Changed, but imported by no test:", _joined(answer.not_imported), is_detail=True, is_whole=True
        ),
        _Section(
            "Changed, but only installed with --device cuda:",
            _joined(answer.not_installed),
            is_detail=True,
            is_whole=True,
        ),
    ]
    yield from (section for section in lists if section.lines)


def _joined(names: Sequence[str]) -> list[str]:
    return [", ".join(names)] if names else []


def _known_sections(answer: Answer) -> Iterator[_Section]:
    for change, verb in ((known.INTRODUCED, "brings in"), (known.FIXED, "fixes")):
        entries = [entry for entry in answer.known if entry["change"] == change]
        lines = [f"{e['package']}: {e['title']} ({e['name']}, {known.label_of(e)})" for e in entries]
        if lines:
            title = f"Known failures that this change {verb}, whether or not this project meets them:"
            yield _Section(title, lines, is_detail=True, is_whole=True)


def _culprit_sections(culprit: Culprit, opening: str) -> Iterator[_Section]:
    parts = culprit.cause.parts
    names = " and ".join(map(_part_name, parts))
    verb = "fail only together" if parts[1:] else "breaks this"
    failures = [f"{name}: {outcome}" for name, outcome in culprit.failures.items()]
    notes = [note for part in parts for note in _notes(part)]
    notes += [
        f"{name} {version} is yanked." for name, versions in culprit.yanked.items() for version in versions
    ]
    yield _Section(f"{opening}{names} {verb}:", failures, afterword=" ".join(notes))


def _part_name(part: Part) -> str:
    return " or ".join(map(_move_name, part.moves))


def _move_name(move: Move) -> str:
    if move.first_bad is None:
        return f"the removal of {move.name}"
    if move.last_good is None:
        return f"the addition of {move.name} {move.first_bad}"
    return without_secrets(f"{move.name} {move.first_bad}")


def _notes(part: Part) -> Iterator[str]:
    if part.moves[1:]:
        reason = (
            "they can only move together" if part.are_tied else "the mixtures of them could not be judged"
        )
        yield f"{' and '.join(move.name for move in part.moves)} cannot be told apart, since {reason}."
    for move in part.moves:
        if move.last_good and move.first_bad:
            yield f"The last good release of {move.name} is {move.last_good}."
        if move.last_good and move.first_bad and not move.is_narrowed:
            yield "Those between the two were not searched."
        if move.unjudged:
            yield f"It may have begun in {' or '.join(move.unjudged)}, which could not be judged."
        if move.failing_otherwise:
            yield f"{move.name} {move.failing_otherwise[-1]} fails too, in another way."


def _change(change: Change) -> str:
    return f"{change.package} {change.before or 'absent'} -> {change.after or 'absent'}"


def _held(change: Change) -> str:
    if change.after is None:
        return f"no {change.package}"
    return f"{change.package} {change.after} in place of {change.before or 'none'}"
