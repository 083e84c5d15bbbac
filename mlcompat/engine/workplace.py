"""A copy of the user's folders, so that each run starts from the same files and spoils none.

What is not copied is linked. worker/startup/mlcompat_guard.py stops Python from writing through those links,
and `LinkWatch` sees what another program wrote. Either way, the run is not judged.
"""

from __future__ import annotations

import contextlib
import copy
import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mlcompat.engine.copy_plan import CopyPlan, folders_above
from mlcompat.engine.link_watch import LinkWatch, file_stamp
from mlcompat.engine.mentions import mentioned_in_words
from mlcompat.envs.environment import PYTEST_STATE, STARTUP
from mlcompat.model.targets import Target
from mlcompat.runner.runner import Runner, Variables
from mlcompat.support.errors import MlcompatError
from mlcompat.support.run_folder import remove_tree
from mlcompat.support.stamps import MAX_FILES
from mlcompat.support.wording import counted

#: They say where programs are, or where mlcompat itself works.
_NOT_REDIRECTED = re.compile(r"PATH|HOME|TMPDIR|VIRTUAL_ENV|CONDA_.*|LD_.*|MLCOMPAT_.*|_")
_BYTECODE = "/__pycache__"
#: The mode of a file, and what shows a change to it.
_Facts = tuple[int, ...]


