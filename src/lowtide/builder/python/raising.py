"""Raise one of Python's exceptions from compiled code. A check fails, and Python makes the exception afterwards."""

import struct
from collections.abc import Callable
from itertools import count
from typing import Any, Final, NamedTuple, NoReturn

from lowtide.builder import checks
from lowtide.builder.builder import Builder
from lowtide.builder.failed_checks import FIRST_RAISE
from lowtide.builder.python.conversions import cast
from lowtide.builder.python.flow import PathEnds
from lowtide.builder.python.items import Group, Item, Number, kind_of, python_type
from lowtide.builder.python.kinds import COMPLEX, Known
from lowtide.builder.types import boolean, f64, i64, u64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

Maker = Callable[[int, int], Any]  # it is given the two numbers of the failed check

_KINDS: Final = count(FIRST_RAISE)  # no two in a process are the same, since one module's code may call another's


class Text(NamedTuple):
    """An f-string: each part, with its conversion and its format."""

    parts: list[tuple[Item, str, str]]


class Raiser:
    """Records one `raise`. Its arguments may hold two numbers that are known only when the code runs."""

    def __init__(self, b: Builder, makers: dict[int, Maker]) -> None:
        self._b = b
        self._makers = makers
        self._words: list[Value] = []

    def record(self, exception: Any, arguments: list[Item | Text]) -> NoReturn:
        b, parts, kind = self._b, list(map(self._maker, arguments)), next(_KINDS)
        unit, position = b._unit, b._body.position
        note = f'raised by compiled code: file "{position and position.file}", line {position and position.line}'

        def make(first: int, second: int) -> BaseException:
            error: BaseException = exception(*(part(first, second) for part in parts))
            error.add_note(note)
            return error

        self._makers[kind] = make
        text = checks.message(unit, "an exception was raised")
        checks.require(unit, b.const(False, boolean)._read(), kind, text, *(word._read() for word in self._words))
        b.unreachable()
        raise PathEnds

    def _maker(self, item: Item | Text) -> Maker:
        if isinstance(item, Known):
            return lambda first, second: item.value
        if isinstance(item, Group):
            items = list(map(self._maker, item.items))
            return lambda *words: tuple.__new__(item.python_class, [each(*words) for each in items])
        if isinstance(item, Text):
            parts = [(self._maker(part), f"{{0{conversion}:{{1}}}}", form) for part, conversion, form in item.parts]
            return lambda *words: "".join(template.format(part(*words), form) for part, template, form in parts)
        if not isinstance(item, Number) or item.kind.category == COMPLEX:
            raise InputError(f"an exception cannot hold {kind_of(item)}")
        if len(self._words) == 2:
            raise InputError("an exception can hold only two numbers that are computed")
        type_, place = u64 if item.kind.type == u64 else python_type(item.kind.type), len(self._words)
        value = cast(self._b, item, type_)
        self._words.append(self._b.bitcast(value, i64) if type_ is f64 else value.to(i64))
        letter = {boolean: "?7x", i64: "q", u64: "Q", f64: "d"}[type_]
        return lambda *words: struct.unpack(letter, struct.pack("q", words[place]))[0]
