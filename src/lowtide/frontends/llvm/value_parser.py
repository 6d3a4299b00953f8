"""Read constants, and the pure operations that are written alike as instructions and as constant expressions."""

import re
from collections.abc import Callable
from typing import Final

from lowtide.frontends.llvm import flatten
from lowtide.frontends.llvm.predicates import FLOAT_PREDICATES, INTEGER_PREDICATES
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import Statement, is_integer, name_of, string_bytes
from lowtide.frontends.llvm.type_parser import TypeParser
from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import decode_float, encode_float, is_power_of_two, signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.idioms import call_maths, divide_exactly
from lowtide.ir.module import Function
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import (
    BF16,
    F16,
    F32,
    F64,
    F80,
    F128,
    I1,
    I8,
    I32,
    I64,
    PTR,
    ArrayType,
    SequenceType,
    StructType,
    Type,
    VectorType,
    vector,
)

Value = tuple[Type, list[Node]]

_FLAGS: Final = {
    **{"nsw": ops.NSW, "nuw": ops.NUW, "contract": ops.CONTRACT, "reassoc": ops.REASSOC},
    "inbounds": ops.IN_BOUNDS,
    "fast": ops.CONTRACT | ops.REASSOC,
    **dict.fromkeys("exact disjoint nneg samesign nusw nnan ninf nsz arcp afn".split(), 0),
}
_DECIMAL: Final = r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?"
_HEXADECIMAL: Final = r"0x([HKLR]?)([0-9a-fA-F]{1,32})"
_HEX_PREFIXES: Final = {"H": F16, "K": F80, "L": F128, "R": BF16}

_CONVERSIONS: Final[dict[str, Callable[[Type, Type], bool]]] = {
    "trunc": lambda a, b: a.is_integer and b.is_integer and a.bits > b.bits,
    "zext": lambda a, b: a.is_integer and b.is_integer and a.bits < b.bits,
    "sext": lambda a, b: a.is_integer and b.is_integer and a.bits < b.bits,
    "fptrunc": lambda a, b: a.is_float and b.is_float and a.bits > b.bits,
    "fpext": lambda a, b: a.is_float and b.is_float and a.bits < b.bits,
    "fptosi": lambda a, b: a.is_float and b.is_integer,
    "fptoui": lambda a, b: a.is_float and b.is_integer,
    "sitofp": lambda a, b: a.is_integer and b.is_float,
    "uitofp": lambda a, b: a.is_integer and b.is_float,
    "ptrtoint": lambda a, b: a is PTR and b.is_integer,
    "inttoptr": lambda a, b: a.is_integer and b is PTR,
}


