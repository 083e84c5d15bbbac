"""A place to run code: a Python, and the variables that it needs."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from mlcompat.envs import standins
from mlcompat.envs.filelocks import FileLock
from mlcompat.envs.locks import Lock
from mlcompat.support.paths import PACKAGE

BOOT = PACKAGE / "worker" / "boot.py"
STANDINS = "standins"
#: On PYTHONPATH, it gives effect to MLCOMPAT_LAYER and MLCOMPAT_WATCH.
STARTUP = PACKAGE / "worker" / "startup"
#: Thread pools do not survive a fork.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
#: TF32 keeps 10 bits of each float32, which no tolerance here allows for.
NO_TF32 = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0",
    "ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION": "0",
}
#: What a running pytest says about itself. It is not true of a pytest in a target.
PYTEST_STATE = (
    "PYTEST_CURRENT_TEST",
    "PYTEST_VERSION",
    "PYTEST_XDIST_TESTRUNUID",
    "PYTEST_XDIST_WORKER",
    "PYTEST_XDIST_WORKER_COUNT",
)
#: How the user runs pytest. These apply to the user's own suite, but not to a case.
PYTEST_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_DEBUG", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS")


@dataclass(frozen=True)
class Environment:
    python: Path
    cuda: bool
    #: None for an interpreter that mlcompat did not build.
    root: Path | None = None
    lock: Lock | None = None
    #: While it is held, the environment is not evicted.
    lease: FileLock | None = None
    #: Python's, such as "3.11".
    version: str = ""
    #: The folders of the user's own code, and of that code's programs.
    layer: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()

    @property
    def held(self) -> list[int]:
        return [self.lease.descriptor] if self.lease else []

    def variables(self) -> dict[str, str]:
        values = {name: value for name, value in os.environ.items() if name not in PYTEST_STATE}
        # Without bytecode an import costs twice as much.
        values.pop("PYTHONDONTWRITEBYTECODE", None)
        values.update(PYTHONUNBUFFERED="1", PYTHONIOENCODING="utf-8", PYTHONHASHSEED="0")
        values.update(ONE_THREAD)
        # With asserts off, every check would pass.
        for name in ("PYTHONOPTIMIZE", "MLCOMPAT_LAYER", "MLCOMPAT_WATCH", "MLCOMPAT_LENT"):
            values.pop(name, None)
        if self.cuda:
            values.update(NO_TF32)
        else:
            values["CUDA_VISIBLE_DEVICES"] = ""
        _prepend(values, "PATH", [*self.programs, self.python.parent])
        if self.root:
            # With a prefix, its bytecode would lie where nothing checks it for damage.
            for name in ("PYTHONPATH", "PYTHONHOME", "PYTHONWARNINGS", "PYTHONPYCACHEPREFIX"):
                values.pop(name, None)
            values["VIRTUAL_ENV"] = str(self.root)
            # OneFlow does not look in NVIDIA's wheels by itself.
            cuda = sorted(self.root.glob("lib/python*/site-packages/nvidia/*/lib"))
            _prepend(values, "LD_LIBRARY_PATH", [self.root / STANDINS, *cuda])
            if (self.root / STANDINS / standins.DL_SYM).exists():
                # By name, because LD_PRELOAD splits a path at its spaces.
                _prepend(values, "LD_PRELOAD", [Path(standins.DL_SYM)])
        if self.layer:
            values["MLCOMPAT_LAYER"] = "\n".join(map(str, self.layer))
            _prepend(values, "PYTHONPATH", [STARTUP])
        return values

    def close(self) -> None:
        if self.lease:
            self.lease.close()

    def __enter__(self) -> Environment:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _prepend(values: dict[str, str], name: str, paths: list[Path]) -> None:
    values[name] = os.pathsep.join(filter(None, [*map(str, paths), values.get(name)]))
