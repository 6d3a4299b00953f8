"""The parts of selection that are more than a rule: immediates, addresses, constants and chained conditions."""

from functools import partial
from typing import Final

from lowtide.codegen.convention import LoweredCall
from lowtide.codegen.machine import Address, Form
from lowtide.codegen.pool import name_of
from lowtide.codegen.select import Immediate, Operand, Selection, is_near
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.requests import SIGNED_RETURNS
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import I32, Type
from lowtide.objects.model import MACH_O
from lowtide.rules.matching import RuleTable
from lowtide.targets.aarch64.fields import OPPOSITES
from lowtide.targets.aarch64.immediates import float_bits, is_arithmetic, logical_bits
from lowtide.targets.aarch64.instructions import INSTRUCTIONS, READS_SP
from lowtide.targets.aarch64.macros import move_constant
from lowtide.targets.aarch64.registers import FP, HALF_PRESERVED, SP, ZR, X
from lowtide.targets.aarch64.rules import CONDITIONS, OVERFLOWS, RULES
from lowtide.targets.risc.selector import RiscSelector, immediate_value

LONGEST_CHAIN: Final = 4
LARGEST_SCALAR: Final = 16  # a larger variable has several fields, which had better share its address

_WRITE_32_BITS: Final = frozenset(
    ops.BY_NAME[name] for name in "const add sub mul and or xor shl lshr ashr rotl select udiv urem sdiv srem".split()
)
_NEGATED: Final = {"ADD": "SUB", "SUB": "ADD", "CMP": "CMN"}
_UNORDERED: Final = ("volatile", "unordered", "monotonic")
_INDEX_EXTENSIONS: Final = {ops.SEXT: "sxtw", ops.ZEXT: "uxtw"}
# The condition for each comparison, and for the same with its operands swapped.
_COMPARISONS: Final = {
    ops.EQ: ("eq", "eq"),
    ops.NE: ("ne", "ne"),
    ops.ULT: ("lo", "hi"),
    ops.ULE: ("ls", "hs"),
    ops.SLT: ("lt", "gt"),
    ops.SLE: ("le", "ge"),
}
# Values of the N, Z, C and V flags under which each condition holds.
_SATISFYING: Final = {"eq": 4, "ne": 0, "lo": 0, "hs": 2, "hi": 2, "ls": 0, "lt": 8, "ge": 0, "gt": 0, "le": 4}