class ValueParser(TypeParser):
    """Reads the constants and pure operations in one statement."""

    def __init__(self, scope: Scope, statement: Statement, builder: Builder) -> None:
        super().__init__(scope, statement)
        self.builder = builder
        self._in_parentheses = False  # a constant expression gives every operand its type

    # Operands.

    def scalars(self, leaves: list[Node]) -> list[Node]:
        return vectors.scalars(self.builder.graph, leaves)

    def assembled(self, type_: Type, scalars: list[Node]) -> Value:
        return type_, vectors.assemble(self.builder.graph, type_.leaves(), scalars)

    def value(self, type_: Type) -> list[Node]:
        """Read a value of a known type. Outside a function, only a constant will do."""
        return self.constant(type_)

    def constant(self, type_: Type) -> list[Node]:
        token = self.tokens[self.at]
        if token[:1] == "%":
            self.expected("a constant")
        graph = self.builder.graph
        if type_.is_integer and is_integer(token):
            self.at += 1
            return [graph.const(type_, int(token))]
        if type_ is PTR and token[:1] == "@":
            return [graph.address(self.symbol())]
        self.descend()
        leaves = self._rarer_constant(type_, token)
        self.depth -= 1
        return leaves

    def typed_value(self) -> Value:
        type_ = self.value_type()
        return type_, self.value(type_)

    def value_of_type(self, wanted: Type) -> list[Node]:
        if not self.accept_scalar(wanted):
            self.expect_type(wanted)
        return self.value(wanted)

    def expect_type(self, wanted: Type) -> None:
        start = self.at
        found = self.type()
        if found is not wanted:
            self.fail(f"expected {describe(wanted)}, found {describe(found)}", start)

    def integer_operand(self) -> Node:
        start = self.at
        type_, leaves = self.typed_value()
        if not type_.is_integer:
            self.fail(f"expected an integer, found {describe(type_)}", start)
        return leaves[0]

    def symbol(self) -> Symbol:
        if self.tokens[self.at][:1] != "@":
            self.expected("a global name")
        name = name_of(self.next())
        symbol = self.scope.symbols.get(name)
        if symbol is None:
            self.fail(f"@{name} is not defined")
        if name.startswith("llvm."):
            self.fail(f"the address of @{name} cannot be taken")
        return symbol

    def open_aggregate(self, type_: Type) -> tuple[int, list[str]] | None:
        """If a literal of this type starts here, step into it: give its length and its closing tokens."""
        if isinstance(type_, StructType):
            if type_.packed and self.peek(1) == "{" and self.accept("<") and self.accept("{"):
                return len(type_.fields), ["}", ">"]
            return (len(type_.fields), ["}"]) if not type_.packed and self.accept("{") else None
        if isinstance(type_, SequenceType):
            opener, closer = ("[", "]") if isinstance(type_, ArrayType) else ("<", ">")
            return (type_.count, [closer]) if self.accept(opener) else None
        return None

    def member_type(self, type_: Type, index: int) -> Type:
        """Read up to the value of a literal's member."""
        if index:
            self.expect(",")
        member = flatten.member_type(type_, index)
        self.expect_type(member)
        return member

    def byte_string(self, type_: Type) -> bytes:
        content = string_bytes(self.next())
        if not isinstance(type_, ArrayType) or type_.element is not I8 or type_.count != len(content):
            self.fail(f"a string of {len(content)} bytes is not {describe(type_)}")
        return content

    def flags(self) -> int:
        flags = 0
        while self.tokens[self.at] in _FLAGS:
            flags |= _FLAGS[self.tokens[self.at]]
            self.at += 1
        return flags

    def _rarer_constant(self, type_: Type, token: str) -> list[Node]:
        graph = self.builder.graph
        if token in ("undef", "poison"):
            self.next()
            return [graph.undef(leaf) for leaf in type_.leaves()]
        if token == "zeroinitializer" or (token in ("null", "none") and type_ is PTR):
            self.next()
            return [graph.const(leaf, 0) for leaf in type_.leaves()]
        if token in ("true", "false") and type_ is I1:
            return [graph.const(I1, self.next() == "true")]
        if token in OPERATIONS:
            return self._expression(type_)
        if type_.is_float:
            return [graph.const(type_, self._float(type_))]
        if token.startswith('c"'):
            return [graph.const(I8, byte) for byte in self.byte_string(type_)]
        if type_ is PTR and token in ("dso_local_equivalent", "no_cfi", "blockaddress"):
            return [graph.address(self._label() if self.next() == "blockaddress" else self.symbol())]
        if isinstance(type_, VectorType) and self.accept("splat"):
            self.expect("(")
            lanes = self.value_of_type(type_.element) * type_.count
            self.expect(")")
            return self.assembled(type_, lanes)[1]
        leaves = self._members(type_)
        return [vectors.build(graph, leaves)] if type_.is_vector else leaves

    def _members(self, type_: Type) -> list[Node]:
        """Read the literal of an aggregate or a vector, and give the leaves of its members."""
        count, closers = self.open_aggregate(type_) or self.expected(f"a value of type {describe(type_)}")
        leaves = [leaf for index in range(count) for leaf in self.value(self.member_type(type_, index))]
        for closer in closers:
            self.expect(closer)
        return leaves

    def _float(self, type_: Type) -> int:
        token = self.peek()
        match = re.fullmatch(_HEXADECIMAL, token) if token.startswith("0x") else None
        if match and _HEX_PREFIXES.get(match[1]) is type_:
            pattern = int(self.next()[3:], 16)
            return pattern >> 64 | pattern << 64 if type_ is F128 else pattern  # its low half is written first
        if match and not match[1] and len(match[2]) <= 16:
            return _from_double(type_, int(self.next(), 16))
        if not re.fullmatch(_DECIMAL, token):
            self.expected(f"a value of type {type_}")
        return encode_float(type_, float(self.next()))

    def _label(self) -> Symbol:
        self.expect("(")
        function = self.symbol()
        self.expect(",")
        if not isinstance(function, Function) or not self.peek().startswith("%"):
            self.expected("a block of a function")
        name = name_of(self.next())
        if name not in function.labels:
            function.labels[name] = Label(function, name)
            self.scope.label_places[function.labels[name]] = self.source.place(self.statement.start)
        self.expect(")")
        return function.labels[name]

    def _expression(self, wanted: Type) -> list[Node]:
        start, outer = self.at, self._in_parentheses
        self._in_parentheses = True
        word = self.next()
        type_, leaves = OPERATIONS[word](self, word)
        self._in_parentheses = outer
        self.expect(")")
        if type_ is not wanted:
            self.fail(f"expected {describe(wanted)}, found {describe(type_)}", start)
        return leaves

    # Operations. Each starts after its keyword, and gives its result.

    def _open(self) -> None:
        if self._in_parentheses:
            self.expect("(")

    def _two_operands(self, word: str, floats: bool, pointers: bool = False) -> tuple[Type, list[Node], list[Node]]:
        self._open()
        start = self.at
        type_ = self.value_type()
        scalar = type_.lane
        if not (scalar.is_float if floats else scalar.is_integer or (pointers and scalar is PTR)):
            self.fail(f"'{word}' cannot take {describe(type_)}", start)
        left = self.value(type_)
        self.expect(",")
        return type_, left, self.value_of_type(type_) if self._in_parentheses else self.value(type_)

    def arithmetic(self, word: str) -> Value:
        is_exact = self.tokens[self.at] == "exact"
        flags = self.flags()
        type_, left, right = self._two_operands(word, floats=word[0] == "f")
        builder = self.builder
        if is_exact and word[1:] == "div" and all(y.op == ops.CONST and y.value for y in right):
            return type_, [
                divide_exactly(builder, word == "sdiv", x, y.value) for x, y in zip(left, right, strict=True)
            ]
        if word == "frem":
            pairs = zip(self.scalars(left), self.scalars(right), strict=True)
            return self.assembled(type_, [call_maths(builder, "fmod", x, y) for x, y in pairs])
        return type_, self._each_pair(ops.BY_NAME[word], left, right, flags)

    def _each_pair(self, op: int, left: list[Node], right: list[Node], flags: int = 0) -> list[Node]:
        if len(left) == 1:
            return [self.builder.binary(op, left[0], right[0], flags)]
        return [self.builder.binary(op, x, y, flags) for x, y in zip(left, right, strict=True)]

    def negation(self, word: str) -> Value:
        self.flags()
        self._open()
        start = self.at
        type_, leaves = self.typed_value()
        if not type_.lane.is_float:
            self.fail(f"'{word}' cannot take {describe(type_)}", start)
        return type_, [self.builder.unary(ops.FNEG, leaf) for leaf in leaves]

    def comparison(self, word: str) -> Value:
        self.flags()
        floats = word == "fcmp"
        predicates = FLOAT_PREDICATES if floats else INTEGER_PREDICATES
        predicate = self.tokens[self.at]
        if predicate not in predicates and not (floats and predicate in ("true", "false")):
            self.expected(f"a predicate for '{word}'")
        self.at += 1
        type_, left, right = self._two_operands(word, floats, pointers=True)
        if predicate not in predicates:
            return self.assembled(type_.with_lane(I1), [self.builder.const(I1, predicate == "true")] * type_.lanes)
        op, swap = predicates[predicate]
        leaves = self._each_pair(op, right, left) if swap else self._each_pair(op, left, right)
        return self.assembled(type_.with_lane(I1), leaves) if len(leaves) > 1 else (type_.with_lane(I1), leaves)

    def conversion(self, word: str) -> Value:
        start = self.at - 1
        self.flags()
        self._open()
        source, leaves = self.typed_value()
        self.expect("to")
        result = self.value_type()
        old, new = source.lane, result.lane
        if word in ("bitcast", "addrspacecast"):
            if old.bits and old.bits * source.lanes == new.bits * result.lanes and (old is PTR) == (new is PTR):
                return result, self.builder.reinterpret(leaves, result.leaves())
        else:
            name = "ptrtoint" if word == "ptrtoaddr" else word
            if _CONVERSIONS[name](old, new) and source.with_lane(new) is result:
                op = ops.BY_NAME[name]
                if source.leaf_count == result.leaf_count == 1:
                    return result, [flatten.convert(self.builder, op, leaves[0], new)]
                return self.assembled(result, [flatten.convert(self.builder, op, x, new) for x in self.scalars(leaves)])
        self.fail(f"'{word}' cannot convert {describe(source)} to {describe(result)}", start)

    def selection(self, _: str) -> Value:
        self.flags()
        self._open()
        start = self.at
        condition_type, conditions = self.typed_value()
        self.expect(",")
        type_, left = self.typed_value()
        self.expect(",")
        right = self.value_of_type(type_)
        if condition_type is not I1 and condition_type is not type_.with_lane(I1):
            self.fail(f"{describe(condition_type)} cannot select {describe(type_)}", start)
        select = self.builder.select
        if len(left) > 1:
            conditions = self.scalars(conditions)
        return type_, [select(conditions[n % len(conditions)], left[n], right[n]) for n in range(len(left))]

    def element_pointer(self, _: str) -> Value:
        in_bounds = self.flags() & ops.IN_BOUNDS
        if self.accept("inrange"):
            self.skip_brackets()
        self._open()
        current = self.sized_type()
        self.expect(",")
        start = self.at
        result, pointers = self.typed_value()
        if result.lane is not PTR:
            self.fail(f"expected a pointer, found {describe(result)}", start)
        [pointer] = pointers
        builder, offset, first = self.builder, 0, True
        while self.tokens[self.at] == "," and self.tokens[self.at + 1][:1] != "!":
            self.at += 2 if self.tokens[self.at + 1] == "inrange" else 1
            start = self.at
            type_, indices = self.typed_value()
            if isinstance(type_, VectorType) and result is PTR:
                result = type_.with_lane(PTR)
            if not type_.lane.is_integer or type_.lanes not in (1, result.lanes):
                self.fail(f"{describe(type_)} cannot be an index here", start)
            index = indices[0]
            if len(indices) > 1:
                index = vectors.build(builder.graph, [builder.resize(x, I64, signed=True) for x in indices])
            constant = index.op == ops.CONST
            if not first and isinstance(current, StructType) and constant and index.value < len(current.fields):
                offset += builder.graph.layout.field_offsets(current)[index.value]
                current = current.fields[index.value]
                continue
            if not first:
                if not isinstance(current, SequenceType):
                    self.fail(f"this is no member of {describe(current)}", start)
                current = current.element
            first, stride = False, builder.graph.layout.size(current)
            if constant:
                offset += signed(index.value, index.type.lane.bits) * stride
            else:
                pointer, index = builder.broadcast(pointer, result), builder.broadcast(index, result)
                pointer = _step(builder, pointer, index, stride, 0 if offset else in_bounds)  # the offset comes later
        return result, [builder.offset(builder.broadcast(pointer, result), offset)]

    def _vector_operand(self) -> tuple[VectorType, list[Node]]:
        self._open()
        start = self.at
        type_, leaves = self.typed_value()
        if not isinstance(type_, VectorType):
            self.fail(f"expected a vector, found {describe(type_)}", start)
        self.expect(",")
        return type_, leaves

    def extract_element(self, _: str) -> Value:
        type_, leaves = self._vector_operand()
        return type_.element, [flatten.extract_lane(self.builder, leaves, self.integer_operand())]

    def insert_element(self, _: str) -> Value:
        type_, leaves = self._vector_operand()
        [value] = self.value_of_type(type_.element)
        self.expect(",")
        return type_, flatten.insert_lane(self.builder, leaves, value, self.integer_operand())

    def shuffle(self, _: str) -> Value:
        type_, leaves = self._vector_operand()
        leaves = leaves + self.value_of_type(type_)
        self.expect(",")
        start = self.at
        mask_type = self.value_type()
        mask = self._members(mask_type) if self.peek() == "<" else self.scalars(self.value(mask_type))
        valid = all(pick.op in (ops.CONST, ops.UNDEF) and pick.value < 2 * type_.count for pick in mask)
        if not valid or mask_type is not vector(I32, len(mask)):
            self.fail("a shuffle's mask must be a constant vector of lane numbers", start)
        graph, result = self.builder.graph, vector(type_.element, len(mask))
        picks = [pick.value if pick.op == ops.CONST else None for pick in mask]
        if type_.is_vector and result.is_vector:
            return result, [vectors.shuffle(graph, leaves[0], leaves[1], picks)]
        lanes = self.scalars(leaves)
        return self.assembled(result, [graph.undef(type_.element) if pick is None else lanes[pick] for pick in picks])

    def _member_path(self, type_: Type) -> tuple[Type, int]:
        first, steps = 0, 0
        while not steps or (self.peek() == "," and self.peek(1).isdigit()):
            self.expect(",")
            found = self.scope.members.numbered(type_, self.count())
            if found is None:
                self.fail(f"this is no member of {describe(type_)}")
            type_, first, steps = found[0], first + found[1], steps + 1
        return type_, first

    def extract_value(self, _: str) -> Value:
        self._open()
        type_, leaves = self.typed_value()
        member, first = self._member_path(type_)
        return member, leaves[first : first + member.leaf_count]

    def insert_value(self, _: str) -> Value:
        self._open()
        type_, leaves = self.typed_value()
        leaves = self.changeable(leaves)
        self.expect(",")
        start = self.at
        given, new = self.typed_value()
        member, first = self._member_path(type_)
        if given is not member:
            self.fail(f"expected {describe(member)}, found {describe(given)}", start)
        leaves[first : first + len(new)] = new
        return type_, leaves

    def changeable(self, leaves: list[Node]) -> list[Node]:
        """The leaves of the operand that has just been read, in a list that nothing else will look at."""
        return leaves.copy()


