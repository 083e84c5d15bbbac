"""`report`: merge results files into a page and a Markdown summary."""

from __future__ import annotations

from pathlib import Path

from mlcompat.output.places import REPORT_MARKDOWN, REPORT_PAGE, check_outputs, named_output
from mlcompat.output.report import markdown as job_summary
from mlcompat.output.report import page
from mlcompat.output.report.content import Overview, compose
from mlcompat.output.report.merge import merge, results_files
from mlcompat.questions.asking import (
    Text,
    Texts,
    path_of,
    question,
    require_one_of,
    several,
)
from mlcompat.support.errors import UsageError


@question
def report(
    results: Texts,
    *,
    html: Text | None = None,
    markdown: Text | None = None,
    baseline: Texts = (),
    fail_on: str | None = None,
) -> Overview:
    """Merge results files, or folders of them, and write the page and the summary that are named."""
    require_one_of("--fail-on", fail_on, ["broke"])
    files, baseline_files = (results_files(list(map(Path, several(given)))) for given in (results, baseline))
    if fail_on and not baseline_files:
        raise UsageError("--fail-on broke needs earlier results to compare with. Give --baseline FILE.")
    as_page = named_output("--html", path_of(html), REPORT_PAGE)
    as_summary = named_output("--markdown", path_of(markdown), REPORT_MARKDOWN)
    for output in check_outputs([as_page, as_summary], [*files, *baseline_files]):
        # `report --html *.jsonl` would take the first results file for the page, and that may be empty.
        if output.path.suffix == ".jsonl":
            raise UsageError(
                f"{output.flag} would overwrite the results in {output.path}. Name another file."
            )
    overview = compose(
        merge(files), merge(baseline_files) if baseline_files else None, only_broke=bool(fail_on)
    )
    if as_page:
        as_page.write(page.render(overview))
    if as_summary:
        as_summary.write([job_summary.render(overview).encode()])
    return overview