class AArch64Selector(RiscSelector):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.forms, self.rules, self.conditions = INSTRUCTIONS.forms, RULES, CONDITIONS
        self.overflows = OVERFLOWS
        self.zero_register, self.stack_pointer, self.jump_register = ZR, SP, X[9]
        self.zero_extending_opcodes = _WRITE_32_BITS
        holds_quads = any(
            x.type.bits == 128 or x.type.is_vector for node in self.schedule.nodes for x in (node, *node.inputs)
        )
        self._clobbers = self.abi.registers.volatile() + (HALF_PRESERVED if holds_quads else ())
        self._chained = 0
        self._is_for_mach_o = self.abi.object_format.name == MACH_O
        # A return address is signed only in a frame record.
        self.machine.needs_frame_pointer |= f"{SIGNED_RETURNS}=all" in self.machine.function.attributes
        self.indexes_vectors = True
        self.helpers |= {
            "in_register": self.register,
            "base": self.base,
            "opposite": OPPOSITES.__getitem__,
            "operation": lambda node: node.name,
            "test_mask": self.test_mask,
            "chain": self.chain,
            "branch": self.branch,
            "walk_frames": self.walk_frames,
            "by_name": lambda node: self.make(node.name, store_size(node.type), *node.inputs),
        }

    def build(self, form: Form, size: int, operands: list[Operand], result: int, which: int) -> int:
        if form.traits & READS_SP:
            first = self.register(operands[0]) if isinstance(operands[0], Node) else operands[0]
            operands[0] = self.make("CONSTANT", 8) if first == ZR else first
        return super().build(form, size, operands, result, which)

    # Immediates and extensions.

    def with_constant(self, name: str, size: int, x: Node | int, constant: Node) -> int:
        value = immediate_value(constant)
        if name not in _NEGATED:
            if logical_bits(value, 8 * max(size, 4)) is not None:
                return self.make(name + "_i", size, x, Immediate(value))
        elif is_arithmetic(abs(value)):
            return self.make((name if value >= 0 else _NEGATED[name]) + "_i", size, x, Immediate(abs(value)))
        return self.make(name, size, x, constant)

    def test_mask(self, x: Node, mask: Node) -> None:
        """Set the flags from the bits of a value that a constant mask keeps."""
        self.with_constant("TST", store_size(x.type), x, mask if x.type.bits >= 32 else self.constant(I32, mask.value))

    def extend_register(self, x: Node, is_signed: bool) -> int:
        return self.make("SBFX" if is_signed else "UBFX", 8, x, Immediate(x.type.bits << 8))

    # Addresses.

    def base(self, node: Node) -> int:
        register = self.register(node)
        return self.make("CONSTANT", 8) if register == ZR else register

    def indexed(self, base: Node, index: Node, size: int) -> Address:
        address, scale = Address().with_base(self.base(base)), 1
        if index.op == ops.SHL and index.inputs[1].is_const(size.bit_length() - 1) and index.block is self.block:
            index, scale = index.inputs[0], size
        if index.op in _INDEX_EXTENSIONS and index.inputs[0].type is I32 and index.block is self.block:
            if not self.registers[index.id] and index.inputs[0].op != ops.LOAD:  # a load extends for nothing
                address.mode, index = _INDEX_EXTENSIONS[index.op], index.inputs[0]
        return address.with_index(self.register(index), scale)

    def displaced(self, base: Node, offset: int, size: int) -> Address:
        """The address at an offset from a value. A small variable's is its page, which accesses share, and the rest."""
        symbol = base.symbol if base.op == ops.ADDRESS and self.constant_home is None else None
        if isinstance(symbol, Variable) and is_near(symbol) and symbol.size <= LARGEST_SCALAR:
            if size <= symbol.alignment and not offset % size and self._is_addend(offset):
                name = name_of(symbol)
                page = self.share((name, offset), lambda: self.make("ADRP", 8, Address(offset, symbol=name)))
                return Address(offset, symbol=name, mode="lo12").with_base(page)
        return super().displaced(base, offset, size)

    def load(self, node: Node) -> int:
        if node.op == ops.LOAD or node.name in _UNORDERED:
            return super().load(node)
        return self.make("LDAR", store_size(node.type), self.base(node.inputs[0]))

    def store(self, node: Node) -> None:
        pointer, value = node.inputs
        if node.op == ops.STORE or node.name in _UNORDERED:
            super().store(node)
        else:
            self.make("STLR", store_size(value.type), self.stored(value), self.base(pointer))

    # Constants.

    def load_integer(self, result: int, value: int, type_: Type) -> bool:
        size = store_size(type_)
        if not type_.is_float and not type_.is_vector:
            self.make("CONSTANT", 8, Immediate(value), result=result)
        elif not value:
            self.make("MOVI_zero", 8, result=result)
        elif size in (4, 8) and float_bits(value, size) is not None:
            self.make("FMOV_i", size, Immediate(value), result=result)
        elif size <= 8 and len(move_constant(result, value)) <= 2:
            self.make("FLOAT_CONSTANT", size, Immediate(value), result=result)
        else:
            return False
        return True

    def load_pooled(self, result: int, label: str, type_: Type) -> None:
        self.make("POOLED", store_size(type_), Address(symbol=label), result=result)

    def load_symbol(self, result: int, symbol: Symbol, offset: int) -> None:
        name = name_of(symbol)
        if is_near(symbol) and self._is_addend(offset):
            self.make("SYMBOL", 8, Address(offset, symbol=name), result=result)
        elif offset:
            self.load_symbol_with_offset(result, symbol, offset)
        elif not symbol.thread_local:
            self.make("SYMBOL", 8, Address(symbol=name, mode="got"), result=result)
        elif self._is_for_mach_o:
            self.machine.makes_calls = True
            self.make("MOV", 8, self.make("THREAD_ADDRESS", 8, Address(symbol=name, mode="tlv")), result=result)
        else:
            is_static = self.has_static_tls(symbol)
            self.machine.makes_calls |= not is_static
            distance = self.make("SYMBOL" if is_static else "THREAD_OFFSET", 8, Address(symbol=name, mode="gottprel"))
            self.make("ADD", 8, self.make("THREAD_POINTER", 8), distance, result=result)

    def _is_addend(self, offset: int) -> bool:
        """Whether a relocation may add an offset to a symbol. Not all of Mach-O's tools take a negative one."""
        return offset >= 0 or not self._is_for_mach_o

    def vector_rules(self) -> RuleTable:
        from lowtide.targets.aarch64 import vectors

        self.helpers |= {name: partial(helper, self) for name, helper in vectors.HELPERS.items()}
        return vectors.RULES

    # Conditions.

    def test_bit(self, condition: Node) -> str:
        self.make("TST_i", 4, condition, Immediate(1))
        return "ne"

    def chain(self, whole: Node, first: Node, second: Node, kind: str) -> str | None:
        """Set the flags from two conditions, by a compare that happens only if the first leaves the answer open."""
        if second.op not in _COMPARISONS:
            first, second = second, first
        if second.op not in _COMPARISONS or self._chained == LONGEST_CHAIN or not self.can_fold(whole):
            return None
        is_swapped = second.inputs[0].op == ops.CONST
        x, y = second.inputs[::-1] if is_swapped else second.inputs
        how = "sign" if second.op in (ops.SLT, ops.SLE) else "zero"
        left, right = (self.widen(operand, how) for operand in (x, y))
        value = immediate_value(right) if isinstance(right, Node) and right.op == ops.CONST else 32
        name = "CCMP" if abs(value) >= 32 else "CCMP_i" if value >= 0 else "CCMN_i"
        operands = [left, right] if name == "CCMP" else [left]
        registers = [self.register(operand) if isinstance(operand, Node) else operand for operand in operands]
        self._chained += 1
        before = str(self.flags(first))
        self._chained -= 1
        after = _COMPARISONS[second.op][is_swapped]
        undecided, settled = (before, OPPOSITES[after]) if kind == "all" else (OPPOSITES[before], after)
        immediate = (0 if name == "CCMP" else abs(value) << 4) | _SATISFYING[settled]
        self.make(name, store_size(x.type), *registers, Immediate(immediate), undecided)
        return after

    # Control and the stack.

    def branch(self, condition: Node) -> None:
        """Select a branch: on the flags if its condition has a rule, and else on the low bit."""
        flags = self.flags_by_rule(condition)
        if flags is None:
            self.make("TB", 8, condition, "ne")
        else:
            self.make("B_if", 8, flags)

    def jump_by_entry(self, table: str, index: Node) -> None:
        start = self.make("SYMBOL", 8, Address(symbol=table))
        distance = self.make("LDRS", 4, Address().with_base(start).with_index(self.register(index), 4))
        self.make("BR", 8, self.make("ADD", 8, start, distance))

    def walk_frames(self, node: Node) -> int:
        """Select a FRAME_ADDRESS or a RETURN_ADDRESS. A frame record holds the last one and a return address."""
        self.machine.needs_frame_pointer = True
        record = self.make("MOV", 8, FP)
        for _ in range(node.value):
            record = self.make("LDR", 8, Address().with_base(record))
        if node.op == ops.FRAME_ADDRESS:
            return record
        return self.make("STRIP_SIGNATURE", 8, self.make("LDR", 8, Address(8).with_base(record)))

    def call(self, node: Node, site: LoweredCall) -> None:
        self.stop_sharing()  # a constant is cheaper to make again than to preserve
        super().call(node, site)

    def call_clobbers(self, call: Node) -> tuple[int, ...]:
        return self._clobbers
