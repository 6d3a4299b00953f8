"""Machine code before it is encoded: instructions in blocks.

Note [Locations]
An operand is a small integer. Those below FIRST_VIRTUAL are the target's registers; the rest are
virtual registers before allocation, and afterwards spill slots. Before allocation a target's register
is live only within one block: DEFINE marks those that arrive with a value, as a function's arguments do.
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.constraints import INTEGER, NO_OPERANDS, Constraint, Operands, RegisterClass
from lowtide.codegen.convention import Place
from lowtide.ir.attributes import Clauses, SourceLine
from lowtide.ir.module import Function
from lowtide.ir.symbols import Data, Label, Symbol
from lowtide.objects.model import Text, Unwind

FIRST_VIRTUAL: Final = 128

# The traits of a form. A target numbers its own from TARGET_TRAIT.
COMMUTES: Final = 1  # its first two operands may change places
REMATERIALISES: Final = 2  # with no register operands it makes a constant, and may be repeated anywhere
TAKES_SLOTS: Final = 4  # it has any number of operands, and each may be a spill slot
CALLS: Final = 8
NEEDS_FRAME: Final = 16  # for a reason that its operands do not show
BRANCHES: Final = 32  # to its block's first successor, or else on to the second
LEAVES: Final = 64  # the frame is taken down before it
TARGET_TRAIT: Final = 128


class Form:
    """What the target-neutral stages know of an instruction. A target's subclass adds its text and encoding."""

    def __init__(self, name: str, operands: Operands = NO_OPERANDS, traits: int = 0) -> None:
        self.name = name
        self.operands = operands
        self.ties = operands.ties
        self.reads_late = bool(operands.ties) or operands.has_early_result  # some operands, after a result is written
        self.traits = traits
        self.commutes = bool(traits & COMMUTES)
        self.is_constant = bool(traits & REMATERIALISES)
        self.takes_slots = bool(traits & TAKES_SLOTS)
        self.is_call = bool(traits & CALLS)
        self.needs_frame = bool(traits & NEEDS_FRAME)
        self.is_branch = bool(traits & BRANCHES)
        self.leaves = bool(traits & LEAVES)
        self.least_size = 1
        self.clobbers: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return self.name


class TextForm(Form):
    """The form of inline assembly. Its instruction is never copied, and if it ends a block may go to any successor."""

    def fill(
        self, instr: "Instr", locate: "Locator", labels: list[str], number: str, attributes: frozenset[str]
    ) -> Text:
        """Its text, given the labels of its block's successors, a unique number and its function's attributes."""
        raise NotImplementedError


PARALLEL: Final = Form("PARALLEL", traits=TAKES_SLOTS)  # each def takes its use, all at once
DEFINE: Final = Form("DEFINE", traits=TAKES_SLOTS)
KEEP: Final = Form("KEEP", traits=TAKES_SLOTS)  # uses its operands
COPY: Final = Form("COPY")  # after allocation, of `size` bytes between any two locations
JUMP: Final = Form("JUMP")
STOP: Final = Form("STOP")  # ends a block that control never leaves
UNWIND: Final = Form("UNWIND")


class FrameObject:
    """A piece of the stack frame, or an area of stack arguments. `offset` counts from the start of the locals."""

    __slots__ = ("alignment", "height", "offset", "size")

    def __init__(self, size: int, alignment: int) -> None:
        self.size = max(size, 1)  # distinct objects have distinct addresses
        self.alignment = alignment
        self.offset = 0
        self.height = 0  # it must lie above every object for which this is less


Locator = Callable[[FrameObject], tuple[int, int]]  # gives a base register, and the offset from it


class Address:
    """A memory operand. Its base and index registers, if it has them, are the instruction's last uses."""

    __slots__ = ("frame", "has_base", "mode", "offset", "registers", "scale", "symbol")

    def __init__(self, offset: int = 0, frame: FrameObject | None = None, symbol: str = "", mode: str = "") -> None:
        self.offset = offset
        self.frame = frame
        self.symbol = symbol
        self.mode = mode  # whatever else the target needs to say
        self.has_base = False
        self.scale = 0  # of the index, or zero if there is none
        self.registers: list[int] = []  # only on the way to its instruction

    def with_base(self, register: int) -> "Address":
        self.has_base = True
        self.registers.insert(0, register)
        return self

    def with_index(self, register: int, scale: int) -> "Address":
        self.scale = scale
        self.registers.append(register)
        return self


def based(offset: int, mode: str = "", symbol: str = "") -> Address:
    """An address whose base register is already among its instruction's uses."""
    address = Address(offset, None, symbol, mode)
    address.has_base = True
    return address