OPERATIONS: Final[dict[str, Callable[[ValueParser, str], Value]]] = {
    **dict.fromkeys("add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split(), ValueParser.arithmetic),
    **dict.fromkeys("fadd fsub fmul fdiv frem".split(), ValueParser.arithmetic),
    **dict.fromkeys([*_CONVERSIONS, "ptrtoaddr", "bitcast", "addrspacecast"], ValueParser.conversion),
    "fneg": ValueParser.negation,
    "icmp": ValueParser.comparison,
    "fcmp": ValueParser.comparison,
    "select": ValueParser.selection,
    "getelementptr": ValueParser.element_pointer,
    "extractelement": ValueParser.extract_element,
    "insertelement": ValueParser.insert_element,
    "shufflevector": ValueParser.shuffle,
    "extractvalue": ValueParser.extract_value,
    "insertvalue": ValueParser.insert_value,
}


def describe(type_: Type) -> str:
    """A type's text, unless that could be very long."""
    return repr(type_) if type_.depth <= 2 and len(repr(type_)) <= 80 else f"a large {type_.name}"


def _step(builder: Builder, pointer: Node, index: Node, stride: int, flags: int) -> Node:
    wide = builder.resize(index, I64, signed=True)
    distance = builder.shl(wide, stride.bit_length() - 1) if is_power_of_two(stride) else builder.mul(wide, stride)
    return builder.graph.pure(ops.PTRADD, pointer.type, [pointer, distance], flags)


def _from_double(type_: Type, pattern: int) -> int:
    """The bits of a float whose hexadecimal text has these bits.

    A float is written as the double of the same value. A NaN keeps its payload's high bits.
    """
    if type_ is F32 and pattern >> 52 & 0x7FF == 0x7FF:
        return pattern >> 63 << 31 | 0xFF << 23 | pattern >> 29 & (1 << 23) - 1
    value = decode_float(F64, pattern)
    assert value is not None
    return pattern if type_ is F64 else encode_float(type_, value)
