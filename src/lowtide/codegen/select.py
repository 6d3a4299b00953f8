"""Instruction selection: cover the scheduled graph with the target's tree rules, largest first.

Blocks and nodes are visited backwards, so a node is reached after all its users, and is selected only
if one of them asked for it in a register. One that a user folded into itself is never asked for.

In a rule's result, a name in capitals is an instruction, whose operands are its arguments; its size is
that of the matched node, or with `FORM:x` of `x`, or with `FORM:32` so many bits. For a vector it
is as `size_for` says. Its value is its first result, or with `FORM.1` its second. A bound constant or
a computed number is an immediate. Any other call is one of the target's helpers, and any other word a
condition or a helper's option.

Note [Flags]
A comparison is made again by each node that uses it, so flags never outlive one node's code. Within
it, arguments are put in registers from left to right, and making a constant may change the flags: so a
rule names `(flags b)` last. What the allocator adds between instructions must leave the flags alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.constraints import ANY_REGISTER, INTEGER, Constraint, class_of
from lowtide.codegen.convention import LoweredCall, Place
from lowtide.codegen.machine import DEFINE, PARALLEL, Address, Form, FrameObject, Instr, JumpTable, MachineFunction
from lowtide.codegen.pool import Pool
from lowtide.codegen.schedule import Schedule
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.graph import NOWHERE, Block, Node
from lowtide.ir.intrinsic import MachineIntrinsic
from lowtide.ir.layout import store_size
from lowtide.ir.module import Module
from lowtide.ir.queries import results_of, split_offset
from lowtide.ir.symbols import Alias, Symbol
from lowtide.ir.types import Type
from lowtide.ir.vectors import involves_vectors, pattern_of
from lowtide.rules.guards import evaluate
from lowtide.rules.matching import RuleTable
from lowtide.rules.syntax import Term

# Every target starts its table with these. Above a narrow value's own bits a register holds garbage,
# so these conversions cost nothing. How an i1 is held is the target's affair.
FREE_CONVERSIONS: Final = """
({ptrtoint inttoptr freeze opaque} x) => x
(trunc x) => x    if (< 1 (width self))
"""
MOST_USERS_SEARCHED: Final = 64

# By opcode.
_IS_LEAF_CONSTANT: Final = [op == ops.SLOT or bool(traits & ops.CONSTANT) for op, traits in enumerate(ops.TRAITS)]
_MAY_BE_CONSTANT: Final = [op == ops.PTRADD or is_leaf for op, is_leaf in enumerate(_IS_LEAF_CONSTANT)]


class Immediate:
    __slots__ = ("value",)

    def __init__(self, value: int) -> None:
        self.value = value


Operand = Node | int | Immediate | Address | str | None  # an `int` is a register, a `str` a condition


class SelectedIntrinsic(MachineIntrinsic):
    """An intrinsic that selects its own instruction, by its row of a target's table. See Note [Target intrinsics]."""

    def select(self, selector: "Selector", operands: list[Node]) -> list[int]:
        """Add the instruction, and give the register of each leaf of the result."""
        raise NotImplementedError

    def set_flags(self, selector: "Selector", operands: list[Node]) -> str | None:
        """If the result is one of the flags, add the instruction and give the condition under which it is 1."""
        return None

    def accumulate(self, selector: "Selector", total: Node, operands: list[Node]) -> int | None:
        """If an instruction adds the result to a total, add that one and give the register of the sum."""
        return None


class Selection:
    """What selecting one function starts from."""

    def __init__(self, module: Module, machine: MachineFunction, schedule: Schedule, pool: Pool, abi: Abi) -> None:
        self.abi = abi
        self.module = module
        self.machine = machine
        self.schedule = schedule
        self.pool = pool


_NO_RULES: Final = RuleTable("")


class _SharedConstant:
    """A constant in a register, and the instructions that make it, which now stand in `code`."""

    def __init__(self, block: Block, register: int, instrs: list[Instr], code: list[Instr]) -> None:
        self.block = block
        self.register = register
        self.instrs = instrs
        self.code = code


