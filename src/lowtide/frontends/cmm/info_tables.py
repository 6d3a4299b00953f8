"""Info tables: what the collector knows of an object or a frame, which lies directly before its code.

They are laid out as GHC 9.0 has them. Each ends in a word of layout, a half-word for the kind of object,
and a half-word that is a constructor's index, or else the distance to the static reference table.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Final

from lowtide.frontends.cmm.expressions import (
    FLOAT,
    HALF_WORD,
    POINTER,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Literal,
    Load,
    Region,
    Type,
    literal,
    offset,
)
from lowtide.frontends.cmm.program import Datum, Distance, Module

SIZE_BITS: Final = 6  # at the bottom of a small bitmap
LARGEST_SMALL_BITMAP: Final = WORD.bits - SIZE_BITS
_MOST_FIELDS_SHOWN: Final = 8
_PATTERNS: Final = {
    **{letters: number for number, letters in enumerate(["", "n", "p", "f", "d"], 3)},
    **{letters: n for n, letters in enumerate("nn np pn pp nnn nnp npn npp pnn pnp ppn ppp pppp ppppp".split(), 12)},
}


class Kind(IntEnum):
    """GHC's closure types. Each of CONSTRUCTOR, FUNCTION and THUNK is followed by its five small shapes."""

    CONSTRUCTOR = 1
    PLAIN_CONSTRUCTOR = 7  # with no pointers
    FUNCTION = 8
    STATIC_FUNCTION = 14
    THUNK = 15
    STATIC_THUNK = 21
    PARTIAL_APPLICATION = 25
    SMALL_FRAME_WITH_POSITION = 29  # Lowtide's own, in place of GHC's frame for bytecode
    SMALL_FRAME = 30
    LARGE_FRAME = 31
    DIRTY_ARRAY = 44
    DIRTY_SMALL_ARRAY = 60
    TAIL_OF_POINTERS = 80  # these two are Lowtide's own
    TAIL_OF_BYTES = 81


_SMALL_SHAPES: Final = {(1, 0): 1, (0, 1): 2, (2, 0): 3, (1, 1): 4, (0, 2): 5}


def shaped(kind: Kind, pointers: int, others: int) -> int:
    """The most particular kind for an object on the heap with so many words of each sort."""
    if (pointers, others) in _SMALL_SHAPES:
        return kind + _SMALL_SHAPES[pointers, others]
    return Kind.PLAIN_CONSTRUCTOR if kind is Kind.CONSTRUCTOR and not pointers else kind


def _halves(*values: int) -> list[Datum]:
    return [literal(value, HALF_WORD) for value in values]


def _distance(target: Address, label: str) -> list[Datum]:
    return [Distance(HALF_WORD, target, label), *_halves(0)]


def _bitmap(module: Module, label: str, words: Sequence[Type]) -> list[Datum]:
    """The layout word for some words of a frame or a function. A set bit is one that is no pointer."""
    bits = sum(1 << position for position, type_ in enumerate(words) if type_ is not POINTER)
    if len(words) <= LARGEST_SMALL_BITMAP:
        return [literal(len(words) | bits << SIZE_BITS)]
    rows = [literal(bits >> start) for start in range(0, len(words), WORD.bits)]
    bitmap = module.add_data(module.new_label(f"{label}$bitmap"), [literal(len(words)), *rows], read_only=True)
    return _distance(bitmap, label)


def for_object(kind: int, pointers: int, others: int) -> list[Datum]:
    return _halves(pointers, others, kind, 0)


def for_selector(kind: int, field: int) -> list[Datum]:
    return [literal(field), *_halves(kind, 0)]


def for_constructor(label: str, kind: int, pointers: int, others: int, index: int, description: Address) -> list[Datum]:
    return _distance(description, label) + _halves(pointers, others, kind, index)


def field_format(type_: Type, is_signed: bool, at: int) -> bytes:
    """Describe one field of a constructor, for the report of an exception that nothing caught."""
    code = 64 if type_ is POINTER else type_.size | (32 if type_.is_float else 16 if is_signed else 0)
    return bytes([code, *at.to_bytes(2, "big")]) if at < 1 << 16 else b""


def set_field_formats(module: Module, table: list[Datum], label: str, formats: Sequence[bytes]) -> None:
    """Point a constructor's table at the formats of its first fields, in a half-word that GHC leaves as zero."""
    if listed := b"".join(formats[:_MOST_FIELDS_SHOWN]):
        table[1] = Distance(HALF_WORD, module.string(listed), label)


def for_function(module: Module, label: str, arity: int, parameters: Sequence[Type], slow_entry: str) -> list[Datum]:
    """The part of a function's table that precedes an object's. The slow entry takes arguments on the stack."""
    is_large = len(parameters) > LARGEST_SMALL_BITMAP
    return _distance(Address(slow_entry), label) + _bitmap(module, label, parameters) + _halves(is_large, arity)


def argument_pattern(parameters: Sequence[Type]) -> int | None:
    """The number by which GHC's runtime knows some types of arguments, if it does."""
    letters = [
        "p" if type_ is POINTER else "n" if not type_.is_float else "f" if type_ is FLOAT else "d"
        for type_ in parameters
    ]
    return _PATTERNS.get("".join(letters))


def for_known_function(pattern: int, arity: int) -> list[Datum]:
    """The part of a function's table that precedes an object's, for a pattern that the runtime knows by number."""
    return _halves(pattern, arity)


def for_frame(module: Module, label: str, words: Sequence[Type], kind: int = Kind.SMALL_FRAME) -> list[Datum]:
    """The table of a return point. `words` are the types of those under the return address, from the top."""
    return _bitmap(module, label, words) + _halves(Kind.LARGE_FRAME if len(words) > LARGEST_SMALL_BITMAP else kind, 0)


def for_frame_with_position(module: Module, label: str, words: Sequence[Type], position: str) -> list[Datum]:
    """The table of a return point that a stack trace shows, unless its frame is a large one."""
    if len(words) > LARGEST_SMALL_BITMAP:
        return for_frame(module, label, words)
    text = module.string(position.encode(errors="replace"))
    return _distance(text, label) + for_frame(module, label, words, Kind.SMALL_FRAME_WITH_POSITION)


def set_static_references(table: list[Datum], label: str, references: str) -> None:
    table[-1] = Distance(HALF_WORD, Address(references), label)


def words_after_info_pointer(table: list[Datum]) -> int | None:
    """The size of a constructor, function or thunk on the heap, by its table. A thunk has a word for its value."""
    halves = [item.value for item in table[-4:-1] if isinstance(item, Literal) and item.type is HALF_WORD]
    if len(halves) < 3:
        return None
    pointers, others, kind = halves
    if Kind.CONSTRUCTOR <= kind < Kind.STATIC_FUNCTION:
        return pointers + others
    return 1 + pointers + others if Kind.THUNK <= kind < Kind.STATIC_THUNK else None


def kind_of(info: Expression) -> Expression:
    return Load(HALF_WORD, offset(info, -WORD_SIZE), Region.FIELDS)


def constructor_index(closure: Expression) -> Expression:
    """Load an evaluated constructor's index from its info table. The pointer must have no tag."""
    return Load(HALF_WORD, offset(Load(WORD, closure, Region.FIELDS), -WORD_SIZE // 2), Region.FIELDS)
