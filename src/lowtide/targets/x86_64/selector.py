"""The parts of selection that are more than a rule: addresses, constants, calls and the x87."""

from functools import partial
from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.convention import LoweredCall, Place
from lowtide.codegen.machine import PARALLEL, Address, FrameObject, Instr
from lowtide.codegen.pool import name_of
from lowtide.codegen.select import Immediate, Operand, Selection, Selector, as_constant, is_near
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import align_up, store_size
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.ir.requests import REALIGN_STACK
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import F32, F64, F80, I16, I32, I64, Type
from lowtide.ir.vectors import is_constant
from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64.encoding import FRAME_BASE, IMMEDIATE, X86Form
from lowtide.targets.x86_64.instructions import AVX_FORMS, FORMS
from lowtide.targets.x86_64.registers import R11, RAX, RBP, RSP, ST0, XMM
from lowtide.targets.x86_64.rules import CONDITIONS, OVERFLOWS

_CLEAR_THE_UPPER_HALF: Final = frozenset(
    ops.BY_NAME[name]
    for name in "const load add sub mul and or xor shl lshr ashr rotl zext sext select udiv urem".split()
)
_SETTING_FLAGS: Final = {ops.ADD: "ADD_flags", ops.SUB: "SUB", ops.MUL: "IMUL"}
_ROUND_TOWARDS_ZERO: Final = 0xC00
_FARTHEST: Final = 1 << 23  # of the offsets that are folded into addresses


def _is_masked(node: Node) -> bool:
    """Whether a value is an `and` with an immediate that has only zeros above it."""
    return node.op == ops.AND and node.inputs[1].op == ops.CONST and not node.inputs[1].value >> node.type.bits - 1


def _is_zero_extended(node: Node) -> bool:
    """Whether the register that holds a value has only zeros above it."""
    clearing = _CLEAR_THE_UPPER_HALF if node.type is I32 else (ops.CONST, ops.LOAD, ops.ZEXT)
    pending = [node]
    for value in pending:
        if value.op == ops.PHI and len(pending) < 32:
            pending += [operand for operand in value.inputs if operand not in pending]
        elif value.op == ops.FREEZE:
            pending += value.inputs
        elif value.op not in clearing and not _is_masked(value):
            return False
    return True


def _is_bound_at_load(callee: Symbol) -> bool:
    """Whether a function is called through its entry in the global offset table, which spares a jump."""
    is_marked = isinstance(callee, Function) and "nonlazybind" in callee.attributes
    return is_marked and not callee.is_defined and not callee.binds_locally and not callee.is_far


def _is_imported(symbol: Symbol) -> bool:
    return symbol.dll_storage == "dllimport" and not symbol.is_defined


