"""Typed values with Python's operators, and variables. `literals.py` has the constants that may stand for them."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, SupportsIndex

from lowtide.builder import arithmetic, checks, types
from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import LOAD_UNALIGNED, STORE_UNALIGNED
from lowtide.builder.array_types import pointer_to_part
from lowtide.builder.compiling import BuiltModule
from lowtide.builder.instructions import Address, Constant, Opcode, Operand, word
from lowtide.builder.keys import check_element, field_name, field_of, lane_index
from lowtide.builder.literals import check_text, describe, literal
from lowtide.builder.mistakes import NO_KEYWORDS, counted, mistake
from lowtide.builder.operators import Operators
from lowtide.builder.types import (
    Compound,
    FixedArray,
    Float,
    Integer,
    Pointer,
    Signature,
    Span,
    Type,
    Vector,
    boolean,
    i64,
)
from lowtide.builder.unit import BasicBlock, Unit

_assign = object.__setattr__  # since assigning to a value's attribute stores to a field


class Custom(Type, ABC):
    """A type that says for itself what its values can do. Unless it does say, they act as structs."""

    @abstractmethod
    def _accepts(self, given: Type) -> bool: ...

    @abstractmethod
    def _convert(self, value: "Value", wanted: Type) -> "Value": ...

    def _convert_from(self, value: "Value") -> "Value":
        raise mistake(f"{value.type} cannot be converted to {self}")

    def _literal(self, unit: Unit, value: object, what: str, is_static: bool) -> Operand:
        return literal(unit, value, self, what, is_static, operand_of)

    def _member(self, whole: "Value", key: object) -> "Variable":
        return _plain_member(whole, key)

    def _item(self, whole: "Value", key: object) -> Any:
        return _plain_item(whole, key)

    def _unary(self, symbol: str, x: "Value") -> "Value":
        raise mistake(f"`{symbol}` cannot take {self}")

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> "Value":
        raise mistake(f"`{symbol}` cannot take {self}")


class Managed(Custom):
    """A type whose values point at objects of the collector's, as the records and arrays of `lowtide.cmm` do."""

    _is_collected = True


