"""Machine code before it is encoded: instructions in blocks.

Note [Locations]
An operand is a small integer. Those below FIRST_VIRTUAL are the target's registers; the rest are
virtual registers before allocation, and afterwards spill slots. Before allocation a target's register
is live only within one block: DEFINE marks those that arrive with a value, as a function's arguments do.

Note [What an instruction carries]
Few instructions need more than their operands, so they share one field for it, `aux`. The form says which:

    a call, or a jump to a function    the bytes of stack arguments that it gives up
    a jump through a table             the JumpTable
    UNWIND                             the directive
    PARALLEL                           True if it cuts live ranges on purpose, and so is not to be coalesced
    a load or a store, on some targets True if it is ordered, and so is not to be combined with another
"""

from typing import Any, Final

from lowtide.codegen.convention import Place
from lowtide.ir.attributes import Clauses, SourceLine
from lowtide.ir.module import Function
from lowtide.ir.symbols import Data, Label, Symbol
from lowtide.ir.types import Type

FIRST_VIRTUAL: Final = 128

# The banks of registers.
INTEGER: Final = 0
FLOAT: Final = 1
NO_RESULT: Final = -1


def bank_of(type_: Type) -> int:
    return FLOAT if type_.is_float or type_.is_packed else INTEGER


class Form:
    """What the target-neutral stages know of an instruction. A target's subclass adds its text and encoding."""

    def __init__(self, name: str, result: int = NO_RESULT, traits: str = "") -> None:
        words = traits.split()
        self.name = name
        self.result = result  # the bank of its one result
        self.tied = "tied" in words  # its result overwrites its first operand, which is copied first if need be
        self.commutes = "commutes" in words
        self.early = "early" in words  # it writes its result before it has read all its operands
        self.is_constant = "constant" in words  # with no register operands, it may be repeated anywhere
        self.folds = "folds" in words  # its last operand may be a spill slot
        self.takes_slots = "slots" in words  # any operand may be
        self.is_call = "call" in words
        self.needs_frame = "framed" in words  # for a reason that its operands do not show
        self.is_branch = "branch" in words  # to its block's first successor, or else on to the second
        self.leaves = "leaves" in words  # the frame is taken down before it
        self.least_size = 1
        self.pins: tuple[int, ...] = ()  # the register for each of its first operands, or -1 for any
        self.result_pin = -1
        self.clobbers: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return self.name


PARALLEL: Final = Form("PARALLEL", traits="slots")  # each def takes its use, all at once
DEFINE: Final = Form("DEFINE", traits="slots")
KEEP: Final = Form("KEEP", traits="slots")  # uses its operands
COPY: Final = Form("COPY")  # after allocation, between any two locations
JUMP: Final = Form("JUMP")
STOP: Final = Form("STOP")  # ends a block that control never leaves
UNWIND: Final = Form("UNWIND")


class FrameObject:
    """`offset` counts from the start of the locals. The two areas of stack arguments are objects too."""

    __slots__ = ("alignment", "offset", "size")

    def __init__(self, size: int, alignment: int) -> None:
        self.size = max(size, 1)  # distinct objects have distinct addresses
        self.alignment = alignment
        self.offset = 0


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
    """It shares `defs` and `uses` with nothing else, since they are changed in place."""

    __slots__ = (
        "address",
        "aux",
        "clobbers",
        "condition",
        "defs",
        "delayed",
        "form",
        "immediate",
        "line",
        "size",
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
        self.aux: Any = None  # see Note [What an instruction carries]
        self.delayed: Instr | None = None  # in its delay slot, which is filled after layout

    def __repr__(self) -> str:
        return f"{self.defs} = {self.form}.{self.size} {self.condition} {self.uses} {self.immediate}"

    def key(self) -> tuple[object, ...]:
        """Equal for instructions that do the same, once frame addresses are resolved."""
        at = self.address
        address = None if at is None else (at.offset, at.symbol, at.mode, at.has_base, at.scale)
        return self.form, self.size, self.immediate, self.condition, address, self.aux, *self.defs, *self.uses

    def rename(self, names: list[int]) -> None:
        """In place. `names` is indexed by the old name."""
        for operands in (self.defs, self.uses):
            index = 0
            for name in operands:
                operands[index] = names[name]
                index += 1

    def copy(self) -> "Instr":
        twin = Instr(self.form, list(self.defs), list(self.uses), self.size, self.immediate, self.address)
        twin.condition, twin.clobbers, twin.line, twin.aux = self.condition, self.clobbers, self.line, self.aux
        return twin


class JumpTable:
    """The `aux` of an indirect jump through a table. Each entry is a distance from the table to a successor."""

    def __init__(self, name: str, entries: list[int]) -> None:
        self.name = name
        self.entries = entries  # indices into the block's successors


class MachineBlock:
    """Its last instruction is its terminator. A call that ends a block returns to the first successor."""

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


class MachineFunction:
    def __init__(self, function: Function, number: int) -> None:
        self.function = function
        self.number = number  # which makes its labels unique in the file
        self.blocks: list[MachineBlock] = []  # the entry is the first
        self.banks = [NO_RESULT] * FIRST_VIRTUAL  # by virtual register
        self.float_size = 8  # how much of a float register must be kept
        self.objects: list[FrameObject] = []
        self.spill_slots: dict[int, FrameObject] = {}
        self.incoming = FrameObject(0, 16)
        self.outgoing = FrameObject(0, 16)
        self.outgoing_size = 0
        self.stack_arguments_size = 0  # its own
        self.pops_arguments = False
        self.result_places: tuple[Place, ...] = ()
        self.makes_calls = False
        self.needs_frame_pointer = False
        self.calls_setjmp = False
        self.caught_types: dict[Symbol | None, int] = {}

    def new_register(self, bank: int) -> int:
        self.banks.append(bank)
        return len(self.banks) - 1

    def new_object(self, size: int, alignment: int) -> FrameObject:
        self.objects.append(FrameObject(size, alignment))
        return self.objects[-1]

    def type_id(self, symbol: Symbol | None) -> int:
        """What a landing pad is told when it catches this type."""
        return self.caught_types.setdefault(symbol, len(self.caught_types) + 1)

    def return_points(self) -> list[MachineBlock]:
        """See Note [Return points]."""
        return [block for block in self.blocks if block.prefix is not None]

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
