"""Copy a loop's body with its edge tests answered, and join the copy to the function.

See Note [The interior of a loop]. What is copied is all that the body's first block dominates, so no value of the copy
is used outside it.
"""

from functools import reduce
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import EXTENT, LEAF
from lowtide.builder.instructions import Aggregate, Constant, Instruction, Opcode, Operand, Slot, used_in, word
from lowtide.builder.splitting.edges import SMALL, Edges
from lowtide.builder.sums import CountedLoop, Sum, Term
from lowtide.builder.unit import BasicBlock, Body
from lowtide.ir.types import I1, I64, VOID

_LARGEST: Final = 1000  # instructions in a loop
_ARITHMETIC: Final = (op.ADD, op.SUB, op.MUL, op.AND, op.OR, op.XOR, op.SHL, op.ASHR, op.SMIN, op.SMAX)
_PURE: Final = frozenset([*op.INTEGER_COMPARISONS, *_ARITHMETIC, op.SEXT, op.ZEXT, op.SELECT, op.LENGTH, EXTENT, LEAF])
_REMOVABLE: Final = _PURE | {op.SREM, op.UREM, op.UDIV, op.LOAD, op.LIKELY, op.UNLIKELY}
_UNCOPIED: Final = frozenset([op.INVOKE, op.LANDING_PAD, op.SUSPEND, op.FRAME, op.ALLOCATE, op.PARALLEL])
_TRUTHS: Final = Constant(I1, 0), Constant(I1, 1)


def split(body: Body, loops: dict[Operand, CountedLoop], tested: set[Operand]) -> None:
    """Give an interior to each loop that has edges, unless one inside it has."""
    users: dict[Operand, set[BasicBlock]] = {index: set() for index in tested}
    for block in body.blocks:
        for operand in used_in(x for instruction in block.instructions for x in instruction.operands):
            if operand in users:
                users[operand].add(block)
    chosen, taken = [], set[BasicBlock]()
    for header in reversed(body.blocks):
        index = header.instructions[0]
        loop = loops.get(index)
        if index in tested and loop is not None and loop.step == 1 and loop.is_signed and index.type is I64:
            region = _dominated(body, loop.inside)
            if region and taken.isdisjoint(region) and users[index] <= {header, *region}:
                if (interior := _Interior(body, loops, header, region)).pays():
                    chosen.append(interior)
                    taken.update(region)
    for interior in chosen:
        interior.join()
    if chosen:
        body.order_blocks()


def _dominated(body: Body, start: BasicBlock) -> list[BasicBlock]:
    """The blocks that one dominates, in order. The list is empty if they are too large, or cannot be copied."""
    found, size = {start: None}, 0
    for block in (pending := [start]):
        size += len(block.instructions)
        if size > _LARGEST or any(each.opcode in _UNCOPIED for each in block.instructions):
            return []
        for successor in block.successors or ():
            if successor not in found and body.dominates(start, successor):
                found[successor] = None
                pending.append(successor)
    return sorted(found, key=lambda block: block.number)