class Value(Operators["Value"]):
    """A value that the generated code computes. Where one is wanted, a Python constant will do too."""

    __slots__ = ("_block", "_unit", "_operand", "type")
    type: Type
    _unit: Unit
    _operand: Operand
    _block: BasicBlock | None

    def __init__(self, unit: Unit, type_: Type, operand: Operand, block: BasicBlock | None = None) -> None:
        """`block` is where it is computed, or None for a constant."""
        _assign(self, "type", type_)
        _assign(self, "_unit", unit)
        _assign(self, "_operand", operand)
        _assign(self, "_block", block)

    def __repr__(self) -> str:
        return f"<{self.type} value>"

    def __hash__(self) -> int:
        if self._unit.open and (on_hash := self._unit.body.on_hash) is not None:
            on_hash(self, sys._getframe(1))
        return id(self)

    def _read(self) -> Operand:
        if self._block is not None and self._block is not self._unit.body.block:
            self._unit.body.note_use(self._block)
        return self._operand

    def to(self, type_: Type, /) -> "Value":
        """Convert to another type, as a cast in C does."""
        if type_ is self.type and type(type_) in (Integer, Float):
            return computed(self._unit, type_, self._read())
        wanted = types.check_type(type_, "what a value is converted to")
        if isinstance(self.type, Custom):
            return self.type._convert(self, wanted)
        if isinstance(wanted, Custom):
            return wanted._convert_from(self)
        if types.is_address(self.type) and types.is_address(wanted) and not isinstance(self, Variable):
            return Value(self._unit, wanted, self._operand, self._block)
        return computed(self._unit, wanted, arithmetic.convert(self._unit.body, self._read(), self.type, wanted))

    def _operate(self, symbol: str, x: object, y: object) -> "Value":
        return operate(self._unit, symbol, x, y)

    def __neg__(self) -> "Value":
        if isinstance(self.type, Custom):
            return self.type._unary("-", self)
        if isinstance(self.type._lane, Float):
            return compute(self._unit, op.FNEG, self.type, self._read())
        if not isinstance(self.type._lane, Integer):
            raise mistake(f"`-` cannot take {self.type}")
        return operate(self._unit, "-", constant(self._unit, self.type, 0), self)

    def __invert__(self) -> "Value":
        if not self.type._lowered.lane.is_integer:
            raise mistake(f"`~` cannot take {self.type}")
        return self ^ constant(self._unit, self.type, -1)

    def __pow__(self, other: object) -> NoReturn:
        raise mistake("there is no `**`: multiply, or use `pow` of the builder")

    def __abs__(self) -> "Value":
        if isinstance(self.type, Custom):
            return self.type._unary("abs", self)
        if isinstance(self.type._lane, Float):
            return compute(self._unit, op.FABS, self.type, self._read())
        return select(self._unit, self < 0, -self, self)

    def __bool__(self) -> NoReturn:
        raise mistake(
            f"this {self.type} is known only when the code runs: for `if`, `and`, `or` and `not`, "
            "use `if_`, `all`, `any` and `~`"
        )

    def __index__(self) -> NoReturn:
        raise mistake(f"this {self.type} is known only when the code runs: for `range`, use `for_range`")

    def __len__(self) -> int:
        """Count the parts that unpacking gives, which `f(*pair)` asks for first."""
        if isinstance(self.type, (types.Struct, FixedArray, Vector)):
            return len(self.type._fields) if isinstance(self.type, types.Struct) else self.type.length
        raise mistake(f"`len` cannot take {self.type}: an Array has `.length`")

    def __iter__(self) -> Iterator["Value"]:
        """Unpack a struct, a tuple, a fixed array or a vector."""
        if isinstance(self.type, types.Struct):
            return iter([self[name] for name in self.type._fields])
        if isinstance(self.type, (FixedArray, Vector)):
            return iter([self[index] for index in range(self.type.length)])
        raise mistake(f"Python cannot loop over {self.type}: use `for_range`")

    def __call__(self, /, *arguments: object, **keywords: NoReturn) -> Any:
        """Call a function. The result is a Value, or None if there is none."""
        if keywords:
            raise mistake(NO_KEYWORDS)
        return call(self._unit, self, arguments)

    def __getattr__(self, name: str) -> "Value":
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "length" and isinstance(self.type, (FixedArray, Vector)):
            return constant(self._unit, i64, self.type.length)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value

    def __getitem__(self, key: object) -> "Value":
        """Give a field or an element. A scalar is read now; a struct or a fixed array in memory is referred to."""
        item: Value = self.type._item(self, key) if isinstance(self.type, Custom) else _plain_item(self, key)
        return item

    def __setitem__(self, key: object, value: object) -> None:
        if isinstance(self.type, Vector) and isinstance(self, Variable):
            self.set(_with_lane(self, self.type, key, value))
        else:
            member(self, key).set(value)


def _updater(symbol: str) -> Callable[["Variable", object], "Variable"]:
    def update(self: "Variable", other: object) -> "Variable":
        self.set(operate(self._unit, symbol, self, other))
        return self

    return update


