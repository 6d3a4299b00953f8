"""The types that Cmm's procedures and calls have in the graph.

A procedure in the STG convention lists the registers that are always passed, and then those of each bank up to
the last that it names. So its position alone says which register a parameter is.
"""

from functools import cache
from typing import Final

from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Global, Register
from lowtide.frontends.cmm.graph import assigned, operands, post_order
from lowtide.frontends.cmm.registers import ALWAYS_PASSED, DOUBLES, FLOATS, WORDS
from lowtide.ir.attributes import STG, Parameter, Signature
from lowtide.ir.graph import Node
from lowtide.ir.types import F32, F64, PTR, VOID, StructType, Type, integer

DOUBLE_OF: Final = dict(zip(FLOATS, DOUBLES, strict=True))


class ProcedureSummary:
    """What must be known of a procedure before any graph is built, since others may call it."""

    def __init__(self, procedure: p.Procedure) -> None:
        self.procedure = procedure
        self.blocks = post_order(procedure)[::-1]  # each after those that dominate it
        statements: list[p.Statement] = [statement for block in self.blocks for statement in (*block.body, block.end)]
        named = e.parts([part for statement in statements for part in (*operands(statement), *assigned(statement))])
        self.registers = registers_up_to({part for part in named if isinstance(part, Global)})

    def signature(self) -> Signature:
        if not self.procedure.is_foreign:
            return passing(self.registers)
        results = [value.type for block in self.blocks if isinstance(block.end, p.Return) for value in block.end.values]
        parameters = [scalar(parameter.type) for parameter in self.procedure.parameters]
        return Signature.of(scalar(results[0]) if results else VOID, *parameters)


# How many each of the C library's variadic functions has.
_NAMED_PARAMETERS: Final = {
    **dict.fromkeys("printf scanf syscall".split(), 1),
    **dict.fromkeys("asprintf dprintf fprintf sprintf fscanf sscanf fcntl ioctl open syslog".split(), 2),
    **dict.fromkeys("snprintf __mingw_snprintf openat".split(), 3),
}


def scalar(type_: e.Type) -> Type:
    return F32 if type_ is e.FLOAT else F64 if type_ is e.DOUBLE else integer(type_.bits)


def graph_type(register: Register) -> Type:
    """The type that a register's value has in the graph."""
    return PTR if register.type is e.POINTER or register in ALWAYS_PASSED else scalar(register.type)


def registers_up_to(named: set[Register]) -> tuple[Global, ...]:
    """The registers that a signature must list to include some. A double stands for its float too."""
    floats = [single if double not in named else double for single, double in DOUBLE_OF.items()]
    listed = list(ALWAYS_PASSED)
    for bank in (list(WORDS), floats):
        listed += bank[: max((count for count, register in enumerate(bank, 1) if register in named), default=0)]
    return tuple(listed)


@cache
def passing(arguments: tuple[Global, ...], results: tuple[Global, ...] = ()) -> Signature:
    """The signature of a jump that passes some registers, and perhaps gets some back."""
    result = StructType(list(map(graph_type, results))) if results else VOID
    return Signature(Parameter(result), tuple(Parameter(graph_type(register)) for register in arguments), None, STG)


def unprototyped(types: list[Type], hints: list[str], result: Type, callee: str) -> Signature:
    """The signature of a call to unknown C. Its floats are passed so that it may be variadic or not.

    That is not enough where variadic arguments go on the stack, so the C library's are known by their names.
    """
    parameters = []
    for type_, hint in zip(types, hints, strict=True):
        extension = ["signext" if hint == "signed" else "zeroext"] if type_.bits < 64 else []
        parameters.append(Parameter(type_, frozenset(["unprototyped"] if type_.is_float else extension)))
    if callee in _NAMED_PARAMETERS:
        return Signature(Parameter(result), tuple(parameters), min(_NAMED_PARAMETERS[callee], len(parameters)))
    has_floats = any(type_.is_float for type_ in types)
    return Signature(Parameter(result), tuple(parameters), len(parameters) if has_floats else None)


def fits(signature: Signature, arguments: list[Node], result: Type) -> bool:
    """Whether a call may take the signature of the procedure that it names, and so be inlined."""
    same_arguments = [parameter.type for parameter in signature.parameters] == [x.type for x in arguments]
    return signature.convention != STG and same_arguments and result in (VOID, signature.result.type)
