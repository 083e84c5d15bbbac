"""`mlcompat report`: merge results files into a page and a Markdown summary."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from mlcompat.support.errors import UsageError
from mlcompat.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, metavar="FILE", type=Path)
    add("results", metavar="RESULTS", nargs="+", help="files written by --results, or folders of them")
    add("--html", help="write one self-contained page")
    add("--markdown", help="write a job summary (with neither flag, it is printed)")
    add("--baseline", action="append", help="show what changed since these results; may be repeated")
    parser.add_argument(
        "--fail-on", choices=("broke",), help="exit with 1 only for what broke since --baseline"
    )
    parser.epilog = (
        "The report is written whatever it says. Exit status: 0 all is as expected; 1 something is "
        "unexpected; 2 wrong use; 3 results are missing, an environment failed, or no test ran."
    )


def main(options: argparse.Namespace) -> int:
    from mlcompat.output.places import REPORT_MARKDOWN, REPORT_PAGE, check_outputs, named_output
    from mlcompat.output.report import markdown, page
    from mlcompat.output.report.content import compose
    from mlcompat.output.report.merge import merge, results_files

    if options.fail_on and not options.baseline:
        raise UsageError("--fail-on broke needs earlier results to compare with. Give --baseline FILE.")
    files = results_files(options.results)
    baseline_files = results_files(options.baseline or [])
    html = named_output("--html", options.html, REPORT_PAGE)
    summary = named_output("--markdown", options.markdown or (None if html else "-"), REPORT_MARKDOWN)
    for output in check_outputs([html, summary], [*files, *baseline_files]):
        # `report --html *.jsonl` would take the first results file for the page, and that may be empty.
        if output.path.suffix == ".jsonl":
            raise UsageError(
                f"{output.flag} would overwrite the results in {output.path}. Name another file."
            )
    run = merge(files)
    baseline = merge(baseline_files) if baseline_files else None
    overview = compose(run, baseline, only_broke=bool(options.fail_on))
    if html:
        html.write(page.render(overview))
    if summary:
        summary.write([markdown.render(overview).encode()])
    for warning in (*overview.missing, *overview.notes):
        say(f"warning: {warning}")
    say(f"{overview.headline} ({overview.scope}).")
    return overview.exit_status
