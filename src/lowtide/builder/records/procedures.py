"""Lower one function's recorded instructions to a procedure of Cmm, in the high-level style.

Cmm's passes and the graph's cost far more for each statement than this walk does, so it makes few. A test of an
object is left out where an earlier one dominates it, and a comparison is written where it is used.
"""

from collections.abc import Callable
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.arithmetic import float_constant
from lowtide.builder.instructions import Address, Call, Constant, Instruction, Opcode, Operand, Slot
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.escapes import unescaped_records
from lowtide.builder.records.heap_checks import place_heap_checks
from lowtide.builder.records.stubs import Stubs
from lowtide.builder.records.types import ELEMENTS_START, LENGTH_OFFSET, Array
from lowtide.builder.records.unit import CMM_TYPES
from lowtide.builder.types import f32, f64, is_signed
from lowtide.builder.unit import BasicBlock, Body
from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.expressions import WORD, Expression, Load, Local, Region, compare, literal, offset, operate
from lowtide.frontends.cmm.operations import OPERATORS
from lowtide.frontends.cmm.registers import (
    BASE,
    HANDLES_OFFSET,
    HP,
    INTERRUPTION_OFFSET,
    argument_registers,
)
from lowtide.ir import types as ir

_CATCH_FRAME: Final = (e.Address("stg_catch_frame_info"), e.Address("lowtide_catch_thrown_closure", 2))
_CHOOSES_FIRST_IF: Final = {op.SMIN: "lt", op.SMAX: "gt", op.UMIN: "ltu", op.UMAX: "gtu"}
_NOT_NONE: Final = ""  # as a fact about an object; any other fact is the info table that it has unless it is None


def static_value(operand: Operand) -> e.Literal | e.Address:
    if isinstance(operand, Address):
        return e.Address(operand.name)
    assert isinstance(operand, Constant)
    return literal(operand.bits, e.plain(CMM_TYPES[operand.type]))


def is_supported(opcode: Opcode) -> bool:
    """Whether this walk can lower an opcode."""
    return bool(opcode.cmm or opcode.maths) or opcode in _METHODS


def lower_body(body: Body, stubs: Stubs) -> p.Procedure:
    return _BodyLowering(body, stubs).run()


