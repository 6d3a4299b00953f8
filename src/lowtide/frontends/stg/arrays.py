"""The primitive operations on arrays, mutable cells and raw memory. `primops.py` explains the signatures.

Note [Write barriers]
The collector must know which old objects may point at young ones. A cell is clean until it is written, and
the write that finds it so calls the runtime, which puts it on a list. Mutable arrays are always on that list,
so a write only marks the array dirty and, in a large one, the card for its stretch of elements.
"""

from collections.abc import Callable, Iterator
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.expressions import (
    BITS,
    BYTE,
    DOUBLE,
    FLOAT,
    POINTER,
    WORD,
    Address,
    Expression,
    Load,
    Region,
    Type,
    compare,
    index,
    literal,
    offset,
    operate,
    resize,
)
from lowtide.frontends.cmm.registers import BASE
from lowtide.frontends.stg.layout import ARRAY_START, BYTES_START, CELL_CONTENT, SMALL_ARRAY_START

CARD_BITS: Final = 7

Row = tuple[str, str, Callable[..., Expression | list[Expression] | None]]  # names, a signature, and how to build it

# What each kind of element is in memory.
_ELEMENTS: Final = {
    **dict.fromkeys(["Int", "Word", "Addr", "StablePtr"], WORD),
    **{f"{kind}{bits}": BITS[bits] for kind in ("Int", "Word") for bits in (8, 16, 32, 64)},
    "Char": BYTE,
    "WideChar": BITS[32],
    "Float": FLOAT,
    "Double": DOUBLE,
}


def array_primops() -> Iterator[Row]:
    for kind, type_ in _ELEMENTS.items():
        yield from _plain_accesses(kind, type_, f"{kind}Array#", BYTES_START, type_.size)
        yield from _plain_accesses(kind, type_, f"Word8ArrayAs{kind}#", BYTES_START, 1)
        yield from _plain_accesses(kind, type_, f"{kind}OffAddr#", 0, type_.size)
    yield from _pointer_arrays()
    yield from _byte_arrays()
    yield from _atomics()
    yield "readMutVar#", "r>p", lambda b, cell: Load(POINTER, offset(cell, CELL_CONTENT), Region.ELEMENTS)
    yield "writeMutVar#", "rp>", _write_cell
    for kind, x in {"ByteArray": "r", "MutableByteArray": "r", "Addr": "i"}.items():
        yield " ".join(f"prefetch{kind}{level}#" for level in range(4)), f"{x}i>", lambda b, *_: None
    yield " ".join(f"prefetchValue{level}#" for level in range(4)), "p>", lambda b, _: None


def _plain_accesses(kind: str, type_: Type, name: str, start: int, stride: int) -> Iterator[Row]:
    region, aligned = Region.ELEMENTS if start else Region.ANY, stride == type_.size and start > 0

    def read(b: Builder, array: Expression, position: Expression) -> Expression:
        value = Load(type_, index(offset(array, start), position, stride), region, aligned)
        return value if type_.is_float else resize(value, WORD, is_signed=kind.startswith("Int"))

    def write(b: Builder, array: Expression, position: Expression, value: Expression) -> None:
        value = value if type_.is_float else resize(value, type_)
        b.emit(p.Store(index(offset(array, start), position, stride), value, region, aligned))

    holder, x = "r" if start else "i", "f" if type_ is FLOAT else "d" if type_ is DOUBLE else "i"
    yield f"index{name} read{name}", f"{holder}i>{x}", read
    yield f"write{name}", f"{holder}i{x}>", write


def _length(b: Builder, array: Expression) -> Expression:
    return Load(WORD, index(array, 1), Region.FIELDS)


def _write_cell(b: Builder, cell: Expression, value: Expression) -> None:
    """Store to a cell, and tell the runtime if it was clean. See Note [Write barriers]."""
    old = b.hold(Load(POINTER, offset(cell, CELL_CONTENT), Region.ELEMENTS))
    b.store(offset(cell, CELL_CONTENT), value, Region.ELEMENTS)
    with b.when(compare("eq", Load(WORD, cell, Region.ELEMENTS), Address("stg_MUT_VAR_CLEAN_info")), RARELY):
        b.call_c(Address("dirty_MUT_VAR"), [BASE, cell, old])


def _write_element(b: Builder, array: Expression, position: Expression, value: Expression) -> None:
    b.store(index(offset(array, ARRAY_START), position), value, Region.ELEMENTS)
    b.store(array, Address("stg_MUT_ARR_PTRS_DIRTY_info"), Region.ELEMENTS)
    cards = index(offset(array, ARRAY_START), _length(b, array))
    b.store(offset(cards, operate("shrl", position, CARD_BITS)), literal(1, BYTE), Region.ELEMENTS)


