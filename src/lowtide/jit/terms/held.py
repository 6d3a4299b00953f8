"""Call STG from Python: convert arguments and results, and hold what is not converted.

Every object is identified by its info table before it is read. See Note [Pointers in Python].
"""

import ctypes
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Final, SupportsIndex

from lowtide.builder import types as c
from lowtide.builder.terms.terms import construction
from lowtide.builder.terms.types import ANY, BOOL, FLOAT, INT, LIST, NONE, REFERENCE, STR, Type, agree, read_type
from lowtide.frontends.cmm.expressions import TAG_MASK, WORD_SIZE
from lowtide.frontends.cmm.info_tables import Kind
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.layout import Layout, constructor_tag, field_reps
from lowtide.frontends.stg.spelling import POINTER
from lowtide.jit.allocation import ObjectBatch, is_sequence
from lowtide.jit.calls import Callback
from lowtide.jit.conversions import Encoder, decode
from lowtide.jit.failures import ArgumentError, Failure, OutOfRange, Thrown, check_arguments
from lowtide.jit.heap import Handle, Heap, read_bytes, read_word
from lowtide.support.errors import Error

_UNBOXED: Final = {INT: c.i64, FLOAT: c.f64, BOOL: c.boolean}
_LETTERS: Final = {INT: "n", BOOL: "n", FLOAT: "d", NONE: "v"}
_ENCODER: Final = Encoder(Callback)  # only for numbers, so it holds nothing
_FUNCTION_KINDS: Final = (*range(Kind.FUNCTION, Kind.THUNK), Kind.PARTIAL_APPLICATION)
EXCEPTION: Final = Type("an exception")
OPAQUE: Final = Type("something that Python cannot be given")


