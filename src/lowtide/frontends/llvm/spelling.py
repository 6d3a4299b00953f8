"""Spell names, types, constants and attributes as LLVM IR text does."""

import math
import re
from typing import Final

from lowtide.frontends.llvm.attributes import KEPT_FOR_FUNCTIONS
from lowtide.ir.arithmetic import decode_float, encode_float, signed
from lowtide.ir.attributes import NON_NEGATIVE, Parameter, Signature
from lowtide.ir.module import Function
from lowtide.ir.requests import BRANCH_TARGETS, GLOBAL_GUARD, REALIGN_STACK, SHADOW_STACK
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import BF16, F16, F32, F64, F80, F128, I1, I64, PTR, VOID, ArrayType, StructType, Type

_PLAIN_NAME: Final = re.compile(r"[-A-Za-z$._][-\w$.]*", re.ASCII)
_ESCAPES: Final = {byte: f"\\{byte:02X}" for byte in range(256) if not 32 <= byte < 127 or byte in b'"\\'}
# The value to write for each attribute that the graph keeps as a bare key.
_VALUES: Final = {
    "frame-pointer": "all",
    "probe-stack": "inline-asm",
    "disable-tail-calls": "true",
    "no-jump-tables": "true",
}
# The first is Cmm's own. LLVM's `nocapture` would also promise that the address is not compared.
# The last is only a part of what a `range` said.
_UNWRITTEN_FOR_PARAMETERS: Final = frozenset(["unprototyped", "nocapture", NON_NEGATIVE])
_UNWRITTEN: Final = ("allockind=", "allocsize=", GLOBAL_GUARD, f"{BRANCH_TARGETS}=", f"{SHADOW_STACK}=")
_LONGEST_TYPE: Final = 60


