"""The pytest plugin. Opt in with `pytest_plugins = ["mlcompat.plugin"]`."""

from __future__ import annotations

from argparse import SUPPRESS
from collections.abc import Generator

import pytest

from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.flags import PROFILES, add_install_flags
from mlcompat.support.secrets import without_secrets


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mlcompat", "mlcompat: cases on real releases")

    def flag(name: str, **options: object) -> None:
        group.addoption(f"--{name}", dest=f"mlcompat_{name}", **options)

    flag(
        "target",
        action="append",
        metavar="T",
        help="torch==2.6.0, torch==latest, current, a Python or a wheel",
    )
    flag("profile", choices=PROFILES, help="a list of releases (default: default)")
    flag("package", action="append", metavar="P", help="run only this package's tests")
    flag("device", choices=("cpu", "cuda"), help="run only this device's tests")
    flag("shard", metavar="K/N", help="run the K-th of N parts, split by target")
    flag("results", metavar="FILE", help="write the results as JSON Lines")
    flag("test", action="append", metavar="ID", help="run only this test id, or all of this function or file")
    flag("writer", metavar="T", help="run only the tests that read what this release wrote")
    flag("builtin", action="store_true", help="also run the suites that come with mlcompat")
    # Set by `mlcompat run`, as a flag so that xdist passes it on.
    group.addoption("--mlcompat-run", dest="mlcompat_standalone", action="store_true", help=SUPPRESS)
    # Set by `mlcompat matrix`, which must build nothing.
    group.addoption("--mlcompat-unprepared", dest="mlcompat_unprepared", action="store_true", help=SUPPRESS)
    # Set by a bundle: the results file to add to, and the time at which to stop.
    group.addoption("--mlcompat-resume", dest="mlcompat_resume", help=SUPPRESS)
    group.addoption(
        "--mlcompat-until", dest="mlcompat_until", type=float, default=float("inf"), help=SUPPRESS
    )
    add_install_flags(group.addoption, "mlcompat_")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    from mlcompat.plugin.collecting import Collecting
    from mlcompat.plugin.context import Context
    from mlcompat.plugin.reporting import Reporter

    if config.option.help:
        return
    try:
        context = Context(config)
        config.pluginmanager.register(context, "mlcompat-context")
        config.pluginmanager.register(Collecting(context), "mlcompat-collecting")
        if not context.is_xdist_worker:
            reporter = Reporter(context)
            config.pluginmanager.register(reporter, "mlcompat-reporter")
            reporter.open_outputs()
        context.select()
    except MlcompatError as error:
        raise pytest.UsageError(without_secrets(str(error))) from error


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """pytest refuses a path or a -k only as it collects, when the outputs are emptied already."""
    refused = False
    try:
        return (yield)
    except pytest.UsageError as error:
        # An index that cannot be reached also ends pytest in this way, but then no argument is to blame.
        refused = isinstance(error.__cause__, UsageError) or not isinstance(error.__cause__, MlcompatError)
        raise
    finally:
        if reporter := config.pluginmanager.get_plugin("mlcompat-reporter"):
            reporter.close_outputs(refused=refused)
