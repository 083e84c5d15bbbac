"""What a project says that it and its tests need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs import poetry
from mlcompat.envs.markers import holds, only_on
from mlcompat.envs.projects.requirements import Wanted
from mlcompat.envs.pyproject import settings_of, tool_table
from mlcompat.envs.request import parse_requirement
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.errors import UsageError

_TEST_NAMES = ("test", "tests", "testing")
#: Only where nothing has a test's name, since this one also holds linters and the like.
_DEVELOPMENT_NAMES = ("dev",)
_FILE_PATTERNS = (
    "requirements[-_.]{}.txt",
    "{}[-_]requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)


def with_extras(
    requirements: Iterable[str], extras: Collection[str], pythons: Collection[str] = PREFERRED
) -> Iterator[Requirement]:
    """The requirements that apply on this machine. A marker that remains names Pythons only."""
    for requirement in map(Requirement, requirements):
        if allowed := [python for python in pythons if holds(requirement.marker, python, extras)]:
            yield only_on(requirement, allowed)


def add_test_needs(wanted: Wanted, root: Path, offered: Collection[str]) -> frozenset[str]:
    """Add the tests' dependency groups and requirements files. Returns the tests' extras among `offered`."""
    groups = groups_of(root)
    for names in (_TEST_NAMES, _DEVELOPMENT_NAMES):
        extras = frozenset(names).intersection(offered)
        named_groups = [name for name in names if name in groups]
        patterns = [pattern.format(name) for name in names for pattern in _FILE_PATTERNS]
        files = [path for pattern in patterns for path in sorted(root.glob(pattern))]
        if extras or named_groups or files:
            for name in named_groups:
                for text in _expanded(groups, name, (), root):
                    wanted.add(text, root)
            for path in files:
                wanted.add_file(path)
            return extras
    return frozenset()


def unbuilt_requirements(root: Path) -> tuple[list[str], list[str]]:
    """The requirements and the extras of a project that makes no package, as its metadata would give them."""
    settings = settings_of(root)
    table = settings.get("project", {})
    poetrys = tool_table(root, "poetry").get("dependencies", {})
    texts = [*table.get("dependencies", []), *_from_poetry(poetrys, root)]
    found = [str(parse_requirement(text)) for text in texts]
    extras = table.get("optional-dependencies", {})
    for extra, listed in extras.items():
        for requirement in map(parse_requirement, listed):
            earlier = f"({requirement.marker}) and " if requirement.marker else ""
            requirement.marker = Marker(f'{earlier}extra == "{extra}"')
            found.append(str(requirement))
    return found, list(extras)


def url_of(entry: dict[str, Any], root: Path) -> str | None:
    """uv and Poetry describe a place alike."""
    if "path" in entry:
        return Path(root, entry["path"]).resolve().as_uri()
    if "git" not in entry:
        return str(entry["url"]) if "url" in entry else None
    revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
    url = f"git+{entry['git']}@{revision}" if revision else f"git+{entry['git']}"
    return f"{url}#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else url


def groups_of(root: Path) -> dict[str, list[Any]]:
    """Dependency groups, with the older forms of uv and Poetry."""
    settings = settings_of(root)
    groups = {str(canonicalize_name(n)): list(g) for n, g in settings.get("dependency-groups", {}).items()}
    tools = settings.get("tool", {})
    for name, table in poetry.groups_in(tools.get("poetry", {})).items():
        if name != "main":
            groups.setdefault(name, []).extend(_from_poetry(table, root))
    groups["dev"] += tools.get("uv", {}).get("dev-dependencies", [])
    return {name: group for name, group in groups.items() if group}


def _expanded(groups: dict[str, list[Any]], name: str, within: tuple[str, ...], root: Path) -> Iterator[str]:
    if name in within or name not in groups:
        raise UsageError(
            f"{root / 'pyproject.toml'}: the dependency group {name} is missing, empty or includes itself."
        )
    for entry in groups[name]:
        if isinstance(entry, dict):
            yield from _expanded(groups, canonicalize_name(entry["include-group"]), (*within, name), root)
        else:
            yield entry


def _from_poetry(table: dict[str, Any], root: Path) -> Iterator[str]:
    for name, choice in poetry.choices_in(table):
        pythons = poetry.pythons_for(choice)
        if pythons and not choice.get("optional"):
            head, url = f"{name}[{','.join(choice.get('extras', []))}]", url_of(choice, root)
            # No standard specifier says "one or the other", so the resolver finds one that fits.
            bounds, *others = poetry.specifiers(choice.get("version", "*"))
            text = f"{head} @ {url}" if url else f"{head}{'' if others else bounds}"
            yield str(only_on(Requirement(text), pythons))
