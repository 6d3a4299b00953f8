"""A translation unit: the symbols that a module has recorded, and its functions of basic blocks of instructions."""

from collections.abc import Callable
from types import FrameType
from typing import NamedTuple, Self

from lowtide.analysis.dominators import DominatorTree
from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Address, Call, Instruction, Opcode, Operand, Slot
from lowtide.builder.mistakes import Site, mistake, user_site
from lowtide.builder.names import Names
from lowtide.builder.overwrites import Overwrites
from lowtide.builder.types import Signature, Type, check_value_size
from lowtide.ir import types as ir
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import Block
from lowtide.ir.walks import post_order


class BasicBlock:
    """A run of instructions. Once it has ended, the last of them is its terminator."""

    __slots__ = ("body", "instructions", "number", "predecessors", "serial", "site", "successors")

    def __init__(self, body: "Body", site: Site | None) -> None:
        self.body = body
        self.serial = len(body.blocks)  # how many were made before it
        self.site = site  # of a block that the user must finish
        self.instructions: list[Instruction] = []
        self.successors: list[BasicBlock] | None = None  # None until it has ended
        self.predecessors: list[BasicBlock] = []  # one for each edge, once the body is finished
        self.number = -1  # its place in the finished body, unless it cannot be reached


class Body:
    """The code of one function, and the place in it where instructions are being added.

    Once it is in its module it never changes, and `blocks` are the reachable ones, in reverse postorder.
    """

    may_split_loops = True
    _dominators: DominatorTree

    def __init__(self, name: str, signature: Signature, exported: bool, has_checks: bool) -> None:
        self.name = name
        self.shown_name = name  # in the message of a failed check
        self.signature = signature
        self.exported = exported
        self.has_checks = has_checks
        self.is_generator = False
        self.checks_uses = True  # whether each use of a value is checked to be one that its definition dominates
        self.parameters = [Operand(type_._lowered) for type_ in signature.parameters]
        self.blocks: list[BasicBlock] = []
        self.block = self.entry = self.new_block()
        self.position: SourceLine | None = None
        self.first_position: SourceLine | None = None
        self.names: Names | None = None  # for a debugger
        self.pads: list[BasicBlock] = []  # of the `try_` statements that are open
        self.may_reassociate = False  # the float operations that are recorded now
        self.remainders: dict[Operand, tuple[Operand, Operand]] = {}  # the operands of each `%`, by its result
        self.ranges: dict[Operand, tuple[int, int]] = {}  # the least and the most that some loaded integers can be
        self.overwrites = Overwrites()
        self.on_assignment: Callable[[object], None] | None = None  # is told of each variable that is set
        self.on_hash: Callable[[object, FrameType], None] | None = None  # and of each value that a frame hashes
        self._far_uses: dict[tuple[BasicBlock, BasicBlock], Site] = {}

    def new_block(self, site: Site | None = None) -> BasicBlock:
        self.blocks.append(BasicBlock(self, site))
        return self.blocks[-1]

    def set_names(self, names: Names) -> None:
        self.names = names
        if self.position is not None:
            self.position = self.position._replace(context=names)

    def check_type(self, type_: ir.Type) -> None:
        """Refuse a type that a value in this kind of function cannot have."""
        check_value_size(type_)

    def slot(self, type_: Type) -> Slot:
        return Slot(type_._lowered)

    def append(self, instruction: Instruction) -> Instruction:
        self.check_type(instruction.type)
        self.block.instructions.append(instruction)
        return instruction

    def add(self, opcode: Opcode, type_: ir.Type, *operands: Operand) -> Instruction:
        """Record an instruction that gives a value."""
        return self.append(Instruction(opcode, type_, operands, self.position))

    def do(self, opcode: Opcode, *operands: Operand) -> None:
        """Record an instruction that gives nothing."""
        self.append(Instruction(opcode, ir.VOID, operands, self.position))

    def end(self, successors: list[BasicBlock], following: BasicBlock | None = None) -> None:
        """End the block at the terminator just recorded. Unless another follows, what is built next is dropped."""
        self.block.successors = successors
        self.block = following or self.new_block()

    def leave(self, opcode: Opcode, *operands: Operand) -> None:
        """End the block with a terminator that has no successors."""
        self.do(opcode, *operands)
        self.end([])

    def jump(self, target: BasicBlock, following: BasicBlock | None = None) -> None:
        self.do(op.JUMP)
        self.end([target], following)

    def branch(
        self, condition: Operand, if_true: BasicBlock, if_false: BasicBlock, following: BasicBlock | None = None
    ) -> None:
        self.do(op.BRANCH, condition)
        self.end([if_true, if_false], following)

    def call(
        self, signature: Signature, fixed_count: int | None, operands: tuple[Operand, ...], is_tail: bool
    ) -> Instruction:
        """Record a call. One that is a tail call, or is inside a `try_`, ends the block."""
        opcode = op.TAIL_CALL if is_tail else op.INVOKE if self.pads else op.CALL
        result = self.append(Call(opcode, signature, fixed_count, operands, self.position))
        if is_tail:
            self.end([])
        elif self.pads:
            returned = self.new_block()
            self.end([returned, self.pads[-1]], returned)
        return result

    def note_use(self, home: BasicBlock) -> None:
        """Note that the current block uses a value from another, which must prove to dominate it."""
        if home.body is not self:
            raise mistake(f"this value belongs to '{home.body.name}', and cannot be used in '{self.name}'")
        if self.checks_uses and home is not self.entry and (home, self.block) not in self._far_uses:
            self._far_uses[home, self.block] = user_site()

    def finish(self, site: Site) -> None:
        """Drop the blocks that cannot be reached, and check the rest."""
        if self.signature.result is None:
            self.leave(op.RETURN)
        self.order_blocks(site)
        for (home, user), use in self._far_uses.items():
            if user.number >= 0 and not (home.number >= 0 and self.dominates(home, user)):
                raise mistake("this is not computed on every path to here: make a `var` earlier, and `set` it", use)
        self._far_uses = {}

    def order_blocks(self, site: Site | None = None) -> None:
        """Keep the blocks that can be reached, and find their numbers, predecessors and dominators."""
        self.blocks = post_order([self.entry], lambda block: block.successors or ())[::-1]
        for number, block in enumerate(self.blocks):
            block.number, block.predecessors = number, []
        for block in self.blocks:
            if block.successors is None and block is self.block:
                raise mistake(f"'{self.name}' can reach its end without returning {self.signature.result}", site)
            if block.successors is None:
                raise mistake("this block never ends: it needs a jump, a branch or a return", block.site or site)
            for successor in block.successors:
                successor.predecessors.append(block)
        outline = [Block(block.number) for block in self.blocks]
        for block in self.blocks:
            outline[block.number].preds = [outline[each.number] for each in block.predecessors]
        self._dominators = DominatorTree(outline, len(outline))

    def dominates(self, above: BasicBlock, below: BasicBlock) -> bool:
        """Whether every path to one block of the finished body goes through another."""
        outline = self._dominators.order
        return self._dominators.dominates(outline[above.number], outline[below.number])