class Selector(ABC):
    """The tools that rules and helpers use, and the questions that a target answers."""

    forms: Mapping[str, Form]
    rules: RuleTable
    conditions: RuleTable  # each rule sets the flags from an i1, and gives the condition under which it is true
    overflows: RuleTable = _NO_RULES  # the same, and tried first; each does the arithmetic again, so need not fold it
    zero_register = -1

    def __init__(self, selection: Selection) -> None:
        self.abi = selection.abi
        self.module = selection.module
        self.machine = selection.machine
        self.schedule = selection.schedule
        self.pool = selection.pool
        self.helpers: dict[str, Callable[..., Operand]] = {
            "flags": self.flags,
            "when": _first,
            "jump_through_table": self.jump_through_table,
        }
        self.code: list[Instr] = []  # of the node in hand
        self.root = self.schedule.graph.entry.terminator
        self.block = NOWHERE
        self.registers = [0] * self.schedule.graph.node_count  # by node id; zero until it is asked for
        self.constant_home: Block | None = None  # where this block's constants are made, if not where they are used
        self.hoisted: dict[Block, list[Instr]] = {}
        self._hoisted_registers: dict[tuple[Block, Node, int], int] = {}
        self._shared: dict[Hashable, _SharedConstant] = {}
        self.frame_objects: dict[Node, FrameObject] = {}
        self._tables = 0
        self._has_vectors = self.schedule.graph.vectors_are_legal
        self.awaited: dict[Node, Node] = {}  # for a node, the later twin whose value its instruction is to give too
        self._positions: dict[Node, int] = {}  # in their blocks, as far as `leave_to` has wanted them

    # What a target supplies.

    @abstractmethod
    def load_integer(self, result: int, value: int, type_: Type) -> bool:
        """Put an unsigned bit pattern in a register by a short sequence, or say that none will do."""

    @abstractmethod
    def load_pooled(self, result: int, label: str, type_: Type) -> None: ...

    @abstractmethod
    def load_symbol(self, result: int, symbol: Symbol, offset: int) -> None: ...

    @abstractmethod
    def load_frame_address(self, result: int, frame: FrameObject, offset: int) -> None: ...

    @abstractmethod
    def jump_by_entry(self, table: str, index: Node) -> None:
        """Jump to the table's address plus its entry. The last instruction is the jump."""

    @abstractmethod
    def call(self, node: Node, site: LoweredCall) -> None:
        """Pass the arguments and make a CALL, an INVOKE or a TAIL_CALL. The last instruction is the call."""

    @abstractmethod
    def return_(self, places: tuple[Place, ...], values: list[Node]) -> None: ...

    def vector_rules(self) -> RuleTable:
        """The rules for operations on vectors, with their forms and helpers. Most compiles never load them."""
        return self.rules

    def size_for(self, node: Node, is_root: bool) -> int:
        """The size of a rule's instruction: by the node that its suffix names, or else by the rule's root."""
        return store_size(node.type.lane) or 8

    def is_kept_whole(self, register: int) -> bool:
        """Whether a callee that preserves a register keeps all that this function may have in it."""
        return True

    def result_registers(self, places: tuple[Place, ...]) -> list[int]:
        return [place.register for place in places]

    def receive(self, places: tuple[Place, ...], wanted: dict[int, int]) -> None:
        """Take what has arrived in `places` into virtual registers, given by index."""
        if wanted:
            self.code.append(Instr(PARALLEL, list(wanted.values()), [places[index].register for index in wanted]))

    # Values.

    def virtual(self, node: Node) -> int:
        """Ask for a node to be computed, and give the register that it will be in."""
        register = self.registers[node.id]
        if register:
            return register
        is_integer = not node.type.is_vector and not node.type.is_float
        register = self.machine.new_register(INTEGER) if is_integer else self.new_register(node.type)
        self.registers[node.id] = register
        return register

    def new_register(self, type_: Type) -> int:
        return self.machine.new_register(class_of(type_))

    def register(self, node: Node) -> int:
        """A register that holds a value here."""
        constant = as_constant(node) if _MAY_BE_CONSTANT[node.op] else None
        if constant is None:
            return self.registers[node.id] or self.virtual(node)
        if self.zero_register >= 0 and node.is_const(0) and class_of(node.type) is INTEGER:
            return self.zero_register
        home = self.constant_home
        if home is None or node.op == ops.UNDEF or _is_thread_local(constant[0]):
            return self.load_constant(self.new_register(node.type), constant[0], constant[1])
        key = (home, *constant)
        if key not in self._hoisted_registers:
            code, self.code = self.code, self.hoisted.setdefault(home, [])
            self._hoisted_registers[key] = self.load_constant(self.new_register(node.type), *constant)
            self.code = code
        return self._hoisted_registers[key]

    def share(self, key: Hashable, make: Callable[[], int]) -> int:
        """Make a constant once for all its users in a block. They are selected last first, so it moves up to each."""
        known = self._shared.get(key)
        if known is None or known.block is not self.block:
            start = len(self.code)
            known = self._shared[key] = _SharedConstant(self.block, make(), self.code[start:], self.code)
        elif known.code is not self.code:
            for instr in known.instrs:
                known.code.remove(instr)
            self.code += known.instrs
            known.code = self.code
        return known.register

    def stop_sharing(self) -> None:
        """Make later-selected users build their constants afresh."""
        self._shared.clear()

    def load_constant(self, result: int, node: Node, offset: int) -> int:
        """Load a constant that fits no immediate field, by a short sequence or else from the pool."""
        if node.op == ops.UNDEF and node.type.bits > 1:  # not every bit pattern is an i1
            self.code.append(Instr(DEFINE, [result], []))
        elif node.op == ops.ADDRESS:
            self.load_symbol(result, node.symbol, offset)
        elif node.op == ops.SLOT:
            self.load_frame_address(result, self.frame_object(node), offset)
        else:
            value = self.machine.type_id(node.caught_type) if node.op == ops.TYPE_ID else node.value
            if node.type.is_vector:
                value = pattern_of(self.schedule.graph, node)
            if not self.load_integer(result, value, node.type):
                self.load_pooled(result, self.pool.constant(value, node.type), node.type)
        return result

    def has_static_tls(self, symbol: Symbol) -> bool:
        """Whether a thread-local variable is at the same distance from the thread pointer in every thread."""
        return self.module.for_executable or symbol.has_static_tls

    def frame_object(self, node: Node) -> FrameObject:
        if node.op == ops.OUTGOING or node.flags & ops.INCOMING:
            return self.machine.outgoing if node.op == ops.OUTGOING else self.machine.incoming
        if node not in self.frame_objects:
            self.frame_objects[node] = self.machine.new_object(node.value, node.slot_alignment)
            self.frame_objects[node].height = node.flags
        return self.frame_objects[node]

    def assign(self, destinations: list[int], values: list[Node]) -> None:
        """Give each destination its value, all at once. Constants are made in place, afterwards."""
        defs, uses, constants, index = [], [], [], 0
        for value in values:
            constant = as_constant(value) if _MAY_BE_CONSTANT[value.op] else None
            if constant is None or _is_thread_local(constant[0]):
                defs.append(destinations[index])
                uses.append(self.virtual(value) if constant is None else self.register(value))
            else:
                constants.append((destinations[index], constant[0], constant[1]))
            index += 1
        if defs:
            self.code.append(Instr(PARALLEL, defs, uses))
        for destination, node, offset in constants:
            self.load_constant(destination, node, offset)

    # Instructions.

    def make(self, name: str, size: int, *operands: Operand, result: int = -1) -> int:
        return self.build(self.forms[name], size, list(operands), result, 0)

    def emit(self, form: Form, size: int, *operands: Operand) -> int:
        return self.build(form, size, list(operands), -1, 0)

    def build(self, form: Form, size: int, operands: list[Operand], result: int, which: int) -> int:
        """Add an instruction, and give the register of its result of index `which`, if it has one.

        That is `result`, or if this is negative a new one.
        """
        instr = self._with_operands(form, size, operands)
        if form.operands.gives_any_integer:
            instr.defs.append(result if result >= 0 else self.machine.new_register(INTEGER))
            return instr.defs[0]
        index = 0
        for constraint in form.operands.defs:
            if index == which:
                result = self._define(instr, constraint, result)
            elif constraint.register == ANY_REGISTER:
                self._define(instr, constraint, -1)
            else:
                instr.defs.append(constraint.register)
            index += 1
        return result

    def emit_all(self, form: Form, size: int, *operands: Operand) -> list[int]:
        """Add an instruction, and give the registers of all its results."""
        instr = self._with_operands(form, size, list(operands))
        return [self._define(instr, constraint, -1) for constraint in form.operands.defs]

    def _with_operands(self, form: Form, size: int, operands: list[Operand]) -> Instr:
        """Add an instruction that has no results yet, after the copies into its fixed registers."""
        uses: list[int] = []
        instr = Instr(form, [], uses, size if size > form.least_size else form.least_size)
        for operand in operands:
            if isinstance(operand, int):
                uses.append(operand)
            elif isinstance(operand, Immediate):
                instr.immediate = operand.value
            elif isinstance(operand, Address):
                instr.address = operand
                uses += operand.registers
            elif isinstance(operand, str):
                instr.condition = operand
            elif operand is not None:
                uses.append(self.register(operand))
        if not form.operands.uses_integers:
            self._constrain_uses(instr, size)
        if form.operands.fixed_uses:
            declared, fixed = form.operands.uses, form.operands.fixed_uses
            self.code.append(Instr(PARALLEL, [declared[i].register for i in fixed], [uses[i] for i in fixed]))
            for index in fixed:
                uses[index] = declared[index].register
        self.code.append(instr)
        return instr

    def _constrain_uses(self, instr: Instr, size: int) -> None:
        for register, constraint in zip(instr.uses, instr.declared_uses(), strict=False):
            if constraint.register_class is not INTEGER:
                self.machine.constrain(register, constraint.register_class.holding(size))

    def _define(self, instr: Instr, constraint: Constraint, result: int) -> int:
        """Give an instruction its next result: in the register `result`, or if that is negative a new one."""
        register_class = constraint.register_class.holding(instr.size)
        if result < 0:
            result = self.machine.new_register(register_class)
        elif register_class is not INTEGER:
            self.machine.constrain(result, register_class)
        if constraint.register == ANY_REGISTER:
            instr.defs.append(result)
        else:
            instr.defs.append(constraint.register)
            self.code.append(Instr(PARALLEL, [result], [constraint.register]))
        return result

    def select(self, node: Node) -> int:
        """Cover a node with a rule. Gives the register that its value is in, which may be another node's."""
        if isinstance(node.aux, SelectedIntrinsic):
            return self._select_intrinsic(node, node.aux)
        table = self.vector_rules() if self._has_vectors and involves_vectors(node) else self.rules
        result = self.apply(table, node, self.registers[node.id] or -1)
        return result if isinstance(result, int) else self.register(result) if isinstance(result, Node) else -1

    def _select_intrinsic(self, node: Node, intrinsic: SelectedIntrinsic) -> int:
        """Select an intrinsic. Two leaves of a pure one's result that are in one block share the earlier's code."""
        leaves = intrinsic.result.leaves()
        other = self.twin_of(node, ops.INTRINSIC) if len(leaves) > 1 and node.op == ops.INTRINSIC else None
        if other is not None and self.leave_to(other, node):
            return self.virtual(node)
        results = intrinsic.select(self, node.inputs)
        for register, leaf in zip(results, leaves, strict=True):
            if leaf.is_vector and leaf.lane.bits > 1:  # an instruction that narrows gives the zeros above too
                self.machine.constrain(register, class_of(leaf))
        if node.op == ops.MACHINE:
            wanted = {self.virtual(result): results[result.value] for result in results_of(node)}
        else:
            later = self.awaited.get(node)
            wanted = {} if later is None else {self.virtual(later): results[leaves.index(later.type)]}
        if wanted:
            self.code.append(Instr(PARALLEL, list(wanted), list(wanted.values())))
        return -1 if node.op == ops.MACHINE else results[leaves.index(node.type)]

    def twin_of(self, node: Node, op: int) -> Node | None:
        """Another node in this block, if there is one, that has some opcode and the same operands."""
        users = min([x.uses for x in node.inputs if x.uses], key=len, default=[])
        for user in users[:MOST_USERS_SEARCHED]:
            if user.op == op and user is not node and user.aux is node.aux and user.inputs == node.inputs:
                return user if user.block is self.block else None
        return None

    def leave_to(self, twin: Node, node: Node) -> bool:
        """Have a twin's instruction give a node's value too, if the twin comes first. It must then read `awaited`."""
        if node not in self._positions:
            self._positions |= {each: index for index, each in enumerate(self.schedule.order[self.block.id])}
        if self._positions[twin] > self._positions[node]:
            return False
        self.awaited[twin] = node
        self.virtual(twin)
        return True

    def jump_through_table(self, node: Node) -> None:
        self._tables += 1
        table = JumpTable(f".LT{self.machine.number}_{self._tables}", list(node.cases.values()))
        self.jump_by_entry(table.name, node.inputs[0])
        self.code[-1].table = table

    def flags(self, condition: Node) -> Operand:
        """Set the flags from an i1, and give the condition under which it is true. See Note [Flags]."""
        return self.flags_by_rule(condition) or self.test_bit(condition)

    def flags_by_rule(self, condition: Node) -> Operand:
        """The same, or None if no rule serves."""
        for rule in self.overflows.candidates(condition):
            if (bindings := rule.match(condition)) is not None:
                if (found := self._evaluate(rule.result, bindings, -1)) is not None:
                    return found
        return self.apply(self.conditions, condition, -1)

    def take_over(self, node: Node) -> int:
        """Give the register in which the node in hand is to leave another's value, or -1 if that is not wanted of it.

        Any user that comes between the two then asks for the value afresh.
        """
        register = self.registers[node.id]
        if node in self.awaited:
            return -1
        if not register or node.block is not self.block or any(register in instr.uses for instr in self.code):
            return -1
        self.registers[node.id] = 0
        return register

    @abstractmethod
    def test_bit(self, condition: Node) -> str:
        """Set the flags from an i1 in a register."""

    def apply(self, table: RuleTable, node: Node, result: int) -> Operand:
        for rule in table.candidates(node):
            bindings = rule.match(node)
            if bindings is None:
                continue
            for slot in rule.interior:
                if not self.can_fold(bindings[slot]):
                    break
            else:
                return self._evaluate(rule.result, bindings, result)
        if table is not self.conditions:
            raise LookupError(f"no rule selects {node} of {[operand.type for operand in node.inputs]}")
        return None

    def can_fold(self, node: Node) -> bool:
        """Whether the node in hand may take over the work of another."""
        if ops.TRAITS[node.op] & ops.COMPARES:
            return True
        if node.op == ops.AND and node.inputs[1].op == ops.CONST and all(map(_tests_for_zero, node.uses)):
            return True  # it is part of each test, wherever that is made again
        if node.block is not self.block or self.registers[node.id]:
            return False
        if node.op == ops.LOAD:
            return len(node.uses) == 1 and node.state is self.root.state
        return len(node.uses) == 1 and not node.pinned

    def _evaluate(self, term: Term, bindings: list[Node], result: int) -> Operand:
        if term.is_computed:
            return Immediate(evaluate(term, bindings))
        if not term.is_call:
            return term.head if term.slot < 0 else bindings[term.slot]
        form = self.forms.get(term.head)
        if form is None:
            arguments: list[Any] = []
            for argument in term.arguments:
                arguments.append(
                    bindings[argument.slot] if argument.slot >= 0 else self._evaluate(argument, bindings, -1)
                )
            return self.helpers[term.head](*arguments)
        operands: list[Operand] = []
        for argument in term.arguments:  # in order: see Note [Flags]
            operand = bindings[argument.slot] if argument.slot >= 0 else self._evaluate(argument, bindings, -1)
            if isinstance(operand, Node):
                if argument.is_constant:
                    type_ = operand.type
                    operand = Immediate(signed(operand.value, type_.lane.bits) if type_.bits > 1 else operand.value)
                elif not operand.type.is_vector:  # `build` may yet fold a vector in
                    operand = self.register(operand)
            operands.append(operand)
        if not term.suffix:
            size = self.size_for(bindings[0], True)
        else:
            size = int(term.suffix) // 8 if term.suffix_slot < 0 else self.size_for(bindings[term.suffix_slot], False)
        return self.build(form, size, operands, result, int(term.flag) if term.flag else 0)


def _first(*operands: Operand) -> Operand:
    return operands[0]


def _is_thread_local(leaf: Node) -> bool:
    """Such an address may take a call to find, so it is neither hoisted nor made among a call's arguments."""
    return leaf.op == ops.ADDRESS and bool(leaf.symbol.thread_local)


def _tests_for_zero(node: Node) -> bool:
    return (node.op == ops.EQ or node.op == ops.NE) and node.inputs[1].is_const(0)


def is_near(symbol: Symbol) -> bool:
    """Whether the linker knows its distance from this code."""
    if isinstance(symbol, Alias) and (symbol.indirect or symbol.target.is_far):
        return False
    return symbol.binds_locally and not symbol.thread_local and not symbol.is_far


def as_constant(node: Node) -> tuple[Node, int] | None:
    """A value that needs no other register to make: a leaf, and an offset from it."""
    if _IS_LEAF_CONSTANT[node.op]:
        return node, 0
    if node.op != ops.PTRADD or not _MAY_BE_CONSTANT[node.inputs[0].op]:
        return None
    base, offset = split_offset(node)
    return (base, offset) if base.op in (ops.SLOT, ops.ADDRESS) and fits_signed(offset, 24) else None
