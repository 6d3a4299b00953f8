"""The parts of selection that are more than a rule: constants, moves between the banks, and calls."""

from collections.abc import Sequence

from lowtide.codegen import machine as m
from lowtide.codegen.convention import Place
from lowtide.codegen.machine import Address, FrameObject, Instr
from lowtide.codegen.pool import name_of
from lowtide.codegen.select import Immediate, Selection
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import F32, I1, I32, SHORT_FLOATS, Type
from lowtide.targets.risc.selector import RiscSelector, immediate_value
from lowtide.targets.sparcv9.fields import OPPOSITES
from lowtide.targets.sparcv9.instructions import INSTRUCTIONS
from lowtide.targets.sparcv9.macros import constant_steps
from lowtide.targets.sparcv9.registers import (
    ARGUMENT_HOMES,
    BIAS,
    FP,
    GLOBALS,
    OUTS,
    REGISTERS,
    RETURN_ADDRESS,
    SP,
    VOLATILE,
    WINDOW_SHIFT,
    WINDOW_SIZE,
    ZERO,
    LeftHalf,
)
from lowtide.targets.sparcv9.rules import CONDITIONS, RULES


class SparcSelector(RiscSelector):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.forms, self.rules, self.conditions = INSTRUCTIONS.forms, RULES, CONDITIONS
        self.zero_register, self.stack_pointer, self.jump_register = ZERO, SP, GLOBALS[2]
        self.outgoing_offset = BIAS + WINDOW_SIZE + ARGUMENT_HOMES
        self.zero_extending_opcodes = frozenset([ops.LSHR, ops.UDIV, ops.CTPOP])
        self.machine.needs_frame_pointer = True  # a window always has one, and is never opened part of the way in
        self._transfer_slot: FrameObject | None = None
        self.helpers |= {
            "opposite": OPPOSITES.__getitem__,
            "on_integers": lambda name, x, _: self.condition(name, store_size(x.type)),
            "on_floats": lambda name, _: f"{name} fcc0",
            "on_register": lambda name: f"{name} register",
            "to_float": self.to_float,
            "from_float": self.from_float,
            "fence": self.fence,
            "by_name": lambda node: self.make(node.name, 4, *[self.address(word, 4) for word in node.inputs]),
            "branch": self.branch,
            "branch_on_word": self.branch_on_word,
            "walk_frames": self.walk_frames,
        }

    # Immediates and extensions.

    def with_constant(self, name: str, size: int, x: Node | int, constant: Node) -> int:
        value = immediate_value(constant)
        if fits_signed(value, 13):
            return self.make(name + "_i", size, x, Immediate(value))
        return self.make(name, size, x, constant)

    def extend_register(self, x: Node, is_signed: bool) -> int:
        shift, spare = "SRA_i" if is_signed else "SRL_i", Immediate(64 - x.type.bits)
        if is_signed and (x.op == ops.SEXT or (x.op == ops.ASHR and x.type is I32)):
            return self.register(x)
        if x.type is I32:
            return self.make(shift, 4, x)
        if not is_signed and x.type.bits <= 8:
            return self.make("AND_i", 8, x, Immediate(x.type.mask))
        return self.make(shift, 8, self.make("SLL_i", 8, x, spare), spare)

    # Memory.

    def indexed(self, base: Node, index: Node, size: int) -> Address:
        return Address().with_base(self.register(base)).with_index(self.register(index), 1)

    def store(self, node: Node) -> None:
        super().store(node)
        if node.op == ops.ORDERED_STORE:
            self.fence(node)

    def fence(self, node: Node) -> None:
        """Select the barrier that a sequentially consistent fence or store needs. Weaker orders need none."""
        if node.aux == "seq_cst":
            self.make("MEMBAR", 8)

    def _through_memory(self, value: Node | int, size: int, store: str, load: str, result: int = -1) -> int:
        """Move a value between the integer and float registers, which only a store and a load can do."""
        self._transfer_slot = self._transfer_slot or self.machine.new_object(8, 8)
        self.make(store, max(size, 4), value, Address(0, self._transfer_slot))
        return self.make(load, max(size, 4), Address(0, self._transfer_slot), result=result)

    def to_float(self, x: Node) -> Node | int:
        """Put an integer's bits in a float register."""
        size = store_size(x.type)
        if x.op == ops.BITCAST:
            return x.inputs[0]
        if x.op == ops.LOAD and size >= 4 and self.can_fold(x):
            return self.make("FLDR", size, self.address(x.inputs[0], size))
        return self._through_memory(x, size, "STR", "FLDR")

    def from_float(self, node: Node, value: Node | int) -> int:
        """Put the bits in a float register into an integer register, as a node's value."""
        return self._through_memory(value, store_size(node.type), "FSTR", "LDR")

    # Constants.

    def load_integer(self, result: int, value: int, type_: Type) -> bool:
        if type_ in SHORT_FLOATS:
            self._through_memory(self.constant(I32, value), 4, "STR", "FLDR", result)
            return True
        if type_.is_float:
            return False
        # Above a narrow value, either extension will do.
        choices = [value] if type_ is I1 else [signed(value, type_.bits), signed(value, 64)]
        best = min(choices, key=lambda choice: len(constant_steps(choice)))
        if not constant_steps(best):
            return False
        self.make("CONSTANT", 8, Immediate(best), result=result)
        return True

    def load_pooled(self, result: int, label: str, type_: Type) -> None:
        self.make(
            "POOLED_float" if type_.is_float else "POOLED", store_size(type_), Address(symbol=label), result=result
        )

    def load_symbol(self, result: int, symbol: Symbol, offset: int) -> None:
        if offset:
            self.load_symbol_with_offset(result, symbol, offset)
            return
        name = "SYMBOL"
        if symbol.thread_local:
            name = "STATIC_THREAD_ADDRESS" if self.has_static_tls(symbol) else "DYNAMIC_THREAD_ADDRESS"
        self.make(name, 8, Address(symbol=name_of(symbol)), result=result)

    # Conditions and control.

    def condition(self, name: str, size: int) -> str:
        return f"{name} {'xcc' if size == 8 else 'icc'}"

    def test_bit(self, condition: Node) -> str:
        self.make("TST_i", 4, condition, Immediate(1))
        return "ne icc"

    def branch(self, condition: Node) -> None:
        if not ops.TRAITS[condition.op] & ops.COMPARES and self.is_zero_extended(condition):
            self.make("B_register", 8, condition, "nz register")
        else:
            self.make("B_if", 8, self.flags(condition))

    def branch_on_word(self, on_register: str, on_flags: str, x: Node) -> None:
        """Branch on whether a word is zero: by its register if that is zero-extended, and else by the flags."""
        if self.is_zero_extended(x):
            self.make("B_register", 8, x, f"{on_register} register")
        else:
            self.make("B_if", 8, self.compare(on_flags, x, self.constant(I32, 0), "zero"))

    def jump_by_entry(self, table: str, index: Node) -> None:
        start, offset = self.make("SYMBOL", 8, Address(symbol=table)), self.make("SLL_i", 8, index, Immediate(2))
        self.make("JUMP_sum", 8, start, self.make("LDRS", 4, Address().with_base(start).with_index(offset, 1)))

    def walk_frames(self, node: Node) -> int:
        """Select a FRAME_ADDRESS or a RETURN_ADDRESS. Once flushed, a frame starts with its function's window."""
        frame, link = self.make("MOV", 8, FP), self.make("MOV", 8, RETURN_ADDRESS)
        if node.value:
            self.make("FLUSHW", 8)
        for _ in range(node.value):
            link = self.make("LDR", 8, Address(BIAS + WINDOW_SIZE - 8).with_base(frame))
            frame = self.make("LDR", 8, Address(BIAS + WINDOW_SIZE - 16).with_base(frame))
        return link if node.op == ops.RETURN_ADDRESS else self.make("ADD_i", 8, frame, Immediate(BIAS))

    # Calls.

    def call_clobbers(self, call: Node) -> tuple[int, ...]:
        if self.machine.calls_setjmp:
            # A longjmp brings the window back as it was last, not as it was at the setjmp.
            return tuple(register for bank in REGISTERS.order for register in bank)
        return VOLATILE + REGISTERS.exception if call.op == ops.INVOKE else VOLATILE

    def places_for_jump(self, places: tuple[Place, ...]) -> tuple[Place, ...]:
        return tuple(Place(p.type, p.register + WINDOW_SHIFT) if p.register in OUTS else p for p in places)

    def put_in_places(self, places: Sequence[Place], values: list[Node]) -> list[int]:
        """Put values in their places. A single for a left half first goes there, beside its neighbour if it has one."""
        lefts = {p.register: value for p, value in zip(places, values, strict=True) if isinstance(p, LeftHalf)}
        others = {p.register: value for p, value in zip(places, values, strict=True) if not isinstance(p, LeftHalf)}
        doubles = [
            self.make("BESIDE", 4, others.pop(left), value) if left in others else self.make("TO_LEFT", 4, value)
            for left, value in lefts.items()
        ]
        self.assign(list(others), list(others.values()))  # first, since a thread-local address may take a call
        if lefts:
            self.code.append(Instr(m.PARALLEL, list(lefts), doubles))
        return [*others, *lefts]

    def result_registers(self, places: tuple[Place, ...]) -> list[int]:
        return list(dict.fromkeys(place.register for place in places))

    def receive(self, places: tuple[Place, ...], wanted: dict[int, int]) -> None:
        doubles = {index: self.new_register(F32) for index in wanted if isinstance(places[index], LeftHalf)}
        super().receive(places, wanted | doubles)
        for index, double in doubles.items():
            self.make("FROM_LEFT", 4, double, result=wanted[index])