class Workplace:
    """Each original lies in the copy under its whole path, and links stand for all that is around it."""

    top: Path
    _watch: LinkWatch
    #: Why no further run can start from the same files, once that is so.
    _spoilt: str

    def __init__(
        self,
        originals: Sequence[Path],
        runner: Runner,
        hidden: Sequence[Path] = (),
        *,
        words: Iterable[str] = (),
        copies: int = 1,
    ) -> None:
        """The copy lacks the files and folders `hidden`, and has what a command's `words` name.

        It leaves room for `copies` of its size. From now on, the user's code is installed from it.
        """
        others = set(originals)
        self.originals = sorted(path for path in others if not others.intersection(path.parents))
        #: mlcompat's own folders.
        self.left_out = (runner.settings.cache, runner.folder)
        self._runner, self._hidden = runner, hidden
        room = shutil.disk_usage(runner.folder).free // (2 * copies)
        values = [value for name, value in os.environ.items() if name not in PYTEST_STATE]
        named = mentioned_in_words([*words, *values], map(str, {*originals, Path.cwd()}))
        self._plan = CopyPlan(self.originals, self.left_out, named, room)
        self._paths = self._plan.paths()
        if len(self._plan.files) > MAX_FILES:
            runner.say(f"copying {counted(len(self._plan.files), 'file')}, so that no run changes yours")
        self._make()
        runner.environments.layers.copy_of = self.of

    def twin(self) -> Workplace:
        """Another copy of the same files, for a run beside this one's. Give it targets through `holding`."""
        other = copy.copy(self)
        other._make()
        return other

    def of(self, path: Path) -> Path:
        """Where an absolute path is in the copy. One that is not in it stays as it is."""
        if path.is_absolute() and not any(path.is_relative_to(own) for own in self.left_out):
            return Path(self._prefix + str(path)) if self._plan.holds(str(path)) else path
        return path

    def original_of(self, path: Path) -> Path:
        return Path("/", path.relative_to(self.top)) if path.is_relative_to(self.top) else path

    def as_typed(self, path: Path) -> Path:
        """A path of the copy, as the user would name its original."""
        return Path(os.path.relpath(self.original_of(path))) if path.is_relative_to(self.top) else path

    def with_original_paths(self, text: str) -> str:
        return text.replace(f"{self._prefix}/", "/")

    def word(self, text: str) -> str:
        """A command's argument, with the originals' paths changed to the copy's."""
        option, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        return option + equals + self._redirected(value)

    def test_name(self, name: str) -> str:
        """A test's name in the copy. Its parameters may hold paths."""
        start, bracket, parameters = name.partition("[")
        for original in map(str, self.originals) if bracket else ():
            # pytest writes other letters than ASCII as escapes.
            for spelling in {original, original.encode("unicode_escape").decode()}:
                parameters = parameters.replace(spelling, self._prefix + spelling)
        return start + bracket + parameters

    def holding(self, target: Target) -> Target:
        """The target, with the user's code taken from this copy."""
        local = target.local
        sources = tuple((self._redirected(source), left_out) for source, left_out in local.sources)
        folders = tuple(map(self.of, local.folders))
        return replace(target, local=replace(local, sources=sources, folders=folders))

    def hide(self) -> None:
        """Remove what is hidden. Call it before each run, and after the project has been read."""
        for original in self._hidden:
            copied = self.of(original)
            # Through a link, this would reach the user's own files.
            if copied != original and copied.parent.resolve() == copied.parent:
                remove_tree(copied)

    @contextlib.contextmanager
    def restored(self, on_remake: Callable[[Path], None]) -> Iterator[None]:
        """Undo what is done to the copy inside this block. Raises where the run must not be judged.

        `on_remake` is given the copy's folder if the project must be installed from it again.
        """
        if self._spoilt:
            raise MlcompatError(self._spoilt)
        self.top.with_suffix(".stopped").unlink(missing_ok=True)
        self._before = self._listing()
        self._watch.start()
        try:
            yield
        except MlcompatError:
            self._end_run(on_remake)
            raise
        self._end_run(on_remake)

    def was_written(self, file: Path) -> bool:
        """Whether this path of the copy is a file that the run in progress has made or changed."""
        try:
            status = file.lstat()
        except OSError:
            return False
        before = self._before.get(str(self.original_of(file)))
        return stat.S_ISREG(status.st_mode) and before != (status.st_mode, *file_stamp(status))

    def trouble(self, *, quickly: bool = False) -> str:
        """Why the run in progress must not be judged, or "". With `quickly`, not all is looked at."""
        if not self._spoilt and (changed := self._watch.changed(quickly=quickly)):
            self._spoilt = (
                f"Your own {os.path.relpath(changed)} changed during the run, so runs may have seen each "
                f"other's files. Check it. {self._advice(changed)}"
            )
        with contextlib.suppress(FileNotFoundError):
            path = os.fsdecode(self.top.with_suffix(".stopped").read_bytes()).partition("\0")[0]
            return (
                self._spoilt
                or f"A write to your own {os.path.relpath(path)} was stopped. {self._advice(path)}"
            )
        return self._spoilt

    def _advice(self, path: str) -> str:
        other_way = "`mlcompat test --in-place` lets tests write there."
        if path in self._plan.linked_files:
            return f"It is too large to copy: write to a new file. {other_way}"
        if self._plan.around.isdisjoint([path, *folders_above(path)]):
            return f"It is not part of the copy: write to a temporary folder. {other_way}"
        return (
            f"It is beside the project, and is copied only if a link in the project leads there. {other_way}"
        )

    def _redirected(self, value: str) -> str:
        """Also for a list of paths, and for `xml:PATH`, but not for a URL."""
        parts = [value] if any(":" in str(original) for original in self.originals) else value.split(":")
        for number, part in enumerate(parts):
            if not part.startswith("//") and Path(part) != STARTUP and self.of(Path(part)) != Path(part):
                parts[number] = self._prefix + part
        return ":".join(parts)

    def _variables(self, given: Variables) -> Variables:
        """For a process that starts in the copy. A variable such as PYTHONPATH must not lead out of it."""
        changed: dict[str, str | None] = {}
        for name, value in {**os.environ, **given}.items():
            if value and "/" in value and not _NOT_REDIRECTED.fullmatch(name):
                with contextlib.suppress(ValueError):
                    words = shlex.split(value) if name == "PYTEST_ADDOPTS" else [value]
                    if (new := list(map(self.word, words))) != words:
                        changed[name] = shlex.join(new) if name == "PYTEST_ADDOPTS" else new[0]
        # Bytecode that is kept elsewhere would pass from run to run.
        return {**given, **changed, "PYTHONPYCACHEPREFIX": None, "MLCOMPAT_COPY": self._prefix}

    def _make(self) -> None:
        plan = self._plan
        self.top = self._runner.new_folder("copy")
        self._prefix, self._spoilt = str(self.top), ""
        self._watch = LinkWatch(plan, self.top, set(map(str, self.left_out)))
        self._runner.copies[self.top] = self._variables
        #: Of each original, when it was copied.
        self._copied: dict[str, _Facts] = {}
        for path in sorted(self._paths):
            self._place(path)
        # Code that resolves a linked file's path finds itself in the user's folder.
        beside = {os.path.dirname(path) for path in plan.linked_files}
        self.top.with_suffix(".guarded").write_bytes(b"\0".join(map(os.fsencode, beside)))

    def _place(self, path: str) -> None:
        plan, place = self._plan, self._prefix + path
        if path in plan.files:
            self._copy_file(path)
        elif path in plan.folders:
            os.mkdir(place)
        elif path in plan.links:
            os.symlink(self._link_text(path), place)
        elif path in plan.git_objects:
            # git reads the user's objects, and stores new ones here.
            for name in ("info", "pack"):
                os.makedirs(f"{place}/{name}")
            Path(place, "info/alternates").write_bytes(os.fsencode(f"{path}\n"))
        elif path in plan.git_files:
            Path(place).write_bytes(os.fsencode(f"gitdir: {self._prefix}{plan.git_files[path]}\n"))
        else:
            os.symlink(path, place)

    def _link_text(self, path: str) -> str:
        """Unchanged where it can be, so that git sees no edit."""
        destination = self._plan.links[path]
        with contextlib.suppress(OSError):
            text = os.readlink(path)
            if not os.path.isabs(text) and os.path.normpath(f"{path}/../{text}") == destination:
                return text
        return self._prefix + destination

    def _copy_file(self, path: str) -> None:
        try:
            source = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            return
        try:
            status = os.fstat(source)
            # Editors and prompts run git all the time.
            if (
                self._copied.setdefault(path, file_stamp(status)) != file_stamp(status)
                and "/.git/" not in path
            ):
                self._spoilt = (
                    f"{os.path.relpath(path)} was edited while mlcompat ran, so the runs cannot start from "
                    "the same files. Run it again."
                )
            with open(
                os.open(self._prefix + path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                while data := os.read(source, min(status.st_size + 1, 1 << 20)):
                    file.write(data)
                file.flush()
                os.fchmod(file.fileno(), status.st_mode & 0o777)
                os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(source)

    def _listing(self) -> dict[str, _Facts]:
        """By the original's path."""
        found: dict[str, _Facts] = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            with contextlib.suppress(OSError), os.scandir(self._prefix + folder) as entries:
                for entry in entries:
                    path, status = f"{folder}/{entry.name}", entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        found[path] = (status.st_mode,)
                        pending.append(path)
                    elif stat.S_ISLNK(status.st_mode):
                        found[path] = (status.st_mode, status.st_ino, status.st_mtime_ns)
                    else:
                        found[path] = (status.st_mode, *file_stamp(status))
        return found

    def _end_run(self, on_remake: Callable[[Path], None]) -> None:
        trouble, before, after, plan = self.trouble(), self._before, self._listing(), self._plan
        lost = {path for path, facts in before.items() if after.get(path) != facts and _BYTECODE not in path}
        if lost:
            lost |= {top for top in plan.git_objects if any(path.startswith(f"{top}/") for path in lost)}
            lost |= {path for path in before if not lost.isdisjoint(folders_above(path))}
        # Only what the listing found is removed, so no link is followed.
        for path in sorted(after):
            is_sound = _is_sound_bytecode(path, after, before, lost) if _BYTECODE in path else path in before
            if path in lost or not is_sound:
                remove_tree(self._prefix + path)
        for path in sorted(lost.intersection(self._paths)):
            self._place(path)
        if any(self._was_built(path, before[path]) for path in lost if _BYTECODE not in path):
            on_remake(self.top)
        if trouble:
            raise MlcompatError(trouble)

    def _was_built(self, path: str, facts: _Facts) -> bool:
        """Whether installing the project wrote it, so that it cannot be copied again."""
        if path in self._copied:
            return facts[1:3] != self._copied[path][:2]
        return path not in self._paths


def _is_sound_bytecode(
    path: str, after: dict[str, _Facts], before: dict[str, _Facts], lost: set[str]
) -> bool:
    """Bytecode of a source that the run left alone stays, and saves the next run the compiling."""
    folder, _, name = path.partition(_BYTECODE)
    if not name:
        return stat.S_ISDIR(after[path][0])
    source = f"{folder}{name.partition('.')[0]}.py"
    return (
        name.endswith(".pyc") and source in before and source not in lost and stat.S_ISREG(before[source][0])
    )
