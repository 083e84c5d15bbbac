"""Run uv, with a cache folder and settings that mlcompat owns."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mlcompat.envs.sources import Sources
from mlcompat.support.errors import BuildError
from mlcompat.support.run_folder import temporary_folder
from mlcompat.support.secrets import without_secrets
from mlcompat.support.tool_variables import tool_variables


class Processes:
    """The programs that builds run, so that any thread can stop them."""

    def __init__(self, parent: Processes | None = None) -> None:
        """Stopping `parent` stops these too."""
        self.stopping = threading.Event()
        self._parent = parent

    def check(self) -> None:
        if self._parent:
            self._parent.check()
        if self.stopping.is_set():
            raise BuildError("The build was cancelled.")

    def run(
        self,
        command: Sequence[str | Path],
        *,
        folder: Path,
        variables: dict[str, str] | None = None,
        hold: Sequence[int] = (),
        tick: Callable[[int], None] | None = None,
        timeout: int = 7200,
    ) -> str:
        """Its stdout. `hold` are locks that it inherits, so that they last even if mlcompat is killed."""
        self.check()
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=pipe,
                stderr=pipe,
                pass_fds=hold,
            )
        except OSError as error:
            raise BuildError(f"{command[0]} cannot be started: {error.strerror}") from error
        with process:
            try:
                stdout, stderr = self._wait(process, tick, timeout)
            finally:
                process.kill()
        if process.returncode:
            lines = without_secrets(stderr.decode(errors="replace")).strip().splitlines()
            lines = [line for line in lines if "missing an upload date" not in line]
            # uv's first line says what kind of failure it is, and its last ones why.
            reason = "\n".join(lines[:1] + lines[1:][-14:])
            raise BuildError(reason or f"{command[0]} ended with status {process.returncode}")
        return stdout.decode(errors="replace")

    def _wait(
        self, process: subprocess.Popen[bytes], tick: Callable[[int], None] | None, timeout: int
    ) -> tuple[bytes, bytes]:
        for second in range(1, timeout + 1):
            try:
                return process.communicate(timeout=1)
            except subprocess.TimeoutExpired:
                self.check()
                if tick:
                    tick(second)
        raise BuildError(f"It was still running after {timeout} s.")

    def uv(
        self,
        *arguments: str | Path,
        cache: Path,
        sources: Sources | None = None,
        hold: Sequence[int] = (),
        tick: Callable[[int], None] | None = None,
    ) -> str:
        """Without `sources`, uv reads the user's own settings. That is for jobs that need no index."""
        cache.mkdir(parents=True, exist_ok=True)
        variables = tool_variables()
        variables.setdefault("UV_HTTP_TIMEOUT", "180")
        command = [_program(), *arguments, f"--cache-dir={cache}", "--color=never", "--quiet"]
        if named := variables.get("UV_CONFIG_FILE"):
            variables["UV_CONFIG_FILE"] = os.path.abspath(named)
        with contextlib.ExitStack() as cleanup:
            if sources:
                variables.pop("UV_NO_CONFIG", None)
                variables |= sources.connection.uv_variables()
                variables["UV_CONFIG_FILE"] = cleanup.enter_context(_settings_file(sources))
            # From the root, so that no project's own [tool.uv] constraints apply.
            return self.run(command, folder=Path(cache.anchor), variables=variables, hold=hold, tick=tick)


@contextlib.contextmanager
def _settings_file(sources: Sources) -> Iterator[str]:
    """Only its owner can read it. Flags would show passwords to all who list the processes."""
    import tomlkit

    with temporary_folder() as folder:
        (folder / "uv.toml").write_text(tomlkit.dumps(sources.uv_settings()), "utf-8")
        yield str(folder / "uv.toml")


def _program() -> str:
    try:
        from uv import find_uv_bin

        return str(find_uv_bin())
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
    raise BuildError("uv is not installed. Run `pip install uv`, or use --target current.")
