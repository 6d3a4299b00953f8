"""Lower one function's recorded instructions to a procedure of Cmm, in the high-level style.

Cmm's passes and the graph's cost far more for each statement than this walk does, so it makes few. A test of an
object is left out where an earlier one dominates it, and a comparison is written where it is used.
"""

from collections.abc import Callable
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.arithmetic import float_constant
from lowtide.builder.failed_checks import OTHER
from lowtide.builder.instructions import Address, Call, Constant, Instruction, Opcode, Operand, Slot
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.heap_checks import place_heap_checks
from lowtide.builder.records.type_tests import KnownTypes, branch_on_type, type_number
from lowtide.builder.records.types import Array
from lowtide.builder.records.unit import CMM_TYPES, ELEMENTS_START, LENGTH_OFFSET, CollectedUnit, Descriptor
from lowtide.builder.types import f32, f64, is_signed
from lowtide.builder.unit import BasicBlock, Body
from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.expressions import WORD, Expression, Load, Local, Region, compare, literal, offset, operate
from lowtide.frontends.cmm.operations import OPERATORS
from lowtide.frontends.cmm.registers import (
    BASE,
    HP,
    INTERRUPTION_OFFSET,
    YOUNG_SIZE_OFFSET,
    YOUNG_START_OFFSET,
    argument_registers,
)
from lowtide.frontends.cmm.stubs import Stubs
from lowtide.frontends.cmm.threads import call_safely
from lowtide.ir import types as ir

STATIC_TABLE: Final = "$statics"  # see Note [Static objects]
_PENDING_FAILURE: Final = 0xC0
_CATCH_FRAME: Final = (e.Address("stg_catch_frame_info"), e.Address("lowtide_catch_any_closure", 2))
_CHOOSES_FIRST_IF: Final = {op.SMIN: "lt", op.SMAX: "gt", op.UMIN: "ltu", op.UMAX: "gtu"}


def static_value(operand: Operand) -> e.Literal | e.Address:
    if isinstance(operand, Address):
        return e.Address(operand.name)
    assert isinstance(operand, Constant)
    return literal(operand.bits, e.plain(CMM_TYPES[operand.type]))


def is_supported(opcode: Opcode) -> bool:
    """Whether this walk can lower an opcode."""
    return bool(opcode.cmm or opcode.maths) or opcode in _METHODS


def lower_body(unit: CollectedUnit, body: Body, stubs: Stubs, has_static_table: bool) -> p.Procedure:
    return _BodyLowering(unit, body, stubs, has_static_table).run()


def _descriptor(instruction: Instruction, position: int) -> Descriptor:
    descriptor = instruction.operands[position]
    assert isinstance(descriptor, Descriptor)
    return descriptor


def _position(call: Instruction) -> str | None:
    return f"{call.position.file}:{call.position.line}" if isinstance(call, Call) and call.position else None


def _is_young(pointer: Expression) -> Expression:
    start, size = (Load(WORD, offset(BASE, at)) for at in (YOUNG_START_OFFSET, YOUNG_SIZE_OFFSET))
    return compare("ltu", operate("sub", pointer, start), size)


