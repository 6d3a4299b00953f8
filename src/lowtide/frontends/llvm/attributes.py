"""Which attributes are met, and the words that stand for them in the graph.

One that is neither met nor listed in `without_effect` is refused.
"""

import re
from typing import Final

from lowtide.frontends.llvm import without_effect
from lowtide.ir import requests
from lowtide.ir.attributes import ONLY_WRITES_ARGUMENTS
from lowtide.ir.processor import Processor
from lowtide.ir.types import Type

KEPT_FOR_PARAMETERS: Final = frozenset(
    "zeroext signext inreg noalias nocapture nonnull readonly byval sret nest".split()
)
READ_FOR_PARAMETERS: Final = KEPT_FOR_PARAMETERS | frozenset(
    "align alignstack elementtype captures dereferenceable range".split()
)
KEPT_FOR_FUNCTIONS: Final = frozenset(
    """alwaysinline noinline inlinehint optnone optsize minsize cold hot noreturn nounwind willreturn returns_twice
    readnone readonly nobuiltin noredzone strictfp mustprogress null_pointer_is_valid nocf_check ssp sspstrong
    sspreq nonlazybind presplitcoroutine naked""".split()
)
# Outside an attribute group, a word that is not known is taken to start whatever follows. These are known.
REFUSED_FOR_FUNCTIONS: Final = frozenset(
    """fn_ret_thunk_extern hybrid_patchable noimplicitfloat preallocated safestack
    shadowcallstack speculative_load_hardening""".split()
)
USUAL_BUFFER_SIZE: Final = 8  # the shortest array of characters that the weakest stack protector guards

# Of these the key alone is kept.
_SWITCHES: Final = frozenset(["probe-stack", "disable-tail-calls", "no-jump-tables", requests.REALIGN_STACK])
_KEPT_WITH_ANY_VALUE: Final = frozenset(
    "trap-func-name dontcall-error dontcall-warn target-cpu prefer-vector-width min-legal-vector-width".split()
)
_KEPT_BY_VALUE: Final[dict[tuple[str, str], list[str]]] = {
    ("frame-pointer", "all"): ["frame-pointer"],
    ("frame-pointer", "non-leaf"): [requests.NON_LEAF_FRAME_POINTER],
    ("frame-pointer", "non-leaf-no-reserve"): [requests.NON_LEAF_FRAME_POINTER],
    ("frame-pointer", "reserved"): [requests.RESERVED_FRAME_POINTER],
    ("frame-pointer", "none"): [],
    ("no-frame-pointer-elim", "true"): ["frame-pointer"],
    ("no-frame-pointer-elim-non-leaf", ""): [requests.NON_LEAF_FRAME_POINTER],
    ("coroutine.presplit", "0"): [requests.COROUTINE],
    ("null-pointer-is-valid", "true"): ["null_pointer_is_valid"],
    ("patchable-function-entry", "0"): [],
    ("patchable-function-prefix", "0"): [],
    ("sign-return-address-key", "a_key"): [],
    ("zero-call-used-regs", "skip"): [],
}
_SMALLEST_PROBE_INTERVAL: Final = 4096


def words_for_pair(key: str, value: str, processor: Processor) -> list[str] | None:
    """The words to keep for a `"key"="value"` attribute, or None if it is not supported."""
    if key == "target-features":
        by_name = {feature[1:]: feature for feature in value.split(",") if feature.startswith(("+", "-"))}
        return list(by_name.values())  # the last mention of each
    if key in _KEPT_WITH_ANY_VALUE:
        return [f"{key}={value}"]
    if key in processor.protections.values():
        return _words_for_protection(key, value)
    if key in without_effect.STRING_ATTRIBUTES or value == "false":
        return []
    if key in _SWITCHES or key.startswith("no-builtin"):
        return [key]
    if key == "stack-protector-buffer-size" and _is_count(value):
        return [] if int(value) == USUAL_BUFFER_SIZE else [f"{key}={value}"]
    if key == "stack-probe-size" and _is_count(value) and int(value) >= _SMALLEST_PROBE_INTERVAL:
        return []
    return _KEPT_BY_VALUE.get((key, value))


def refused_feature(features: str, processor: Processor) -> str | None:
    """The first of a function's "target-features" that asks for something which the target does not do."""
    found = re.search(f"(?:^|,)({processor.refused_features})(?:,|$)", features)
    return found[1] if found else None


def words_for_arguments(word: str, arguments: list[str]) -> list[str]:
    """The words to keep for `memory(...)`, `allockind(...)` or `allocsize(...)`, given the tokens in the brackets."""
    if word == "allockind":
        kinds = "".join(arguments).strip('"').split(",")
        return [
            f"allockind={kind}" for kind in ("zeroed", "alloc", "free") if kind in kinds and "realloc" not in kinds
        ][:1]
    if word == "allocsize":
        return [f"allocsize={','.join(filter(_is_count, arguments))}"]
    written = {place for place, kind in zip(["", *arguments], arguments, strict=False) if kind.endswith("write")}
    if written:
        return [ONLY_WRITES_ARGUMENTS] if written <= {"argmem:", "inaccessiblemem:"} else []
    return ["readonly" if "read" in arguments else "readnone"]


def has_no_negatives(bounds: list[str], type_: Type) -> bool:
    """Whether `range(iN low, high)` has only values that are not negative, given the tokens between the brackets."""
    numbers = [int(token) & type_.mask for token in bounds if _is_count(token.removeprefix("-"))]
    return type_.is_integer and len(numbers) == 2 and numbers[0] < numbers[1] <= (type_.mask >> 1) + 1


def _words_for_protection(key: str, value: str) -> list[str] | None:
    """The words for a protection. One that is turned off keeps a word too, to override the module's default."""
    if key == requests.SIGNED_RETURNS:
        return [f"{key}={value}"] if value in ("none", "non-leaf", "all") else None
    return [f"{key}=false" if value == "false" else key]


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 20
