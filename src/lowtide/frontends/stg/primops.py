"""The table of primitive operations, under GHC's names.

A signature has a letter for each argument and each result that is not void: a lifted pointer `p`, an
unlifted one `r`, a word `i`, a byte `b`, sixteen bits `h`, a float `f` or a double `d`. Nothing is checked at
run time: not an index, nor a divisor.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import (
    BITS,
    DOUBLE,
    FLOAT,
    WORD,
    Address,
    Expression,
    Type,
    compare,
    literal,
    operate,
)
from lowtide.frontends.cmm.registers import BASE, CURRENT_THREAD
from lowtide.frontends.stg.arrays import array_primops
from lowtide.frontends.stg.spelling import mangle
from lowtide.frontends.stg.syntax import Rep, Shape

Build = Callable[..., Expression | list[Expression] | None]  # given a Builder, and then the arguments

_REPS: Final = {"p": Rep.LIFTED, "r": Rep.UNLIFTED, "i": Rep.WORD, "b": Rep.BITS8, "h": Rep.BITS16,
                "f": Rep.FLOAT, "d": Rep.DOUBLE}  # fmt: skip
# The gaps in the families of names that are made below.
_NOT_IN_GHC: Final = {
    *"plusInt# subInt# timesInt# subWord# byteSwap8# indexMutableByteArrayArray# indexMutableArrayArrayArray#".split(),
    *(f"{verb}Word8ArrayAs{kind}8#" for verb in ("index", "read", "write") for kind in ("Int", "Word")),
}


class Primop(NamedTuple):
    """A primop's shapes and its code. With no `build`, the runtime or the code generator itself has the code."""

    arguments: Shape
    results: Shape
    build: Build | None = None
    label: str = ""


PRIMOPS: Final[dict[str, Primop]] = {}


def _define(names: str, signature: str, build: Build | None, in_runtime: bool = False) -> None:
    arguments, results = (tuple(_REPS[letter] for letter in side) for side in signature.split(">"))
    for name in [name for name in names.split() if name not in _NOT_IN_GHC]:
        PRIMOPS[name] = Primop(arguments, results, build, f"stg_{mangle(name)}" if in_runtime else "")


def _operation(name: str) -> Build:
    def build(b: Builder, first: Expression, *rest: Expression) -> Expression:
        return operate(name, first, *rest)

    return build


def _comparison(name: str) -> Build:
    return lambda b, x, y: compare(name, x, y)


def _conversion(name: str, type_: Type) -> Build:
    return lambda b, x: e.convert(name, x, type_)


def _in_c(function: str, result: Type) -> Build:
    def build(b: Builder, *arguments: Expression) -> list[Expression]:
        return b.call_c(Address(function), list(arguments), result)

    return build


def _pair(first: str, second: str) -> Build:
    return lambda b, x, y: [operate(first, x, y), operate(second, x, y)]


def _at_width(name: str, type_: Type, is_signed: bool = False) -> Build:
    """Build an operation on the low bits of a word. With no name, it only narrows."""
    return lambda b, x: e.resize(operate(name, e.resize(x, type_)) if name else e.resize(x, type_), WORD, is_signed)


# Comparisons and arithmetic.