def words(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def quoted(content: str | bytes | bytearray) -> str:
    raw = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    return f'"{raw.decode("latin-1").translate(_ESCAPES)}"'


def named(sigil: str, name: str) -> str:
    return sigil + (name if _PLAIN_NAME.fullmatch(name) else quoted(name))


def constant(type_: Type, pattern: int) -> str:
    if type_ is PTR:
        return f"inttoptr (i64 {signed(pattern, 64)} to ptr)" if pattern else "null"
    if type_.is_vector:
        return vector_constant(type_, [pattern] * type_.lanes) if pattern else "zeroinitializer"
    if type_ is I1:
        return "true" if pattern else "false"
    return _float(type_, pattern) if type_.is_float else str(signed(pattern, type_.bits))


def vector_constant(type_: Type, patterns: list[int]) -> str:
    return f"<{', '.join(f'{type_.lane} {constant(type_.lane, pattern)}' for pattern in patterns)}>"


def overloading(type_: Type) -> str:
    """How a type is written in the name of an intrinsic."""
    lane = "p0" if type_.lane is PTR else f"{'f' if type_.lane.is_float else 'i'}{type_.lane.bits}"
    lane = "bf16" if type_.lane is BF16 else lane
    return f"v{type_.lanes}{lane}" if type_.is_vector else lane


def _float(type_: Type, pattern: int) -> str:
    if type_.bits == 16:
        return f"0x{'H' if type_ is F16 else 'R'}{pattern:04X}"
    if type_ is F80:
        return f"0xK{pattern:020X}"
    if type_ is F128:
        return f"0xL{pattern & I64.mask:016X}{pattern >> 64:016X}"
    value = decode_float(type_, pattern)
    assert value is not None
    if math.isfinite(value) and float(f"{value:e}") == value:
        return f"{value:e}"
    if type_ is F32 and math.isnan(value):  # Python would make a signalling NaN quiet
        return f"0x{pattern >> 31 << 63 | 0x7FF << 52 | (pattern & (1 << 23) - 1) << 29:016X}"
    return f"0x{pattern if type_ is F64 else encode_float(F64, value):016X}"


def _is_pair(word: str) -> bool:
    return "=" in word and not word.startswith(("+", "-", "no-builtin", *_UNWRITTEN))


def function_attributes(attributes: frozenset[str]) -> str:
    """Spell a function's attributes, less `strictfp`, with which LLVM would demand constrained intrinsics."""
    plain = sorted(attributes & KEPT_FOR_FUNCTIONS - {"readnone", "readonly", "strictfp"})
    memory = "memory(none)" if "readnone" in attributes else "memory(read)" if "readonly" in attributes else ""
    valued = [word.split("=", 1) for word in sorted(attributes) if _is_pair(word)]
    valued += [[key, value] for key, value in _VALUES.items() if key in attributes]
    pairs = [f"{quoted(key)}={quoted(value)}" for key, value in valued]
    pairs += [quoted(word) for word in (BRANCH_TARGETS, REALIGN_STACK) if word in attributes]
    features = ",".join(sorted(word for word in attributes if word.startswith(("+", "-"))))
    return words(*plain, memory, *pairs, features and f'"target-features"={quoted(features)}')


class Spelling:
    """Spells what needs a definition elsewhere in the module, and collects those definitions."""

    def __init__(self) -> None:
        self.type_definitions: list[str] = []
        self.intrinsic_declarations: dict[str, str] = {}
        self.library_declarations: dict[str, str] = {}
        self._structs: dict[Type, str] = {}
        self._labelled: dict[Symbol, dict[Symbol, int]] = {}

    def type(self, type_: Type) -> str:
        """Spell a type. Deep or long structs are named, or the text could grow out of all proportion."""
        if isinstance(type_, ArrayType):
            return f"[{type_.count} x {self.type(type_.element)}]"
        if not isinstance(type_, StructType) or not type_.fields:
            return repr(type_)
        if type_ not in self._structs:
            text = "{ " + ", ".join(map(self.type, type_.fields)) + " }"
            text = f"<{text}>" if type_.packed else text
            if len(text) > _LONGEST_TYPE:
                self.type_definitions.append(f"%t{len(self.type_definitions)} = type {text}")
                text = f"%t{len(self.type_definitions) - 1}"
            self._structs[type_] = text
        return self._structs[type_]

    def address(self, symbol: Symbol, offset: int = 0) -> str:
        text = self._label(symbol) if isinstance(symbol, Label) else named("@", symbol.name)
        return f"getelementptr (i8, ptr {text}, i64 {offset})" if offset else text

    def parameter(self, parameter: Parameter) -> str:
        return words(self.type(parameter.type), self._attributes(parameter))

    def result(self, signature: Signature) -> str:
        """Spell a signature's calling convention, and its result with its attributes."""
        convention = "" if signature.convention == "ccc" else signature.convention
        return words(convention, self._attributes(signature.result), self.type(signature.result.type))

    def library_function(self, name: str, type_: Type, arity: int) -> str:
        """Spell a maths function of the C library, with its result type."""
        self.library_declarations[name] = f"declare {type_} @{name}({', '.join([repr(type_)] * arity)})"
        return f"{type_} @{name}"

    def intrinsic(self, name: str, result: Type, parameters: list[Type]) -> str:
        text = f"{result} @llvm.{name}"
        self.intrinsic_declarations[name] = f"declare {text}({', '.join(map(repr, parameters))})"
        return text

    def _attributes(self, parameter: Parameter) -> str:
        pointee = "" if parameter.pointee is VOID else f"({self.type(parameter.pointee)})"
        known = sorted(parameter.attributes - _UNWRITTEN_FOR_PARAMETERS)
        listed = [word + pointee if word in ("byval", "sret") else word for word in known]
        if parameter.alignment and parameter.type.lane is PTR:
            listed.append(f"align {parameter.alignment}")
        elif parameter.alignment:
            listed.append(f"alignstack({parameter.alignment})")
        return words(*listed)

    def _label(self, label: Label) -> str:
        """Spell a block's address. One that has been removed keeps an address that is not null, as in LLVM."""
        function = label.function
        if function not in self._labelled:
            blocks = function.body.blocks if isinstance(function, Function) and function.has_body else []
            self._labelled[function] = {block.label: block.id for block in blocks if block.label is not None}
        number = self._labelled[function].get(label)
        return constant(PTR, 1) if number is None else f"blockaddress({named('@', function.name)}, %b{number})"