class Variable(Value):
    """A place that can be assigned to. Used as a value, it stands for what it holds at that point."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<{self.type} variable>"

    def get(self) -> Value:
        """Read what it holds now, which later assignments leave alone."""
        return computed(self._unit, self.type, self._read())

    @abstractmethod
    def set(self, value: object, /) -> None: ...

    @property
    @abstractmethod
    def address(self) -> Value:
        """A pointer to the variable. One that the collector manages has none."""

    __iadd__, __isub__, __imul__, __itruediv__ = _updater("+"), _updater("-"), _updater("*"), _updater("/")
    __ifloordiv__, __imod__, __ilshift__, __irshift__ = _updater("//"), _updater("%"), _updater("<<"), _updater(">>")
    __iand__, __ior__, __ixor__ = _updater("&"), _updater("|"), _updater("^")


class Reference(Variable):
    """The memory that a pointer points at."""

    __slots__ = ("_address", "_is_aligned", "_made_at")
    _address: Value
    _is_aligned: bool
    _made_at: int

    def __init__(self, address: Value) -> None:
        if not isinstance(address.type, Pointer) or address.type.element is None:
            raise mistake(f"{address.type} points at no known type: convert it with `.to(Pointer[...])`")
        type_ = types.check_plain(address.type.element, "what a pointer points at")
        super().__init__(address._unit, type_, address._operand)
        _assign(self, "_address", address)
        _assign(self, "_is_aligned", address.type._is_aligned)
        _assign(self, "_made_at", self._unit.body.overwrites.count if self._unit.open else 0)

    @property
    def address(self) -> Value:
        return self._address

    def _read(self) -> Operand:
        return self._unit.body.add(
            op.LOAD if self._is_aligned else LOAD_UNALIGNED, self.type._lowered, self.address._read()
        )

    def set(self, value: object, /) -> None:
        unit = self._unit
        if not _is_writable(self):
            raise mistake(f"this {self.type} is constant")
        if isinstance(value, Reference) and value.type == self.type and types.is_aggregate(self.type):
            source = operand_of(unit, value.address, types.ptr, "the source")
            if unit.body.overwrites.hit(source, value._made_at):
                raise mistake(f"this {self.type} has been overwritten since it was named: copy it first, with `.get()`")
            unit.body.do(op.MOVE, self.address._read(), source, word(self.type.size))
        else:
            new = operand_of(unit, value, self.type, "what is assigned")
            unit.body.do(op.STORE if self._is_aligned else STORE_UNALIGNED, self.address._read(), new)
        if types.is_aggregate(self.type):
            unit.body.overwrites.note(self._operand)
        if unit.body.on_assignment is not None:
            unit.body.on_assignment(self)


class FunctionValue(Value):
    """A function of a module, defined or only declared."""

    __slots__ = ("_is_exported", "_module", "_name")
    type: Signature
    _name: str
    _is_exported: bool
    _module: BuiltModule

    def __init__(self, module: BuiltModule, unit: Unit, name: str, signature: Signature, exported: bool) -> None:
        super().__init__(unit, signature, Address(name))
        _assign(self, "_module", module)
        _assign(self, "_name", name)
        _assign(self, "_is_exported", exported)

    def __repr__(self) -> str:
        return f"<function {self._name}{self.type}>"


def constant(unit: Unit, type_: Type, bits: int) -> Value:
    return Value(unit, type_, Constant(type_._lowered, bits))


def computed(unit: Unit, type_: Type, operand: Operand) -> Value:
    """Wrap an operand as a value that may be used wherever the current block dominates."""
    return Value(unit, type_, operand, unit.body.block)


def compute(unit: Unit, opcode: Opcode, type_: Type, *operands: Operand) -> Value:
    """Record one instruction, and give its result."""
    body = unit.body
    return Value(unit, type_, body.add(opcode, type_._lowered, *operands), body.block)


def new_variable(unit: Unit, type_: Type) -> Reference:
    if type_._is_collected:
        raise mistake(types.NEEDS_COLLECTOR)
    return Reference(Value(unit, Pointer(type_), unit.body.slot(type_), unit.body.block))


# Making types agree.


def type_of(*values: object) -> Type:
    """The type of the first vector or else Value among these, or else the natural one for the first Python constant."""
    found = [value.type for value in values if isinstance(value, Value)]
    if found:
        return next((type_ for type_ in found if isinstance(type_, Vector)), found[0])
    first = values[0]
    if isinstance(first, (str, bytes)):
        return types.STRING
    if isinstance(first, bool):
        return boolean
    if any(isinstance(value, float) for value in values):
        return types.f64
    if isinstance(first, SupportsIndex):
        return i64
    raise mistake(f"{describe(first)} has no type of its own: give it one with `const`")


def _accepts(wanted: Type, given: Type) -> bool:
    if wanted is given:
        return True
    if isinstance(wanted, Custom):
        return wanted._accepts(given)
    if isinstance(wanted, Span) and isinstance(given, Span):
        return _accepts(wanted._pointer, given._pointer)
    if isinstance(wanted, Pointer) and wanted.element is None:
        return types.is_address(given)
    if isinstance(wanted, Pointer) and isinstance(given, Pointer):
        return wanted.element == given.element and wanted.writable <= given.writable
    return wanted == given


def operand_of(unit: Unit, value: object, wanted: Type, what: str, is_static: bool = False) -> Operand:
    """Check a value or a Python constant against a type, and give its operand. If `is_static`, it must need no code."""
    if not isinstance(value, Value):
        if isinstance(value, str):
            check_text(value)
        if isinstance(wanted, Custom):
            return wanted._literal(unit, value, what, is_static)
        return literal(unit, value, wanted, what, is_static, operand_of)
    if value._unit is not unit:
        raise mistake(f"{what} belongs to another module")
    if isinstance(value, Reference) and isinstance(value.type, FixedArray) and isinstance(wanted, (Pointer, Span)):
        first = value.address.to(types.pointer_to(value.type.element, _is_writable(value)))
        decayed = (first, value.type.length) if isinstance(wanted, Span) else first
        return operand_of(unit, decayed, wanted, what, is_static)
    if not _accepts(wanted, value.type):
        hint = "" if types.is_aggregate(wanted) or types.is_aggregate(value.type) else f": use `.to({wanted})`"
        raise mistake(f"{what} must be {wanted}, not {value.type}{hint}")
    if is_static and (isinstance(value, Variable) or value._block is not None):
        raise mistake(f"{what} must be a constant")
    return value._read()


def spread(value: object, wanted: Type) -> object:
    """Put a scalar in every lane, if a vector of its type is wanted. Anything else is given back as it is."""
    if isinstance(wanted, Vector) and isinstance(value, Value) and value.type == wanted.element:
        return compute(value._unit, op.SPLAT, wanted, value._read())
    return value


def agree(unit: Unit, what: str, x: object, y: object) -> tuple[Type, Operand, Operand]:
    """Find the one type of two operands, and give it with them."""
    if type(x) is Value and x._unit is unit:  # the usual cases, in which there is nothing to decide
        if type(y) is Value and y._unit is unit and y.type is x.type:
            return x.type, x._read(), y._read()
        if type(y) is int and type(x.type) is Integer and x.type._least <= y <= x.type._most:
            return x.type, x._read(), Constant(x.type._lowered, y)
    type_ = type_of(x, y)
    x, y = spread(x, type_), spread(y, type_)
    if isinstance(type_, Vector):
        what = f"an operand of {what}"
        return type_, operand_of(unit, x, type_, what), operand_of(unit, y, type_, what)
    if isinstance(x, Value) and isinstance(y, Value) and not _accepts(type_, y.type):
        if not _accepts(y.type, type_):
            raise mistake(f"{what} cannot mix {x.type} and {y.type}: convert one with `.to`")
        type_ = y.type
    what = f"an operand of {what}"
    return type_, operand_of(unit, x, type_, what), operand_of(unit, y, type_, what)


# Operations.


def operate(unit: Unit, symbol: str, x: object, y: object) -> Value:
    if isinstance(x, Value) and isinstance(x.type, Pointer) and symbol in ("+", "-"):
        return _pointer_arithmetic(x, symbol, y)
    if symbol in ("<<", ">>") and isinstance(x, Value) and isinstance(y, Value) and isinstance(y.type, Integer):
        y = y.to(x.type._lane)
    type_, left, right = agree(unit, f"`{symbol}`", x, y)
    if isinstance(type_, Custom):
        return type_._operate(unit, symbol, left, right)
    if symbol in arithmetic.COMPARISONS and (isinstance(x, (str, bytes)) or isinstance(y, (str, bytes))):
        raise mistake(f"`{symbol}` would compare addresses: declare C's `strcmp`, and write `strcmp(x, y) {symbol} 0`")
    if symbol in arithmetic.DIVISIONS and isinstance(type_._lane, Integer):
        if isinstance(type_, Vector) and not (isinstance(y, int) and y > 0):
            raise mistake(f"{type_} can be divided only by a positive Python int")
        if not isinstance(y, Value) and y == 0:
            raise mistake("this divides by zero")
        divisor = checks.check_divisor(unit, left, right, types.is_signed(type_), symbol in ("%", "remainder"))
        return computed(unit, type_, arithmetic.divide(unit.body, symbol, type_, left, right, divisor))
    result = arithmetic.binary(unit.body, symbol, type_, left, right)
    return computed(unit, type_._with_lane(boolean) if symbol in arithmetic.COMPARISONS else type_, result)


def select(unit: Unit, condition: object, if_true: object, if_false: object) -> Value:
    """Choose between two values. With a mask for the condition, each lane is chosen by itself."""
    shape = condition.type if isinstance(condition, Value) else boolean
    test = operand_of(unit, condition, shape._with_lane(boolean), "a condition")
    if isinstance(shape, Vector):
        type_ = shape._with_lane(type_of(if_true, if_false)._lane)
        x, y = (operand_of(unit, spread(each, type_), type_, "an operand of `select`") for each in (if_true, if_false))
    else:
        type_, x, y = agree(unit, "`select`", if_true, if_false)
    return compute(unit, op.SELECT, type_, test, x, y)


def _pointer_arithmetic(pointer: Value, symbol: str, other: object) -> Value:
    size = Reference(pointer).type.size
    if symbol == "-" and isinstance(other, Value) and other.type == pointer.type:
        return (pointer.to(i64) - other.to(i64)) // size
    unit = pointer._unit
    distance = unit.body.add(op.MUL, i64._lowered, index_operand(unit, other), word(-size if symbol == "-" else size))
    return compute(unit, op.OFFSET, pointer.type, pointer._read(), distance)


def index_operand(unit: Unit, index: object, keep_wide: bool = False) -> Operand:
    """Convert an index to 64 bits. With `keep_wide`, a wider one stays as it is."""
    if not isinstance(index, Value):
        return operand_of(unit, index, i64, "an index")
    if not isinstance(index.type, Integer):
        raise mistake(f"an index must be an integer, not {index.type}")
    wanted = index.type if keep_wide and index.type.bits > 64 else i64
    return operand_of(unit, index if index.type is wanted else index.to(wanted), wanted, "an index")


def _is_writable(place: Reference) -> bool:
    return isinstance(place.address.type, Pointer) and place.address.type.writable


def _lane(vector: Value, type_: Vector, key: object) -> Value:
    return compute(vector._unit, op.LANE, type_.element, vector._read(), word(lane_index(type_, key)))


def _with_lane(vector: Value, type_: Vector, key: object, lane: object) -> Value:
    """A vector with one of its lanes replaced."""
    unit, index = vector._unit, lane_index(type_, key)
    new = unit.body.add(op.SPLAT, type_._lowered, operand_of(unit, lane, type_.element, "what is assigned"))
    picks = [word(type_.length if n == index else n) for n in range(type_.length)]
    return compute(unit, op.SHUFFLE, type_, vector._read(), new, *picks)


def _in_memory(value: Value) -> Reference:
    copy = new_variable(value._unit, value.type)
    copy.set(value)
    return copy


def member(whole: Value, key: object, may_be_end: bool = False) -> Variable:
    """Find the memory of a field, or of an element. If `may_be_end`, the index may be the array's length."""
    if isinstance(whole.type, Custom):
        return whole.type._member(whole, key)
    return _plain_member(whole, key, may_be_end)