class _BodyLowering:
    def __init__(self, body: Body, stubs: Stubs) -> None:
        self._body = body
        self._stubs = stubs
        self._procedure = p.Procedure(body.name, has_early_loads=False)
        self._b = Builder(self._procedure)
        self._blocks = {block: p.Block() for block in body.blocks}
        self._block = body.entry  # the one in hand
        self._values: dict[Operand, Expression] = {}  # none changes once it has been computed
        self._variables: dict[Slot, Local] = {}
        self._facts: dict[tuple[Operand, str], BasicBlock] = {}  # each holds in the blocks that one dominates
        self._lengths: dict[Operand, tuple[BasicBlock, Expression]] = {}
        self._jumps: dict[tuple[str, int], tuple[list[Local], p.Block]] = {}
        self._exits: dict[tuple[str, ...], p.Block] = {}
        self._thrown = self._procedure.new_local(WORD, "thrown")
        self._unallocated = unescaped_records(body)
        self._reserved_at_entry, self._heap_checks = place_heap_checks(body, self._unallocated)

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
        return [] if instruction.type is ir.VOID else [self._new_local(instruction)]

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
        if isinstance(condition, Instruction) and condition.opcode is heap.IS_RECORD:
            pointer, info = self._operands(condition)
            if not self._knows(condition.operands[0], _NOT_NONE):
                self._b.leave_if(compare("eq", pointer, 0), if_false)
            self._b.branch(compare("eq", Load(WORD, pointer, Region.FIELDS), info), if_true, if_false)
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
        self._learn_record(instruction, instruction.operands[0], self._block)
        if instruction in self._unallocated:
            return
        if instruction in self._heap_checks:
            collect = p.Block()
            b.reserve_heap(self._heap_checks[instruction], collect)
            collect.end = p.Call(p.Jump(e.Address("stg_gc_noregs"), []), [], b.block, is_to_collector=True)
        info, size, *fields = self._operands(instruction)
        record = self._define(instruction, offset(HP, e.WORD_SIZE))
        b.assign(HP, offset(HP, size))
        b.store(record, info, Region.FIELDS)
        for start, value in zip(fields[::2], fields[1::2], strict=True):
            b.store(offset(record, start), value, Region.ELEMENTS)

    def _load_member(self, instruction: Instruction) -> None:
        if (fields := self._unallocated.get(instruction.operands[0])) is not None:
            self._values[instruction] = self._value(fields[instruction.immediate(1)])
            return
        (whole, start, index), type_ = self._operands(instruction), CMM_TYPES[instruction.type]
        self._define(instruction, Load(type_, e.index(offset(whole, start), index, type_.size), Region.ELEMENTS))

    def _store_member(self, instruction: Instruction) -> None:
        whole, start, index, value = self._operands(instruction)
        address = e.index(offset(whole, start), index, value.type.size)
        if instruction.operands[-1].type is heap.OBJECT:
            self._b.call_c(e.Address("lowtide_write"), [BASE, address, value])
        else:
            self._b.store(address, value, Region.ELEMENTS)

    def _length(self, instruction: Instruction) -> None:
        array, shift = instruction.operands[0], instruction.immediate(1)
        if array in self._lengths and self._body.dominates(self._lengths[array][0], self._block):
            self._values[instruction] = self._lengths[array][1]
            return
        count = Load(WORD, offset(self._value(array), LENGTH_OFFSET), Region.FIELDS)
        self._lengths[array] = self._block, self._define(instruction, operate("shrl", count, shift) if shift else count)

    def _load_root(self, instruction: Instruction) -> None:
        [root] = self._operands(instruction)
        handles = Load(WORD, offset(BASE, HANDLES_OFFSET))
        self._define(instruction, Load(e.POINTER, e.index(handles, Load(WORD, root))))

    # Checks.

    def _knows(self, pointer: Operand, fact: str) -> bool:
        since = self._facts.get((pointer, fact))
        return since is not None and self._body.dominates(since, self._block)

    def _learn_record(self, pointer: Operand, info: Operand, since: BasicBlock) -> None:
        assert isinstance(info, Address)
        self._facts[pointer, _NOT_NONE] = self._facts[pointer, info.name] = since

    def _exit(self, procedure: str, *arguments: Expression) -> p.Block:
        """A block that leaves for a procedure of the runtime's. A jump is much code, so all such blocks share one."""
        if (procedure, len(arguments)) not in self._jumps:
            passed = [self._procedure.new_local(argument.type) for argument in arguments]
            self._jumps[procedure, len(arguments)] = passed, p.Block(end=p.Jump(e.Address(procedure), list(passed)))
        key = (procedure, *map(repr, arguments))
        if key not in self._exits:
            passed, jump = self._jumps[procedure, len(arguments)]
            self._exits[key] = p.Block(list(map(p.Assign, passed, arguments)), p.Goto(jump))
        return self._exits[key]

    def _check(self, instruction: Instruction) -> None:
        condition, *report = instruction.operands
        failed, passed = self._exit("lowtide_fail_check", *map(self._value, report)), p.Block()
        self._test(condition, passed, failed, 1 - RARELY)
        self._b.block = passed

    def _check_not_none(self, instruction: Instruction) -> None:
        if not self._knows(instruction.operands[0], _NOT_NONE):
            pointer, message = self._operands(instruction)
            self._b.leave_if(compare("eq", pointer, 0), self._exit("lowtide_fail", message), RARELY)
            self._facts[instruction.operands[0], _NOT_NONE] = self._block

    def _check_record(self, instruction: Instruction) -> None:
        subject, _, table = instruction.operands
        assert isinstance(table, Address)
        if self._knows(subject, table.name):
            return
        pointer, message, info = self._operands(instruction)
        is_other, failed = compare("ne", Load(WORD, pointer, Region.FIELDS), info), self._exit("lowtide_fail", message)
        if self._knows(subject, _NOT_NONE):
            self._b.leave_if(is_other, failed, RARELY)
        else:
            with self._b.when(compare("ne", pointer, 0)):
                self._b.leave_if(is_other, failed, RARELY)
        self._facts[subject, table.name] = self._block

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

    def _call_and_reserve(self, instruction: Instruction, target: Expression, arguments: list[Expression]) -> None:
        call = self._b.call(self._results(instruction), target, arguments)
        if instruction in self._heap_checks:
            stub = self._stubs.resume(tuple(result.type for result in call.results))
            call.heap_check = self._heap_checks[instruction], stub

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
            b.call([threw, self._thrown, *results], guard, [target, *arguments], _CATCH_FRAME)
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
        self._call_c(call, target, passed, ["signed" if is_signed(type_) else "" for type_ in types])
        self._b.leave_if(Load(WORD, offset(BASE, INTERRUPTION_OFFSET)), self._exit("lowtide_interrupted"), RARELY)

    # Terminators.

    def _successors(self) -> list[p.Block]:
        return [self._blocks[block] for block in self._block.successors or ()]

    def _jump(self, instruction: Instruction) -> None:
        self._b.end(p.Goto(self._successors()[0]))

    def _branch(self, instruction: Instruction) -> None:
        [condition], [if_true, if_false] = instruction.operands, self._block.successors or []
        self._test(condition, self._blocks[if_true], self._blocks[if_false], op.probability(condition))
        if isinstance(condition, Instruction) and condition.opcode is heap.IS_RECORD and len(if_true.predecessors) == 1:
            self._learn_record(condition.operands[0], condition.operands[1], if_true)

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
            self._b.jump(e.Address("lowtide_throw"), [value])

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
    heap.LOAD_ROOT: _BodyLowering._load_root,
    heap.IS_RECORD: _BodyLowering._nothing,  # until it is used
    heap.CHECK_NOT_NONE: _BodyLowering._check_not_none,
    heap.CHECK_RECORD: _BodyLowering._check_record,
    heap.CALL_RUNTIME: _BodyLowering._call_runtime,
    heap.THROW: _BodyLowering._throw,
    heap.CAUGHT: _BodyLowering._caught,
}
