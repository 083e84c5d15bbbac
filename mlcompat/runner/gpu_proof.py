"""Before a target is judged on the GPU, it must show that it can compute there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from mlcompat.adapters import registry
from mlcompat.model.outcome import Kind, Outcome
from mlcompat.model.targets import Target
from mlcompat.runner.devices import Gpu, find_gpu
from mlcompat.runner.runner import Runner, unavailable
from mlcompat.support.errors import MlcompatError

_PROOF = "mlcompat.adapters.gpu"


@dataclass(frozen=True)
class Proof:
    #: Why nothing can be judged on this GPU. It is never the release's failure.
    obstacle: Outcome | None = None
    #: The GPU, its driver, and the CUDA that the framework was built with.
    facts: dict[str, str] = field(default_factory=dict)


_proofs: WeakKeyDictionary[Runner, dict[tuple[Target, str], Proof]] = WeakKeyDictionary()


def prove_gpu(runner: Runner, target: Target, package: str = "") -> Proof:
    """For `package`, or else for each framework that the target holds. It is tried once in a run."""
    if not target.cuda:
        return Proof()
    gpu = find_gpu()
    if gpu is None:
        return Proof(
            Outcome(Kind.UNAVAILABLE, detail="It needs a CUDA GPU, and this machine has none.", absent=True)
        )
    known = _proofs.setdefault(runner, {})
    if (target, package) not in known:
        known[target, package] = _prove_all(runner, target, package, gpu)
    return known[target, package]


def _prove_all(runner: Runner, target: Target, package: str, gpu: Gpu) -> Proof:
    try:
        frameworks = _frameworks(runner, target, package)
    except MlcompatError as error:
        return Proof(unavailable(error))
    proofs = [_prove(runner, target, framework, gpu) for framework in frameworks]
    for proof in proofs:
        if proof.obstacle:
            return proof
    return proofs[0] if proofs else Proof(facts=gpu.facts)


def _frameworks(runner: Runner, target: Target, package: str) -> list[str]:
    with runner.environments.open(target) as environment:
        installed = {release.package for release in target.releases}
        installed |= set(environment.lock.versions if environment.lock else ())
    computing = [name for name in registry.modules() if name in installed and _computes_with(name) == name]
    wanted = _computes_with(package)
    return [wanted] if wanted in computing else computing


def _computes_with(package: str) -> str:
    """The package whose tensors it puts on the GPU, or "" where its adapter uses no GPU."""
    adapter = registry.adapter_for(package)
    if adapter is None or "cuda" not in adapter.DEVICES:
        return ""
    return getattr(adapter, "COMPUTES_WITH", package)


def _prove(runner: Runner, target: Target, framework: str, gpu: Gpu) -> Proof:
    address = registry.address(framework)
    computed = runner.call(target, _PROOF, "compute", [address])
    if computed.kind == Kind.PASS:
        return Proof(facts={**gpu.facts, "cuda": computed.value.get("cuda") or "unknown"})
    if computed.kind == Kind.UNAVAILABLE:
        return Proof(computed)
    # In another process, since the first may have crashed.
    build = runner.call(target, _PROOF, "build_of", [address]).value or {}
    return Proof(diagnose(f"{framework} in {target}", build, gpu, computed))


def diagnose(name: str, build: dict[str, Any], gpu: Gpu, failure: Outcome) -> Outcome:
    """`build` has `cuda`, its version or None, and `architectures`, as far as the framework tells them."""
    obstacle = Outcome(Kind.UNAVAILABLE, output=failure.output)
    built_for = re.match(r"\d+", build.get("cuda") or "")
    card = "sm_{}{}".format(*gpu.capability)
    if "cuda" in build and not build["cuda"]:
        detail = f"{name} is a build for the CPU only. Install its CUDA build, or use --device cpu."
    elif built_for and int(built_for[0]) > gpu.cuda[0]:
        detail = (
            f"{name} is built for CUDA {build['cuda']}, "
            f"and the driver {gpu.facts['driver']} is too old for it. "
            "Upgrade the driver, or use a build for an older CUDA."
        )
    elif (
        not _has_code(build.get("architectures", ()), gpu)
        or "no kernel image" in failure.detail + failure.output
    ):
        # Nothing on this machine can be corrected to make this release run.
        detail = f"{name} has no code for the {gpu.name} ({card}). Use another build, or another GPU."
        obstacle = replace(obstacle, absent=True)
    else:
        detail = (
            f"{name} cannot compute on the {gpu.name}: {failure}\n"
            "Check the driver with nvidia-smi, "
            "and that the CUDA and cuDNN libraries that it needs are installed."
        )
    return replace(obstacle, detail=detail)


def _has_code(architectures: Sequence[str], gpu: Gpu) -> bool:
    """Machine code serves its own major version from its minor one on. PTX serves all later cards."""
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(architectures)):
        capability = divmod(int(number), 10)
        if capability <= gpu.capability and (kind == "compute" or capability[0] == gpu.capability[0]):
            return True
    return not architectures
