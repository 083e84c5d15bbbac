"""`mlcompat check PATH... --from T --to T`."""

from __future__ import annotations

import argparse
from pathlib import Path

from mlcompat.cli.showing import flags_of, show
from mlcompat.support.flags import StoreOnce, add_install_flags, add_with_flag, positive
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # For every flag that names no action of its own.
    parser.register("action", None, StoreOnce)
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        nargs="+",
        help="a model's file or folder, or its name on the Hugging Face Hub",
    )
    add("--from", dest="old", metavar="TARGET", help="where it works today, such as torch==2.5.1")
    add("--to", dest="new", metavar="TARGET", help="where it is going; with neither, only the files are read")
    add("--recursive", action="store_true", help="check every model in and under each folder")
    add(
        "--against", metavar="PATH", help="compare outputs with another form of the model, such as its export"
    )

    add = parser.add_argument_group("loading").add_argument
    add(
        "--loader",
        metavar="MODULE:FUNCTION",
        help="your own function that takes the path and gives the model",
    )
    add("--base", metavar="PATH", help="the base model of a PEFT adapter (default: the one that it names)")
    add("--device", choices=("cpu", "cuda"), help="where the model runs (default: cpu)")
    add("--trust", action="store_true", help="load any pickle and the model's own code; there is no sandbox")
    add("--timeout", metavar="SECONDS", type=positive, help="for each load or run (default: 120, or more)")

    add = parser.add_argument_group("inputs (default: generated)").add_argument
    add("--inputs", metavar="FILE", type=Path, help="an .npz file to run the model on")
    add("--text", metavar="FILE", type=Path, help="texts for the tokenizer, one a line")
    add("--image", metavar="FILE", type=Path, action="append", default=[], help="a picture; may be repeated")
    add("--audio", metavar="FILE", type=Path, action="append", default=[], help="a WAV file; may be repeated")

    add = parser.add_argument_group("judging and reporting").add_argument
    add("--atol", metavar="X", type=float, help="an output may be off by this much")
    add("--rtol", metavar="X", type=float, help="and by this share of its size")
    add("--accept", metavar="FILE", type=Path, help="a TOML file of differences that are accepted")
    add("--bisect", action="store_true", help="name the release that brought the first finding")
    add("--json", action="store_true", help="print the report as JSON")
    add("--html", metavar="FILE", type=Path, help="also write the report as one web page")
    add("--markdown", metavar="FILE", type=Path, help="also write the report as Markdown")

    add = parser.add_argument_group("installing").add_argument
    add_with_flag(add)
    add_install_flags(add)


def main(options: argparse.Namespace) -> int:
    from mlcompat.questions.check.question import check

    return show(check(**flags_of(options), progress=say), options)
