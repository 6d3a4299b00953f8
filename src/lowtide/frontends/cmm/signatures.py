"""The types that Cmm's procedures and calls have in the graph.

A procedure in the STG convention lists the registers that are always passed, and then those of each bank up to
the last that it needs. So its position alone says which register a parameter is.
"""

from collections.abc import Mapping
from functools import cache
from typing import Final

from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Global, Register
from lowtide.frontends.cmm.graph import operands, post_order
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
        self.registers = registers_up_to(frozenset([x for block in self.blocks for x in _wanted_by(block)]))

    def signature(self) -> Signature:
        if not self.procedure.is_foreign:
            return passing(self.registers)
        results = [value.type for block in self.blocks if isinstance(block.end, p.Return) for value in block.end.values]
        parameters = [scalar(parameter.type) for parameter in self.procedure.parameters]
        return Signature.of(scalar(results[0]) if results else VOID, *parameters)


# How many fixed parameters each of the C library's variadic functions has.
_FIXED_COUNTS: Final = {
    name: count
    for count, names in {
        1: "printf scanf wprintf wscanf syscall ulimit warn warnx",
        2: """asprintf dprintf fprintf sprintf fwprintf printf_l fscanf sscanf fwscanf swscanf scanf_l syslog err errx
            warnc execl execle execlp fcntl ioctl open sem_open shm_open""",
        3: """snprintf swprintf asprintf_l dprintf_l fprintf_l sprintf_l fscanf_l sscanf_l __mingw_snprintf errc
            makecontext openat semctl strfmon""",
        4: "snprintf_l strfmon_l __sprintf_chk",
        5: "__snprintf_chk",
    }.items()
    for name in names.split()
}


def _wanted_by(block: p.Block) -> set[Global]:
    """The global registers that a block reads before it writes them, and the floats that it names at all."""
    wanted: set[Global] = set()
    statements: list[p.Statement] = [*block.body, block.end]
    for statement in reversed(statements):
        if isinstance(statement, p.Assign) and isinstance(statement.register, Global):
            if statement.register.type.is_float:
                wanted.add(statement.register)
            else:
                wanted.discard(statement.register)
        for part in e.parts(operands(statement)):
            if isinstance(part, Global):
                wanted.add(part)
    return wanted


def scalar(type_: e.Type) -> Type:
    return F32 if type_ is e.FLOAT else F64 if type_ is e.DOUBLE else integer(type_.bits)


def graph_type(register: Register) -> Type:
    """The type that a register's value has in the graph."""
    return PTR if register.type is e.POINTER or register in ALWAYS_PASSED else scalar(register.type)


@cache
def registers_up_to(named: frozenset[Global]) -> tuple[Global, ...]:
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


def fixed_count_of(callee: str, prototypes: Mapping[str, Signature]) -> int | None:
    """How many fixed parameters a C function has, if another input or its name shows that it is variadic."""
    if callee in prototypes:
        return prototypes[callee].fixed_count
    return _FIXED_COUNTS.get(callee)


def unprototyped(types: list[Type], hints: list[str], result: Type, fixed_count: int | None) -> Signature:
    """The signature of a call to C, from its arguments. Its floats are passed so that it may be variadic or not.

    No such way exists for Apple's ABI, where the variadic arguments start the stack. That needs the `fixed_count`.
    """
    parameters = []
    for type_, hint in zip(types, hints, strict=True):
        extension = ["signext" if hint == "signed" else "zeroext"] if type_.bits < 64 else []
        parameters.append(Parameter(type_, frozenset(["unprototyped"] if type_.is_float else extension)))
    if fixed_count is not None:
        return Signature(Parameter(result), tuple(parameters), min(fixed_count, len(parameters)))
    has_floats = any(type_.is_float for type_ in types)
    return Signature(Parameter(result), tuple(parameters), len(parameters) if has_floats else None)


def fits(signature: Signature, arguments: list[Node], result: Type) -> bool:
    """Whether a call may take the signature of the procedure that it names, and so be inlined."""
    same_arguments = [parameter.type for parameter in signature.parameters] == [x.type for x in arguments]
    return signature.convention != STG and same_arguments and result in (VOID, signature.result.type)
