"""`upgrade` reads only some of the built-in cases, and must miss none that applies."""

from mlcompat.cases.catalogue import all_cases, cases_about
from mlcompat.model.labels import versions_in
from mlcompat.support.settings import Settings


def test_each_case_is_found_by_each_package_that_it_was_measured_on(tmp_path):
    settings, paths = Settings(cache=tmp_path, cases=tmp_path), {}
    for case in all_cases(settings):
        measured = {name for row in case.record.measured for name in versions_in(row.targets[0])}
        for name in {case.record.package} - {""} or measured:
            paths.setdefault(name, set()).add(case.path)
    assert len(paths) > 10
    for name, expected in paths.items():
        assert expected <= {case.path for case in cases_about([name], settings)}
    assert cases_about(["unknown-package"], settings) == []
