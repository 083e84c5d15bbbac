"""A model that is given by its name on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from mlcompat.adapters.formats import recognition
from mlcompat.adapters.formats.base import HubCommit, StoredModel, is_relevant, some
from mlcompat.adapters.formats.hub_libraries import ADAPTER_WEIGHTS
from mlcompat.adapters.formats.onnx_files import OnnxModel
from mlcompat.adapters.formats.pretrained_files import BULKY, Pretrained, first_weight_files
from mlcompat.model.outcome import Kind
from mlcompat.model.targets import Target
from mlcompat.questions.check.equipment import packages_of
from mlcompat.questions.check.findings import Finding
from mlcompat.questions.check.hub_cache import COMMIT, CachedRepository, Listing, cache_root
from mlcompat.runner.runner import Runner
from mlcompat.support.errors import MlcompatError, UsageError
from mlcompat.support.secrets import without_secrets
from mlcompat.support.wording import one_line

_DOWNLOAD_SECONDS = 4 * 3600
#: A repository, perhaps one of its ONNX files, and perhaps a revision.
_NAME = re.compile(
    r"(?P<repository>(\w[\w.-]*/)?\w[\w.-]*?)(/(?P<file>(\w[\w.-]*/)*\w[\w.-]*\.onnx))?"
    r"(@(?P<revision>(\w[\w.+=-]*/)*\w[\w.+=-]*))?",
    re.ASCII,
)
#: The subfolders that belong to a model: its chat templates, and sentence-transformers' modules.
_OWN_FOLDER = re.compile(r"(additional_chat_templates|\d+_\w+)/")
_LIBRARIES = {"transformers", "peft", "sentence-transformers", "timm"}
_OFFLINE = "offline mode is on"
#: By repository and revision, the commit that a command uses, however often it opens the model.
_pinned: WeakKeyDictionary[Runner, dict[tuple[str, str], _Pin]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Pin:
    listing: Listing
    #: Why the cache stands in for the Hub. Empty where the Hub answered.
    outage: str = ""


class _Outage(Exception):
    """The Hub gave no answer. A "no" is an answer."""


def is_name(text: str, targets: Sequence[Target]) -> bool:
    """A mistyped path is not sent to the Hub where anything shows that it is a path."""
    found = _NAME.fullmatch(text)
    if not found or recognition.exists(Path(text)):
        return False
    repository = found["repository"]
    looks_like_file = Path(repository).suffix.lower() in (*recognition.BY_SUFFIX, ".pdmodel", ".json")
    if looks_like_file or os.path.isdir(os.path.dirname(repository)):
        return False
    if "/" not in repository:
        return bool(targets) and not found["file"] and all(t.version_of("transformers") for t in targets)
    readers = {*_LIBRARIES, *OnnxModel.readers}
    return text.startswith("timm/") or all(readers & packages_of(target) for target in targets)


def fetch(text: str, runner: Runner, targets: Sequence[Target]) -> StoredModel:
    """All its files are of one commit, and so are those of any later call with this runner."""
    found = _NAME.fullmatch(text)
    assert found
    name, revision = found["repository"], found["revision"] or "main"
    if revision.endswith(".onnx"):
        raise UsageError(
            f"The revision comes last. Write {text} like {name}/{recognition.HUB_ONNX}@REVISION."
        )
    repository = _Repository(name, revision, found["file"], runner, targets)
    pins = _pinned.setdefault(runner, {})
    if pin := pins.get((name, revision)):
        try:
            return repository.model(pin)
        except _Outage as outage:
            raise repository.not_cached(str(outage), pin.listing) from outage
    runner.say(f"{text} is no local path; looking for it on the Hugging Face Hub")
    try:
        pin = _Pin(repository.resolve())
        model = repository.model(pin)
        repository.cached.remember(revision, pin.listing)
    except _Outage as outage:
        pin, model = repository.from_cache(str(outage))
        if pin.outage != _OFFLINE:
            runner.environments.warn(f"the cached copy of {name} is used, because {pin.outage}")
    runner.say(f"{name}@{revision} is commit {pin.listing.commit}")
    pins[name, revision] = pin
    return model


def doubts(commits: Sequence[HubCommit], *, has_targets: bool) -> list[Finding]:
    """A model loads without its tokenizer, so only the Hub's list can show that a copy is whole."""
    return [
        Finding(
            "blocked" if has_targets else "note",
            "files",
            "the cached copy may lack some of the model's files",
            (f"Another program downloaded {commit.repository}. Check it once while the Hub can be reached.",),
        )
        for commit in commits
        if not commit.listed
    ]


