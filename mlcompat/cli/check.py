"""`mlcompat check PATH... --from T --to T`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from mlcompat.support.errors import UsageError
from mlcompat.support.flags import StoreOnce, add_install_flags, add_with_flag, positive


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


def _targets(options: argparse.Namespace) -> list[str]:
    targets = [spec for spec in (options.old, options.new) if spec is not None]
    if len(targets) == 1 and options.against:
        return targets * 2
    if len(targets) == 1:
        raise UsageError("Give both --from and --to, or neither to look at the files alone.")
    return targets


def main(options: argparse.Namespace) -> int:
    from mlcompat.output.places import CHECK_MARKDOWN, CHECK_PAGE, check_outputs, named_output
    from mlcompat.questions.check import fleet_render, render
    from mlcompat.questions.check.fleet import Fleet, run_fleet
    from mlcompat.questions.check.run import Check, run_check
    from mlcompat.support.settings import load_settings

    for flag in ("loader", "against", "base"):
        if getattr(options, flag) == "":
            raise UsageError(f"--{flag} is empty. Give it a value, or leave it out.")
    html = named_output("--html", options.html, CHECK_PAGE)
    summary = named_output("--markdown", options.markdown, CHECK_MARKDOWN)
    read = [*options.paths, options.against, options.inputs, options.text, options.accept]
    check_outputs([html, summary], filter(None, [*read, *options.image, *options.audio]))
    check = Check(
        options.paths[0],
        _targets(options),
        inputs=options.inputs,
        text=options.text,
        extras=options.extras,
        trust=options.trust,
        bisect=options.bisect,
        loader=options.loader or "",
        against=options.against or "",
        base=options.base or "",
        images=options.image,
        audio=options.audio,
        accept=options.accept,
        atol=options.atol,
        rtol=options.rtol,
        device=options.device or "cpu",
    )
    settings = load_settings(options)
    if options.recursive or len(options.paths) > 1:
        fleet = run_fleet(check, options.paths, settings, recursive=options.recursive)
        print(json.dumps(fleet.as_json(), indent=2) if options.json else fleet_render.as_text(fleet))
    else:
        report = run_check(check, settings)
        fleet = Fleet([report])
        print(json.dumps(report.as_json(), indent=2) if options.json else render.as_text(report))
    if html:
        html.write([fleet_render.as_html(fleet).encode()])
    if summary:
        summary.write([fleet_render.as_markdown(fleet).encode()])
    return fleet.exit_status
