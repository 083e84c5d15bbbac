"""Judge all of a subject: one search for each group of tests that change together, and one answer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from mlcompat.engine.answer import Verdict
from mlcompat.engine.sameness import Sameness
from mlcompat.engine.trials import Trials
from mlcompat.envs.commits.patching import listed
from mlcompat.model.outcome import EXECUTED, Kind, Outcome
from mlcompat.model.run import WHOLE_RUN
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.answer import BisectAnswer
from mlcompat.questions.bisect.findings import Boundary, Probe
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.many_tests import ManyTests

#: Gives what is run, for two ends.
SubjectFor = Callable[[list[Target]], Followed]


def judge_whole(
    search: Callable[[SubjectFor], BisectAnswer],
    make: SubjectFor,
    trials: Trials,
    sameness: Sameness,
    *,
    every: bool,
) -> BisectAnswer:
    """`search` is called until each test of the subject that `make` gives is accounted for."""
    made: dict[tuple[Target, ...], Followed] = {}
    used: list[Followed] = []
    done: set[str] = set()

    def subject_for(ends: list[Target]) -> Followed:
        if not (subject := made.get(tuple(ends))):
            subject = made[tuple(ends)] = make(ends)
            if isinstance(subject, ManyTests):
                subject.focus([subject.equip(end) for end in ends], trials, sameness, every=every)
        if isinstance(subject, ManyTests):
            subject.follow(done)
            trials.runner.say(f"following {subject.name}")
        used.append(subject)
        return subject

    parts = []
    while True:
        answer = search(subject_for)
        if not used or not isinstance(subject := used[-1], ManyTests):
            return answer
        tests = subject.companions()
        done.update(tests)
        parts.append(_naming(answer, [subject.address(test) for test in tests if test != WHOLE_RUN]))
        if not subject.waiting(done):
            break
    left_out = subject.left_out(done).items()
    notes = [
        f"{reason}, so not searched: {listed(map(subject.address, names))}" for reason, names in left_out
    ]
    if every and any(part.boundaries for part in parts):
        # With `every`, the first search may be for a test that only stands for all.
        parts = [part for part in parts if part.verdict != Verdict.NOT_FOUND]
    answer = _combined(parts, subject.address(WHOLE_RUN))
    return replace(answer, note="\n".join(filter(None, [answer.note, *notes])))


def _naming(answer: BisectAnswer, tests: Sequence[str]) -> BisectAnswer:
    boundaries = [replace(boundary, tests=tests) for boundary in answer.boundaries]
    if answer.commits and answer.commits.releases:
        answer = replace(
            answer, commits=replace(answer.commits, releases=_naming(answer.commits.releases, tests))
        )
    return replace(answer, boundaries=boundaries)


def _combined(parts: Sequence[BisectAnswer], name: str) -> BisectAnswer:
    """A test that could not be judged may hide an earlier boundary, so the verdict is then `unknown`."""
    if len(parts) == 1:
        return parts[0]
    verdicts = {part.verdict for part in parts}
    order = (Verdict.REFUSED, Verdict.UNKNOWN, Verdict.FOUND, Verdict.NOT_FOUND)
    commits = parts[0].commits
    if commits:
        notes = [part.commits for part in parts if part.commits]
        releases = [note.releases for note in notes if note.releases]
        commits = replace(
            commits,
            ran="\n".join(dict.fromkeys(line for note in notes for line in note.ran.splitlines())),
            candidates=list(dict.fromkeys(revision for note in notes for revision in note.candidates)),
            releases=_combined(releases, name) if releases else None,
            addresses=max(note.addresses for note in notes),
            set_aside=[other for note in notes for other in note.set_aside],
        )
    return replace(
        parts[0],
        subject=name,
        probes=_worst_probes([probe for part in parts for probe in part.probes]),
        boundaries=_in_order([boundary for part in parts for boundary in part.boundaries]),
        note="\n".join(f"{part.subject or name}: {part.note}" for part in parts if part.note),
        verdict=next(verdict for verdict in order if verdict in verdicts),
        seconds=sum(part.seconds for part in parts),
        commits=commits,
    )


def _worst_probes(probes: Collection[Probe]) -> list[Probe]:
    """One for each release or commit, which passes only if no test failed there."""
    by_version: dict[str, list[Probe]] = {}
    for probe in map(_with_other_failure, probes):
        by_version.setdefault(probe.version, []).append(probe)
    return [
        min(some, key=lambda probe: (not probe.outcome.failed, probe.outcome.kind in EXECUTED))
        for some in by_version.values()
    ]


def _with_other_failure(probe: Probe) -> Probe:
    for kind, signature in probe.outcome.failing_beside.values():
        return replace(probe, outcome=Outcome(Kind(kind), signature))
    return probe


def _in_order(boundaries: Collection[Boundary]) -> list[Boundary]:
    """Oldest first. Tests that part ways elsewhere may still share a boundary."""
    joined: dict[object, Boundary] = {}
    for boundary in boundaries:
        blame = boundary.blame
        key = boundary.before, boundary.after, boundary.change, blame.cause, blame.suspects
        earlier = joined.get(key)
        joined[key] = replace(earlier, tests=[*earlier.tests, *boundary.tests]) if earlier else boundary
    return sorted(
        joined.values(), key=lambda b: (b.new.revision.time if b.new.revision else 0, b.new.position)
    )