def _write_small_element(b: Builder, array: Expression, position: Expression, value: Expression) -> None:
    b.store(index(offset(array, SMALL_ARRAY_START), position), value, Region.ELEMENTS)
    b.store(array, Address("stg_SMALL_MUT_ARR_PTRS_DIRTY_info"), Region.ELEMENTS)


def _reader(start: int) -> Callable[..., Expression]:
    return lambda b, array, position: Load(POINTER, index(offset(array, start), position), Region.ELEMENTS)


def _freezer(info: str) -> Callable[..., Expression]:
    def freeze(b: Builder, array: Expression) -> Expression:
        b.store(array, Address(info), Region.ELEMENTS)
        return array

    return freeze


_NESTED: Final = [f"{kind}ArrayArray#" for kind in ("Byte", "MutableByte", "Array", "MutableArray")]
# Where the element that a write replaces lies, for a collector that marks while the program runs.
POINTER_WRITES: Final = {
    **dict.fromkeys(["writeArray#", *("write" + name for name in _NESTED)], ARRAY_START),
    "writeSmallArray#": SMALL_ARRAY_START,
}


def remember_overwritten(b: Builder, start: int, array: Expression, position: Expression) -> None:
    with b.when(Load(WORD, Address("nonmoving_write_barrier_enabled")), RARELY):
        b.call_c(Address("updateRemembSetPushClosure_"), [BASE, _reader(start)(b, array, position)])


def _pointer_arrays() -> Iterator[Row]:
    yield "indexArray# readArray#", "ri>p", _reader(ARRAY_START)
    yield "indexSmallArray# readSmallArray#", "ri>p", _reader(SMALL_ARRAY_START)
    yield " ".join(verb + name for verb in ("index", "read") for name in _NESTED), "ri>r", _reader(ARRAY_START)
    yield "writeArray#", "rip>", _write_element
    yield "writeSmallArray#", "rip>", _write_small_element
    yield " ".join("write" + name for name in _NESTED), "rir>", _write_element
    yield "unsafeFreezeArray# unsafeFreezeArrayArray#", "r>r", _freezer("stg_MUT_ARR_PTRS_FROZEN_DIRTY_info")
    yield "unsafeFreezeSmallArray#", "r>r", _freezer("stg_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY_info")
    yield "sizeofArray# sizeofMutableArray# sizeofArrayArray# sizeofMutableArrayArray#", "r>i", _length
    yield "sizeofSmallArray# sizeofSmallMutableArray# getSizeofSmallMutableArray#", "r>i", _length


def _byte(array: Expression, position: Expression) -> Expression:
    return offset(offset(array, BYTES_START), position)


def _byte_arrays() -> Iterator[Row]:
    yield "sizeofByteArray# sizeofMutableByteArray# getSizeofMutableByteArray#", "r>i", _length
    yield "unsafeFreezeByteArray#", "r>r", lambda b, array: array
    yield "byteArrayContents#", "r>i", lambda b, array: offset(array, BYTES_START)
    yield "setByteArray#", "riii>", lambda b, to, at, count, value: b.primitive("memset", [_byte(to, at), value, count])
    yield "copyAddrToByteArray#", "irii>", lambda b, x, y, j, count: b.primitive("memcpy", [_byte(y, j), x, count])
    yield (
        "copyByteArrayToAddr# copyMutableByteArrayToAddr#",
        "riii>",
        lambda b, x, i, y, count: b.primitive("memcpy", [y, _byte(x, i), count]),
    )
    yield (
        "copyByteArray# copyMutableByteArray#",
        "ririi>",
        lambda b, x, i, y, j, count: b.primitive("memmove", [_byte(y, j), _byte(x, i), count]),
    )
    yield (
        "compareByteArrays#",
        "ririi>i",
        lambda b, x, i, y, j, count: b.primitive("memcmp", [_byte(x, i), _byte(y, j), count], WORD),
    )


def _on_word(name: str, result: Type | None = WORD) -> Callable[..., list[Expression]]:
    return lambda b, array, at, *rest: b.primitive(name, [index(offset(array, BYTES_START), at), *rest], result)


def _atomics() -> Iterator[Row]:
    yield "atomicReadIntArray#", "ri>i", _on_word("atomic_read")
    yield "atomicWriteIntArray#", "rii>", _on_word("atomic_write", None)
    yield "casIntArray#", "riii>i", _on_word("cmpxchg")
    for verb in ("Add", "Sub", "And", "Nand", "Or", "Xor"):
        yield f"fetch{verb}IntArray#", "rii>i", _on_word(f"fetch_{verb.lower()}")
    yield "atomicExchangeAddrAddr# atomicExchangeWordAddr#", "ii>i", lambda b, *x: b.primitive("xchg", list(x), WORD)
    yield "atomicCasAddrAddr# atomicCasWordAddr#", "iii>i", lambda b, *x: b.primitive("cmpxchg", list(x), WORD)
