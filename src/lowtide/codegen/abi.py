"""What an ABI says, apart from the instructions that it is used with."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from lowtide.codegen.c_abi import CAbi
from lowtide.codegen.convention import CallPlan, Place
from lowtide.ir.attributes import STG, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout
from lowtide.objects.model import ObjectFormat
from lowtide.support.errors import InputError


class Registers(NamedTuple):
    """The registers that a target offers to the allocator. `order` and `scratch` have one entry for each bank."""

    order: tuple[tuple[int, ...], ...]  # those to allocate, the cheapest first
    preserved: frozenset[int]  # by a callee
    frame_pointer: int  # left out of allocation in a function that needs one
    scratch: tuple[int, ...]  # not in `order`: holds a value while a cycle of copies is broken
    exception: tuple[int, int]  # where a landing pad finds the exception and its selector
    reservable: Mapping[str, int] = {}  # by the attribute that keeps each from being allocated
    spare: tuple[int, ...] = ()  # float registers for scratch, which are lent: see Note [Spare registers]

    def volatile(self) -> tuple[int, ...]:
        """The registers that a call may change."""
        return tuple([each for bank in (*self.order, self.spare) for each in bank if each not in self.preserved])

    def left_by(self, attributes: frozenset[str]) -> "Registers":
        """The same registers, less those that a function's attributes reserve."""
        reserved = [self.reservable[word] for word in attributes if word in self.reservable]
        if not reserved:
            return self
        return self._replace(order=tuple([tuple([r for r in bank if r not in reserved]) for bank in self.order]))


class Abi(ABC):
    """What a system adds to an instruction set: its data layout, its calling convention and its object format."""

    system = "linux"
    triple: str
    layout: str
    registers: Registers
    object_format: ObjectFormat
    c: CAbi
    conventions: tuple[str, ...] = ("ccc", "tailcc", STG)
    guard_operation = ""  # the MACHINE operation that reads the stack's guard, unless that is in a variable
    widest_variadic = 64  # for the `Processor`
    renamed_routines: tuple[tuple[str, str], ...] = ()  # each that its C library has under another name, and that name
    tool_prefix = ""  # of GNU's cross tools, unless it is Linux's usual one
    maths_library: tuple[str, ...] = ("-Wl,--as-needed", "-lm")  # the linker's words for it
    binds_locally: tuple[str, ...] = ("-Wl,-Bsymbolic",)  # and those that make a shared library use its own symbols
    probes_stack = False  # in every function, and not only in those that ask
    ghc_platform = ""  # GHC's name for it, if its STG registers are the ones that GHC's runtime has there

    def with_vector_bits(self, bits: int) -> "Abi":
        """The same ABI, for a processor whose vector registers are so wide."""
        return self

    def for_routines(self) -> "Abi":
        """The same ABI, as the libraries have it for the routines that Lowtide itself calls."""
        return self

    def for_loading(self) -> "Abi":
        """The same ABI, for code that the JIT loads."""
        return self

    def for_convention(self, name: str) -> "Abi":
        """The ABI that plans the calls of one of LLVM's conventions, and handles its variadic arguments."""
        if name not in self.conventions:
            raise InputError(f"the calling convention '{name}' is not supported on this target")
        return self

    def write_trampoline(self, b: Builder, at: Node, function: Node, chain: Node) -> None:
        """Store code that passes `chain` to a function as its `nest` argument."""
        raise InputError("trampolines are not supported on this target")

    @abstractmethod
    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        """Say where the arguments and results go: as the callee sees it if `incoming`, else as the caller does."""

    @abstractmethod
    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        """The registers that may hold a variadic function's further arguments."""

    @abstractmethod
    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        """Save the argument registers, where the builder is, and fill in the list before each of `starts`."""

    @abstractmethod
    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        """Build a VA_COPY or a VA_ARG, and give the latter's value."""
