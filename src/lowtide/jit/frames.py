"""What Python and the trampolines agree on: the names of symbols, and the layout of a call's frame."""

from typing import Final

from lowtide.builder.types import Signature, Struct, u8

NAME: Final = "lowtide.trampoline"
NONE: Final = "lowtide.none"  # Python's None
TARGET: Final = "lowtide.target"  # the Python handler of a callback, or the compiled function of a C entry
# The items of the tuple that is an entry's `self`. Only an exact entry has the last two, which list what its code takes
# as constant: each a dict, a key and the value; or an object, an attribute's name and the value.
CALLEE, FALLBACK, ARGUMENT_GUIDES, RESULT_GUIDE, CONSTANT_ITEMS, CONSTANT_ATTRIBUTES = range(6)


def frame_type(signature: Signature) -> Struct:
    """The struct that holds one call's arguments, in the order of the parameters, and then its result and callee."""
    arguments = {f"argument{index}": type_ for index, type_ in enumerate(signature.parameters)}
    return Struct("frame", **arguments, result=signature.result or u8, callee=signature)
