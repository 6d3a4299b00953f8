"""Read Cmm's expressions and conditions, and check their types."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Final

from lowtide.frontends.cmm.expressions import (
    BITS,
    DOUBLE,
    FLOAT,
    HALF_WORD,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Literal,
    Load,
    Local,
    Operation,
    Region,
    Type,
    convert,
    literal,
    offset,
    plain,
    resize,
)
from lowtide.frontends.cmm.folding import float_literal, float_of, fold
from lowtide.frontends.cmm.operations import OPERATORS
from lowtide.frontends.cmm.tokens import DEEPEST, REGISTERS, TYPE_NAMES, Tokens
from lowtide.ir.arithmetic import signed
from lowtide.support.wording import counted

_NOT: Final = 3
COMPARISON: Final = 4
TIGHTEST: Final = 11
# Each symbol's precedence and operation. Unlike C's, the bitwise operators bind tighter than comparisons.
INFIX: Final = {
    "||": (1, "||"), "&&": (2, "&&"),
    "==": (4, "eq"), "!=": (4, "ne"), "<": (4, "ltu"), "<=": (4, "leu"), ">": (4, "gtu"), ">=": (4, "geu"),
    "|": (5, "or"), "^": (6, "xor"), "&": (7, "and"), "<<": (8, "shl"), ">>": (8, "shrl"),
    "+": (9, "add"), "-": (9, "sub"), "*": (10, "mul"), "/": (10, "divu"), "%": (10, "modu"),
}  # fmt: skip

_TABLE_SIZE: Final = 2 * WORD_SIZE  # of the part of an info table that every kind of object has
_FUNCTION_TABLE_SIZE: Final = _TABLE_SIZE + 3 * WORD_SIZE
CONSTANTS: Final = {"SIZEOF_StgHeader": WORD_SIZE, "SIZEOF_StgInfoTable": _TABLE_SIZE}
_MACROS: Final[dict[str, Callable[[Expression], Expression]]] = {
    "ENTRY_CODE": lambda info: info,
    "INFO_PTR": lambda closure: Load(WORD, closure),
    "GET_ENTRY": lambda closure: Load(WORD, closure),
    "STD_INFO": lambda info: offset(info, -_TABLE_SIZE),
    "FUN_INFO": lambda info: offset(info, -_FUNCTION_TABLE_SIZE),
    "GET_STD_INFO": lambda closure: offset(Load(WORD, closure), -_TABLE_SIZE),
    "GET_FUN_INFO": lambda closure: offset(Load(WORD, closure), -_FUNCTION_TABLE_SIZE),
    "INFO_PTRS": lambda table: Load(HALF_WORD, table),
    "INFO_NPTRS": lambda table: Load(HALF_WORD, offset(table, HALF_WORD.size)),
    "INFO_TYPE": lambda table: Load(HALF_WORD, offset(table, WORD_SIZE)),
}
_CONVERSION: Final = re.compile(r"(lobits|zx|sx|f2i)(8|16|32|64|128)|(i2f|u2f|f2f)(32|64)")
_FLOATS: Final = {FLOAT.bits: FLOAT, DOUBLE.bits: DOUBLE}


class Logic:
    """A condition made with `!`, `&&` or `||`, which only an `if` may have."""

    __slots__ = ("operands", "symbol")

    def __init__(self, symbol: str, operands: "list[Expression | Logic]") -> None:
        self.symbol = symbol
        self.operands = operands


class _PendingOperator:
    """A left operand and its operator, which await the right operand. `start` and `at` are where each is."""

    __slots__ = ("at", "height", "left", "name", "precedence", "start")

    def __init__(self, left: Expression | Logic, start: int, height: int, precedence: int, at: int, name: str) -> None:
        self.left = left
        self.start = start
        self.height = height
        self.precedence = precedence
        self.at = at
        self.name = name


class ExpressionReader:
    def __init__(self, tokens: Tokens, string: Callable[[bytes], Address]) -> None:
        self.tokens = tokens
        self.locals: dict[str, Local] = {}
        self._string = string
        self._height = 0  # of the expression that was read last

    def expression(self, type_: Type | None = None) -> Expression:
        start = self.tokens.at
        value = self._value(self.condition(), start)
        return value if type_ is None else self.fit(value, type_, start)

    def integer(self, what: str, limit: int = 1 << WORD.bits) -> int:
        """Read a constant that is less than the limit."""
        start = self.tokens.at
        value = fold(self.expression())
        if value is None or value >= limit:
            raise self.tokens.error(f"{what} must be a constant from 0 to {limit - 1:,}", start)
        return value

    def arguments(self) -> list[Expression]:
        self.tokens.expect("(")
        return self.tokens.listed(self.expression, ")")

    def check_count(self, name: str, arguments: list[Expression], wanted: int, at: int) -> None:
        if len(arguments) != wanted:
            raise self.tokens.error(f"'{name}' takes {counted(wanted, 'argument')}, not {len(arguments)}", at)

    def check_passable(self, values: Sequence[Expression], at: int) -> None:
        """Refuse a value that does not fit in one register, or in one word of the stack."""
        for value in values:
            if value.type.bits > WORD.bits:
                raise self.tokens.error(f"a value of type {value.type} cannot be passed: it is wider than a word", at)

    def access(self) -> Load:
        type_ = self.tokens.type()
        self.tokens.expect("[")
        load = Load(type_, self.expression(WORD))
        while self.tokens.at_string():
            hint = self.tokens.choice("a hint for an access", "unaligned", *(region.value for region in Region))
            if hint == "unaligned":
                load.aligned = False
            else:
                load.region = Region(hint)
        self.tokens.expect("]")
        return load

    def fit(self, value: Expression, type_: Type, at: int) -> Expression:
        """Check that a value has a type. A number that was written with none takes that one."""
        if plain(value.type) is plain(type_):
            return value
        if isinstance(value, Literal) and value.type is DOUBLE and type_ is FLOAT:
            return self._literal(float_of(value), type_, at)
        if isinstance(value, Literal) and value.type is WORD and not type_.is_float:
            return self._literal(signed(value.value, WORD.bits), type_, at)
        raise self.tokens.error(f"expected a value of type {plain(type_)}, found one of type {value.type}", at)

    def condition(self, weakest: int = 1) -> Expression | Logic:
        """Read an expression or a condition, up to the first operator that binds more weakly than `weakest`."""
        tokens = self.tokens
        waiting: list[_PendingOperator] = []
        with tokens.nested():
            while True:
                start, value = tokens.at, self._operand()
                precedence = TIGHTEST if tokens.peek() == "`" else INFIX.get(tokens.peek(), (0, ""))[0]
                while waiting and waiting[-1].precedence >= precedence:
                    if waiting[-1].precedence == precedence == COMPARISON:
                        raise tokens.error("comparisons do not chain: use brackets")
                    start, value = waiting[-1].start, self._finish(waiting.pop(), value)
                if precedence < weakest:
                    return value
                waiting.append(_PendingOperator(value, start, self._height, precedence, tokens.at, self._infix()))

    def _infix(self) -> str:
        if not self.tokens.accept("`"):
            return INFIX[self.tokens.take()][1]
        name = self.tokens.name()
        self.tokens.expect("`")
        return name

    def _finish(self, part: _PendingOperator, right: Expression | Logic) -> Expression | Logic:
        self._grow(part.height, part.at)
        if part.precedence < _NOT:
            return Logic(part.name, [self.tested(part.left, part.start), self.tested(right, part.at + 1)])
        return self.operate(part.name, [self._value(part.left, part.start), self._value(right, part.at + 1)], part.at)

    def tested(self, condition: Expression | Logic, at: int) -> Expression | Logic:
        if not isinstance(condition, Logic) and condition.type.is_float:
            raise self.tokens.error("a condition must be an integer", at)
        return condition

    def _grow(self, other_height: int, at: int) -> None:
        self._height = max(self._height, other_height) + 1
        if self._height > DEEPEST:
            raise self.tokens.error(f"this expression is more than {DEEPEST} operators deep", at)

    def _value(self, value: Expression | Logic, at: int) -> Expression:
        if isinstance(value, Logic):
            raise self.tokens.error(f"'{value.symbol}' gives no value: it is only for the condition of an 'if'", at)
        return value

    def _operand(self) -> Expression | Logic:
        tokens, at = self.tokens, self.tokens.at
        self._height = 0
        value: Expression | Logic
        if tokens.accept("("):
            value = self.condition()
            tokens.expect(")")
            return value
        if tokens.peek()[:1].isdigit() or (tokens.peek() == "-" and tokens.peek(1)[:1].isdigit()):
            return self._number()
        if tokens.accept("!"):
            value = Logic("!", [self.tested(self.condition(_NOT), at + 1)])
        elif tokens.peek() in ("-", "~"):
            name = "neg" if tokens.take() == "-" else "com"
            value = self.operate(name, [self._value(self.condition(TIGHTEST), at + 1)], at)
        elif tokens.accept("%"):
            value = self._application(tokens.name(), at)
        elif tokens.peek() in TYPE_NAMES:
            value = self.access()
        else:
            return self._atom()
        self._grow(0, at)
        return value

    def _application(self, name: str, at: int) -> Expression:
        self.tokens.expect("(")
        measured = self.tokens.listed(lambda: (self.expression(), self._height), ")")
        self._height = max((height for _, height in measured), default=0)
        return self.operate(name, [operand for operand, _ in measured], at)

    def _atom(self) -> Expression:
        tokens = self.tokens
        if tokens.at_string():
            return self._string(tokens.string())
        if tokens.peek() in REGISTERS:
            return REGISTERS[tokens.take()]
        if tokens.peek() in self.locals:
            return self.locals[tokens.take()]
        if tokens.peek() in CONSTANTS:
            return literal(CONSTANTS[tokens.take()])
        if not tokens.at_name():
            raise tokens.unexpected("an expression")
        return Address(tokens.name())

    def _number(self) -> Literal:
        at = self.tokens.at
        value = -self.tokens.number() if self.tokens.accept("-") else self.tokens.number()
        usual = DOUBLE if isinstance(value, float) else WORD
        return self._literal(value, plain(self.tokens.type()) if self.tokens.accept("::") else usual, at)

    def _literal(self, value: int | float, type_: Type, at: int) -> Literal:
        try:
            if type_.is_float and math.isfinite(value):
                return float_literal(float(value), type_)
            if isinstance(value, int) and -(1 << type_.bits - 1) <= value < 1 << type_.bits:
                return literal(value, plain(type_))
        except OverflowError:
            pass
        raise self.tokens.error(f"this number does not fit in {type_}", at)

    def operate(self, name: str, operands: list[Expression], at: int) -> Expression:
        """Apply the operator or the macro that is written `%name`."""
        error, conversion = self.tokens.error, _CONVERSION.fullmatch(name)
        known = OPERATORS.get((conversion[1] or conversion[3]) if conversion else name)
        if name not in _MACROS and (known is None or (known.converts and not conversion and name != "cast")):
            raise error(f"unknown operator '%{name}'", at)
        kinds = known.operands if known else "i"
        if len(operands) != len(kinds):
            raise error(f"'%{name}' takes {counted(len(kinds), 'operand')}, not {len(operands)}", at)
        if known is None:
            return _MACROS[name](self.fit(operands[0], WORD, at))
        for kind, operand in zip(kinds, operands, strict=True):
            if kind != "x" and operand.type.is_float != (kind == "f"):
                advice = f": use '%f{name}'" if f"f{name}" in OPERATORS else ""
                raise error(
                    f"'%{name}' takes {'floats' if kind == 'f' else 'integers'}, not {operand.type}{advice}", at
                )
        if known.converts:
            return self._convert(operands[0], conversion, at)
        if kinds in ("ii", "ff"):
            is_untyped = isinstance(operands[0], Literal) and operands[0].type in (WORD, DOUBLE)
            type_ = operands[1].type if is_untyped else operands[0].type
            operands = [self.fit(operand, type_, at) for operand in operands]
        if name == "sub" and isinstance(operands[1], Literal):
            name, operands = "add", [operands[0], literal(-operands[1].value, operands[1].type)]
        operation = Operation(WORD if known.compares else plain(operands[0].type), name, tuple(operands))
        bits = fold(operation) if all(isinstance(operand, Literal) for operand in operands) else None
        return operation if bits is None else Literal(operation.type, bits)

    def _convert(self, value: Expression, conversion: re.Match[str] | None, at: int) -> Expression:
        if conversion is None:
            if value.type.bits not in _FLOATS:
                raise self.tokens.error(f"no float is as wide as {value.type}", at)
            return convert("cast", value, (BITS if value.type.is_float else _FLOATS)[value.type.bits])
        if conversion[3]:
            return convert(conversion[3], value, _FLOATS[int(conversion[4])])
        type_ = BITS[int(conversion[2])]
        return convert("f2i", value, type_) if conversion[1] == "f2i" else resize(value, type_, conversion[1] == "sx")