def _plain_item(whole: Value, key: object) -> Value:
    if isinstance(whole.type, Vector):
        return _lane(whole, whole.type, key)
    if isinstance(whole.type, types.Union) and not isinstance(whole, Reference):
        return member(_in_memory(whole), key).get()
    key = field_name(whole.type, key)
    if isinstance(key, str) and isinstance(whole.type, Compound) and not isinstance(whole, Reference):
        field = field_of(whole.type, key)
        if isinstance(whole.type, Span) and key == "length":
            return compute(whole._unit, op.LENGTH, i64, whole._read())
        return compute(whole._unit, op.EXTRACT, field.type, whole._read(), word(field.position))
    return read_scalar(member(whole, key))


def read_scalar(place: Variable) -> Value:
    """Read a field or an element, unless it is a struct or a fixed array, which is referred to."""
    return place if isinstance(place.type, (types.Struct, FixedArray)) else place.get()


def _plain_member(whole: Value, key: object, may_be_end: bool = False) -> Variable:
    unit, type_, key = whole._unit, whole.type, field_name(whole.type, key)
    if isinstance(key, str):
        place = Reference(whole) if isinstance(type_, Pointer) else whole
        field = field_of(place.type, key)
        if not isinstance(place, Reference):
            raise mistake(f"this {type_} is a value, whose fields cannot be changed: keep it in a `var`")
        pointer = pointer_to_part(place.address.type, field.type)
        return Reference(compute(unit, op.OFFSET, pointer, place.address._read(), word(field.offset)))
    if isinstance(type_, Pointer):
        return Reference(whole + key)
    if not isinstance(type_, (Span, FixedArray)):
        raise mistake(f"{type_} cannot be indexed")
    check_element(type_, key)
    is_inside = isinstance(key, int) and isinstance(type_, FixedArray)
    first = first_element(whole, type_)
    return Reference(first + (key if is_inside else checked_index(unit, key, whole.length, may_be_end)))


