"""Turn the objects that a function finds outside itself into items, and note each name that it took as constant."""

import builtins
import math
from enum import Enum
from types import ModuleType
from typing import Any

from lowtide.builder.array_types import ANY_ORDER, pointer_to_part
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.python import objects
from lowtide.builder.python.items import ArrayItem, Group, Item, numpy_number
from lowtide.builder.python.kinds import PYTHON_CLASSES, ArrayKind, Known, Origin, Scalar, check_size
from lowtide.builder.python.source import Source
from lowtide.builder.types import i64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

Binding = tuple[Any, str, object]  # a dict or an object, a key or an attribute's name, and the value


class Constants:
    """What the code of one module takes for granted. It is out of date once any of the bindings has changed."""

    def __init__(self) -> None:
        self.items: dict[tuple[int, str], Binding] = {}
        self.attributes: dict[tuple[int, str], Binding] = {}
        self.arrays: list[Any] = []  # whose addresses are in the code

    def are_current(self) -> bool:
        absent = object()
        return all(holder.get(key, absent) is value for holder, key, value in self.items.values()) and all(
            getattr(holder, name, absent) is value for holder, name, value in self.attributes.values()
        )

    def look_up(self, source: Source, name: str) -> object:
        """Find a name that is not local: in an enclosing function, in the module, or built in."""
        function = source.function
        if name in source.code.co_freevars and function.__closure__:
            cell = function.__closure__[source.code.co_freevars.index(name)]
            try:
                return self._note(self.attributes, cell, "cell_contents", cell.cell_contents)
            except ValueError:
                raise InputError(f"'{name}' has no value yet") from None
        if name in function.__globals__:
            return self._note(self.items, function.__globals__, name, function.__globals__[name])
        if not hasattr(builtins, name):
            raise InputError(f"the name '{name}' is not defined")
        return getattr(builtins, name)

    def attribute(self, holder: Known, name: str) -> object:
        owner = holder.value
        is_fixed = isinstance(owner, Enum) or any(objects.is_numpy(owner, x) for x in ("finfo", "iinfo", "dtype"))
        if not (is_fixed or isinstance(owner, (ModuleType, type)) or name in getattr(owner, "__dict__", ())):
            raise InputError(f"the attribute `{name}` of {holder} is not supported")
        if not hasattr(owner, name):
            raise InputError(f"{holder} has no attribute `{name}`")
        value = getattr(owner, name)
        is_method = callable(value) and getattr(owner, name) is not value  # each look-up binds a new one
        return value if is_fixed or is_method or owner is math or owner is objects.numpy() else self.watch(owner, name)

    def watch(self, owner: object, name: str) -> object:
        """Take an attribute as constant."""
        return self._note(self.attributes, owner, name, getattr(owner, name))

    @staticmethod
    def _note(table: dict[tuple[int, str], Binding], holder: object, key: str, value: object) -> object:
        table[id(holder), key] = holder, key, value
        return value

    def item(self, b: Builder, value: Any) -> Item:
        """The item for an object. An array's elements are read when the code runs."""
        kind = objects.kind_of_object(value)
        if isinstance(value, tuple):
            if kind is not None:
                check_size(kind)
            return Group(tuple(self.item(b, each) for each in value), objects.tuple_class(value))
        if isinstance(kind, Scalar) and kind.origin is Origin.PYTHON:
            return Known(next(each(value) for each in PYTHON_CLASSES if isinstance(value, each)))
        if isinstance(kind, Scalar) and not objects.time_units(value):
            return numpy_number(b.const(value.item(), kind.type), is_natural=value.imag == 0 and bool(value.real >= 0))
        if isinstance(kind, ArrayKind) and isinstance(value, bytes):
            data = Value(b._unit, kind.type._pointer, b._unit.string(value))
            return ArrayItem(View(data, [b.const(len(value), i64)], None, kind.type.order), kind.origin)
        if isinstance(kind, ArrayKind) and kind.origin is Origin.NUMPY and not objects.time_units(value):
            self.arrays.append(value)
            type_ = kind.type
            pointer = pointer_to_part(type_._pointer, type_.element, is_aligned=type_.order != ANY_ORDER)
            shape, strides = ([b.const(each, i64) for each in part] for part in (value.shape, value.strides))
            return ArrayItem(View(b.const(value.__array_interface__["data"][0], pointer), shape, strides, type_.order))
        return Known(value)
