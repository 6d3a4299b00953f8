"""The attributes by which a function asks for a protection, or for something in the way that it is compiled.

An attribute is a word in a set. One that has a value is the word `key=value`.
"""

from typing import Final

PROTECTORS: Final = ("ssp", "sspstrong", "sspreq")  # the stack protector's strengths, the weakest first
STRONG: Final = 2  # as `protector_strength` counts them
ALWAYS: Final = 3
GLOBAL_GUARD: Final = "stack-protector-guard=global"  # the guard is a variable, whatever the ABI says

BRANCH_TARGETS: Final = "branch-target-enforcement"  # an indirect branch may land only on a marked instruction
SIGNED_RETURNS: Final = "sign-return-address"  # its value is "non-leaf", "all" or "none"
SHADOW_STACK: Final = "guarded-control-stack"  # the processor keeps its own copy of each return address

COROUTINE: Final = "presplitcoroutine"  # it has yet to be split
UNDECIDED_FRAME: Final = "undecided-frame"  # it is a ramp, whose frame may yet go on its stack

REALIGN_STACK: Final = "stackrealign"  # its caller may have left the stack less aligned than the ABI says
KEEPS_CALLER: Final = "keeps-caller"  # no call of it is made a jump, unless that is guaranteed
NON_LEAF_FRAME_POINTER: Final = "frame-pointer=non-leaf"
RESERVED_FRAME_POINTER: Final = "frame-pointer=reserved"

# What a callee asks of its own code, and so must hold of a caller that inlines it.
_INHERITED: Final = frozenset(["probe-stack", "null_pointer_is_valid", "no-jump-tables", "+strict-align"])


def value_of(attributes: frozenset[str], key: str) -> str | None:
    """The value of a `key=value` attribute, or None if there is none with this key."""
    prefix = key + "="
    for word in attributes:
        if word.startswith(prefix):
            return word[len(prefix) :]
    return None


def protector_strength(attributes: frozenset[str]) -> int:
    """The strength of the stack protector that is asked for: its place in PROTECTORS from one, or else zero."""
    return max([strength for strength, word in enumerate(PROTECTORS, 1) if word in attributes], default=0)


def after_inlining(caller: frozenset[str], callee: frozenset[str]) -> frozenset[str]:
    """A caller's attributes, once it holds a callee's code. As in LLVM, one that has no stack protector gains none."""
    merged = caller | {word for word in callee if word in _INHERITED or word.startswith("+reserve-")}
    if 0 < protector_strength(caller) < (stronger := protector_strength(callee)):
        merged = merged.difference(PROTECTORS) | {PROTECTORS[stronger - 1]}
    return merged
