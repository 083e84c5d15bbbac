"""From the entries of a user's lock to exact files, with no pin moved that need not be."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from mlcompat.envs.dating import most_of, solve_around
from mlcompat.envs.index import Index
from mlcompat.envs.listings import File, file_at
from mlcompat.envs.locks import PLATFORM, Pin
from mlcompat.envs.request import Request
from mlcompat.envs.solver import Solution, Solver, Unsolvable
from mlcompat.model.lock_file import LockEntry, LockFile
from mlcompat.model.recipes import package_name
from mlcompat.support.errors import BuildError, NotHere, UsageError

_LOOKUPS_AT_ONCE = 8
_BACKENDS_PACKAGES = ("torch", "torchvision", "torchaudio")


def index_of(file: LockFile, index: Index) -> Index:
    """The index that gives each of the lock's packages from where the lock took it."""
    sources, homes = index.sources, file.homes
    if not sources.backend_overrules_locks and any(
        entry.name in _BACKENDS_PACKAGES and (entry.hashes or entry.index is not None)
        for entry in file.entries
    ):
        sources = replace(sources, torch_backend="")
    stated = [home.name for home in homes]
    if not file.own_indexes:
        # The user's other indexes and folders may serve as mirrors, but must not hide the default one.
        default = index.using(replace(sources, first=(), pooled=(), links=(), homes=()))
        hidden = {name for name in stated if index.is_on_first(name, fresh=False)}
        try:
            there = {e.name for e in file.entries if e.name in hidden and e.version and _files(e, default)}
        except BuildError:
            there = set()
        homes = tuple(home for home in homes if home.name in there)
    return index.using(sources.with_homes(homes, instead_of=stated))


def choose_python(request: Request, candidates: Sequence[str], index: Index) -> tuple[str, list[LockEntry]]:
    """The first Python on which the lock can be installed, and the entries to install on it."""
    assert request.lock_file
    entries = [entry for entry in request.lock_file.entries if entry.pythons and not entry.source]
    if len(request.lock_file.pythons) == 1 and not any(entry.optional for entry in entries):
        # There is nothing to choose, and uv names what is missing.
        return candidates[0], [entry for entry in entries if candidates[0] in entry.pythons]
    pinned = [e for e in entries if e.version and package_name(e.name) not in request.replaced]
    with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as pool:
        files = dict(zip(pinned, pool.map(lambda entry: _files(entry, index), pinned), strict=True))

    def lacking(python: str) -> list[LockEntry]:
        return [
            entry for entry in pinned if python in entry.pythons and not _can_install(entry, files, python)
        ]

    def needed(python: str) -> list[LockEntry]:
        return [entry for entry in lacking(python) if not entry.optional]

    python = min(candidates, key=lambda python: len(needed(python)))
    for entry in needed(python):
        if not files[entry]:
            index.get(package_name(entry.name), entry.version)
        if not any(not file.name.endswith(".whl") for file in files[entry]):
            raise NotHere(f"{entry.name}=={entry.version} has no wheel for {PLATFORM} and Python {python}.")
    left_out = {entry for entry in lacking(python) if entry.optional}
    return python, [entry for entry in entries if python in entry.pythons and entry not in left_out]


def _files(entry: LockEntry, index: Index) -> tuple[File, ...]:
    if url := Requirement(entry.requirement).url:
        return (file_at(url),)
    published = index.find(package_name(entry.name), entry.version, cuda=entry.name.endswith("-gpu"))
    return published.files if published else ()


def _can_install(entry: LockEntry, files: dict[LockEntry, tuple[File, ...]], python: str) -> bool:
    """What was only ever published as source is built, unless only a seldom needed extra asks for it."""
    has_no_wheel = bool(files[entry]) and not any(file.name.endswith(".whl") for file in files[entry])
    return any(file.runs_on(python) for file in files[entry]) or (has_no_wheel and not entry.optional)


def solve_pinned(
    solver: Solver, request: Request, entries: Sequence[LockEntry], roots: Sequence[str]
) -> tuple[Solution, list[str]]:
    """`roots` replace entries. Also gives the packages whose pin another package's bounds rule out."""
    exact = {entry: _exact(entry, solver) for entry in entries if entry.version}
    staying = {e: text for e, text in exact.items() if package_name(e.name) not in request.replaced}
    unpinned = [
        e.requirement for e in entries if not e.version and package_name(e.name) not in request.replaced
    ]
    firm = [*unpinned, *request.requires]
    solver = replace(solver, named=list(exact.values()))
    try:
        return solver.solve([*roots, *staying.values(), *firm, *request.loose]), []
    except Unsolvable:
        forced = _in_conflict(solver, list(exact.values()))
    forced_entries = [entry for entry, text in staying.items() if text in forced]
    solver = replace(solver, overrides=[staying[entry] for entry in forced_entries])
    pins = list(staying.values())
    if roots:
        goes_up = _goes_up(request, entries)
        in_the_way = _in_the_way(solver, roots, staying, goes_up=goes_up)
        fixed = [text for entry, text in staying.items() if entry not in in_the_way]
        pins = [*fixed, *_making_room(solver, [*roots, *fixed], in_the_way, goes_up=goes_up)]
    return solve_around(solver, [*roots, *pins], firm, request.loose, ""), [e.name for e in forced_entries]


