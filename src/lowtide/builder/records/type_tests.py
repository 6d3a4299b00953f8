"""Test the types of objects in Cmm, and leave out the tests whose answers are known. See Note [Immediates]."""

from typing import Final

from lowtide.builder.instructions import Constant, Operand
from lowtide.builder.records.immediates import immediate_number
from lowtide.builder.records.unit import NONE_NUMBER, SMALL_INTEGER_NUMBER, SMALL_INTEGERS_END, Descriptor, Static
from lowtide.builder.unit import BasicBlock, Body
from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import WORD, Expression, Load, Region, compare, literal, operate, resize
from lowtide.frontends.cmm.info_tables import constructor_index

_MOST_FACTS: Final = 8  # that are kept of one object, so that a look-up takes constant time


class KnownTypes:
    """What is known of the objects in one function. Each fact holds in the blocks that its own dominates."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._not_none: dict[Operand, BasicBlock] = {}
        self._numbers: dict[Operand, list[tuple[BasicBlock, int]]] = {}  # the type of each, unless it is None

    def learn_not_none(self, subject: Operand, since: BasicBlock) -> None:
        if not self.is_not_none(subject, since):
            self._not_none[subject] = since

    def learn_unless_none(self, subject: Operand, descriptor: Descriptor, since: BasicBlock) -> None:
        if self.number_unless_none(subject, since) is None:
            self._numbers[subject] = [(since, descriptor.number), *self._numbers.get(subject, [])[:_MOST_FACTS]]

    def learn(self, subject: Operand, descriptor: Descriptor, since: BasicBlock) -> None:
        self.learn_not_none(subject, since)
        self.learn_unless_none(subject, descriptor, since)

    def is_not_none(self, subject: Operand, block: BasicBlock) -> bool:
        if isinstance(subject, (Static, Constant)):
            return isinstance(subject, Static) or subject.bits != 0
        return subject in self._not_none and self._body.dominates(self._not_none[subject], block)

    def number_unless_none(self, subject: Operand, block: BasicBlock) -> int | None:
        """The number of an object's type, if it is known to have that or else to be None."""
        if isinstance(subject, Static):
            return subject.descriptor.number
        if isinstance(subject, Constant):
            return immediate_number(subject.bits) if subject.bits else NONE_NUMBER
        for since, number in self._numbers.get(subject, ()):
            if self._body.dominates(since, block):
                return number
        return None


def branch_on_type(
    b: Builder, word: Expression, descriptor: Descriptor, if_so: p.Block, if_not: p.Block, probability: float | None
) -> None:
    """End the block with a test of whether an object has some type."""
    if descriptor.number == SMALL_INTEGER_NUMBER:
        test = compare("lt", word, SMALL_INTEGERS_END)
    elif descriptor.is_immediate:
        test = compare("eq", operate("shra", word, 32), ~descriptor.number)
    else:
        b.leave_if(compare("le", word, 0), if_not, None if probability is None else 1 - probability)
        test = compare("eq", Load(WORD, word, Region.FIELDS), e.Address(descriptor.name))
    b.branch(test, if_so, if_not, probability)


def type_number(b: Builder, word: Expression) -> Expression:
    """Compute the number of an object's type."""
    number, has_none, done = b.procedure.new_local(WORD), p.Block(), p.Block()
    b.leave_if(compare("le", word, 0), has_none)
    b.assign(number, resize(constructor_index(word), WORD))
    b.end(p.Goto(done), has_none)
    b.assign(number, literal(SMALL_INTEGER_NUMBER))
    b.leave_if(compare("lt", word, SMALL_INTEGERS_END), done)
    b.assign(number, literal(NONE_NUMBER))
    b.leave_if(compare("eq", word, 0), done)
    b.assign(number, operate("com", operate("shra", word, 32)))
    b.enter(done)
    return number
