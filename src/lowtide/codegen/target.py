"""All that the code generator knows of a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Final, NamedTuple

from lowtide.codegen.abi import Abi
from lowtide.codegen.machine import Instr, MachineFunction
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic
from lowtide.ir.processor import Processor
from lowtide.ir.types import Type
from lowtide.objects.model import Branch, Code, Machine, ObjectFile

if TYPE_CHECKING:
    from lowtide.codegen.assembly.syntax import AssemblySyntax
    from lowtide.codegen.frame import Frame
    from lowtide.codegen.select import Selection, Selector


NO_FEATURES: Final[frozenset[str]] = frozenset()
BASELINE: Final = "baseline"  # what every processor of a target has
NATIVE: Final = "native"  # what this machine has
# The portable intrinsics that each target makes an instruction of its own.
PORTABLE_INSTRUCTIONS: Final = ("thread.pointer", "readcyclecounter", "prefetch")

SupportCall = Callable[[Builder, str, Type, Sequence[Node]], Node]


def call_by_name(builder: Builder, name: str, result: Type, arguments: Sequence[Node]) -> Node:
    return builder.call_library(name, result, arguments)[0]


class RoundingField(NamedTuple):
    """Where the processor keeps the rounding mode: in two bits of a control register."""

    reader: str  # the MACHINE operation that reads the register
    stores: bool  # whether that stores 32 bits at an address, or else gives 64
    shift: int
    modes: tuple[int, int, int, int]  # for each value of the field, that of C's FLT_ROUNDS


class Abilities(NamedTuple):
    """What lowering must do for the target. Integers of 1, 8, 16, 32 and 64 bits are legal everywhere."""

    lacks: Mapping[int, tuple[Type, ...]]  # opcodes to expand, by the type of their integer side
    hard_floats: tuple[Type, ...]  # those that it computes with; it holds half and fp128 too, for the support library
    atomic_updates: frozenset[str]  # the rest become loops of compare-and-exchange
    widest_move: Type  # for copying memory
    unaligned_access: bool
    rounding: RoundingField
    strictest_alignment: int = 8  # without that, the most alignment that any access needs
    stack_alignment: int = 16
    stack_bias: int = 0  # from the stack pointer to where the alignment of stack arguments is counted from
    converts_halves: tuple[Type, ...] = ()  # the hard floats that it converts to and from half
    library_converts_halves: bool = True  # if neither does, they can only be moved about
    narrowest_exchange: int = 8  # in bits; a narrower compare-and-exchange works on the word round it
    call_float_support: SupportCall = call_by_name  # given libgcc's name for a routine


class Target(ABC):
    """An instruction set, used under one ABI."""

    name: str
    machine: Machine
    abilities: Abilities
    processor: Processor
    function_alignment: int
    loop_alignment: int

    cpus: tuple[str, ...] = (BASELINE, NATIVE)
    features: frozenset[str] = NO_FEATURES  # what it uses beyond the baseline

    def __init__(self, abi: Abi) -> None:
        self.abi = abi
        self.triple = abi.triple
        self.layout = abi.layout
        self.registers = abi.registers

    def for_cpu(self, name: str) -> "Target":
        """The same target, free to use all that one of `cpus` has."""
        return self

    def for_function(self, attributes: frozenset[str]) -> "Target":
        """The same target, with the features that a function's attributes add or take away."""
        return self

    def intrinsic(self, name: str, attributes: frozenset[str]) -> Intrinsic | None:
        """Its own intrinsic of a name, less "llvm.", for a function with these attributes."""
        return None

    def vector_idiom(self, builder: Builder, node: Node) -> Node | None:
        """What to replace a node with before vectors are legalised, if the target has a better way of its own."""
        return None

    def new_file(self, source_name: str) -> ObjectFile:
        return ObjectFile(self.machine, self.abi.object_format, source_name)

    @abstractmethod
    def selector(self, selection: "Selection") -> "Selector": ...

    @abstractmethod
    def frame(self, machine: MachineFunction, fuel: Fuel) -> "Frame": ...

    @abstractmethod
    def assembly_syntax(self) -> "AssemblySyntax": ...

    @abstractmethod
    def encode(self, instr: Instr, code: Code) -> None: ...

    @abstractmethod
    def text(self, instr: Instr) -> list[str]: ...

    @abstractmethod
    def register_name(self, register: int) -> str:
        """The name of a whole register, for people to read."""

    @abstractmethod
    def branch(self, test: Instr | None, inverted: bool, label: str, with_text: bool) -> Branch:
        """A jump to a label: if the test holds, or fails when `inverted`, or always when there is none."""

    @abstractmethod
    def trap(self) -> Instr: ...

    def branch_target(self, of_call: bool) -> list[Instr]:
        """The mark that lets an indirect call, or else an indirect jump, land here, if the processor checks that."""
        return []
