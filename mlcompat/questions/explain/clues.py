"""Details of a message that decide its cause, where all its other words are the same for several."""

from __future__ import annotations

import re
from collections.abc import Iterator

#: Any damaged pickle gives it, so it counts only where the log shows the package.
OTHER_FIRST_BYTE = "another first byte"

# The start of a file of another kind: 118 and 'v' begin a Git LFS pointer, 60 and '<' a web page.
# Paddle takes the first four bytes for a version, and 1904018048 begins a pickle.
_FIRST_BYTES = re.compile(r"invalidloadkey,'[v<]'|ensorversion\d+")
_OPERAND = re.compile(r"Unsupportedoperand(\d{1,3})")
_PATTERNS = {
    "an ONNX message": re.compile(r"parsingmessagewithtype'onnx\."),
    OTHER_FIRST_BYTE: re.compile(r"invalidloadkey,'[^v<].{0,3}?'"),
    "one channel for three": re.compile(r"shape\[1,\d+,\d+\]doesn'tmatchthebroadcastshape\[3,"),
    "images of two sizes": re.compile(r"shapeofX=\[(-?\d+,\d+),\d+,\d+\]andtheshapeofY=\[\1,"),
    "an adapter of other sizes": re.compile(r"state_dictforPeftModel\w{0,40}:sizemismatch"),
    "from_pretrained with other sizes": re.compile(r"Youmayconsideradding`ignore_mismatched_sizes"),
    "a quantized convolution": re.compile(r"animplementationforConvInteger"),
    "flattened for a linear layer": re.compile(r"shape'\[-1,\d+\]'isinvalidforinput"),
}
_TWO_SIZES = re.compile(
    r"tensora\((\d{1,9})\)mustmatchthesizeoftensorb\((\d{1,9})\)atnon-singletondimension(\d)"
)
#: The positions of CLIP's and RoBERTa's tables. Other models have a power of two.
_ODD_LIMITS = (77, 514)
#: A smaller power of two is more likely a number of classes or features.
_FEWEST_POSITIONS = 64

_KEYS = re.compile(r'(Missing|Unexpected)key\(s\)instate_dict:((?:"[\w.]+",?){1,50})')
#: A file whose keys have another prefix has unexpected ones too, unless the paste was cut off before them.
_ONLY_MISSING = re.compile(r'Missingkey\(s\)instate_dict:(?:"[\w.]+",)*"[\w.]+"\.(?!\.)')
#: What DataParallel and torch.compile put before each key.
_WRAPPERS = re.compile(r"(?:(?:module|_orig_mod)\.)*")
_WRAPPED_MODEL = re.compile(r"state_dictfor(?:Distributed)?DataParallel:")
#: Where training loops keep the weights, and what they keep beside them.
_CHECKPOINT_KEYS = {"state_dict", "model_state_dict", "model", "net", "epoch", "optimizer"}


def squeezed(text: str) -> str:
    """Without white space or escapes of quotes, so that neither a wrap nor a repr changes it."""
    return "".join(text.split()).replace("\\'", "'").replace('\\"', '"')


def _wrappers(keys: list[str]) -> set[str]:
    prefix = _WRAPPERS.match(keys[0]) if keys else None
    return set(prefix[0].split(".")) - {""} if prefix else set()


def _unwrapped(keys: list[str]) -> set[str]:
    return {_WRAPPERS.sub("", key, count=1) for key in keys}


def _prefix_clues(text: str, missing: list[str], unexpected: list[str]) -> set[str]:
    if missing and unexpected and _unwrapped(missing).isdisjoint(_unwrapped(unexpected)):
        return set()
    if not unexpected and _ONLY_MISSING.search(text):
        return set()
    of_the_model = _wrappers(missing)
    if _WRAPPED_MODEL.search(text):
        of_the_model.add("module")
    clues = {f"only the file has {name}" for name in _wrappers(unexpected) - of_the_model}
    return clues | {f"only the model has {name}" for name in _wrappers(missing) - _wrappers(unexpected)}


def _key_clues(text: str) -> set[str]:
    lists = {side: re.findall(r"[\w.]+", keys) for side, keys in _KEYS.findall(text)}
    missing, unexpected = lists.get("Missing", []), lists.get("Unexpected", [])
    if not lists:
        return set()
    if _CHECKPOINT_KEYS.intersection(unexpected):
        return {"nested state dict"}
    if all(key.endswith("position_ids") for key in missing + unexpected):
        return {"position ids"}
    return _prefix_clues(text, missing, unexpected) or {"other keys"}


def _operand_clues(text: str) -> Iterator[str]:
    for operand in map(int, _OPERAND.findall(text)):
        # A safetensors file starts with the length of its header, which is padded to a multiple of 8.
        yield f"operand {operand}" if operand % 8 else "the first byte of a safetensors file"


def _is_number_of_positions(size: int) -> bool:
    return size in _ODD_LIMITS or (size >= _FEWEST_POSITIONS and size.bit_count() == 1)


def _size_clues(text: str) -> Iterator[str]:
    """Any slip in a model's code gives two sizes that differ. Only some pairs point to a cause."""
    for found in _TWO_SIZES.findall(text):
        one, other, dimension = map(int, found)
        if dimension == 0 and (one, other) == (4, 3):
            yield "four channels for three"
        elif dimension == 1 and one > other and _is_number_of_positions(other):
            yield "longer than a table of positions"
        elif dimension >= 2 and 5 * abs(one - other) <= max(one, other) and "attention" not in text:
            yield "nearly the same height or width"


def clues_in(text: str) -> set[str]:
    """`text` is squeezed. A recorded message that has a clue fits just the logs that have the same one."""
    clues = {name for name, pattern in _PATTERNS.items() if pattern.search(text)}
    return {*clues, *_FIRST_BYTES.findall(text), *_operand_clues(text), *_key_clues(text), *_size_clues(text)}