_RELATIONS: Final = {"eq": "==", "ne": "/=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _define_comparisons(relation: str, sign: str) -> None:
    unsigned = relation if relation in ("eq", "ne") else relation + "u"
    _define(f"{sign}#", "ii>i", _comparison(relation))
    _define(f"{relation}Word# {relation}Char# {relation}Addr#", "ii>i", _comparison(unsigned))
    _define(f"{sign}##", "dd>i", _comparison("f" + relation))
    _define(f"{relation}Float#", "ff>i", _comparison("f" + relation))
    for bits, x in ((8, "b"), (16, "h")):
        _define(f"{relation}Int{bits}#", f"{x}{x}>i", _comparison(relation))
        _define(f"{relation}Word{bits}#", f"{x}{x}>i", _comparison(unsigned))


def _define_integers(bits: str, x: str) -> None:
    for kind, quotient, remainder in ((f"Int{bits}#", "quot", "rem"), (f"Word{bits}#", "divu", "modu")):
        for verb, name in {"plus": "add", "sub": "sub", "times": "mul", "quot": quotient, "rem": remainder}.items():
            _define(verb + kind, f"{x}{x}>{x}", _operation(name))
        _define("quotRem" + kind, f"{x}{x}>{x}{x}", _pair(quotient, remainder))
        if bits:
            _define("extend" + kind, f"{x}>i", _conversion("sx" if quotient == "quot" else "zx", WORD))
            _define("narrow" + kind, f"i>{x}", _conversion("lobits", BITS[int(bits)]))
    _define(f"negateInt{bits}#", f"{x}>{x}", _operation("neg"))
    _define(f"notWord{bits}#" if bits else "not# notI#", f"{x}>{x}", _operation("com"))


def _define_bit_operations(bits: str) -> None:
    type_ = BITS[int(bits or 64)]
    for verb, name in {
        "popCnt": "popcnt",
        "clz": "clz",
        "ctz": "ctz",
        "byteSwap": "bswap",
        "bitReverse": "brev",
    }.items():
        _define(f"{verb}{bits}#", "i>i", _at_width(name, type_))
    for verb in ("pdep", "pext"):
        _define(f"{verb}{bits}#", "ii>i", _under_mask(verb == "pdep", type_))
    if type_ is not WORD:
        _define(f"narrow{bits}Int#", "i>i", _at_width("", type_, is_signed=True))
        _define(f"narrow{bits}Word#", "i>i", _at_width("", type_))


def _under_mask(deposits: bool, type_: Type) -> Build:
    """Spread a word's low bits out to where a mask has ones, or gather them from there."""

    def build(b: Builder, source: Expression, whole_mask: Expression) -> Expression:
        result, mask, low = (b.procedure.new_local(WORD) for _ in range(3))
        b.assign_all([result, mask, low], [literal(0), e.resize(e.resize(whole_mask, type_), WORD), literal(1)])
        with b.loop_while(mask):
            high = b.hold(operate("and", mask, operate("neg", mask)))
            with b.when(operate("and", source, low if deposits else high)):
                b.assign(result, operate("or", result, high if deposits else low))
            b.assign_all([mask, low], [operate("xor", mask, high), operate("shl", low, 1)])
        return result

    return build


def _define_floats(kind: str, x: str, type_: Type, arithmetic: str, power: str) -> None:
    suffix = "f" if type_ is FLOAT else ""
    for name, operation in zip(arithmetic.split(), ("fadd", "fsub", "fmul", "fquot"), strict=True):
        _define(name, f"{x}{x}>{x}", _operation(operation))
    for verb, operation in {"negate": "fneg", "fabs": "fabs", "sqrt": "fsqrt"}.items():
        _define(f"{verb}{kind}#", f"{x}>{x}", _operation(operation))
    for verb in "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split():
        _define(f"{verb}{kind}#", f"{x}>{x}", _in_c(verb + suffix, type_))
    _define(power, f"{x}{x}>{x}", _in_c("pow" + suffix, type_))
    _define(f"int2{kind}#", f"i>{x}", _conversion("i2f", type_))
    _define(f"word2{kind}#", f"i>{x}", _conversion("u2f", type_))
    _define(f"{kind.lower()}2Int#", f"{x}>i", _conversion("f2i", WORD))


def _signed_carry(name: str) -> Build:
    """Build a sum or a difference, with whether it overflows as a signed number.

    A sum overflows if its sign differs from both operands'; a difference, if the first's differs from both.
    """

    def build(b: Builder, x: Expression, y: Expression) -> list[Expression]:
        result = b.hold(operate(name, x, y))
        other = operate("xor", result if name == "add" else x, y)
        return [result, operate("shrl", operate("and", operate("xor", x, result), other), WORD.bits - 1)]

    return build


def _add_with_carry(b: Builder, x: Expression, y: Expression) -> list[Expression]:
    return [operate("add", x, y), compare("ltu", operate("add", x, y), x)]


def _multiply_signed(b: Builder, x: Expression, y: Expression) -> list[Expression]:
    high, low = b.hold(operate("mulhs", x, y)), b.hold(operate("mul", x, y))
    return [compare("ne", high, operate("shra", low, WORD.bits - 1)), high, low]


def _divide_two_words(b: Builder, high: Expression, low: Expression, divisor: Expression) -> list[Expression]:
    high, wide_low, wide_divisor = (e.resize(x, BITS[128]) for x in (high, low, divisor))
    whole = operate("or", operate("shl", high, WORD.bits), wide_low)
    quotient = b.hold(e.resize(operate("divu", whole, wide_divisor), WORD))
    return [quotient, operate("sub", low, operate("mul", quotient, divisor))]


def _par(b: Builder, thunk: Expression) -> list[Expression]:
    return b.call_c(Address("newSpark"), [BASE, thunk], WORD)


def _spark(b: Builder, thunk: Expression) -> Expression:
    _par(b, thunk)
    return thunk


def _define_all() -> None:
    for relation, sign in _RELATIONS.items():
        _define_comparisons(relation, sign)
    for bits, x in (("", "i"), ("8", "b"), ("16", "h")):
        _define_integers(bits, x)
    for bits in ("", "8", "16", "32", "64"):
        _define_bit_operations(bits)
    _define_floats("Double", "d", DOUBLE, "+## -## *## /##", "**##")
    _define_floats("Float", "f", FLOAT, "plusFloat# minusFloat# timesFloat# divideFloat#", "powerFloat#")
    for names, name in {
        "+# plusAddr#": "add",
        "-# minusWord# minusAddr#": "sub",
        "*#": "mul",
        "remAddr#": "modu",
        "and# andI#": "and",
        "or# orI#": "or",
        "xor# xorI#": "xor",
        "uncheckedShiftL# uncheckedIShiftL#": "shl",
        "uncheckedShiftRL# uncheckedIShiftRL#": "shrl",
        "uncheckedIShiftRA#": "shra",
        "mulIntMayOflo#": "mulmayoflo",
    }.items():
        _define(names, "ii>i", _operation(name))
    for names, signature, build in array_primops():
        _define(names, signature, build)


_define_all()
_define("ord# chr# int2Word# word2Int# int2Addr# addr2Int#", "i>i", lambda b, x: x)
_define("double2Float#", "d>f", _conversion("f2f", FLOAT))
_define("float2Double#", "f>d", _conversion("f2f", DOUBLE))
_define("addIntC#", "ii>ii", _signed_carry("add"))
_define("subIntC#", "ii>ii", _signed_carry("sub"))
_define("addWordC#", "ii>ii", _add_with_carry)
_define("subWordC#", "ii>ii", lambda b, x, y: [operate("sub", x, y), compare("ltu", x, y)])
_define("plusWord2#", "ii>ii", lambda b, x, y: _add_with_carry(b, x, y)[::-1])
_define("timesWord2#", "ii>ii", _pair("mulhu", "mul"))
_define("timesInt2#", "ii>iii", _multiply_signed)
_define("quotRemWord2#", "iii>ii", _divide_two_words)

# Closures.

_define("seq#", "p>p", None)
_define("dataToTag#", "p>i", None)
_define("tagToEnum#", "i>p", None)
_define("reallyUnsafePtrEquality#", "pp>i", _comparison("eq"))
_define("addrToAny#", "i>p", lambda b, x: x)
_define("anyToAddr#", "p>i", lambda b, x: x)
_define("touch#", "p>", lambda b, x: b.primitive("touch", [x]))
_define("eqStablePtr#", "ii>i", _comparison("eq"))
_define("stableNameToInt#", "r>i", lambda b, name: e.Load(WORD, e.index(name, 1), e.Region.FIELDS))
_define("getCCSOf# getCurrentCCS#", "p>i", lambda b, x: literal(0))
_define("myThreadId#", ">r", lambda b: CURRENT_THREAD)
_define("par#", "p>i", _par)
_define("spark#", "p>p", _spark)
_define(
    "sameMutVar# sameMVar# sameTVar# sameIOPort# eqStableName# sameMutableArray# sameSmallMutableArray# "
    "sameMutableByteArray# sameMutableArrayArray#",
    "rr>i",
    _comparison("eq"),
)

# Procedures that both GHC's runtime and Lowtide's have. A program from GHC calls any others by their labels.

_define("newArray# newSmallArray#", "ip>r", None, in_runtime=True)
for _small in ("", "Small"):
    _define(f"clone{_small}Array# clone{_small}MutableArray#", "rii>r", None, in_runtime=True)
    _define(f"freeze{_small}Array# thaw{_small}Array#", "rii>r", None, in_runtime=True)
    _define(f"unsafeThaw{_small}Array#", "r>r", None, in_runtime=True)
    _define(f"copy{_small}Array# copy{_small}MutableArray#", "ririi>", None, in_runtime=True)
    _define(f"cas{_small}Array#", "ripp>ip", None, in_runtime=True)
_define("newByteArray# newPinnedByteArray#", "i>r", None, in_runtime=True)
_define("newAlignedPinnedByteArray#", "ii>r", None, in_runtime=True)
_define("isByteArrayPinned# isMutableByteArrayPinned#", "r>i", None, in_runtime=True)
_define("resizeMutableByteArray#", "ri>r", None, in_runtime=True)
_define("shrinkMutableByteArray# shrinkSmallMutableArray#", "ri>", None, in_runtime=True)
_define("casMutVar#", "rpp>ip", None, in_runtime=True)
_define("atomicModifyMutVar_# atomicModifyMutVar2#", "rp>pp", None, in_runtime=True)
_define("makeStablePtr#", "p>i", None, in_runtime=True)
_define("deRefStablePtr#", "i>p", None, in_runtime=True)
_define("newMutVar#", "p>r", None, in_runtime=True)
_define("catch#", "pp>p", None, in_runtime=True)
_define("raise# raiseIO#", "p>p", None, in_runtime=True)
