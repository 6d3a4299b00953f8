"""Decide which of a loop's tests are for an edge, and collect the conditions for the answers that they are given.

See Note [The interior of a loop]. A condition is a sum that must not be negative. Values wrap and sums do not, so every
term that a test rests on is also required to be small.
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import EXTENT
from lowtide.builder.instructions import Constant, Instruction, Operand
from lowtide.builder.sums import CountedLoop, Sum, Term
from lowtide.builder.unit import BasicBlock, Body
from lowtide.ir.arithmetic import signed
from lowtide.ir.types import I64

SMALL: Final = 1 << 40
WIDEST_EDGE: Final = 16  # trips; a loop of no more than this is a window on the loops around it
_DEEPEST: Final = 8  # of an expression from outside the loop
_MOST_TERMS: Final = 6


class Edges:
    """What is known of one loop's interior. Its operands are those of the copy, or are from outside the loop."""

    def __init__(self, body: Body, loops: dict[Operand, CountedLoop], loop: CountedLoop, index: Operand) -> None:
        self._body = body
        self._loops = loops
        self._sums: dict[Operand, Sum | None] = {}
        self._lengths: dict[object, Term] = {}  # by the array, with the axis if it has several
        self._ends: dict[Term, tuple[Sum, Sum]] = {}  # the least and the greatest value of each index
        self._inner: dict[Term, BasicBlock] = {}  # the indices that change within a trip, and where each is in range
        self._term_count = 0
        self.varying: set[Operand] = {index}  # the values that are not known ahead of the loop
        self.operands: dict[Term, Operand] = {}
        self.index = self._new_term(index)
        self._note_ends(self.index, loop.first, loop.last, loop.step)
        self._sums[index] = Sum(0, {self.index: 1})
        self.conditions: dict[frozenset[tuple[Term, int]], Sum] = {}  # the strongest of each shape
        self.small: dict[Term, None] = {}  # those that must be
        self.windows: set[Term] = set()  # the inner indices that some answered test has
        self.has_edge = False  # whether some test gives another answer at an end of this loop
        self.is_narrow = True  # whether those ends are known to be a few trips

    # Sums.

    def _new_term(self, operand: Operand, low: int = -SMALL, high: int = SMALL) -> Term:
        self._term_count += 1
        term = Term(self._term_count, low, high)
        self.operands[term] = operand
        return term

    def _note_ends(self, index: Term, first: Operand, last: Operand, step: int) -> bool:
        start, stop = self.sum_of(first), self.sum_of(last)
        if start is not None and stop is not None:
            self._ends[index] = (start, stop.shifted(-1)) if step > 0 else (stop.shifted(1), start)
        return index in self._ends

    def add_inner(self, index: Operand, first: Operand, last: Operand, step: int, inside: BasicBlock) -> Term:
        """Note a value that is in a range wherever a block dominates: the index of an inner loop, or a tuple's item."""
        term = self._new_term(index)
        if self._note_ends(term, first, last, step):
            term.low, term.high = self._ends[term][0].low, self._ends[term][1].high
            self._inner[term], self._sums[index] = inside, Sum(0, {term: 1})
        return term

    def sum_of(self, operand: Operand, depth: int = _DEEPEST) -> Sum | None:
        """The sum that an i64 is, given that its terms are small. It is None if the value moves in some other way."""
        if operand.type is not I64:
            return None
        if isinstance(operand, Constant):
            return Sum(signed(operand.bits, 64))
        if operand not in self._sums:
            total = self._combination(operand, depth - 1) if isinstance(operand, Instruction) and depth else None
            if total is None or len(total.terms) > _MOST_TERMS or max(-total.low, total.high) > SMALL << 16:
                total = None if operand in self.varying else Sum(0, {self._invariant(operand): 1})
            self._sums[operand] = total
        return self._sums[operand]

    def _combination(self, instruction: Instruction, depth: int) -> Sum | None:
        opcode = instruction.opcode
        if opcode is not op.ADD and opcode is not op.SUB and opcode is not op.MUL:
            return None
        x, y = (self.sum_of(each, depth) for each in instruction.operands)
        if x is None or y is None or (opcode is op.MUL and x.terms and y.terms):
            return None
        if opcode is op.MUL:
            return Sum(0).plus(x, y.constant) if x.terms else Sum(0).plus(y, x.constant)
        return x.plus(y, 1 if opcode is op.ADD else -1)

    def _invariant(self, operand: Operand) -> Term:
        if isinstance(operand, Instruction) and operand.opcode in (op.LENGTH, EXTENT):
            key = operand.operands[0], operand.opcode is EXTENT and operand.immediate(1)
            return self._lengths.get(key) or self._lengths.setdefault(key, self._new_term(operand, 0))
        term = self._new_term(operand)
        if (outer := self._loops.get(operand)) is not None:
            self._note_ends(term, outer.first, outer.last, outer.step)
        elif operand in self._body.ranges:
            least, most = self._body.ranges[operand]
            self._ends[term] = Sum(least), Sum(most)
        return term

    def is_short(self, index: Term) -> bool:
        least, most = self._ends.get(index, (Sum(0), Sum(SMALL)))
        span = most.plus(least, -1)
        return not span.terms and span.constant < WIDEST_EDGE

    def has_window(self, total: Sum) -> bool:
        """Whether a sum has the index of an inner loop that may be long, as `i - j` has in a test of `i != j`."""
        return any(term in self._inner and not self.is_short(term) for term in total.terms)

    # Guesses.

    def is_usual(self, condition: Sum) -> bool:
        """Whether a condition seems to hold on all the trips of some loop, apart from a few at one end."""
        axes = [x for x in condition.terms if x in self._ends and x not in self._inner and not self.is_short(x)]
        if len(axes) != 1 or abs(condition.terms[axes[0]]) != 1:
            return False
        least, most = self._ends[axes[0]]
        at_end = condition.substituted(axes[0], least if condition.terms[axes[0]] > 0 else most)
        windows = [self._ends[x] for x in at_end.terms if x in self._ends]
        radii = {term for ends in windows for end in ends for term in end.terms}
        if abs(at_end.constant) > WIDEST_EDGE or not radii.isdisjoint([axes[0], *most.plus(least, -1).terms]):
            return False
        others = {x: n for x, n in at_end.terms.items() if x not in self._ends and x not in radii}
        sizes = [n for x, n in others.items() if x in most.terms or x in self._lengths.values()]  # taken to be equal
        return not sum(sizes) and (len(sizes) == len(others) or bool(radii))

    def _note_edge(self, condition: Sum, lowest: Sum) -> None:
        """Note whether a usual condition is one that fails at an end of this loop."""
        if self.index not in lowest.terms or self.index not in self._ends:
            return
        end = self._ends[self.index][lowest.terms[self.index] < 0]
        at_end = lowest.substituted(self.index, end)
        if not self.has_window(condition):
            self.has_edge |= at_end.constant < 0
        elif at_end.low < 0 and len(end.terms) <= (lowest.terms[self.index] < 0):
            self.has_edge, self.is_narrow = True, False

    # Conditions.

    def _lowest(self, condition: Sum, block: BasicBlock) -> Sum | None:
        """The least that a sum can be within one trip, if the loop's index then moves it by at most one."""
        while inner := [term for term in condition.terms if term in self._inner]:
            term = max(inner, key=lambda each: each.number)
            if not self._body.dominates(self._inner[term], block):
                return None
            condition = condition.substituted(term, self._ends[term][condition.terms[term] < 0])
        return condition if abs(condition.terms.get(self.index, 0)) <= 1 and condition.fits(I64) else None

    def is_known(self, condition: Sum, block: BasicBlock) -> bool:
        """Whether a condition follows from one that is already required."""
        lowest = self._lowest(condition, block)
        known = lowest and self.conditions.get(frozenset(lowest.terms.items()))
        return lowest is not None and (lowest.low >= 0 or (known is not None and known.constant <= lowest.constant))

    def require(self, conditions: list[Sum], operands: list[Sum], block: BasicBlock, is_check: bool = False) -> bool:
        """See that the conditions of one test hold in the interior, and say whether they can."""
        found = [lowest for each in conditions if (lowest := self._lowest(each, block)) is not None]
        if len(found) < len(conditions) or any(lowest.high < 0 for lowest in found):
            return False
        inner = {term for each in operands for term in each.terms if term in self._inner}
        if not all(self._body.dominates(self._inner[term], block) for term in inner):
            return False
        for condition, lowest in zip(conditions, found, strict=True):
            if not self.is_known(condition, block):
                self.conditions[frozenset(lowest.terms.items())] = lowest
            if not is_check:
                self._note_edge(condition, lowest)
        self.windows |= set() if is_check else inner
        for each in operands:
            self._require_small(each)
        return True

    def _require_small(self, total: Sum) -> None:
        for term in total.terms:
            if term in self._inner:
                for end in self._ends[term]:
                    self._require_small(end)
            elif term is not self.index:
                self.small[term] = None
