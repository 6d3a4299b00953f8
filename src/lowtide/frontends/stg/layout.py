"""Where an object keeps its fields, and the tag of a pointer to it."""

from collections.abc import Sequence
from typing import Final

from lowtide.frontends.cmm.expressions import BITS, DOUBLE, FLOAT, POINTER, TAG_MASK, WORD, WORD_SIZE
from lowtide.frontends.stg.syntax import Constructor, Rep
from lowtide.ir.layout import align_up

TYPE_OF: Final = {
    Rep.LIFTED: POINTER,
    Rep.UNLIFTED: POINTER,
    Rep.WORD: WORD,
    Rep.BITS8: BITS[8],
    Rep.BITS16: BITS[16],
    Rep.BITS32: BITS[32],
    Rep.FLOAT: FLOAT,
    Rep.DOUBLE: DOUBLE,
}

# Where the elements start, in the runtime's arrays and cells. An array's length is its second word.
CELL_CONTENT: Final = WORD_SIZE
BYTES_START: Final = 2 * WORD_SIZE
SMALL_ARRAY_START: Final = 2 * WORD_SIZE
ARRAY_START: Final = 3 * WORD_SIZE

STATIC_THUNK_EXTRA: Final = 2 * WORD_SIZE  # its link and a word for the runtime, between its header and its fields


class Layout:
    """The offsets of an object's fields: after the header come the pointers, and then the rest, packed in order.

    Each object has room for a forwarding address after its info pointer. A thunk leaves that word empty, for its value.
    """

    def __init__(self, reps: Sequence[Rep], is_thunk: bool = False) -> None:
        types = [TYPE_OF[rep] for rep in reps]
        header = end = 2 * WORD_SIZE if is_thunk else WORD_SIZE
        self.offsets = [0] * len(types)
        for position in sorted(range(len(types)), key=lambda position: types[position] is not POINTER):
            self.offsets[position] = align_up(end, types[position].size)
            end = self.offsets[position] + types[position].size
        self.size = max(align_up(end, WORD_SIZE), 2 * WORD_SIZE)
        self.pointers = types.count(POINTER)
        self.others = (self.size - header) // WORD_SIZE - self.pointers


def field_reps(constructor: Constructor) -> list[Rep]:
    return [rep for shape in constructor.fields for rep in shape]


def constructor_tag(constructor: Constructor) -> int:
    """The tag of a pointer to a constructor. A large family shares the last, and its tables tell them apart."""
    return min(constructor.index + 1, TAG_MASK)


def function_tag(arity: int) -> int:
    return arity if arity <= TAG_MASK else 0
