"""Find the locals that are live at the start of each block, and remove assignments to those that are not.

As the two are interleaved, a whole chain of dead assignments goes at once, even round a loop.
"""

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.dataflow import Backward
from lowtide.frontends.cmm.expressions import Expression, Load, Local, Operation
from lowtide.frontends.cmm.graph import assigned, operands
from lowtide.frontends.cmm.program import Procedure, Statement


def locals_read(statement: Statement) -> int:
    if isinstance(statement, p.Assign):
        return _locals_in(statement.value)
    found = 0
    for operand in operands(statement):
        found |= _locals_in(operand)
    if isinstance(statement, p.Call):
        for step in reversed(statement.detour):
            found = found & ~locals_written(step) | locals_read(step)
    return found


def _locals_in(expression: Expression) -> int:
    if isinstance(expression, Local):
        return 1 << expression.number
    if isinstance(expression, Load):
        return _locals_in(expression.address)
    found = 0
    if isinstance(expression, Operation):
        for operand in expression.operands:
            found |= _locals_in(operand)
    return found


def locals_written(statement: Statement) -> int:
    if isinstance(statement, p.Assign):
        return 1 << statement.register.number if isinstance(statement.register, Local) else 0
    found = 0
    for register in assigned(statement):
        if isinstance(register, Local):
            found |= 1 << register.number
    return found


def members(locals_: int, procedure: Procedure) -> list[Local]:
    """The locals whose numbers are in a bit mask."""
    found = []
    while locals_:
        lowest = locals_ & -locals_
        found.append(procedure.locals[lowest.bit_length() - 1])
        locals_ ^= lowest
    return found


class Liveness(Backward[int]):
    def __init__(self, procedure: Procedure) -> None:
        super().__init__(procedure, 0)

    def join(self, first: int, second: int) -> int:
        return first | second

    def step(self, statement: Statement, fact: int) -> tuple[list[Statement], int]:
        written = locals_written(statement)
        if written and not written & fact and isinstance(statement, p.Assign) and self.may_rewrite(statement):
            return [], fact
        return [statement], fact & ~written | locals_read(statement)
