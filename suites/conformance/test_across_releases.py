"""Writer x reader. The stored writers are both older and newer than most readers, and are never installed."""

from mlcompat.adapters.models.specs import BATCHES
from mlcompat.adapters.remote import Remote
from mlcompat.cases.suite import Variant, grid
from mlcompat.golden.store import stored_models
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.suites.conformance.exports import check_outputs, check_weights, export, formats_of, goldens


def live_writers(scope, stored):
    """Targets that were named together write for each other, unless their files are stored."""
    if scope.profile or len(scope.peers) < 2:
        return []
    others = [peer for peer in scope.peers if peer.version_of(scope.package) != scope.version]
    return [peer for peer in others if peer.portable(scope.package) not in stored]


def writers(scope, format, model):
    if format.read_only:
        return goldens().writers(None, format.name, model)
    if format.exchange:
        # The packages that run it have these tests.
        return []
    stored = goldens().writers(scope.package, format.reads or format.name, model)
    live = live_writers(scope, {writer for writer, _ in goldens().files})
    # test_formats has a release reading its own files.
    others = [writer for writer in stored if writer != f"{scope.package}=={scope.version}"]
    return [*others, *(peer.needing(format.tools) for peer in live)]


def pairs(scope):
    for format in formats_of(scope):
        cost = 4 if format.fresh else 0.3
        for model in stored_models(format):
            for writer in writers(scope, format, model):
                yield Variant({"format": format.name, "model": model}, format.tools, writer, cost)


@grid(pairs)
def test_read(harness, format, model):
    reader = Remote(harness, format)
    if isinstance(harness.writer, str):
        goldens().unpack(harness.writer, reader.format.reads or format, model, harness.folder)
    else:
        try:
            export(harness, format, model, harness.writer, "cpu")
        except Stopped as stopped:
            if stopped.outcome.failed:
                # test_formats holds that against the writer. The reader has been asked nothing.
                reason = f"the writer {harness.writer} cannot write it: {stopped}"
                raise Stopped(Outcome(Kind.UNAVAILABLE, detail=reason, absent=True)) from stopped
            raise
    if reader.format.checkpoint:
        check_weights(reader, model)
    # test_formats has the other batch size, but not for a format that the release cannot write.
    check_outputs(reader, model, BATCHES if reader.format.read_only else BATCHES[-1:])