class _Repository:
    """One revision of a repository, and the model in it that the targets can read."""

    def __init__(
        self, name: str, revision: str, file: str | None, runner: Runner, targets: Sequence[Target]
    ) -> None:
        self.name, self._revision, self._file = name, revision, file
        self._runner, self._targets = runner, targets
        self.cached = CachedRepository(name)

    def resolve(self) -> Listing:
        commit, names = self._ask("resolve", self._revision)
        if not COMMIT.fullmatch(str(commit)):
            raise _Outage("the Hub's answer names no commit")
        return Listing(commit, tuple(names))

    def model(self, pin: _Pin) -> StoredModel:
        """Raises _Outage where one of its files is not cached, and cannot be downloaded."""
        listing, packages = pin.listing, packages_of(self._targets[0]) if self._targets else set()
        if self._file or _stands_for_onnx(listing.names, packages):
            model = _fetch_onnx(self, pin, self._file)
        else:
            model = _fetch_folder(self, pin)
        model.hub = HubCommit(self.name, self._revision, listing.commit, pin.outage or None, listing.is_whole)
        return model

    def from_cache(self, outage: str) -> tuple[_Pin, StoredModel]:
        """The last commit of which the cache has all that the model needs."""
        listings = self.cached.listings(self._revision)
        for listing in listings:
            pin = _Pin(listing, outage)
            try:
                return pin, self.model(pin)
            except _Outage:
                pass
            except UsageError:
                # What a part of a repository lacks says nothing about the user's arguments.
                if listing.is_whole:
                    raise
        raise self.not_cached(outage, listings[0] if listings else None)

    def not_cached(self, outage: str, listing: Listing | None) -> MlcompatError:
        if listing:
            state = f"Only a part of {self.name} at commit {listing.commit} is"
        else:
            state = f"{self.name} is no local path, and its revision {self._revision} is not"
        return MlcompatError(
            f"{state} in {cache_root()}. It cannot be downloaded, because {outage}. "
            "Check it once while the Hub can be reached, or give a local folder."
        )

    def download(self, pin: _Pin, files: Sequence[str]) -> Path:
        """The folder that has those of these files that the commit has."""
        commit, listed = pin.listing.commit, set(pin.listing.names)
        folder = self.cached.snapshot(commit)
        missing = [name for name in files if name in listed and not os.path.isfile(folder / name)]
        if missing and pin.outage:
            raise _Outage(pin.outage)
        if missing:
            self._ask("download", commit, missing, str(cache_root()))
        if not all(os.path.isfile(folder / name) for name in missing):
            raise MlcompatError(f"The Hub did not give commit {commit} of {self.name}. Give a local folder.")
        return folder

    def _ask(self, function: str, *arguments: Any) -> Any:
        if self._is_offline():
            raise _Outage(_OFFLINE)
        outcome = self._runner.call(
            self._client(),
            "mlcompat.adapters.stored.hub",
            function,
            [self.name, *arguments],
            # A new interpreter imports the client alone, and no framework.
            fresh=True,
            timeout=_DOWNLOAD_SECONDS,
        )
        if outcome.kind == Kind.UNAVAILABLE:
            raise _no_client(outcome.detail)
        if outcome.kind != Kind.PASS:
            reason = (outcome.signature or outcome.detail).rstrip(".")
            raise MlcompatError(
                f"{self.name} is no local path, and could not be downloaded: {reason}. Give a local folder."
            )
        if "value" in outcome.value:
            return outcome.value["value"]
        raise self._failure(outcome.value["error"], outcome.value["status"])

    def _is_offline(self) -> bool:
        variable = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE", "")
        return self._runner.settings.offline or variable.upper() in ("1", "ON", "YES", "TRUE")

    def _client(self) -> Target:
        # transformers brings the client with it.
        with_client = (t for t in self._targets if packages_of(t) & {"transformers", "huggingface-hub"})
        try:
            return next(with_client, None) or self._runner.environments.target("huggingface-hub==latest")
        except MlcompatError as error:
            # Where the network is down, so is the package index.
            raise _no_client(str(error)) from error

    def _failure(self, error: str, status: int | None) -> Exception:
        is_refusal = status is not None and 400 <= status < 500 and status not in (408, 429)
        reason = f"HTTP {status}" if status else error
        if not is_refusal and error != "HFValidationError":
            return _Outage(f"the Hub did not answer ({reason})")
        if error == "RevisionNotFoundError":
            return UsageError(
                f"{self.name} has no revision {self._revision}. Give a branch, a tag or a commit."
            )
        asked = self.name if self._revision == "main" else f"{self.name}@{self._revision}"
        return UsageError(
            f"There is no {asked} here, and the Hub does not give it ({reason}). "
            "Check the name; for a private or gated model, set HF_TOKEN."
        )