def _exact(entry: LockEntry, solver: Solver) -> str:
    requirement = Requirement(entry.requirement)
    if entry.hashes and not requirement.url and not _is_backends(entry.name, solver):
        # With `==`, a local build such as 2.6.0+cpu could be taken, and its hash is another.
        requirement.specifier = SpecifierSet(f"==={entry.version}")
    return str(requirement)


def _is_backends(name: str, solver: Solver) -> bool:
    return bool(solver.index.sources.torch_backend) and name in _BACKENDS_PACKAGES


def _in_conflict(solver: Solver, pins: list[str]) -> list[str]:
    """The pins that can only be had against some package's bounds, as after `pip freeze` or an override."""
    if solver.can_solve(pins):
        return []
    # This raises where a pin does not exist, or a package is pinned twice.
    replace(solver, overrides=pins).solve(pins)

    def hold_without_force(some: list[str]) -> bool:
        return replace(solver, overrides=[pin for pin in pins if pin not in some]).can_solve(pins)

    allowed = most_of(pins, hold_without_force)
    return [pin for pin in pins if pin not in allowed]


def _goes_up(request: Request, entries: Sequence[LockEntry]) -> bool:
    old = {package_name(entry.name): Version(entry.version) for entry in entries if entry.version}
    moves = [(old[r.package], Version(r.version)) for r in request.releases if r.package in old]
    return not any(after < before for before, after in moves)


def _bound(entry: LockEntry, *, goes_up: bool) -> str:
    return f"{entry.name}{'>=' if goes_up else '<='}{Version(entry.version).public}"


def _in_the_way(
    solver: Solver, roots: Sequence[str], pins: dict[LockEntry, str], *, goes_up: bool
) -> dict[LockEntry, str]:
    """The pins that may have to move: those that uv names, or else all. To free hundreds takes minutes."""
    solver, named = replace(solver, prereleases=()), set[LockEntry]()
    while True:
        try:
            solver.solve([*roots, *(_bound(e, goes_up=goes_up) if e in named else pins[e] for e in pins)])
        except Unsolvable as error:
            if more := {entry for entry in pins if entry.name in error.packages} - named:
                named |= more
                continue
            return pins
        return {entry: text for entry, text in pins.items() if entry in named}


def _making_room(
    solver: Solver, roots: Sequence[str], pins: dict[LockEntry, str], *, goes_up: bool
) -> list[str]:
    """The pins, with those that rule the roots out moved to the nearest release that does not."""
    names = [entry.name for entry in pins]
    # This raises where no release of some package goes with the roots.
    free = solver.solve([*roots, *names])
    # No pin stays at the price of a pre-release.
    solver = replace(solver, prereleases=[p.name for p in free.pins if Version(p.version).is_prerelease])
    # Otherwise a first release that declared no needs would always seem to fit.
    bounds = [_bound(entry, goes_up=goes_up) for entry in pins]
    wanted = [*roots, *names, *most_of(bounds, lambda some: solver.can_solve([*roots, *names, *some]))]
    kept = most_of(list(pins.values()), lambda some: solver.can_solve([*wanted, *some]))
    moved = [entry.name for entry, text in pins.items() if text not in kept]
    goes_up = goes_up and all(bound in wanted for bound in bounds)
    nearest = replace(solver, lowest=goes_up).solve([*wanted, *kept])
    return [*kept, *(str(pin) for pin in nearest.pins if pin.name in moved)]


def with_hashes(pin: Pin, entries: Sequence[LockEntry], solver: Solver) -> Pin:
    """The pin with only the files that the user's lock allows."""
    same = [entry for entry in entries if (entry.name, entry.version) == (pin.name, pin.version)]
    allowed = {value for entry in same for value in entry.hashes}
    if not allowed or _is_backends(pin.name, solver):
        return pin
    if common := allowed.intersection(pin.hashes):
        return replace(pin, hashes=tuple(sorted(common)))
    if pin.hashes and any(value.startswith("sha256:") for value in allowed):
        raise BuildError(
            f"No file of {pin} that your index has for this machine has a hash that the lock allows. "
            "Use the index that the lock was made with, or lock it again."
        )
    return replace(pin, hashes=tuple(sorted(allowed)))


def pythons_for(request: Request, usable: Sequence[str]) -> list[str]:
    """The lock's Pythons, best first, less those that its releases do not run on."""
    assert request.lock_file
    allowed = [python for python in request.lock_file.pythons if python in usable]
    if not allowed:
        raise UsageError(
            f"The lock is for Python {', '.join(request.lock_file.pythons)}, "
            f"but its releases need {', '.join(usable)} here. Lock it again for one of those."
        )
    return allowed
