"""Call a module of `lowtide.cmm` from Python, and hold its records and arrays. See Note [Pointers in Python]."""

import ctypes
import struct
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, SupportsIndex

from lowtide.builder.records.types import (
    ELEMENTS_START,
    LENGTH_OFFSET,
    LINE_NOTE,
    Array,
    Collected,
    Object,
    Record,
    String,
)
from lowtide.builder.types import Float, Integer, Signature, Type, u8
from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.jit.allocation import ObjectBatch, is_sequence
from lowtide.jit.buffers import letters_for
from lowtide.jit.calls import Callback
from lowtide.jit.conversions import Encoder, decode
from lowtide.jit.failures import ArgumentError, OutOfRange, Thrown, UnknownName, check_arguments
from lowtide.jit.heap import Handle, Heap, read_bytes, read_word
from lowtide.jit.runtime import runtime_symbols
from lowtide.jit.traps.causes import failure_of_check
from lowtide.support.errors import Error

_Part = tuple[int, object, Type]  # a field or an element that is still to be packed, with its place


def _explain(exception: int) -> Error:
    """The error for an exception that the module did not catch."""
    info, content = read_word(exception), read_word(exception + WORD_SIZE)
    if ctypes.c_uint32.from_address(info - 2 * WORD_SIZE).value:  # it has a pointer, to a message
        message, separator, line = read_bytes(content).decode(errors="replace").partition(LINE_NOTE)
        failure = failure_of_check(read_word(exception + 2 * WORD_SIZE))(message)
        if separator:
            failure.add_note(f"{separator.strip()} {line}")
        return failure
    return Thrown(ctypes.c_int64(content).value)


class Marshaller:
    """Converts values between Python and one library's heap, and makes its calls."""

    def __init__(self, heap: Heap, infos: dict[Record, int]) -> None:
        self.heap = heap
        self._infos = infos
        self._records = {info: record for record, info in infos.items()}

    def call(self, name: str, entry: str, signature: Signature, /, *arguments: object, **keywords: object) -> Any:
        check_arguments(name, len(signature.parameters), arguments, keywords)
        names = [f"argument {position + 1} of {name}" for position in range(len(arguments))]
        with self.heap.lock:
            encoder = Encoder(Callback)
            words = self.pack(list(zip(arguments, signature.parameters, names, strict=True)), encoder)
            words.insert(0, self.heap.addresses[name])
            try:
                self.heap.call(self.heap.addresses[entry], words, _explain)
                encoder.check_unwritten()
            finally:
                encoder.held.clear()
            return signature.result and self.read(words.buffer_info()[0], signature.result)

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
            elif value is not None and not batch.reuse(slot, value, type_):
                pack = self._pack_array if isinstance(type_, Array) else self._pack_record
                part = what if what.startswith("a part of") else f"a part of {what}"
                waiting += [(*each, part) for each in pack(batch, slot, value, type_, what)]
                batch.remember(slot, value, type_)
        return batch.commit()

    def _pack_record(self, batch: ObjectBatch, slot: int, value: Any, type_: Any, what: str) -> list[_Part]:
        fields = getattr(type_, "_fields", {})
        if isinstance(value, tuple) and len(value) == len(fields):
            value = dict(zip(fields, value, strict=True))
        if type_ is Object or not isinstance(value, Mapping) or not set(value) <= set(fields):
            form = f"{type_}, or a tuple or a dict of {', '.join(fields)}" if fields else f"a held {type_}"
            raise ArgumentError(f"{what} must be {form}, not {type(value).__name__}")
        start = WORD_SIZE * batch.add(slot, [self._infos[type_]] + [0] * (type_._layout.size // WORD_SIZE - 1))
        return [(start + fields[name].offset, content, fields[name].type) for name, content in value.items()]

    def _pack_array(self, batch: ObjectBatch, slot: int, value: Any, type_: Any, what: str) -> list[_Part]:
        element, content = type_.element, None
        if isinstance(value, str) and type_ is String:
            value = value.encode(errors="surrogateescape")
        if not is_sequence(value):
            raise ArgumentError(f"{what} must be {type_}, not {type(value).__name__}")
        if isinstance(element, (Integer, Float)):
            with suppress(struct.error, OverflowError, TypeError):  # the slow way will say what is wrong
                content = (
                    value
                    if isinstance(value, bytes) and element == u8
                    else struct.pack(f"{len(value)}{letters_for(element)[0]}", *value)
                )
        size, is_plain = len(value) * element.size, not isinstance(element, Collected)
        info = runtime_symbols()["stg_ARR_WORDS_info" if is_plain else "stg_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY_info"]
        start = WORD_SIZE * batch.add(slot, [info, size if is_plain else len(value)]) + ELEMENTS_START
        batch.words.frombytes((content or b"").ljust(size + -size % WORD_SIZE, b"\0"))
        return [] if content else [(start + element.size * at, each, element) for at, each in enumerate(value)]

    def read(self, address: int, type_: Type) -> Any:
        if not isinstance(type_, Collected):
            return decode(type_, ctypes.string_at(address, type_.size))
        pointer = read_word(address)
        if not pointer or type_ is String:
            return read_bytes(pointer).decode(errors="surrogateescape") if pointer else None
        return Held(self, self.heap.hold(pointer), self._records[read_word(pointer)] if type_ is Object else type_)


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
        return isinstance(self._type, Record) or len(self) > 0

    def __len__(self) -> int:
        if not isinstance(self._type, Array):
            raise ArgumentError(f"{self._type} is a record, and has no length")
        with self._marshaller.heap.lock:
            return read_word(self._handle.pointer + LENGTH_OFFSET) >> self._type._length_shift

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, self._type._fields if isinstance(self._type, Record) else range(len(self)))

    def _locate(self, key: object) -> tuple[int, Type]:
        type_ = self._type
        if isinstance(type_, Record) and isinstance(key, str) and key in type_._fields:
            return type_._fields[key]
        if not isinstance(type_, Array) or not isinstance(key, SupportsIndex):
            raise UnknownName(f"{type_} has no field {key!r}")
        if not -(length := len(self)) <= key.__index__() < length:
            raise OutOfRange(f"the index {key} is outside this array of {length}")
        return ELEMENTS_START + (key.__index__() % length << type_._shift), type_.element

    def __getitem__(self, key: int | str) -> Any:
        offset, type_ = self._locate(key)
        with self._marshaller.heap.lock:
            return self._marshaller.read(self._handle.pointer + offset, type_)

    def __setitem__(self, key: int | str, value: object) -> None:
        (offset, type_), marshaller = self._locate(key), self._marshaller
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
