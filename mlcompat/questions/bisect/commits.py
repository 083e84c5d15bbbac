"""`bisect --repo`: from two ends, or from a boundary between releases, down to the commit."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlcompat.engine.answer import Verdict
from mlcompat.engine.sameness import Sameness, same
from mlcompat.engine.trials import Flaky
from mlcompat.envs.commits.installed import Installed
from mlcompat.envs.commits.laying import is_under
from mlcompat.envs.commits.patching import is_test_or_doc, listed
from mlcompat.envs.git import Revision
from mlcompat.model.outcome import EXECUTED, Outcome
from mlcompat.model.targets import Target
from mlcompat.questions.bisect.answer import BisectAnswer, CommitNotes
from mlcompat.questions.bisect.bases import Base, Clone, in_order
from mlcompat.questions.bisect.commit_line import BuiltLine, CommitLine, History, LaidLine
from mlcompat.questions.bisect.commit_search import CommitSearch
from mlcompat.questions.bisect.confirmation import Contradicted, agree, confirmed
from mlcompat.questions.bisect.dependencies import Culpable
from mlcompat.questions.bisect.findings import Boundary
from mlcompat.questions.bisect.following import Followed
from mlcompat.questions.bisect.goal import Goal
from mlcompat.questions.bisect.probes import CommitProber, Prober
from mlcompat.questions.bisect.search import finish
from mlcompat.support.errors import BuildError, MlcompatError, NotHere, UsageError, suggestion

_CONFIRMED = "Confirmed: {} gave the same when built, each with its own dependencies."


@dataclass(frozen=True)
class _Range:
    history: History
    #: What the releases gave whose tags are the ends, if they were run.
    expected: Sequence[Outcome] = ()
    every: bool = False
    #: The hash of the end that the user says is good, if any.
    good: str | None = None

    @property
    def ends(self) -> tuple[Revision, Revision]:
        return self.history.revisions[0], self.history.revisions[-1]


@dataclass(frozen=True)
class _Attempt:
    """What came of one base, or of building the commits."""

    findings: BisectAnswer
    #: Whether the ends could be judged.
    is_judged: bool
    #: Whether another base could do no better.
    is_final: bool
    #: Whether it went no further than the ends.
    stopped: bool = True


@dataclass(frozen=True)
class CommitBisect:
    clone: Clone
    #: Gives what is run, for two ends.
    subject_for: Callable[[list[Target]], Followed]
    prober_for: Callable[[Followed], Prober]
    #: From `--path`, relative to the top of the repository.
    paths: Sequence[str] = ()
    match: re.Pattern[str] | None = None
    fresh: bool = False

    def between(self, one: Revision, other: Revision, *, every: bool, good: str | None) -> BisectAnswer:
        """The ends may be in either order. `good` is the hash of one that must pass."""
        if one == other:
            raise UsageError(f"Both ends are the commit {one.short}. Give two different ones.")
        if self.clone.repository.count_between(one, other) == 0:
            one, other = other, one
        span = _Range(History.between(self.clone.repository, one, other), every=every, good=good)
        return self._search(span, self.clone.bases_near(one, other))

    def below(self, releases: BisectAnswer, *, has_good_end: bool) -> BisectAnswer:
        """Look for the commit behind each boundary between releases."""
        parts = [self._below(boundary, has_good_end) for boundary in releases.boundaries]
        if not parts:
            return replace(releases, probes=[], commits=CommitNotes(releases=releases))
        merged = _merged(parts)
        assert merged.commits
        notes = replace(merged.commits, releases=releases)
        return replace(merged, seconds=merged.seconds + releases.seconds, commits=notes)

    def _below(self, boundary: Boundary, has_good_end: bool) -> BisectAnswer:
        before, after = boundary.old, boundary.new
        pair = f"{self.clone.package} {before.version} and {after.version}"
        if boundary.blame.cause == Culpable.DEPENDENCY:
            note = f"No commit is sought between {pair}, since a dependency made the difference."
            return self._nothing(note, Verdict.NOT_FOUND)
        try:
            start, end = self.clone.commit_of(before.version), self.clone.commit_of(after.version)
        except UsageError as error:
            # The boundary between the releases is still worth showing.
            return self._nothing(str(error), Verdict.REFUSED)
        if self.clone.repository.count_between(start, end) == 0:
            return self._nothing(f"The tags of {pair} have no commit between them.", Verdict.UNKNOWN)
        index = self.clone.environments.index
        older = self.clone.release_base(index.get(self.clone.package, before.version), start.hash)
        newer = self.clone.release_base(index.get(self.clone.package, after.version), end.hash)
        # Where output is compared, the same side must be the reference.
        reference = end.hash if has_good_end and boundary.change == "fixed" else None
        history = History.between(self.clone.repository, start, end)
        span = _Range(history, (before.outcome, after.outcome), good=reference)
        return self._search(span, in_order(older, newer))

    def _nothing(self, note: str, verdict: Verdict, notes: CommitNotes | None = None) -> BisectAnswer:
        return BisectAnswer(self.clone.package, "", [], [], note, verdict, 0.0, notes or CommitNotes())

    def _search(self, span: _Range, bases: Iterable[Base]) -> BisectAnswer:
        started = time.monotonic()
        self._check_paths(span)
        built = BuiltLine(self.clone)
        attempts: list[_Attempt] = []
        for base in bases:
            attempts += self._attempts_over(base, built, span)
            if attempts[-1].is_final:
                break
        best = max(attempts, key=lambda attempt: (attempt.is_final, attempt.is_judged))
        assert best.findings.commits
        # They are shown for what they probed, and name no commit.
        others = [replace(attempt.findings, boundaries=[]) for attempt in attempts if attempt is not best]
        notes = replace(best.findings.commits, set_aside=others)
        return replace(best.findings, seconds=time.monotonic() - started, commits=notes)

    def _check_paths(self, span: _Range) -> None:
        if not self.paths:
            return
        files = {path for changed in span.history.changed.values() for path in changed}
        files.update(self.clone.repository.tree(span.ends[0].hash))
        for wanted in self.paths:
            if not any(is_under(path, [wanted]) for path in files):
                longer = sorted(path for path in files if path.endswith(f"/{wanted}"))
                hint = f" Did you mean {longer[0]}?" if longer else suggestion(wanted, files)
                raise UsageError(
                    f"--path {wanted} is in none of these commits. Write it from the top of the clone.{hint}"
                )

    def _attempts_over(self, base: Base, built: BuiltLine, span: _Range) -> list[_Attempt]:
        """A search with laid commits, and one with built commits where the first is not borne out."""
        clone = self.clone
        line = LaidLine(clone, base, self.paths, span.ends)
        subject = self.subject_for([line.target(end) for end in span.ends])
        try:
            with clone.environments.open(subject.equip(base.target)) as environment:
                assert environment.root
                installed = Installed.of((clone.package,), environment.root)
        except (BuildError, NotHere) as error:
            note = f"The ends cannot be judged, since {base} cannot be installed: {error}"
            notes = CommitNotes(candidates=self._candidates(span.history, lambda path: True))
            return [_Attempt(self._nothing(note, Verdict.UNKNOWN, notes), is_judged=False, is_final=False)]
        line.locate(installed)
        clone.environments.say(f"laying commits over {base}")
        module = installed.modules(clone.package)[0]
        prober = self._prober(subject, module, span)
        laid = self._attempt(prober, line, span)
        if not base.is_pure:
            return [laid]
        if laid.findings.boundaries:
            return self._confirming_boundaries(laid, prober, built, module, span)
        if laid.stopped or laid.findings.verdict == Verdict.NOT_FOUND:
            return self._confirming_ends(laid, built, module, span)
        return [laid]

    def _confirming_boundaries(
        self, laid: _Attempt, prober: Prober, built: BuiltLine, module: str, span: _Range
    ) -> list[_Attempt]:
        try:
            boundaries = [
                confirmed(boundary, prober, self.match, built, span.history)
                for boundary in laid.findings.boundaries
            ]
        except Flaky as flaky:
            note = f"It is flaky on {flaky.target}, so no commit is named. Fix its seeds, or whatever varies."
            return [_revised(laid, boundaries=[], note=note, verdict=Verdict.UNKNOWN)]
        except Contradicted as difference:
            self.clone.environments.say(f"{difference} Searching again, with built commits")
            wrong = replace(_revised(laid, note=str(difference)), is_judged=False, is_final=False)
            return [wrong, self._built_attempt(built, module, span)]
        laid = _revised(laid, boundaries=boundaries)
        sure = [boundary for boundary in boundaries if not boundary.unconfirmed]
        if not sure:
            return [laid]
        names = listed(probe.name for boundary in sure for probe in (boundary.old, boundary.new))
        return [_with_ran(laid, _CONFIRMED.format(names))]

    def _confirming_ends(self, laid: _Attempt, built: BuiltLine, module: str, span: _Range) -> list[_Attempt]:
        """For a search that found no boundary, or could not judge its ends."""
        found_none = laid.findings.verdict == Verdict.NOT_FOUND
        self.clone.environments.say("building both ends")
        # After a search that found nothing, --all builds every commit only where the ends show a need.
        exact = self._built_attempt(built, module, replace(span, every=span.every and not found_none))
        if reason := built.why_not_built(span.ends):
            note = f"{laid.findings.note}\nNot confirmed: {reason}"
            return [_revised(laid, note=note, verdict=Verdict.UNKNOWN)]
        if found_none and exact.findings.verdict == Verdict.NOT_FOUND and self._ends_agree(laid, exact):
            return [_with_ran(laid, _CONFIRMED.format(listed(end.short for end in span.ends)))]
        if found_none and span.every:
            exact = self._built_attempt(built, module, span)
        note = "Laying found no boundary." if found_none else "Laying could not tell."
        return [replace(_revised(laid, note=note), is_judged=False, is_final=False), exact]

    def _ends_agree(self, laid: _Attempt, built: _Attempt) -> bool:
        ours, theirs = (sorted(a.findings.probes, key=lambda probe: probe.position) for a in (laid, built))
        return bool(ours) and all(agree(ours[n].outcome, theirs[n].outcome, self.match) for n in (0, -1))

    def _built_attempt(self, built: BuiltLine, module: str, span: _Range) -> _Attempt:
        """No base could do better, so it is final."""
        try:
            ends = [built.target(end) for end in span.ends]
        except MlcompatError:
            note = f"No commit is named, since {built.why_not_built(span.ends)}"
            notes = CommitNotes(candidates=self._candidates(span.history, built.reaches))
            return _Attempt(self._nothing(note, Verdict.UNKNOWN, notes), is_judged=False, is_final=True)
        # A new subject, since the tests to follow are chosen by what the ends give.
        prober = self._prober(self.subject_for(ends), module, span)
        return replace(self._attempt(prober, built, span), is_final=True)

    def _prober(self, subject: Followed, module: str, span: _Range) -> Prober:
        def is_sought(outcome: Outcome) -> bool:
            return Sameness(self.match).finds(outcome) or any(same(outcome, o) for o in span.expected)

        prober = CommitProber(self.prober_for(subject), module, is_sought)
        if self.fresh:
            prober.journal.clear()
        return prober

    def _attempt(self, prober: Prober, line: CommitLine, span: _Range) -> _Attempt:
        findings, stopped = self._walk(prober, line, span)
        findings = self._with_side_branch(findings, prober, line, span)
        repository = self.clone.repository
        origin = repository.path.as_uri(), repository.home_page()
        findings = replace(findings, commits=CommitNotes(str(line), addresses=origin))
        if not stopped:
            return _Attempt(findings, is_judged=True, is_final=True, stopped=False)
        return self._explained(findings, line, span)

    def _walk(self, prober: Prober, line: CommitLine, span: _Range) -> tuple[BisectAnswer, bool]:
        """The findings, and whether the search went no further than the ends."""
        steps = line.steps(span.history)
        if len(steps) < 2:
            note = "No boundary: no commit between the ends changes a file that is laid."
            return replace(self._nothing(note, Verdict.NOT_FOUND), subject=prober.subject.name), True
        good = {span.ends[0].hash: steps[0].label, span.ends[1].hash: steps[-1].label}.get(span.good or "")
        goal = Goal(steps, span.every, Sameness(self.match), good)
        searches: list[CommitSearch] = []

        def start() -> CommitSearch:
            searches.append(CommitSearch(prober, goal, line, span.history, span.expected))
            return searches[-1]

        return finish(prober, start), searches[-1].stopped_at_ends

    def _with_side_branch(
        self, findings: BisectAnswer, prober: Prober, line: CommitLine, span: _Range
    ) -> BisectAnswer:
        """A change between the first end and its fork was made on that end's own branch."""
        fork, (start, end) = span.history.fork, span.ends
        if not (fork and findings.boundaries) or findings.boundaries[0].new.revision != fork:
            return findings
        history = History.between(self.clone.repository, fork, start)
        # Where output is compared, the reference stays what it was.
        reference = start.hash if prober.compare_output and span.good != end.hash else None
        side, _ = self._walk(prober, line, _Range(history, every=span.every, good=reference))
        if not side.boundaries:
            return findings
        note = (
            f"The change is on the branch of {start.short}, which leaves the first-parent history of "
            f"{end.short} at {fork.short}."
        )
        return _merged([replace(side, note=note), replace(findings, boundaries=findings.boundaries[1:])])

    def _explained(self, findings: BisectAnswer, line: CommitLine, span: _Range) -> _Attempt:
        """Say why no commit is named, and which it may be."""
        assert findings.commits
        outcomes = [probe.outcome for probe in findings.probes]
        is_judged = all(outcome.kind in EXECUTED for outcome in outcomes)
        if is_judged and line.is_whole and not span.expected:
            return _Attempt(findings, is_judged=True, is_final=findings.verdict == Verdict.NOT_FOUND)
        if is_judged and not line.is_whole and all(same(outcomes[0], outcome) for outcome in outcomes):
            where = "under --path" if self.paths else "in Python"
            reason = f"The change, if there is one, is not {where}, or not there alone."
            candidates = self._candidates(span.history, lambda path: not line.reaches(path))
        else:
            reason = "The ends cannot be judged, so no commit is named."
            if isinstance(line, LaidLine) and not line.base.is_pure:
                reason += " Python often needs the compiled code of its own commit: lay less with --path."
            if line.steps(span.history)[2:] and not span.expected and not span.every:
                reason += " --all probes the commits between them."
            candidates = self._candidates(span.history, line.reaches if self.paths else lambda path: True)
        notes = replace(findings.commits, candidates=candidates)
        note = f"{findings.note}\n{reason}"
        explained = replace(findings, note=note, verdict=Verdict.UNKNOWN, commits=notes)
        return _Attempt(explained, is_judged, is_final=False)

    def _candidates(self, history: History, counts: Callable[[str], bool]) -> list[Revision]:
        """The commits that change some file that `counts`, besides tests and docs."""
        histories = [history]
        if history.fork:
            histories.append(History.between(self.clone.repository, history.fork, history.revisions[0]))
        return [
            revision
            for part in histories
            for revision in part.revisions[1:]
            if revision != part.fork
            and any(counts(path) and not is_test_or_doc(path) for path in part.changed[revision.hash])
        ]


