"""Throwing and catching. A thrown value is a C++ exception of type `long`, or on Windows `long long`."""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder import values
from lowtide.builder.instructions import Address, Constant, Operand, word
from lowtide.builder.types import Signature, boolean, i64, ptr
from lowtide.builder.unit import GlobalVariable, Unit
from lowtide.builder.values import Value
from lowtide.ir import types as ir

_TYPE_OF_LONG: Final = "_ZTIl"
_THROW: Final = Signature(None, [ptr, ptr, ptr])
_LANDED: Final = ir.StructType([ir.PTR, ir.I32])  # an exception, and the selector of its type


def _type_of_long(unit: Unit) -> Address:
    unit.variables.setdefault(_TYPE_OF_LONG, GlobalVariable(ir.PTR, None, constant=True))
    return Address(_TYPE_OF_LONG)


def throw(unit: Unit, payload: Operand) -> None:
    body = unit.body
    exception = body.add(op.CALL_LIBRARY, ir.PTR, Address("__cxa_allocate_exception"), word(i64.size))
    body.do(op.STORE, exception, payload)
    routine = Value(unit, _THROW, Address("__cxa_throw"))
    routine(values.computed(unit, ptr, exception), Value(unit, ptr, _type_of_long(unit)), None)
    body.leave(op.UNREACHABLE)


def land(unit: Unit, anything: bool = False) -> tuple[Value, Value]:
    """Open a landing pad. Gives whether a value was thrown and, if so, that value.

    Unless `anything` is to be caught, other exceptions go on their way.
    """
    body, type_ = unit.body, _type_of_long(unit)
    caught_types = [type_, Constant(ir.PTR, 0)] if anything else [type_]
    pad = body.add(op.LANDING_PAD, _LANDED, *caught_types)
    exception, selector = body.add(op.EXTRACT, ir.PTR, pad, word(0)), body.add(op.EXTRACT, ir.I32, pad, word(1))
    is_value = body.add(op.EQ, ir.I1, selector, body.add(op.TYPE_ID, ir.I32, type_))
    if not anything:  # once inlined, this pad also stops for whatever its caller's does
        caught, other = body.new_block(), body.new_block()
        body.branch(is_value, caught, other, other)
        body.do(op.RESUME, pad)
        body.end([], caught)
    address = body.add(op.CALL_LIBRARY, ir.PTR, Address("__cxa_begin_catch"), exception)
    if anything:  # another exception may be too small to read from
        address = body.add(op.SELECT, ir.PTR, is_value, address, type_)
    payload = values.compute(unit, op.LOAD, i64, address)
    body.do(op.CALL_LIBRARY, Address("__cxa_end_catch"))
    return values.computed(unit, boolean, is_value), payload
