"""Call a module of `lowtide.cmm` from Python, and hold its records and arrays. See Note [Pointers in Python]."""

import ctypes
import struct
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, SupportsIndex

from lowtide.builder.failed_checks import STACK_OVERFLOW
from lowtide.builder.records import types
from lowtide.builder.records.immediates import SMALL_INTEGERS, Immediate, immediate_number, immediate_word
from lowtide.builder.records.types import LINE_NOTE, Array, Collected, Elements, Object, Record, String, Tail, Weak
from lowtide.builder.records.unit import (
    LENGTH_OFFSET,
    SMALL_INTEGER_BIAS,
    SMALL_INTEGER_NUMBER,
    Descriptor,
    results_of,
)
from lowtide.builder.types import Float, Integer, Signature, Tuple, Type, u8
from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.jit.allocation import ObjectBatch, is_sequence
from lowtide.jit.buffers import letters_for
from lowtide.jit.calls import Callback
from lowtide.jit.conversions import Encoder, decode
from lowtide.jit.failures import ArgumentError, OutOfRange, OutOfStack, Thrown, UnknownName, check_arguments
from lowtide.jit.heap import Handle, Heap, read_bytes, read_word
from lowtide.jit.runtime import runtime_symbols
from lowtide.jit.traps.causes import failure_of_check
from lowtide.support.errors import Error

_Part = tuple[int, object, Type]  # a field or an element that is still to be packed, with its place