@dataclass
class _Constructor:
    """A constructor, with its types and its layout in the loaded code."""

    made: s.Constructor
    type: Type
    fields: list[Type]
    info: int
    singleton: int  # its one value, if it has no fields

    def __post_init__(self) -> None:
        layout = Layout(field_reps(self.made))
        starts = [sum(map(len, self.made.fields[:position])) for position in range(len(self.fields))]
        self.offsets = [[*layout.offsets, 0][start] for start in starts]
        self.blank = [self.info] + [0] * (layout.size // WORD_SIZE - 1)
        self.tag = constructor_tag(self.made)


class Marshaller:
    """Converts values between Python and one library's heap, and makes its calls."""

    def __init__(self, heap: Heap, constructors: list[tuple[s.Constructor, Type, list[Type]]]) -> None:
        self.heap = heap
        self.roots: list[Handle] = []
        self._is_explaining = False
        self._by_info: dict[int, _Constructor] = {}
        self._by_symbol: dict[str, _Constructor] = {}
        self._built_in: dict[tuple[Type, int], _Constructor] = {}
        for made, type_, fields in constructors:
            singleton = 0 if fields else heap.addresses[f"{made.symbol}_closure"] + constructor_tag(made)
            constructor = _Constructor(made, type_, fields, heap.addresses[f"{made.symbol}_con_info"], singleton)
            self._by_info[constructor.info] = self._by_symbol[made.symbol] = constructor
            self._built_in[type_, made.index] = constructor

    def call(
        self,
        name: str,
        closure: Handle,
        parameters: list[Type],
        result: Type,
        /,
        *arguments: object,
        **keywords: object,
    ) -> Any:
        check_arguments(name, len(parameters), arguments, keywords)
        if {OPAQUE, REFERENCE} & {*parameters, result}:
            raise ArgumentError(f"Python cannot call {name}: it takes or gives a ref, a narrow number or a tuple")
        signature = f"{''.join(_LETTERS.get(x, 'p') for x in parameters) or 'v'}>{_LETTERS.get(result, 'p')}"
        with self.heap.lock:
            batch = ObjectBatch(self.heap, len(parameters))
            for slot, (value, type_) in enumerate(zip(arguments, parameters, strict=True)):
                self._pack(batch, slot, value, type_, f"argument {slot + 1} of {name}")
            words = batch.commit()
            word = self.heap.apply(closure.pointer, signature.encode(), words, self._explain)
            return self._unpack_word(word, result)

    def convert(self, handle: Handle, type_: Type) -> Any:
        with self.heap.lock:
            return self.unpack(handle.pointer, type_)

    def _explain(self, exception: int) -> Error:
        """The error for an uncaught exception. Its value is computed only now, and may throw in turn."""
        if self._is_explaining:
            return Failure("compiled code threw a value that itself throws when it is computed")
        self._is_explaining = True
        try:
            return self._error_for(self.force(exception))
        finally:
            self._is_explaining = False

    def _error_for(self, pointer: int) -> Error:
        constructor = self.identify(pointer)
        if constructor is None or constructor.type != EXCEPTION:
            return Thrown(self.unpack(pointer, ANY))
        content = read_word((pointer & ~TAG_MASK) + WORD_SIZE)
        if constructor.made.name == "Thrown":
            return Thrown(self.unpack(content, ANY))
        return Failure(read_bytes(content).decode(errors="replace"))

    # From Python.

    def _pack(self, batch: ObjectBatch, slot: int, value: object, type_: Type, what: str) -> None:
        """Put a value in a slot, with all that it holds. A slot of a number's own type takes it unboxed."""
        waiting = [(slot, value, type_, type_.shape == POINTER, what)]
        while waiting:
            slot, value, type_, is_boxed, place = waiting.pop()
            if type_ == ANY:
                type_ = _natural_type(value, place)
            if isinstance(value, Held):
                self._pack_held(batch, slot, value, type_, place)
            elif type_ in _LETTERS:
                self._pack_number(batch, slot, value, type_, is_boxed, place)
            elif type_.element:
                waiting += self._pack_list(batch, slot, value, type_, place)
            elif not batch.reuse(slot, value, type_):
                constructor, parts, types = self._take_apart(value, type_, place)
                if not parts:
                    batch.words[slot] = constructor.singleton
                    continue
                start = batch.add(slot, constructor.blank, constructor.tag)
                batch.remember(slot, value, type_)
                for at, part, each, shape in zip(
                    constructor.offsets, parts, types, constructor.made.fields, strict=True
                ):
                    waiting.append((start + at // WORD_SIZE, part, each, shape == POINTER, f"a part of {what}"))

    def _pack_held(self, batch: ObjectBatch, slot: int, value: "Held", type_: Type, what: str) -> None:
        batch.add_held(slot, value._handle, what)
        constructor = self.identify(value._handle.pointer)
        if type_ != ANY and not (constructor and agree(constructor.type, type_) and agree(value._type, type_)):
            raise ArgumentError(f"{what} must be {type_}, not {value!r}")

    def _pack_number(
        self, batch: ObjectBatch, slot: int, value: object, type_: Type, is_boxed: bool, what: str
    ) -> None:
        if type_ == NONE and value is not None:
            raise ArgumentError(f"{what} must be None, not {type(value).__name__}")
        word = 0 if type_ == NONE else int.from_bytes(_ENCODER.encode(_UNBOXED[type_], value, what), "little")
        if is_boxed and type_ in (INT, FLOAT):
            box = self._built_in[type_, 0]
            batch.add(slot, (box.info, word), box.tag)
        elif is_boxed or type_ != NONE:
            batch.words[slot] = self._built_in[type_, word].singleton if is_boxed else word

    def _pack_list(self, batch: ObjectBatch, slot: int, value: Any, type_: Type, what: str) -> list[Any]:
        """Make the cells of a list, and give the elements that are still to be packed."""
        if not (isinstance(value, str) if type_ == STR else is_sequence(value)):
            raise ArgumentError(f"{what} must be {type_}, not {type(value).__name__}")
        if batch.reuse(slot, value, type_):
            return []
        cons, nil, element = self._built_in[LIST, 1], self._built_in[LIST, 0], type_.element or ANY
        items = list(map(ord, value) if type_ == STR else value)
        what = what if what.startswith("an element") else f"an element of {what}"
        if not items:
            batch.words[slot] = nil.singleton
            return []
        count, numbers = len(items), _as_words(items, element)
        cells = batch.add(slot, cons.blank * count, cons.tag)
        batch.remember(slot, value, type_)
        batch.link(range(cells + 2, cells + 3 * count - 1, 3), cells + 3, 3, cons.tag)
        batch.words[-1] = nil.singleton
        heads = range(cells + 1, cells + 3 * count, 3)
        if numbers is None:
            return [(head, item, element, True, what) for head, item in zip(heads, items, strict=True)]
        box, boxes = self._built_in[element, 0], len(batch.words)
        batch.words.extend(box.blank * count)
        batch.words[boxes + 1 :: 2] = numbers
        batch.link(heads, boxes, 2, box.tag)
        return []

    def _take_apart(
        self, value: object, type_: Type, what: str
    ) -> tuple[_Constructor, Sequence[object], Sequence[Type]]:
        if isinstance(value, tuple) and len(value) == len(type_.parts) > 1:
            found = self._built_in.get((Type("tuple", (ANY,) * len(value)), 0))
            if found is None:
                raise ArgumentError(f"{what} is a tuple of {len(value)}, and this library has none of that size")
            return found, value, type_.parts
        head, parts = construction(value)
        found = None if head is None else self._by_symbol.get(head._made.symbol)
        if head is None or found is None or (found.type, found.fields) != (type_, head._fields):
            raise ArgumentError(f"{what} must be {type_}, not {type(value).__name__ if head is None else head._type}")
        if len(parts) != len(found.fields):
            raise ArgumentError(f"in {what}, '{found.made.name}' needs {len(found.fields)} fields, not {len(parts)}")
        return found, parts, found.fields

    # To Python.

    def force(self, pointer: int) -> int:
        return pointer if pointer & TAG_MASK else self.heap.apply(pointer, b">p", array("Q", [0]), self._explain)

    def identify(self, pointer: int) -> _Constructor | None:
        """The constructor of an evaluated object, or None if it is a function."""
        return self._by_info.get(read_word(pointer & ~TAG_MASK))

    def _unpack_word(self, word: int, type_: Type) -> Any:
        if type_ in _UNBOXED:
            return decode(_UNBOXED[type_], word.to_bytes(WORD_SIZE, "little"))
        return None if type_ == NONE else self.unpack(word, type_)

    def _expect(self, pointer: int, type_: Type) -> _Constructor:
        constructor = self.identify(pointer)
        if constructor is None or not agree(constructor.type, type_):
            raise ArgumentError(f"this value is {constructor.type if constructor else 'a function'}, not {type_}")
        return constructor

    def unpack(self, pointer: int, type_: Type) -> Any:
        pointer = self.force(pointer)
        constructor = self.identify(pointer) if type_ == ANY else self._expect(pointer, type_)
        if constructor is not None and constructor.type in _LETTERS:
            word = read_word((pointer & ~TAG_MASK) + WORD_SIZE) if constructor.fields else constructor.made.index
            return self._unpack_word(word, constructor.type)
        if type_.element:
            items = self._unpack_list(pointer, type_.element)
            if type_ == STR and not all(0 <= code <= 0x10FFFF for code in items):
                raise ArgumentError("this list of int is not a str, since they are not all code points")
            return "".join(map(chr, items)) if type_ == STR else items
        held = Held(self, self.heap.hold(pointer), type_)
        return tuple(self.field(held._handle, *pair) for pair in enumerate(type_.parts)) if type_.parts else held

    def _unpack_list(self, pointer: int, element: Type) -> list[Any]:
        items, cell, cons = list[Any](), pointer & ~TAG_MASK, self._built_in[LIST, 1].info
        box = self._built_in[element, 0].info if element in (INT, FLOAT) else None
        number = ctypes.c_double if element == FLOAT else ctypes.c_int64
        while read_word(cell) == cons or self._expect(cell, LIST).fields:
            head = read_word(cell + WORD_SIZE)
            if head & TAG_MASK and read_word(head & ~TAG_MASK) == box:
                items.append(number.from_address((head & ~TAG_MASK) + WORD_SIZE).value)
            else:
                handle = self.heap.hold(cell)
                items.append(self.unpack(head, element))
                cell = handle.pointer
            cell = self.force(read_word(cell + 2 * WORD_SIZE)) & ~TAG_MASK
        return items

    def field(self, handle: Handle, position: int, type_: Type | None = None) -> Any:
        with self.heap.lock:
            constructor = self.identify(handle.pointer)
            if constructor is None or not 0 <= position < len(constructor.fields):
                raise OutOfRange(f"this value has no field {position}")
            declared = constructor.fields[position]
            if declared in (OPAQUE, REFERENCE):
                raise ArgumentError(f"Python cannot read field {position} of '{constructor.made.name}'")
            word = read_word((handle.pointer & ~TAG_MASK) + constructor.offsets[position])
            return self.unpack(word, type_) if type_ else self._unpack_word(word, declared)


def _as_words(items: list[Any], type_: Type) -> "array[int] | None":
    """The items as words, or None unless all are numbers of that type. The slow way then says what is wrong."""
    with suppress(TypeError, OverflowError):
        if type_ in (INT, FLOAT):
            return array("Q", array("q" if type_ == INT else "d", items).tobytes())
    return None


def _natural_type(value: object, what: str) -> Type:
    for kind, type_ in ((Held, ANY), (bool, BOOL), (Integral, INT), (Real, FLOAT), (str, STR), (type(None), NONE)):
        if isinstance(value, kind):
            return type_
    if isinstance(value, tuple):
        return Type("tuple", (ANY,) * len(value))
    if (head := construction(value)[0]) is not None:
        return head._type
    if not is_sequence(value):
        raise ArgumentError(f"{what} cannot be a Python {type(value).__name__}")
    return LIST


class Held:
    """A value that stays in its library's heap, and stays right however often that is collected.

    It may be passed back, indexed for its fields, and called if it is a function. A loop over it gives the
    elements of a list, computing each only then, or else the fields.
    """

    __slots__ = ("_handle", "_marshaller", "_type")

    def __init__(self, marshaller: Marshaller, handle: Handle, type_: Type) -> None:
        self._marshaller = marshaller
        self._handle = handle
        self._type = type_

    def _identify(self) -> _Constructor | None:
        with self._marshaller.heap.lock:
            return self._marshaller.identify(self._handle.pointer)

    @property
    def constructor(self) -> str | None:
        """The name of the value's constructor, or None if it is a function."""
        constructor = self._identify()
        return None if constructor is None else constructor.made.name

    def __repr__(self) -> str:
        return f"<{self.constructor or 'function'}>"

    def to(self, type_: object, /) -> Any:
        """Convert the value, say to `str` or `list[int]`."""
        return self._marshaller.convert(self._handle, read_type(type_, "what a value is converted to"))

    def __getitem__(self, position: int) -> Any:
        if not isinstance(position, SupportsIndex):
            raise ArgumentError(f"a field is named by its position, not by {position!r}")
        return self._marshaller.field(self._handle, position.__index__())

    def __iter__(self) -> Iterator[Any]:
        constructor = self._identify()
        if constructor is None:
            raise ArgumentError("a function has no elements")
        return _elements(self) if constructor.type == LIST else map(self.__getitem__, range(len(constructor.fields)))

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        with self._marshaller.heap.lock:
            info = read_word(self._handle.pointer & ~TAG_MASK)
        if ctypes.c_uint32.from_address(info - WORD_SIZE).value not in _FUNCTION_KINDS:
            raise ArgumentError(f"{self!r} is not a function")
        return self._marshaller.call("this function", self._handle, [ANY] * len(arguments), ANY, *arguments, **keywords)


def _elements(cell: Held) -> Iterator[Any]:
    """Yield the elements of a list, letting go of each cell on the way."""
    while isinstance(cell, Held) and cell.constructor == "Cons":
        yield cell[0]
        cell = cell[1]
