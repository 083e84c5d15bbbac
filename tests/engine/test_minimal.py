"""Culprits and proposals hold no package that can be let go, and keep to the project's bounds."""

import itertools
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from simulated import upgrade

seeds = st.integers(0, 10**6)


def failing(causes, families=()):
    """It fails where all of one cause have reached those releases, or where a family is out of step."""
    return lambda n: (
        any(all(n[name] >= first for name, first in cause.items()) for cause in causes)
        or any(len({n[name] for name in family}) > 1 for family in families)
    )


def named(answer):
    return [{name: int(n) for name, n in culprit.releases.items()} for culprit in answer.culprits]


def held(answer):
    return {change.package: int(change.after) for change in answer.held}


def random_names(chance, count):
    return chance.sample([f"p{number}" for number in range(20)], count)


@given(seeds, st.sampled_from([[2], [3], [2, 2], [2, 2, 2]]))
def test_packages_in_step_are_not_blamed_for_another(seed, sizes):
    chance = random.Random(seed)
    guilty, *others = names = random_names(chance, 9)
    rest, newest = iter(others), chance.randint(1, 9)
    cause = {guilty: chance.randint(1, newest)}
    families = [list(itertools.islice(rest, size)) for size in sizes]
    answer = upgrade(dict.fromkeys(names, newest), {"test": failing([cause], families)})
    assert (named(answer), answer.also_held) == ([cause], [])
    assert held(answer) == {guilty: cause[guilty] - 1}


@given(seeds, st.integers(2, 3))
def test_guilty_packages_in_step_are_held_at_their_last_good_releases(seed, size):
    chance = random.Random(seed)
    names, first = random_names(chance, 6), chance.randint(1, 12)
    family = names[:size]
    answer = upgrade(dict.fromkeys(names, 12), {"test": failing([{family[0]: first}], [family])})
    assert {pair for cause in named(answer) for pair in cause.items()} == {(name, first) for name in family}
    assert held(answer) == dict.fromkeys(family, first - 1)


def test_releases_in_step_under_other_numbers_are_not_searched():
    answer = upgrade({"a": 6, "b": 7}, {"test": lambda n: n["a"] != min(n["b"], 6) or n["a"] >= 5})
    (culprit,) = answer.culprits
    assert culprit.as_json()["not_narrowed"] == ["a", "b"]
    assert answer.proposal["a"] == answer.proposal["b"]


def test_a_release_that_only_lacks_a_newer_partner_is_not_the_first_bad_one():
    answer = upgrade({"a": 9, "b": 9}, {"test": lambda n: (n["a"] >= 2 and n["b"] < 2) or n["a"] >= 7})
    assert (named(answer), held(answer)) == ([{"a": 7}], {"a": 6})


@given(seeds)
@example(370173)
def test_a_proposal_passes_and_nothing_in_it_can_be_let_go(seed):
    chance = random.Random(seed)
    names = random_names(chance, 8)
    newest, pairs = dict.fromkeys(names, chance.randint(1, 6)), [names[:2], names[2:4]]

    def some_test():
        causes = [
            {name: chance.randint(1, newest[name]) for name in chance.sample(names, chance.randint(1, 2))}
            for _ in range(chance.randint(0, 2))
        ]
        return failing(causes, chance.sample(pairs, chance.randint(0, 2)))

    tests = {f"test_{number}": some_test() for number in range(chance.randint(1, 3))}

    def passes(back):
        return not any(test(newest | back) for test in tests.values())

    answer = upgrade(newest, tests)
    back = held(answer)
    assert passes(back), answer.why_no_proposal
    assert not answer.flaky
    for group in (*itertools.combinations(back, 1), *itertools.combinations(back, 2)):
        assert not passes({name: n for name, n in back.items() if name not in group}), group


@pytest.mark.parametrize(
    ("requires", "expected"),
    [
        (["a>=1"], {"a": 3}),
        (["a!=3,!=2"], {"a": 1}),
        (["b<5"], {"a": 3, "b": 4}),
        (["a<2"], {"a": 1}),
        # The change replaces this pin, and neither side keeps to that bound.
        (["b==0"], {"a": 3}),
        (["a>=7"], {"a": 3}),
    ],
)
def test_a_proposal_keeps_to_the_projects_bounds(requires, expected):
    answer = upgrade({"a": 6, "b": 6}, {"test": failing([{"a": 4}])}, requires=requires)
    assert (named(answer), held(answer)) == ([{"a": 4}], expected)
    assert all(any(bound in text for text in answer.warnings) for bound in requires if bound[0] == "b")


def test_there_is_no_proposal_below_the_projects_floor():
    answer = upgrade({"a": 6, "b": 6}, {"test": failing([{"a": 4}])}, requires=["a>=4"])
    assert (named(answer), answer.proposal, answer.held) == ([{"a": 4}], None, [])
    assert "pass with a 3, but the project requires a>=4" in answer.why_no_proposal


@pytest.mark.parametrize(("floor", "other"), ["ab", "ba"])
def test_of_two_that_fail_together_the_one_that_the_bounds_allow_is_held(floor, other):
    answer = upgrade({"a": 6, "b": 6}, {"test": failing([{"a": 4, "b": 4}])}, requires=[f"{floor}>=5"])
    assert held(answer) == {other: 3}
