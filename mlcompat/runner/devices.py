"""This machine's GPU, asked without any framework."""

from __future__ import annotations

import ctypes
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from mlcompat.support.errors import UsageError

_ASK = """\
import ctypes, json
driver, number, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(256)

def ask(function, *arguments):
    if function(ctypes.byref(number), *arguments):
        raise SystemExit
    return number.value

if not driver.cuInit(0) and ask(driver.cuDeviceGetCount):
    device = ask(driver.cuDeviceGet, 0)
    driver.cuDeviceGetName(name, 256, device)
    # 75 and 76 are the two parts of the compute capability.
    found = [name.value.decode(), [ask(driver.cuDeviceGetAttribute, part, device) for part in (75, 76)]]
    found.append(ask(driver.cuDriverGetVersion))
    try:
        management = ctypes.CDLL("libnvidia-ml.so.1")
        known = not management.nvmlInit_v2() and not management.nvmlSystemGetDriverVersion(name, 256)
    except OSError:
        known = False
    print(json.dumps([*found, name.value.decode() if known else "unknown"]))
"""


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    #: The newest CUDA that the driver serves.
    cuda: tuple[int, int]
    driver: str

    @property
    def facts(self) -> dict[str, str]:
        """For results and records."""
        return {
            "gpu": "{} (sm_{}{})".format(self.name, *self.capability),
            "driver": "{} (up to CUDA {}.{})".format(self.driver, *self.cuda),
        }


@cache
def find_gpu() -> Gpu | None:
    """The first one, which is where tests run."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    # In a process of its own, because an initialised driver does not survive a fork.
    printed = subprocess.run([sys.executable, "-I", "-c", _ASK], capture_output=True).stdout
    if not printed.strip():
        return None
    name, (major, minor), cuda, driver = json.loads(printed)
    return Gpu(name, (major, minor), (cuda // 1000, cuda % 1000 // 10), driver)


def has_gpu() -> bool:
    return find_gpu() is not None


def require_gpu() -> None:
    if not has_gpu():
        raise UsageError("--device cuda needs a CUDA GPU, and no driver here reports one. Use --device cpu.")
