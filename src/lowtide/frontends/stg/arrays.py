"""The primitive operations on arrays, mutable cells and raw memory. `primops.py` explains the signatures.

Note [Write barriers]
The collector must know which old objects may point at young ones. A cell or an array is clean until it is written,
and the write that finds it so calls the runtime, which puts it on a list. In a large array each write also marks the
card for its stretch of elements. GHC's runtime keeps mutable arrays on that list, and wants only a dirty header.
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
from lowtide.frontends.cmm.info_tables import Kind, kind_of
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
        yield " ".join(f"prefetch{kind}{level}#" for level in range(4)), f"{x}i>", lambda b, place, distance: None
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
    cards = index(offset(array, ARRAY_START), _length(b, array))
    b.store(offset(cards, operate("shrl", position, CARD_BITS)), literal(1, BYTE), Region.ELEMENTS)


def _write_small_element(b: Builder, array: Expression, position: Expression, value: Expression) -> None:
    b.store(index(offset(array, SMALL_ARRAY_START), position), value, Region.ELEMENTS)


def _reader(start: int) -> Callable[..., Expression]:
    return lambda b, array, position: Load(POINTER, index(offset(array, start), position), Region.ELEMENTS)


_NESTED: Final = [f"{kind}ArrayArray#" for kind in ("Byte", "MutableByte", "Array", "MutableArray")]

# The primops that need a barrier, each with whether its array is of the small kind.
_WRITES: Final = {"writeArray#": False, "writeSmallArray#": True} | {"write" + name: False for name in _NESTED}
_FREEZES: Final = {"unsafeFreezeArray#": False, "unsafeFreezeArrayArray#": False, "unsafeFreezeSmallArray#": True}


def array_barrier(b: Builder, primop: str, arguments: list[Expression], for_ghc: bool) -> None:
    """Tell the collector if a primop is about to write or freeze an array of pointers. See Note [Write barriers]."""
    if primop not in _WRITES and primop not in _FREEZES:
        return
    if for_ghc:
        _barrier_for_ghc(b, primop, *arguments[:2])
    elif primop in _FREEZES:
        b.call_c(Address("lowtide_freeze_array"), [BASE, arguments[0]])
    else:
        dirty = Kind.DIRTY_SMALL_ARRAY if _WRITES[primop] else Kind.DIRTY_ARRAY
        with b.when(compare("ne", kind_of(Load(WORD, arguments[0], Region.ELEMENTS)), dirty), RARELY):
            b.call_c(Address("lowtide_dirty_array"), [BASE, arguments[0]])


def _barrier_for_ghc(b: Builder, primop: str, array: Expression, position: Expression | None = None) -> None:
    is_small = (_WRITES | _FREEZES)[primop]
    if position is not None:  # its collector may be marking while the program runs
        overwritten = _reader(SMALL_ARRAY_START if is_small else ARRAY_START)(b, array, position)
        with b.when(Load(WORD, Address("nonmoving_write_barrier_enabled")), RARELY):
            b.call_c(Address("updateRemembSetPushClosure_"), [BASE, overwritten])
    size, state = "SMALL_" if is_small else "", "FROZEN_DIRTY" if primop in _FREEZES else "DIRTY"
    b.store(array, Address(f"stg_{size}MUT_ARR_PTRS_{state}_info"), Region.ELEMENTS)


def _pointer_arrays() -> Iterator[Row]:
    yield "indexArray# readArray#", "ri>p", _reader(ARRAY_START)
    yield "indexSmallArray# readSmallArray#", "ri>p", _reader(SMALL_ARRAY_START)
    yield " ".join(verb + name for verb in ("index", "read") for name in _NESTED), "ri>r", _reader(ARRAY_START)
    yield "writeArray#", "rip>", _write_element
    yield "writeSmallArray#", "rip>", _write_small_element
    yield " ".join("write" + name for name in _NESTED), "rir>", _write_element
    yield " ".join(_FREEZES), "r>r", lambda b, array: array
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
    def build(b: Builder, array: Expression, at: Expression, *rest: Expression) -> list[Expression]:
        return b.primitive(name, [index(offset(array, BYTES_START), at), *rest], result)

    return build


def _atomics() -> Iterator[Row]:
    yield "atomicReadIntArray#", "ri>i", _on_word("atomic_read")
    yield "atomicWriteIntArray#", "rii>", _on_word("atomic_write", None)
    yield "casIntArray#", "riii>i", _on_word("cmpxchg")
    for verb in ("Add", "Sub", "And", "Nand", "Or", "Xor"):
        yield f"fetch{verb}IntArray#", "rii>i", _on_word(f"fetch_{verb.lower()}")
    yield "atomicExchangeAddrAddr# atomicExchangeWordAddr#", "ii>i", lambda b, x, y: b.primitive("xchg", [x, y], WORD)
    yield "atomicCasAddrAddr# atomicCasWordAddr#", "iii>i", lambda b, x, y, z: b.primitive("cmpxchg", [x, y, z], WORD)
