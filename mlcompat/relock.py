"""`python -m mlcompat.relock`: write the committed lock of each environment that the profiles need."""

from __future__ import annotations

from dataclasses import replace

from mlcompat.cases.catalogue import all_cases
from mlcompat.cases.cells import Selection, cells_of
from mlcompat.cases.profiles import load_profile
from mlcompat.envs.committed import committed_lock
from mlcompat.envs.index import Index
from mlcompat.envs.request import Request, request_for
from mlcompat.envs.resolver import Resolver
from mlcompat.envs.sources import find_sources
from mlcompat.envs.uv import Processes
from mlcompat.model.targets import Target
from mlcompat.support.errors import NotHere
from mlcompat.support.files import write_atomically
from mlcompat.support.paths import DATA
from mlcompat.support.progress import say
from mlcompat.support.settings import load_settings


def profile_requests() -> set[Request]:
    """For the CPU. CUDA runs use the same locks whole, except Paddle's, which is another distribution."""
    cases, targets = all_cases(load_settings()), set()
    for profile in map(load_profile, ("default", "full")):
        targets |= set(profile.targets)
        for cell in (c for case in cases for c in cells_of(case, Selection(profile.targets, "cpu", profile))):
            targets |= {cell.target, *([cell.writer] if isinstance(cell.writer, Target) else [])}
    return set(map(request_for, targets))


def main() -> None:
    settings = load_settings()
    # The main index alone, so that no hash of a local build gets in.
    sources = replace(find_sources(settings), first=(), pooled=(), links=(), torch_backend="")
    index = Index(sources, settings.cache / "releases")
    resolver = Resolver(index, settings, Processes(), say)
    requests = {request.file_name: request for request in profile_requests()}
    for name, request in sorted(requests.items()):
        if not committed_lock(request):
            try:
                write_atomically(DATA / "locks" / name, str(resolver.resolve(request).lock))
                say(f"locked {request}")
            except NotHere as error:
                say(str(error))
    for path in (DATA / "locks").glob("*.txt"):
        if path.name not in requests:
            path.unlink()


if __name__ == "__main__":
    main()