class Instr:
    """One machine instruction. It shares `defs` and `uses` with nothing else, since they are changed in place."""

    __slots__ = (
        "address",
        "clobbers",
        "condition",
        "defs",
        "delayed",
        "form",
        "immediate",
        "line",
        "size",
        "stack_given_up",
        "stays",
        "table",
        "unwind",
        "uses",
    )

    def __init__(
        self,
        form: Form,
        defs: list[int],
        uses: list[int],
        size: int = 8,
        immediate: int = 0,
        address: Address | None = None,
    ) -> None:
        self.form = form
        self.defs = defs
        self.uses = uses
        self.size = size  # of its operands, in bytes
        self.immediate = immediate
        self.address = address
        self.condition = ""
        self.clobbers = form.clobbers
        self.line: SourceLine | None = None
        self.stack_given_up = 0  # by a call, or a jump to a function: the bytes of its stack arguments
        self.stays = False  # a copy that is not to be coalesced, or an access that is not to be paired with another
        self.table: JumpTable | None = None  # of a jump through one
        self.unwind: Unwind | None = None  # the directive of an UNWIND
        self.delayed: Instr | None = None  # in its delay slot, which is filled after layout

    def __repr__(self) -> str:
        return f"{self.defs} = {self.form}.{self.size} {self.condition} {self.uses} {self.immediate}"

    def key(self) -> tuple[object, ...]:
        """A value that is equal for instructions that do the same, once frame addresses are resolved."""
        at = self.address
        address = None if at is None else (at.offset, at.symbol, at.mode, at.has_base, at.scale)
        rest = self.stack_given_up, self.stays, self.table, self.unwind
        return self.form, self.size, self.immediate, self.condition, address, rest, *self.defs, *self.uses

    def declared_uses(self) -> list[Constraint]:
        """The constraints on its first uses. An address stands in for the last operand that its form declares."""
        declared, address = self.form.operands.uses, self.address
        if address is None:
            return declared
        return declared[: len(self.uses) - address.has_base - (address.scale > 0)]

    def tied_operand_may_swap(self) -> bool:
        """Whether its result may overwrite either of its first two operands."""
        return self.form.commutes and self.address is None

    def meets_ties(self) -> bool:
        """Whether each tied operand is already in its result's register."""
        for result, operand in self.form.ties:
            if self.defs[result] != self.uses[operand]:
                return False
        return True

    def copy(self) -> "Instr":
        twin = Instr(self.form, list(self.defs), list(self.uses), self.size, self.immediate, self.address)
        twin.condition, twin.clobbers, twin.line, twin.stays = self.condition, self.clobbers, self.line, self.stays
        twin.stack_given_up, twin.table, twin.unwind = self.stack_given_up, self.table, self.unwind
        return twin


class JumpTable:
    """The targets of an indirect jump. Each entry is a distance from the table to a successor."""

    def __init__(self, name: str, entries: list[int]) -> None:
        self.name = name
        self.entries = entries  # indices into the block's successors


class MachineBlock:
    """A basic block of instructions, the last its terminator. A call that ends one returns to the first successor."""

    def __init__(self, id_: int, frequency: float, loop_depth: int) -> None:
        self.id = id_
        self.frequency = frequency
        self.loop_depth = loop_depth
        self.instrs: list[Instr] = []
        self.preds: list[MachineBlock] = []
        self.succs: list[MachineBlock] = []
        self.chances: list[float] = []  # of each successor
        self.labels: list[Label] = []
        self.clauses: Clauses | None = None  # set if the unwinder enters here
        self.has_frame = True
        self.entered_with_frame = False
        self.restores_unwind_state = False  # after its epilogue, to what it remembered before
        self.aligned = False
        self.start = self.end = 0  # the allocator's positions

    def __repr__(self) -> str:
        return f"m{self.id}"

    @property
    def prefix(self) -> Data | None:
        """The data directly before it, if it is a return point."""
        return self.labels[0].prefix if self.labels else None

    def has_assembly(self) -> bool:
        return any(isinstance(instr.form, TextForm) for instr in self.instrs)


class MachineFunction:
    def __init__(self, function: Function, number: int) -> None:
        self.function = function
        self.number = number  # which makes its labels unique in the file
        self.blocks: list[MachineBlock] = []  # the entry is the first
        self.classes = [INTEGER] * FIRST_VIRTUAL  # by virtual register, and afterwards by spill slot
        self.objects: list[FrameObject] = []
        self.spill_slots: dict[int, FrameObject] = {}
        self.incoming = FrameObject(0, 16)
        self.outgoing = FrameObject(0, 16)
        self.outgoing_size = 0
        self.stack_arguments_size = 0  # its own
        self.pops_arguments = False
        self.preserved: frozenset[int] = frozenset()  # the registers that its convention has it keep
        self.result_places: tuple[Place, ...] = ()
        self.makes_calls = False
        self.needs_frame_pointer = False
        self.calls_setjmp = False
        self.has_assembly = False
        self.caught_types: dict[Symbol | None, int] = {}

    def new_register(self, register_class: RegisterClass) -> int:
        self.classes.append(register_class)
        return len(self.classes) - 1

    def constrain(self, register: int, register_class: RegisterClass) -> None:
        """Narrow a virtual register's class, so that it also suits another."""
        if register >= FIRST_VIRTUAL:
            self.classes[register] = self.classes[register].meet(register_class)

    def new_object(self, size: int, alignment: int) -> FrameObject:
        self.objects.append(FrameObject(size, alignment))
        return self.objects[-1]

    def type_id(self, symbol: Symbol | None) -> int:
        """What a landing pad is told when it catches this type."""
        return self.caught_types.setdefault(symbol, len(self.caught_types) + 1)

    def return_points(self) -> list[MachineBlock]:
        """The blocks that other code jumps to in order to return. See Note [Return points]."""
        return [block for block in self.blocks if block.labels and block.prefix is not None]

    def link_blocks(self) -> None:
        """Work the predecessors out from the successors."""
        for block in self.blocks:
            block.preds = []
        for block in self.blocks:
            for succ in block.succs:
                succ.preds.append(block)

    def unlink(self) -> None:
        """Break the cycles, so that it is freed without the cyclic collector."""
        for block in self.blocks:
            block.preds, block.succs = [], []
