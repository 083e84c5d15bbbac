"""The search, over random histories."""

import math

from hypothesis import given
from hypothesis import strategies as st

from mlcompat.engine.line import Line


@st.composite
def histories(draw):
    """One boundary between the ends, with some releases untestable or failing differently."""
    count = draw(st.integers(2, 70))
    flip = draw(st.integers(1, count - 1))
    old, new = draw(st.permutations(["pass", "bug"]))
    history = [old] * flip + [new] * (count - flip)
    for position in draw(st.sets(st.integers(0, count - 1))) - {0, count - 1}:
        history[position] = draw(st.sampled_from([None, "other", history[position]]))
    return history, flip, draw(st.sets(st.integers(0, count - 1)))


def run(history, cheap=(), seen=None, **options):
    line = Line(len(history), dict(seen or {}), **options)

    def probe(position):
        assert position not in line.seen
        return history[position]

    line.walk(probe, cheap)
    return line


@given(histories())
def test_the_answer_is_the_narrowest_range_that_holds_the_boundary(case):
    history, flip, cheap = case
    (gap,) = run(history, cheap).boundaries()
    assert gap.before < flip <= gap.after
    assert (history[gap.before], history[gap.after]) == (history[0], history[-1])
    assert all(state in (None, "other") for state in history[gap.before + 1 : gap.after])


@given(histories())
def test_the_probes_are_logarithmic(case):
    history, _, cheap = case
    judged = [state for state in run(history, cheap).seen.values() if state in ("pass", "bug")]
    assert len(judged) <= math.ceil(math.log2(len(history))) + 2


@given(histories(), st.integers(0, 9))
def test_an_interrupted_search_goes_on_where_it_stopped(case, done):
    history, _, cheap = case
    whole = run(history, cheap).seen
    assert list(run(history, cheap, dict(list(whole.items())[:done])).seen) == list(whole)


@given(st.lists(st.sampled_from(["pass", "bug", "other", None]), min_size=2, max_size=40), st.booleans())
def test_any_history_gives_only_true_changes(history, any_change):
    line = run(history, any_change=any_change)
    judged = line.judged()
    for gap in line.boundaries():
        assert history[gap.before] != history[gap.after]
        assert all(judged[position] is None for position in range(gap.before + 1, gap.after))


def test_a_built_environment_is_preferred_only_where_that_is_free():
    ends = {0: "pass", 10: "bug"}
    assert Line(11, ends).next_probe(cheap={3}) == 3
    assert Line(11, ends).next_probe(cheap={1}) == 5
