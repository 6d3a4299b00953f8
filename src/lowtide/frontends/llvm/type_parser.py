"""Read types, and the attributes of parameters and functions."""

from functools import lru_cache
from typing import Final

from lowtide.frontends.llvm import attributes, without_effect
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import DEEPEST_NESTING, Statement, Tokens, is_string, name_of
from lowtide.ir import requests, types
from lowtide.ir.attributes import CXX_FAST_TLS, NON_NEGATIVE, PRESERVE_MOST, PRESERVE_NONE, WIN64, Parameter
from lowtide.ir.types import PTR, VOID, ArrayType, StructType, Type

WIDEST_INTEGER: Final = 4096
MOST_LEAVES: Final = 1 << 16
LARGEST_OBJECT: Final = (1 << 31) - 1

METADATA: Final = Type("metadata")
OPAQUE: Final = Type("an opaque type")

_SCALARS: Final = {
    scalar.name: scalar
    for scalar in (VOID, PTR, METADATA, types.I1, types.I8, types.I16, types.I32, types.I64)
    + (types.F16, types.BF16, types.F32, types.F64, types.F80, types.F128)
} | {"token": PTR}
_UNSUPPORTED_TYPES: Final = frozenset("ppc_fp128 x86_mmx x86_amx target label".split())
_AFTER_A_TYPE: Final = frozenset(["*", "(", "addrspace"])  # what makes it part of a longer one
_STARTS_NO_ATTRIBUTE: Final = frozenset("%@-0123456789,)")
_TYPE_BODY: Final = 3  # the token after `%name = type`

VALUE_WORDS: Final = frozenset(
    """true false null none undef poison zeroinitializer splat blockaddress dso_local_equivalent no_cfi asm
    getelementptr bitcast ptrtoint ptrtoaddr inttoptr addrspacecast trunc zext sext fptrunc fpext fptoui fptosi uitofp
    sitofp add sub mul shl lshr ashr and or xor udiv sdiv urem srem icmp fcmp select fneg fadd fsub fmul fdiv
    extractelement insertelement shufflevector extractvalue insertvalue""".split()
)
_CONVENTIONS: Final = {
    **dict.fromkeys("ccc cc0 fastcc cc8 coldcc cc9 x86_64_sysvcc cc78".split(), "ccc"),
    **dict.fromkeys(["ghccc", "cc10"], "ghccc"),
    **dict.fromkeys(["tailcc", "cc18"], "tailcc"),
    **dict.fromkeys([PRESERVE_MOST, "cc14"], PRESERVE_MOST),
    **dict.fromkeys([PRESERVE_NONE, "cc21"], PRESERVE_NONE),
    **dict.fromkeys([CXX_FAST_TLS, "cc17"], CXX_FAST_TLS),
    **dict.fromkeys([WIN64, "cc79"], WIN64),
}
_ON_WINDOWS: Final = {
    word: "ccc" if name == WIN64 else name for word, name in _CONVENTIONS.items() if not word.endswith(("sysvcc", "78"))
}
# Most conventions end in "cc". One that went unrecognised would pass for an attribute, and be ignored.
_STARTS_A_CONVENTION: Final = tuple("cc aarch64_ amdgpu_ ptx_ riscv_ spir_".split())


class FunctionType(Type):
    """A function's type, as it is written.

    Only the reader needs it: in the graph, a Signature says the same and more.
    """

    __slots__ = ("parameters", "result", "variadic")

    def __init__(self, result: Type, parameters: list[Type], variadic: bool) -> None:
        super().__init__("a function type")
        self.result = result
        self.parameters = parameters
        self.variadic = variadic


