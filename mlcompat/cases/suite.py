"""What a conformance suite is written with. Its functions run on the host and call into targets."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mlcompat.model import recipes
from mlcompat.model.outcome import Kind, Outcome, Stopped
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner
from mlcompat.support.files import digest

__all__ = ["Harness", "Scope", "Variant", "grid"]


@dataclass(frozen=True)
class Scope:
    """One release that a run covers. A grid yields the variants that apply to it, if any."""

    package: str
    version: str
    device: str
    #: The run's targets that hold this package, this one included.
    peers: Sequence[Target]
    #: The profile's name, or "" where targets were named.
    profile: str
    #: Tests were named, so costly ones may be among them.
    by_name: bool = False


@dataclass(frozen=True)
class Variant:
    """One test that a suite's function has for a release."""

    #: The function's keyword arguments. With the package, their values make the test's id.
    params: Mapping[str, str] = field(default_factory=dict)
    #: Requirements or tool names, beyond the release itself.
    extras: Sequence[str] = ()
    #: A target that writes during the run, or the release that wrote a stored file.
    writer: Target | str | None = None
    #: Rough seconds, for balancing shards.
    cost: float = 0.2


Grid = Callable[[Scope], Iterable[Variant]]


#: The parameters that say which device does what. A test's twin on the CPU has all its others.
DEVICE_PARAMS = ("route", "saved_on")


def grid(variants: Grid, *, twins: Sequence[str] = ()) -> Callable[[Any], Any]:
    """Marks `test_x(harness, **params)` with the variants that it has for a release.

    `twins` are the functions that do the same on the CPU, for one that exists only on CUDA.
    """

    def mark(function: Any) -> Any:
        function.grid, function.twins = variants, twins
        return function

    return mark


@dataclass
class Harness:
    """A suite's way into its target. A step that does not pass ends the test with that step's outcome."""

    runner: Runner
    package: str
    target: Target
    writer: Target | str | None
    device: str
    #: An empty folder, which is the working folder of each call and is masked in signatures.
    folder: Path
    output: list[str] = field(default_factory=list)

    def attempt(
        self, module: str | Path, function: str, *args: Any, target: Target | None = None, **options: Any
    ) -> Outcome:
        """Call a function in the target. `options` are those of `Runner.call`."""
        options.setdefault("folder", self.folder)
        options["preload"] = [*recipes.preload(self.package), *options.get("preload", ())]
        outcome = self.runner.call(target or self.target, module, function, args, **options)
        self.output = [*self.output[-9:], outcome.output]
        if outcome.kind == Kind.UNAVAILABLE:
            raise Stopped(outcome)
        return outcome

    def call(self, module: str | Path, function: str, *args: Any, **options: Any) -> Any:
        """As `attempt`, but returns the function's value."""
        outcome = self.attempt(module, function, *args, **options)
        if outcome.kind != Kind.PASS:
            raise Stopped(outcome)
        return outcome.value


@cache
def suite_tests(path: Path) -> dict[str, Any]:
    """The test functions of a suite's file, by name."""
    spec = importlib.util.spec_from_file_location(f"mlcompat_suite_{digest(path)}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {
        name: value for name, value in vars(module).items() if name.startswith("test") and callable(value)
    }
