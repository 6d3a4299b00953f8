"""Write the builder's lines as Cmm. It makes only a few forms of LLVM's, each of which is one statement here."""

import re
import struct
from typing import Final

from lowtide.builder.mistakes import mistake
from lowtide.frontends.cmm.tokens import is_name

_TYPES: Final = {
    **{f"i{bits}": f"bits{bits}" for bits in (8, 16, 32, 64)},
    **{"i1": "bits8", "ptr": "bits64", "float": "float32", "double": "float64", "gcptr": "gcptr"},
}
_OPERATORS: Final = {
    **{name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "fadd", "fsub", "fmul")},
    **{"sdiv": "quot", "srem": "rem", "udiv": "divu", "urem": "modu", "ashr": "shra", "lshr": "shrl", "fdiv": "fquot"},
}
_RELATIONS: Final = {
    **{"eq": "eq", "ne": "ne", "oeq": "feq", "une": "fne"},
    **{
        kind + x: form.format(x)
        for kind, form in zip("suo", ("{}", "{}u", "f{}"), strict=True)
        for x in ("lt", "le", "gt", "ge")
    },
}
_CONVERSIONS: Final = {
    **{"trunc": "lobits", "zext": "zx", "sext": "sx", "ptrtoint": "lobits", "inttoptr": "zx"},
    **{"sitofp": "i2f", "uitofp": "u2f", "fptosi": "f2i", "fptoui": "f2i", "fpext": "f2f", "fptrunc": "f2f"},
}
_EXTREMES: Final = {"smin": "lt", "smax": "gt", "umin": "ltu", "umax": "gtu"}
_IN_C: Final = {"frem": "fmod", "minnum": "fmin", "maxnum": "fmax"}
_CONSTANTS: Final = {"true": "1", "false": "0", "null": "0"}
_TOKEN: Final = re.compile(r'@"[^"]*"|[^\s,()]+')
_OWN_NAME: Final = re.compile(r"(v|p|block)\d+|thrown|private|nearby|align|SIZEOF_.*")


class Statement(str):
    """A line that is already Cmm."""


def type_name(lowered: object) -> str:
    if str(lowered) not in _TYPES:
        raise mistake("in a module with a collector, a value is a scalar of up to 64 bits, a record or an array")
    return _TYPES[str(lowered)]


def quoted(content: bytes) -> str:
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\#' else f"\\{c:03o}" for c in content) + '"'


def label(name: str) -> str:
    return (
        name if is_name(name) and not _OWN_NAME.fullmatch(name) else "@" + quoted(name.encode(errors="surrogateescape"))
    )


def block_name(text: str) -> str:
    return "block" + text.lstrip("%b")


def operand(lowered: object, text: str) -> str:
    type_, text = type_name(lowered), _CONSTANTS.get(text, text)
    if text[0] == "%":
        return text[1:]
    if text[0] == "@":
        name = re.sub(rb"\\(..)", lambda match: bytes.fromhex(match[1].decode()), text[1:].strip('"').encode())
        return label(name.decode(errors="surrogateescape"))
    if type_.startswith("float"):
        [value] = struct.unpack(">d", bytes.fromhex(text[2:])) if text.startswith("0x") else [float(text)]
        return f"%cast(0x{struct.pack('>f' if type_ == 'float32' else '>d', value).hex()}::bits{type_[5:]})"
    return text if type_ in ("bits64", "gcptr") else f"{text}::{type_}"


def define(name: str, lowered: object, expression: str) -> Statement:
    return Statement(f"{type_name(lowered)} {name[1:]}; {name[1:]} = {expression};")


def translate(line: str) -> Statement:
    if isinstance(line, Statement):
        return line
    tokens = [token for token in _TOKEN.findall(line) if token not in ("nsw", "nuw", "label")]
    if len(tokens) > 2 and tokens[1] == "=":
        return _computation(tokens[0], tokens[2], tokens[3:])
    match tokens:
        case ["store", type_, value, "ptr", address]:
            return Statement(f"{_memory(type_, address)} = {operand(type_, value)};")
        case ["br", target]:
            return Statement(f"goto {block_name(target)};")
        case ["br", type_, condition, if_true, if_false]:
            return Statement(
                f"if ({operand(type_, condition)} != 0) goto {block_name(if_true)}; goto {block_name(if_false)};"
            )
        case ["switch", type_, subject, default, "[", *cases, "]"]:
            arms = [
                f"case {operand(type_, x)}: goto {block_name(to)};"
                for x, to in zip(cases[1::3], cases[2::3], strict=True)
            ]
            return Statement(
                f"switch ({operand(type_, subject)}) {{ {' '.join(arms)} default: goto {block_name(default)}; }}"
            )
        case ["call", "void", "@llvm.trap"]:
            return Statement('foreign "C" abort();')
        case ["unreachable"]:
            return Statement("never returns;")
    return Statement(type_name(line))


def _memory(type_: str, address: str) -> str:
    return f"{type_name(type_)}[{operand('ptr', address)}]"


def _choice(name: str, type_: str, condition: str, if_true: str, if_false: str) -> Statement:
    return Statement(f"{define(name, type_, if_false)} if ({condition}) {{ {name[1:]} = {if_true}; }}")


def _computation(name: str, verb: str, tokens: list[str]) -> Statement:
    if verb == "call":  # of an intrinsic, whose operands are all of its result's type
        verb, tokens = tokens[1].split(".")[1], [tokens[0], *tokens[3::2]]
    match verb, tokens:
        case "icmp" | "fcmp", [relation, type_, x, y]:
            return define(name, "i1", f"%lobits8(%{_RELATIONS[relation]}({operand(type_, x)}, {operand(type_, y)}))")
        case "select", ["i1", condition, type_, x, _, y]:
            return _choice(name, type_, f"{operand('i1', condition)} != 0", operand(type_, x), operand(type_, y))
        case "load", [type_, "ptr", address]:
            return define(name, type_, _memory(type_, address))
        case "getelementptr", [*element, "ptr", base, "i64", index]:
            size = element[0][1:] if len(element) > 1 else "1"
            return define(name, "ptr", f"{operand('ptr', base)} + %mul({operand('i64', index)}, {size})")
        case _, [source, x, "to", wanted]:
            return _conversion(name, verb, source, operand(source, x), wanted)
    type_, operands = tokens[0], [operand(tokens[0], x) for x in tokens[1:]]
    listed = ", ".join(operands)
    if verb in _EXTREMES:
        return _choice(name, type_, f"%{_EXTREMES[verb]}({listed})", *operands)
    if verb in _IN_C:
        return Statement(
            f'({type_name(type_)} {name[1:]}) = foreign "C" {_IN_C[verb]}{"f" * (type_ == "float")}({listed});'
        )
    function = "" if verb == "freeze" else "%" + {"sqrt": "fsqrt", "fneg": "fneg", "fabs": "fabs", **_OPERATORS}[verb]
    return define(name, type_, f"{function}({listed})")


def _conversion(name: str, verb: str, source: str, x: str, wanted: str) -> Statement:
    if verb == "bitcast":
        return define(name, wanted, f"%cast({x})")
    converted = f"%{_CONVERSIONS[verb]}{type_name(wanted).lstrip('bitsfloa')}({x})"
    if (verb, wanted) != ("fptoui", "i64"):
        return define(name, wanted, converted)
    half = operand(source, repr(2.0**63))
    return _choice(name, wanted, f"%fge({x}, {half})", f"%f2i64(%fsub({x}, {half})) ^ 1 << 63", converted)
