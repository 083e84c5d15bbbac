"""The baseline's steps for each loader of a model. Later steps depend on what earlier ones have shown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mlcompat.adapters.formats.base import Loader, StoredModel
from mlcompat.questions.check import feeds, samples
from mlcompat.questions.check.baseline import Baseline
from mlcompat.questions.check.findings import Finding, Item
from mlcompat.questions.check.samples import Samples
from mlcompat.questions.check.tensors import Tensor
from mlcompat.questions.check.workspace import LoadStep
from mlcompat.support.errors import UsageError

GIVE_INPUTS = "mlcompat could not guess inputs that fit. Give some with --inputs FILE.npz."


def unusable_samples(model: StoredModel, loaders: Iterable[Loader], given: Samples) -> dict[str, str]:
    """By field of `given`, why this model cannot be fed it."""
    takes = {taken for loader in loaders for taken in (loader.part, *loader.takes)}
    subject = f"{model.path} is {model.description}"
    reasons = {}
    if given.texts and "token ids" not in takes:
        reasons["texts"] = f"{subject} with no tokenizer. Leave out --text."
    if given.pictures and "processed pictures" not in takes:
        reasons["pictures"] = f"{subject} with no image processor. Leave out --image."
    if given.sounds and "processed sound" not in takes:
        reasons["sounds"] = f"{subject} with no audio processor. Leave out --audio."
    if given.inputs and not model.may_run:
        reasons["inputs"] = f"{subject}, and has no program to run. Leave out --inputs, or give --loader."
    return reasons


class Plan:
    """Takes each step on the baseline."""

    def __init__(self, baseline: Baseline, given: Samples) -> None:
        self._baseline, self._given = baseline, given
        self._equipment, self._model = baseline.workspace.equipment, baseline.workspace.model
        self._loaders = self._equipment.loaders(baseline.target)
        self._texts = given.texts
        #: The baseline's ids for the first texts.
        self._ids: Sequence[list[int]] = ()
        #: The pictures and sounds that there is a processor for.
        self._media = Samples()
        self._settings: LoadStep | None = None

    def carry_out(self) -> None:
        for loader in self._loaders:
            if loader.part == "token ids":
                self._tokenizer(loader)
            elif loader.part == "settings":
                self._settings = LoadStep(loader)
                if not self._baseline.take(self._settings):
                    return
            elif loader.part == "weights":
                self._weights(loader)
            else:
                self._processor(loader)
        if all(loader.only_runs for loader in self._loaders):
            self._note("weights were not compared", "Its loader can only run it.")
        elif self._settings and not self._model.may_run:
            self._note(
                "weights and outputs were not compared", "There is no model.safetensors or pytorch_model.bin."
            )

    def _note(self, title: str, reason: str) -> None:
        self._baseline.findings.append(Finding("note", "weights", title, (reason,)))

    def _tokenizer(self, loader: Loader) -> None:
        if not self._texts:
            known = self._baseline.ask(LoadStep(replace(loader, loading="loading the tokenizer")))
            if known is None:
                return
            # The files' too: the baseline may be the release that ignores one.
            self._texts = samples.generated_texts([*self._model.added_tokens(), *known.facts["tokens"]])
        reading = self._baseline.take(LoadStep(loader, options={"texts": self._texts}))
        if reading and not loader.owner:
            self._ids = reading.facts["ids"]

    def _processor(self, loader: Loader) -> None:
        if loader.part == "processed pictures":
            media = self._given.pictures or samples.generated_pictures()
            self._media = replace(self._media, pictures=media)
        else:
            media = self._given.sounds or samples.generated_sounds()
            self._media = replace(self._media, sounds=media)
        self._baseline.take(LoadStep(loader, options={"given": media}))

    def _weights(self, loader: Loader) -> None:
        run, facts = LoadStep(loader), {}
        if not loader.only_runs:
            load = LoadStep(loader, after=self._settings)
            reading = self._baseline.take(load)
            if reading is None:
                return
            facts = reading.facts
            if loader.builds_model:
                load = self._baseline.refine(load, {"class_name": facts["class_name"]})
            run = LoadStep(loader, options={**load.options, **self._random_weights(load)}, after=load)
        if loader.inputs is not None:
            facts = {"inputs": loader.inputs}
        if "inputs" in facts:
            advice = "" if self._given.inputs else GIVE_INPUTS
            if self._baseline.take_run(run, self._choices(loader, facts), advice):
                self._note_branches(facts)
        elif self._given.inputs and not any(other.only_runs for other in self._loaders):
            raise UsageError(
                f"{self._model.path} holds no program to run. Leave out --inputs, or give --loader."
            )

    def _note_branches(self, facts: Mapping[str, Any]) -> None:
        """Many only test a shape, and no input reaches their other branch. So this decides no verdict."""
        varied = [] if self._given.inputs else feeds.switches(facts["inputs"])
        nodes = [node for node, condition in facts.get("conditions", {}).items() if condition not in varied]
        if nodes:
            title = "of some nodes, only the branches that these inputs take were run"
            items = [Item(node, node) for node in nodes]
            self._baseline.findings.append(Finding.listing("note", "outputs", title, items))

    def _random_weights(self, load: LoadStep) -> dict[str, Any]:
        """The option that gives fixed values to what the files lack."""
        if not load.loader.builds_model:
            return {}
        first, second = (reading.groups["weights"] for reading in self._baseline.readings[load])
        tensors = {name: entry for name, entry in first.items() if isinstance(entry, Tensor)}
        return {
            "random": {name: tensor.shape for name, tensor in tensors.items() if tensor != second.get(name)}
        }

    def _choices(self, loader: Loader, facts: Mapping[str, Any]) -> Iterable[feeds.Feeds]:
        if "media" not in facts:
            return feeds.choices(facts, self._given, loosely=bool(self._equipment.own_loader))
        if "processed pictures" in loader.takes:
            own = replace(self._media, pictures=self._given.pictures or samples.generated_pictures())
            return [feeds.for_pretrained(facts, self._given, own, self._ids)]
        return [feeds.for_pretrained(facts, self._given, self._media, self._ids)]
