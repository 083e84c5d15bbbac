"""Bisect the regressions in results files, and print the answers as Markdown.

python .github/bisect_failures.py RESULTS...

Run it in the checkout that gave the results, since it holds them against the records there.
"""

from __future__ import annotations

import shlex
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from mlcompat.cases.catalogue import Case, all_cases
from mlcompat.cases.expectation import PASS, claims, expect, reports_on
from mlcompat.cases.profiles import load_profile
from mlcompat.cases.record import COLLECTION
from mlcompat.model.labels import versions_in
from mlcompat.model.outcome import FAILURES
from mlcompat.model.results import Result, read_results
from mlcompat.output.markdown import escaped
from mlcompat.output.report.merge import results_files
from mlcompat.support.errors import MlcompatError
from mlcompat.support.progress import say
from mlcompat.support.settings import load_settings

#: Each search builds several environments.
MOST = 8


@dataclass(frozen=True)
class Search:
    """A failure, and the releases between which it began."""

    result: Result
    #: The case and its test, as `mlcompat bisect` names them.
    subject: str
    start: Version
    end: Version

    @property
    def arguments(self) -> list[str]:
        arguments = [
            self.subject,
            f"--package={self.result.package}",
            f"--from={self.start}",
            f"--to={self.end}",
        ]
        if self.result.writer:
            arguments.append(f"--writer={self.result.writer}")
        if self.result.device != "cpu":
            arguments.append(f"--device={self.result.device}")
        return arguments


def searches(results: Iterable[Result], cases: Iterable[Case]) -> list[Search]:
    """One search for each case and signature, which ends at the oldest release that fails so."""
    cases_by_id = {case.id: case for case in cases}
    found = []
    for result in results:
        if result.expected or result.outcome not in FAILURES:
            continue
        case = cases_by_id.get(result.test.partition("::")[0])
        if case is None:
            say(f"warning: {result.test} is not searched, since this checkout has no such case.")
        elif search := _search_for(result, case):
            found.append(search)
    first: dict[object, Search] = {}
    for search in sorted(found, key=lambda search: (search.end, search.arguments)):
        first.setdefault((search.result.package, search.result.case, search.result.signature), search)
    return list(first.values())


def _search_for(result: Result, case: Case) -> Search | None:
    """None unless the failure is a regression that has an older release to start from."""
    test = result.test.partition("::")[2]
    version = versions_in(result.release).get(result.package)
    if version is None:
        return None
    expectation = expect(case.record, test, result.package, result.release, result.writer, result.device)
    is_recorded_to_fail = expectation.accepted != {PASS}
    is_reported = any(claims(report, version) for report in reports_on(case.record, test, result.device))
    if is_recorded_to_fail or is_reported:
        return None
    end = Version(version.public)
    start = Version(expectation.last_pass) if expectation.last_pass else _oldest_in_profile(result.package)
    if start is None or start >= end:
        return None
    subject = case.address if test == COLLECTION else f"{case.address}::{test}"
    return Search(result, subject, start, end)


def _oldest_in_profile(package: str) -> Version | None:
    versions = (target.version_of(package) for target in load_profile("full").targets)
    return min((Version(version) for version in versions if version), default=None)


def main(paths: list[str]) -> int:
    files = results_files([Path(path) for path in paths])
    results = (result for file in files for result in read_results(file, say))
    found = searches(results, all_cases(load_settings(), warn=say))
    if not found:
        print("No regression has an older release to bisect from.")
        return 0
    print("# Bisected regressions\n")
    status = 0
    for search in found[:MOST]:
        print(f"## {escaped(search.result.case)} on {escaped(search.result.release)}\n", flush=True)
        code = subprocess.call([sys.executable, "-m", "mlcompat", "bisect", *search.arguments, "--markdown"])
        # 1 is an answer too: there is no boundary in the range.
        if code not in (0, 1):
            print(f"\nThe search ended with status {code}; the job's log says why.")
            status = 3
        print()
    if len(found) > MOST:
        print(f"Not searched, past the limit of {MOST}:\n")
        for search in found[MOST:]:
            print(f"    mlcompat bisect {shlex.join(search.arguments)}")
    return status


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        sys.exit(main(sys.argv[1:]))
    except MlcompatError as error:
        say(str(error))
        sys.exit(error.exit_status)
