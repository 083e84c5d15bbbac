"""`mlcompat bundle`."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from mlcompat.support.flags import add_install_flags
from mlcompat.support.progress import size_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    add_install_flags(parser.add_argument)


def main(options: argparse.Namespace) -> int:
    from mlcompat.envs.manager import Environments
    from mlcompat.questions.bundle.writing import write_bundle
    from mlcompat.support.settings import load_settings

    size = write_bundle(options.folder.resolve(), Environments(load_settings(options)))
    script = shlex.quote(f"{options.folder.name}/run.py")
    print(f"Wrote {options.folder} ({size_text(size)}). Copy it to the other machine.")
    print(f"There, with the Python that has your framework, run: python {script}")
    return 0