def checked_index(unit: Unit, key: object, length: Value, may_be_end: bool = False) -> Value:
    """Check an index of any integer type against a length, and give it as an i64."""
    index, signed = index_operand(unit, key, keep_wide=True), not isinstance(key, Value) or types.is_signed(key.type)
    checks.check_index(unit, index, signed, length._read(), may_be_end)
    return computed(unit, i64, arithmetic.resize(unit.body, index, i64._lowered, signed=False))


def first_element(array: Value, type_: Span | FixedArray) -> Value:
    """A pointer to the start of an array. One that is a value, and so has no address, is copied first."""
    if isinstance(type_, Span):
        return array["data"]
    if isinstance(array, Reference):
        return array.address.to(pointer_to_part(array.address.type, type_.element))
    return _in_memory(array).address.to(types.pointer_to(type_.element, writable=False))


def _promoted(unit: Unit, argument: object, what: str) -> tuple[Type, Operand]:
    """Apply C's default promotions to a variadic argument."""
    if argument is None or (isinstance(argument, Reference) and isinstance(argument.type, FixedArray)):
        return types.ptr, operand_of(unit, argument, types.ptr, what)
    type_ = type_of(argument)
    wide = types.f64 if type_ is types.f32 else types.i32 if type_._lowered.is_integer and type_.size < 4 else type_
    return wide, arithmetic.convert(unit.body, operand_of(unit, argument, type_, what), type_, wide)


