"""`upgrade`'s real verdict and search, on random histories and suites. `-s` shows the counts."""

import random
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

from simulated import FAIL, PASS, RUNNER, InMemory, Locks

from mlcompat.engine.subject import Subject
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.run import Run
from mlcompat.questions.upgrade.answer import UpgradeAnswer
from mlcompat.questions.upgrade.judging import Judging

SKIP = Outcome(Kind.UNSUPPORTED, detail="skipped")
HARMLESS = ("steady", "always skipped", "skipped before")
KINDS = (*HARMLESS, "flaky", "skipped", "vanishing", "always failing", "mocked")
UPGRADES = 1500


@dataclass(frozen=True)
class Check:
    """A test that uses one package. From the release `since` on, its kind may keep it from running."""

    kind: str
    package: str
    since: int
    rate: float


class RandomSuite(Subject):
    def __init__(self, checks, broken_from, chance):
        self.checks, self.broken_from, self.chance = checks, broken_from, chance

    def run(self, target, runner, only):
        releases = dict(target.pins)
        outcomes = {name: self.outcome(self.checks[name], releases) for name in only or self.checks}
        outcomes = {name: outcome for name, outcome in outcomes.items() if outcome}
        passed = [self.checks[name] for name, outcome in outcomes.items() if outcome is PASS]
        loaded = {check.package for check in passed if check.kind != "mocked"}
        return Run(outcomes, list(outcomes), modules={name: [name] for name in releases}, imported=loaded)

    def outcome(self, check, releases):
        release = releases[check.package]
        is_late = release >= check.since
        if check.kind == "vanishing" and is_late:
            return None
        if check.kind in ("always skipped", "skipped" if is_late else "skipped before"):
            return SKIP
        if check.kind == "always failing" or (check.kind == "flaky" and self.chance.random() < check.rate):
            return FAIL
        is_broken = release >= self.broken_from.get(check.package, 99) and check.kind != "mocked"
        return FAIL if is_broken else PASS


def random_upgrade(chance):
    """The answer, and the truth. The user asks about every package that the tests are meant for."""
    newest = {name: chance.randint(1, 8) for name in "abcd"[: chance.randint(1, 4)]}
    packages = [chance.choice(list(newest)) for _ in range(chance.randint(1, 6))]
    broken_from = {name: chance.randint(1, newest[name]) for name in packages if chance.random() < 0.25}
    checks = {
        f"test_{number}": Check(
            chance.choice(KINDS) if chance.random() < 0.5 else "steady",
            name,
            chance.randint(1, newest[name]),
            chance.choice([0.3, 0.5]),
        )
        for number, name in enumerate(packages)
    }
    environments = SimpleNamespace(announce=lambda targets: None)
    runner = SimpleNamespace(**vars(RUNNER), environments=environments, prefetch=lambda *_, **__: None)
    answer = UpgradeAnswer("old", "new", named=packages)
    judging = Judging(Locks(newest, ()), RandomSuite(checks, broken_from, chance), [], None, runner, answer)
    judging._probes.trials = InMemory(runner)
    judging.judge(has_arguments=False)
    return answer, checks, broken_from


def test_no_false_safe_and_seldom_a_false_blame():
    chance, counts = random.Random(0), Counter()
    for _ in range(UPGRADES):
        answer, checks, broken_from = random_upgrade(chance)
        kinds = {check.kind for check in checks.values()}
        steady = {check.package for check in checks.values() if check.kind == "steady"}
        if broken_from or kinds & {"skipped", "vanishing", "always failing"}:
            assert answer.verdict != "safe", (checks, broken_from)
        elif kinds <= set(HARMLESS) and steady == set(answer.named):
            assert answer.verdict == "safe", checks
        if steady & broken_from.keys():
            assert answer.verdict == "breaks", (checks, broken_from)
        blamed = [pair for culprit in answer.culprits + answer.also_held for pair in culprit.releases.items()]
        is_wrong = any(str(broken_from.get(name)) != release for name, release in blamed)
        is_wrong |= answer.verdict == "breaks" and not broken_from
        counts[answer.verdict] += 1
        counts["with a flaky test"] += "flaky" in kinds
        counts["false blame"] += is_wrong
        assert "flaky" in kinds or not is_wrong, (checks, broken_from, blamed)
    print({str(name): count for name, count in counts.items()})
    assert counts["false blame"] < counts["with a flaky test"] / 100
    assert min(counts[verdict] for verdict in ("safe", "breaks", "unknown")) > UPGRADES / 10
