"""Read types, and the attributes of parameters and functions."""

import re
from typing import Final

from lowtide.ir import types
from lowtide.ir.attributes import Parameter
from lowtide.ir.types import PTR, VOID, ArrayType, StructType, Type, VectorType
from lowtide.llvm import attributes
from lowtide.llvm.scope import Scope
from lowtide.llvm.tokens import DEEPEST_NESTING, Statement, Tokens, is_string, name_of

WIDEST_INTEGER: Final = 4096
MOST_LEAVES: Final = 1 << 16

METADATA: Final = Type("metadata")
OPAQUE: Final = Type("an opaque type")

_SCALARS: Final = {
    scalar.name: scalar
    for scalar in (VOID, PTR, METADATA, types.I1, types.I8, types.I16, types.I32, types.I64)
    + (types.F16, types.F32, types.F64, types.F80, types.F128)
}
_UNSUPPORTED_TYPES: Final = frozenset("bfloat ppc_fp128 x86_mmx x86_amx token target label".split())
_INTEGER_TYPE: Final = re.compile(r"i[0-9]{1,9}")
_WORD: Final = re.compile(r"[a-z_][a-z0-9_]*")

VALUE_WORDS: Final = frozenset(
    """true false null none undef poison zeroinitializer splat blockaddress dso_local_equivalent no_cfi asm
    getelementptr bitcast ptrtoint ptrtoaddr inttoptr addrspacecast trunc zext sext fptrunc fpext fptoui fptosi uitofp
    sitofp add sub mul shl lshr ashr and or xor udiv sdiv urem srem icmp fcmp select fneg fadd fsub fmul fdiv
    extractelement insertelement shufflevector extractvalue insertvalue""".split()
)
_CONVENTIONS: Final = {"ccc": "ccc", "fastcc": "ccc", "coldcc": "ccc", "tailcc": "tailcc"}


class FunctionType(Type):
    """Only the reader needs these: in the graph, a Signature says the same and more."""

    __slots__ = ("parameters", "result", "variadic")

    def __init__(self, result: Type, parameters: list[Type], variadic: bool) -> None:
        super().__init__("a function type")
        self.result = result
        self.parameters = parameters
        self.variadic = variadic