class _Interior:
    """The copy of one loop, which changes nothing until it is joined."""

    def __init__(
        self, body: Body, loops: dict[Operand, CountedLoop], header: BasicBlock, region: list[BasicBlock]
    ) -> None:
        self._body = body
        self._loops = loops
        self._header = header
        self._latches = [block for block in header.predecessors if block in region]
        old = header.instructions[0]
        self._index = old.with_operands(old.operands)
        self._edges = Edges(body, loops, loops[old], self._index)
        self._values: dict[Operand, Operand] = {old: self._index}
        self._ahead: list[Instruction] = []
        self._inner: list[Term | None] = []  # the index of each inner loop that has one
        self._copies = {block: self._new_block() for block in (header, *region)}
        self._entries: dict[BasicBlock, list[BasicBlock]] = {region[0]: []}  # the edges into each that are still taken
        self._sure = {region[0]}  # the blocks that no test of the data can skip
        self._stored: dict[BasicBlock, dict[Operand, Operand]] = {}  # what variables hold at the end of each
        self._checked = {x.operands[0] for block in region for x in block.instructions if x.opcode is op.CHECK}
        for block in region if not self._edges.is_short(self._edges.index) else ():
            if block in self._entries:
                self._copy_block(block)

    def pays(self) -> bool:
        """Whether the loop has an edge, and each loop inside it is a window. One that is long has its own interior."""
        edges = self._edges
        is_window = [index is not None and (index in edges.windows or edges.is_short(index)) for index in self._inner]
        return edges.has_edge and all(is_window) and len(self._latches) == 1 and self._latches[0] in self._entries

    def _new_block(self) -> BasicBlock:
        block = BasicBlock(self._body, None)
        block.serial = self._header.serial  # by which a parallel loop knows its own
        return block

    # The copy.

    def _value(self, operand: Operand) -> Operand:
        if not isinstance(operand, Aggregate):
            return self._values.get(operand, operand)
        whole = Aggregate(operand.type, list(map(self._value, operand.members)))
        self._edges.varying.add(whole)
        return whole

    def _copy_block(self, block: BasicBlock) -> None:
        entries, copy = self._entries[block], self._copies[block]
        is_header = any(each.number >= block.number for each in block.predecessors)
        stored = self._stored[block] = dict(self._stored[entries[0]]) if len(entries) == 1 and not is_header else {}
        if all(self._body.dominates(block, latch) for latch in self._latches):
            self._sure.add(block)
        is_counted = block.instructions[0] in self._loops
        if is_header and not is_counted:
            self._inner.append(None)
        for old in block.instructions:
            new = old.with_operands(tuple(map(self._value, old.operands)))
            value = self._values[old] = new if is_counted else self._simplified(old, new, block, stored)
            if value is new:
                self._record(old, new, block)
        end, successors = copy.instructions[-1], block.successors or []
        if end.opcode is op.BRANCH and isinstance(condition := end.operands[0], Constant):
            copy.instructions[-1] = Instruction(op.JUMP, VOID, (), end.position)
            successors = [successors[not condition.bits]]
        copy.successors = [self._copies.get(successor, successor) for successor in successors]
        for successor in successors:
            self._entries.setdefault(successor, []).append(block)
        if block in self._sure and (is_counted or len(successors) == 1):
            self._sure.update(successors)

    def _record(self, old: Instruction, new: Instruction, block: BasicBlock) -> None:
        edges = self._edges
        is_safe_division = new.opcode is op.UDIV and isinstance(y := new.operands[1], Constant) and y.bits > 0
        if (new.opcode in _PURE or is_safe_division) and edges.varying.isdisjoint(new.operands):
            self._ahead.append(new)
            return
        edges.varying.add(new)
        self._copies[block].instructions.append(new)
        if (loop := self._loops.get(old)) is not None:
            first, last = self._value(loop.first), self._value(loop.last)
            self._inner.append(edges.add_inner(new, first, last, loop.step, loop.inside) if loop.is_signed else None)
        elif old in self._body.ranges:
            least, most = self._body.ranges[old]
            edges.add_inner(new, word(least), word(most + 1), 1, block)

    def _simplified(
        self, old: Instruction, new: Instruction, block: BasicBlock, stored: dict[Operand, Operand]
    ) -> Operand:
        """What an instruction gives in the interior. If that is another value, the instruction is not needed."""
        opcode, operands = new.opcode, new.operands
        if old in self._body.remainders:
            x, y = map(self._value, self._body.remainders[old])
            return self._remainder(x, y, new, block)
        if opcode in op.INTEGER_COMPARISONS:
            answer = self._answer(opcode, operands[0], operands[1], block, is_check=old in self._checked)
            return new if answer is None else _TRUTHS[answer]
        if opcode is op.SMIN or opcode is op.SMAX:
            answer = self._answer(op.SLT, operands[0], operands[1], block)
            return new if answer is None else operands[answer != (opcode is op.SMIN)]
        if opcode is op.LOAD and operands[0] in stored and stored[operands[0]].type is new.type:
            return stored[operands[0]]
        if opcode is op.STORE and isinstance(operands[0], Slot):
            stored[operands[0]] = operands[1]
        elif opcode not in _REMOVABLE and opcode not in (op.CHECK, op.JUMP, op.BRANCH, op.OFFSET):
            stored.clear()
        return _folded(new)

    def _remainder(self, x: Operand, y: Operand, new: Instruction, block: BasicBlock) -> Operand:
        """`x % y` is `x`. If `y` has been added to it, as in `(i - 1 + n) % n`, it is `x - y`."""
        edges = self._edges
        dividend, divisor = edges.sum_of(x), edges.sum_of(y)
        for times in 0, 1:
            if dividend is not None and divisor is not None:
                rest = dividend.plus(divisor, -times)
                inside = [rest, divisor.plus(rest, -1).shifted(-1)]
                if all(map(edges.is_usual, inside)) and edges.require(inside, [dividend, divisor], block):
                    return self._difference(x, y, new, block) if times else x
        return new

    def _difference(self, x: Operand, y: Operand, model: Instruction, block: BasicBlock) -> Operand:
        difference = Instruction(op.SUB, I64, (x, y), model.position)
        self._record(difference, difference, block)
        return difference

    def _answer(self, opcode: Opcode, x: Operand, y: Operand, block: BasicBlock, is_check: bool = False) -> bool | None:
        """What a comparison gives in the interior, if it can be made to give one answer."""
        edges = self._edges
        left, right = edges.sum_of(x), edges.sum_of(y)
        if left is None or right is None:
            return None
        for answer, conditions in _ways(opcode, left, right):
            is_window = opcode in (op.EQ, op.NE) and edges.has_window(conditions[0])
            is_expected = is_check and answer and block in self._sure and opcode is not op.NE
            is_usual = not is_check and not is_window
            if all(is_expected or edges.is_known(c, block) or (is_usual and edges.is_usual(c)) for c in conditions):
                if edges.require(conditions, [left, right], block, is_check):
                    return answer
        return None

    def _drop_unused(self) -> None:
        used: set[Operand] = set()
        for block in reversed(self._copies.values()):
            kept = []
            for instruction in reversed(block.instructions):
                if instruction in used or instruction.opcode not in _REMOVABLE:
                    kept.append(instruction)
                    used.update(used_in(instruction.operands))
            block.instructions = kept[::-1]

    # Joining.

    def join(self) -> None:
        body, header, fast = self._body, self._header, self._copies[self._header]
        self._drop_unused()
        index, test, branch = header.instructions
        limit, (turn, done), stop = test.operands[1], header.successors or [], Slot(I64)
        ahead, again, between, leaving = (self._new_block() for _ in range(4))
        for block in header.predecessors:
            if block not in self._latches:
                block.successors = [ahead if each is header else each for each in block.successors or ()]
        body.block, body.position, ahead.instructions = ahead, branch.position, self._ahead
        first, last, exists = self._bounds(body.add(op.LOAD, I64, index.operands[0]), limit)
        body.do(op.STORE, stop, body.add(op.SELECT, I64, exists, first, limit))
        body.jump(again, again)
        present = body.add(op.LOAD, I64, stop)
        body.jump(header, header)
        header.instructions = [index]
        body.branch(body.add(op.SLT, I1, index, present), turn, between, between)
        body.branch(body.add(op.EQ, I1, present, limit), done, fast, fast)
        body.append(self._index)
        body.branch(body.add(op.SLT, I1, self._index, last), self._copies[turn], leaving, leaving)
        body.do(op.STORE, stop, limit)
        body.do(op.ROLLED_JUMP)
        body.end([again], again)
        if self._edges.is_narrow:
            self._latches[0].instructions[-1] = Instruction(op.ROLLED_JUMP, VOID, (), branch.position)

    def _bounds(self, start: Operand, limit: Operand) -> tuple[Operand, Operand, Operand]:
        """The interior's first index, the one after its last, and whether it has any."""
        add, edges = self._body.add, self._edges
        first, last, tests = add(op.SMAX, I64, start, word(-SMALL)), add(op.SMIN, I64, limit, word(SMALL)), []
        for condition in edges.conditions.values():
            rest, slope = condition.substituted(edges.index, Sum(0)), condition.terms.get(edges.index, 0)
            if slope > 0:
                first = add(op.SMAX, I64, first, self._expand(Sum(0).plus(rest, -1)))
            elif slope < 0:
                last = add(op.SMIN, I64, last, self._expand(rest.shifted(1)))
            else:
                tests.append(add(op.SLE, I1, word(0), self._expand(rest)))
        if shifted := [add(op.ADD, I64, edges.operands[term], word(SMALL)) for term in edges.small]:
            tests.append(add(op.ULT, I1, reduce(lambda x, y: add(op.OR, I64, x, y), shifted), word(2 * SMALL)))
        return first, last, reduce(lambda x, y: add(op.AND, I1, x, y), tests, add(op.SLT, I1, first, last))

    def _expand(self, total: Sum) -> Operand:
        value: Operand = word(total.constant)
        for term, times in total.terms.items():
            product = self._body.add(op.MUL, I64, self._edges.operands[term], word(times))
            value = self._body.add(op.ADD, I64, product, value)
        return value