class Marshaller:
    """Converts values between Python and one library's heap, and makes its calls."""

    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self._descriptors: dict[Collected, Descriptor] = {}
        self._infos: dict[Collected, int] = {}
        self._by_info: dict[int, Collected] = {}
        self._by_number: dict[int, Collected] = {}

    def add_types(self, descriptors: dict[Collected, Descriptor]) -> None:
        for type_, descriptor in descriptors.items():
            self._descriptors[type_], self._by_number[descriptor.number] = descriptor, type_
            if not descriptor.is_immediate:
                info = (self.heap.addresses if descriptor.needs_table else runtime_symbols())[descriptor.name]
                self._infos[type_], self._by_info[info] = info, type_

    def call(
        self, name: str, code: int, entry: int, signature: Signature, /, *arguments: object, **keywords: object
    ) -> Any:
        check_arguments(name, len(signature.parameters), arguments, keywords)
        names = [f"argument {position + 1} of {name}" for position in range(len(arguments))]
        results = results_of(signature)
        with self.heap.lock:
            encoder = Encoder(Callback)
            words = self.pack(list(zip(arguments, signature.parameters, names, strict=True)), encoder)
            words.insert(0, code)
            words.extend([0] * len(results))
            try:
                self.heap.call(entry, words, self._explain)
                encoder.check_unwritten()
            except OutOfStack as error:
                self._trace_overflow(error)
                raise
            finally:
                encoder.held.clear()
            given = [self.read(words.buffer_info()[0] + WORD_SIZE * at, type_) for at, type_ in enumerate(results)]
        return tuple(given) if isinstance(signature.result, Tuple) else given[0] if given else None

    def _trace_overflow(self, error: Error) -> None:
        """The last exception is this overflow's if it is one at all. It may be another language's."""
        last = self.heap.last_exception()
        if last and not last >> 63 and read_word(last) == self._infos[types.Failure]:
            if (failure := self._object(last)).kind == STACK_OVERFLOW:
                _add_trace(error, failure)

    def _explain(self, exception: int) -> Error:
        """The error for an exception that the module did not catch."""
        thrown = self._object(exception)
        if not isinstance(thrown, Held) or thrown._type not in (types.Thrown, types.Failure):
            return Thrown(thrown)
        if thrown._type is types.Thrown:
            return Thrown(thrown.value)
        message, separator, line = (thrown.message or "").partition(LINE_NOTE)
        failure = failure_of_check(thrown.kind)(message)
        if separator:
            failure.add_note(f"{separator.strip()} {line}")
        _add_trace(failure, thrown)
        return failure

    def pack(self, items: list[tuple[object, Type, str]], encoder: Encoder) -> "array[int]":
        """Convert values to a word each, putting their objects in the heap. Places are in bytes, for narrow fields."""
        batch = ObjectBatch(self.heap, len(items))
        waiting = [(WORD_SIZE * slot, *item) for slot, item in enumerate(items)]
        while waiting:
            at, value, type_, what = waiting.pop()
            slot = at // WORD_SIZE
            if isinstance(type_, Signature) and type_.convention == "tail" and value is not None:
                raise ArgumentError(f"{what} is a function of the module, which Python cannot give")
            if not isinstance(type_, Collected):
                bits = int.from_bytes(encoder.encode(type_, value, what), "little")
                batch.words[slot] |= bits << 8 * (at % WORD_SIZE)
            elif isinstance(value, Held):
                if not type_._accepts(value._type):
                    raise ArgumentError(f"{what} must be {type_}, not {value._type}")
                batch.add_held(slot, value._handle, what)
            elif value is not None:
                type_ = self._natural_type(value) if type_ is Object else type_
                if isinstance(type_, Immediate):
                    batch.words[slot] = self._pack_immediate(value, type_, what, encoder)
                elif not batch.reuse(slot, value, type_):
                    pack = self._pack_array if isinstance(type_, Array) else self._pack_record
                    part = what if what.startswith("a part of") else f"a part of {what}"
                    waiting += [(*each, part) for each in pack(batch, slot, value, type_, what)]
                    batch.remember(slot, value, type_)
        return batch.commit()

    def _natural_type(self, value: object) -> Collected:
        """The type that a Python value has as an Object, if it has one."""
        if isinstance(value, int) and not isinstance(value, bool):
            return self._by_number.get(SMALL_INTEGER_NUMBER, Object)
        return String if isinstance(value, str) else Object

    def _pack_immediate(self, value: Any, type_: Immediate, what: str, encoder: Encoder) -> int:
        is_bare = type_._is_small_integer and not isinstance(value, (tuple, Mapping))
        bits = 0
        for name, content in _fields_given((value,) if is_bare else value, type_, what).items():
            bits = int.from_bytes(encoder.encode(type_.fields[name], content, what), "little")
            if type_._is_small_integer and int(content) not in SMALL_INTEGERS:
                raise ArgumentError(f"{what} must fit the 62 bits of {type_}, which {content} does not")
        return immediate_word(self._descriptors[type_].number, bits)

    def _pack_record(self, batch: ObjectBatch, slot: int, value: Any, type_: Any, what: str) -> list[_Part]:
        given = dict(_fields_given(value, type_, what))
        if type_._tail is None:
            start, parts = batch.add(slot, [self._infos[type_]] + [0] * (type_._layout.size // WORD_SIZE - 1)), []
        else:
            start, elements = len(batch.words), given.pop(list(type_._fields)[-1], ())
            parts = self._pack_elements(batch, slot, elements, type_, type_._tail, what)
        fields = [(type_._fields[name], content) for name, content in given.items()]
        return parts + [(WORD_SIZE * start + field.offset, content, field.type) for field, content in fields]

    def _pack_array(self, batch: ObjectBatch, slot: int, value: Any, type_: Any, what: str) -> list[_Part]:
        if isinstance(value, str) and type_ is String:
            value = value.encode(errors="surrogateescape")
        return self._pack_elements(batch, slot, value, type_, type_, what)

    def _pack_elements(
        self, batch: ObjectBatch, slot: int, value: Any, whole: Collected, type_: Elements, what: str
    ) -> list[_Part]:
        """Add an object that ends in some elements. Any fields before them are left as zeros."""
        element, content = type_.element, None
        if not is_sequence(value):
            raise ArgumentError(f"{what} must be {type_}, not {type(value).__name__}")
        if isinstance(element, (Integer, Float)):
            with suppress(struct.error, OverflowError, TypeError):  # the slow way will say what is wrong
                content = (
                    value
                    if isinstance(value, bytes) and element == u8
                    else struct.pack(f"{len(value)}{letters_for(element)[0]}", *value)
                )
        size, header = len(value) * element.size, [self._infos[whole], len(value) << type_._length_shift]
        start = WORD_SIZE * batch.add(slot, header + [0] * (type_._start // WORD_SIZE - len(header))) + type_._start
        batch.words.frombytes((content or b"").ljust(size + -size % WORD_SIZE, b"\0"))
        return [] if content else [(start + element.size * at, each, element) for at, each in enumerate(value)]

    def read(self, address: int, type_: Type) -> Any:
        if not isinstance(type_, Collected):
            return decode(type_, ctypes.string_at(address, type_.size))
        return self._object(read_word(address))

    def _object(self, word: int) -> Any:
        if not word:
            return None
        type_ = self._by_number[immediate_number(word)] if word >> 63 else self._by_info[read_word(word)]
        if type_ is String:
            return read_bytes(word).decode(errors="surrogateescape")
        if isinstance(type_, Immediate) and type_._is_small_integer:
            return ctypes.c_int64(word - SMALL_INTEGER_BIAS).value
        return Held(self, self.heap.hold(word), type_)


def _add_trace(error: Error, failure: "Held") -> None:
    for position in (failure.trace or "").splitlines():
        error.add_note(f"called from {position}")


def _fields_given(value: object, type_: Collected, what: str) -> Mapping[str, Any]:
    """Check the tuple or the dict that stands for a record."""
    fields = type_._fields if isinstance(type_, Record) and not isinstance(type_, Weak) else None
    if fields is not None and isinstance(value, tuple) and len(value) == len(fields):
        value = dict(zip(fields, value, strict=True))
    if fields is None or not isinstance(value, Mapping) or not set(value) <= set(fields):
        form = f"{type_}, or a tuple or a dict of {', '.join(fields)}" if fields else f"a held {type_}"
        raise ArgumentError(f"{what} must be {form}, not {type(value).__name__}")
    return value


class Held:
    """A record or an array that stays in its library's heap, and stays right however often that is collected.

    It may be passed back. A record's fields are its attributes and its items, and an array is a sequence.
    """

    __slots__ = ("_handle", "_marshaller", "_type")
    _marshaller: Marshaller
    _handle: Handle
    _type: Collected

    def __init__(self, marshaller: Marshaller, handle: Handle, type_: Collected) -> None:
        for name, value in (("_marshaller", marshaller), ("_handle", handle), ("_type", type_)):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<{self._type}>"

    def __eq__(self, other: object) -> bool:
        """Whether both stand for the same object."""
        if not isinstance(other, Held) or other._marshaller is not self._marshaller:
            return False
        with self._marshaller.heap.lock:
            return self._handle.pointer == other._handle.pointer

    def __bool__(self) -> bool:
        return not isinstance(self._type, Elements) or len(self) > 0

    def __len__(self) -> int:
        if not isinstance(self._type, Elements):
            raise ArgumentError(f"{self._type} is no array, and has no length")
        with self._marshaller.heap.lock:
            return read_word(self._handle.pointer + LENGTH_OFFSET) >> self._type._length_shift

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, self._type._fields if isinstance(self._type, Record) else range(len(self)))

    def _locate(self, key: object) -> tuple[int, Type]:
        type_ = self._type
        if isinstance(type_, Record) and isinstance(key, str) and key in type_._fields:
            return type_._fields[key]
        if not isinstance(type_, Elements) or not isinstance(key, SupportsIndex):
            raise UnknownName(f"{type_} has no field {key!r}")
        if not -(length := len(self)) <= key.__index__() < length:
            raise OutOfRange(f"the index {key} is outside this array of {length}")
        return type_._start + (key.__index__() % length << type_._shift), type_.element

    def __getitem__(self, key: int | str) -> Any:
        offset, type_ = self._locate(key)
        if isinstance(type_, Tail):
            return Held(self._marshaller, self._handle, type_)
        with self._marshaller.heap.lock:
            if isinstance(self._type, Immediate):
                return decode(type_, self._handle.pointer.to_bytes(WORD_SIZE, "little")[: type_.size])
            return self._marshaller.read(self._handle.pointer + offset, type_)

    def __setitem__(self, key: int | str, value: object) -> None:
        (offset, type_), marshaller = self._locate(key), self._marshaller
        if isinstance(type_, Tail) or isinstance(self._type, (Immediate, Weak)):
            raise ArgumentError(f"the field {key!r} of {self._type} cannot be changed")
        with marshaller.heap.lock:
            encoder = Encoder(Callback)
            words = marshaller.pack([(value, type_, "what is assigned")], encoder)
            if encoder.held:
                raise ArgumentError("the heap cannot keep a function or a buffer of Python's alive: assign an address")
            if isinstance(type_, Collected):
                marshaller.heap.write(self._handle.pointer + offset, words[0])
            else:
                ctypes.memmove(self._handle.pointer + offset, words.buffer_info()[0], type_.size)

    def __getattr__(self, name: str) -> Any:
        if name in Held.__slots__:  # while it is being copied
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value