class _BodyLowering:
    def __init__(self, unit: CollectedUnit, body: Body, stubs: Stubs, has_static_table: bool) -> None:
        self._unit = unit
        self._body = body
        self._stubs = stubs
        self._has_static_table = has_static_table
        self._procedure = p.Procedure(body.name, has_early_loads=False)
        self._b = Builder(self._procedure)
        self._blocks = {block: p.Block() for block in body.blocks}
        self._block = body.entry  # the one in hand
        self._values: dict[Operand, Expression] = {}  # none changes once it has been computed
        self._variables: dict[Slot, Local] = {}
        self._known = KnownTypes(body)
        self._tuples: dict[Operand, list[Local]] = {}  # the results of each call that has several
        self._pads: dict[BasicBlock, p.Block] = {}  # where the checks of a block in a `try_` fail to
        self._lengths: dict[Operand, tuple[BasicBlock, Expression]] = {}
        self._jumps: dict[tuple[str, int], tuple[list[Local], p.Block]] = {}
        self._exits: dict[tuple[str | int, ...], p.Block] = {}
        self._thrown = self._procedure.new_local(e.POINTER, "thrown")
        self._reserved_at_entry, self._heap_checks = place_heap_checks(unit, body)

    def run(self) -> p.Procedure:
        b, body = self._b, self._body
        self._procedure.parameters = [self._new_local(parameter) for parameter in body.parameters]
        collect, enough = self._collect_at_entry(), p.Block()
        b.end(p.StackCheck(enough, collect), enough)
        if self._reserved_at_entry:
            b.reserve_heap(self._reserved_at_entry, collect)
        self._blocks[body.entry] = b.block
        for block, new in self._blocks.items():
            self._block, b.block = block, new
            for instruction in block.instructions:
                opcode = instruction.opcode
                if opcode.cmm:
                    self._operator(instruction)
                elif opcode.maths:
                    self._maths(instruction)
                else:
                    _METHODS[opcode](self, instruction)
        return self._procedure

    def _collect_at_entry(self) -> p.Block:
        """Make the block that a failed check at the entry goes to, which comes back to that check."""
        parameters = self._procedure.parameters
        types = tuple(parameter.type for parameter in parameters)
        if len(argument_registers([*types, WORD])) <= len(types):  # there may be no room to push arguments
            return self._b.collect_and_retry()
        return p.Block(end=p.Jump(self._stubs.restart(types), [*parameters, e.Address(self._body.name)]))

    # Values.

    def _new_local(self, operand: Operand) -> Local:
        local = self._values[operand] = self._procedure.new_local(CMM_TYPES[operand.type])
        return local

    def _results(self, instruction: Instruction) -> list[Local]:
        if isinstance(instruction.type, ir.StructType):
            self._tuples[instruction] = [self._procedure.new_local(CMM_TYPES[x]) for x in instruction.type.fields]
            return self._tuples[instruction]
        return [] if instruction.type is ir.VOID else [self._new_local(instruction)]

    def _extract(self, instruction: Instruction) -> None:
        self._values[instruction] = self._tuples[instruction.operands[0]][instruction.immediate(1)]

    def _define(self, instruction: Instruction, value: Expression) -> Local:
        local = self._new_local(instruction)
        self._b.assign(local, value)
        return local

    def _value(self, operand: Operand) -> Expression:
        """A constant or a local, which may take some statements to compute."""
        value = self._values.get(operand)
        if value is None and not isinstance(operand, Instruction):
            return static_value(operand)
        if value is None:
            answer, if_true, after = self._procedure.new_local(e.BYTE), p.Block(), p.Block()
            self._b.assign(answer, literal(0, e.BYTE))
            self._test(operand, if_true, after)
            if_true.body, if_true.end = [p.Assign(answer, literal(1, e.BYTE))], p.Goto(after)
            self._b.block = after
            return answer
        return self._b.hold(e.resize(value, e.BYTE)) if isinstance(value, e.Operation) else value

    def _operands(self, instruction: Instruction) -> list[Expression]:
        return list(map(self._value, instruction.operands))

    def _test(self, condition: Operand, if_true: p.Block, if_false: p.Block, probability: float | None = None) -> None:
        if isinstance(condition, Instruction) and condition.opcode is heap.HAS_TYPE:
            self._test_type(condition.operands[0], _descriptor(condition, 1), if_true, if_false, probability)
        else:
            self._b.branch(self._values.get(condition) or static_value(condition), if_true, if_false, probability)

    def _operator(self, instruction: Instruction) -> None:
        name, operands, type_ = instruction.opcode.cmm, self._operands(instruction), CMM_TYPES[instruction.type]
        if OPERATORS[name].compares:
            self._values[instruction] = e.Operation(WORD, name, tuple(operands))
        elif OPERATORS[name].converts:
            self._define(instruction, e.convert(name, operands[0], type_))
        else:
            self._define(instruction, e.Operation(type_, name, tuple(operands)))

    def _maths(self, instruction: Instruction) -> None:
        name = instruction.opcode.maths + ("f" if instruction.type is ir.F32 else "")
        self._call_c(instruction, e.Address(name), self._operands(instruction))

    def _select(self, instruction: Instruction) -> None:
        condition, if_true, if_false = instruction.operands
        chosen, after = self._value(if_true), p.Block()
        result = self._define(instruction, self._value(if_false))
        self._test(condition, p.Block([p.Assign(result, chosen)], p.Goto(after)), after)
        self._b.block = after

    def _hint(self, instruction: Instruction) -> None:
        [condition] = instruction.operands
        self._values[instruction] = self._values.get(condition) or self._value(condition)

    def _extreme(self, instruction: Instruction) -> None:
        x, y = self._operands(instruction)
        result = self._define(instruction, y)
        with self._b.when(compare(_CHOOSES_FIRST_IF[instruction.opcode], x, y)):
            self._b.assign(result, x)

    def _float_to_unsigned(self, instruction: Instruction) -> None:
        """Cmm converts only to signed integers, which miss the upper half of a word's range."""
        [x], type_ = self._operands(instruction), CMM_TYPES[instruction.type]
        result = self._define(instruction, e.convert("f2i", x, type_))
        if type_ is WORD:
            half = static_value(float_constant(f32 if x.type is e.FLOAT else f64, 2.0**63))
            with self._b.when(compare("fge", x, half)):
                self._b.assign(result, operate("xor", e.convert("f2i", operate("fsub", x, half), WORD), 1 << 63))

    # Plain memory, and local variables.

    def _variable(self, slot: Slot) -> Local:
        if slot not in self._variables:
            self._variables[slot] = self._procedure.new_local(CMM_TYPES[slot.contents])
        return self._variables[slot]

    def _load(self, instruction: Instruction) -> None:
        [address] = instruction.operands
        if isinstance(address, Slot):
            self._define(instruction, self._variable(address))
        else:
            self._define(instruction, Load(CMM_TYPES[instruction.type], self._value(address)))

    def _store(self, instruction: Instruction) -> None:
        address, value = instruction.operands
        if isinstance(address, Slot):
            self._b.assign(self._variable(address), self._value(value))
        else:
            self._b.store(self._value(address), self._value(value))

    def _move(self, instruction: Instruction) -> None:
        self._b.primitive("memmove", self._operands(instruction))

    # Objects.

    def _new(self, instruction: Instruction) -> None:
        b = self._b
        descriptor = _descriptor(instruction, 0)
        self._known.learn(instruction, descriptor, self._block)
        if instruction in self._heap_checks:
            collect = p.Block()
            b.reserve_heap(self._heap_checks[instruction], collect)
            collect.end = p.Call(p.Jump(e.Address("stg_gc_noregs"), []), [], b.block, is_to_collector=True)
        info, size, *fields = self._operands(instruction)
        record = self._define(instruction, offset(HP, e.WORD_SIZE))
        b.assign(HP, offset(HP, size))
        b.store(record, info, Region.FIELDS)
        for start, value in zip(fields[::2], fields[1::2], strict=True):
            is_length = descriptor.has_tail and start == literal(LENGTH_OFFSET)
            b.store(offset(record, start), value, Region.FIELDS if is_length else Region.ELEMENTS)

    def _to_immediate(self, instruction: Instruction) -> None:
        self._known.learn(instruction, _descriptor(instruction, 0), self._block)
        self._define(instruction, self._value(instruction.operands[1]))

    def _to_word(self, instruction: Instruction) -> None:
        self._values[instruction] = self._value(instruction.operands[0])  # a copy might need a second slot

    def _load_member(self, instruction: Instruction) -> None:
        (whole, start, index), type_ = self._operands(instruction), CMM_TYPES[instruction.type]
        self._define(instruction, Load(type_, e.index(offset(whole, start), index, type_.size), Region.ELEMENTS))

    def _store_member(self, instruction: Instruction) -> None:
        whole, start, index, value = self._operands(instruction)
        address = e.index(offset(whole, start), index, value.type.size)
        stored = instruction.operands[-1]
        if stored.type is heap.OBJECT and not isinstance(stored, (Constant, Address)):
            if not (isinstance(stored, Instruction) and stored.opcode is heap.TO_IMMEDIATE):
                self._write_barrier(whole, address, value)
        self._b.store(address, value, Region.ELEMENTS)

    def _write_barrier(self, whole: Expression, address: Expression, value: Expression) -> None:
        """Tell the collector if an old object is about to point at a young one. See Note [Static objects]."""
        b, done = self._b, p.Block()
        b.leave_if(_is_young(whole), done)
        if self._has_static_table:
            with b.when(compare("eq", Load(WORD, e.Address(STATIC_TABLE, -e.WORD_SIZE)), 0), RARELY):
                b.call_c(e.Address("lowtide_hold_statics"), [BASE, e.Address(STATIC_TABLE)])
        with b.when(_is_young(value), 0.1):
            b.call_c(e.Address("lowtide_write"), [BASE, address, value])
        b.enter(done)

    def _length(self, instruction: Instruction) -> None:
        array, shift = instruction.operands[0], instruction.immediate(1)
        if array in self._lengths and self._body.dominates(self._lengths[array][0], self._block):
            self._values[instruction] = self._lengths[array][1]
            return
        count = Load(WORD, offset(self._value(array), LENGTH_OFFSET), Region.FIELDS)
        self._lengths[array] = self._block, self._define(instruction, operate("shrl", count, shift) if shift else count)

    # Types.

    def _test_type(
        self, subject: Operand, descriptor: Descriptor, if_so: p.Block, if_not: p.Block, probability: float | None
    ) -> None:
        b, number = self._b, self._known.number_unless_none(subject, self._block)
        if number is None:
            branch_on_type(b, self._value(subject), descriptor, if_so, if_not, probability)
        elif number != descriptor.number:
            b.end(p.Goto(if_not))
        elif self._known.is_not_none(subject, self._block):
            b.end(p.Goto(if_so))
        else:
            b.branch(compare("ne", self._value(subject), 0), if_so, if_not, probability)

    def _type_number(self, instruction: Instruction) -> None:
        self._values[instruction] = type_number(self._b, self._value(instruction.operands[0]))

    def _assume_type(self, instruction: Instruction) -> None:
        self._known.learn(instruction.operands[0], _descriptor(instruction, 1), self._block)

    # Checks.

    def _failure(self, *report: Expression) -> p.Block:
        """The block that a failed check goes to. It takes a message, or else a kind, a format and its numbers."""
        if self._block not in self._pads:
            return self._exit("lowtide_fail" if len(report) == 1 else "lowtide_fail_check", *report)
        arguments = [literal(OTHER, e.HALF_WORD), *report] if len(report) == 1 else report
        (kind, format_, *numbers), pad = arguments, self._pads[self._block]
        if numbers:
            return p.Block(end=p.Call(p.Jump(e.Address("lowtide_new_failure"), list(arguments)), [self._thrown], pad))
        assert isinstance(kind, e.Literal)
        pending = operate("or", format_, (_PENDING_FAILURE | kind.value) << 56)  # see Note [Pending failures]
        return p.Block([p.Assign(self._thrown, pending)], p.Goto(pad))

    def _exit(self, procedure: str, *arguments: Expression) -> p.Block:
        """A block that leaves for a procedure of the runtime's. A jump is much code, so all such blocks share one."""
        if (procedure, len(arguments)) not in self._jumps:
            passed = [self._procedure.new_local(argument.type) for argument in arguments]
            self._jumps[procedure, len(arguments)] = passed, p.Block(end=p.Jump(e.Address(procedure), list(passed)))
        key = (procedure, *[x.number if isinstance(x, Local) else repr(x) for x in arguments])
        if key not in self._exits:
            passed, jump = self._jumps[procedure, len(arguments)]
            self._exits[key] = p.Block(list(map(p.Assign, passed, arguments)), p.Goto(jump))
        return self._exits[key]

    def _check(self, instruction: Instruction) -> None:
        condition, *report = instruction.operands
        failed, passed = self._failure(*map(self._value, report)), p.Block()
        self._test(condition, passed, failed, 1 - RARELY)
        self._b.block = passed

    def _check_not_none(self, instruction: Instruction) -> None:
        self._require_not_none(*instruction.operands)

    def _require_not_none(self, subject: Operand, message: Operand) -> None:
        if not self._known.is_not_none(subject, self._block):
            self._b.leave_if(compare("eq", self._value(subject), 0), self._failure(self._value(message)), RARELY)
            self._known.learn_not_none(subject, self._block)

    def _check_type(self, instruction: Instruction) -> None:
        (subject, _, if_other, *if_none), descriptor = instruction.operands, _descriptor(instruction, 1)
        if self._known.number_unless_none(subject, self._block) == descriptor.number:
            for message in if_none:
                self._require_not_none(subject, message)
            return
        passed, failed = p.Block(), self._failure(self._value(if_other))
        may_be_none = not self._known.is_not_none(subject, self._block)
        if may_be_none and if_none and self._block not in self._pads:
            failed = self._exit("lowtide_fail_either", *map(self._value, (subject, if_other, *if_none)))
        elif may_be_none:
            is_none = compare("eq", self._value(subject), 0)
            failed = p.Block(end=p.Branch(is_none, self._failure(self._value(*if_none)) if if_none else passed, failed))
        self._test_type(subject, descriptor, passed, failed, 1 - RARELY)
        self._b.block = passed
        self._known.learn_unless_none(subject, descriptor, self._block)
        if if_none:
            self._known.learn_not_none(subject, self._block)

    # Calls.

    def _call_c(
        self, instruction: Instruction, target: Expression, arguments: list[Expression], hints: list[str] | None = None
    ) -> None:
        result = None if instruction.type is ir.VOID else self._new_local(instruction)
        self._b.emit(p.ForeignCall(result, target, arguments, hints or [""] * len(arguments)))

    def _call_library(self, instruction: Instruction) -> None:
        target, *arguments = self._operands(instruction)
        self._call_c(instruction, target, arguments)

    def _call_runtime(self, instruction: Instruction) -> None:
        target, *arguments = self._operands(instruction)
        self._call_and_reserve(instruction, target, arguments)

    def _call_collector(self, instruction: Instruction) -> None:
        target, *arguments = self._operands(instruction)
        self._call_c(instruction, target, [BASE, *arguments])

    def _call_and_reserve(self, instruction: Instruction, target: Expression, arguments: list[Expression]) -> None:
        self._reserve_after(instruction, self._b.call(self._results(instruction), target, arguments))

    def _reserve_after(self, instruction: Instruction, call: p.Call) -> None:
        call.position = _position(instruction)
        if instruction in self._heap_checks:
            self._b.reserve_heap(self._heap_checks[instruction], self._stubs.retry(call))

    def _call(self, call: Instruction) -> None:
        assert isinstance(call, Call)
        b, (target, *arguments) = self._b, self._operands(call)
        if call.signature.convention == "c":
            self._call_foreign(call, target, arguments)
        elif call.opcode is op.TAIL_CALL:
            b.jump(target, arguments)
        elif call.opcode is op.CALL:
            self._call_and_reserve(call, target, arguments)
        else:
            threw, results = self._procedure.new_local(WORD), self._results(call)
            guard = self._stubs.guard(
                tuple(CMM_TYPES[x.type] for x in call.operands[1:]), tuple(x.type for x in results)
            )
            b.call([threw, self._thrown, *results], guard, [target, *arguments], _CATCH_FRAME).position = _position(
                call
            )
            b.leave_if(threw, self._successors()[1])
        if call.opcode is op.INVOKE:
            self._jump(call)

    def _call_foreign(self, call: Call, target: Expression, arguments: list[Expression]) -> None:
        """C is given the address of an array's elements, or null. It may call Python, which may stop the run."""
        types = call.signature.parameters
        passed = [
            operate("add", x, operate("mul", compare("ne", x, 0), ELEMENTS_START)) if isinstance(type_, Array) else x
            for x, type_ in zip(arguments, types, strict=True)
        ]
        hints = ["signed" if is_signed(type_) else "" for type_ in types]
        if self._unit.may_collect(call):
            result = None if call.type is ir.VOID else self._new_local(call)
            self._reserve_after(call, call_safely(self._b, p.ForeignCall(result, target, passed, hints)))
        else:
            self._call_c(call, target, passed, hints)
        self._b.leave_if(Load(WORD, offset(BASE, INTERRUPTION_OFFSET)), self._exit("lowtide_interrupted"), RARELY)

    # Terminators.

    def _successors(self) -> list[p.Block]:
        return [self._blocks[block] for block in self._block.successors or ()]

    def _jump(self, instruction: Instruction) -> None:
        self._b.end(p.Goto(self._successors()[0]))

    def _branch(self, instruction: Instruction) -> None:
        [condition], [if_true, if_false] = instruction.operands, self._block.successors or []
        self._test(condition, self._blocks[if_true], self._blocks[if_false], op.probability(condition))
        if isinstance(condition, Instruction) and condition.opcode is heap.HAS_TYPE and len(if_true.predecessors) == 1:
            self._known.learn(condition.operands[0], _descriptor(condition, 1), if_true)

    def _guard(self, instruction: Instruction) -> None:
        guarded, *pads = self._block.successors or []
        if pads:
            self._pads[guarded] = self._blocks[pads[0]]
        self._jump(instruction)

    def _switch(self, instruction: Instruction) -> None:
        default, *targets = self._successors()
        cases = {instruction.immediate(index): target for index, target in enumerate(targets, 1)}
        self._b.end(p.Switch(self._value(instruction.operands[0]), cases, default))

    def _return(self, instruction: Instruction) -> None:
        self._b.return_(self._operands(instruction))

    def _throw(self, instruction: Instruction) -> None:
        [value] = self._operands(instruction)
        if self._block.successors:
            self._b.assign(self._thrown, value)
            self._jump(instruction)
        else:
            self._b.jump(e.Address("lowtide_raise"), [value])

    def _caught(self, instruction: Instruction) -> None:
        self._define(instruction, self._thrown)

    def _nothing(self, instruction: Instruction) -> None:
        pass