def _revised(attempt: _Attempt, **changes: Any) -> _Attempt:
    """With changes to its findings."""
    return replace(attempt, findings=replace(attempt.findings, **changes))


def _with_ran(attempt: _Attempt, sentence: str) -> _Attempt:
    """With one more sentence about what ran."""
    notes = attempt.findings.commits
    assert notes
    return _revised(attempt, commits=replace(notes, ran=f"{notes.ran}\n{sentence}"))


def _merged(parts: Sequence[BisectAnswer]) -> BisectAnswer:
    """Several searches as one answer."""
    probes = []
    offset = 0
    for part in parts:
        probes += [replace(probe, position=offset + probe.position) for probe in part.probes]
        offset = 1 + max((probe.position for probe in probes), default=0)
    boundaries = [boundary for part in parts for boundary in part.boundaries]
    notes = [part.commits for part in parts if part.commits]
    return BisectAnswer(
        package=parts[0].package,
        subject=max(part.subject for part in parts),
        probes=probes,
        boundaries=boundaries,
        note="\n".join(dict.fromkeys(part.note for part in parts if part.note)),
        verdict=Verdict.FOUND if boundaries else max(parts, key=lambda part: part.exit_status).verdict,
        seconds=sum(part.seconds for part in parts),
        commits=CommitNotes(
            ran="\n".join(dict.fromkeys(note.ran for note in notes if note.ran)),
            candidates=[revision for note in notes for revision in note.candidates],
            addresses=max((note.addresses for note in notes), default=("", "")),
            set_aside=[other for note in notes for other in note.set_aside],
        ),
    )
