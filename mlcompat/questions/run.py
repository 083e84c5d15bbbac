"""`run`: pytest with the plugin, the built-in suites and the project's own cases."""

from __future__ import annotations

import os
from collections.abc import Generator

from mlcompat.support.errors import MlcompatError, Status
from mlcompat.support.secrets import without_secrets

#: pytest would take such a flag's value for a test path while it looks for its root.
_TAKE_VALUES = ("--target", "--results", "--find-links", "--index-url", "--test", "--writer")


def _joined(arguments: list[str]) -> list[str]:
    result: list[str] = []
    for argument in arguments:
        if result and result[-1] in _TAKE_VALUES:
            result[-1] += f"={argument}"
        else:
            result.append(argument)
    return result


def run_pytest(arguments: list[str], *plugins: object) -> int:
    """Gives pytest's own exit status."""
    import pytest

    class HideSecrets:
        """pytest quotes the arguments that it refuses."""

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_cmdline_parse(self) -> Generator[None, object, object]:
            try:
                return (yield)
            except pytest.UsageError as error:
                raise pytest.UsageError(*(without_secrets(str(part)) for part in error.args)) from error

    # The project's pytest settings and conftest.py are for its own tests.
    isolated = ["-p", "mlcompat.plugin", "-c", os.devnull, f"--rootdir={os.getcwd()}", "--noconftest"]
    return int(
        pytest.main([*isolated, "--mlcompat-run", *_joined(arguments)], plugins=[HideSecrets(), *plugins])
    )


def run(arguments: list[str]) -> int:
    """Gives pytest's exit status, but for wrong use that of every other command."""
    import pytest

    errors: list[BaseException | None] = []

    class NoteErrors:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_cmdline_main(self) -> Generator[None, object, object]:
            try:
                return (yield)
            except pytest.UsageError as error:
                errors.append(error.__cause__)
                raise

    status = run_pytest(arguments, NoteErrors())
    if status != pytest.ExitCode.USAGE_ERROR:
        return status
    # The plugin has no other way to end pytest, also where the index cannot be reached.
    return next((error.exit_status for error in errors if isinstance(error, MlcompatError)), Status.WRONG_USE)