_METHODS: Final[dict[Opcode, Callable[[_BodyLowering, Instruction], None]]] = {
    **dict.fromkeys(_CHOOSES_FIRST_IF, _BodyLowering._extreme),
    **dict.fromkeys([op.CALL, op.INVOKE, op.TAIL_CALL], _BodyLowering._call),
    **dict.fromkeys(op.HINTS, _BodyLowering._hint),
    op.FPTOUI: _BodyLowering._float_to_unsigned,
    op.SELECT: _BodyLowering._select,
    op.EXTRACT: _BodyLowering._extract,
    op.LOAD: _BodyLowering._load,
    op.STORE: _BodyLowering._store,
    op.MOVE: _BodyLowering._move,
    op.CHECK: _BodyLowering._check,
    op.CALL_LIBRARY: _BodyLowering._call_library,
    op.JUMP: _BodyLowering._jump,
    op.BRANCH: _BodyLowering._branch,
    op.SWITCH: _BodyLowering._switch,
    op.RETURN: _BodyLowering._return,
    op.UNREACHABLE: _BodyLowering._nothing,  # which is how a block of Cmm ends by default
    heap.NEW: _BodyLowering._new,
    heap.LOAD_MEMBER: _BodyLowering._load_member,
    heap.STORE_MEMBER: _BodyLowering._store_member,
    op.LENGTH: _BodyLowering._length,
    heap.LOAD_WEAK: _BodyLowering._load_member,
    heap.TO_IMMEDIATE: _BodyLowering._to_immediate,
    heap.TO_WORD: _BodyLowering._to_word,
    heap.HAS_TYPE: _BodyLowering._nothing,  # until it is used
    heap.TYPE_NUMBER: _BodyLowering._type_number,
    heap.ASSUME_TYPE: _BodyLowering._assume_type,
    heap.CHECK_NOT_NONE: _BodyLowering._check_not_none,
    heap.CHECK_TYPE: _BodyLowering._check_type,
    heap.CALL_COLLECTOR: _BodyLowering._call_collector,
    heap.GUARD: _BodyLowering._guard,
    heap.CALL_RUNTIME: _BodyLowering._call_runtime,
    heap.THROW: _BodyLowering._throw,
    heap.CAUGHT: _BodyLowering._caught,
}