class TypeParser(Tokens):
    """Reads the types and attributes in one statement."""

    def __init__(self, scope: Scope, statement: Statement) -> None:
        super().__init__(scope.source, statement)
        self.scope = scope

    def type(self) -> Type:
        """Read any type. A typed pointer is plain `ptr`."""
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
        """Read a type that memory can hold."""
        start = self.at
        result = self.type()
        if not result.bits and not result.depth:
            self.fail(f"{result} has no size", start)
        return result

    def object_type(self) -> Type:
        """Read a type that a variable can have."""
        start = self.at
        result = self.sized_type()
        if self.scope.module.layout.size(result) > LARGEST_OBJECT:
            self.fail("an object of 2 GiB or more is not supported", start)
        return result

    def value_type(self) -> Type:
        """Read a type that a value can have."""
        start = self.at
        scalar = _SCALARS.get(self.tokens[start])
        if scalar is not None and scalar.bits and self.tokens[start + 1] not in _AFTER_A_TYPE:
            self.at += 1
            return scalar
        return self.check_leaf_count(self.sized_type(), start)

    def accept_scalar(self, scalar: Type) -> bool:
        """Step over a type, if it is this one and is written as one word."""
        at = self.at
        if _SCALARS.get(self.tokens[at]) is scalar and self.tokens[at + 1] not in _AFTER_A_TYPE:
            self.at = at + 1
            return True
        return False

    def check_leaf_count(self, type_: Type, index: int) -> Type:
        if max(type_.leaf_count, type_.lanes) > MOST_LEAVES:
            self.fail(f"a value of more than {MOST_LEAVES} scalars is not supported", index)
        return type_

    def address_space(self) -> None:
        self.expect("addrspace")
        self.expect("(")
        if self.count():
            self.fail("address spaces other than 0 are not supported")
        self.expect(")")

    def struct_of(self, fields: list[Type], packed: bool = False) -> Type:
        return self._intern(StructType(fields, packed), ("{", packed, *fields))

    def parameter_attributes(self, type_: Type) -> Parameter:
        """Read the attributes, if any, that come before a value, a name or a result's type."""
        kept: list[str] = []
        pointee, alignment, readable, tokens = VOID, 0, 0, self.tokens
        while (word := tokens[self.at])[:1] not in _STARTS_NO_ATTRIBUTE and _is_attribute(word):
            self.at += 1
            if word not in without_effect.PARAMETER_ATTRIBUTES and word not in attributes.READ_FOR_PARAMETERS:
                self.fail(f"the attribute '{name_of(word) if is_string(word) else word}' is not supported")
            if word in attributes.KEPT_FOR_PARAMETERS:
                kept.append(word)
            if word in ("byval", "sret"):
                self.expect("(")
                pointee = self.object_type()
                self.expect(")")
            elif word == "elementtype":
                self.expect("(")
                pointee = self.type()
                self.expect(")")
            elif word == "alignstack":
                self.expect("(")
                alignment = self.alignment()
                self.expect(")")
            elif word == "align" and tokens[self.at] != "(":
                alignment = self.alignment()
            elif word == "dereferenceable":
                self.expect("(")
                readable = self.count()
                self.expect(")")
            elif tokens[self.at] == "(":
                within = self.skip_brackets()
                if word == "captures" and "provenance" not in within and "read_provenance" not in within:
                    kept.append("nocapture")
                elif word == "range" and attributes.has_no_negatives(within, type_):
                    kept.append(NON_NEGATIVE)
        if pointee is not VOID and type_ is not PTR:
            self.fail("only a pointer argument can be 'byval' or 'sret', or have an 'elementtype'")
        if "nest" in kept and type_ is not PTR:
            self.fail("only a pointer argument can be 'nest'")
        if kept or alignment or pointee is not VOID:
            return Parameter(type_, frozenset(kept), pointee, alignment, readable)
        plain = self.scope.plain_parameters
        return plain.get(type_) or plain.setdefault(type_, Parameter(type_))

    def convention(self) -> str:
        start, word = self.at, self.tokens[self.at]
        if not word.startswith(_STARTS_A_CONVENTION) and not (word.endswith("cc") and word[0].isalpha()):
            return "ccc"
        self.at += 1
        if word == "cc":
            word += str(self.count())
        known = _ON_WINDOWS if "windows" in self.scope.module.triple else _CONVENTIONS
        if word not in known:
            self.fail(f"the calling convention '{word}' is not supported", start)
        return known[word]

    def function_attributes(self, in_group: bool = False) -> frozenset[str]:
        kept: set[str] = set()
        while True:
            word = self.tokens[self.at]
            if word in self.scope.attribute_groups:
                kept |= self.scope.attribute_groups[self.next()]
            elif word.startswith("#"):
                self.fail(f"the attribute group {word} is not defined", self.at)
            elif is_string(word):
                kept.update(self._string_attribute())
            elif word in attributes.KEPT_FOR_FUNCTIONS:
                kept.add(self.next())
            elif word in ("memory", "allockind", "allocsize"):
                self.next()
                kept.update(attributes.words_for_arguments(word, self.skip_brackets()))
            elif word == "alignstack":
                kept.add(self._stack_alignment())
            elif word in without_effect.FUNCTION_ATTRIBUTES:
                self.next()
                if self.peek() == "(":
                    self.skip_brackets()
            elif (
                word in attributes.REFUSED_FOR_FUNCTIONS
                or word.startswith("sanitize_")
                or (in_group and _is_word(word))
            ):
                self.fail(f"the attribute '{word}' is not supported", self.at)
            else:
                return frozenset(kept)

    def _stack_alignment(self) -> str:
        """Read `alignstack(N)`, or in a group `alignstack=N`. No target's stack is aligned to more than 16."""
        start = self.at
        self.next()
        is_bracketed = not self.accept("=") and self.accept("(")
        if self.alignment() > 16:
            self.fail("the attribute 'alignstack' is not supported with more than 16", start)
        if is_bracketed:
            self.expect(")")
        return requests.REALIGN_STACK

    def _string_attribute(self) -> list[str]:
        start, key, processor = self.at, self.string(), self.scope.module.processor
        value = self.string() if self.accept("=") else ""
        if key == "target-features" and (feature := attributes.refused_feature(value, processor)):
            self.fail(f"the attribute '{feature}' is not supported", start)
        words = attributes.words_for_pair(key, value, processor)
        if words is None:
            self.fail(
                f"the attribute '{key}' is not supported" + (f" with the value '{value}'" if value else ""), start
            )
        return words

    def _rarer_type(self) -> Type:
        token = self.tokens[self.at]
        if token[:1] == "%":
            self.at += 1
            return self._named_type(name_of(token))
        if token in ("[", "<", "{"):
            self.descend()
            result = self._compound_type()
            self.depth -= 1
            if result.depth > DEEPEST_NESTING:
                self.fail(f"nested more than {DEEPEST_NESTING} deep")
            return result
        if token in _UNSUPPORTED_TYPES:
            self.fail(f"the type '{token}' is not supported", self.at)
        if not _is_integer_type(token):
            self.expected("a type")
        bits = int(self.next()[1:])
        if not 0 < bits <= WIDEST_INTEGER:
            self.fail(f"an integer must have 1 to {WIDEST_INTEGER} bits")
        return types.integer(bits)

    def _member_type(self) -> Type:
        """Read the type of an aggregate's member.

        What holds an opaque type is opaque too, which is no fault if it is only pointed at.
        """
        start = self.at
        result = self.type()
        if not result.bits and not result.depth and result is not OPAQUE:
            self.fail(f"{result} has no size", start)
        return result

    def _compound_type(self) -> Type:
        opener = self.next()
        packed = opener == "<" and self.accept("{")
        if packed or opener == "{":
            fields: list[Type] = []
            while self.more("}", not fields):
                fields.append(self._member_type())
            if packed:
                self.expect(">")
            return OPAQUE if OPAQUE in fields else self.struct_of(fields, packed)
        if self.peek() == "vscale":
            self.fail("scalable vectors are not supported", self.at)
        count = self.count()
        self.expect("x")
        element = self._member_type()
        if opener == "[":
            self.expect("]")
            return OPAQUE if element is OPAQUE else self._intern(ArrayType(element, count), ("[", element, count))
        if not element.bits or not 0 < count <= MOST_LEAVES:
            self.fail(f"a vector must have 1 to {MOST_LEAVES} scalars")
        self.expect(">")
        return types.vector(element, count)

    def _named_type(self, name: str) -> Type:
        """Resolve a named type.

        A name that is only pointed at is not followed, so a recursive type needs no more than this.
        """
        scope = self.scope
        if name not in scope.type_statements:
            self.fail(f"the type %{name} is not defined")
        if name not in scope.named_types and self.peek() != "*" and not self.statement.head.startswith("%"):
            _define_type(scope, name)
        return scope.named_types.get(name) or OPAQUE

    def contained_names(self) -> list[str]:
        """In a type's definition, the names that are neither pointed at nor part of a function type."""
        names, parentheses = [], 0
        for index in range(_TYPE_BODY, len(self.tokens)):
            token = self.tokens[index]
            parentheses += (token == "(") - (token == ")")
            if token.startswith("%") and not parentheses and self.tokens[index + 1] not in _AFTER_A_TYPE:
                names.append(name_of(token))
        return names

    def type_definition(self) -> Type | None:
        self.at = _TYPE_BODY
        result = None if self.accept("opaque") else self._member_type()
        self.expect_end()
        return result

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


@lru_cache(256)
def _is_attribute(token: str) -> bool:
    """Whether a token is an attribute, at a place where a parameter's may come."""
    if token in VALUE_WORDS or token in _SCALARS or token in _UNSUPPORTED_TYPES or _is_integer_type(token):
        return False
    return _is_word(token) or is_string(token)


def _is_word(token: str) -> bool:
    return token.isidentifier() and token.isascii() and token.islower()


def _is_integer_type(token: str) -> bool:
    return token[:1] == "i" and token[1:].isdigit() and token.isascii() and len(token) <= 10


def _define_type(scope: Scope, name: str) -> None:
    """Read a named type after those that it contains. The chain may be long, so there is no recursion."""
    stack: list[tuple[str, TypeParser | None]] = [(name, None)]
    while stack:
        name, parser = stack.pop()
        if parser is not None:
            scope.named_types[name] = parser.type_definition()
        elif name in scope.type_statements and name not in scope.named_types:
            scope.named_types[name] = None
            parser = TypeParser(scope, scope.type_statements[name])
            stack += [(name, parser), *((inner, None) for inner in parser.contained_names())]
