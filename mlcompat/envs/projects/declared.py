"""What a project says that it and its tests need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from glob import escape
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcompat.envs import pixi, poetry
from mlcompat.envs.markers import holds, only_on
from mlcompat.envs.projects.requirements import Wanted
from mlcompat.envs.pyproject import settings_of, tool_table
from mlcompat.envs.request import parse_requirement
from mlcompat.model.pythons import PREFERRED
from mlcompat.support.choice import Choice
from mlcompat.support.errors import UsageError, suggestion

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


def add_test_needs(wanted: Wanted, root: Path, offered: Collection[str], choice: Choice) -> Choice:
    """Add the tests' dependency groups and requirements files. Returns those, with the tests' extras."""
    groups, extras = groups_of(root), [str(canonicalize_name(name)) for name in offered]

    def files_of(name: str) -> list[Path]:
        return [
            path for pattern in _FILE_PATTERNS for path in sorted(root.glob(pattern.format(escape(name))))
        ]

    def is_group(name: str) -> bool:
        return name in groups or bool(files_of(name))

    for name in (name for name in choice.extras if name not in extras):
        raise _missing("extra", name, extras, root)
    for name in (name for name in choice.groups if not is_group(name)):
        raise _missing("dependency group", name, groups, root)
    tiers = (_TEST_NAMES, _DEVELOPMENT_NAMES)
    usual = next((names for names in tiers if any(name in extras or is_group(name) for name in names)), ())
    names = filter(is_group, dict.fromkeys([*usual, *choice.groups, *groups]))
    taken = [n for n in names if n == pixi.DEFAULT or choice.takes("group", n, by_default=n in usual)]
    for name in taken:
        for text in _expanded(groups, name, (), root, choice) if name in groups else ():
            wanted.add(text, root)
        for path in files_of(name):
            wanted.add_file(path)
    chosen = tuple(name for name in extras if choice.takes("extra", name, by_default=name in usual))
    return Choice(extras=chosen, groups=tuple(taken), no_default_groups=True)


def _missing(kind: str, name: str, offered: Collection[str], root: Path) -> UsageError:
    listed = f" It has {', '.join(offered)}." if offered else " It has none."
    return UsageError(
        f"The project in {root.name} has no {kind} {name!r}.{suggestion(name, offered) or listed}"
    )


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
    """Dependency groups, with the older forms of uv and Poetry, and pixi's features."""
    settings = settings_of(root)
    groups = {str(canonicalize_name(n)): list(g) for n, g in settings.get("dependency-groups", {}).items()}
    tools = settings.get("tool", {})
    for name, table in poetry.groups_in(tools.get("poetry", {})).items():
        if name != "main":
            groups.setdefault(name, []).extend(_from_poetry(table, root))
    for name, table in pixi.dependencies_in(root).items():
        groups.setdefault(name, []).extend(_from_pixi(table, root))
    groups["dev"] += tools.get("uv", {}).get("dev-dependencies", [])
    return {name: group for name, group in groups.items() if group}


def _expanded(
    groups: dict[str, list[Any]], name: str, within: tuple[str, ...], root: Path, choice: Choice
) -> Iterator[str]:
    if name in within or name not in groups:
        raise UsageError(
            f"{root / 'pyproject.toml'}: the dependency group {name} is missing, empty or includes itself."
        )
    for entry in groups[name]:
        if not isinstance(entry, dict):
            yield entry
        elif choice.allows("group", included := canonicalize_name(entry["include-group"])):
            yield from _expanded(groups, included, (*within, name), root, choice)


def _from_pixi(table: dict[str, dict[str, Any]], root: Path) -> Iterator[str]:
    for name, entry in table.items():
        head, url = f"{name}[{','.join(entry.get('extras', []))}]", url_of(entry, root)
        bounds = entry.get("version", "*")
        yield f"{head} @ {url}" if url else f"{head}{'' if bounds == '*' else bounds}"


def _from_poetry(table: dict[str, Any], root: Path) -> Iterator[str]:
    for name, choice in poetry.choices_in(table):
        pythons = poetry.pythons_for(choice)
        if pythons and not choice.get("optional"):
            head, url = f"{name}[{','.join(choice.get('extras', []))}]", url_of(choice, root)
            # No standard specifier says "one or the other", so the resolver finds one that fits.
            bounds, *others = poetry.specifiers(choice.get("version", "*"))
            text = f"{head} @ {url}" if url else f"{head}{'' if others else bounds}"
            yield str(only_on(Requirement(text), pythons))
