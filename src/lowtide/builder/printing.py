"""Record a `print`: C's `asprintf` makes the whole text, and one call writes it."""

from collections.abc import Callable, Sequence
from typing import Final

from lowtide.builder import types, values
from lowtide.builder.c_library import call_c
from lowtide.builder.failed_checks import escape
from lowtide.builder.hooks import PRINT
from lowtide.builder.instructions import Address
from lowtide.builder.literals import check_text
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.statements import Statements
from lowtide.builder.types import FixedArray, Float, Integer, Signature, Struct, Tuple, Vector, f32, f64, i32, ptr, u8
from lowtide.builder.unit import Body, Unit
from lowtide.builder.values import Value

_SPELL_FLOAT: Final = ".spell_float"
_FLOAT_TEXT: Final = FixedArray(u8, 32)


def _helper(unit: Unit, name: str, signature: Signature, build: Callable[..., None]) -> Value:
    """Give a function that the module's code shares. If it is new, `build` is given its builder and parameters."""
    function = Value(unit, signature, Address(name))
    if name not in unit.bodies:
        unit.open.append(body := Body(name, signature, exported=False, has_checks=False))
        try:
            b = Statements(unit, body, function)
            build(b, *b.parameters)
            b._finish(user_site())
        finally:
            unit.open.pop()
        unit.signatures[name], unit.bodies[name] = signature, body
    return function


def record_print(b: Statements, parts: Sequence[object], separator: str, end: str) -> None:
    if not (isinstance(separator, str) and isinstance(end, str)):
        raise mistake("the `sep` and the `end` of `print` must each be a str")
    arguments: list[Value] = []
    template = _literal(separator).join(_template(b, part, arguments) for part in parts) + _literal(end)
    text = b.var(ptr)
    with b.if_(call_c(b, "asprintf", text.address, template, *arguments) >= 0):
        _helper(b._unit, PRINT, Signature(None, [ptr]), _define_write)(text)


def _literal(text: str) -> str:
    if "\0" in text:
        raise mistake("`print` cannot write a null character")
    check_text(text)
    return escape(text.encode(errors="surrogateescape").decode(errors="surrogateescape"))


def _template(b: Statements, part: object, arguments: list[Value]) -> str:
    """Give the format for one part, and add the arguments that it needs."""
    if isinstance(part, tuple):
        return f"({', '.join(_template(b, each, arguments) for each in part)}{',' if len(part) == 1 else ''})"
    if isinstance(part, list):
        return f"[{', '.join(_template(b, each, arguments) for each in part)}]"
    if not isinstance(part, Value):
        return _literal(part if isinstance(part, str) else str(part))
    type_ = part.type
    if isinstance(type_, Tuple):
        return _template(b, tuple(iter(part)), arguments)
    if isinstance(type_, Struct):
        fields = [f"{escape(name)}={_template(b, part[name], arguments)}" for name in type_.fields]
        return f"{_literal(str(type_))}({', '.join(fields)})"
    if isinstance(type_, (FixedArray, Vector)):
        return _template(b, list(iter(part)), arguments)
    directive, argument = _scalar(b, part)
    arguments.append(argument)
    return directive


def _scalar(b: Statements, value: Value) -> tuple[str, Value]:
    type_ = value.type
    if type_ is types.boolean:
        return "%s", b.select(value, "True", "False")
    if isinstance(type_, Integer) and type_.bits <= 64:
        return ("%lld", value.to(types.i64)) if types.is_signed(type_) else ("%llu", value.to(types.u64))
    if isinstance(type_, Float):
        text = values.new_variable(b._unit, _FLOAT_TEXT)
        spell = _helper(b._unit, _SPELL_FLOAT, Signature(None, [ptr, f64, types.boolean]), _define_spell_float)
        spell(text, value.to(f64), type_ is f32)
        return "%s", text.address
    if types.is_address(type_):
        return ("%s", value.to(type_)) if type_ == types.STRING else ("0x%llx", value.to(types.u64))
    raise mistake(f"`print` cannot take {type_}")


def _define_write(b: Statements, text: Value) -> None:
    call_c(b, "printf", "%s", text)
    call_c(b, "fflush", None)
    call_c(b, "free", text)


def _define_spell_float(b: Statements, text: Value, x: Value, is_single: Value) -> None:
    """Write a float as Python's `repr` does, with the fewest digits that read back as the same number."""
    with b.if_(~b.isfinite(x)):
        call_c(b, "sprintf", text, b.select(b.isnan(x), "nan", b.select(x < 0, "-inf", "inf")))
        b.ret()
    with b.for_range(b.const(17, i32)) as places:
        call_c(b, "sprintf", text, "%.*e", places, x)
        rounded = call_c(b, "strtod", text, None)
        with b.if_(b.select(is_single, rounded.to(f32).to(f64), rounded) == x):
            exponent = call_c(b, "atoi", call_c(b, "strchr", text, ord("e")) + 1)
            with b.if_((exponent >= -4) & (exponent < 16)):
                call_c(b, "sprintf", text, "%.*f", b.max(places - exponent, 1), rounded)
            b.ret()