def call(unit: Unit, callee: Value, arguments: Sequence[object], is_tail: bool = False) -> Value | None:
    signature, body = callee.type, unit.body
    if not isinstance(signature, Signature):
        raise mistake(f"{signature} cannot be called: convert it with `.to(Signature(...))`")
    name = f"'{callee._name}'" if isinstance(callee, FunctionValue) else f"a function {signature}"
    count = len(signature.parameters)
    if len(arguments) < count or (len(arguments) > count and not signature.variadic):
        least = "at least " if signature.variadic else ""
        raise mistake(f"{name} takes {least}{counted(count, 'argument')}, not {len(arguments)}")
    passed = [
        operand_of(unit, argument, type_, f"argument {n + 1} of {name}")
        for n, (type_, argument) in enumerate(zip(signature.parameters, arguments, strict=False))
    ]
    target, fixed_count = operand_of(unit, callee, signature, name), None
    if signature.variadic:
        extra = [_promoted(unit, arguments[n], f"argument {n + 1} of {name}") for n in range(count, len(arguments))]
        passed += [operand for _, operand in extra]
        signature, fixed_count = Signature(signature.result, [*signature.parameters, *(t for t, _ in extra)]), count
    result = body.call(signature, fixed_count, (target, *passed), is_tail)
    return None if signature.result is None else computed(unit, signature.result, result)
