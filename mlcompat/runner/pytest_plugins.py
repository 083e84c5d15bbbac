"""The plugin behind a flag or a setting that pytest does not know."""

from __future__ import annotations

import re

#: By how the flags start, without their dashes.
_BY_FLAG = {
    "alluredir": "allure-pytest",
    "asyncio-": "pytest-asyncio",
    "benchmark-": "pytest-benchmark",
    "codspeed": "pytest-codspeed",
    "cov": "pytest-cov",
    "no-cov": "pytest-cov",
    "disable-socket": "pytest-socket",
    "dist": "pytest-xdist",
    "doctest-plus": "pytest-doctestplus",
    "html": "pytest-html",
    "hypothesis-": "hypothesis",
    "instafail": "pytest-instafail",
    "json-report": "pytest-json-report",
    "maxprocesses": "pytest-xdist",
    "mpl": "pytest-mpl",
    "mypy": "pytest-mypy",
    "nbmake": "nbmake",
    "nbval": "nbval",
    "numprocesses": "pytest-xdist",
    "random-order": "pytest-random-order",
    "randomly-": "pytest-randomly",
    "record-mode": "pytest-recording",
    "report-log": "pytest-reportlog",
    "reruns": "pytest-rerunfailures",
    "snapshot-": "syrupy",
    "timeout": "pytest-timeout",
    "typeguard-": "typeguard",
    "xdoctest": "xdoctest",
}


def advice_for(message: str) -> str:
    """A sentence that names the plugins which pytest's refusal points to. Empty where it points to none."""
    unknown = " ".join(re.findall(r"unrecognized arguments: (.*)", message))
    names = re.findall(r"(?<!\S)--([\w-]+)", unknown)
    names += ["numprocesses"] if re.search(r"(?<!\S)-n", unknown) else []
    names += [name.replace("_", "-") for name in re.findall(r"Unknown config option: (\w+)", message)]
    plugins = [plugin for name in names for start, plugin in _BY_FLAG.items() if _starts(name, start)]
    for listed in re.findall(r"Missing required plugins: (.*)", message):
        plugins += re.findall(r"(?:^|, )(\w[\w.-]*)", listed)
    if not plugins:
        return ""
    flags = " ".join(f"--with {plugin}" for plugin in dict.fromkeys(plugins))
    return f"That needs a plugin. Add it with {flags}, or name the extra or the group that has it."


def _starts(name: str, start: str) -> bool:
    """`--cov-report` is pytest-cov's, and `--coverage` is not."""
    return name == start or name.startswith(start if start.endswith("-") else f"{start}-")