def _ways(opcode: Opcode, x: Sum, y: Sum) -> list[tuple[bool, list[Sum]]]:
    """Each answer that a comparison may be given, with conditions that are enough for it."""
    less, at_most = y.plus(x, -1).shifted(-1), y.plus(x, -1)
    greater, at_least = x.plus(y, -1).shifted(-1), x.plus(y, -1)
    if opcode is op.EQ or opcode is op.NE:
        return [(opcode is op.NE, [less]), (opcode is op.NE, [greater])]
    holds, fails = (less, at_least) if opcode in (op.SLT, op.ULT) else (at_most, greater)
    if opcode is op.ULT or opcode is op.ULE:
        return [(True, [x, holds]), (False, [y, fails])]
    return [(True, [holds]), (False, [fails])]


def _folded(instruction: Instruction) -> Operand:
    """Simplify what takes a condition that has been answered."""
    opcode, operands = instruction.opcode, instruction.operands
    if operands and isinstance(condition := operands[0], Constant) and condition.type is I1:
        if opcode is op.SELECT:
            return operands[2 - condition.bits]
        if opcode in op.HINTS or (opcode is op.CHECK and condition.bits):
            return condition
    if instruction.type is I1 and opcode in (op.AND, op.OR, op.XOR):
        for known, other in operands, operands[::-1]:
            if isinstance(known, Constant) and opcode is not op.XOR:
                return other if known.bits == (opcode is op.AND) else known
            if isinstance(known, Constant) and isinstance(other, Constant):
                return _TRUTHS[known.bits ^ other.bits]
    return instruction