def resume_name(generator: str) -> str:
    """The name of a generator's continuation, which no symbol of the user's can have."""
    return f".{generator}.resume"


class GlobalVariable(NamedTuple):
    type: ir.Type
    initial: Operand | None  # None if it is defined elsewhere
    exported: bool = True
    constant: bool = False
    thread_local: bool = False


class Unit:
    """The symbols of one module, with the bodies that are finished and those that are being built."""

    def __init__(self) -> None:
        self.signatures: dict[str, Signature] = {}  # of every function, defined or not
        self.bodies: dict[str, Body] = {}
        self.variables: dict[str, GlobalVariable] = {}
        self.strings: dict[bytes, Address] = {}
        self.parallel_loops: dict[str, Site] = {}  # by the names of their outlined bodies
        self.open: list[Body] = []

    @property
    def body(self) -> Body:
        if not self.open:
            raise mistake(
                "this makes code, but no function of its module is being built: to run code, use `lowtide.jit`"
            )
        return self.open[-1]

    def string(self, text: str | bytes) -> Address:
        """Give the address of constant bytes, which have a zero after them."""
        data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        if data not in self.strings:
            self.strings[data] = Address(f".string.{len(self.strings)}")
        return self.strings[data]

    def snapshot(self) -> Self:
        """Make a copy that stays as it is while the module grows."""
        copy = type(self)()
        vars(copy).update({name: table.copy() for name, table in vars(self).items()})
        return copy