def _no_client(reason: str) -> _Outage:
    first_line = one_line(without_secrets(reason).partition("\n")[0]).rstrip(".:")
    return _Outage(f"the Hub's client could not be installed ({first_line})")


def _stands_for_onnx(names: Sequence[str], packages: set[str]) -> bool:
    if packages.isdisjoint(OnnxModel.readers):
        return False
    if packages.isdisjoint(_LIBRARIES):
        return True
    # A lock may have readers for both forms.
    return any(name.endswith(".onnx") for name in names) and not first_weight_files(names)


def _fetch_onnx(repository: _Repository, pin: _Pin, chosen: str | None) -> StoredModel:
    names = pin.listing.names
    models = [name for name in names if name.endswith(".onnx")]
    if not models:
        raise UsageError(f"{repository.name} has no ONNX file. Give targets such as transformers==latest.")
    usual = [name for name in (recognition.HUB_ONNX, "model.onnx") if name in models]
    candidates = [chosen] if chosen else usual[:1] or models
    if len(candidates) > 1 or candidates[0] not in models:
        raise UsageError(
            f"{repository.name} has these ONNX files: {', '.join(some(models))}. "
            f"Name one, as in {repository.name}/{models[0]}."
        )
    file = candidates[0]
    path = repository.download(pin, [file]) / file
    model = recognition.identify(path)
    own = [str(Path(file).parent / name) for name in model.files]
    repository.download(pin, own)
    if not chosen:
        model.other_forms = tuple(name for name in names if name not in own and is_relevant(name))
    return model


def _fetch_folder(repository: _Repository, pin: _Pin) -> StoredModel:
    names = pin.listing.names
    listed = set(names)
    own = [name for name in names if "/" not in name or _OWN_FOLDER.match(name)]
    wanted = [name for name in own if not BULKY.fullmatch(name)]
    # The indexes among those tell the shards' names.
    folder = repository.download(pin, wanted)
    weights = [name for files in Pretrained(folder).weight_sets_among(listed).values() for name in files]
    weights += [name for name in ADAPTER_WEIGHTS if name in listed][:1]
    weights += [name for name in own if "/" in name and BULKY.fullmatch(name)]
    repository.download(pin, weights)
    model = recognition.identify(folder)
    model.set_aside(listed - {*wanted, *weights})
    return model
