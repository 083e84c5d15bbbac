"""Whatever is saved comes back bit for bit: fixed examples, then Hypothesis's mixtures of those that pass."""

from mlcompat.adapters.compare import assert_identical
from mlcompat.cases.suite import grid
from mlcompat.model.outcome import Kind, Stopped
from mlcompat.suites.conformance import described
from mlcompat.suites.conformance.checkpoints import Checkpoint, checkpoint_formats, routed
from mlcompat.suites.conformance.examples import DTYPES, EXAMPLES, NESTED, VIEWS
from mlcompat.worker.failures import Unsupported, Wrong

#: Whether each example passed, so that test_drawn need not run it again.
passed = {}


def formats(scope):
    return [format for format in checkpoint_formats(scope) if format.holds != "model"]


def examples_for(format):
    return [name for name in EXAMPLES if name not in NESTED or format.holds == "anything"]


def round_trip(harness, format, route, descriptions, views=False):
    with harness.runner.scratch() as folder:
        checkpoint = Checkpoint(harness, format, route, folder)
        checkpoint.call(checkpoint.writer, "save_described", descriptions, views)
        loaded = checkpoint.call(checkpoint.reader, "load_described", len(descriptions))
    for value, description in zip(loaded, descriptions):
        assert_identical(value, described.expected(description))


@grid(
    lambda scope: [
        variant
        for format in formats(scope)
        for name in examples_for(format)
        for variant in routed(scope, format, example=name)
    ]
)
def test_example(harness, format, example, route=""):
    key = harness.target, harness.package, format, example, route
    passed.pop(key, None)
    try:
        round_trip(harness, format, route, [EXAMPLES[example]], views=example in VIEWS)
    except (Stopped, Wrong) as failure:
        if isinstance(failure, Wrong) or failure.outcome.kind != Kind.UNAVAILABLE:
            passed[key] = False
        raise
    passed[key] = True


def passes(harness, format, example, route):
    key = harness.target, harness.package, format, example, route
    if key not in passed:
        try:
            test_example(harness, format, example, route)
        except (Stopped, Wrong):
            if key not in passed:
                raise
    return passed[key]


@grid(lambda scope: [variant for format in formats(scope) for variant in routed(scope, format, cost=1.5)])
def test_drawn(harness, format, route=""):
    from mlcompat.suites.conformance import strategies

    examples = examples_for(Checkpoint(harness, format, route).format)
    features = [name for name in examples if passes(harness, format, name, route)]
    if not set(features) & set(DTYPES):
        raise Unsupported("no dtype's example passes, so there is nothing to draw from")
    strategies.search(
        strategies.descriptions(features), lambda drawn: round_trip(harness, format, route, drawn)
    )


@grid(
    lambda scope: [
        variant for format in formats(scope) if format.shares_storage for variant in routed(scope, format)
    ]
)
def test_storage_is_still_shared(harness, format, route=""):
    checkpoint = Checkpoint(harness, format, route)
    bases, tree = EXAMPLES["overlapping"]
    checkpoint.call(checkpoint.writer, "save_described", [(bases, tree)], True)
    wanted = described.expected(([base.copy() for base in bases], tree))
    wanted["x"][...] = 0
    assert_identical(checkpoint.call(checkpoint.reader, "load_and_clear", "x"), wanted)