class TypeParser(Tokens):
    def __init__(self, scope: Scope, statement: Statement) -> None:
        super().__init__(scope.source, statement)
        self.scope = scope

    def type(self) -> Type:
        """Any type. A typed pointer is plain `ptr`."""
        result = _SCALARS.get(self.tokens[self.at])
        if result is None:
            result = self._rarer_type()
        else:
            self.at += 1
        while True:
            token = self.tokens[self.at]
            if token == "*":
                self.at += 1
                result = PTR
            elif token == "(":
                result = self._function_type(result)
            elif token == "addrspace":
                self.address_space()
            else:
                return result

    def sized_type(self) -> Type:
        """A type that memory can hold."""
        start = self.at
        result = self.type()
        if not result.bits and not result.depth:
            self.fail(f"{result} has no size", start)
        return result

    def value_type(self) -> Type:
        """A type that a value can have."""
        start = self.at
        return self.check_leaf_count(self.sized_type(), start)

    def check_leaf_count(self, type_: Type, index: int) -> Type:
        if type_.leaf_count > MOST_LEAVES:
            self.fail(f"a value of more than {MOST_LEAVES} scalars is not supported", index)
        return type_

    def address_space(self) -> None:
        self.expect("addrspace")
        self.expect("(")
        if self.count():
            self.fail("address spaces other than 0 are not supported")
        self.expect(")")

    def vector_of(self, element: Type, count: int) -> Type:
        return self._intern(VectorType(element, count), ("<", element, count))

    def struct_of(self, fields: list[Type], packed: bool = False) -> Type:
        return self._intern(StructType(fields, packed), ("{", packed, *fields))

    def shaped_like(self, model: Type, scalar: Type) -> Type:
        return self.vector_of(scalar, model.count) if isinstance(model, VectorType) else scalar

    def parameter_attributes(self, type_: Type) -> Parameter:
        """Read the attributes, if any, that come before a value, a name or a result's type."""
        kept: list[str] = []
        pointee, alignment = VOID, 0
        while self._at_parameter_attribute():
            word = self.next()
            if word in attributes.REFUSED:
                self.fail(f"the attribute '{word}' is not supported")
            if word in attributes.KEPT_FOR_PARAMETERS:
                kept.append(word)
            if word in ("byval", "sret"):
                self.expect("(")
                pointee = self.sized_type()
                self.expect(")")
            elif word == "align" and self.peek() != "(":
                alignment = self.alignment()
            elif self.peek() == "(":
                self.skip_brackets()
            elif self.accept("="):
                self.string()
        if pointee is not VOID and type_ is not PTR:
            self.fail("only a pointer argument can be 'byval' or 'sret'")
        return Parameter(type_, frozenset(kept), pointee, alignment)

    def convention(self) -> str:
        word = self.peek()
        if word == "cc" or (word.endswith("cc") and word[0].isalpha()):
            if self.next() not in _CONVENTIONS:
                self.fail(f"the calling convention '{word}' is not supported")
            return _CONVENTIONS[word]
        return "ccc"

    def function_attributes(self, in_group: bool = False) -> frozenset[str]:
        kept: set[str] = set()
        while True:
            word = self.peek()
            if word in self.scope.attribute_groups:
                kept |= self.scope.attribute_groups[self.next()]
            elif word.startswith("#"):
                self.fail(f"the attribute group {word} is not defined", self.at)
            elif word in attributes.REFUSED:
                self.fail(f"the attribute '{word}' is not supported", self.at)
            elif is_string(word):
                key = self.string()
                kept.update(attributes.meaning_of_pair(key, self.string() if self.accept("=") else ""))
            elif word in attributes.KEPT_FOR_FUNCTIONS:
                kept.add(self.next())
            elif word in attributes.IGNORED_FOR_FUNCTIONS or (in_group and _WORD.fullmatch(word)):
                self.next()
                inside = self.skip_brackets() if self.peek() == "(" else [self.next()] if self.accept("=") else []
                if word == "memory" and "write" not in inside and "readwrite" not in inside:
                    kept.add("readonly" if "read" in inside else "readnone")
            else:
                return frozenset(kept)

    def _at_parameter_attribute(self) -> bool:
        word = self.tokens[self.at]
        if not word or word[0] in "%@":
            return False
        if word in VALUE_WORDS or word in _SCALARS or word in _UNSUPPORTED_TYPES or _INTEGER_TYPE.fullmatch(word):
            return False
        return is_string(word) or (_WORD.fullmatch(word) is not None and word[1:3] != "0x")

    def _rarer_type(self) -> Type:
        token = self.peek()
        if token.startswith("%"):
            return self._named_type(name_of(self.next()))
        if token in ("[", "<", "{"):
            self.descend()
            result = self._compound_type()
            self.depth -= 1
            if result.depth > DEEPEST_NESTING:
                self.fail(f"nested more than {DEEPEST_NESTING} deep")
            return result
        if token in _UNSUPPORTED_TYPES:
            self.fail(f"the type '{token}' is not supported", self.at)
        if not _INTEGER_TYPE.fullmatch(token):
            self.expected("a type")
        bits = int(self.next()[1:])
        if not 0 < bits <= WIDEST_INTEGER:
            self.fail(f"an integer must have 1 to {WIDEST_INTEGER} bits")
        return types.integer(bits)

    def _compound_type(self) -> Type:
        opener = self.next()
        packed = opener == "<" and self.accept("{")
        if packed or opener == "{":
            fields: list[Type] = []
            while self.more("}", not fields):
                fields.append(self.sized_type())
            if packed:
                self.expect(">")
            return self.struct_of(fields, packed)
        if self.peek() == "vscale":
            self.fail("scalable vectors are not supported", self.at)
        count = self.count()
        self.expect("x")
        element = self.sized_type()
        if opener == "[":
            self.expect("]")
            return self._intern(ArrayType(element, count), ("[", element, count))
        if not element.bits or not 0 < count <= MOST_LEAVES:
            self.fail(f"a vector must have 1 to {MOST_LEAVES} scalars")
        self.expect(">")
        return self.vector_of(element, count)

    def _named_type(self, name: str) -> Type:
        """A name that is only pointed at is not followed, so a recursive type needs no more than this."""
        scope = self.scope
        if name not in scope.type_statements:
            self.fail(f"the type %{name} is not defined")
        if self.peek() == "*":
            return OPAQUE
        if name not in scope.named_types:
            scope.named_types[name] = None
            definition = TypeParser(scope, scope.type_statements[name])
            definition.at, definition.depth = 3, self.depth
            definition.descend()
            if not definition.accept("opaque"):
                scope.named_types[name] = definition.sized_type()
            definition.expect_end()
        return scope.named_types[name] or OPAQUE

    def _function_type(self, result: Type) -> Type:
        self.expect("(")
        self.descend()
        parameters: list[Type] = []
        variadic = False
        while self.more(")", not parameters and not variadic):
            variadic = self.accept("...")
            if not variadic:
                parameters.append(self.type())
        self.depth -= 1
        return FunctionType(result, parameters, variadic)

    def _intern(self, type_: Type, key: tuple[object, ...]) -> Type:
        return self.scope.compound_types.setdefault(key, type_)
