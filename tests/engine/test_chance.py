"""How often the real searches blame something for a test that fails at random. `-s` shows the counts."""

import itertools
import math
import random

import pytest
from simulated import FAIL, PASS, RUNNER, InMemory, Locks, bisect, upgrade

from mlcompat.engine.chance import repeats
from mlcompat.model.outcome import Kind, Outcome

SEARCHES = 1000
rates = pytest.mark.parametrize("rate", [0.3, 0.5])


def flaky(rate):
    chance = random.Random(0)
    return lambda releases: chance.random() < rate


def assert_rare(blames, searches=SEARCHES):
    count = sum(bool(blames()) for _ in range(searches))
    print(f" {count} of {searches} searches")
    assert count < searches / 100


@rates
@pytest.mark.parametrize(("count", "every"), [(2, False), (12, False), (4, True)])
def test_bisect_seldom_names_a_release(rate, count, every):
    test = flaky(rate)
    assert_rare(lambda: bisect(count, test, every=every)[0].boundaries)


@rates
@pytest.mark.parametrize("newest", [{"a": 1}, dict.fromkeys("abcd", 6)])
def test_upgrade_seldom_says_breaks(rate, newest):
    tests = {"flaky": flaky(rate)}
    assert_rare(lambda: upgrade(newest, tests).verdict == "breaks")


@rates
def test_nor_where_no_mixture_can_be_judged(rate):
    test, unjudged = flaky(rate), Outcome(Kind.UNAVAILABLE)
    tests = {"flaky": lambda n: test(n) if n["a"] == n["b"] else unjudged}
    assert_rare(lambda: upgrade({"a": 1, "b": 1}, tests).verdict == "breaks")


@rates
def test_many_flaky_tests_are_no_more_chances(rate):
    tests = dict.fromkeys(map(str, range(16)), flaky(rate))
    assert_rare(lambda: upgrade({"a": 1}, tests).verdict == "breaks", searches=500)


def test_nor_are_many_searches_of_one_bisect():
    test = flaky(0.5)

    def blames():
        trials = InMemory(RUNNER)
        return any(bisect(2, test, trials)[0].boundaries for _ in range(10))

    assert_rare(blames, searches=500)


@rates
def test_a_flaky_test_neither_shares_nor_hides_a_real_culprit(rate):
    tests = {"flaky": flaky(rate), "real": lambda n: n["b"] >= 3}

    def is_wrong():
        answer = upgrade(dict.fromkeys("abc", 4), tests)
        assert {"b": "3"} in [culprit.releases for culprit in answer.culprits if "real" in culprit.failures]
        blamed = [name for culprit in (*answer.culprits, *answer.also_held) for name in culprit.failures]
        return blamed != ["real"] or answer.proposal != {"a": "4", "b": "2", "c": "4"}

    assert_rare(is_wrong, searches=200)


@pytest.mark.parametrize("period", [2, 3, 4, 5])
def test_a_test_that_fails_in_a_rhythm_is_never_blamed(period):
    for beats in itertools.product([False, True], repeat=period):
        for search in (
            lambda test: bisect(2, test)[0].boundaries,
            lambda test: upgrade({"a": 1}, {"test": test}).culprits,
        ):
            rhythm = itertools.cycle(beats)
            assert not search(lambda releases, rhythm=rhythm: next(rhythm)), beats


def test_a_boundary_costs_eight_more_runs():
    assert sorted(repeats("a", "b")) == [(side, times) for side in "ab" for times in (2, 3, 4, 5)]
    answer, runs = bisect(33, lambda n: n["p"] >= 20)
    assert ([boundary.after for boundary in answer.boundaries], runs) == (["20"], math.log2(32) + 2 + 8)


def test_many_failures_of_one_culprit_share_their_repeats():
    runs = [
        upgrade({"a": 1}, dict.fromkeys(map(str, range(count)), lambda n: n["a"] > 0)).runs
        for count in (1, 20)
    ]
    assert runs == [10, 10]


def test_a_message_that_varies_is_still_one_failure():
    numbers = itertools.count()

    def test(n):
        return Outcome(Kind.ERROR, f"KeyError: k{next(numbers)}") if n["p"] else PASS

    assert [boundary.after for boundary in bisect(2, test)[0].boundaries] == ["1"]
    assert [culprit.releases for culprit in upgrade({"p": 1}, {"test": test}).culprits] == [{"p": "1"}]


def test_but_it_is_no_change_between_two_failures():
    numbers = itertools.count()
    answer, _ = bisect(2, lambda n: Outcome(Kind.ERROR, f"KeyError: k{next(numbers)}"))
    assert (answer.verdict, answer.boundaries) == ("unknown", [])


def test_nothing_is_blamed_where_the_repeats_cannot_be_judged():
    def failing_once():
        first = iter([FAIL])
        return lambda n: next(first, Outcome(Kind.UNAVAILABLE, detail="no room")) if n["p"] else PASS

    answer, _ = bisect(2, failing_once())
    assert (answer.verdict, answer.boundaries, "no room" in answer.note) == ("unknown", [], True)
    answer = upgrade({"p": 1}, {"test": failing_once()})
    assert (answer.verdict, "could not be run again" in answer.doubts[0]) == ("unknown", True)


def test_a_steady_failure_breaks_also_where_no_package_can_be_named(monkeypatch):
    monkeypatch.setattr(Locks, "why_no_culprit", lambda self, cause: "It is a dependency.")
    answer = upgrade({"a": 1}, {"test": lambda n: n["a"] > 0})
    assert (answer.verdict, list(answer.unexplained)) == ("breaks", ["test"])
