"""What Python and the trampolines agree on: the names of symbols, and the layout of a call's frame."""

from functools import lru_cache
from typing import Final

from lowtide.builder.types import Signature, Struct, ptr, u8

NAME: Final = "lowtide.trampoline"
NONE: Final = "lowtide.none"  # Python's None
TARGET: Final = "lowtide.target"  # the Python handler of a callback, or the compiled function of a C entry
CALLEE, FALLBACK, ARGUMENT_GUIDES, RESULT_GUIDE = range(4)  # the items of the tuple that is an entry's `self`
TAKES_FRAME: Final = Signature(None, [ptr])


@lru_cache(64)
def frame_type(signature: Signature) -> Struct:
    """The struct that holds one call's arguments, in the order of the parameters, and then its result and callee."""
    arguments = {f"argument{index}": type_ for index, type_ in enumerate(signature.parameters)}
    return Struct("frame", **arguments, result=signature.result or u8, callee=signature)
