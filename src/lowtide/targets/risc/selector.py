"""The selection helpers that do not depend on how a target spells its instructions.

A narrow value, an i1 included, has garbage above its own bits, and is extended where that would show.
The helpers expect these forms: MOV, CONSTANT, CMP, LDR, LDRS, STR, FLDR, FSTR, ADD_offset,
FRAME_ADDRESS, LOWER_STACK, PROBE, CALL, CALL_indirect, TAIL_CALL, TAIL_CALL_indirect and RETURN.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Final, NoReturn

from lowtide.codegen.constraints import INTEGER, class_of
from lowtide.codegen.convention import LoweredCall, Place
from lowtide.codegen.machine import Address, FrameObject, MachineFunction
from lowtide.codegen.pool import name_of
from lowtide.codegen.select import Immediate, Selection, Selector, as_constant
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import align_up, store_size
from lowtide.ir.queries import split_offset
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import I1, I32, I64, PTR, Type
from lowtide.support.errors import InputError

# Both targets start their tables with these. A rule's `zero` or `sign` says how to extend.
SHARED_RULES: Final = """
(trunc x)                           => x
(bitcast:{f16 bf16} x:{bf16 f16})   => x
({zext sext} x)                     => (extend x {zero sign})
({load ordered_load} p)             => (load self)
({store ordered_store} p x)         => (store self)
(alloca x)                          => (allocate x)
(stack_save)                        => (MOV (stack_pointer))
(stack_restore p)                   => (set_stack_pointer p)
(table x)                           => (jump_through_table self)
({set_jump long_jump} p)            => (refuse_builtin_jump)
"""

MOST_VISITS: Final = 32
_NO_OPCODES: Final[frozenset[int]] = frozenset()
_PASS_ON_THEIR_OPERANDS: Final = frozenset([ops.PHI, ops.SELECT, ops.AND, ops.OR, ops.XOR])
_FILL_THE_REGISTER: Final = frozenset([ops.LOAD, ops.ORDERED_LOAD, ops.ZEXT])


def immediate_value(constant: Node) -> int:
    """The value of a constant as an immediate. A narrow one is sign-extended, which keeps it small."""
    return constant.value if constant.type is I1 else signed(constant.value, constant.type.bits)


def _is_non_negative_constant(node: Node) -> bool:
    return node.op == ops.CONST and immediate_value(node) >= 0


class RiscSelector(Selector):
    """A selector for a load-store target, which supplies the abstract methods."""

    stack_pointer: int
    jump_register: int  # holds where an indirect tail call goes: it is neither preserved nor an argument
    outgoing_offset = 0  # from the stack pointer to the stack arguments
    indexes_vectors = False  # whether a 16-byte access can add two registers
    zero_extending_opcodes: frozenset[int] = _NO_OPCODES  # the opcodes that do so at 32 bits

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.helpers |= {
            "address": lambda node: self.address(node, 1),
            "zero": lambda: self.zero_register,
            "extend": self.extend,
            "widen": self.widen,
            "with_constant": lambda name, x, c: self.with_constant(name, store_size(x.type), x, c),
            "compare": self.compare,
            "load": self.load,
            "store": self.store,
            "allocate": self.allocate,
            "stack_pointer": lambda: self.stack_pointer,
            "set_stack_pointer": lambda p: self.make("MOV", 8, self.base(p), result=self.stack_pointer),
            "refuse_builtin_jump": lambda: _refuse_builtin_jump(self.machine),
        }

    # What a target supplies.

    @abstractmethod
    def with_constant(self, name: str, size: int, x: Node | int, constant: Node) -> int:
        """Make an operation with a constant operand: as an immediate, if the instruction has room for it."""

    @abstractmethod
    def extend_register(self, x: Node, is_signed: bool) -> int:
        """Extend a narrow value that is in a register to 64 bits."""

    @abstractmethod
    def indexed(self, base: Node, index: Node, size: int) -> Address:
        """The address of an access of some size at the sum of two values."""

    @abstractmethod
    def call_clobbers(self, call: Node) -> tuple[int, ...]:
        """The registers that a call may change."""

    def condition(self, name: str, size: int) -> str:
        """The condition to test after comparing integers of this size."""
        return name

    # Constants.

    def select(self, node: Node) -> int:
        """Select a node. A zero is put in a register of its own, which the allocator can then rematerialise."""
        result = super().select(node)
        return self.make("CONSTANT", 8) if result == self.zero_register else result

    def register(self, node: Node) -> int:
        constant = as_constant(node)
        if constant is None:
            return self.virtual(node)
        leaf, plain = constant[0], super().register
        if self.constant_home is not None or (leaf.op == ops.ADDRESS and leaf.symbol.thread_local):
            return plain(node)
        return self.share(constant, lambda: plain(node))

    def constant(self, type_: Type, value: int) -> Node:
        return self.schedule.graph.const(type_, value)

    def load_frame_address(self, result: int, frame: FrameObject, offset: int) -> None:
        self.make("FRAME_ADDRESS", 8, Address(offset, frame), result=result)

    def load_symbol_with_offset(self, result: int, symbol: Symbol, offset: int) -> None:
        """Load an address from the global offset table, which holds no offsets, and then add one."""
        start = self.new_register(PTR)
        self.load_symbol(start, symbol, 0)
        self.make("ADD_offset", 8, start, Immediate(offset), result=result)

    # Extensions.

    def is_zero_extended(self, node: Node) -> bool:
        """Whether the rules are sure to leave only zeros above a value in its register."""
        pending = [node]
        for value in pending:
            op = value.op
            if op in _FILL_THE_REGISTER or ops.TRAITS[op] & ops.COMPARES or _is_non_negative_constant(value):
                continue
            if value.type is I32 and op in self.zero_extending_opcodes:
                continue
            if op == ops.AND and _is_non_negative_constant(value.inputs[1]):
                continue
            if op not in _PASS_ON_THEIR_OPERANDS or len(pending) + len(value.inputs) > MOST_VISITS:
                return False
            pending += [x for x in value.inputs if x.type is value.type and x not in pending]
        return True

    def extend(self, x: Node, how: str) -> Node | int:
        """Extend a value to all 64 bits of its register, with zeros or with its sign, as `how` says."""
        bits, is_signed = x.type.bits, how == "sign"
        if x.op == ops.CONST:
            return self.constant(I64, signed(x.value, bits) if is_signed else x.value)
        if bits == 64 or (not is_signed and self.is_zero_extended(x)):
            return x
        if x.op == ops.LOAD and bits > 1 and self.can_fold(x):
            return self.make("LDRS", bits // 8, self.address(x.inputs[0], bits // 8))
        return self.extend_register(x, is_signed)

    def widen(self, x: Node, how: str) -> Node | int:
        """Extend a narrow value, so that an instruction of at least 32 bits can read it."""
        return x if x.type.bits >= 32 else self.extend(x, how)

    def compare(self, name: str, x: Node, y: Node, how: str) -> str:
        """Compare two integers, and give the condition to test."""
        size, left, right = max(store_size(x.type), 4), self.widen(x, how), self.widen(y, how)
        if isinstance(right, Node) and right.op == ops.CONST:
            self.with_constant("CMP", size, left, right)
        else:
            self.make("CMP", size, left, right)
        return self.condition(name, size)

    # Memory.

    def base(self, node: Node) -> int:
        """A register that an address may start from."""
        return self.register(node)

    def address(self, node: Node, size: int) -> Address:
        """The address of an access. An offset that it cannot reach is added up in a scratch register afterwards."""
        base, offset = split_offset(node)
        if not fits_signed(offset, 24):
            base, offset = node, 0
        if base.op in (ops.SLOT, ops.OUTGOING):
            return Address(offset, self.frame_object(base))
        is_sum_here = base.op == ops.PTRADD and base.block is self.block and not self.registers[base.id]
        if is_sum_here and not offset and (size <= 8 or self.indexes_vectors):
            return self.indexed(base.inputs[0], base.inputs[1], size)
        return self.displaced(base, offset, size)

    def displaced(self, base: Node, offset: int, size: int) -> Address:
        """The address of an access at a constant offset from a value."""
        return Address(offset).with_base(self.base(base))

    def load(self, node: Node) -> int:
        size = store_size(node.type)
        result = self.make(
            "LDR" if class_of(node.type) is INTEGER else "FLDR", size, self.address(node.inputs[0], size)
        )
        self.code[-1].stays = node.op == ops.ORDERED_LOAD
        return result

    def store(self, node: Node) -> None:
        pointer, value = node.inputs
        size = store_size(value.type)
        name = "FSTR" if (class_of(value.type) is not INTEGER and not value.is_const(0)) or size > 8 else "STR"
        self.make(name, size, self.stored(value), self.address(pointer, size))
        self.code[-1].stays = node.op == ops.ORDERED_STORE

    def stored(self, value: Node) -> Node | int:
        """The operand with which to store a value: the zero register for a zero, and a clean bit for an i1."""
        if value.is_const(0) and value.type.bits <= 64:
            return self.zero_register
        return self.extend(value, "zero") if value.type is I1 else value

    def allocate(self, size: Node) -> int:
        """Select an ALLOCA. The outgoing arguments stay at the bottom of the stack, below the new block."""
        if "probe-stack" in self.machine.function.attributes:
            self.make("PROBE", 8, size)
        self.make("LOWER_STACK", 8, self.stack_pointer, size, result=self.stack_pointer)
        below = self.outgoing_offset + align_up(self.machine.outgoing_size, 16)
        return self.make("ADD_offset", 8, self.stack_pointer, Immediate(below))

    # Calls.

    def put_in_places(self, places: Sequence[Place], values: list[Node]) -> list[int]:
        """Put values in their places, and give the registers that this takes."""
        registers = [place.register for place in places]
        self.assign(registers, values)
        return registers

    def places_for_jump(self, places: tuple[Place, ...]) -> tuple[Place, ...]:
        """Where a tail call's arguments go while the frame still stands."""
        return places

    def call(self, node: Node, site: LoweredCall) -> None:
        callee, values, is_jump = node.inputs[0], node.inputs[1:], node.op == ops.TAIL_CALL
        is_direct = callee.op == ops.ADDRESS and not callee.symbol.thread_local
        places = self.places_for_jump(site.argument_places) if is_jump else site.argument_places
        if is_jump and not is_direct:
            places, values = (Place(PTR, self.jump_register), *places), [callee, *values]
        target = [] if is_direct or is_jump else [self.register(callee)]
        name = ("TAIL_CALL" if is_jump else "CALL") + ("" if is_direct else "_indirect")
        symbol = Address(symbol=name_of(callee.symbol)) if is_direct else None
        self.make(name, 8, *target, *self.put_in_places(places, values), symbol)
        call = self.code[-1]
        call.clobbers = () if is_jump else self.call_clobbers(node)
        call.stack_given_up = site.plan.stack_given_up(is_jump)

    def return_(self, places: tuple[Place, ...], values: list[Node]) -> None:
        self.make("RETURN", 8, *self.put_in_places(places, values))


def _refuse_builtin_jump(machine: MachineFunction) -> NoReturn:
    raise InputError(
        f"{machine.function} uses the builtin setjmp or longjmp, which this target lacks: call the C library's",
        machine.function.place,
    )
