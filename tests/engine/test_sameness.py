"""The one rule for "the same failure"."""

import re

import pytest

from mlcompat.engine.sameness import Sameness, Stored, family, same
from mlcompat.model.outcome import Kind, Outcome, RawFailure


def error(text, **versions):
    return Outcome(Kind.ERROR, text, versions=versions)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (error("not in 2.5.1", torch="2.5.1"), error("not in 2.6.0", torch="2.6.0"), True),
        (error("not in 2.5.1+cpu.", torch="2.5.1"), error("not in 2.6.0.", torch="2.6.0+cpu"), True),
        (error("not in 1.0", tiny="1.0"), error("not in 2.0", tiny="2.0"), True),
        # Both name one release, which one of them happens to have.
        (error("needs 2.6.0", torch="2.5.1"), error("needs 2.6.0", torch="2.6.0"), True),
        (error("needs 1.2.3", torch="2.5.1"), error("needs 1.2.4", torch="2.6.0"), False),
        # Each number is some package's version, but not the same package's.
        (error("not in 1.0", a="1.0", b="2.0"), error("not in 2.0", a="1.0", b="2.0"), False),
        (error("not in 2.5.1", torch="2.5.1"), error("not in 2.7.0a0+git1", torch=""), True),
        (error("got 2.5", torch=""), error("got 2.7", torch=""), False),
        (error("no nn.Linear, so allow nn.Linear"), error("no nn.Linear, so allow Linear"), True),
        (error("it broke"), Outcome(Kind.WRONG, "it broke"), False),
    ],
)
def test_failures(one, other, expected):
    assert same(one, other) is same(other, one) is expected


def test_what_is_printed_may_name_the_release_but_a_short_number_is_a_result():
    def printed(text, version):
        return Outcome(Kind.PASS, value=text, versions={"tiny": version})

    assert same(printed("on 1.0.0: 3", "1.0.0"), printed("on 2.0.0: 3", "2.0.0"))
    assert not same(printed("1.0", "1.0"), printed("2.0", "2.0"))


def test_states_stay_as_a_search_goes_on():
    sameness = Sameness()
    outcomes = [Outcome(Kind.PASS), error("in 1.0", a="1.0"), error("other"), error("in 3.0", a="3.0")]
    assert [sameness.state(outcome) for outcome in [*outcomes, *outcomes]] == [0, 1, 2, 1] * 2
    assert sameness.state(Outcome(Kind.UNAVAILABLE)) is sameness.state(Outcome(Kind.UNSUPPORTED)) is None


def test_with_a_pattern_only_what_it_finds_is_judged_and_by_its_family():
    sameness = Sameness(re.compile("shape"))
    states = [
        sameness.state(error(text)) for text in ("KeyError: shape", "test_a[1]: KeyError: a shape", "no")
    ]
    assert states == [family(error("KeyError")), (Kind.ERROR, "KeyError"), None]
    assert sameness.state(error("ValueError: shape")) != states[0]


def test_a_stored_failure_is_compared_under_the_rule_that_made_it():
    raw = RawFailure("error", "", "KeyError", "no '/encoder/MatMul'", ())
    now = Stored.of(Outcome(Kind.ERROR, "KeyError: no '/encoder/MatMul'", raw=raw))
    assert now.is_same(Stored("error", "KeyError: no '<path>'", rule=1))
    assert not now.is_same(Stored("error", "KeyError: no '<path>'"))


def test_a_stored_check_survives_a_renamed_variable():
    assert Stored("wrong", "assert a", "f1").is_same(Stored("wrong", "assert b", "f1"))
    assert not Stored("wrong", "assert a").is_same(Stored("wrong", "assert b"))
