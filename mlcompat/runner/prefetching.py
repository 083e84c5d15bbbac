"""Build an environment in the background, before it is needed."""

from __future__ import annotations

import contextlib
import threading

from mlcompat.envs.environment import Environment
from mlcompat.envs.manager import Environments
from mlcompat.model.targets import Target
from mlcompat.support.errors import MlcompatError


class Prefetch(threading.Thread):
    """The environment is safe from eviction until this is closed."""

    def __init__(self, environments: Environments, target: Target, after: Target | None) -> None:
        """With `after`, it waits until that one is there."""
        super().__init__(daemon=True)
        self.target, self._after, self._environments = target, after, environments
        self._opened: Environment | None = None

    def run(self) -> None:
        # The test that needs it gets the same error again, and reports it.
        with contextlib.suppress(MlcompatError), contextlib.ExitStack() as held:
            if self._after:
                held.enter_context(self._environments.open_bare(self._after))
            # Installing the user's code would write into the copy that a run is using.
            self._opened = self._environments.open_bare(self.target)

    def close(self) -> None:
        self.join()
        if self._opened:
            self._opened.close()
