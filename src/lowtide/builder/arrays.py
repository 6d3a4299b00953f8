"""Arrays of any dimension and stride: their elements, and the views that slices, `reshape` and `.T` give."""

from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import Any, Final

from lowtide.builder import checks, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import EXTENT, LEAF
from lowtide.builder.array_types import ANY_ORDER, C_ORDER, FORTRAN_ORDER, Shaped, pointer_to_part
from lowtide.builder.failed_checks import BAD_VALUE
from lowtide.builder.instructions import Aggregate, Operand, word
from lowtide.builder.mistakes import counted, mistake
from lowtide.builder.types import Compound, Const, FixedArray, Pointer, Span, Type, i64
from lowtide.builder.unit import Unit
from lowtide.builder.values import Custom, Reference, Value, Variable, compute, computed
from lowtide.ir import types as ir

_TRANSPOSED: Final = {C_ORDER: FORTRAN_ORDER, FORTRAN_ORDER: C_ORDER, ANY_ORDER: ANY_ORDER}
_WHOLE_AXIS: Final = slice(None)


class NDArray(Shaped, Custom):
    """`NDArray[T, n]` is an array of n dimensions with any strides. `NDArray[T, n, "C"]` and `"F"` are contiguous."""

    def __class_getitem__(cls, what: tuple[Type | Const, int] | tuple[Type | Const, int, str]) -> "NDArray":
        if not isinstance(what, tuple) or len(what) not in (2, 3):
            raise mistake("an NDArray is written `NDArray[T, dimensions]`, perhaps with an order after them")
        return cls(*what)

    def _accepts(self, given: Type) -> bool:
        return (
            isinstance(given, NDArray)
            and (given.element, given.ndim) == (self.element, self.ndim)
            and self._pointer.writable <= given._pointer.writable
            and self.order in (given.order, ANY_ORDER)
        )

    def _literal(self, unit: Unit, value: object, what: str, is_static: bool) -> Operand:
        raise mistake(f"{what} must be {self}: make one from an Array or a pointer, with `.to`")

    def _convert(self, value: Value, wanted: Type) -> Value:
        if not (isinstance(wanted, NDArray) and wanted._accepts(self)):
            raise mistake(f"{self} cannot be converted to {wanted}")
        return computed(value._unit, wanted, value._read())

    def _convert_from(self, value: Value) -> Value:
        if not isinstance(value.type, (Span, FixedArray)):
            raise mistake(f"{value.type} cannot be converted to {self}: convert an Array, and then `reshape` it")
        return View.of(value).value().to(self)

    def _member(self, whole: Value, key: object) -> Variable:
        place = None if isinstance(key, str) else View.of(whole).index(key)
        if not isinstance(place, Variable):
            raise mistake(f"only an element of {self} can be assigned to, or has an address: give every index")
        return place

    def _item(self, whole: Value, key: object) -> object:
        view = View.of(whole)
        if not isinstance(key, str):
            found = view.index(key)
            return found.value() if isinstance(found, View) else values.read_scalar(found)
        match key:
            case "data" | "shape" | "strides":
                return getattr(view, key)
            case "ndim":
                return self.ndim
            case "length":
                return view.shape[0]
            case "size":
                return view.size()
            case "T":
                return view.transposed().value()
            case "reshape":
                return lambda *shape: view.reshape(shape[0] if shape and type(shape[0]) is tuple else shape).value()
        if not self.element._has_field(key):
            raise mistake(f"{self} has no attribute '{key}', and its elements have no such field")
        return view.column(key).value()


