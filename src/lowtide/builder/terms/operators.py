"""What Python's operators mean for terms. They mean what they do in Python, but for integers, which wrap."""

from typing import Final

from lowtide.builder.terms.emitter import Emitter, Operand, Result, integer
from lowtide.builder.terms.types import ANY, BOOL, FLOAT, INT, NEVER, STR, Type, agree, either
from lowtide.frontends.stg.syntax import Atom, Literal, Rep

_COMPARISONS: Final = {"==": "==#", "!=": "/=#", "<": "<#", "<=": "<=#", ">": ">#", ">=": ">=#"}
_BITWISE: Final = {"&": "andI#", "|": "orI#", "^": "xorI#"}
_PRIMOPS: Final = {
    INT: {symbol: f"{symbol}#" for symbol in "+-*"} | _BITWISE | _COMPARISONS,
    FLOAT: {symbol: f"{symbol}##" for symbol in "+-*/"} | {symbol: f"{name}#" for symbol, name in _COMPARISONS.items()},
    BOOL: _BITWISE | _COMPARISONS,
}
_SHIFTS: Final = {"<<": "uncheckedIShiftL#", ">>": "uncheckedIShiftRA#"}
_UNARY: Final = {("-", INT): "negateInt#", ("-", FLOAT): "negateDouble#", ("~", INT): "notI#"}
_HINTS: Final = {("/", INT): ": use `//`, or `.to(float)`"}


def _unknown(e: Emitter, symbol: str) -> None:
    e.fail(f"`{symbol}` does not know the type of what it takes: say, with `.as_(int)` or the like")


def unary(e: Emitter, symbol: str, operand: Operand) -> Result:
    if operand.type in (ANY, NEVER):
        _unknown(e, symbol)
    if (symbol, operand.type) == ("~", BOOL):
        return binary(e, "^", operand, Operand(integer(1), BOOL))
    if (symbol, operand.type) not in _UNARY:
        e.fail(f"`{symbol}` cannot take {operand.type}")
    return e.primitive(_UNARY[symbol, operand.type], [e.atom(operand, operand.type, "")], operand.type)


def _adapted(operand: Operand, other: Type) -> Operand:
    """Turn an integer constant into a float if the other operand is one."""
    if (operand.type, other) == (INT, FLOAT) and isinstance(operand.atom, Literal):
        return Operand(Literal(Rep.DOUBLE, float(operand.atom.value)), FLOAT)
    return operand


def binary(e: Emitter, symbol: str, left: Operand, right: Operand) -> Result:
    left, right = _adapted(left, right.type), _adapted(right, left.type)
    if not agree(left.type, right.type):
        e.fail(f"`{symbol}` cannot mix {left.type} and {right.type}")
    type_ = either([operand.type for operand in (left, right) if operand.type != ANY])
    if type_ in (ANY, NEVER):
        _unknown(e, symbol)
    x, y = e.atom(left, type_, ""), e.atom(right, type_, "")
    if symbol in _PRIMOPS.get(type_, ()):
        return e.primitive(_PRIMOPS[type_][symbol], [x, y], BOOL if symbol in _COMPARISONS else type_)
    if type_ == INT and symbol in ("//", "%"):
        return _divide(e, symbol == "%", x, y)
    if type_ == INT and symbol in _SHIFTS:
        return _shift(e, symbol, x, y)
    if type_.element and symbol == "+":
        return e.call("append", [x, y], type_)
    if type_.element == INT and symbol in _COMPARISONS:
        return binary(e, symbol, e.name(e.call("compare", [x, y], INT)), Operand(integer(0), INT))
    e.fail(f"`{symbol}` cannot take {type_}{_HINTS.get((symbol, type_), '')}")


def _on_ints(e: Emitter, name: str, *atoms: Atom) -> Atom:
    return e.primitive(name, list(atoms), INT).atom


def _divide(e: Emitter, wants_remainder: bool, x: Atom, y: Atom) -> Result:
    """Divide as Python does. For a positive constant, correct the machine's result if its remainder is negative."""
    if not (isinstance(y, Literal) and isinstance(y.value, int) and y.value > 0):
        return e.call("mod" if wants_remainder else "div", [x, y], INT)
    remainder = _on_ints(e, "remInt#", x, y)
    sign = _on_ints(e, "uncheckedIShiftRA#", remainder, integer(63))
    if wants_remainder:
        return e.primitive("+#", [remainder, _on_ints(e, "andI#", sign, y)], INT)
    return e.primitive("+#", [_on_ints(e, "quotInt#", x, y), sign], INT)


def _shift(e: Emitter, symbol: str, x: Atom, count: Atom) -> Result:
    """Shift by any count. The primops take counts up to 63, and any other shifts all the bits out."""
    if isinstance(count, Literal) and count.value in range(64):
        return e.primitive(_SHIFTS[symbol], [x, count], INT)
    too_far = _on_ints(e, "negateInt#", _on_ints(e, "gtWord#", count, integer(63)))
    bounded = _on_ints(e, "andI#", _on_ints(e, "orI#", count, too_far), integer(63))
    if symbol == "<<":
        x = _on_ints(e, "andI#", x, _on_ints(e, "notI#", too_far))
    return e.primitive(_SHIFTS[symbol], [x, bounded], INT)


def convert(e: Emitter, operand: Operand, wanted: Type) -> Result:
    given = operand.type
    if given in (ANY, NEVER):
        _unknown(e, "to")
    if given == wanted:
        return operand
    if given not in _PRIMOPS or (wanted not in _PRIMOPS and (wanted != STR or given == BOOL)):
        e.fail(f"{given} cannot be converted to {wanted}")
    atom = e.atom(operand, given, "")
    if wanted == STR:
        return e.call("show_int" if given == INT else "show_double", [atom], STR)
    if wanted == BOOL:
        return binary(e, "!=", Operand(atom, given), Operand(integer(0), INT))
    if FLOAT not in (given, wanted):
        return Operand(atom, wanted)
    return e.primitive("int2Double#" if wanted == FLOAT else "double2Int#", [atom], wanted)