def _widest(places: tuple[Place, ...]) -> int:
    """The size of a call or a return, which tells `upper_halves` whether it passes a wide vector."""
    size = 8
    for place in places:
        if place.type.is_vector:
            size = max(size, place.type.bits // 8)
    return size


class X86Selector(Selector):
    def __init__(self, selection: Selection, rules: RuleTable, features: frozenset[str], registers: Registers) -> None:
        super().__init__(selection)
        self.forms = AVX_FORMS if "avx" in features else FORMS
        self.rules, self.conditions, self.overflows = rules, CONDITIONS, OVERFLOWS
        self.features = features
        self._abi = selection.abi
        self._is_coff = not selection.abi.object_format.has_offset_table
        self._volatile = registers.volatile()
        self.machine.needs_frame_pointer |= REALIGN_STACK in self.machine.function.attributes
        self._x87_cell: FrameObject | None = None
        self.helpers |= {
            "address": self.address,
            "store_pointer": self.store_pointer,
            "scaled": self.scaled,
            "pointer": self.pointer,
            "pooled": self.pooled,
            "bits": lambda like, value: self.schedule.graph.const(like.type, value.value),
            "count": self.shift_count,
            "low_bits": lambda like, x: x.inputs[0] if x.op == ops.ZEXT and x.inputs[0].type is like.type else x,
            "zero_extend": self.zero_extend,
            "flags_of": self.flags_of,
            "carry_of": lambda node, condition: self.flags_of(node, condition) if node.block is self.block else None,
            "product": self.product,
            "with_carry": self.with_carry,
            "compare_floats": self.compare_floats,
            "blend": self.blend,
            "fuse": self.fuse,
            "push": self.push,
            "pop": lambda node, _: self.pop(node.type),
            "ordered_store": self.ordered_store,
            "atomic_update": self.atomic_update,
            "fence": lambda node: self.make("MFENCE", 8) if node.aux == "seq_cst" else None,
            "allocate": self.allocate,
            "stack_pointer": lambda: RSP,
            "set_stack_pointer": lambda p: self.make("MOV", 8, p, result=RSP),
            "walk_frames": self.walk_frames,
            "by_name": self.by_name,
        }

    # Overflows and carries.

    def flags_of(self, node: Node, condition: str) -> str:
        """Do a sum, a difference or a product for its flags, and if possible for its value too."""
        name, (x, y) = _SETTING_FLAGS[node.op], node.inputs
        left, right = self.register(x), self._register_or_immediate(y)
        name += "_i" if isinstance(right, Immediate) else ""
        self.make(name, store_size(node.type), left, right, result=self.take_over(node))
        return condition

    def with_carry(self, node: Node, x: Node, carry: Node) -> int:
        """Add a condition to a value, or subtract it. If the value is a like operation, one instruction does both."""
        size, name = store_size(node.type), "ADC" if node.op == ops.ADD else "SBB"
        is_chain = x.op == node.op and self.can_fold(x) and not any(term.op == ops.ZEXT for term in x.inputs)
        left = self.register(x.inputs[0] if is_chain else x)
        right = self._register_or_immediate(x.inputs[1]) if is_chain else Immediate(0)
        below, above = carry.inputs
        if below.op == ops.ADD and below.block is self.block and above in below.inputs:
            self.flags_of(below, "b")
        else:
            first, limit = self.register(below), self._register_or_immediate(above)
            self.make("CMP_i" if isinstance(limit, Immediate) else "CMP", store_size(below.type), first, limit)
        name += "_i" if isinstance(right, Immediate) else ""
        return self.make(name, size, left, right, result=self.registers[node.id] or -1)

    def product(self, node: Node) -> int:
        """Select one half of a product of 64 bits. One instruction gives both, if the block has the other too."""
        (x, y), is_high = node.inputs, node.op == ops.UMULH
        is_immediate = y.op == ops.CONST and fits_signed(signed(y.value, 64), 32)  # which other rules take
        other = None if is_immediate else self.twin_of(node, ops.MUL if is_high else ops.UMULH)
        if other is not None and self.leave_to(other, node):
            return self.virtual(node)
        later = self.awaited.get(node)
        if later is None and not is_high:
            return self.make("IMUL", 8, x, y, result=self.registers[node.id] or -1)
        halves = self.emit_all(self.forms["MUL_wide"], 8, x, y)
        if later is not None:
            self.code.append(Instr(PARALLEL, [self.virtual(later)], [halves[not is_high]]))
        return halves[is_high]

    def _register_or_immediate(self, node: Node) -> int | Immediate:
        if node.op == ops.CONST and fits_signed(signed(node.value, node.type.bits), 32):
            return Immediate(signed(node.value, node.type.bits))
        return self.register(node)

    # Addresses.

    def _without_offset(self, node: Node, offset: int) -> tuple[Node, int]:
        base, more = split_offset(node)
        return (base, offset + more) if -_FARTHEST <= offset + more < _FARTHEST else (node, offset)

    def _is_foldable_address(self, node: Node) -> bool:
        """Whether to fold an address into its user: it is in the same block, and no register holds it anyway."""
        return node.block is self.block and (node is self.root or not self.registers[node.id])

    def address(self, node: Node) -> Address:
        base, offset, index, scale = node, 0, None, 1
        if node.op == ops.PTRADD:
            base, offset = self._without_offset(node, 0)
        if base.op == ops.PTRADD and self._is_foldable_address(base):
            index = base.inputs[1]
            base, offset = self._without_offset(base.inputs[0], offset)
            if index.op == ops.SHL and index.inputs[1].op == ops.CONST and 0 < index.inputs[1].value < 4:
                index, scale = index.inputs[0], 1 << index.inputs[1].value
        if base.op == ops.SLOT or base.op == ops.OUTGOING:
            address = Address(offset, self.frame_object(base))
        elif base.op == ops.ADDRESS and is_near(base.symbol):
            is_plain = index is None
            address = Address(offset, symbol=name_of(base.symbol)) if is_plain else self._in_table(base, offset)
        else:
            address = Address(offset).with_base(self.register(base))
        return address if index is None else address.with_index(self.register(index), scale)

    def _in_table(self, table: Node, offset: int) -> Address:
        """An address that is to have an index, and so needs its symbol in a register. A block's lookups share that."""
        is_hoisted = self.constant_home is not None
        return Address(offset).with_base(
            self.register(table) if is_hoisted else self.share(table, partial(self.register, table))
        )

    def scaled(self, base: Node, index: Node, scale: Immediate, offset: Immediate) -> Address:
        return Address(offset.value).with_base(self.register(base)).with_index(self.register(index), scale.value)

    def pointer(self, node: Node) -> int:
        """Compute a PTRADD: by `add` where that will do, since it can share a register with its operand."""
        base, step = node.inputs
        result = self.registers[node.id]
        if base.op == ops.PHI and step.op == ops.SHL and step.block is not self.block:  # a scaled `lea` is slower
            return self.make("ADD", 8, base, step, result=result)
        address = self.address(node)
        if address.has_base and not address.scale:
            return self.make("ADD_i", 8, *address.registers, Immediate(address.offset), result=result)
        if address.has_base and address.scale == 1 and not address.offset:
            return self.make("ADD", 8, *address.registers, result=result)
        return self.make("LEA", 8, address, result=result)

    # Constants.

    def pooled(self, constant: Node) -> Address:
        return Address(symbol=self.pool.constant(constant.value, constant.type))

    def load_integer(self, result: int, value: int, type_: Type) -> bool:
        if type_.is_float or type_.is_vector:
            if value and (type_.is_float or value != (1 << type_.bits) - 1):
                return False
            self.make("ONES" if value else "FZERO", 8, result=result)
            return True
        name = "MOV_unsigned"
        if value > I32.mask:
            value = signed(value, 64)
            name = "MOV_signed" if fits_signed(value, 32) else "MOV_long"
        self.code.append(Instr(self.forms[name], [result], [], 8, value))
        return True

    def load_pooled(self, result: int, label: str, type_: Type) -> None:
        if type_.bits == 16:
            self.make("TO_SSE32", 4, self.make("MOVZX16", 4, Address(symbol=label)), result=result)
        else:
            name = "VLOAD_pool" if type_.bits > 64 else "FLOAD_pool"
            self.make(name, store_size(type_), Address(symbol=label), result=result)

    def _fits_an_immediate(self, symbol: Symbol) -> bool:
        return self.module.is_position_dependent and is_near(symbol)

    def store_pointer(self, pointer: Node, value: Node) -> None:
        """Store a pointer, from an immediate if it is a symbol's address and that fits."""
        constant = as_constant(value) if self.module.is_position_dependent else None
        if constant is None or constant[0].op != ops.ADDRESS or not self._fits_an_immediate(constant[0].symbol):
            self.make("MOV_m", 8, self.register(value), self.address(pointer))
            return
        address = self.address(pointer)
        if address.symbol or address.frame is not None:
            self.make("MOV_m", 8, value, address)
        else:
            address.symbol, address.mode = name_of(constant[0].symbol), IMMEDIATE
            self.make("MOV_m_symbol", 8, Immediate(constant[1]), address)

    def load_symbol(self, result: int, symbol: Symbol, offset: int) -> None:
        name = name_of(symbol)
        if self._fits_an_immediate(symbol):
            self.make("MOV_symbol", 8, Immediate(offset), Address(symbol=name, mode=IMMEDIATE), result=result)
        elif is_near(symbol):
            self.make("LEA", 8, Address(offset, symbol=name), result=result)
        elif offset:
            base = self.new_register(I64)
            self.load_symbol(base, symbol, 0)
            self.make("ADD_i", 8, base, Immediate(offset), result=result)
        elif self._is_coff:
            self._load_for_coff(result, symbol)
        elif symbol.is_far:  # a linker would turn a load from its own table back into a relative address
            self.make("MOV_got", 8, Address(symbol=self.pool.pointer(symbol)), result=result)
        elif not symbol.thread_local:
            self.make("MOV_got", 8, Address(symbol=name, mode="GOTPCREL"), result=result)
        elif self.has_static_tls(symbol):
            self.make("ADD", 8, self.make("THREAD_POINTER", 8), Address(symbol=name, mode="GOTTPOFF"), result=result)
        else:
            self.machine.makes_calls = True
            start = len(self.code)
            self.make("TLS_CALL", 8, Address(symbol=name, mode="TLSGD"), result=result)
            self.code[start].clobbers = self._volatile

    def _load_for_coff(self, result: int, symbol: Symbol) -> None:
        """Each thread has a table of blocks, one for each image. What may be in a DLL is reached through a word."""
        if symbol.thread_local:
            index = self.make("MOV", 4, Address(symbol="_tls_index"))
            block = self.make("MOV", 8, Address().with_base(self.make("THREAD_BLOCKS", 8)).with_index(index, 8))
            offset = self.make("MOV", 4, Address(symbol=self.pool.offset_in_section(symbol)))
            self.make("ADD", 8, block, offset, result=result)
        else:
            word = "__imp_" + name_of(symbol) if _is_imported(symbol) else self.pool.pointer(symbol)
            self.make("MOV_got", 8, Address(symbol=word), result=result)

    def load_frame_address(self, result: int, frame: FrameObject, offset: int) -> None:
        self.make("LEA", 8, Address(offset, frame), result=result)

    def shift_count(self, shifted: Node, count: Node) -> Operand:
        """The count for a shift, less the operations that change only the bits which the processor ignores."""
        mask = max(shifted.type.bits, 32) - 1
        while count.op in (ops.ZEXT, ops.TRUNC, ops.AND) and count.inputs[0].type.bits >= 8:
            last = count.inputs[-1]
            if count.op == ops.AND and (last.op != ops.CONST or ~last.value & mask):
                break
            count = count.inputs[0]
        if count.op == ops.SUB and count.inputs[0].op == ops.CONST and not count.inputs[0].value & mask:
            if self.can_fold(count):
                return self.make("NEG", 4, count.inputs[1])
        return count

    def zero_extend(self, value: Node) -> Operand:
        name = {32: "MOV", 16: "MOVZX16"}.get(value.type.bits, "MOVZX8")
        return value if _is_zero_extended(value) else self.make(name, 4, value)

    def by_name(self, node: Node) -> int:
        """Select a MACHINE operation, whose operands are addresses."""
        return self.make(node.name, 8, *map(self.address, node.inputs))

    # Fused arithmetic.

    def form(self, name: str) -> X86Form:
        form = self.forms[name]
        assert isinstance(form, X86Form)
        return form

    def dies_here(self, node: Node) -> bool:
        """Whether a value is made in this block for a single use, so that its register may be overwritten."""
        return len(node.uses) == 1 and node.block is self.block and not is_constant(node)

    def memory_source(self, form: X86Form, size: int, node: Node) -> Node | None:
        """The load or constant that a form may read from memory as its last operand, if this node is one."""
        is_pooled = node.op == ops.CONST and self.constant_home is None
        return node if is_pooled or (node.op == ops.LOAD and self.can_fold(node)) else None

    def address_of(self, source: Node, form: X86Form, size: int) -> Address:
        """The address of a `memory_source`."""
        return self.address(source.inputs[0]) if source.op == ops.LOAD else self.pooled(source)

    def fuse(self, operation: str, x: Node, y: Node, z: Node) -> int:
        """Multiply and add, in the form that overwrites a value which is not needed again, if there is one."""
        suffix = ("P" if z.type.is_vector else "S") + ("S" if z.type.lane is F32 else "D")
        form, size = self.form(f"{operation}231{suffix}"), self.size_for(z, False)
        in_memory = {value: self.memory_source(form, size, value) for value in (x, y, z)}
        if in_memory[x] is not None or (self.dies_here(y) and in_memory[y] is None):
            x, y = y, x
        is_running_sum = z.op == ops.PHI or self.dies_here(z) or (self.root.op == ops.SELECT and z in self.root.inputs)
        if self.dies_here(x) and in_memory[y] is None and (in_memory[z] is not None or not is_running_sum):
            form, operands = self.form(f"{operation}213{suffix}"), [x, y, z]
        else:
            operands = [z, x, y]
        source = in_memory[operands[2]] if operands[2] not in operands[:2] else None
        last = operands[2] if source is None else self.address_of(source, form, size)
        return self.emit(form, size, *operands[:2], last)

    # Conditions.

    def test_bit(self, condition: Node) -> str:
        register = self.register(condition)
        self.make("TEST", 1, register, register)
        return "ne"

    def blend(self, mask: int, x: Node, y: Node) -> int:
        if x.is_const(0) or y.is_const(0):
            return self.make("FANDN", 8, mask, y) if x.is_const(0) else self.make("FAND", 8, mask, x)
        return self.make("FOR", 8, self.make("FAND", 8, x, mask), self.make("FANDN", 8, mask, y))

    def compare_floats(self, left: Node, right: Node) -> None:
        if left.type is F80:
            self.push(right)
            self.push(left)
            self.make("FCOMPARE80", 8)
        else:
            self.make("FCMP", store_size(left.type), left, self.pooled(right) if right.op == ops.CONST else right)

    # The x87. Values reach it and leave it through one cell in the frame.

    def _cell(self, offset: int = 0) -> Address:
        self._x87_cell = self._x87_cell or self.machine.new_object(16, 16)
        return Address(offset, self._x87_cell)

    def push(self, value: Node) -> None:
        if value.type.is_integer:
            self.make("MOV_m", 8, self.make("MOVSX32", 8, value) if value.type is I32 else value, self._cell())
            self.make("FILD", 8, self._cell())
        else:
            self.make("VSTORE", 8, value, self._cell())
            self.make(f"FLD{value.type.bits}", 8, self._cell())

    def pop(self, type_: Type, result: int = -1) -> int:
        if type_.is_integer:
            self.make("FNSTCW", 8, self._cell(8))
            truncating = self.make("OR_i", 4, self.make("MOVZX16", 4, self._cell(8)), Immediate(_ROUND_TOWARDS_ZERO))
            self.make("MOV_m", 2, truncating, self._cell(10))
            for name, offset in (("FLDCW", 10), ("FISTP", 0), ("FLDCW", 8)):
                self.make(name, 8, self._cell(offset))
            return self.make("MOV", store_size(type_), self._cell())
        self.make(f"FSTP{type_.bits}", 8, self._cell())
        return self.make("FLOAD" if type_ in (F32, F64) else "VLOAD", store_size(type_), self._cell(), result=result)

    # Atomics.

    def ordered_store(self, node: Node) -> None:
        pointer, value = node.inputs
        plain = "MOV_m" if not value.type.is_float else "VSTORE" if value.type.bits > 64 else "FSTORE"
        self.make("XCHG" if node.aux == "seq_cst" else plain, store_size(value.type), value, self.address(pointer))

    def atomic_update(self, node: Node) -> int:
        pointer, value = node.inputs
        operand = self.make("NEG", 8, value) if node.aux == "sub" else value
        return self.make(
            "XCHG" if node.aux == "xchg" else "XADD", store_size(node.type), operand, self.address(pointer)
        )

    # Control and the stack.

    def jump_by_entry(self, table: str, index: Node) -> None:
        base = self.make("LEA", 8, Address(symbol=table))
        distance = self.make("MOVSX32", 8, Address().with_base(base).with_index(self.register(index), 4))
        self.make("JMP_indirect", 8, self.make("ADD", 8, distance, base))

    def allocate(self, size: Node) -> int:
        """Allocate on the stack. The outgoing arguments stay at its bottom, below the new block."""
        if self._abi.probes_stack or "probe-stack" in self.machine.function.attributes:
            self.make("PROBE", 8, size)
        self.make("SUB", 8, RSP, size, result=RSP)
        return self.make("LEA", 8, Address(align_up(self.machine.outgoing_size, 16)).with_base(RSP))

    def walk_frames(self, node: Node) -> int:
        if node.op == ops.RETURN_ADDRESS and not node.value:
            return self.make("MOV", 8, Address(-8, self.machine.incoming))
        if not node.value and self._abi.system == "windows":  # as `setjmp` needs it
            return self.make("LEA", 8, Address(0, self.machine.incoming, mode=FRAME_BASE))
        frame = self.make("MOV", 8, RBP)
        for _ in range(node.value):
            frame = self.make("MOV", 8, Address().with_base(frame))
        return frame if node.op == ops.FRAME_ADDRESS else self.make("MOV", 8, Address(8).with_base(frame))

    # Calls.

    def call(self, node: Node, site: LoweredCall) -> None:
        self.stop_sharing()
        callee, is_jump = node.inputs[0], node.op == ops.TAIL_CALL
        registers, values = [place.register for place in site.argument_places], node.inputs[1:]
        is_direct = callee.op == ops.ADDRESS and not callee.symbol.thread_local
        if is_direct and self._is_coff:  # the distance to a DLL, or to a missing symbol, may be too great
            is_direct = not _is_imported(callee.symbol) and callee.symbol.linkage != "extern_weak"
        if site.signature.variadic:
            floats = self.schedule.graph.const(I32, sum([register in XMM for register in registers]))
            registers, values = [*registers, RAX], [*values, floats]
        if is_jump and not is_direct:
            registers, values = [*registers, R11], [*values, callee]
        target = [] if is_direct or is_jump else [self.register(callee)]
        self.assign(registers, values)
        name = ("JMP" if is_direct else "JMP_away") if is_jump else "CALL" if is_direct else "CALL_indirect"
        size = _widest(site.argument_places)
        address = Address(symbol=name_of(callee.symbol)) if is_direct else None
        if name == "CALL" and not self._is_coff and _is_bound_at_load(callee.symbol):
            name, address = "CALL_memory", Address(symbol=name_of(callee.symbol), mode="gotpcrel")
        self.build(self.forms[name], size, [*target, *registers, address], -1, 0)
        self.code[-1].clobbers = () if is_jump else self._volatile
        self.code[-1].stack_given_up = site.plan.stack_given_up(is_jump)

    def is_kept_whole(self, register: int) -> bool:
        return register < XMM[0] or not (self.schedule.graph.vectors_are_legal and "avx" in self.features)

    def result_registers(self, places: tuple[Place, ...]) -> list[int]:
        return [place.register for place in places if place.register < ST0]

    def receive(self, places: tuple[Place, ...], wanted: dict[int, int]) -> None:
        super().receive(places, {index: to for index, to in wanted.items() if places[index].register < ST0})
        for index, place in enumerate(places):
            if place.register >= ST0:
                self.pop(F80, wanted.get(index, -1))

    def return_(self, places: tuple[Place, ...], values: list[Node]) -> None:
        pairs = list(zip(places, values, strict=True))
        for place, value in reversed(pairs):
            if place.register >= ST0:
                self.push(value)
        registers = self.result_registers(places)
        self.assign(registers, [value for place, value in pairs if place.register < ST0])
        popped = self.machine.stack_arguments_size if self.machine.pops_arguments else 0
        if 0 < popped <= I16.mask:
            self.make("RET_i", _widest(places), *registers, Immediate(popped))
        else:  # more than that is left to the epilogue
            self.make("RET", _widest(places), *registers)