class View:
    """An array whose parts are separate values, so that constant strides stay constants."""

    def __init__(self, data: Value, shape: Sequence[Value], strides: Sequence[Value] | None, order: str) -> None:
        """The strides of a contiguous array follow from its shape, and may be None."""
        assert isinstance(data.type, Pointer) and data.type.element is not None
        self._unit = data._unit
        self.element = data.type.element
        self.writable = data.type.writable
        self.data = data
        self.shape = tuple(shape)
        self.order = C_ORDER if len(shape) == 1 and order == FORTRAN_ORDER else order
        self.strides = tuple(strides or self._contiguous_strides())

    @staticmethod
    def of(array: Value) -> "View":
        """Take apart an NDArray, or an Array of either kind."""
        unit, type_ = array._unit, array.type
        if isinstance(type_, (Span, FixedArray)):
            return View(values.first_element(array, type_), [array.length], None, C_ORDER)
        assert isinstance(type_, Shaped)
        whole, axes = array._read(), range(type_.ndim)
        shape = [compute(unit, EXTENT, i64, whole, word(1 + axis)) for axis in axes]
        strides = None
        if type_.order == ANY_ORDER:
            strides = [compute(unit, LEAF, i64, whole, word(1 + type_.ndim + axis)) for axis in axes]
        pointer = pointer_to_part(type_._pointer, type_.element, is_aligned=strides is None)
        return View(compute(unit, LEAF, pointer, whole, word(0)), shape, strides, type_.order)

    @property
    def type(self) -> NDArray:
        return NDArray(self.element if self.writable else Const(self.element), len(self.shape), self.order)

    def value(self) -> Value:
        type_, row = self.type, ir.ArrayType(ir.I64, len(self.shape))
        shape, strides = (Aggregate(row, [x._read() for x in part]) for part in (self.shape, self.strides))
        return computed(self._unit, type_, Aggregate(type_._lowered, [self.data._read(), shape, strides]))

    def _contiguous_strides(self) -> list[Value]:
        strides = [self._integer(self.element.size)]
        for length in self.shape[:0:-1] if self.order == C_ORDER else self.shape[:-1]:
            strides.append(strides[-1] * length)
        return strides[::-1] if self.order == C_ORDER else strides

    def _integer(self, number: object) -> Value:
        if type(number) is Value and number.type is i64 and number._unit is self._unit:
            return number
        if isinstance(number, Value):
            return computed(self._unit, i64, values.index_operand(self._unit, number))
        return Value(self._unit, i64, values.index_operand(self._unit, number))

    def _require(self, condition: Value, cause: str, *numbers: Value) -> None:
        if self._unit.body.has_checks:
            text = checks.message(self._unit, cause)
            checks.require(self._unit, condition._read(), BAD_VALUE, text, *(x._read() for x in numbers))

    def size(self) -> Value:
        return reduce(mul, self.shape)

    def transposed(self) -> "View":
        return View(self.data, self.shape[::-1], self.strides[::-1], _TRANSPOSED[self.order])

    def column(self, name: str) -> "View":
        """One field of every element. A field that is an array adds axes."""
        assert isinstance(self.element, Compound)
        field = self.element._fields[name]
        shape, strides, type_ = list(self.shape), list(self.strides), field.type
        while isinstance(type_, FixedArray):
            shape.append(self._integer(type_.length))
            type_ = type_.element
            strides.append(self._integer(type_.size))
        pointer = pointer_to_part(self.data.type, type_, is_aligned=False)
        data = compute(self._unit, op.OFFSET, pointer, self.data._read(), word(field.offset))
        return View(data, shape, strides, ANY_ORDER)

    # Indices and slices.

    def index(self, key: object, is_checked: bool = True) -> "View | Reference":
        """Give the element that a key names or, if it has slices or leaves axes out, a view."""
        keys = list(key) if isinstance(key, tuple) else [key]
        if len(keys) > len(self.shape):
            raise mistake(f"this array has {counted(len(self.shape), 'dimension')}, so it cannot take {len(keys)} keys")
        keys += [_WHOLE_AXIS] * (len(self.shape) - len(keys))
        data, shape, strides = self.data, [], []
        for each, length, stride in zip(keys, self.shape, self.strides, strict=True):
            if isinstance(each, slice):
                start, length, step = self._slice(each, length)
                shape.append(length)
                strides.append(stride if step is None else stride * step)
            else:
                start = self._checked(each, length) if is_checked else self._integer(each)
            data = compute(self._unit, op.OFFSET, data.type, data._read(), (start * stride)._read())
        if not shape:
            return Reference(data)
        is_dense = self.order != ANY_ORDER and _stays_contiguous(keys if self.order == C_ORDER else keys[::-1])
        return View(data, shape, strides, self.order if is_dense else ANY_ORDER)

    def _checked(self, key: object, length: Value) -> Value:
        if isinstance(key, int) and key < 0:
            raise mistake(f"the index {key} is outside {self.type}")
        return values.checked_index(self._unit, key, length)

    def _slice(self, key: slice, length: Value) -> tuple[Value, Value, Value | None]:
        """Work out a slice as Python does. Gives the first index, the number of elements, and any step but 1."""
        unit = self._unit
        if _is_whole(key):
            return self._integer(0), length, None

        def clamp(bound: object, default: Value, low: Value, high: Value) -> Value:
            if bound is None:
                return default
            place = self._integer(bound)
            from_end, from_start = (
                values.operate(unit, "max", place + length, low),
                values.operate(unit, "min", place, high),
            )
            return values.select(unit, place < 0, from_end, from_start)

        if _has_unit_step(key):
            zero = self._integer(0)
            start = clamp(key.start, zero, zero, length)
            return start, values.operate(unit, "max", clamp(key.stop, length, zero, length) - start, 0), None
        step = self._integer(key.step)
        self._require(step != 0, "a slice's step cannot be zero")
        falls = step < 0
        low, high = values.select(unit, falls, -1, 0), values.select(unit, falls, length - 1, length)
        start = clamp(key.start, values.select(unit, falls, high, low), low, high)
        stop = clamp(key.stop, values.select(unit, falls, low, high), low, high)
        return start, count_steps(start, stop, step), step

    # Changes of shape.

    def reshape(self, lengths: Sequence[Any]) -> "View":
        """View the same elements in another shape, in which one length may be the constant -1."""
        unknown = [axis for axis, length in enumerate(lengths) if isinstance(length, int) and length == -1]
        if not lengths or len(unknown) > 1:
            raise mistake("`reshape` takes one length or more, and only one may be -1")
        size = self.size()
        shape = [self._integer(1 if axis in unknown else length) for axis, length in enumerate(lengths)]
        product, fits = shape[0], shape[0] >= 0
        for length in shape[1:]:
            exact = product.to(types.i128) * length.to(types.i128)
            product = exact.to(i64)
            fits &= (length >= 0) & (exact == product.to(types.i128))
        for axis in unknown:
            fits &= product != 0
            shape[axis] = _unsigned_quotient(size, values.operate(self._unit, "max", product, 1))
            product *= shape[axis]
        self._require(fits & (product == size), "an array of size %lld cannot take this shape", size)
        dense = View(self.data, shape, None, C_ORDER)
        if self.order == C_ORDER:
            return dense
        step = self._common_step()
        strides = [_unsigned_quotient(stride, self._integer(self.element.size)) * step for stride in dense.strides]
        return View(self.data, shape, strides, ANY_ORDER)

    def _common_step(self) -> Value:
        """The one distance between each element and the next in C's order, without which no other shape is a view."""
        step, count = self.strides[-1], self.shape[-1]
        is_even = values.constant(self._unit, types.boolean, 1)
        for length, stride in zip(self.shape[-2::-1], self.strides[-2::-1], strict=True):
            step = values.select(self._unit, count == 1, stride, step)
            is_even &= (length == 1) | (stride == step * count)
            count *= length
        self._require(is_even | (count == 0), "the elements are unevenly spaced, so `reshape` would need a copy")
        return step


def count_steps(start: Value, stop: Value, step: Value) -> Value:
    """The length of `range(start, stop, step)`, for i64 values and a step that is not zero."""
    unit, falls = start._unit, step < 0
    low, high = values.select(unit, falls, stop, start), values.select(unit, falls, start, stop)
    return values.select(unit, low < high, _unsigned_quotient(high - low - 1, abs(step)) + 1, 0)


def _unsigned_quotient(x: Value, y: Value) -> Value:
    return compute(x._unit, op.UDIV, i64, x._read(), y._read())


def _has_unit_step(key: slice) -> bool:
    return key.step is None or (isinstance(key.step, int) and key.step == 1)


def _is_whole(key: object) -> bool:
    return isinstance(key, slice) and key.start is None and key.stop is None and _has_unit_step(key)


def _stays_contiguous(keys: list[object]) -> bool:
    """Whether some keys, from the slowest axis on, are indices, then one slice of step 1, then whole axes."""
    first, key = next((axis, key) for axis, key in enumerate(keys) if isinstance(key, slice))
    return _has_unit_step(key) and all(map(_is_whole, keys[first + 1 :]))
