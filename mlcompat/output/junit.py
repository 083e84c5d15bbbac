"""JUnit XML for `mlcompat test`, named and shaped like that of the built-in suites."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from mlcompat.model.results import Result
from mlcompat.support.wording import escape_controls

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "known": "skipped"}


def junit_xml(results: Sequence[Result]) -> bytes:
    counts = Counter(_TAGS.get(result.verdict) for result in results)
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name="mlcompat",
        tests=str(len(results)),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{sum(result.seconds for result in results):.3f}",
    )
    for result in results:
        _add_case(suite, result)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _add_case(suite: Element, result: Result) -> None:
    path, _, params = result.test.partition("[")
    file, *names = path.split("::")
    *classes, function = [file.removesuffix(".py").replace("/", "."), *names]
    name = f"{function}[{params.removesuffix(']')}@{result.target}]"
    case = SubElement(
        suite,
        "testcase",
        classname=escape_controls(".".join(classes)),
        name=escape_controls(name),
        time=str(result.seconds),
    )
    properties = SubElement(case, "properties")
    for key, value in (
        ("target", result.target),
        ("outcome", result.outcome),
        ("signature", result.signature),
    ):
        SubElement(properties, "property", name=key, value=escape_controls(value or ""))
    if result.verdict in _TAGS:
        state = SubElement(
            case, _TAGS[result.verdict], message=escape_controls(result.signature or result.message)
        )
        state.text = escape_controls(result.message)
        if state.tag == "skipped":
            state.set("type", "pytest.xfail" if result.verdict == "known" else "pytest.skip")
