"""Make operands of Python's constants: numbers, text, and tuples and dicts, which may hold values."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import SupportsIndex

from lowtide.builder import arithmetic, types
from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Aggregate, Constant, Operand, word
from lowtide.builder.keys import field_of
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Compound, Float, Integer, Type, Vector, boolean
from lowtide.builder.unit import Unit

Convert = Callable[[Unit, object, Type, str, bool], Operand]  # makes the operand for a part, which may be a Value


def describe(value: object) -> str:
    return f"the Python {type(value).__name__} {value!r:.40}"


def check_text(text: str) -> None:
    """Refuse text that has a value's `repr` in it, as an f-string leaves."""
    if " va" in text and re.search(r"<([iuf]\d+|boolean) (value|variable)>", text):
        raise mistake("Python formats this text once, before the value is known: write `b.print('x is', x)`")


def literal(unit: Unit, value: object, wanted: Type, what: str, is_static: bool, convert: Convert) -> Operand:
    """Check a Python constant against a type, and give its operand. If `is_static`, it must need no code."""
    if type(value) is int and type(wanted) is Integer and wanted._least <= value <= wanted._most:
        return Constant(wanted._lowered, value)
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays, and `array`'s
        value = value.tolist()
    if isinstance(wanted, Vector):
        return _vector(unit, value, wanted, what, convert)
    if isinstance(wanted, types.Union):
        return _union(unit, value, wanted, what, is_static, convert)
    if wanted is boolean and isinstance(value, bool):
        return Constant(wanted._lowered, value)
    if isinstance(wanted, Integer) and isinstance(value, SupportsIndex):
        number = operator.index(value)
        if not wanted._least <= number <= wanted._most:
            raise mistake(f"{what} must be {wanted}, which cannot hold {number}")
        return Constant(wanted._lowered, number)
    if isinstance(wanted, Float) and hasattr(value, "__float__"):
        try:
            return arithmetic.float_constant(wanted, float(value))
        except OverflowError:
            raise mistake(f"{what} must be {wanted}, which cannot hold {value}") from None
    if types.is_address(wanted) and value is None:
        return Constant(wanted._lowered, 0)
    if isinstance(value, (str, bytes)) and wanted in (types.ptr, types.STRING, types.pointer_to(types.i8, False)):
        return unit.string(value)
    if types.is_aggregate(wanted) and isinstance(value, (Sequence, Mapping)) and not isinstance(value, str):
        return _aggregate(unit, value, wanted, what, is_static, convert)
    raise mistake(f"{what} must be {wanted}, not {describe(value)}")


def _aggregate(
    unit: Unit,
    value: Sequence[object] | Mapping[str, object],
    wanted: Type,
    what: str,
    is_static: bool,
    convert: Convert,
) -> Operand:
    members = [type_ for _, type_ in types.members(wanted)]
    names = list(wanted._fields) if isinstance(wanted, Compound) else []
    if isinstance(value, Mapping):
        if not names or set(value) != set(names):
            raise mistake(f"{what} must be {wanted}, whose fields are {names}, not {list(value)}")
        value = [value[name] for name in names]
    if len(value) != len(members):
        raise mistake(f"{what} must be {wanted}, which has {len(members)} members, not {len(value)}")
    if not is_static:
        unit.body.check_type(wanted._lowered)
    parts = [
        convert(unit, part, type_, f"{names[n] if names else n!r} of {what}", is_static)
        for n, (part, type_) in enumerate(zip(value, members, strict=True))
    ]
    return Aggregate(wanted._lowered, parts)


def _union(unit: Unit, value: object, wanted: types.Union, what: str, is_static: bool, convert: Convert) -> Operand:
    if not isinstance(value, Mapping) or len(value) != 1:
        raise mistake(f"{what} must be {wanted}, which is written as a dict of one field")
    [(name, part)] = value.items()
    operand = convert(unit, part, field_of(wanted, name).type, f"{name!r} of {what}", is_static)
    if is_static:
        return Aggregate(wanted._lowered, [operand])
    body, whole = unit.body, unit.body.slot(wanted)
    body.do(op.CLEAR, whole, word(wanted.size))
    body.do(op.STORE, whole, operand)
    return body.add(op.LOAD, wanted._lowered, whole)


def _vector(unit: Unit, value: object, wanted: Vector, what: str, convert: Convert) -> Operand:
    """Make a vector from a sequence of lanes, or from one constant for them all."""
    if not isinstance(value, Sequence):
        lane = convert(unit, value, wanted.element, what, False)
        assert isinstance(lane, Constant)
        return Constant(wanted._lowered, lane.bits)
    if len(value) != wanted.length:
        raise mistake(f"{what} must be {wanted}, which has {wanted.length} lanes, not {len(value)}")
    lanes = [convert(unit, lane, wanted.element, f"a lane of {what}", False) for lane in value]
    return unit.body.add(op.BUILD, wanted._lowered, *lanes)
